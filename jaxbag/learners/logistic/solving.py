"""Which method minimises the objective, and from where."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

from jaxbag.core import linalg
from jaxbag.core.arithmetic import reciprocal, total
from jaxbag.core.status import Ending
from jaxbag.core.tiles import anywhere
from jaxbag.learners.logistic import lbfgs, newton
from jaxbag.learners.logistic.descent import Penalty, Solution, Start
from jaxbag.learners.logistic.likelihood import Likelihood

RANK_TOLERANCE = 1e-12
"""Eigenvalues of the features' correlation up to this share of the largest count as 0."""
_MOST_LBFGS_STEPS, _STEPS_BEFORE_NEWTON = 20_000, 480


def solve(
    loss: Likelihood, penalty: Penalty, counts: Array, varies: Array, futile: Array, careful: bool
) -> tuple[Solution, Any]:
    """The solution, from the class shares, and whether a ``careful`` call would find no better."""
    d, K, log_counts = len(varies), len(counts), jnp.log(jnp.where(counts > 0, counts, 1.0))
    intercepts = jnp.diff(log_counts) if K == 2 else log_counts
    movable = jnp.append(varies, True) & (counts[-len(intercepts) :, None] > 0)
    start = Start(jnp.pad(intercepts[:, None], [(0, 0), (d, 0)]), movable, futile)

    def by_newton(start: Start) -> tuple[Solution, Any]:
        null, sure = lax.cond(
            penalty.absent,
            lambda: _null_space(loss.covariance(), varies, careful),
            lambda: (jnp.zeros((d, d)) if careful else None, True),
        )
        return newton.minimise(
            loss, penalty, start._replace(futile=start.futile | ~sure), null
        ), sure

    if newton.is_quickest(d, K):
        return by_newton(start)
    if not newton.is_feasible(d, K):
        return lbfgs.minimise(loss, penalty, start, _MOST_LBFGS_STEPS), True
    # L-BFGS is quicker here, unless the features are strongly correlated.
    first = lbfgs.minimise(loss, penalty, start, _STEPS_BEFORE_NEWTON)
    stopped = (first.ending == Ending.STOPPED) & ~futile
    if not careful or loss.shared:
        return first, ~stopped

    def finish() -> Solution:
        second, _ = by_newton(start._replace(futile=~stopped))
        second = second._replace(steps=first.steps + second.steps)
        return jax.tree.map(lambda new, old: jnp.where(stopped, new, old), second, first)

    return lax.cond(anywhere(stopped), finish, lambda: first), True


def _null_space(
    covariance: Float[Array, "d d"], varies: Bool[Array, " d"], careful: bool
) -> tuple[Array | None, Any]:
    """A matrix that pins the slopes that the features leave open, and whether it is sure of them.

    Of the equally good slopes, it leaves the shortest in standard deviations.
    """
    units = jnp.where(varies, jnp.sqrt(covariance.diagonal()), 0.0)
    correlation = covariance * reciprocal(units) * reciprocal(units)[:, None] + jnp.diag(~varies)
    if not careful:
        inflation = total(jnp.abs(linalg.invert(correlation)[1]))
        return None, inflation * len(units) < 0.01 / RANK_TOLERANCE
    vectors, values = linalg.eigen(correlation)
    null = jnp.where(values <= RANK_TOLERANCE * values.max(), vectors, 0.0) @ vectors.T
    return null * units * units[:, None], True
