"""The domain of the chapter's E7, a box, and the rows to classify as seen from its edge."""

import functools
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jaxbag.core.arithmetic import SHORT_AXIS, least, reciprocal, slices, smaller
from jaxbag.core.sample import ROUNDING
from jaxbag.core.tiles import even_tiles

FAR = 2.0**500
"""Stands for an infinite gap or scale. Unlike infinity, it gives 0 when multiplied by 0."""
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
        return plus + lax.platform_dependent(
            cpu=lambda: self._nearest_in_passes(units, _CPU_PASS),
            default=lambda: self._nearest_in_passes(units, _GPU_PASS),
        )

    def _nearest_in_passes(self, units: Float[Array, " d"], largest: int) -> Float[Array, " n"]:
        n_tiles, size = even_tiles(len(units), largest)

        def narrow(tile: Array, nearest: Array) -> Array:
            # The last tile may overlap the one before it, which does a minimum no harm.
            gaps, scales = (
                lax.dynamic_slice_in_dim(a, tile * size, size, allow_negative_indices=False)
                for a in (self.gaps, units)
            )
            return smaller(nearest, _least_product(gaps, scales))

        # With many features, often no row is inside the box, and there is nothing to compare.
        # A loop also keeps XLA from fusing several members' passes into one too large to vectorise.
        inside = self.per_nearest > 0
        start = jnp.where(inside, jnp.inf, self.per_nearest)
        return lax.fori_loop(0, n_tiles * inside.any(), narrow, start)


def _least_product(gaps: Float[Array, "d n"], units: Float[Array, " d"], plus: float = 0) -> Array:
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
    return Queries(Z, Edges(gaps, reciprocal(least(gaps))))
