"""Linear discriminant analysis, the chapter's E3 to E5.

    score_k(z) = μ_k′ S⁻¹ z − ½ μ_k′ S⁻¹ μ_k + log π_k,    S = pooled scatter / (n − K)

Scores are kept relative to the first class present. That leaves the posteriors as they are, and
nothing in them grows with the square of the distance from the origin.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxbag.core import linalg, linear, moments
from jaxbag.core.arithmetic import every, greatest, reciprocal, total
from jaxbag.core.linear import Boundary, Lines
from jaxbag.core.protocols import Shortcut
from jaxbag.core.sample import ROUNDING, Resample, Sample
from jaxbag.core.status import Status

VARIANCE_FLOOR = 1e-8
"""The share of its total variance given to a feature that varies between classes only."""
SAME_MEAN = 1e-10
"""Class means within this Mahalanobis distance coincide: any boundary would be rounding noise."""
_MOST_AMPLIFICATION = 1e6
"""How far the shortcut may amplify rounding. It also keeps clear of the rank tolerance."""


class LDAModel(NamedTuple):
    """One fitted LDA, relative to the sample's origin."""

    lines: Lines
    counts: Float[Array, " K"]
    means: Float[Array, "K d"]
    spread: Float[Array, " d"]
    """√S_jj, and 0 for a constant feature."""
    separation: Float[Array, "K K"]
    """The Mahalanobis distance between class means, which is also √(w′Sw) for their boundary."""
    rank: Int[Array, ""]
    status: Int[Array, ""]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class LinearDiscriminant:
    """The learner behind ``jaxbag.LDA``."""

    metrics: ClassVar[tuple[str, ...]] = ("mahalanobis", "manhattan", "euclidean")

    def fit(self, sample: Sample) -> LDAModel:
        counts, means, residuals = moments.about_class_means(sample)
        root = residuals * jnp.sqrt(sample.weights * reciprocal(_freedom(counts)))[:, None]
        within = jnp.sqrt((root**2).sum(0))
        contrasts = _contrasts(counts, means)

        noise = _noise(sample, counts, means)
        flat = within <= noise
        separates = flat & (jnp.abs(contrasts).max(0) > noise)
        shares = counts * reciprocal(counts.sum())
        floor = jnp.sqrt(VARIANCE_FLOOR * shares @ (contrasts - shares @ contrasts) ** 2)
        spread = jnp.where(flat, jnp.where(separates, floor, 0.0), within)

        per_spread = reciprocal(spread)
        varying = jnp.where(flat, 0.0, per_spread)
        solved, rank = linalg.solve_pseudo(root * varying, contrasts * varying)
        coef = jnp.where(flat, contrasts * per_spread, solved) * per_spread

        twin = ((_separation(coef, means) <= SAME_MEAN) & (counts > 0)).argmax(1)
        model = _model(counts, means[twin], coef[twin], spread, rank + separates.sum())
        separation = jnp.where(twin == twin[:, None], 0.0, model.separation)
        return model._replace(means=means, separation=separation)

    def shortcut(self, sample: Sample, m: int) -> Shortcut | None:
        (n, d), K = sample.X.shape, sample.n_classes
        if min(n, m) - K < d:
            return None
        moments_of = moments.of_resamples(sample, m)

        def fit(resample: Resample) -> LDAModel:
            counts, means, scatter, squares = moments_of(resample)
            freedom = _freedom(counts)
            solved, inverse_diagonal = linalg.solve_regular(scatter, _contrasts(counts, means))
            spread = jnp.sqrt(scatter.diagonal() / freedom)
            model = _model(counts, means, solved * freedom, spread, jnp.asarray(d))

            # One number bounds both the cancellation in the scatter and its condition.
            amplification = total(squares * jnp.abs(inverse_diagonal))
            pairs = (counts > 0) & (counts > 0)[:, None] & ~np.eye(len(counts), dtype=bool)
            sure = (
                (amplification < _MOST_AMPLIFICATION)
                & every(spread > 2 * _noise(sample, counts, means))
                & every(every(~pairs | (model.separation > 2 * SAME_MEAN)))
            )
            unsure = (model.status == Status.OK) & ~sure
            return model._replace(status=jnp.where(unsure, Status.UNSURE, model.status))

        return Shortcut(fit, moments.takes_own_rows(n, d, K, m))

    def scores(self, model: LDAModel, Z: Float[Array, "d n"]) -> Float[Array, "K n"]:
        return linear.scores(model.lines, Z)

    def lines(self, model: LDAModel) -> Lines:
        return model.lines

    def boundary(self, model: LDAModel, metric: str) -> Boundary:
        norms = model.separation
        if metric != "mahalanobis":
            norms = jnp.where(norms > 0, linear.dual_norms(model.lines.coef, metric), 0.0)
        return linear.boundary(model.lines, norms)

    def distance(
        self, boundary: Boundary, Z: Float[Array, "d n"]
    ) -> tuple[Int[Array, " n"], Float[Array, " n"]]:
        return linear.distance(boundary, Z)

    def spread(self, model: LDAModel) -> Float[Array, " d"]:
        return model.spread


def _freedom(counts: Float[Array, " K"]) -> Float[Array, ""]:
    return total(counts - (counts > 0))


def _first_present(counts: Float[Array, " K"], means: Float[Array, "K d"]) -> Float[Array, " d"]:
    # Two classes: without the first there is no model to get right.
    return means[0] if len(counts) == 2 else means[(counts > 0).argmax()]


def _contrasts(counts: Float[Array, " K"], means: Float[Array, "K d"]) -> Float[Array, "K d"]:
    return jnp.where(counts[:, None] > 0, means - _first_present(counts, means), 0.0)


def _noise(
    sample: Sample, counts: Float[Array, " K"], means: Float[Array, "K d"]
) -> Float[Array, " d"]:
    """The spread that rounding alone can give each feature."""
    sizes = jnp.maximum(jnp.abs(means + sample.origin), jnp.abs(means))
    return ROUNDING * greatest(jnp.where(counts[:, None] > 0, sizes, 0.0))


def _separation(coef: Float[Array, "K d"], means: Float[Array, "K d"]) -> Float[Array, "K K"]:
    return jnp.sqrt(jnp.abs(total(linear.differences(coef) * linear.differences(means), axis=2)))


def _model(
    counts: Float[Array, " K"],
    means: Float[Array, "K d"],
    coef: Float[Array, "K d"],
    spread: Float[Array, " d"],
    rank: Int[Array, ""],
) -> LDAModel:
    midpoints = (means + _first_present(counts, means)) / 2
    intercept = jnp.log(counts / total(counts)) - total(coef * midpoints, axis=1)
    status = jnp.where(_freedom(counts) > 0, Status.OK, Status.NO_DEGREES_OF_FREEDOM)
    status = jnp.where(total((counts > 0).astype(int)) < 2, Status.ONE_CLASS, status)
    separation = _separation(coef, means)
    return LDAModel(Lines(coef, intercept), counts, means, spread, separation, rank, status)
