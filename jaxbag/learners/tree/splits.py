"""The best split of every node of one level, in one pass over each feature's sorted rows.

With class weights L_k on the left and R_k on the right, Gini's impurity is least where the purity

    Σ L_k² / Σ L_k + Σ R_k² / Σ R_k

is greatest. Each node's rows stand together, so running sums give it at every position.
"""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from jaxbag.core.sample import ROUNDING, Sample
from jaxbag.numerics.arithmetic import (
    RUN,
    greatest,
    indicators,
    inner,
    least,
    running_count,
    running_total,
    slices,
    smaller,
    total,
)
from jaxbag.numerics.tiles import even_tiles, gather, tiled

TIE = 1 - ROUNDING
"""A purity of this share of the best ties with it. The first feature and lowest value then win."""
LEAN = 1e-10
"""A threshold lies this share of its gap above the midpoint, so that a value at the midpoint goes
left in whatever units it was rounded."""
_TILE = 2**12
_FEW_CLASSES = 4
"""Up to this many, each class has a running sum of its own."""
_NONE = 2**31 - 1


Entries = Int[Array, "d r"]
"""For each feature, rows in some order: 2³² times the rank of its value, plus the row's number."""


class Rows(NamedTuple):
    X: Float[Array, "n all"]
    columns: Int[Array, " d"]
    """The column of X behind each feature."""
    y: Int[Array, " n"]
    weights: Float[Array, " n"]

    def values(self, rows: Array, features: Array) -> Array:
        return gather(self.X, (rows, gather(self.columns, features)))


_Sides = Callable[[Array], tuple[Array, ...]]
"""From rows in order to Σ L_k, Σ R_k, Σ L_k² and Σ R_k² after each position."""


class Splits(NamedTuple):
    """For each of a level's S nodes."""

    features: Int[Array, " S"]
    thresholds: Float[Array, " S"]
    """∞ where a node does not split."""


def working_memory(rows: int, d: int, n_classes: int) -> int:
    return min(rows * d, max(_TILE, rows)) * (24 + 3 * n_classes // RUN)


def ranked(sample: Sample) -> Entries:
    """Each feature's rows from its least value up. Values equal within rounding share a rank."""
    order = sample.order
    if order is None:
        order = jnp.argsort(sample.X.T, stable=False).astype(jnp.int32)

    def of_features(some: tuple[Array, Array]) -> Entries:
        features, order = some
        values = gather(sample.X, (order, features[:, None]))
        below = jnp.roll(values, 1, 1)
        ranks = running_count(values - below > ROUNDING * _size(below, values))
        return (ranks.astype(int) << 32) + order

    return tiled(of_features, (jnp.arange(len(order)), order), 16 * _TILE // order.shape[1])


def row_of(entries: Array) -> Array:
    return entries.astype(jnp.int32)


def exactly_summable(weights: Float[Array, " n"]) -> Float[Array, " n"]:
    """The weights, rounded to the last place of their total. No sum of them then rounds, so equal
    splits tie in any order of the rows."""
    unit = jnp.ldexp(1.0, jnp.frexp(weights.sum())[1] - 52)
    return jnp.rint(weights / unit) * unit


def best(
    rows: Rows, entries: Entries, groups: Int[Array, " r"], totals: Array, least_leaf: Any
) -> Splits:
    """``groups`` numbers the node at each position, and ``totals`` (K, S) are its class weights."""
    (d, r), n_groups = entries.shape, totals.shape[1]
    n_tiles, size = even_tiles(d, _TILE // r)
    sides = (_class_by_class if len(totals) <= _FEW_CLASSES else _row_by_row)(rows, groups, totals)

    def fetch(tile: Array | int) -> tuple[Array, Entries]:
        # The last tile may overlap the one before it, and then only ties with it.
        start = jnp.minimum(tile * size, d - size)
        features = (start + jnp.arange(size)).astype(jnp.int32)
        return features, lax.dynamic_slice_in_dim(entries, start, size)

    def improve(tile: Array, state: tuple) -> tuple:
        leading, leaders, (features, lines) = state
        purity = _purities(lines, sides, least_leaf)
        top = greatest(purity)
        first = least(jnp.where(purity >= TIE * top, features[:, None], _NONE))
        better = TIE * top > leading
        # Fetched in its own step, a tile would keep the loops over its rows from vectorising.
        return jnp.where(better, top, leading), jnp.where(better, first, leaders), fetch(tile + 1)

    start, groups = (jnp.zeros(r - 1), jnp.zeros(r - 1, jnp.int32), fetch(0)), groups[:-1]
    purity, features, _ = lax.fori_loop(0, n_tiles, improve, start)
    top = jnp.zeros(n_groups).at[groups].max(purity, mode="promise_in_bounds")
    wins = (purity > 0) & (purity >= TIE * gather(top, groups))
    ranks = jnp.where(wins, features.astype(int) * r + jnp.arange(r - 1), d * r)
    winners = jnp.full(n_groups, d * r).at[groups].min(ranks, mode="promise_in_bounds")

    splits = (winners < d * r) & (total((totals > 0).astype(int)) > 1)
    feature, position = jnp.divmod(jnp.where(splits, winners, 0), r)
    low, high = (
        rows.values(row_of(gather(entries, (feature, jnp.minimum(position + i, r - 1)))), feature)
        for i in (0, 1)
    )
    lean = jnp.maximum(LEAN * (high - low), ROUNDING / 4 * _size(low, high))
    return Splits(feature.astype(jnp.int32), jnp.where(splits, (low + high) / 2 + lean, jnp.inf))


def _purities(entries: Entries, sides: _Sides, least_leaf: Any) -> Float[Array, "d r-1"]:
    """The purity of a split after each position but the last, and 0 where there can be none."""
    left, right, left_squares, right_squares = (a[:, :-1] for a in sides(row_of(entries)))
    possible = entries[:, 1:] >> 32 > entries[:, :-1] >> 32
    possible &= (left > least_leaf - 1) & (right > least_leaf - 1)
    # Over one denominator, whole weights round only once, so equal purities come out equal.
    return (left_squares * right + right_squares * left) / jnp.where(
        possible, left * right, jnp.inf
    )


def _class_by_class(rows: Rows, groups: Int[Array, " r"], totals: Float[Array, "K S"]) -> _Sides:
    by_class = indicators(rows.y, len(totals)) * rows.weights
    upto = running_total(totals)
    starts, ends = ([gather(line, groups) for line in slices(a)] for a in (upto - totals, upto))

    def sides(order: Array) -> tuple[Array, ...]:
        sums = [running_total(gather(line, order)) for line in slices(by_class)]
        left, right = list(map(operator.sub, sums, starts)), list(map(operator.sub, ends, sums))
        return (
            sum(left[1:], left[0]),
            sum(right[1:], right[0]),
            inner(left, left),
            inner(right, right),
        )

    return sides


def _row_by_row(rows: Rows, groups: Int[Array, " r"], totals: Float[Array, "K S"]) -> _Sides:
    """A row that crosses over changes only its own class's square, whatever the classes' number."""
    (K, S), earlier = totals.shape, running_total(totals) - totals
    whole = jnp.stack([totals.sum(0), (totals**2).sum(0)])
    ends = running_total(whole)
    starts, ends = (gather(sums.T, groups).T for sums in (ends - whole, ends))

    def sides(order: Array) -> tuple[Array, ...]:
        y, weights = gather(rows.y, order), gather(rows.weights, order)
        before = jax.vmap(_earlier_in_class, (0, 0, None))(y, weights, K)
        before -= gather(earlier.ravel(), y * S + groups)
        after = gather(totals.ravel(), y * S + groups) - before
        changes = weights, weights * (2 * before + weights), weights * (2 * after - weights)
        crossed, gained, lost = map(running_total, changes)
        left, right = crossed - starts[0], ends[0] - crossed
        # Squares of weights that are not whole do round, which a light side could not bear.
        return left, right, smaller(gained - starts[1], left**2), smaller(ends[1] - lost, right**2)

    return sides


def _earlier_in_class(y: Int[Array, " r"], weights: Float[Array, " r"], n_classes: int) -> Array:
    """The weight of each position's class before it: in earlier runs, and then in its own."""
    runs, n_runs = jnp.arange(len(y), dtype=jnp.int32) // RUN, -(-len(y) // RUN)
    places = y * n_runs + runs
    sums = jnp.zeros(n_classes * n_runs).at[places].add(weights, mode="promise_in_bounds")
    sums = sums.reshape(n_classes, n_runs)
    in_runs = gather((running_total(sums) - sums).ravel(), places)
    padded = jnp.pad(places, (RUN, 0)), jnp.pad(weights, (RUN, 0))
    behind = ([line[start : start + len(y)] for line in padded] for start in range(1, RUN))
    return sum((jnp.where(place == places, weight, 0.0) for place, weight in behind), in_runs)


def _size(low: Array, high: Array) -> Array:
    return jnp.where(high > -low, high, -low)
