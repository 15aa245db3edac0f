"""Class counts, class means and the pooled scatter Σ w (x − μ)(x − μ)′ of samples and resamples.

A resample's moments are linear in how often it holds each row, so one table with a line of moments
for each row serves every member of an ensemble.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jaxbag.core.arithmetic import entry, product, reciprocal
from jaxbag.core.classes import indicators
from jaxbag.core.sample import Resample, Sample, gather
from jaxbag.core.tiles import even_tiles, in_tiles

_NARROW_TABLE = 32
"""Up to this width, adding up a resample's lines beats a product with its counts."""
_MOST_LINES = 4096
"""Lines are added one after another, so a longer resample would keep a GPU waiting."""
_LINES_A_STEP = 8
_TABLE_TILE = 2**19
"""How many numbers of a wide table exist at a time."""
_SPARSE_RESAMPLE = 8
"""A resample this many times smaller than the sample is cheaper to take from its own rows."""


class Moments(NamedTuple):
    counts: Float[Array, " K"]
    means: Float[Array, "K d"]
    scatter: Float[Array, "d d"]
    squares: Float[Array, " d"]
    """The sums of squares that the scatter was cancelled from. They bound its rounding error."""


def about_class_means(
    sample: Sample,
) -> tuple[Float[Array, " K"], Float[Array, "K d"], Float[Array, "n d"]]:
    """Class counts, class means, and each row's residual from its class mean."""
    membership = indicators(sample.y, sample.n_classes) * sample.weights
    counts = membership.sum(1)
    # Measured from one of its own rows, a class without spread has residuals of exactly 0.
    anchors = gather(sample.X, membership.argmax(1))
    shifted = sample.X - gather(anchors, sample.y)
    shifts = membership @ shifted * reciprocal(counts)[:, None]
    return counts, anchors + shifts, shifted - gather(shifts, sample.y)


def takes_own_rows(n: int, d: int, n_classes: int, m: int) -> bool:
    """Whether ``of_resamples`` does better at this size without a table."""
    return not _adds_lines(d, n_classes, m) and (n > _SPARSE_RESAMPLE * m or n_classes > 2 * d)


def of_resamples(sample: Sample, m: int) -> Callable[[Resample], Moments]:
    """A function from a resample of up to m rows to its moments, to be mapped over members."""
    (n, d), K = sample.X.shape, sample.n_classes
    if takes_own_rows(n, d, K, m):
        return lambda resample: _of_sample(sample.take(resample))

    # Lines hold residuals, not raw values, so that classes far apart cancel no digits.
    _, anchors, residuals = about_class_means(sample)
    rows = _Rows(residuals, indicators(sample.y, K).T * sample.weights[:, None], sample.weights)
    add_up = _add_lines if _adds_lines(d, K, m) else _multiply_counts
    upper, position = np.triu_indices(d), np.zeros((d, d), np.int32)
    position[upper] = position.T[upper] = K + K * d + np.arange(len(upper[0]))

    def moments(resample: Resample) -> Moments:
        sums = add_up(rows, resample)
        counts, by_class = sums[:K], sums[K : K + K * d].reshape(K, d)
        shifts = by_class * reciprocal(counts)[:, None]
        pairs = gather(sums, position)
        scatter = pairs - product(by_class.T, shifts)
        return Moments(counts, anchors + shifts, scatter, gather(sums, position.diagonal()))

    return moments


class _Rows(NamedTuple):
    residuals: Float[Array, "n d"]
    membership: Float[Array, "n K"]
    weights: Float[Array, " n"]

    def table(self) -> Float[Array, "n width"]:
        """Each row's weight by class, its residual by class, and its residual's products."""
        residuals, membership, weights = self
        first, second = np.triu_indices(residuals.shape[1])
        by_class = (membership[:, :, None] * residuals[:, None, :]).reshape(len(weights), -1)
        pairs = gather(residuals.T, first).T * gather(residuals.T, second).T * weights[:, None]
        return jnp.concatenate([membership, by_class, pairs], axis=1)


def _width(d: int, n_classes: int) -> int:
    return n_classes * (1 + d) + d * (d + 1) // 2


def _adds_lines(d: int, n_classes: int, m: int) -> bool:
    return _width(d, n_classes) <= _NARROW_TABLE and m <= _MOST_LINES


def _of_sample(sample: Sample) -> Moments:
    counts, means, residuals = about_class_means(sample)
    scatter = (residuals.T * sample.weights) @ residuals
    return Moments(counts, means, scatter, scatter.diagonal())


def _add_lines(rows: _Rows, resample: Resample) -> Float[Array, " width"]:
    table = rows.table()
    n, width = table.shape
    # LLVM vectorises along a line only if it spans two or more whole registers.
    # The extra line is the zeros that positions past the resample's end point to.
    table = jnp.pad(table, [(0, 1), (0, max(16 - width, -width % 8))])

    def add(step: Array, sums: Array) -> Array:
        for offset in range(_LINES_A_STEP):
            position = step * _LINES_A_STEP + offset
            row = entry(resample.rows, position)
            sums = sums + gather(table, lax.select(position < resample.size, row, np.int32(n)))
        return sums

    return lax.fori_loop(0, -(-resample.size // _LINES_A_STEP), add, jnp.zeros(table.shape[1]))


def _multiply_counts(rows: _Rows, resample: Resample) -> Float[Array, " width"]:
    (n, d), K = rows.residuals.shape, rows.membership.shape[1]
    n_tiles, size = even_tiles(n, max(_TABLE_TILE // _width(d, K), 64))
    counts = resample.counts(n_tiles * size)

    def add(sums: Array, tile: tuple[Array, _Rows]) -> tuple[Array, None]:
        start, tile_rows = tile
        tile_counts = lax.dynamic_slice_in_dim(counts, start, size)
        return sums + tile_counts.astype(float) @ tile_rows.table(), None

    tiles = jnp.arange(n_tiles) * size, in_tiles(rows, size)
    return lax.scan(add, jnp.zeros(_width(d, K)), tiles)[0]
