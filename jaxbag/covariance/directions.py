"""Combinations of features that have little or no spread within classes.

Sums of squares cannot tell a spread of 10⁻⁸ of the features' own from none, yet a duration has
about so much beside its two time stamps. So the rows are measured again along such directions:

- One whose spread is far above the rounding of the data is kept.
- One without spread, on which the class means differ, gets a floor as a feature does, and decides.
- The others are redundant, and are dropped.

Where the rows are too few for every direction to have spread, its lack says nothing, and none of
this applies. Features are in pooled standard deviations throughout.
"""

from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jaxbag.core.sample import ROUNDING, Sample
from jaxbag.covariance.correlation import LEAST_SHRINKAGE, MOST_AMPLIFICATION, RANK_TOLERANCE
from jaxbag.covariance.spread import (
    COPIES_OF_A_CATEGORY,
    Residuals,
    Spread,
    contrasts,
    degrees_of_freedom,
    floored,
    floors,
)
from jaxbag.numerics import linalg, splitmix
from jaxbag.numerics.arithmetic import reciprocal, total
from jaxbag.numerics.tiles import anywhere

_FAR_ABOVE = 100
"""A spread counts if it is so many units in the last place of the features' values."""
_DECIMAL_STEP = 1e-3
"""A last decimal that is a larger share of its feature's spread is a count, not a rounding."""
_MOST_DIGITS = 13
_THINNEST = 1e-11
"""Along a thinner direction, scores would keep under five digits."""
_RESOLVED = 1e-13
"""The least eigenvalue that sums of squares can be trusted with."""
_FLAT_MARK = 2.0
"""An eigenvalue that sets the features without spread apart from all directions, which have ≤ 1."""


class Directions(NamedTuple):
    """A basis, in columns, in which the pooled covariance with its floors is the identity."""

    whitening: Float[Array, "d d"]
    """A redundant direction is 0."""
    axes: Float[Array, "d d"]
    """The step along each that has the length 1 in the Mahalanobis metric."""
    kept: Bool[Array, " d"]
    """Whether each has spread."""
    floored: Bool[Array, " d"]
    redundant: Float[Array, "d d"]
    """Orthonormal, and 0 in the other columns."""
    found: Bool[Array, ""]
    """Whether any is thin or has a floor. If not, sums of squares do as well."""

    def solve(self, targets: Float[Array, "K d"], along: Bool[Array, " d"]) -> Float[Array, "K d"]:
        """``targets`` times the inverse covariance on some of the directions."""
        return jnp.where(along, targets @ self.whitening, 0.0) @ self.whitening.T


def find(
    sample: Sample,
    residuals: Residuals,
    spread: Spread,
    correlation: Float[Array, "d d"],
    shrinkage: Any,
) -> Directions:
    """The sample's directions. They are measured only if some member of the batch needs them."""
    needed = (shrinkage < LEAST_SHRINKAGE) & ~_is_regular(correlation, spread.flat)
    needed &= degrees_of_freedom(residuals.counts) >= (~spread.flat).sum()

    def measure() -> Directions:
        directions = _measure(sample, residuals, spread, correlation)
        found = needed & directions.found
        has_rows = partial(_has_enough_rows, sample, residuals.counts, (~spread.flat).sum())
        return directions._replace(found=found & lax.cond(anywhere(found), has_rows, lambda: False))

    square, none = jnp.zeros_like(correlation), jnp.zeros_like(spread.flat)
    unmeasured = Directions(square, square, none, none, square, jnp.asarray(False))
    return lax.cond(anywhere(needed), measure, lambda: unmeasured)


class Redundancy:
    """The redundant directions of a whole sample, which each of its resamples has too."""

    def __init__(self, sample: Sample) -> None:
        residuals = Residuals(sample)
        scatter, counts = residuals.scatter(), residuals.counts
        within = jnp.sqrt(scatter.diagonal() * reciprocal(degrees_of_freedom(counts)))
        spread = floored(sample, counts, residuals.means, within)
        scales = jnp.where(spread.flat, 0.0, lax.rsqrt(scatter.diagonal()))
        directions = _measure(sample, residuals, spread, scatter * scales * scales[:, None])
        self._directions = directions.redundant * reciprocal(spread.values)[:, None]

    def explains(self, correlation: Float[Array, "d d"], spread: Spread) -> Bool[Array, ""]:
        """Whether they are all the directions that a resample's sums of squares cannot resolve."""
        own = self._directions * spread.values[:, None]
        return _is_regular(correlation + own @ own.T, spread.flat, 1 / RANK_TOLERANCE)


def _is_regular(
    correlation: Array, flat: Bool[Array, " d"], most: float = MOST_AMPLIFICATION
) -> Bool[Array, ""]:
    return total(jnp.abs(linalg.invert(correlation + jnp.diag(flat))[1])) < most


def _measure(
    sample: Sample, residuals: Residuals, spread: Spread, correlation: Float[Array, "d d"]
) -> Directions:
    flat, counts = spread.flat, residuals.counts
    per_spread = jnp.where(flat, 0.0, reciprocal(spread.values))
    last_bit, last_decimal = (unit * per_spread for unit in _last_places(sample))
    noise = jnp.maximum(_FAR_ABOVE * last_bit, _THINNEST)
    step = jnp.where(last_decimal < _DECIMAL_STEP, last_decimal, 0.0)
    # Rounding to a step adds a variance of step² / 12.
    least = jnp.minimum(noise**2 + step**2 / 4, RANK_TOLERANCE)

    # Whitened as far as the sums allow, the rows show the variance that is left to find.
    vectors, values = linalg.eigen(correlation + jnp.diag(flat + least))
    lengths = jnp.sqrt(jnp.maximum(values, _RESOLVED))
    stretch = vectors / lengths
    scales = jnp.where(flat, 0.0, lax.rsqrt(residuals.squares()))
    rest = residuals.scatter(scales[:, None] * stretch) + _FLAT_MARK * (stretch.T * flat) @ stretch
    turn, variances = linalg.eigen(rest)
    of_flat = variances > (1 + _FLAT_MARK) / 2
    columns, axes = (
        jnp.where(flat[:, None] == of_flat, part @ turn, 0.0)
        for part in (stretch, vectors * lengths)
    )
    kept = ~of_flat & (variances > least @ columns**2)
    units = jnp.sqrt(jnp.where(kept, variances, 1.0))

    order = jnp.argsort(kept | of_flat)  # those without spread come first
    columns, axes = (columns / units)[:, order], (axes * units)[:, order]
    kept, null = kept[order], ~(kept | of_flat)[order]
    basis = jnp.where(null & ~flat[:, None], linalg.basis(columns.T).T, 0.0)
    columns -= basis @ (basis.T @ columns)

    differences = contrasts(counts, residuals.means) * per_spread
    basis = _along_means(basis, null, counts, differences)
    # Where rounding to decimals has left some spread, it moves the means too.
    left = 16 * residuals.scatter(scales[:, None] * basis).diagonal()
    null_noise = jnp.sqrt(noise**2 @ basis**2 + jnp.minimum(step**2 @ basis**2, left))
    separates = null & (jnp.ptp(differences @ basis, axis=0) > null_noise)
    floor = jnp.maximum(floors(counts, differences @ basis, separates), null_noise)
    return Directions(
        whitening=jnp.where(null, jnp.where(separates, basis / floor, 0.0), columns),
        axes=jnp.where(null, basis * separates, axes),
        kept=kept,
        floored=separates,
        redundant=basis * ~separates,
        found=separates.any() | (jnp.where(kept, columns**2, 0.0).sum() > MOST_AMPLIFICATION),
    )


def _along_means(basis: Array, null: Array, counts: Array, means: Array) -> Float[Array, "d d"]:
    """The basis's first, ``null`` columns, turned to the principal axes of the class means."""
    shares, places = counts / counts.sum(), means @ basis
    centred = places - shares @ places
    between = centred.T * shares @ centred
    turn = linalg.eigen(jnp.diag(~null) - between * reciprocal(between.trace()))[0]
    return jnp.where(null, basis @ turn, 0.0)


def _last_places(sample: Sample) -> tuple[Float[Array, " d"], Float[Array, " d"]]:
    """The units of each feature's last bit and last decimal, at its largest value."""
    used = sample.weights[:, None] > 0
    values = jnp.where(used, sample.X + sample.origin, 0.0)
    sizes = jnp.maximum(jnp.abs(values), jnp.where(used, jnp.abs(sample.X), 0.0)).max(0)
    # Fractions that need all of float32's bits, and no more, have been through it.
    holds = [(values == lax.reduce_precision(values, 8, bits)).all(0) for bits in (22, 23)]
    from_float32 = ~holds[0] & holds[1] & (values % 1 != 0).any(0)

    error = 2 * ROUNDING * sizes
    decades = 10 ** jnp.floor(jnp.log10(jnp.maximum(jnp.abs(values), error) + error))

    def if_written_with(digits: Array) -> Array:
        steps = decades * 10 ** (1 - digits)
        fits = (jnp.abs(values - steps * jnp.round(values / steps)) <= error).all(0)
        return jnp.where(fits, steps.max(0), 0.0)

    last_decimal = lax.map(if_written_with, jnp.arange(1.0, _MOST_DIGITS + 1)).max(0)
    return sizes * jnp.where(from_float32, 2.0**-23, 2.0**-52), last_decimal


def _has_enough_rows(sample: Sample, counts: Array, d: Int[Array, ""]) -> Bool[Array, ""]:
    """Whether n − K ≥ d still holds if the copies of a row, as a bootstrap makes, count once.

    Rows that indicators tell apart, and that recur throughout, are categories: each one counts.
    """
    X, used = sample.X, sample.weights > 0
    # Mixed with its column's number, so that the order of a row's values counts too.
    words = splitmix.bits(lax.bitcast_convert_type(X, jnp.uint64), jnp.arange(X.shape[1]))
    digests = splitmix.bits(words.sum(1), sample.y)
    digests = jnp.sort(jnp.where(used, digests, digests[used.argmax()]))
    distinct = 1 + (digests[1:] != digests[:-1]).sum()

    low, high = (
        X.min(0, where=used[:, None], initial=jnp.inf),
        X.max(0, where=used[:, None], initial=-jnp.inf),
    )
    indicators = (((low == X) | (high == X) | ~used[:, None]).all(0) & (low < high)).sum()
    categories = indicators >= jnp.minimum(distinct / 2, d)
    categories &= counts.sum() >= COPIES_OF_A_CATEGORY * distinct
    return categories | (distinct - (counts > 0).sum() >= d)
