"""Resamples of a wide sample, seen through the n × n products of its rows.

Each member scales the features in its own way, but a product of two rows is linear in the squared
scales. So one table with a line of products for each feature serves every member, and none of them
needs a copy of the rows.
"""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxbag.core.sample import Sample
from jaxbag.covariance.correlation import Root
from jaxbag.covariance.spread import anchors_for, class_sums
from jaxbag.numerics.arithmetic import reciprocal, triangle_positions
from jaxbag.numerics.tiles import gather, sum_tiles

_MOST_ROWS = 128
_TILE = 128
"""So many features' lines exist at a time."""


def is_worthwhile(n: int, d: int, m: int) -> bool:
    """Whether sharing beats each member's own rows: they are few, and most are drawn."""
    return n <= min(_MOST_ROWS, m, d // 2)


def table_memory(n: int, d: int) -> int:
    """The numbers that ``Gram`` holds for all members together."""
    return 4 * n * d + 2 * _TILE * n * n


class Gram:
    """A wide sample under other weights. Its methods are mapped over members."""

    def __init__(self, sample: Sample) -> None:
        self._anchors = anchors_for(sample)
        self._residuals = sample.X - gather(self._anchors, sample.y)

    def moments(
        self, weighted: Sample
    ) -> tuple[Float[Array, " K"], Float[Array, "K d"], Float[Array, " d"], Float[Array, " d"]]:
        """Class counts and means, the scatter's diagonal, and the squares it was cancelled from."""
        counts, sums = class_sums(weighted, self._residuals)
        shifts = sums * reciprocal(counts)[:, None]
        squares = weighted.weights @ self._residuals**2
        return counts, self._anchors + shifts, squares - counts @ shifts**2, squares

    def root(self, weighted: Sample, scales: Float[Array, " d"]) -> Root:
        """The weighted residuals about the class means, with each feature scaled."""
        y, weights = weighted.y, weighted.weights
        in_class = jnp.where(y[:, None] == y, weights, 0.0)
        to_mean = in_class * reciprocal(in_class.sum(1, keepdims=True))
        centring = jnp.sqrt(weights)[:, None] * (jnp.eye(len(y)) - to_mean)
        return Root(
            centring @ self._products(scales**2) @ centring.T,
            lambda targets: (targets * scales) @ self._residuals.T @ centring.T,
            lambda rows: (rows @ centring @ self._residuals) * scales,
        )

    def _products(self, by_feature: Float[Array, " d"]) -> Float[Array, "n n"]:
        n = len(self._residuals)
        (first, second), position = np.triu_indices(n), triangle_positions(n)

        def of_tile(tile: tuple[Array, Array]) -> Array:
            factors, rows = tile[0], tile[1].T
            return factors @ (gather(rows, first) * gather(rows, second)).T

        return gather(sum_tiles(of_tile, (by_feature, self._residuals.T), _TILE), position)
