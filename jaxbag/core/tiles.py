"""Cutting a long axis into tiles of one shape, so that a loop over them compiles once."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_batching import sequential_vmap
from jaxtyping import Array

Tree = TypeVar("Tree")


def even_tiles(length: int, largest: int) -> tuple[int, int]:
    """The number and size of the fewest equal tiles, none above ``largest``, that cover an axis."""
    n_tiles = -(-length // max(largest, 1))
    return n_tiles, -(-length // n_tiles)


def _pad(array: Array, length: int) -> Array:
    """The array with zeros appended to its first axis."""
    if length == len(array):
        return array
    return jnp.pad(array, [(0, length - len(array))] + [(0, 0)] * (array.ndim - 1))


def in_tiles(tree: Tree, size: int) -> Tree:
    """Each leaf's first axis as (tiles, size), padded with zeros."""

    def cut(leaf: Array) -> Array:
        return _pad(leaf, len(leaf) + -len(leaf) % size).reshape(-1, size, *leaf.shape[1:])

    return jax.tree.map(cut, tree)


def joined(tree: Tree, length: int) -> Tree:
    """Undo ``in_tiles``."""
    return jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:])[:length], tree)


def one_at_a_time(function: Callable[..., Tree], *arguments: Any) -> Tree:
    """``function(*arguments)``, which a CPU computes in a loop under ``vmap``, not as one batch."""
    return lax.platform_dependent(*arguments, cpu=sequential_vmap(function), default=function)


def map_tiles(function: Callable[[Any], Tree], tree: Any, largest: int) -> Tree:
    """``function`` of each tile of ``tree``, stacked along a new first axis."""
    n_tiles, size = even_tiles(len(jax.tree.leaves(tree)[0]), largest)
    if n_tiles == 1:
        return jax.tree.map(lambda leaf: leaf[None], function(tree))
    return lax.map(function, in_tiles(tree, size))


def tiled(function: Callable[[Any], Tree], tree: Any, largest: int) -> Tree:
    """``function(tree)`` in bounded memory, for a function that keeps the first axis."""
    return joined(map_tiles(function, tree, largest), len(jax.tree.leaves(tree)[0]))
