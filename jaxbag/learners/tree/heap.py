"""A tree as fixed-size arrays. The root is node 1, and node i has the children 2i and 2i + 1.

A node that does not split has the threshold ∞, and sends every row left. So all rows walk down to
the same depth D, where each leaf has one place.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from jaxbag.numerics.tiles import gather, one_at_a_time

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


def leaf_on_host(model: TreeModel, X: np.ndarray, depth: int) -> Any:
    """``leaf_of`` for one tree of this depth in NumPy, which is done before a kernel has X."""
    features, values = model.features.astype(np.intp), X.ravel()
    starts, node = np.arange(0, X.size, X.shape[1]), np.ones(1, np.intp)
    for _ in range(max(depth, 1)):
        node = _child(np.take, features, model.thresholds, lambda j: values.take(starts + j), node)
    return model.leaves.take((node << model.levels - max(depth, 1)) - len(model.leaves))


def _walk(features: Array, thresholds: Array, leaves: Array, Z: Array) -> Int[Array, " n"]:
    levels, rows = len(leaves).bit_length() - 1, jnp.arange(Z.shape[1], dtype=jnp.int32)

    def descend(_: int, node: Array) -> Array:
        return _child(gather, features, thresholds, lambda j: gather(Z, (j, rows)), node)

    below_root = _child(gather, features, thresholds, lambda j: gather(Z, j), jnp.int32(1))
    node = lax.fori_loop(1, levels, descend, below_root, unroll=levels <= SHALLOW)
    return gather(leaves, node - len(leaves))


def _child(
    take: Any, features: Any, thresholds: Any, values: Callable[[Any], Any], node: Any
) -> Any:
    return 2 * node + (values(take(features, node)) > take(thresholds, node))
