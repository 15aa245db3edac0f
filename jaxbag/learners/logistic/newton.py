"""Newton's method, for a small Hessian. Under a lasso, each step solves a quadratic lasso."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float

from jaxbag.core.status import Ending
from jaxbag.learners.logistic import descent
from jaxbag.learners.logistic.descent import Method, Penalty, Point, Search, Solution, Start, Step
from jaxbag.learners.logistic.likelihood import Likelihood, Parameters, n_lines
from jaxbag.numerics import linalg
from jaxbag.numerics.arithmetic import reciprocal, total
from jaxbag.numerics.tiles import anywhere

MOST_STEPS = 1000
_PLAIN_TOLERANCE, _TOLERANCE = 1e-12, 1e-17
_LINEAR_RATE = 0.1
"""Toward a maximum, a step's promise falls quadratically. Where there is none, it falls by 1/e."""
_PATIENCE, _STALLED_TOLERANCE = 80, 1e-7
"""Separation can leave less curvature than float64 resolves. After so many steps, less is asked."""
_DAMPING, _LASSO_DAMPING, _DAMPED_STEPS = 1e-14, 1e-10, 25
"""The lasso's keeps apart solutions that are equally good, for as long as most fits take."""
_STEPS_FROM_NEARBY, _LONG_STEP, _MOST_SLACK, _UNDERFLOWING = 8, 0.01, 1e6, 500


def is_quickest(d: int, n_classes: int) -> bool:
    return d <= 128 and n_lines(n_classes) * (d + 1) <= 520


def is_costly(d: int, n_classes: int) -> bool:
    """Whether a Hessian takes as long as about ten gradients."""
    return n_lines(n_classes) * (d + 1) ** 2 > 80 * (d + 16)


def is_feasible(d: int, n_classes: int) -> bool:
    return n_lines(n_classes) * (d + 1) <= 1100


def minimise(
    likelihood: Likelihood, penalty: Penalty, start: Start, null: Float[Array, "d d"] | None
) -> Solution:
    """``null`` projects on any slopes that change no score, for features of variance 1."""
    return _minimise(likelihood, penalty, start, null, MOST_STEPS, probe=False)[0]


def from_nearby(likelihood: Likelihood, penalty: Penalty, start: Start, near: Array) -> Solution:
    """From ``near`` where that finds an optimum. Without one, the start would decide the end."""

    def attempt(state: tuple) -> tuple:
        warm, solution, done = state
        here = start._replace(parameters=jnp.where(warm, near, start.parameters), futile=done)
        most = jnp.where(warm, _STEPS_FROM_NEARBY, MOST_STEPS)
        new, step = _minimise(likelihood, penalty, here, None, most, probe=True)
        # Separation shows as a last step that is still long or, further out, as no curvature.
        firm = likelihood.widest_log_odds(step.direction) < _LONG_STEP
        firm &= step.slack < _MOST_SLACK
        firm &= likelihood.widest_log_odds(new.parameters) < _UNDERFLOWING
        found = (new.ending == Ending.CONVERGED) & (firm | ~penalty.absent)
        solution = jax.tree.map(partial(jnp.where, done), solution, new)
        return jnp.asarray(False), solution, done | found | ~warm

    unmoved = Solution(start.parameters, descent.ending(True, False), jnp.int32(0))
    state = jnp.asarray(True), unmoved, start.futile
    return lax.while_loop(lambda state: anywhere(~state[2]), attempt, state)[1]


def _minimise(
    likelihood: Likelihood, penalty: Penalty, start: Start, null: Any, most: Any, probe: bool
) -> tuple[Solution, Any]:
    """With the last step. To ``probe`` is to measure its slack."""
    (C, width), slopes = start.parameters.shape, descent.are_slopes(start.parameters)
    diagonal = np.eye(C * width, dtype=bool)

    def evaluate(parameters: Parameters) -> tuple[Array, Parameters, Array]:
        loss, gradient, hessian = likelihood.with_hessian(parameters)
        hessian += diagonal * jnp.tile(penalty.curvature(parameters), C)
        return *penalty.added(loss, gradient, parameters), hessian

    def propose(count: Array, hessian: Array, last: Point, point: Point) -> tuple[Step, Array]:
        curvatures = total(jnp.where(diagonal, hessian, 0.0)).reshape(C, width)
        # Directions that change nothing are given a curvature, so that no step takes them.
        if C > 1:
            shifts = ~slopes | penalty.smooth
            hessian += jnp.tile(jnp.diag(total(curvatures) / C**2 * shifts), (C, C))
        if null is not None:
            hessian += jnp.kron(jnp.diag(curvatures[:, -1]), jnp.pad(null, (0, 1)))

        scales = jnp.where(start.movable, jnp.sqrt(reciprocal(curvatures)), 0.0).ravel()
        damping = _DAMPING * len(scales) + _LASSO_DAMPING * (
            penalty.lasso is not None and count < _DAMPED_STEPS
        )
        matrix = hessian * scales * scales[:, None] + diagonal * jnp.where(scales > 0, damping, 1)
        gradient, here = point.gradient.ravel() * scales, point.parameters.ravel()
        if penalty.lasso is None:
            targets = jnp.stack([gradient, np.cos(np.arange(len(here)))]) if probe else gradient
            solved = -linalg.solve(matrix, targets)
            step, slack = (solved[0], jnp.abs(solved[1]).max()) if probe else (solved, None)
            direction = (step * scales).reshape(C, width)
            return Step(direction, jnp.abs(total(step * gradient)), slack=slack), count
        scaled, lasso = here * reciprocal(scales), penalty.lasso * np.tile(slopes, C) * scales
        step = _quadratic_lasso(matrix, gradient, scaled, lasso)
        direction = jnp.where(step == -scaled, -here, step * scales).reshape(C, width)
        return Step(direction, jnp.abs(step @ matrix @ step)), count + 1

    def finished(search: Search) -> Array:
        share = search.step.promise / search.point.objective
        # An outlier's gain also falls by 1/e, and hides the other rows' until it is this small.
        believable = (search.slowing <= _LINEAR_RATE) | (share * start.reach <= 1e-4)
        stalled = penalty.absent & (search.steps > _PATIENCE + 2 * jnp.log(start.reach))
        close = share <= jnp.where(penalty.absent, _PLAIN_TOLERANCE, _TOLERANCE)
        return (close & believable) | (stalled & (share <= _STALLED_TOLERANCE))

    unknown = jnp.asarray(jnp.inf, float)
    no_step = Step(jnp.zeros_like(start.parameters), unknown, slack=unknown if probe else None)
    method = Method(evaluate, propose, jnp.int32(0), no_step, finished)
    end, _ = descent.descend(method, penalty, slopes, start, most)
    separated = penalty.absent & (end.slowing > _LINEAR_RATE)
    separated |= end.point.objective <= start.least_objective
    parameters = end.step.taken(end.point.parameters, end.done & ~separated)
    return Solution(parameters, descent.ending(end.done, separated), end.steps), end.step


class _Face(NamedTuple):
    rounds: Array
    step: Float[Array, " P"]
    signs: Float[Array, " P"]
    """The side that each penalised parameter keeps to, and 0 for one that stays at 0."""
    done: Bool[Array, ""]


def _quadratic_lasso(matrix: Array, gradient: Array, here: Array, lasso: Array) -> Array:
    """The step δ that minimises g′δ + ½ δ′Hδ + Σ λ_j |θ_j + δ_j|, by an active set.

    With signs fixed it is a linear system. Its solution is followed until a parameter reaches 0 and
    drops out. Once none does, those that are pulled away from 0 join.
    """

    def value(step: Array) -> Array:
        return step @ (gradient + matrix @ step / 2) + lasso @ (
            jnp.abs(here + step) - jnp.abs(here)
        )

    def improve(face: _Face) -> _Face:
        free = (face.signs != 0) | (lasso == 0)
        slopes = jnp.where(free, gradient + matrix @ face.step + lasso * face.signs, 0.0)
        move = -linalg.solve(jnp.where(free & free[:, None], matrix, np.eye(len(free))), slopes)
        inward = (lasso > 0) & (move * face.signs < 0)
        to_zero = jnp.where(inward, jnp.abs((here + face.step) / move), jnp.inf)

        def moved(size: Any) -> Array:
            return jnp.where(to_zero <= size, -here, face.step + size * move)

        # Dropping at once all that would cross is quicker, where it is no worse.
        first = jnp.minimum(to_zero.min(), 1)
        size = jnp.where(value(moved(1.0)) < value(moved(first)), 1.0, first)
        step, settled = moved(size), to_zero.min() > 1
        pull = gradient + matrix @ step
        joins = settled & ~free & (jnp.abs(pull) > lasso * (1 + 1e-11))
        signs = jnp.where(joins, -jnp.sign(pull), jnp.where(to_zero <= size, 0.0, face.signs))
        done = face.done | (settled & ~joins.any()) | ~jnp.isfinite(move.sum())
        return _Face(face.rounds + 1, jnp.where(face.done, face.step, step), signs, done)

    def unfinished(face: _Face) -> Array:
        return anywhere(~face.done) & (face.rounds < 10 * len(here))

    face = _Face(jnp.int32(0), jnp.zeros_like(here), jnp.sign(here), jnp.asarray(False))
    return lax.while_loop(unfinished, improve, face).step
