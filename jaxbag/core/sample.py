"""A weighted training sample, held relative to an origin inside the data, and its resamples."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

ROUNDING = 4 * 2.0**-52
"""Numbers that differ by less than this share of their size count as equal."""
_ROWS_FOR_ORIGIN = 1024


@dataclass(frozen=True)
class Layout:
    """What is fixed about resamples at compilation."""

    rows: int
    """The most rows that one can hold."""
    features: int | None
    """The most features that one can hold. None stands for all, in their own order."""
    wide: bool
    """Whether most hold too few distinct rows for a regular covariance. Only speed rests on it."""


class Resample(NamedTuple):
    """The rows ``rows[:size]`` of a sample. The padding lets one kernel serve several sizes."""

    rows: Int[Array, " m"]
    size: Int[Array, ""] | int
    features: Int[Array, " f"] | None = None
    """A subset of the features. Numbers past the sample's last feature are padding."""

    def used(self) -> Bool[Array, " m"]:
        return jnp.arange(len(self.rows)) < self.size

    def counts(self, n: int) -> Int[Array, " n"]:
        """How often each of the sample's n rows was drawn."""
        draws = self.used().astype(jnp.int32)
        return jnp.zeros(n, jnp.int32).at[self.rows].add(draws, mode="promise_in_bounds")


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Sample:
    """What a learner fits. Row i stands for ``origin + X[i]``, repeated ``weights[i]`` times."""

    X: Float[Array, "n d"]
    y: Int[Array, " n"]
    weights: Float[Array, " n"]
    origin: Float[Array, " d"]
    n_classes: int = field(metadata={"static": True})

    def take(self, resample: Resample) -> "Sample":
        """The resample as a sample of its own. Padding weighs nothing, or is a constant feature."""
        return self._select(resample.rows, resample.used(), resample.features)

    def take_distinct(self, resample: Resample) -> "Sample":
        """The same as ``take``, but a row drawn several times has all its weight in one place."""
        n, rows = len(self.X), resample.rows
        if n <= len(rows):
            return self._select(None, resample.counts(n), resample.features)
        same = (rows[:, None] == rows) & resample.used()
        times = jnp.where(jnp.tril(same, -1).any(1), 0, same.sum(1))
        return self._select(rows, times, resample.features)

    def _select(self, rows: Array | None, times: Array, features: Array | None) -> "Sample":
        X, y, weights, origin = self.X, self.y, self.weights, self.origin
        if rows is not None:
            X, y, weights = (gather(column, rows) for column in (X, y, weights))
        if features is not None:
            real = features < len(origin)
            columns = jnp.where(real, features, 0)
            rows = jnp.arange(len(X)) if rows is None else rows
            X = jnp.where(real, gather(self.X, (rows[:, None], columns)), 0.0)
            origin = gather(origin, columns)
        return replace(self, X=X, y=y, weights=weights * times, origin=origin)


def origin_for(X: Any) -> Any:
    """A point inside the data, from which a large offset costs no digits. NumPy or JAX."""
    some = X[:: -(-len(X) // _ROWS_FOR_ORIGIN)]
    # The value nearest the mean, unlike the mean itself, stays with the bulk beside an outlier.
    return some[abs(some - some.mean(0)).argmin(0), np.arange(X.shape[1])]


def centred(X: Float[Array, "n d"], y: Int[Array, " n"], n_classes: int) -> Sample:
    """The rows as a sample in which each weighs 1."""
    origin = origin_for(X)
    return Sample(X - origin, y, jnp.ones(len(X)), origin, n_classes)


def gather(table: Array, rows: ArrayLike | tuple[ArrayLike, ...]) -> Array:
    """``table[rows]`` for rows known to be in range, without the cost of clamping them."""
    return table.at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False)
