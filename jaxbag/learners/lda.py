"""Linear discriminant analysis, the chapter's E3 to E5.

    score_k(z) = μ_k′ S⁻¹ z − ½ μ_k′ S⁻¹ μ_k + log π_k,    S = pooled scatter / (n − K)

Scores are kept relative to a base class, which leaves the posteriors as they are. The score of a
class Δ standard deviations from the base is about Δ²/2, and its rounding grows likewise, so the
base is put among the classes that are close enough to need the digits.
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
FURTHEST_GROUP = 1e6
"""How many standard deviations from the base a group of overlapping classes may lie."""
_NEAR_ENOUGH = 300
"""Where no two classes are further apart than this, the shortcut's base is the first present."""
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
        first = _first_present(counts, means)
        contrasts = _contrasts(counts, means, first)

        noise = _noise(sample, counts, means)
        flat = within <= noise
        separates = flat & (jnp.abs(contrasts).max(0) > noise)
        shares = counts * reciprocal(counts.sum())
        floor = jnp.sqrt(VARIANCE_FLOOR * shares @ (contrasts - shares @ contrasts) ** 2)
        spread = jnp.where(flat, jnp.where(separates, floor, 0.0), within)

        per_spread = reciprocal(spread)
        varying = jnp.where(flat, 0.0, per_spread)
        solve, rank = linalg.pseudo_solver(root * varying)

        def coefficients(base: Float[Array, " d"]) -> Float[Array, "K d"]:
            scaled = _contrasts(counts, means, base) * per_spread
            return jnp.where(flat, scaled, solve(jnp.where(flat, 0.0, scaled))) * per_spread

        base, coef, remoteness = first, coefficients(first), jnp.asarray(0.0)
        if len(counts) > 2:
            candidates = _remoteness(counts, _separation(coef, means))
            base, remoteness = means[candidates.argmin()], candidates.min()
            coef = coefficients(base)

        twin = ((_separation(coef, means) <= SAME_MEAN) & (counts > 0)).argmax(1)
        model = _model(counts, means[twin], base, coef[twin], spread, rank + separates.sum())
        too_far = (model.status == Status.OK) & (remoteness > FURTHEST_GROUP)
        return model._replace(
            means=means,
            separation=jnp.where(twin == twin[:, None], 0.0, model.separation),
            status=jnp.where(too_far, Status.CLASSES_TOO_FAR, model.status),
        )

    def shortcut(self, sample: Sample, m: int) -> Shortcut | None:
        (n, d), K = sample.X.shape, sample.n_classes
        if min(n, m) - K < d:
            return None
        moments_of = moments.of_resamples(sample, m)

        def fit(resample: Resample) -> LDAModel:
            counts, means, scatter, squares = moments_of(resample)
            freedom, base = _freedom(counts), _first_present(counts, means)
            contrasts = _contrasts(counts, means, base)
            solved, inverse_diagonal = linalg.solve_regular(scatter, contrasts)
            spread = jnp.sqrt(scatter.diagonal() / freedom)
            model = _model(counts, means, base, solved * freedom, spread, jnp.asarray(d))

            # One number bounds both the cancellation in the scatter and its condition.
            amplification = total(squares * jnp.abs(inverse_diagonal))
            pairs = (counts > 0) & (counts > 0)[:, None] & ~np.eye(len(counts), dtype=bool)
            sure = (
                (amplification < _MOST_AMPLIFICATION)
                & every(spread > 2 * _noise(sample, counts, means))
                & every(every(~pairs | (model.separation > 2 * SAME_MEAN)))
            )
            if K > 2:
                sure &= every(every(~pairs | (model.separation < _NEAR_ENOUGH)))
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


def _contrasts(
    counts: Float[Array, " K"], means: Float[Array, "K d"], base: Float[Array, " d"]
) -> Float[Array, "K d"]:
    return jnp.where(counts[:, None] > 0, means - base, 0.0)


def _remoteness(counts: Float[Array, " K"], separation: Float[Array, "K K"]) -> Float[Array, " K"]:
    """For each class as the base, the worst ratio of another's distance to it and to its rival."""
    present = counts > 0
    to_rival = jnp.where(present & (separation > SAME_MEAN), separation, jnp.inf).min(1)
    ratios = jnp.where(present, separation / jnp.maximum(to_rival, 1), 0.0)
    return jnp.where(present, ratios.max(1), jnp.inf)


def _noise(
    sample: Sample, counts: Float[Array, " K"], means: Float[Array, "K d"]
) -> Float[Array, " d"]:
    """The spread that rounding alone can give each feature."""
    sizes = jnp.maximum(jnp.abs(means + sample.origin), jnp.abs(means))
    return ROUNDING * greatest(jnp.where(counts[:, None] > 0, sizes, 0.0))


def _separation(coef: Float[Array, "K d"], means: Float[Array, "K d"]) -> Float[Array, "K K"]:
    squares = linear.between_classes(lambda w, gap: total(w * gap, axis=1), coef, means)
    return jnp.sqrt(jnp.abs(squares))


def _model(
    counts: Float[Array, " K"],
    means: Float[Array, "K d"],
    base: Float[Array, " d"],
    coef: Float[Array, "K d"],
    spread: Float[Array, " d"],
    rank: Int[Array, ""],
) -> LDAModel:
    midpoints = (means + base) / 2
    intercept = jnp.log(counts / total(counts)) - total(coef * midpoints, axis=1)
    status = jnp.where(_freedom(counts) > 0, Status.OK, Status.NO_DEGREES_OF_FREEDOM)
    status = jnp.where(total((counts > 0).astype(int)) < 2, Status.ONE_CLASS, status)
    separation = _separation(coef, means)
    return LDAModel(Lines(coef, intercept), counts, means, spread, separation, rank, status)
