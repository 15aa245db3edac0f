"""Class counts, class means and the scatter Σ w (x − μ)(x − μ)′ of resamples.

A resample's moments are linear in how often it holds each row, so one table with a line of moments
for each row serves every member of an ensemble. Sharing it takes sums of squares before the class
means are known, which can cancel digits. So each solver says whether it is accurate.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float

from jaxbag.core.protocols import Costs, Task
from jaxbag.core.sample import Layout, Resample, Sample
from jaxbag.covariance import gram
from jaxbag.covariance.correlation import (
    LEAST_SHRINKAGE,
    MOST_AMPLIFICATION,
    Correlation,
    Solver,
    by_eigenvalues,
    ledoit_wolf,
)
from jaxbag.covariance.directions import Redundancy
from jaxbag.covariance.spread import (
    DENSE_CLASSES,
    Spread,
    anchors_for,
    degrees_of_freedom,
    rows_a_tile,
)
from jaxbag.numerics import linalg
from jaxbag.numerics.arithmetic import (
    FEW_CLASSES,
    barrier,
    entry,
    every,
    indicators,
    product,
    reciprocal,
    total,
    triangle_positions,
)
from jaxbag.numerics.tiles import gather, power_of_two_below, sum_tiles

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
"""Squares count as so much larger, and a fit that would keep under three digits is made again."""

_Pairs = tuple[np.ndarray, np.ndarray]
_MOST_CANCELLATION = 1000
"""A scatter cancelled from sums at most this much larger is nearly as good as one from rows."""
_STRICT_CANCELLATION = 30
"""The same for fourth powers, which cancel twice the digits, and where nothing bounds the rest."""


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

    With ``float32``, the product with a wide table is in float32.
    """

    def __init__(
        self, sample: Sample, m: int, by_class: bool = False, float32: bool = False
    ) -> None:
        self._sample, self._anchors, self._by_class = sample, anchors_for(sample), by_class
        self._width = _width(sample.X.shape[1], sample.n_classes, by_class)
        self._adds_lines = _adds_lines(self._width, m)
        self._dtype = jnp.float32 if float32 and not self._adds_lines else jnp.float64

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
        scatter = barrier(gather(sums, position) - between)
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


def _add_lines(table: Float[Array, "n width"], resample: Resample) -> Float[Array, " padded"]:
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


class Pooled(NamedTuple):
    counts: Float[Array, " K"]
    means: Float[Array, "K d"]
    within: Float[Array, " d"]
    """The scatter's diagonal."""
    varies: Bool[Array, " d"]
    shrinkage: Float[Array, ""]
    solver: Solver
    """For the shrunk scatter."""


def shared_by_pooled(task: Task, automatic: bool) -> int:
    """The numbers that members share at this size, or 0 if each does better with its own rows."""
    (n, d, n_classes, layout, stable), m = task, task.layout.rows
    if stable or layout.features is not None:
        return 0
    if layout.wide:
        return gram.table_memory(n, d) if gram.is_worthwhile(n, d, m) else 0
    own_rows = takes_own_rows(n, d, n_classes, m) or (automatic and is_sparse(n, m))
    return 0 if own_rows else table_memory(n, d, n_classes)


def pooled_resamples(
    sample: Sample, layout: Layout, shrinkage: Any
) -> Callable[[Resample], Pooled]:
    """A function to be mapped over members. A shrinkage of None is Ledoit and Wolf's."""
    if layout.wide:
        rows = gram.Gram(sample)
        return lambda resample: _from_gram(rows, sample, resample, shrinkage)
    float32 = layout.float32 and shrinkage is not None
    table = Resampled(sample, layout.rows, float32=float32)
    redundancy = Redundancy(sample) if layout.collinear else None
    return lambda resample: _from_table(table, resample, shrinkage, redundancy)


def _from_table(
    table: Resampled, resample: Resample, shrinkage: Any, redundancy: Redundancy | None
) -> Pooled:
    counts, means, scatter, squares = table.moments(resample)
    within, varies = scatter.diagonal(), squares > 0
    scales = reciprocal(jnp.sqrt(within))
    correlation, accurate = scatter * scales * scales[:, None], jnp.asarray(True)
    if redundancy is not None or shrinkage is None:
        accurate = every(squares <= _STRICT_CANCELLATION * within)
    if shrinkage is None:
        fourth = table.fourth_powers(resample, means, scales)
        shrinkage = ledoit_wolf(correlation, fourth, counts.sum(), varies)

    if redundancy is not None:
        spread = Spread(jnp.sqrt(within * reciprocal(degrees_of_freedom(counts))), ~varies)
        accurate &= (shrinkage >= LEAST_SHRINKAGE) | redundancy.explains(correlation, spread)
        solver = _unscaled(
            Solver(*by_eigenvalues(correlation, varies, shrinkage), accurate), scales
        )
    else:
        diagonal = np.eye(len(within), dtype=bool)
        shrunk = jnp.where(diagonal, scatter + ~varies, (1 - shrinkage) * scatter)
        solve, inverse_diagonal = linalg.invert(shrunk)
        # One number bounds both the cancellation in the scatter and its condition.
        accurate &= total(squares * jnp.abs(inverse_diagonal)) < MOST_AMPLIFICATION
        solver = Solver(solve, total(varies.astype(int)), accurate)
    return Pooled(counts, means, within, varies, shrinkage, solver)


def _from_gram(rows: gram.Gram, sample: Sample, resample: Resample, shrinkage: Any) -> Pooled:
    weighted = sample.reweighted(resample)
    counts, means, within, squares = rows.moments(weighted)
    varies, scales = squares > 0, reciprocal(jnp.sqrt(within))
    correlation = Correlation.of_rows(weighted, varies, rows.root(weighted, scales))
    shrinkage = correlation.ledoit_wolf() if shrinkage is None else shrinkage
    solve, rank, accurate = correlation.fast_solver(shrinkage)
    solver = Solver(solve, rank, accurate & (squares <= _MOST_CANCELLATION * within).all())
    return Pooled(counts, means, within, varies, shrinkage, _unscaled(solver, scales))


def _unscaled(solver: Solver, scales: Float[Array, " d"]) -> Solver:
    """From the correlation matrix's solver, the scatter's."""
    return solver._replace(solve=lambda targets: solver.solve(targets * scales) * scales)


def covariance_costs(task: Task, shared: int = 0) -> Costs:
    """What solving with one pooled covariance takes. It is the default for any learner."""
    (n, d, K, layout, stable), f = task, task.features
    held = layout.distinct if layout.wide else task.rows
    side = held if layout.wide else f
    factorising = side**3 * (30 if stable else 1)
    operations = held * (f * (side + 40) + 200) + factorising + K**2 * (f + 200)

    at_once = held if layout.wide else min(held, rows_a_tile(f))
    rows = held * (f + 6) + at_once * (4 * f + 2 * min(K, DENSE_CLASSES))
    rows += 2 * layout.rows
    if shared:
        rows, side = n + layout.rows, min(n, f) if layout.wide else f
    stored = K * (2 * d + K + 2) + d + 3
    working = rows + 5 * side**2 + K * (4 * K + f * (8 + min(K, FEW_CLASSES))) + stored
    return Costs(operations, working, stored, shared)
