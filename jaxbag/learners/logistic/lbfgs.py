"""optax's L-BFGS, for a large Hessian.

Under a lasso, a proximal step says which parameters belong at 0. The others take the L-BFGS step on
their own side of 0, and stop there if they reach it: Bertsekas's (1982) two-metric projection.
"""

from typing import Any

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from jaxbag.learners.logistic import descent
from jaxbag.learners.logistic.descent import Method, Penalty, Point, Search, Solution, Start, Step
from jaxbag.learners.logistic.likelihood import Likelihood, Parameters
from jaxbag.numerics.arithmetic import reciprocal
from jaxbag.numerics.tiles import anywhere

MEMORY = 10
_TOLERANCE, _FRESH_DISCOUNT = 1e-16, 0.01
_FIRST_ROUND, _LONGEST_ROUND = 16, 512


def minimise(likelihood: Likelihood, penalty: Penalty, start: Start, most_steps: int) -> Solution:
    """In rounds, each of which centres and scales the features by the curvature where it starts.

    The fit has converged only when a round, with that fresh curvature, finds nothing to gain.
    """

    def one_round(state: tuple) -> tuple:
        spent, length, (parameters, ending, steps), done = state
        sums, squares = likelihood.curvature_moments(parameters)
        slopes = descent.are_slopes(parameters)
        centres = jnp.where(slopes, sums * reciprocal(sums[:, -1:]), 0.0)
        curvatures = jnp.maximum(squares - centres * sums, 1e-15 * squares)
        curvatures += penalty.curvature(parameters)
        scales = jnp.where(curvatures > 0, lax.rsqrt(curvatures), 1.0)

        def shifted(values: Parameters, sign: int) -> Parameters:
            return values + sign * ~slopes * (values * centres).sum(1, keepdims=True)

        def evaluate(scaled: Parameters) -> tuple[Array, Parameters, None]:
            own = shifted(scaled * scales, -1)
            value, gradient = penalty.added(*likelihood.with_gradient(own), own)
            return value, (gradient - centres * gradient[:, -1:]) * scales, None

        units = slopes * scales
        method = _method(evaluate, None if penalty.lasso is None else penalty.lasso * units, start)
        here = start._replace(parameters=shifted(parameters, 1) / scales, futile=done)
        end, rounds = descent.descend(method, penalty, units, here, length)
        separated = end.point.objective <= start.least_objective
        finished = separated | (end.done & (end.steps == 1))
        solution = Solution(
            jnp.where(done, parameters, shifted(end.point.parameters * scales, -1)),
            jnp.where(done, ending, descent.ending(finished, separated)),
            steps + end.steps,
        )
        return (
            spent + rounds,
            jnp.minimum(2 * length, _LONGEST_ROUND),
            solution,
            done | finished,
        )

    def unfinished(state: tuple) -> Array:
        spent, _, _, done = state
        return anywhere(~done) & (spent < most_steps)

    count = jnp.int32(0)
    solution = Solution(start.parameters, descent.ending(False, False), count)
    state = count, jnp.int32(_FIRST_ROUND), solution, start.futile
    return lax.while_loop(unfinished, one_round, state)[2]


def _method(evaluate: Any, lasso: Parameters | None, start: Start) -> Method:
    """For parameters whose own curvatures are about 1."""
    import optax  # few fits need it, and it is slow to import

    history, zeros = optax.scale_by_lbfgs(MEMORY), jnp.zeros_like(start.parameters)

    def propose(state: Any, _: None, last: Point, point: Point) -> tuple[Step, Any]:
        here, slopes, free, sides = point.parameters, point.gradient, start.movable, None
        if lasso is not None:
            sides = jnp.where(lasso > 0, jnp.sign(jnp.where(here == 0, -slopes, here)), 0.0)
            slopes += lasso * sides
            free &= (lasso == 0) | (sides * (here - slopes) > 0)
        # optax takes its differences from the state. These are those among the free parameters.
        targets, change, moved = (
            jnp.where(free, values, 0.0)
            for values in (slopes, point.gradient - last.gradient, here - last.parameters)
        )
        convex = (moved * change).sum() > 0
        # A fresh start knows no correlations and promises too much, so less is asked of it.
        discount = jnp.where(state.count == 0, _FRESH_DISCOUNT, 1)
        state = state._replace(params=-moved * convex, updates=targets - change * convex)
        ascent, state = history.update(targets, state, zeros)
        direction = jnp.where(free, -ascent, -here * start.movable)
        promise = discount * jnp.abs((slopes * direction).sum())
        return Step(direction, promise, sides), state

    def finished(search: Search) -> Array:
        return search.step.promise <= _TOLERANCE * search.point.objective

    no_step = Step(zeros, jnp.asarray(jnp.inf, float), None if lasso is None else zeros)
    return Method(evaluate, propose, history.init(zeros), no_step, finished)
