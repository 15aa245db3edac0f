"""The best split of every node of one level, in one pass over each feature's sorted rows.

With class weights L_k on the left and R_k on the right, Gini's impurity is least where the purity

    Σ L_k² / Σ L_k + Σ R_k² / Σ R_k

is greatest. Each node's rows stand together, so running sums give it at every position.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jaxbag.core.arithmetic import greatest, least, running_total, total
from jaxbag.core.sample import ROUNDING, gather
from jaxbag.core.tiles import even_tiles, sum_tiles

TIE = 1 - ROUNDING
"""A purity of this share of the best ties with it. The first feature and lowest value then win."""
LEAN = 1e-10
"""A threshold lies this share of its gap above the midpoint, so that a value at the midpoint goes
left in whatever units it was rounded."""
_TILE, _CLASSES_A_PASS = 2**12, 4
_NONE = 2**31 - 1


class Rows(NamedTuple):
    columns: Float[Array, "d n"]
    y: Int[Array, " n"]
    weights: Float[Array, " n"]


class Splits(NamedTuple):
    """For each of a level's S nodes."""

    features: Int[Array, " S"]
    thresholds: Float[Array, " S"]
    """∞ where a node does not split."""


def working_memory(rows: int, d: int, n_classes: int) -> int:
    return min(rows * d, max(_TILE, rows)) * (8 + 3 * min(n_classes, _CLASSES_A_PASS))


def exactly_summable(weights: Float[Array, " n"]) -> Float[Array, " n"]:
    """The weights, rounded to the last place of their total. No sum of them then rounds, so equal
    splits tie in any order of the rows."""
    unit = jnp.ldexp(1.0, jnp.frexp(weights.sum())[1] - 52)
    return jnp.rint(weights / unit) * unit


def best(
    rows: Rows, order: Int[Array, "d r"], groups: Int[Array, " r"], totals: Array, least_leaf: Any
) -> Splits:
    """``groups`` numbers the node at each position, and ``totals`` (K, S) are its class weights."""
    (d, r), n_groups = order.shape, totals.shape[1]
    n_tiles, size = even_tiles(d, _TILE // r)
    before = running_total(totals) - totals

    def improve(tile: Array, leader: tuple[Array, Array]) -> tuple[Array, Array]:
        # The last tile may overlap the one before it, and then only ties with it.
        features = (jnp.minimum(tile * size, d - size) + jnp.arange(size)).astype(jnp.int32)
        purity = _purities(rows, features, order, groups, (before, totals), least_leaf)
        top = greatest(purity)
        first = least(jnp.where(purity >= TIE * top, features[:, None], _NONE))
        better = TIE * top > leader[0]
        return jnp.where(better, top, leader[0]), jnp.where(better, first, leader[1])

    purity, features = lax.fori_loop(0, n_tiles, improve, (jnp.zeros(r), jnp.zeros(r, jnp.int32)))
    top = jnp.zeros(n_groups).at[groups].max(purity, mode="promise_in_bounds")
    wins = (purity > 0) & (purity >= TIE * gather(top, groups))
    ranks = jnp.where(wins, features.astype(int) * r + jnp.arange(r), d * r)
    winners = jnp.full(n_groups, d * r).at[groups].min(ranks, mode="promise_in_bounds")

    splits = (winners < d * r) & (total((totals > 0).astype(int)) > 1)
    feature, position = jnp.divmod(jnp.where(splits, winners, 0), r)
    low, high = (
        gather(rows.columns, (feature, gather(order, (feature, jnp.minimum(position + i, r - 1)))))
        for i in (0, 1)
    )
    lean = jnp.maximum(LEAN * (high - low), ROUNDING / 4 * _size(low, high))
    return Splits(feature.astype(jnp.int32), jnp.where(splits, (low + high) / 2 + lean, jnp.inf))


def _purities(
    rows: Rows,
    features: Int[Array, " f"],
    order: Int[Array, "d r"],
    groups: Int[Array, " r"],
    class_weights: tuple[Array, Array],
    least_leaf: Any,
) -> Float[Array, "f r"]:
    """The purity of a split after each position, and 0 where there can be none."""
    order = gather(order, features)
    labels, weights = gather(rows.y, order) + 1, gather(rows.weights, order)

    def of_classes(tile: tuple[Array, Array, Array]) -> tuple[Array, ...]:
        before, whole = (gather(sums.T, groups).T[:, None] for sums in tile[1:])
        left = running_total(jnp.where(labels == tile[0][:, None, None], weights, 0.0)) - before
        right = whole - left
        return total(left), total(right), total(left**2), total(right**2)

    # Classes count from 1, so that the zeros that pad the last tile stand for none.
    classes = jnp.arange(len(class_weights[0])) + 1
    left, right, left_squares, right_squares = sum_tiles(
        of_classes, (classes, *class_weights), _CLASSES_A_PASS
    )
    # Over one denominator, whole weights round only once, so equal purities come out equal.
    purity = (left_squares * right + right_squares * left) / (left * right)
    values = gather(rows.columns, (features[:, None], order))
    possible = _differ(values, jnp.roll(values, -1, 1))
    return jnp.where(possible & (left > least_leaf - 1) & (right > least_leaf - 1), purity, 0.0)


def _differ(low: Array, high: Array) -> Bool[Array, "..."]:
    return high - low > ROUNDING * _size(low, high)


def _size(low: Array, high: Array) -> Array:
    return jnp.where(high > -low, high, -low)
