"""float32 for the passes over rows, which some GPUs do 32 or 64 times as fast as float64."""

from enum import Enum
from typing import Any

import jax
import jax.numpy as jnp

from jaxbag.core.arithmetic import Tree

_LARGEST = 2.0**60


@jax.tree_util.register_static
class Precision(Enum):
    FLOAT64 = "float64"
    FLOAT32 = "float32"


def narrowed(tree: Tree) -> Tree:
    """In float32. What is finite stays so, and so does the product of any two."""

    def narrow(leaf: Any) -> Any:
        if leaf.dtype != jnp.float64:
            return leaf
        return jnp.where(jnp.isinf(leaf), leaf, leaf.clip(-_LARGEST, _LARGEST)).astype(jnp.float32)

    return jax.tree.map(narrow, tree)
