"""Descent on a convex loss plus Σ λ_j |θ_j|, along the steps that a method proposes."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jaxbag.core.status import Ending
from jaxbag.learners.logistic.likelihood import Parameters
from jaxbag.numerics.tiles import anywhere

_ENOUGH_DESCENT = 1e-4
_UNRESOLVED = 1e-9
"""A change of the objective by less than this share may be rounding, and the slope judges it."""


class Penalty(NamedTuple):
    """None stands for a 0 that is known at compilation, and spares the steps that it would need."""

    ridge: Any
    lasso: Any

    @property
    def absent(self) -> Bool[Array, ""]:
        return jnp.all(jnp.array([value == 0 for value in jax.tree.leaves(self)], bool))

    @property
    def smooth(self) -> Any:
        return self.lasso is None or self.lasso == 0

    def curvature(self, parameters: Parameters) -> Float[Array, " d+1"]:
        """The ridge's second derivative in each column."""
        return jnp.asarray(are_slopes(parameters) * (0.0 if self.ridge is None else 2 * self.ridge))

    def added(self, loss: Array, gradient: Array, parameters: Array) -> tuple[Array, Array]:
        """The loss and its gradient with the ridge's."""
        pull = self.curvature(parameters) * parameters
        return loss + (pull * parameters).sum() / 2, gradient + pull


class Start(NamedTuple):
    parameters: Parameters
    movable: Bool[Array, "C d+1"]
    futile: Bool[Array, ""]
    """Whether the member is known to fail, and need keep no other waiting."""
    least_objective: Float[Array, ""]
    """At this, the classes are completely separated."""
    reach: Float[Array, ""]
    """How many times its feature's usual size the furthest outlier is."""


class Solution(NamedTuple):
    parameters: Parameters
    ending: Int[Array, ""]
    steps: Int[Array, ""]


class Point(NamedTuple):
    parameters: Parameters
    objective: Float[Array, ""]
    gradient: Parameters
    """That of the smooth part."""


class Step(NamedTuple):
    direction: Parameters
    promise: Float[Array, ""]
    """About twice what it gains."""
    sides: Parameters | None = None
    """A parameter with a sign here stops at 0 instead of taking the other."""
    slack: Float[Array, ""] | None = None
    """Roughly 1 over the least curvature, where each parameter's own is 1."""

    def taken(self, start: Parameters, size: Any) -> Parameters:
        moved = start + size * self.direction
        return moved if self.sides is None else jnp.where(moved * self.sides < 0, 0.0, moved)


class Method(NamedTuple):
    evaluate: Callable[[Parameters], tuple[Array, Parameters, Any]]
    """The smooth part, its gradient, and whatever else ``propose`` needs."""
    propose: Callable[[Any, Any, Point, Point], tuple[Step, Any]]
    """From its memory, that extra, the last point and a new one, to a step and a new memory."""
    memory: Any
    no_step: Step
    finished: Callable[["Search"], Bool[Array, ""]]


class Search(NamedTuple):
    point: Point
    step: Step
    slowing: Float[Array, ""]
    """The step's promise over that of the one before."""
    steps: Array
    """The evaluations that this member needed."""
    size: Float[Array, ""]
    done: Bool[Array, ""]


def descend(
    method: Method, penalty: Penalty, units: Any, start: Start, most: Any
) -> tuple[Search, Array]:
    """Where it ends, and after how many of ``most`` rounds. λ is the lasso times ``units``.

    A step that gains too little is halved.
    """

    def lasso_of(values: Parameters) -> Any:
        return 0.0 if penalty.lasso is None else penalty.lasso * (units * values).sum()

    def gains(last: Point, point: Point) -> Bool[Array, ""]:
        """Armijo's test or, within rounding, Hager and Zhang's (2005) on the slope."""
        moved, change = point.parameters - last.parameters, point.objective - last.objective
        kinked = lasso_of(jnp.abs(point.parameters) - jnp.abs(last.parameters))
        before, after = ((end.gradient * moved).sum() + kinked for end in (last, point))
        level = (change <= _UNRESOLVED * last.objective) & (after <= -before / 2)
        return (change <= _ENOUGH_DESCENT * before) | level

    def advance(state: tuple[Array, Search, Any]) -> tuple[Array, Search, Any]:
        rounds, last, memory = state
        trial = last.step.taken(last.point.parameters, last.size)
        value, gradient, extra = method.evaluate(trial)
        point = Point(trial, value + lasso_of(jnp.abs(trial)), gradient)
        step, memory = method.propose(memory, extra, last.point, point)

        steps = last.steps + ~last.done
        moved = Search(point, step, step.promise / last.step.promise, steps, one, last.done)
        done = method.finished(moved) | (point.objective <= start.least_objective)
        outcomes = moved._replace(done=done), last._replace(steps=steps, size=last.size / 2)
        accepted = gains(last.point, point) & jnp.isfinite(step.promise) & ~last.done
        return rounds + 1, jax.tree.map(partial(jnp.where, accepted), *outcomes), memory

    def unfinished(state: tuple[Array, Search, Any]) -> Array:
        rounds, search, _ = state
        return anywhere(~search.done) & (rounds < most)

    count, one, none = jnp.int32(0), jnp.ones(()), jnp.asarray(jnp.inf, float)
    point = Point(start.parameters, none, jnp.zeros_like(start.parameters))
    search = Search(point, method.no_step, one, count, one, start.futile)
    rounds, search, _ = lax.while_loop(unfinished, advance, (count, search, method.memory))
    return search, rounds


def are_slopes(parameters: Parameters) -> np.ndarray:
    return np.arange(parameters.shape[1]) < parameters.shape[1] - 1


def ending(done: Any, separated: Any) -> Int[Array, ""]:
    code = jnp.where(separated, Ending.SEPARATED, Ending.CONVERGED)
    return jnp.where(done, code, Ending.STOPPED).astype(jnp.int32)
