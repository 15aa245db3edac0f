"""Array primitives, written in the forms that XLA compiles best at small sizes.

A reduction or product over a short axis is a kernel of its own. Written out element by element, it
fuses with its neighbours instead. The length of the axis selects the form.
"""

import functools
import operator
from collections.abc import Callable, Iterable
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

Tree = TypeVar("Tree")

SHORT_AXIS = 6
"""The longest axis that is written out element by element."""
MIDDLING_AXIS = 32
"""The same where the other axes are long, so that the time matters more than the compilation."""
RUN = 16
"""Running totals are quickest along a multiple of this."""
FEW_CLASSES = 12
"""Up to this many, work on pairs of classes is written out in full."""


def barrier(values: Tree) -> Tree:
    """The values, computed once. XLA would repeat cheap work in every fusion that uses it."""
    return lax.optimization_barrier(values)


def smaller(a: Array, b: Array | float) -> Array:
    """``minimum`` in one instruction. Where ``a`` is NaN it gives ``b``."""
    return jnp.where(a < b, a, b)


def larger(a: Array, b: Array | float) -> Array:
    """``maximum`` likewise."""
    return jnp.where(a > b, a, b)


def _reduction(
    pairwise: Callable[[Array, Array], Array], whole: Callable[..., Array]
) -> Callable[..., Array]:
    def reduce(values: Array, axis: int = 0, written_out: int = SHORT_AXIS) -> Array:
        if values.shape[axis] > written_out:
            return whole(values, axis=axis)
        return functools.reduce(pairwise, slices(values, axis))

    return reduce


def slices(values: Array, axis: int = 0) -> list[Array]:
    """The array cut along an axis, as plain slices that fuse with whatever made it."""
    return [lax.index_in_dim(values, i, axis, keepdims=False) for i in range(values.shape[axis])]


def entry(values: Array, position: Array | int) -> Array:
    """``values[position]`` for a loop counter, which is never negative and so needs no wrapping."""
    return lax.dynamic_index_in_dim(values, position, keepdims=False, allow_negative_indices=False)


total = _reduction(operator.add, jnp.sum)
least = _reduction(smaller, jnp.min)
greatest = _reduction(larger, jnp.max)
every = _reduction(operator.and_, jnp.all)


def sum_over(term: Callable[..., Array], *arrays: Array, axis: int = 0) -> Array:
    """The sum of an elementwise ``term`` along an axis, in one pass that stores no term."""
    if arrays[0].shape[axis] > MIDDLING_AXIS:
        return term(*arrays).sum(axis)
    return functools.reduce(operator.add, map(term, *(slices(array, axis) for array in arrays)))


def inner(left: Iterable[Array], right: Iterable[Array]) -> Array:
    """The sum of products, written out."""
    return functools.reduce(operator.add, (a * b for a, b in zip(left, right, strict=True)))


def product(
    left: Float[Array, "a b"], right: Float[Array, "b c"], plus: Array | None = None
) -> Float[Array, "a c"]:
    """The matrix product. Added first, ``plus`` costs no instruction of its own."""
    if len(right) > SHORT_AXIS:
        return left @ right if plus is None else left @ right + plus
    terms = (a[:, None] * b for a, b in zip(slices(left, 1), slices(right), strict=True))
    return functools.reduce(operator.add, terms) if plus is None else sum(terms, plus)


def reciprocal(values: Array) -> Array:
    """1 / x where x is positive, and 0 elsewhere."""
    return jnp.where(values > 0, 1 / values, 0.0)


def triangle_positions(size: int) -> np.ndarray:
    """Where each entry of a symmetric matrix stands among those of ``np.triu_indices``."""
    upper, positions = np.triu_indices(size), np.zeros((size, size), np.int32)
    positions[upper] = positions.T[upper] = np.arange(len(upper[0]))
    return positions


def running_total(values: Array) -> Array:
    """``cumsum`` along the last axis, in float64. As products with a triangle it is quicker."""
    values, (*others, n) = values.astype(float), values.shape
    if n <= 2 * RUN:
        return values @ np.tri(n).T
    runs = jnp.pad(values, [(0, 0)] * len(others) + [(0, -n % RUN)]).reshape(*others, -1, RUN)
    sums = runs @ np.ones(RUN)
    # Added before the product, they leave a plain array, and whatever reads it vectorises.
    runs += jnp.where(np.arange(RUN) == 0, (running_total(sums) - sums)[..., None], 0.0)
    return running_total(runs).reshape(*others, -1)[..., :n]


def running_count(flags: Array) -> Array:
    """How many are true, up to and with each position of the last axis."""
    return running_total(flags).astype(jnp.int32)


def packed(flags: Array, room: int) -> tuple[Array, Array]:
    """The first ``room`` positions that are true, then the length; and ``running_count``."""
    counts, n = running_count(flags), len(flags)
    places = jnp.full(room, n, jnp.int32).at[jnp.where(flags, counts - 1, room)]
    return places.set(jnp.arange(n, dtype=jnp.int32), mode="drop"), counts


def indicators(y: Int[Array, " n"], n_classes: int) -> Bool[Array, "K n"]:
    """Whether each row belongs to each class."""
    return jnp.arange(n_classes)[:, None] == y


def between_classes(
    function: Callable[..., Array], *rows: Float[Array, "K d"]
) -> Float[Array, "K K"]:
    """For each pair, ``function`` of row k minus row l of each array. It is even, and it
    reduces the last axis."""

    def from_class(*own: Array) -> Array:
        return function(*map(operator.sub, own, rows))

    if len(rows[0]) == 2:
        values = function(*(row[1:] - row[:1] for row in rows))
    elif len(rows[0]) > FEW_CLASSES:
        values = lax.map(lambda own: from_class(*own), rows)  # never K × K × d numbers at once
    else:
        values = jax.vmap(from_class)(*rows)
    # XLA may compute a value twice and round it differently, so x − x need not be 0.
    return jnp.where(np.eye(len(rows[0]), dtype=bool), 0.0, values)
