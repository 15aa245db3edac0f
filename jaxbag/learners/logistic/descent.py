"""Descent on a convex loss plus Σ λ_j |θ_j|, along the directions that a method proposes.

A proximal step, coordinate by coordinate, says which parameters belong at 0. The others take the
method's step on their own side of 0, where the penalty is linear, and stop at 0 if they reach it.
That is Bertsekas's (1982) two-metric projection, and its zeros are exact.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

from jaxbag.core.tiles import anywhere
from jaxbag.learners.logistic.likelihood import Parameters

_ENOUGH_DESCENT = 1e-4
_UNRESOLVED = 1e-9
"""A change of the objective by less than this share may be rounding, and the slope judges it."""


class Point(NamedTuple):
    parameters: Parameters
    objective: Float[Array, ""]
    gradient: Parameters
    """That of the smooth part."""


class Face(NamedTuple):
    """The side of 0 that each parameter keeps to in one step."""

    signs: Parameters
    free: Bool[Array, "C d+1"]
    """Those that are not heading for 0, nor staying there."""
    slopes: Parameters
    """The objective's gradient on this side."""


class Method(NamedTuple):
    evaluate: Callable[[Parameters], tuple[Array, Parameters, Any]]
    """The smooth part, its gradient, and its curvature: a matrix's diagonal, and more."""
    direction: Callable[[Any, Any, Point, Point, Face], tuple[Parameters, Any]]
    """From its memory, the curvature, the last point and a new one with its face."""
    memory: Any
    tolerance: Any
    """The share of the objective that a step must promise to gain."""


class Problem(NamedTuple):
    lasso: Parameters | None
    movable: Bool[Array, "C d+1"]
    least_objective: Any
    """Where to give up on an objective that falls to 0."""


class Search(NamedTuple):
    rounds: Array
    steps: Array
    """The rounds in which this member took part."""
    point: Point
    signs: Parameters
    direction: Parameters
    size: Float[Array, ""]
    promise: Float[Array, ""]
    """Twice the gain that the direction promises."""
    slowing: Float[Array, ""]
    """The promise over the one before, after a full step."""
    done: Bool[Array, ""]
    memory: Any

    def trial(self, lasso: Parameters | None) -> Parameters:
        moved = self.point.parameters + self.size * self.direction
        return (
            moved if lasso is None else jnp.where((lasso > 0) & (moved * self.signs <= 0), 0, moved)
        )


def descend(problem: Problem, method: Method, start: Parameters, done: Array, most: Any) -> Search:
    """At most so many evaluations. One that gains too little halves the step."""
    lasso = problem.lasso

    def advance(search: Search) -> Search:
        trial, last = search.trial(lasso), search.point
        value, gradient, curvature = method.evaluate(trial)
        point = Point(
            trial, value + (0 if lasso is None else (lasso * jnp.abs(trial)).sum()), gradient
        )
        face = _face(problem, point, curvature[0])
        direction, memory = method.direction(search.memory, curvature, last, point, face)
        direction = jnp.where(
            face.free, direction, 0 if lasso is None else -trial * problem.movable
        )
        promise = jnp.abs((face.slopes * direction).sum())

        slowing = jnp.where(search.size == 1, promise / search.promise, 0.0)
        done = promise <= method.tolerance * point.objective
        done |= point.objective <= problem.least_objective
        accepted = _gains(search, point, lasso) & jnp.isfinite(promise) & ~search.done
        after = point, face.signs, direction, 1.0, promise, slowing, done
        before = *search[2:5], search.size * jnp.where(search.done, 1, 0.5), *search[6:9]
        chosen = jax.tree.map(lambda new, old: jnp.where(accepted, new, old), after, before)
        return Search(search.rounds + 1, search.steps + ~search.done, *chosen, memory)

    zeros, none, count = jnp.zeros_like(start), jnp.asarray(jnp.inf, float), jnp.int32(0)
    point, one = Point(start, none, zeros), jnp.ones(())
    search = Search(
        count, count, point, jnp.sign(start), zeros, one, none, one, done, method.memory
    )
    return lax.while_loop(lambda s: anywhere(~s.done) & (s.rounds < most), advance, search)


def _face(problem: Problem, point: Point, diagonal: Parameters) -> Face:
    parameters, lasso, slopes = point.parameters, problem.lasso, point.gradient
    if lasso is None:
        return Face(jnp.zeros_like(slopes), problem.movable, jnp.where(problem.movable, slopes, 0))
    signs = jnp.sign(jnp.where(parameters == 0, -slopes, parameters))
    slopes += lasso * signs
    free = problem.movable & ((lasso == 0) | (signs * (diagonal * parameters - slopes) > 0))
    return Face(signs, free, jnp.where(free | (parameters != 0), slopes, 0.0))


def _gains(search: Search, point: Point, lasso: Parameters | None) -> Bool[Array, ""]:
    """Armijo's test or, within rounding, Hager and Zhang's (2005) on the slope."""
    last, penalty = search.point, 0 if lasso is None else lasso * search.signs
    step, change = point.parameters - last.parameters, point.objective - last.objective
    before, after = (((end.gradient + penalty) * step).sum() for end in (last, point))
    level = (change <= _UNRESOLVED * last.objective) & (after <= -before / 2)
    return (change <= _ENOUGH_DESCENT * before) | level
