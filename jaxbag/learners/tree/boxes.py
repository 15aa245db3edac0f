"""The exact distance to a tree's boundary: that to the nearest leaf of another class.

A leaf is a box, bounded by the splits on its path. A row's gap to it in one feature is how far it
lies on the wrong side of that feature's tightest split, and the distance is the norm of the gaps.
"""

import functools
import operator
from dataclasses import dataclass, field
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from jaxbag.learners.tree.heap import TreeModel, leaf_of
from jaxbag.numerics.arithmetic import barrier, entry, larger, slices, smaller
from jaxbag.numerics.classes import choose
from jaxbag.numerics.tiles import gather, in_tiles, most_anywhere

_LEAVES_A_STEP = 16


class _Sides(NamedTuple):
    """Of each leaf. The gap to a side is max(sign · z − offset, 0)."""

    features: Int[Array, "L D"]
    signs: Float[Array, "L D"]
    offsets: Float[Array, "L D"]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Boxes:
    model: TreeModel
    classes: Int[Array, " L"]
    tight: Int[Array, " L"]
    """A bit for each split above a leaf, set if it is one of the leaf's sides."""
    squares: bool = field(metadata={"static": True})
    """Whether the norm is Euclid's."""


def of_leaves(model: TreeModel, squares: bool) -> Boxes:
    return Boxes(model, choose(model.log_shares).astype(jnp.int32), _tight(model), squares)


def distance(boxes: Boxes, Z: Float[Array, "d n"]) -> tuple[Int[Array, " n"], Float[Array, " n"]]:
    """The class chosen at each row, and how far the nearest other class is: ∞ if there is none."""
    model = boxes.model
    choice = barrier(gather(boxes.classes, leaf_of(model, Z)))
    size = min(_LEAVES_A_STEP, len(model.places))
    places, classes, tight = in_tiles((model.places, boxes.classes, boxes.tight), size)

    def to_leaf(sides: _Sides, owner: Array) -> Float[Array, " n"]:
        gaps = [
            larger(sign * gather(Z, feature) - offset, 0.0)
            for feature, sign, offset in zip(*map(slices, sides), strict=True)
        ]
        length = functools.reduce(operator.add, [g * g for g in gaps] if boxes.squares else gaps)
        return jnp.where(owner != choice, length, jnp.inf)

    def narrow(step: Array | int, nearest: Array) -> Array:
        sides = _sides(model, entry(places, step), entry(tight, step))
        lengths = jax.vmap(to_leaf)(*barrier((sides, entry(classes, step))))
        return functools.reduce(smaller, slices(barrier(lengths)), nearest)

    steps = 1 if len(places) == 1 else most_anywhere((places[:, 0] > 0).sum())
    nearest = lax.fori_loop(0, steps, narrow, jnp.full(Z.shape[1], jnp.inf))
    return choice, jnp.sqrt(nearest) if boxes.squares else nearest


def _path(model: TreeModel, places: Int[Array, " L"]) -> tuple[Array, Array, Array]:
    """From each leaf up: whether it lies right of a split, and the feature and threshold."""
    path = places[:, None] >> np.arange(model.levels, dtype=np.int32)
    return path & 1, gather(model.features, path >> 1), gather(model.thresholds, path >> 1)


def _tight(model: TreeModel) -> Int[Array, " L"]:
    right, features, thresholds = _path(model, model.places)
    sides = slices(barrier(jnp.where(thresholds < jnp.inf, 2 * features + right, -1)), 1)
    bits = jnp.zeros_like(model.places)
    for level, side in enumerate(sides):
        # Of a feature's splits on the same side, the deepest is the tightest.
        tight = functools.reduce(
            operator.and_, (side != other for other in sides[:level]), side >= 0
        )
        bits |= tight.astype(bits.dtype) << level
    return bits


def _sides(model: TreeModel, places: Int[Array, " L"], bits: Int[Array, " L"]) -> _Sides:
    right, features, thresholds = _path(model, places)
    tight = bits[:, None] & (1 << np.arange(model.levels, dtype=np.int32)) > 0
    signs = jnp.where(tight, 1.0 - 2 * right, 0.0)
    offsets = jnp.where(tight, signs * thresholds, 0.0)
    return _Sides(features, signs, jnp.where(places[:, None] > 0, offsets, -jnp.inf))
