"""A weighted training sample, held relative to an origin inside the data, and its resamples."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

ROUNDING = 4 * 2.0**-52
"""Numbers that differ by less than this share of their size count as equal."""


class Resample(NamedTuple):
    """The rows ``rows[:size]`` of a sample. The padding lets one kernel serve several sizes."""

    rows: Int[Array, " m"]
    size: Int[Array, ""] | int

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
        """The resample as a sample of its own, in which padding weighs nothing."""
        X, y, weights = (gather(column, resample.rows) for column in (self.X, self.y, self.weights))
        return replace(self, X=X, y=y, weights=weights * resample.used())


def centred(X: Float[Array, "n d"], y: Int[Array, " n"], n_classes: int) -> Sample:
    """Move the origin into the data, so that a large offset costs no digits."""
    # The value nearest the mean, unlike the mean itself, stays with the bulk beside an outlier.
    nearest = jnp.abs(X - X.mean(0)).argmin(0, keepdims=True)
    origin = jnp.take_along_axis(X, nearest, axis=0)[0]
    return Sample(X - origin, y, jnp.ones(len(X)), origin, n_classes)


def gather(table: Array, rows: ArrayLike) -> Array:
    """``table[rows]`` for rows known to be in range, without the cost of clamping them."""
    return table.at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False)
