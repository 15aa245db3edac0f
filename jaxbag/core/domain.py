"""The domain of the chapter's E7, a box, and the rows to classify as seen from its edge."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxbag.core.sample import Box
from jaxbag.numerics.arithmetic import MIDDLING_AXIS, SHORT_AXIS, barrier, least, reciprocal, slices
from jaxbag.numerics.edge_distances import smallest
from jaxbag.numerics.precision import LARGEST_FLOAT32
from jaxbag.numerics.tiles import gather

FAR = 2.0**500
"""Stands for an infinite distance or scale. Unlike infinity, it gives 0 when multiplied by 0."""


def far(values: Array) -> float:
    """What ``FAR`` is among these values, which may have been taken to float32."""
    return FAR if values.dtype == jnp.float64 else LARGEST_FLOAT32


class Edges(NamedTuple):
    distances: Float[Array, "d n"]
    """From each row to each feature's nearer end: 0 on or outside it, and ``FAR`` without one."""
    per_nearest: Float[Array, " n"]
    """1 over a row's smallest distance: 0 on or outside the edge, and 1 if no feature has one."""
    has_edge: Bool[Array, " d"]

    def nearest(self, units: Float[Array, " d"], plus: float) -> Float[Array, " n"]:
        """Each row's least distance, with features multiplied by ``units``, and ``plus`` added."""
        return smallest(self.distances, self.per_nearest > 0, units, plus)


class Queries(NamedTuple):
    """Rows to classify, relative to the training sample's origin, one in each column."""

    Z: Float[Array, "d n"]
    edges: Edges | None

    def take(self, rows: Int[Array, " m"]) -> "Queries":
        """Some of the rows."""
        edges = self.edges and self.edges._replace(
            distances=gather(self.edges.distances, (..., rows)),
            per_nearest=gather(self.edges.per_nearest, rows),
        )
        return Queries(gather(self.Z, (..., rows)), edges)


def queries(
    X: Float[Array, "n d"],
    origin: Float[Array, " d"],
    domain: Box | None,
    has_edge: Bool[Array, " d"],
) -> Queries:
    """Prepare rows for the rules."""
    # Transposed first, a few columns are copied once and not three times.
    rows = jnp.stack(slices(X, 1)) if X.shape[1] <= SHORT_AXIS else X.T
    Z = rows - origin[:, None]
    if domain is None:
        return Queries(Z, None)
    inside = jnp.maximum(jnp.minimum(rows - domain.low[:, None], domain.high[:, None] - rows), 0.0)
    distances = jnp.where(has_edge[:, None], inside, FAR)
    distances = distances if len(distances) <= SHORT_AXIS else barrier(distances)
    nearest = least(distances, written_out=MIDDLING_AXIS)
    return Queries(
        Z, Edges(distances, jnp.where(nearest < FAR, reciprocal(nearest), 1.0), has_edge)
    )
