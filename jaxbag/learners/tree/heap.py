"""A tree as fixed-size arrays. The root is node 1, and node i has the children 2i and 2i + 1.

A node that does not split has the threshold ∞, and sends every row left. So all rows walk down to
the same depth D, where each leaf has one place.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from jaxbag.core.sample import gather
from jaxbag.core.tiles import one_at_a_time

SHALLOW = 4
"""Up to this depth, a walk down the tree is written out."""


class TreeModel(NamedTuple):
    features: Int[Array, " 2**D"]
    thresholds: Float[Array, " 2**D"]
    """A row goes right if its feature is above this."""
    leaves: Int[Array, " 2**D"]
    """The number of the leaf at each place, from left to right."""
    places: Int[Array, " L"]
    """The node at depth D that each leaf's rows end in. 0 is padding."""
    log_shares: Float[Array, "K L"]
    counts: Float[Array, " K"]
    status: Int[Array, ""]

    @property
    def levels(self) -> int:
        """D."""
        return self.features.shape[-1].bit_length() - 1


def leaf_of(model: TreeModel, Z: Float[Array, "d n"]) -> Int[Array, " n"]:
    """The leaf that each row falls in."""
    if model.levels <= SHALLOW:
        return _walk(model.features, model.thresholds, model.leaves, Z)
    # In a batch, each step would first pair every row with its member's number.
    return one_at_a_time(_walk, model.features, model.thresholds, model.leaves, Z)


def _walk(features: Array, thresholds: Array, leaves: Array, Z: Array) -> Int[Array, " n"]:
    levels, rows = len(leaves).bit_length() - 1, jnp.arange(Z.shape[1], dtype=jnp.int32)

    def descend(_: int, node: Array) -> Array:
        return 2 * node + (gather(Z, (gather(features, node), rows)) > gather(thresholds, node))

    below_root = jnp.int32(2) + (gather(Z, features[1]) > thresholds[1])
    node = lax.fori_loop(1, levels, descend, below_root, unroll=levels <= SHALLOW)
    return gather(leaves, node - len(leaves))
