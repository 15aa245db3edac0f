"""One sample's class means, its residuals about them, and each feature's spread.

Two passes over the rows cancel no digits. Where classes are separated without any spread, a floor
stands in for it.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import lax
from jax.ops import segment_sum
from jaxtyping import Array, Bool, Float, Int

from jaxbag.core.sample import ROUNDING, Sample
from jaxbag.core.status import Status
from jaxbag.numerics.arithmetic import (
    SHORT_AXIS,
    barrier,
    greatest,
    indicators,
    reciprocal,
    slices,
    total,
)
from jaxbag.numerics.tiles import anywhere, gather, most_anywhere, power_of_two_below

VARIANCE_FLOOR = 1e-8
"""The share of its total variance given to a feature that varies between classes only."""
FLOORS_APART = 1e5
"""Such features together put no two classes further apart than this."""
COPIES_OF_A_CATEGORY = 4
"""Rows that recur so often, on average, are no mere copies: a bootstrap makes 1.6 of each."""
SAME_MEAN = 1e-10
"""Class means within this Mahalanobis distance coincide: any boundary would be rounding noise."""
DENSE_CLASSES = 32
"""Up to this many classes, a product with their indicators beats adding row by row."""
_TILE, _FEWEST_ROWS = 2**16, 1024
_FAR_OFF = 3
"""In standard deviations from the origin."""


def rows_a_tile(d: int) -> int:
    """How many rows' residuals exist at a time."""
    return max(power_of_two_below(_TILE // d), _FEWEST_ROWS)


class Residuals:
    """A sample about its class means."""

    def __init__(self, sample: Sample) -> None:
        y, weights, K = sample.y, sample.weights, sample.n_classes
        heavy = 2 * weights > gather(_class_maxima(weights, y, K), y)
        own_rows = _class_maxima(jnp.where(heavy, jnp.arange(len(y)), 0), y, K)
        # Measured from one of its own rows, a class without spread has residuals of exactly 0.
        self._sample, self._anchors = sample, gather(sample.X, own_rows)
        self.counts, sums = _add_up(sample, lambda tile: class_sums(tile, self._shifted(tile)))
        self._shifts = sums * reciprocal(self.counts)[:, None]
        self.means = self._anchors + self._shifts

    def root(self, rows: Sample, columns: Array | None = None) -> Float[Array, "n d"]:
        """These rows' residuals, weighted so that root′ root is their scatter."""
        residuals = self._shifted(rows) - gather(self._shifts, rows.y)
        root = residuals * jnp.sqrt(rows.weights)[:, None]
        return root if columns is None else root @ columns

    def scatter(self, columns: Array | None = None) -> Float[Array, "d d"]:
        """Σ w (x − μ)(x − μ)′, of the features or of these combinations of them."""
        return _add_up(self._sample, lambda tile: (root := self.root(tile, columns)).T @ root)

    def scatters(self, columns: Array | None = None) -> Float[Array, "K d d"]:
        """Each class's own, at the cost of K pooled ones."""

        def in_tile(tile: Sample) -> Array:
            root = barrier(self.root(tile, columns))
            own = indicators(tile.y, tile.n_classes)[..., None]
            return jnp.stack([jnp.where(rows, root, 0.0).T @ root for rows in slices(own)])

        return _add_up(self._sample, in_tile)

    def squares(self) -> Float[Array, " d"]:
        """The scatter's diagonal."""
        return _add_up(self._sample, lambda tile: (self.root(tile) ** 2).sum(0))

    def fourth_powers(self, scales: Float[Array, " d"]) -> Float[Array, ""]:
        """Σ w ‖(x − μ) · scales‖⁴."""

        def in_tile(tile: Sample) -> Array:
            return (((self.root(tile) * scales) ** 2).sum(1) ** 2 * reciprocal(tile.weights)).sum()

        return _add_up(self._sample, in_tile)

    def _shifted(self, rows: Sample) -> Float[Array, "n d"]:
        return rows.X - gather(self._anchors, rows.y)


def anchors_for(sample: Sample) -> Float[Array, "K d"]:
    """What to take from each class's rows before they are squared for all resamples.

    It is the mean where the class lies far off, so that no digits cancel. Elsewhere it is 0, which
    leaves the usual value of a sparse feature at exactly 0.
    """
    counts, sums, squares = raw_sums(sample)
    means = sums * reciprocal(counts)[:, None]
    within = squares - total(sums * means)
    return jnp.where(means**2 * total(counts) > _FAR_OFF**2 * within, means, 0.0)


def raw_sums(sample: Sample) -> tuple[Float[Array, " K"], Float[Array, "K d"], Float[Array, " d"]]:
    """Each class's weight and sums, and all rows' sums of squares, about the origin."""
    d = sample.X.shape[1]

    def of_tile(tile: Sample) -> tuple[Array, Array, Array]:
        if d > SHORT_AXIS:
            return *class_sums(tile, tile.X), tile.weights @ tile.X**2
        # As one product, which compiles in a third of the time.
        sums = class_sums(tile, jnp.hstack([jnp.ones((len(tile.X), 1)), tile.X, tile.X**2]))[1]
        return sums[:, 0], sums[:, 1 : d + 1], total(sums[:, d + 1 :])

    return _add_up(sample, of_tile)


def class_sums(
    sample: Sample, values: Float[Array, "n d"]
) -> tuple[Float[Array, " K"], Float[Array, "K d"]]:
    """Each class's weight, and its weighted sum of these values."""
    y, weights, K = sample.y, sample.weights, sample.n_classes
    if K > DENSE_CLASSES:
        return segment_sum(weights, y, K), segment_sum(values * weights[:, None], y, K)
    membership = indicators(y, K) * weights
    return membership.sum(1), membership @ values


def _class_maxima(values: Array, y: Array, n_classes: int) -> Array:
    """Of values that are not negative."""
    if n_classes > SHORT_AXIS:
        return jnp.zeros(n_classes, values.dtype).at[y].max(values)
    return jnp.where(indicators(y, n_classes), values, 0).max(1)


def _add_up(sample: Sample, term: Any) -> Any:
    return sample.add_up(term, rows_a_tile(sample.X.shape[1]), most_anywhere(sample.n_used()))


class Spread(NamedTuple):
    values: Float[Array, " d"]
    """√S_jj, a floor for a feature that varies between classes only, and 0 for a constant one."""
    flat: Bool[Array, " d"]
    """Whether a feature does not vary within classes."""


def floored(
    sample: Sample, counts: Float[Array, " K"], means: Float[Array, "K d"], within: Array
) -> Spread:
    """The spread to use, given each feature's standard deviation ``within`` classes."""
    noise, differences = rounding_noise(sample, counts, means), contrasts(counts, means)
    flat = within <= noise
    separates = flat & (jnp.ptp(differences, axis=0) > noise)
    return Spread(jnp.where(flat, floors(counts, differences, separates), within), flat)


def floors(
    counts: Float[Array, " K"], differences: Float[Array, "K d"], separates: Bool[Array, " d"]
) -> Float[Array, " d"]:
    """The spread to give each feature that ``separates`` classes without any, and 0 elsewhere."""
    least = jnp.ptp(differences, axis=0) * jnp.sqrt(separates.sum()) / FLOORS_APART
    return jnp.where(
        separates, jnp.maximum(VARIANCE_FLOOR**0.5 * _between(counts, differences), least), 0
    )


def for_distances(
    sample: Sample, counts: Float[Array, " K"], means: Float[Array, "K d"], spread: Spread
) -> Float[Array, " d"]:
    """Each feature's unit of Mahalanobis distance. A floor is artificial, so never the unit.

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


def _between(counts: Float[Array, " K"], differences: Float[Array, "K d"]) -> Float[Array, " d"]:
    """The standard deviation of the class means."""
    shares = counts * reciprocal(counts.sum())
    return jnp.sqrt(shares @ (differences - shares @ differences) ** 2)


def rounding_noise(
    sample: Sample, counts: Float[Array, " K"], means: Float[Array, "K d"]
) -> Float[Array, " d"]:
    """The spread that rounding alone can give each feature."""
    sizes = jnp.maximum(jnp.abs(means + sample.origin), jnp.abs(means))
    return ROUNDING * greatest(jnp.where(counts[:, None] > 0, sizes, 0.0))


def degrees_of_freedom(counts: Float[Array, " K"]) -> Float[Array, ""]:
    """n − K, for the classes present."""
    return total(jnp.maximum(counts - 1, 0))


def pooled_status(counts: Float[Array, " K"], otherwise: Any, valid: Any) -> Int[Array, ""]:
    """The status of a fit that needs a pooled covariance, and whose settings may be ``valid``."""
    status = jnp.where(degrees_of_freedom(counts) > 0, otherwise, Status.NO_DEGREES_OF_FREEDOM)
    status = jnp.where(total((counts > 0).astype(int)) < 2, Status.ONE_CLASS, status)
    return jnp.where(valid, status, Status.BAD_INPUT)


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
