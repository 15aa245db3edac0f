"""The training set, the weighted sample that a learner sees of it, and its resamples."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxbag.numerics.arithmetic import packed
from jaxbag.numerics.precision import FLOAT32, FLOAT64, Precision
from jaxbag.numerics.tiles import gather, one_at_a_time, sum_tiles

ROUNDING = 4 * 2.0**-52
"""Numbers that differ by less than this share of their size count as equal."""
_ROWS_FOR_ORIGIN = 1024
_LONG_RESAMPLE = 1024
"""Counting many resamples at once copies their rows several times. From here on that shows."""
_LONG_LINE = 1024
_FIRST_ROWS, _TILE = 16, 2**17
_LIGHT_ROW = 1e-6
"""A row with less than this share of the largest weight may lie anywhere."""


@dataclass(frozen=True)
class Layout:
    """What is fixed about resamples at compilation."""

    rows: int
    """The most rows that one can hold."""
    features: int | None
    """The most features that one can hold. None stands for all, in their own order."""
    distinct: int = 0
    """Room for the distinct rows of nearly all. Only speed rests on this and on the next two."""
    wide: bool = False
    """Whether more than a very few hold too few distinct rows for a regular covariance."""
    collinear: bool = False
    """Whether the covariance is known to be singular however many rows there are."""
    precision: Precision = FLOAT64
    """That which the user allows for sums over rows."""

    @property
    def float32(self) -> bool:
        """Whether to take float32. It could not tell collinear features from correlated ones."""
        return self.precision == FLOAT32 and not self.collinear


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

        def count(rows: Array, draws: Array) -> Array:
            return jnp.zeros(n, jnp.int32).at[rows].add(draws, mode="promise_in_bounds")

        draws = self.used().astype(jnp.int32)
        if len(self.rows) < _LONG_RESAMPLE:
            return count(self.rows, draws)
        return one_at_a_time(count, self.rows, draws)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Sample:
    """What a learner fits. Row i stands for ``origin + X[i]``, repeated ``weights[i]`` times."""

    X: Float[Array, "n d"]
    y: Int[Array, " n"]
    weights: Float[Array, " n"]
    origin: Float[Array, " d"]
    n_classes: int = field(metadata={"static": True})
    order: Int[Array, "d n"] | None = None
    """Where it is known, each feature's rows from its least value up. Those without weight may
    stand anywhere."""
    whole: "Sample | None" = None
    """The training set, if this is a resample of it."""
    features: Int[Array, " d"] | None = None
    """Which of that set's features these are. None stands for all."""

    def reweighted(self, resample: Resample) -> "Sample":
        """The resample as weights on the same rows, which members can then share."""
        return replace(self, weights=self.weights * resample.counts(len(self.X)))

    def take(self, resample: Resample) -> "Sample":
        """The resample as a sample of its own. Padding weighs nothing, or is a constant feature."""
        if len(resample.rows) > len(self.X):
            everything = jnp.arange(len(self.X))
            return self._select(everything, resample.counts(len(self.X)), resample.features)
        return self._select(resample.rows, resample.used(), resample.features)

    def rows(self, rows: Int[Array, " m"]) -> "Sample":
        """These rows, with their weights."""
        return self._select(rows, 1, None)

    def take_distinct(self, resample: Resample, room: int) -> tuple["Sample", Bool[Array, ""]]:
        """``take`` with repeated rows merged into ``room`` rows, and whether they all fit there."""
        n, rows = len(self.X), resample.rows
        if n <= len(rows) ** 2:
            rows, times = jnp.arange(n), resample.counts(n)
        else:
            same = (rows[:, None] == rows) & resample.used()
            times = jnp.where(jnp.tril(same, -1).any(1), 0, same.sum(1))
        places, counts = packed(times > 0, room)
        rows, times = (values.at[places].get(mode="fill", fill_value=0) for values in (rows, times))
        return self._select(rows, times, resample.features), counts[-1] <= room

    def n_used(self) -> Int[Array, ""]:
        """Where the padding starts: it weighs nothing, and need cost nothing."""
        return jnp.where(self.weights > 0, jnp.arange(len(self.X)), 0).max() + 1

    def add_up(self, term: Callable[["Sample"], Any], rows_a_tile: int, used: Any = None) -> Any:
        """The sum of ``term`` over tiles of the rows, or of the first ``used``."""

        def of_tile(rows: tuple[Array, Array, Array]) -> Any:
            return term(Sample(*rows, self.origin, self.n_classes))

        return sum_tiles(of_tile, (self.X, self.y, self.weights), rows_a_tile, used)

    def _select(self, rows: Array, times: Array | int, features: Array | None) -> "Sample":
        y, weights = gather(self.y, rows), gather(self.weights, rows) * times
        if features is None:
            return Sample(gather(self.X, rows), y, weights, self.origin, self.n_classes, whole=self)
        real = features < len(self.origin)
        columns = jnp.where(real, features, 0)
        X = jnp.where(real, gather(self.X, (rows[:, None], columns)), 0.0)
        origin = gather(self.origin, columns)
        return Sample(X, y, weights, origin, self.n_classes, whole=self, features=columns)


class Box(NamedTuple):
    """The ends of each feature, in the data's own coordinates."""

    low: Float[Array, " d"]
    high: Float[Array, " d"]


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


class TrainingSet(NamedTuple):
    """The rows that have a positive weight."""

    X: np.ndarray
    y: np.ndarray
    """Each row's position in ``classes``."""
    classes: np.ndarray
    bounds: Box
    weights: np.ndarray | None
    """They count rows. None stands for weights of 1."""
    kept: np.ndarray | None
    """For each of the user's rows, whether it is here. None stands for all."""
    columns: list[Any] | None
    copied: int
    """The bytes that X took, where it is not the user's own array."""


def origin_for(X: Any, rows: np.ndarray) -> Any:
    """A point among these rows, from which a large offset costs no digits. NumPy or JAX."""
    some = X[rows[:: -(-len(rows) // _ROWS_FOR_ORIGIN)]]
    # The value nearest the mean, unlike the mean itself, stays with the bulk beside an outlier.
    return some[abs(some - some.mean(0)).argmin(0), np.arange(X.shape[1])]


def sample_for(
    learner: Any, X: Any, y: Any, n_classes: int, weights: Any, room: np.ndarray | None = None
) -> Sample:
    """The rows as the learner wants them.

    In JAX, rows without weight must be copies of others. In NumPy the sample is written into
    ``room``, whose further rows weigh nothing.
    """
    n, d = X.shape
    if sorts_values(learner):
        origin, order = np.zeros(d), _order(X, room)
    else:
        heavy = np.ones(n) if room is None else weights >= weights.max() * _LIGHT_ROW
        origin, order = origin_for(X, np.flatnonzero(heavy)), None
    if room is None:
        return Sample(X - origin, y, weights, jnp.asarray(origin), n_classes, order)
    np.subtract(X, origin, out=room[:n])
    room[n:] = 0
    y, weights = (np.append(one, np.zeros(len(room) - n, one.dtype)) for one in (y, weights))
    return Sample(cast(Array, room), y, weights, cast(Array, origin), n_classes, order)


def _order(X: Any, room: np.ndarray | None) -> Any:
    if room is None:
        return jnp.argsort(X.T, stable=False).astype(jnp.int32)
    order = np.tile(np.arange(len(room), dtype=np.int32), (X.shape[1], 1))
    for j, feature in enumerate(X.T):
        order[j, : len(X)] = feature.argsort()
    return order


def sorts_values(learner: Any) -> bool:
    """Whether the learner wants its sample with an ``order``, and about the origin 0, since any
    other would merge values far smaller than itself."""
    return getattr(learner, "sorts_values", False)


def among_all(values: Float[Array, "*a f"], features: Int[Array, " f"], d: int) -> Array:
    """Values for a subset of the features, with 0 for the others."""
    return jnp.zeros((*values.shape[:-1], d)).at[..., features].set(values, mode="drop")
