"""What an ensemble says about any number of rows, a tile at a time. Rows come first in results."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxbag.core.domain import Box
from jaxbag.core.protocols import Rule
from jaxbag.core.tiles import tiled
from jaxbag.ensemble.combine import Committee, Ensemble


def probabilities(
    rule: Rule, ensemble: Ensemble, domain: Box | None, X: Float[Array, "n d"]
) -> Float[Array, "n K"]:
    """Each class's probability under the rule."""
    committee = Committee(rule, ensemble)
    return tiled(
        lambda X: committee.probabilities(ensemble.queries(X, domain)).T, X, ensemble.rows_a_tile()
    )


def choices(
    rule: Rule, ensemble: Ensemble, domain: Box | None, X: Float[Array, "n d"]
) -> Int[Array, " n"]:
    """The class that the rule chooses."""
    committee = Committee(rule, ensemble)
    return tiled(
        lambda X: committee.choices(ensemble.queries(X, domain)), X, ensemble.rows_a_tile()
    )


def stages(
    rule: Rule, ensemble: Ensemble, domain: Box | None, X: Float[Array, "n d"]
) -> Int[Array, "n B"]:
    """The class that the rule chooses from the first 1, 2, … B members."""
    committee = Committee(rule, ensemble)
    smallest = np.min_scalar_type(-ensemble.models.counts.shape[1])

    def in_tile(X: Array) -> Array:
        rows = ensemble.queries(X, domain)
        return committee.stages(rows, lambda choice: jnp.astype(choice, smallest)).T

    return tiled(in_tile, X, ensemble.rows_a_tile())
