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
_TABLE_TILE = 2**18
"""How many numbers of a wide table exist at a time."""
_SPARSE_RESAMPLE = 8
"""A resample this many times smaller than the sample is cheaper to take from its own rows."""
_MOST_TABLE_FEATURES = 256
DENSE_CLASSES = 32
"""Up to this many classes, a product with their indicators beats adding row by row."""


class Moments(NamedTuple):
    counts: Float[Array, " K"]
    means: Float[Array, "K d"]
    scatter: Float[Array, "d d"]
    squares: Float[Array, " d"]
    """The sums of squares that the scatter was cancelled from. They bound its rounding error,
    and are exactly 0 for a feature that has its usual value in every row."""


def about_class_means(
    sample: Sample,
) -> tuple[Float[Array, " K"], Float[Array, "K d"], Float[Array, "n d"]]:
    """Class counts, class means, and each row's residual from its class mean."""
    n, K = len(sample.X), sample.n_classes
    if K > DENSE_CLASSES:
        places = jnp.where(sample.weights > 0, jnp.arange(n), 0)
        counts = jnp.zeros(K).at[sample.y].add(sample.weights)
        own_rows = jnp.zeros(K, int).at[sample.y].max(places)
    else:
        membership = indicators(sample.y, K) * sample.weights
        counts, own_rows = membership.sum(1), membership.argmax(1)
    # Measured from one of its own rows, a class without spread has residuals of exactly 0.
    anchors = gather(sample.X, own_rows)
    shifted = sample.X - gather(anchors, sample.y)
    if K > DENSE_CLASSES:
        sums = jnp.zeros_like(anchors).at[sample.y].add(shifted * sample.weights[:, None])
    else:
        sums = membership @ shifted
    shifts = sums * reciprocal(counts)[:, None]
    return counts, anchors + shifts, shifted - gather(shifts, sample.y)


def table_memory(n: int, d: int, n_classes: int) -> int:
    """The numbers that ``of_resamples`` holds for all members together, where it uses a table."""
    return 3 * n * (d + n_classes) + 3 * max(_TABLE_TILE, 128 * _width(d, n_classes))


def takes_own_rows(n: int, d: int, n_classes: int, m: int) -> bool:
    """Whether ``of_resamples`` does better at this size without a table."""
    if _adds_lines(d, n_classes, m):
        return False
    return n > _SPARSE_RESAMPLE * m or n_classes > 2 * d or d > _MOST_TABLE_FEATURES


def of_resamples(sample: Sample, m: int) -> Callable[[Resample], Moments]:
    """A function from a resample of up to m rows to its moments, to be mapped over members."""
    (n, d), K = sample.X.shape, sample.n_classes
    if takes_own_rows(n, d, K, m):
        return lambda resample: _of_sample(sample.take(resample))

    # Lines hold residuals where a class lies far off, so that it cancels no digits. Elsewhere they
    # hold raw values, in which the usual value of a sparse feature is exactly 0.
    counts, means, residuals = about_class_means(sample)
    far = means**2 * counts.sum() > sample.weights @ residuals**2
    anchors = jnp.where(far, means, 0.0)
    membership = indicators(sample.y, K).T * sample.weights[:, None]
    rows = _Rows(sample.X - gather(anchors, sample.y), membership, sample.weights)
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
        d, K = residuals.shape[1], membership.shape[1]
        # As one product of two choices of columns, the table is written in a single pass.
        left = jnp.concatenate([membership, residuals * weights[:, None]], axis=1)
        right = jnp.concatenate([jnp.ones_like(weights)[:, None], residuals], axis=1)
        (first, second), (classes, features) = np.triu_indices(d), np.indices((K, d))
        of_left = np.r_[:K, classes.ravel(), K + first]
        of_right = np.r_[np.zeros(K, int), 1 + features.ravel(), 1 + second]
        return (gather(left.T, of_left) * gather(right.T, of_right)).T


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
    n_tiles, size = even_tiles(n, max(_TABLE_TILE // _width(d, K) // 128, 1) * 128)
    counts = resample.counts(n_tiles * size)

    def add(sums: Array, tile: tuple[Array, _Rows]) -> tuple[Array, None]:
        start, tile_rows = tile
        tile_counts = lax.dynamic_slice_in_dim(counts, start, size)
        return sums + tile_counts.astype(float) @ tile_rows.table(), None

    tiles = jnp.arange(n_tiles) * size, in_tiles(rows, size)
    return lax.scan(add, jnp.zeros(_width(d, K)), tiles)[0]
