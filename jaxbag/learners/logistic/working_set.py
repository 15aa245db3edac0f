"""A start for a lasso with far more features than rows, of which it can keep only as many.

Newton's method solves for the features in use and those most pulled away from 0, until none that
is left out is pulled harder than the lasso holds it.
"""

from dataclasses import replace

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from jaxbag.learners.logistic import collinearity, newton
from jaxbag.learners.logistic.descent import Penalty, Start
from jaxbag.learners.logistic.likelihood import Likelihood, Parameters
from jaxbag.numerics.tiles import anywhere, gather

_MOST_ROUNDS = 20
_NEARLY = 1 - 1e-6


def is_worthwhile(n: int, d: int, n_classes: int) -> bool:
    return 4 * n <= d and newton.is_quickest(n, n_classes)


def solve(loss: Likelihood, penalty: Penalty, start: Start) -> Parameters:
    """The optimum if it is the only one, and the set has room for it. Otherwise the start."""
    sample, (n, d) = loss.sample, loss.sample.X.shape
    size = 3 * n // 4 if loss.shared else n  # a resample seldom has more distinct rows

    def pulls_at(parameters: Parameters) -> tuple[Array, Array]:
        """Those on unused features, with ∞ for the used, and whether there is more to do."""
        used = (parameters[:, :-1] != 0).any(0)
        pulls = (jnp.abs(loss.with_gradient(parameters)[1]) * start.movable).max(0)[:-1]
        more = (~used & (pulls > penalty.lasso)).any() & (used.sum() < size)
        return jnp.where(used, jnp.inf, pulls / pulls.max()), more

    def working_set(pulls: Array) -> tuple[Array, Likelihood]:
        # Only for float32 does XLA select without sorting.
        chosen = jnp.append(lax.top_k(pulls.astype(jnp.float32), size)[1], d)
        some = replace(sample, X=gather(sample.X.T, chosen[:-1]).T, origin=jnp.zeros(size))
        return chosen, replace(loss, sample=some, shared=False)

    def one_round(state: tuple) -> tuple:
        rounds, parameters, pulls, more = state
        chosen, of_chosen = working_set(pulls)
        here = start._replace(
            parameters=parameters[:, chosen], movable=start.movable[:, chosen], futile=~more
        )
        solution = newton.minimise(of_chosen, penalty, here, None)
        parameters = parameters.at[:, chosen].set(jnp.where(more, solution[0], here.parameters))
        pulls, still = pulls_at(parameters)
        return rounds + 1, parameters, pulls, more & still

    def unfinished(state: tuple) -> Array:
        return anywhere(state[-1]) & (state[0] < _MOST_ROUNDS)

    pulls, more = pulls_at(start.parameters)
    state = 0, start.parameters, pulls, more & ~start.futile & (penalty.lasso > 0)
    _, parameters, pulls, _ = lax.while_loop(unfinished, one_round, state)

    # Among equal optima, as twin features give, the set would have favoured some features.
    chosen, of_chosen = working_set(pulls)
    pulled = jnp.abs(loss.with_gradient(parameters)[1]) * start.movable > _NEARLY * penalty.lasso
    unique = collinearity.is_absent(of_chosen, parameters[:, chosen[:-1]].any(0))
    unique &= ~(pulled & (parameters == 0)).any()
    return jnp.where(unique | (penalty.curvature(parameters)[0] > 0), parameters, start.parameters)
