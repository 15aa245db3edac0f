"""Each feature's pooled standard deviation, where rounding or perfect separation leaves it at 0."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jaxbag.core.arithmetic import greatest, reciprocal, total
from jaxbag.core.residuals import Residuals
from jaxbag.core.sample import ROUNDING, Sample, gather
from jaxbag.core.status import Status
from jaxbag.core.tiles import anywhere

VARIANCE_FLOOR = 1e-8
"""The share of its total variance given to a feature that varies between classes only."""
FLOORS_APART = 1e5
"""Such features together put no two classes further apart than this."""
COPIES_OF_A_CATEGORY = 4
"""Rows that recur so often, on average, are no mere copies: a bootstrap makes 1.6 of each."""
SAME_MEAN = 1e-10
"""Class means within this Mahalanobis distance coincide: any boundary would be rounding noise."""


class Spread(NamedTuple):
    values: Float[Array, " d"]
    """√S_jj, a floor for a feature that varies between classes only, and 0 for a constant one."""
    flat: Bool[Array, " d"]
    """Whether a feature does not vary within classes."""


def floored(
    sample: Sample, counts: Float[Array, " K"], means: Float[Array, "K d"], within: Array
) -> Spread:
    """The spread to use, given each feature's standard deviation ``within`` classes."""
    noise, gaps = rounding_noise(sample, counts, means), contrasts(counts, means)
    flat = within <= noise
    separates = flat & (jnp.ptp(gaps, axis=0) > noise)
    return Spread(jnp.where(flat, floors(counts, gaps, separates), within), flat)


def floors(
    counts: Float[Array, " K"], gaps: Float[Array, "K d"], separates: Bool[Array, " d"]
) -> Float[Array, " d"]:
    """The spread to give each feature that ``separates`` classes without any, and 0 elsewhere."""
    least = jnp.ptp(gaps, axis=0) * jnp.sqrt(separates.sum()) / FLOORS_APART
    return jnp.where(separates, jnp.maximum(VARIANCE_FLOOR**0.5 * _between(counts, gaps), least), 0)


def for_distances(
    sample: Sample, counts: Float[Array, " K"], means: Float[Array, "K d"], spread: Spread
) -> Float[Array, " d"]:
    """Each feature's unit of Mahalanobis distance. A floor is a device, and must not be one.

    In its place stands the whole training set's spread within classes or, failing that, between.
    """
    has_floor = spread.flat & (spread.values > 0)
    if sample.whole is None:
        return jnp.where(has_floor, _between(counts, contrasts(counts, means)), spread.values)
    whole = sample.whole

    def of_whole() -> Array:
        return for_distances(whole, *in_two_passes(whole))

    units = lax.cond(anywhere(has_floor), of_whole, lambda: jnp.zeros(len(whole.origin)))
    units = units if sample.features is None else gather(units, sample.features)
    return jnp.where(has_floor, units, spread.values)


def in_two_passes(sample: Sample) -> tuple[Float[Array, " K"], Float[Array, "K d"], Spread]:
    """The sample's class counts, class means and spread."""
    residuals = Residuals(sample)
    counts, means = residuals.counts, residuals.means
    within = jnp.sqrt(residuals.squares() * reciprocal(degrees_of_freedom(counts)))
    return counts, means, floored(sample, counts, means, within)


def _between(counts: Float[Array, " K"], gaps: Float[Array, "K d"]) -> Float[Array, " d"]:
    """The standard deviation of the class means."""
    shares = counts * reciprocal(counts.sum())
    return jnp.sqrt(shares @ (gaps - shares @ gaps) ** 2)


def rounding_noise(
    sample: Sample, counts: Float[Array, " K"], means: Float[Array, "K d"]
) -> Float[Array, " d"]:
    """The spread that rounding alone can give each feature."""
    sizes = jnp.maximum(jnp.abs(means + sample.origin), jnp.abs(means))
    return ROUNDING * greatest(jnp.where(counts[:, None] > 0, sizes, 0.0))


def degrees_of_freedom(counts: Float[Array, " K"]) -> Float[Array, ""]:
    """n − K, for the classes present."""
    return total(jnp.maximum(counts - 1, 0))


def pooled_status(counts: Float[Array, " K"], otherwise: Any, sound: Any) -> Int[Array, ""]:
    """The status of a fit that needs a pooled covariance, and whose settings may be ``sound``."""
    status = jnp.where(degrees_of_freedom(counts) > 0, otherwise, Status.NO_DEGREES_OF_FREEDOM)
    status = jnp.where(total((counts > 0).astype(int)) < 2, Status.ONE_CLASS, status)
    return jnp.where(sound, status, Status.BAD_INPUT)


def first_present(counts: Float[Array, " K"], means: Float[Array, "K d"]) -> Float[Array, " d"]:
    """The mean of the first class that has rows."""
    # Two classes: without the first there is no model to get right.
    return means[0] if len(counts) == 2 else means[(counts > 0).argmax()]


def contrasts(
    counts: Float[Array, " K"], means: Float[Array, "K d"], base: Float[Array, " d"] | None = None
) -> Float[Array, "K d"]:
    """Each class's mean less ``base``, by default the first one's, and 0 for an absent class."""
    base = first_present(counts, means) if base is None else base
    return jnp.where(counts[:, None] > 0, means - base, 0.0)
