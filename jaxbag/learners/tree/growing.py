"""Growing a tree level by level.

Rows are sorted once for each feature. After a level, those that go right are moved to the back in
their order, which keeps each node's rows together and sorted.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jaxbag.learners.tree import splits
from jaxbag.learners.tree.heap import TreeModel
from jaxbag.learners.tree.splits import Entries, Rows, row_of
from jaxbag.numerics.arithmetic import RUN, running_count, total
from jaxbag.numerics.tiles import anywhere, gather, one_at_a_time, round_up, tiled

_TILE, _SHORT = 2**14, 2**8


class Limits(NamedTuple):
    depth: Any
    least_leaf: Any
    levels: int
    """The depth that the heap has room for."""


class _Growth(NamedTuple):
    depth: Array
    unfinished: Bool[Array, ""]
    entries: Entries
    nodes: Int[Array, " n"]
    """Where each row has come to. Rows without weight stay in node 0, which is no part of it."""
    features: Int[Array, " 2**D"]
    thresholds: Float[Array, " 2**D"]


def grow(
    rows: Rows, entries: Entries, room: int, n_classes: int, limits: Limits, most_rows: int
) -> TreeModel:
    """The tree of the first ``room`` rows that have weight, with space for ``most_rows`` leaves."""
    size, present = 2**limits.levels, rows.weights > 0
    n_groups = min(size // 2 + 1, room)

    def add_level(tree: _Growth) -> _Growth:
        some = row_of(tree.entries[0])
        nodes = gather(tree.nodes, some)
        groups = running_count(nodes != jnp.append(nodes[:1], nodes[:-1]))
        totals = _class_weights(rows, some, groups, n_classes, n_groups)
        found = splits.best(rows, tree.entries, groups, totals, limits.least_leaf)
        # Another tree of the batch may have deeper to go.
        found = found._replace(
            thresholds=jnp.where(tree.depth < limits.depth, found.thresholds, jnp.inf)
        )

        in_heap = jnp.zeros(n_groups, jnp.int32).at[groups].set(nodes, mode="promise_in_bounds")
        features, thresholds = (
            heap.at[in_heap].set(new, mode="promise_in_bounds")
            for heap, new in zip((tree.features, tree.thresholds), found, strict=True)
        )
        values = rows.values(jnp.arange(len(rows.y)), gather(features, tree.nodes))
        right = values > gather(thresholds, tree.nodes)
        unfinished = anywhere(right & (tree.depth + 1 < jnp.minimum(limits.depth, limits.levels)))
        entries = tree.entries
        if limits.levels > 1:
            entries = lax.cond(unfinished, _to_back, lambda entries, _: entries, entries, right)
        nodes = 2 * tree.nodes + right
        return _Growth(tree.depth + 1, unfinished, entries, nodes, features, thresholds)

    heap = jnp.zeros(size, jnp.int32), jnp.full(size, jnp.inf)
    entries = _to_back(entries, ~present)[:, : round_up(room, RUN)]
    tree = _Growth(jnp.int32(0), jnp.asarray(True), entries, present.astype(jnp.int32), *heap)
    if limits.levels > 1:
        tree = lax.while_loop(lambda tree: tree.unfinished, add_level, tree)
    else:
        tree = add_level(tree)

    places = tree.nodes << (limits.levels - tree.depth)
    taken = jnp.zeros(2 * size, bool).at[places].set(True, mode="promise_in_bounds")[size:]
    leaves, n_leaves = running_count(taken) - 1, min(size, most_rows)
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


def _to_back(entries: Entries, moves: Bool[Array, " n"]) -> Entries:
    """Each line with the rows that move after those that stay."""
    r, flags = entries.shape[1], moves.astype(float)

    def of_lines(lines: Entries) -> Entries:
        moved = running_count(moving := gather(flags, row_of(lines)))
        stays = jnp.arange(r, dtype=jnp.int32) - moved
        # As arithmetic, since a choice would be compiled to a branch that no processor predicts.
        targets = stays + moving.astype(jnp.int32) * (r - 1 - moved[:, -1:] + moved - stays)
        targets += r * jnp.arange(len(lines), dtype=jnp.int32)[:, None]
        flat = lines.ravel(), targets.ravel()
        # For a batch, XLA would first pair each target with its member's number.
        return (one_at_a_time(_placed, *flat) if lines.size > _SHORT else _placed(*flat)).reshape(
            -1, r
        )

    return tiled(of_lines, entries, _TILE // r)


def _placed(values: Array, targets: Array) -> Array:
    places = jnp.zeros_like(values).at[targets]
    return places.set(
        values, mode="promise_in_bounds", unique_indices=True, wrap_negative_indices=False
    )
