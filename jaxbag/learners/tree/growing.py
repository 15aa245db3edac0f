"""Growing a tree level by level.

Rows are sorted once for each feature. After a level, those that go right are moved to the back in
their order, which keeps each node's rows together and sorted.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jaxbag.core.arithmetic import running_total, total
from jaxbag.core.sample import gather
from jaxbag.core.tiles import anywhere, tiled
from jaxbag.learners.tree import splits
from jaxbag.learners.tree.heap import TreeModel
from jaxbag.learners.tree.splits import Rows

_TILE = 2**16


class Limits(NamedTuple):
    depth: Any
    least_leaf: Any
    levels: int
    """The depth that the heap has room for."""


class _Growth(NamedTuple):
    depth: Array
    unfinished: Bool[Array, ""]
    order: Int[Array, "d r"]
    nodes: Int[Array, " n"]
    """Where each row has come to. Rows without weight stay in node 0, which is no part of it."""
    features: Int[Array, " 2**D"]
    thresholds: Float[Array, " 2**D"]


def grow(
    rows: Rows, order: Int[Array, "d n"], room: int, n_classes: int, limits: Limits, most_rows: int
) -> TreeModel:
    """The tree of the first ``room`` rows that have weight, with space for ``most_rows`` leaves."""
    size, present = 2**limits.levels, rows.weights > 0
    n_groups = min(size // 2 + 1, room)

    def add_level(tree: _Growth) -> _Growth:
        some = tree.order[0]
        nodes = gather(tree.nodes, some)
        groups = _count(nodes != jnp.append(nodes[:1], nodes[:-1]))
        totals = _class_weights(rows, some, groups, n_classes, n_groups)
        found = splits.best(rows, tree.order, groups, totals, limits.least_leaf)

        in_heap = jnp.zeros(n_groups, jnp.int32).at[groups].set(nodes, mode="promise_in_bounds")
        features, thresholds = (
            heap.at[in_heap].set(new, mode="promise_in_bounds")
            for heap, new in zip((tree.features, tree.thresholds), found, strict=True)
        )
        values = gather(rows.columns, (gather(features, tree.nodes), jnp.arange(len(rows.y))))
        right = values > gather(thresholds, tree.nodes)
        unfinished = anywhere(right) & (tree.depth + 1 < jnp.minimum(limits.depth, limits.levels))
        order = tree.order
        if limits.levels > 1:
            order = lax.cond(anywhere(unfinished), _to_back, lambda order, _: order, order, right)
        nodes = 2 * tree.nodes + right
        return _Growth(tree.depth + 1, anywhere(unfinished), order, nodes, features, thresholds)

    heap = jnp.zeros(size, jnp.int32), jnp.full(size, jnp.inf)
    order = _to_back(order, ~present)[:, :room]
    tree = _Growth(jnp.int32(0), jnp.asarray(True), order, present.astype(jnp.int32), *heap)
    if limits.levels > 1:
        tree = lax.while_loop(lambda tree: tree.unfinished, add_level, tree)
    else:
        tree = add_level(tree)

    places = tree.nodes << (limits.levels - tree.depth)
    taken = jnp.zeros(2 * size, bool).at[places].set(True, mode="promise_in_bounds")[size:]
    leaves, n_leaves = _count(taken) - 1, min(size, most_rows)
    own = jnp.where(present, gather(leaves, places & (size - 1)), 0).clip(0, n_leaves - 1)
    weights = _class_weights(rows, slice(None), own, n_classes, n_leaves)
    return TreeModel(
        tree.features,
        tree.thresholds,
        leaves.clip(0, n_leaves - 1),
        jnp.zeros(n_leaves, jnp.int32)
        .at[jnp.where(taken, leaves, n_leaves)]
        .set(size + jnp.arange(size, dtype=jnp.int32), mode="drop"),
        jnp.log(weights / jnp.where(weights > 0, total(weights), 1.0)),
        weights.sum(1),
        jnp.asarray(0),
    )


def _class_weights(
    rows: Rows, some: Any, groups: Int[Array, " r"], n_classes: int, n_groups: int
) -> Float[Array, "K S"]:
    y, weights = gather(rows.y, some), gather(rows.weights, some)
    sums = jnp.zeros(n_classes * n_groups)
    return (
        sums.at[y * n_groups + groups].add(weights, mode="promise_in_bounds").reshape(n_classes, -1)
    )


def _to_back(order: Int[Array, "d r"], moves: Bool[Array, " n"]) -> Int[Array, "d r"]:
    """Each line with the rows that move after those that stay."""

    def of_line(line: Array) -> Array:
        moving = gather(moves, line)
        moved, positions = _count(moving), jnp.arange(len(line), dtype=jnp.int32)
        targets = jnp.where(moving, len(line) - 1 - moved[-1] + moved, positions - moved)
        return (
            jnp.zeros_like(line)
            .at[targets]
            .set(line, mode="promise_in_bounds", unique_indices=True, wrap_negative_indices=False)
        )

    return tiled(jax.vmap(of_line), order, _TILE // order.shape[1])


def _count(flags: Bool[Array, " r"]) -> Int[Array, " r"]:
    return running_total(flags.astype(jnp.int32))
