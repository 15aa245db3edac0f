"""The domain of the chapter's E7, a box, and the rows to classify as seen from its edge."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxbag.core.arithmetic import MIDDLING_AXIS, SHORT_AXIS, least, reciprocal, slices, stored
from jaxbag.core.gaps import smallest
from jaxbag.core.sample import ROUNDING

FAR = 2.0**500
"""Stands for an infinite gap or scale. Unlike infinity, it gives 0 when multiplied by 0."""
_LONG_LINE = 1024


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
        return smallest(self.gaps, self.per_nearest > 0, units, plus)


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
