"""One sample's class means, and its residuals about them, in two passes that cancel no digits."""

from typing import Any

import jax.numpy as jnp
from jax.ops import segment_sum
from jaxtyping import Array, Float

from jaxbag.core.arithmetic import SHORT_AXIS, reciprocal, slices, stored, total
from jaxbag.core.classes import indicators
from jaxbag.core.sample import Sample, gather
from jaxbag.core.tiles import most_anywhere, power_of_two_below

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
            root = stored(self.root(tile, columns))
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
