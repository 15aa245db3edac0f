"""Class counts, class means and the scatter Σ w (x − μ)(x − μ)′ of resamples.

A resample's moments are linear in how often it holds each row, so one table with a line of moments
for each row serves every member of an ensemble.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jaxbag.core.arithmetic import entry, product, reciprocal, stored, triangle_positions
from jaxbag.core.classes import indicators
from jaxbag.core.residuals import anchors_for, rows_a_tile
from jaxbag.core.sample import Resample, Sample, gather
from jaxbag.core.tiles import power_of_two_below, sum_tiles

_NARROW_TABLE = 32
"""Up to this width, adding up a resample's lines beats a product with its counts."""
_MOST_LINES = 4096
"""Lines are added one after another, so a longer resample would keep a GPU waiting."""
LINES_A_STEP = 8
_TABLE_TILE = 2**18
"""How many numbers of a wide table exist at a time."""
_SPARSE_RESAMPLE = 8
"""A resample this many times smaller than the sample is cheaper to take from its own rows."""
_MOST_TABLE_FEATURES = 256
_FLOAT32_CAUTION = 100
"""Squares count as so much larger, and a fit that would keep under three digits is ``UNSURE``."""

_Pairs = tuple[np.ndarray, np.ndarray]


class Moments(NamedTuple):
    counts: Float[Array, " K"]
    means: Float[Array, "K d"]
    scatter: Float[Array, "*K d d"]
    """Pooled, or each class's own."""
    squares: Float[Array, "*K d"]
    """The sums of squares that the scatter was cancelled from. They bound its rounding error,
    and are exactly 0 for a feature that has its usual value in every row."""


def table_memory(n: int, d: int, n_classes: int, by_class: bool = False) -> int:
    """The numbers that ``Resampled`` holds for all members together, where it uses a table."""
    return 2 * n + 4 * max(_TABLE_TILE, 128 * _width(d, n_classes, by_class), d * rows_a_tile(d))


def takes_own_rows(n: int, d: int, n_classes: int, m: int) -> bool:
    """Whether members do better at this size without a table."""
    if _adds_lines(_width(d, n_classes), m):
        return False
    return is_sparse(n, m) or n_classes > 2 * d or d > _MOST_TABLE_FEATURES


def is_sparse(n: int, m: int) -> bool:
    """Whether a resample leaves out so many rows that a pass over all of them is wasteful."""
    return n > _SPARSE_RESAMPLE * m


class Resampled:
    """The moments of a sample's resamples of up to m rows. Its methods are mapped over members.

    With ``narrow``, the product with a wide table is in float32.
    """

    def __init__(
        self, sample: Sample, m: int, by_class: bool = False, narrow: bool = False
    ) -> None:
        self._sample, self._anchors, self._by_class = sample, anchors_for(sample), by_class
        self._width = _width(sample.X.shape[1], sample.n_classes, by_class)
        self._adds_lines = _adds_lines(self._width, m)
        self._dtype = jnp.float32 if narrow and not self._adds_lines else jnp.float64

    def moments(self, resample: Resample) -> Moments:
        K, d = self._anchors.shape
        upper, position = np.triu_indices(d), K + K * d + triangle_positions(d)
        if self._adds_lines:
            table = self._table(upper, self._sample.X, self._sample.y, self._sample.weights)
            sums = _add_lines(table, resample)
        else:
            sums = self._add_tiles(resample, upper, lambda counts, table, _: counts @ table)

        counts, by_class = sums[:K], sums[K : K + K * d].reshape(K, d)
        shifts = by_class * reciprocal(counts)[:, None]
        if self._by_class:
            position = position + len(upper[0]) * np.arange(K, dtype=np.int32)[:, None, None]
            between = by_class[:, :, None] * shifts[:, None]
        else:
            between = product(by_class.T, shifts)
        squares = gather(sums, position.diagonal(0, -2, -1))
        if self._dtype == jnp.float32:
            squares *= _FLOAT32_CAUTION
        scatter = stored(gather(sums, position) - between)
        return Moments(counts, self._anchors + shifts, scatter, squares)

    def fourth_powers(
        self, resample: Resample, means: Float[Array, "K d"], scales: Float[Array, " d"]
    ) -> Float[Array, ""]:
        """Σ w ‖(x − μ) · scales‖⁴. A squared length is linear in the table's line for its row."""
        shifts, features = means - self._anchors, np.arange(len(scales))
        pulls = shifts * scales**2
        to_length = jnp.concatenate([(pulls * shifts).sum(1), -2 * pulls.ravel(), scales**2])

        def in_tile(counts: Array, table: Array, weights: Array) -> Array:
            return (counts * (table @ to_length) ** 2 * reciprocal(weights)).sum()

        return self._add_tiles(resample, (features, features), in_tile)

    def _table(self, pairs: _Pairs, X: Array, y: Array, weights: Array) -> Float[Array, "n width"]:
        """Each row's weight by class, its residual by class, and these products of its residual."""
        K, d = self._anchors.shape
        residuals = X - gather(self._anchors, y)
        columns = jnp.concatenate([indicators(y, K), jnp.ones((1, len(X))), residuals.T])
        columns, weights = columns.astype(self._dtype), weights.astype(self._dtype)
        classes, features = np.indices((K, d))
        # As one product of two choices of columns, the table is written in a single pass.
        left = np.r_[:K, classes.ravel(), K + 1 + pairs[0]]
        right = np.r_[np.full(K, K), K + 1 + features.ravel(), K + 1 + pairs[1]]
        if self._by_class:
            masked = gather(columns, classes.ravel()) * gather(columns, K + 1 + features.ravel())
            firsts = len(columns) + d * np.arange(K)[:, None] + pairs[0]
            columns, kept = jnp.concatenate([columns, masked]), K + K * d
            left, right = (
                np.r_[left[:kept], firsts.ravel()],
                np.r_[right, *[right[kept:]] * (K - 1)],
            )
        return (gather(columns, left) * gather(columns, right) * weights).T

    def _add_tiles(self, resample: Resample, pairs: _Pairs, term: Callable[..., Array]) -> Array:
        """The sum of ``term(counts, table, weights)`` over tiles of the sample's rows."""
        sample = self._sample
        n, width = len(sample.X), self._width

        def of_tile(tile: tuple[Array, ...]) -> Array:
            counts, X, y, weights = tile
            table = self._table(pairs, X, y, weights)
            return term(counts.astype(self._dtype), table, weights).astype(float)

        used = sample.n_used()
        columns = resample.counts(n), sample.X, sample.y, sample.weights
        return sum_tiles(of_tile, columns, max(power_of_two_below(_TABLE_TILE // width), 128), used)


def _width(d: int, n_classes: int, by_class: bool = False) -> int:
    return n_classes * (1 + d) + (n_classes if by_class else 1) * d * (d + 1) // 2


def _adds_lines(width: int, m: int) -> bool:
    return width <= _NARROW_TABLE and m <= _MOST_LINES


def _add_lines(table: Float[Array, "n width"], resample: Resample) -> Float[Array, " width"]:
    n, width = table.shape
    # LLVM vectorises along a line only if it spans two or more whole registers.
    # The extra lines are the zeros that positions past the resample's end point to.
    length = 1 << n.bit_length() if n <= _MOST_LINES else n + 1
    table = jnp.pad(table, [(0, length - n), (0, max(16 - width, -width % 8))])
    rows = jnp.where(resample.used(), resample.rows, n)
    rows = jnp.pad(rows, (0, -len(rows) % LINES_A_STEP), constant_values=n)

    @partial(jax.jit, inline=True)  # traced once
    def line(position: Array) -> Array:
        row = entry(rows, position)
        # The mask changes nothing, but spares the clamp, which costs more than the line.
        return gather(table, row & (length - 1) if n <= _MOST_LINES else row)

    def add(step: Array, sums: Array) -> Array:
        first = step * LINES_A_STEP
        return sum((line(first + offset) for offset in range(LINES_A_STEP)), sums)

    return lax.fori_loop(0, -(-resample.size // LINES_A_STEP), add, jnp.zeros(table.shape[1]))
