"""Resamples, addressed by (seed, repetition, member, position).

No draw depends on how many others are made, so more repetitions or members extend a run and leave
what came before as it was. So do more rows, unless they are shared out between classes.
"""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int, UInt64

from jaxbag.core.protocols import Task
from jaxbag.core.sample import Layout, Resample
from jaxbag.numerics import splitmix
from jaxbag.numerics.splitmix import shuffled
from jaxbag.numerics.tiles import gather
from jaxbag.runtime.plan.fitting import layout_for

# A member's stream gives its rows from position 0 on. These lie far past any row.
_FEATURES, _ROUNDING_OFFSET, _SHUFFLES = 2**32, 2**32 + 1, 2**33
_WHOLE = 1e-6
"""A class's quota of rows this close to a whole number is that number."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Scheme:
    """How each member is drawn. Sizes are leaves, so that one layout serves several."""

    m: Any
    n_features: Any
    """The size of a feature subset, or None for all features."""
    layout: Layout = field(metadata={"static": True})
    bootstrap: bool = field(default=True, metadata={"static": True})
    stratify: bool = field(default=False, metadata={"static": True})


def scheme_for(
    n: int, d: int, K: int, m: int, f: int | None, bootstrap: bool, stratify: bool, name: str
) -> Scheme:
    """For m of n rows and f of d features, or a ``ValueError`` about the setting of this name."""
    if not bootstrap and m > n:
        raise ValueError(
            f"{name} asks for {m:,} rows without replacement, but there are only {n:,}. "
            "Lower it, or set bootstrap=True."
        )
    if stratify and m < K:
        raise ValueError(
            f"A stratified resample holds each of the {K} classes, "
            f"but {name} gives it only {m} rows. Raise it."
        )
    return Scheme(m, f, layout_for(n, d, K, m, f, bootstrap), bootstrap, stratify)


class SamplingFrame(NamedTuple):
    """The rows to draw from, one stratum after another. Without stratification there is one."""

    sizes: Int[Array, " strata"]
    shares: Float[Array, " strata"] | None = None
    rows: Int[Array, " n"] | None = None
    """None stands for 0 … n − 1."""
    chances: Float[Array, " n"] | None = None
    """Those of ``rows``, which add up to 1 in each stratum. None stands for equal ones."""


def sampling_frame(
    y: Any, n_classes: int, stratify: bool, weights: Any = None, size: Any = None
) -> SamplingFrame:
    """The frame for rows with these classes and positive weights. NumPy or JAX.

    In JAX, and without weights, the rows from ``size`` on may be padding.
    """
    xp = y.__array_namespace__()
    if not stratify:
        chances = None if weights is None else weights / weights.sum()
        return SamplingFrame(xp.asarray([len(y) if size is None else size]), chances=chances)
    if size is not None:
        y = jnp.where(jnp.arange(len(y)) < size, y, n_classes)
    length = {"length" if xp is jnp else "minlength": n_classes}
    sizes, totals = xp.bincount(y, **length), xp.bincount(y, weights, **length)
    rows = xp.argsort(y, stable=True).astype(xp.int32)
    chances = None if weights is None else (weights / totals[y])[rows]
    return SamplingFrame(sizes, totals / totals.sum(), rows, chances)


def quotas(shares: Any, m: Any) -> Any:
    """The mean rows of each class in a stratified resample: its share, but 1 at least."""
    present, excess = shares > 0, (shares * m - 1).clip(0)
    return present + (m - present.sum()) * excess / excess.sum().clip(_WHOLE)


class Draws(NamedTuple):
    """All that decides the members' resamples, so that they need not be stored."""

    scheme: Scheme
    frame: SamplingFrame
    d: int
    seed: Any
    repetition: Any = 0
    given: Any = None
    """Rows to use in the place of drawn ones."""

    def resamples(self, members: Int[Array, " B"]) -> Resample:
        """The members' resamples. ``rows`` and ``features`` have a first axis over members."""
        scheme, frame, d, seed, repetition, rows = self
        # Seeds are mixed first, so that no pattern among them can make their streams overlap.
        key = splitmix.bits(splitmix.bits(seed, splitmix.Stream.RESAMPLES), repetition)
        keys = splitmix.bits(key, members)
        if rows is None:
            rows = jax.vmap(lambda key: _rows(scheme, frame, key))(keys)
        if scheme.layout.features is None:
            return Resample(rows, scheme.m)
        positions = jnp.arange(scheme.layout.features)
        features = shuffled(splitmix.bits(keys, _FEATURES)[:, None], positions, d)
        return Resample(rows, scheme.m, jnp.where(positions < scheme.n_features, features, d))

    def padded(self, task: Task) -> Self:
        """The same draws, in the shapes of a larger task."""
        rows, chances = jax.tree.map(
            lambda column: np.pad(column, (0, task.n - len(column))),
            (self.frame.rows, self.frame.chances),
        )
        frame = self.frame._replace(rows=rows, chances=chances)
        return self._replace(scheme=replace(self.scheme, layout=task.layout), frame=frame)

    def of_members(self, members: np.ndarray) -> Self:
        """What a kernel needs to draw just these members."""
        if self.given is None:
            return self
        padding = (0, 0), (0, self.scheme.layout.rows - self.scheme.m)
        return self._replace(given=np.pad(self.given[members], padding))


def _rows(scheme: Scheme, frame: SamplingFrame, key: UInt64[Array, ""]) -> Int[Array, " m"]:
    positions = jnp.arange(scheme.layout.rows)
    stratum, rank, start, size = jnp.int64(0), positions, jnp.int64(0), frame.sizes[0]
    if scheme.stratify:
        stratum, rank = _share_out(frame.shares, scheme.m, key, positions)
        start, size = (
            gather(a, stratum) for a in (frame.sizes.cumsum() - frame.sizes, frame.sizes)
        )
    rank = jnp.minimum(rank, size - 1)  # only padding can be past the end

    if frame.chances is None and scheme.bootstrap:
        picks = start + splitmix.below(splitmix.bits(key, positions), size)
    elif frame.chances is None:
        # Counted among the classes present, as an estimator fitted to these rows counts them.
        place = gather((frame.sizes > 0).cumsum() - 1, stratum) if scheme.stratify else stratum
        picks = start + shuffled(splitmix.bits(key, _SHUFFLES + place), rank, size)
    elif scheme.bootstrap:
        targets = stratum + splitmix.fraction(splitmix.bits(key, positions))
        picks = jnp.searchsorted(frame.chances.cumsum(), targets).clip(start, start + size - 1)
    else:
        picks = gather(_race(frame.sizes, frame.chances, key), start + rank)
    return picks.astype(jnp.int32) if frame.rows is None else gather(frame.rows, picks)


def _share_out(
    shares: Any, m: Array, key: UInt64[Array, ""], positions: Int[Array, " m"]
) -> tuple[Int[Array, " m"], Int[Array, " m"]]:
    """Each position's class, and its rank among that class's positions."""
    # Rounding at random keeps the shares exact over members. A fixed rule would tilt every
    # member's priors the same way.
    offset = splitmix.fraction(splitmix.bits(key, _ROUNDING_OFFSET)).clip(_WHOLE, 1 - _WHOLE)
    ends = jnp.floor(quotas(shares, m).cumsum() + offset).astype(int)
    method = "compare_all" if len(ends) <= 16 else "scan"
    stratum = jnp.searchsorted(ends, jnp.minimum(positions, m - 1), side="right", method=method)
    return stratum.astype(int), positions - gather(jnp.append(0, ends), stratum)


def _race(
    sizes: Int[Array, " strata"], chances: Float[Array, " n"], key: UInt64[Array, ""]
) -> Int[Array, " n"]:
    """Each stratum in the order of successive weighted draws: that of exponential waiting times."""
    places = jnp.arange(len(chances))
    waits = jnp.log(-jnp.log(splitmix.fraction(splitmix.bits(key, places))) / chances)
    strata = jnp.searchsorted(sizes.cumsum(), places, side="right")
    # By stratum, then by wait, in one key: no float64 has a logarithm of 1,024 in size.
    return lax.sort((2048.0 * strata + waits, places), num_keys=1, is_stable=False)[1]
