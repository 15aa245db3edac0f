"""The spread within classes, which tells constant features and gives the Mahalanobis metric."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxbag.core import linear
from jaxbag.core.sample import Sample
from jaxbag.covariance.correlation import MOST_AMPLIFICATION
from jaxbag.covariance.spread import (
    SAME_MEAN,
    VARIANCE_FLOOR,
    Spread,
    degrees_of_freedom,
    raw_sums,
    rounding_noise,
)
from jaxbag.learners.logistic import likelihood
from jaxbag.numerics.arithmetic import between_classes, every, product, reciprocal, total
from jaxbag.numerics.tiles import gather


class Classes(NamedTuple):
    counts: Float[Array, " K"]
    means: Float[Array, "K d"]
    spread: Spread
    accurate: Bool[Array, ""] | bool = True


def in_one_pass(sample: Sample) -> Classes:
    """From sums that members can take together, but which may cancel digits."""
    counts, sums, squares = raw_sums(sample)
    means = sums * reciprocal(counts)[:, None]
    within, varies = squares - total(sums * means), squares > 0
    spread = jnp.sqrt(within * reciprocal(degrees_of_freedom(counts)))
    resolved = squares < MOST_AMPLIFICATION * within
    resolved &= spread > 2 * rounding_noise(sample, counts, means)
    return Classes(counts, means, Spread(spread, ~varies), every(resolved | ~varies))


def norms(
    sample: Sample, classes: Classes, units: Float[Array, " d"], coef: Float[Array, "K d"]
) -> Float[Array, "K K"]:
    """√(w′Sw), from the pooled spread of the scores. Features without any count in ``units``."""
    counts, lines = classes.counts, coef[1:] if len(coef) == 2 else coef
    centres = product(lines, classes.means.T)

    def in_tile(tile: Sample) -> Array:
        residuals = product(lines, tile.X.T) - gather(centres.T, tile.y).T
        weighted = residuals * tile.weights
        return (
            (weighted * residuals).sum()[None, None] if len(lines) == 1 else weighted @ residuals.T
        )

    within = sample.add_up(in_tile, likelihood.rows_a_tile(1))
    differences = centres - total(centres * counts, 1)[:, None] / total(counts)
    overall = (within + product(differences * counts, differences.T)) / total(counts)

    def of_differences(products: Array) -> Array:
        products = jnp.pad(products, (len(coef) - len(lines), 0))
        return products.diagonal() + products.diagonal()[:, None] - 2 * products

    pooled = of_differences(within) * reciprocal(degrees_of_freedom(counts))
    pooled += linear.dual_norms(coef * units * classes.spread.flat, "euclidean") ** 2
    # Separation can leave the scores no spread at all. The features' own then give the scale.
    lengths = jnp.where(
        pooled > VARIANCE_FLOOR * of_differences(overall),
        jnp.sqrt(pooled),
        linear.dual_norms(coef * units, "euclidean"),
    )
    differ = between_classes(lambda w: total(jnp.abs(w), 1), coef * units)
    return jnp.where(
        (lengths > SAME_MEAN * VARIANCE_FLOOR**0.5) & (differ > SAME_MEAN), lengths, 0.0
    )
