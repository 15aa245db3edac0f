"""Which method minimises the objective, and from where."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from jaxbag.core.status import Ending
from jaxbag.learners.logistic import collinearity, lbfgs, newton, working_set
from jaxbag.learners.logistic.descent import Penalty, Solution, Start
from jaxbag.learners.logistic.likelihood import Likelihood
from jaxbag.numerics.arithmetic import reciprocal, total
from jaxbag.numerics.tiles import anywhere

SEPARATED_LOSS = 1e-6
"""An unpenalised fit stops at this loss, where every row has a probability of 0.999999 or more."""
_MOST_LBFGS_STEPS, _STEPS_BEFORE_NEWTON, _STEPS_TO_START = 20_000, 480, 48
_LBFGS_REACH, _NEWTON_REACH = 1e11, 1e25
"""An outlier further out than this can hide the gain that is left from a method."""
_CERTAIN = 20
"""Rows that are separated from the rest end with larger log odds than this."""


def may_use_newton(d: int, n_classes: int, stable: bool) -> bool:
    return newton.is_quickest(d, n_classes) or (stable and newton.is_feasible(d, n_classes))


def solve(
    loss: Likelihood, penalty: Penalty, counts: Array, varies: Array, futile: Array
) -> tuple[Solution, Any]:
    """The solution, from the class shares, and whether it is accurate: on rows of its own it is."""
    d, K, log_counts = len(varies), len(counts), jnp.log(jnp.where(counts > 0, counts, 1.0))
    intercepts = jnp.diff(log_counts) if K == 2 else log_counts
    lightest = jnp.where(counts > 0, counts, 1.0).min().clip(max=1)
    start = Start(
        parameters=jnp.pad(intercepts[:, None], [(0, 0), (d, 0)]),
        movable=jnp.append(varies, True) & (counts[-len(intercepts) :, None] > 0),
        futile=futile,
        least_objective=jnp.where(penalty.absent, SEPARATED_LOSS * lightest, -1.0),
        reach=_reach(loss.sample.X),
    )
    if newton.is_quickest(d, K):
        return _by_newton(loss, penalty, start, varies)

    # L-BFGS is quicker here, but it can be slow on correlated features, and cannot tell an
    # optimum from the separation of some rows.
    feasible = newton.is_feasible(d, K)
    near = start
    if penalty.lasso is not None and working_set.is_worthwhile(len(loss.sample.X), d, K):
        near = start._replace(parameters=working_set.solve(loss, penalty, start))
    first = lbfgs.minimise(
        loss, penalty, near, _STEPS_BEFORE_NEWTON if feasible else _MOST_LBFGS_STEPS
    )
    first = _within(first, start.reach <= _LBFGS_REACH)
    if not feasible:
        return first, True
    extreme = penalty.absent & (loss.widest_log_odds(first.parameters) > _CERTAIN)
    needs_refit = (first.ending == Ending.STOPPED) | ((first.ending == Ending.CONVERGED) & extreme)
    needs_refit &= ~futile
    if loss.shared:
        return first, ~needs_refit

    def finish() -> Solution:
        second, _ = _by_newton(loss, penalty, start._replace(futile=~needs_refit), varies)
        second = second._replace(steps=first.steps + second.steps)
        return jax.tree.map(lambda new, old: jnp.where(needs_refit, new, old), second, first)

    return lax.cond(anywhere(needs_refit), finish, lambda: first), True


def _by_newton(loss: Likelihood, penalty: Penalty, start: Start, varies: Array) -> Any:
    if loss.shared:
        accurate = lax.cond(
            penalty.absent, lambda: collinearity.is_absent(loss, varies), lambda: True
        )
        start = start._replace(futile=start.futile | ~accurate)
        if penalty.lasso is None and newton.is_costly(len(varies), len(loss.present)):
            # Some cheap steps spare it most of its Hessians.
            near = lbfgs.minimise(loss, penalty, start, _STEPS_TO_START).parameters
            solution = newton.from_nearby(loss, penalty, start, near)
        else:
            solution = newton.minimise(loss, penalty, start, None)
    else:
        basis = lax.cond(
            penalty.absent,
            lambda: collinearity.basis(loss, varies),
            lambda: collinearity.identity(len(varies)),
        )
        accurate, solution = True, newton.minimise(basis.of(loss), penalty, start, basis.null)
        solution = solution._replace(parameters=basis.restore(solution.parameters))
    return _within(solution, start.reach <= _NEWTON_REACH), accurate


def _within(solution: Solution, reach: Array) -> Solution:
    return solution._replace(ending=jnp.where(reach, solution.ending, jnp.int32(Ending.STOPPED)))


def _reach(X: Float[Array, "n d"]) -> Float[Array, ""]:
    """Roughly the most times that any value exceeds the geometric mean of its feature's."""
    sizes = jnp.abs(X)
    # A float's bits rise with its logarithm, which would cost ten times as much.
    logarithms = lax.bitcast_convert_type(sizes, jnp.int64).astype(float)
    typical = total(logarithms) * reciprocal(total(jnp.sign(sizes)))
    typical = lax.bitcast_convert_type(typical.astype(jnp.int64), jnp.float64)
    return (sizes.max(0) * reciprocal(typical)).max().clip(1)
