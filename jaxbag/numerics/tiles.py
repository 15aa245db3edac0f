"""Cutting a long axis into tiles of one shape, so that a loop over them compiles once."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_batching import custom_vmap, sequential_vmap
from jaxtyping import Array

from jaxbag.numerics.arithmetic import Tree, entry


def even_tiles(length: int, largest: int) -> tuple[int, int]:
    """The number and size of the fewest equal tiles, none above ``largest``, that cover an axis."""
    n_tiles = -(-length // max(largest, 1))
    return n_tiles, -(-length // n_tiles)


def round_up(size: int, step: int) -> int:
    """The least multiple of ``step`` that is at least ``size``."""
    return size + -size % step


def power_of_two_below(size: int) -> int:
    """The largest that is at most ``size``, and 1 at least. Padded axes divide into such tiles."""
    return 1 << max(size.bit_length() - 1, 0)


def gather(table: Array, rows: Any) -> Array:
    """``table[rows]`` for rows known to be in range, without the cost of clamping them."""
    return table.at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _pad(array: Array, length: int) -> Array:
    """The array with zeros appended to its first axis."""
    if length == len(array):
        return array
    return jnp.pad(array, [(0, length - len(array))] + [(0, 0)] * (array.ndim - 1))


def in_tiles(tree: Tree, size: int) -> Tree:
    """Each leaf's first axis as (tiles, size), padded with zeros."""

    def cut(leaf: Array) -> Array:
        return _pad(leaf, round_up(len(leaf), size)).reshape(-1, size, *leaf.shape[1:])

    return jax.tree.map(cut, tree)


def joined(tree: Tree, length: int) -> Tree:
    """Undo ``in_tiles``."""
    return jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:])[:length], tree)


def one_at_a_time(function: Callable[..., Tree], *arrays: Any, **options: Any) -> Tree:
    """``function(*arrays, **options)``, which a CPU computes in a loop under ``vmap``.

    Give static settings, such as ``full_matrices=False``, by keyword.
    """

    # JAX would trace the function's own defaults too, and factorisations need theirs static.
    def call(*arrays: Any) -> Tree:
        return function(*arrays, **options)

    return lax.platform_dependent(*arrays, cpu=sequential_vmap(call), default=call)


@custom_vmap
def most_anywhere(values: Array) -> Array:
    """``values.max()``, which under ``vmap`` is one answer for the whole batch."""
    return values.max()


most_anywhere.def_vmap(lambda size, batched, values: (most_anywhere(values), False))


def anywhere(flags: Array) -> Array:
    """``flags.any()`` over the whole batch.

    A loop that runs while this holds must leave finished members as they are. In return its counter
    is shared, and its state is not copied to mask them at every step.
    """
    return most_anywhere(flags)


def map_tiles(
    function: Callable[[Any], Tree], tree: Any, largest: int, used: Array | None = None
) -> Tree:
    """``function`` of each tile of ``tree``, stacked. Those from position ``used`` on are 0."""
    n_tiles, size = even_tiles(len(jax.tree.leaves(tree)[0]), largest)
    if n_tiles == 1:
        return jax.tree.map(lambda leaf: leaf[None], function(tree))
    if used is None:
        return lax.map(function, in_tiles(tree, size))
    of_tile, shapes = _by_number(function, in_tiles(tree, size))

    def enter(tile: Array, results: Tree) -> Tree:
        put = partial(lax.dynamic_update_index_in_dim, index=tile, axis=0)
        return jax.tree.map(put, results, of_tile(tile))

    zeros = jax.tree.map(lambda leaf: jnp.zeros((n_tiles, *leaf.shape), leaf.dtype), shapes)
    return lax.fori_loop(0, -(-used // size), enter, zeros)


def tiled(function: Callable[[Any], Tree], tree: Any, largest: int) -> Tree:
    """``function(tree)`` in bounded memory, for a function that keeps the first axis."""
    return joined(map_tiles(function, tree, largest), len(jax.tree.leaves(tree)[0]))


def sum_tiles(
    function: Callable[[Any], Tree], tree: Any, largest: int, used: Array | None = None
) -> Tree:
    """The sum of ``function`` over tiles. It must be 0 for zeros, and from position ``used`` on."""
    n_tiles, size = even_tiles(len(jax.tree.leaves(tree)[0]), largest)
    if n_tiles == 1:
        return function(tree)
    of_tile, shapes = _by_number(function, in_tiles(tree, size))

    def add(tile: Array, sums: Tree) -> Tree:
        return jax.tree.map(jnp.add, sums, of_tile(tile))

    zeros = jax.tree.map(jnp.zeros_like, shapes)
    return lax.fori_loop(0, n_tiles if used is None else -(-used // size), add, zeros)


def _by_number(function: Callable[[Any], Tree], tiles: Any) -> tuple[Callable[[Array], Tree], Any]:
    """``function`` of the tile with a given number, and its result's shapes, from one trace."""
    traced = jax.jit(function, inline=True)

    def of_tile(tile: Array | int) -> Tree:
        return traced(jax.tree.map(lambda leaf: entry(leaf, tile), tiles))

    return of_tile, jax.eval_shape(of_tile, 0)
