"""A tree as fixed-size arrays. The root is node 1, and node i has the children 2i and 2i + 1.

A node that does not split has the threshold ∞, and sends every row left. So all rows walk down to
the same depth D, where each leaf has one place.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from jaxbag.core.sample import gather

_WRITTEN_OUT = 4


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
    rows = jnp.arange(Z.shape[1], dtype=jnp.int32)

    def descend(_: int, node: Array) -> Array:
        values = gather(Z, (gather(model.features, node), rows))
        return 2 * node + (values > gather(model.thresholds, node))

    below_root = jnp.int32(2) + (gather(Z, model.features[1]) > model.thresholds[1])
    node = lax.fori_loop(1, model.levels, descend, below_root, unroll=_WRITTEN_OUT - 1)
    return gather(model.leaves, node - len(model.leaves))
