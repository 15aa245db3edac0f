"""Minimising the penalised loss: by Newton's method, or by L-BFGS where the Hessian is too large."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jaxbag.core import linalg
from jaxbag.core.arithmetic import reciprocal, total
from jaxbag.core.status import Ending
from jaxbag.core.tiles import anywhere
from jaxbag.learners.logistic.descent import Face, Method, Point, Problem, descend
from jaxbag.learners.logistic.likelihood import Likelihood, Parameters, n_lines

MOST_NEWTON_STEPS, MOST_LBFGS_STEPS = 1000, 20_000
LBFGS_MEMORY = 10
SEPARATED_LOSS = 1e-6
"""An unpenalised fit stops at this loss, where every row has a probability of 0.999999 or more."""
_PLAIN_TOLERANCE, _TOLERANCE = 1e-12, 1e-17
_LINEAR_RATE = 0.1
"""Toward a maximum, Newton's promise falls quadratically. Where there is none, it falls by 1/e."""
_DAMPING = 1e-14
_FIRST_ROUND, _LONGEST_ROUND = 16, 512


class Penalty(NamedTuple):
    ridge: Any
    lasso: Any
    """None if it is known to be 0."""

    @property
    def absent(self) -> Bool[Array, ""]:
        return jnp.asarray(self.ridge == 0) & (self.lasso is None or self.lasso == 0)


class Solution(NamedTuple):
    parameters: Parameters
    ending: Int[Array, ""]
    steps: Int[Array, ""]


class Start(NamedTuple):
    parameters: Parameters
    movable: Bool[Array, "C d+1"]
    futile: Bool[Array, ""]
    """Whether the member is known to fail, and need keep no other waiting."""


def has_small_hessian(d: int, n_classes: int) -> bool:
    return d <= 128 and n_lines(n_classes) * (d + 1) <= 512


def newton(
    likelihood: Likelihood, penalty: Penalty, start: Start, null: Float[Array, "d d"] | None
) -> Solution:
    """``null`` projects on the slopes that change no score, in units of their curvature."""
    (C, width), slopes = start.parameters.shape, _are_slopes(start.parameters)
    diagonal = np.eye(C * width, dtype=bool)

    def evaluate(parameters: Parameters) -> tuple[Array, Parameters, Any]:
        loss, gradient, hessian = likelihood.with_hessian(parameters)
        hessian += jnp.where(diagonal, 2 * penalty.ridge * np.tile(slopes, C), 0.0)
        curvatures = total(jnp.where(diagonal, hessian, 0.0)).reshape(C, width)
        return *_with_ridge(loss, gradient, parameters, penalty.ridge), (curvatures, hessian)

    def direction(_: None, curvature: Any, last: Point, point: Point, face: Face) -> Any:
        (curvatures, hessian), free = curvature, face.free & (curvature[0] > 0)
        # Directions that change nothing are given a curvature, so that no step takes them.
        if C > 1:
            level = (
                total(curvatures) / C**2 * (~slopes | (penalty.lasso is None or penalty.lasso == 0))
            )
            hessian += jnp.tile(jnp.diag(level), (C, C))
        if null is not None:
            sizes = (curvatures[:, :-1] * reciprocal(null.diagonal())).max(1)
            hessian += jnp.kron(jnp.diag(sizes), jnp.pad(null, (0, 1)))
        scales = jnp.where(free, lax.rsqrt(curvatures), 0.0).ravel()
        targets = -face.slopes.ravel() * scales
        damping = _DAMPING * len(scales)
        if penalty.lasso is not None:
            # More parameters may be free than the rows can determine.
            damping += (penalty.lasso > 0) * 0.1 * jnp.sqrt((targets**2).max() / point.objective)
        matrix = hessian * scales * scales[:, None] + diagonal * jnp.where(free.ravel(), damping, 1)
        return (linalg.solve(matrix, targets) * scales).reshape(C, width), None

    tolerance = jnp.where(penalty.absent, _PLAIN_TOLERANCE, _TOLERANCE)
    problem = _problem(penalty, start, slopes)
    method = Method(evaluate, direction, None, tolerance)
    end = descend(problem, method, start.parameters, start.futile, MOST_NEWTON_STEPS)
    separated = penalty.absent & (end.slowing > _LINEAR_RATE)
    separated |= end.point.objective <= problem.least_objective
    parameters = jnp.where(end.done & ~separated, end.trial(problem.lasso), end.point.parameters)
    return Solution(parameters, _ending(end.done, separated), end.steps)


def lbfgs(likelihood: Likelihood, penalty: Penalty, start: Start) -> Solution:
    """In rounds, each of which centres and scales the features by the curvature where it starts.

    The fit has converged only when a round, with that fresh curvature, finds nothing to gain.
    """
    import optax  # few fits need it, and it is slow to import

    slopes, history = _are_slopes(start.parameters), optax.scale_by_lbfgs(LBFGS_MEMORY)

    def direction(state: Any, _: Any, last: Point, point: Point, face: Face) -> Any:
        # optax takes its differences from the state. These are those among the free parameters.
        targets = jnp.where(face.free, face.slopes, 0.0)
        change = jnp.where(face.free, point.gradient - last.gradient, 0.0)
        step = jnp.where(face.free, point.parameters - last.parameters, 0.0)
        convex = (step * change).sum() > 0
        state = state._replace(params=-step * convex, updates=targets - change * convex)
        ascent, state = history.update(targets, state, jnp.zeros_like(step))
        return -ascent, state

    def one_round(state: tuple) -> tuple:
        spent, length, (parameters, ending, steps), done = state
        sums, squares = likelihood.curvature_moments(parameters)
        centres = jnp.where(slopes, sums * reciprocal(sums[:, -1:]), 0.0)
        curvatures = jnp.maximum(squares - centres * sums, 1e-15 * squares)
        scales = reciprocal(jnp.sqrt(curvatures + 2 * penalty.ridge * slopes))
        scales = jnp.where(scales > 0, scales, 1.0)

        def shifted(values: Parameters, sign: int) -> Parameters:
            return values + sign * ~slopes * (values * centres).sum(1, keepdims=True)

        def evaluate(scaled: Parameters) -> tuple[Array, Parameters, Any]:
            own = shifted(scaled * scales, -1)
            value, gradient = _with_ridge(*likelihood.with_gradient(own), own, penalty.ridge)
            return value, (gradient - centres * gradient[:, -1:]) * scales, (1.0,)

        problem = _problem(penalty, start, slopes * scales)
        method = Method(evaluate, direction, history.init(parameters), _TOLERANCE)
        end = descend(problem, method, shifted(parameters, 1) / scales, done, length)
        separated = end.point.objective <= problem.least_objective
        finished = separated | (end.done & (end.steps <= 2))
        solution = Solution(
            jnp.where(done, parameters, shifted(end.point.parameters * scales, -1)),
            jnp.where(done, ending, _ending(finished, separated)),
            steps + end.steps,
        )
        return (
            spent + end.rounds,
            jnp.minimum(2 * length, _LONGEST_ROUND),
            solution,
            done | finished,
        )

    count = jnp.int32(0)
    solution = Solution(start.parameters, _ending(False, False), count)
    state = count, jnp.int32(_FIRST_ROUND), solution, start.futile
    return lax.while_loop(lambda s: anywhere(~s[3]) & (s[0] < MOST_LBFGS_STEPS), one_round, state)[
        2
    ]


def _are_slopes(parameters: Parameters) -> np.ndarray:
    return np.arange(parameters.shape[1]) < parameters.shape[1] - 1


def _problem(penalty: Penalty, start: Start, units: Any) -> Problem:
    lasso = None if penalty.lasso is None else penalty.lasso * units
    return Problem(lasso, start.movable, jnp.where(penalty.absent, SEPARATED_LOSS, 0.0))


def _with_ridge(loss: Array, gradient: Array, parameters: Array, ridge: Any) -> tuple[Array, Array]:
    pull = ridge * jnp.where(_are_slopes(parameters), parameters, 0.0)
    return loss + (pull * parameters).sum(), gradient + 2 * pull


def _ending(done: Any, separated: Any) -> Int[Array, ""]:
    ending = jnp.where(done, Ending.CONVERGED, Ending.STOPPED)
    return jnp.where(done & separated, Ending.SEPARATED, ending).astype(jnp.int32)
