"""The domain of the chapter's E7, a box, and the rows to classify as seen from its edge."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxbag.core.arithmetic import MIDDLING_AXIS, SHORT_AXIS, least, reciprocal, slices, stored
from jaxbag.core.gaps import smallest
from jaxbag.core.precision import LARGEST_FLOAT32
from jaxbag.core.sample import ROUNDING, gather

FAR = 2.0**500
"""Stands for an infinite gap or scale. Unlike infinity, it gives 0 when multiplied by 0."""
_LONG_LINE = 1024
_FIRST_ROWS, _TILE = 16, 2**17


def far(values: Array) -> float:
    """What ``FAR`` is among these values, which may have been taken to float32."""
    return FAR if values.dtype == jnp.float64 else LARGEST_FLOAT32


class Box(NamedTuple):
    """The ends of each feature, in the data's own coordinates."""

    low: Float[Array, " d"]
    high: Float[Array, " d"]


class Edges(NamedTuple):
    gaps: Float[Array, "d n"]
    """From each row to each feature's nearer end: 0 on or outside it, and ``FAR`` without one."""
    per_nearest: Float[Array, " n"]
    """1 over a row's smallest gap: 0 on or outside the edge, and 1 if no feature has one."""
    has_edge: Bool[Array, " d"]

    def nearest(self, units: Float[Array, " d"], plus: float) -> Float[Array, " n"]:
        """``plus`` and each row's smallest gap, each feature's times its entry in ``units``."""
        return smallest(self.gaps, self.per_nearest > 0, units, plus)


class Queries(NamedTuple):
    """Rows to classify, relative to the training sample's origin, one in each column."""

    Z: Float[Array, "d n"]
    edges: Edges | None

    def take(self, rows: Int[Array, " m"]) -> "Queries":
        """Some of the rows."""
        edges = self.edges and self.edges._replace(
            gaps=gather(self.edges.gaps, (..., rows)),
            per_nearest=gather(self.edges.per_nearest, rows),
        )
        return Queries(gather(self.Z, (..., rows)), edges)


def bounding_box(X: Any) -> Box:
    """The smallest box that holds every row. NumPy or JAX."""
    (n, d), abreast = X.shape, _LONG_LINE // X.shape[1]
    if isinstance(X, np.ndarray) and X.flags.c_contiguous and 1 < abreast < n // 4:
        # NumPy is several times slower over short lines, so rows are first laid side by side.
        lines, rest = X[: n - n % abreast].reshape(-1, abreast * d), X[n - n % abreast :]
        X = np.vstack([lines.min(0).reshape(-1, d), lines.max(0).reshape(-1, d), rest])
    return Box(X.min(0), X.max(0))


def has_inner_values(X: Any, bounds: Box) -> Any:
    """Whether each feature has a value between its ends, beyond rounding. NumPy or JAX.

    Only such a feature has an edge. With one or two values, every row would lie on it.
    """
    low, high = bounds
    rounding = ROUNDING * X.__array_namespace__().maximum(abs(low), abs(high))

    def among(rows: Any, columns: Any = slice(None)) -> Any:
        return ((rows > (low + rounding)[columns]) & (rows < (high - rounding)[columns])).any(0)

    if not isinstance(X, np.ndarray):
        return among(X)
    # The first few rows settle nearly every feature that has such a value.
    found, step = among(X[:_FIRST_ROWS]), max(_TILE // X.shape[1], 1)
    for start in range(_FIRST_ROWS, len(X), step):
        if not len(open_ := np.flatnonzero(~found)):
            break
        found[open_] = among(X[start : start + step, open_], open_)
    return found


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
    gaps = jnp.where(has_edge[:, None], inside, FAR)
    gaps = gaps if len(gaps) <= SHORT_AXIS else stored(gaps)
    nearest = least(gaps, written_out=MIDDLING_AXIS)
    return Queries(Z, Edges(gaps, jnp.where(nearest < FAR, reciprocal(nearest), 1.0), has_edge))
