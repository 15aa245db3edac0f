"""float32 for the passes over rows, which some GPUs do 32 or 64 times as fast as float64."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from jaxbag.numerics.arithmetic import Tree
from jaxbag.numerics.tiles import anywhere

LARGEST_FLOAT32 = 2.0**60


@jax.tree_util.register_static
@dataclass(frozen=True)
class Precision:
    """What the user allows. It is no enum, since skops could not load a model that held one."""

    name: str


FLOAT64, FLOAT32 = Precision("float64"), Precision("float32")


def in_float32_unless(unsafe: Array, compute: Callable[[Callable[[Any], Any]], Tree]) -> Tree:
    """``compute(rounded)``, where ``rounded`` takes its inputs to float32 or leaves them be."""
    result = compute(_in_float32)

    def mended() -> Tree:
        return jax.tree.map(partial(jnp.where, unsafe), compute(lambda tree: tree), result)

    return lax.cond(anywhere(unsafe), mended, lambda: result)


def _in_float32(tree: Tree) -> Tree:
    """In float32. What is finite stays so, and so does the product of any two."""

    def rounded(leaf: Any) -> Any:
        if leaf.dtype != jnp.float64:
            return leaf
        return jnp.where(
            jnp.isinf(leaf), leaf, leaf.clip(-LARGEST_FLOAT32, LARGEST_FLOAT32)
        ).astype(jnp.float32)

    return jax.tree.map(rounded, tree)
