"""The domain of the chapter's E7, a box, and the rows to classify as seen from its edge."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.custom_batching import custom_vmap
from jaxtyping import Array, Float

from jaxbag.core.arithmetic import (
    MIDDLING_AXIS,
    SHORT_AXIS,
    least,
    reciprocal,
    slices,
    smaller,
    stored,
)
from jaxbag.core.sample import ROUNDING
from jaxbag.core.tiles import anywhere, even_tiles

FAR = 2.0**500
"""Stands for an infinite gap or scale. Unlike infinity, it gives 0 when multiplied by 0."""
ABREAST = 8
"""The rows in one register. A multiple of this is classified without a copy."""
_LONG_LINE = 1024
_CPU_PASS, _GPU_PASS = 50, 16
"""So many gaps are compared in one pass over the rows. A reduction over all features is slower on
a CPU, and a GPU's autotuner can take minutes over it."""


class Box(NamedTuple):
    """The ends of each feature, in the data's own coordinates."""

    low: Float[Array, " d"]
    high: Float[Array, " d"]


class Edges(NamedTuple):
    gaps: Float[Array, "d n"]
    """From each row to the nearer end of each feature: 0 on or outside it."""
    per_nearest: Float[Array, " n"]
    """1 over a row's smallest gap, and 0 on or outside the edge."""

    def nearest(self, units: Float[Array, " d"], plus: float) -> Float[Array, " n"]:
        """``plus`` and each row's smallest gap, each feature's times its entry in ``units``."""
        if len(units) <= SHORT_AXIS:
            return _least_product(self.gaps, units, plus)
        return plus + _nearest(self, units)


@custom_vmap
def _nearest(edges: Edges, units: Float[Array, " d"]) -> Float[Array, " n"]:
    return _nearest_for_each(edges, units[None])[0]


@_nearest.def_vmap
def _nearest_of_batch(size: int, batched: Any, edges: Edges, units: Array) -> tuple[Array, bool]:
    if not any(batched[0]):
        return _nearest_for_each(edges, units), True
    axes = jax.tree.map(lambda mapped: 0 if mapped else None, tuple(batched))
    return jax.vmap(_nearest.fun, axes)(edges, units), True


def _nearest_for_each(edges: Edges, units: Float[Array, "B d"]) -> Float[Array, "B n"]:
    return lax.platform_dependent(
        cpu=lambda: _nearest_in_passes(edges, units, _CPU_PASS, ABREAST),
        default=lambda: _nearest_in_passes(edges, units, _GPU_PASS, len(edges.per_nearest)),
    )


def _nearest_in_passes(edges: Edges, units: Array, largest: int, abreast: int) -> Array:
    """All members in turn take a few rows abreast, whose gaps are then read from memory once."""
    (d, n), B = edges.gaps.shape, len(units)
    n_tiles, size = even_tiles(d, largest)

    def in_pass(gaps: Array, tile: Array | int) -> Array:
        # The last tile may overlap the one before it, which does a minimum no harm.
        some, scales = (
            lax.dynamic_slice_in_dim(a, tile * size, size, allow_negative_indices=False)
            for a in (gaps.reshape(d, -1, 1, abreast), units.T[..., None])
        )
        return _least_product(some, scales)

    def measure() -> Array:
        gaps = stored(jnp.pad(edges.gaps, [(0, 0), (0, -n % abreast)]))
        if n_tiles == 1:
            nearest = stored(in_pass(gaps, 0))
        else:
            start = jnp.full((gaps.shape[1] // abreast, B, abreast), jnp.inf, units.dtype)
            nearest = lax.fori_loop(0, n_tiles, lambda i, a: smaller(a, in_pass(gaps, i)), start)
        return nearest.swapaxes(0, 1).reshape(B, -1)[:, :n]

    # With many features, often no row is inside the box, and there is nothing to compare.
    return lax.cond(
        anywhere(edges.per_nearest > 0), measure, lambda: jnp.zeros((B, n), units.dtype)
    )


def _least_product(gaps: Float[Array, "d ..."], units: Array, plus: float = 0) -> Array:
    # Added to each product, it costs no instruction of its own.
    terms = (gap * unit + plus for gap, unit in zip(slices(gaps), slices(units), strict=True))
    return functools.reduce(smaller, terms)


class Queries(NamedTuple):
    """Rows to classify, relative to the training sample's origin, one in each column."""

    Z: Float[Array, "d n"]
    edges: Edges | None


def bounding_box(X: Any) -> Box:
    """The smallest box that holds every row. NumPy or JAX."""
    (n, d), abreast = X.shape, _LONG_LINE // X.shape[1]
    if isinstance(X, np.ndarray) and X.flags.c_contiguous and 1 < abreast < n // 4:
        # NumPy is several times slower over short lines, so rows are first laid side by side.
        lines, rest = X[: n - n % abreast].reshape(-1, abreast * d), X[n - n % abreast :]
        X = np.vstack([lines.min(0).reshape(-1, d), lines.max(0).reshape(-1, d), rest])
    return Box(X.min(0), X.max(0))


def queries(
    X: Float[Array, "n d"], origin: Float[Array, " d"], bounds: Box, domain: Box | None
) -> Queries:
    """Prepare rows for the rules. A feature that is constant within ``bounds`` has no edge."""
    # Transposed first, a few columns are copied once and not three times.
    rows = jnp.stack(slices(X, 1)) if X.shape[1] <= SHORT_AXIS else X.T
    Z = rows - origin[:, None]
    if domain is None:
        return Queries(Z, None)
    size = jnp.maximum(jnp.abs(bounds.low), jnp.abs(bounds.high))
    constant = bounds.high - bounds.low <= ROUNDING * size
    inside = jnp.maximum(jnp.minimum(rows - domain.low[:, None], domain.high[:, None] - rows), 0.0)
    gaps = jnp.where(constant[:, None], FAR, inside)
    gaps = gaps if len(gaps) <= SHORT_AXIS else stored(gaps)
    return Queries(Z, Edges(gaps, reciprocal(least(gaps, written_out=MIDDLING_AXIS))))
