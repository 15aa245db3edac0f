"""Linear discriminant analysis, the chapter's E3 to E5.

    score_k(z) = μ_k′ S⁻¹ z − ½ μ_k′ S⁻¹ μ_k + log π_k,    S = pooled scatter / (n − K)

Shrinkage γ puts (1 − γ) S + γ diag(S) in the place of S.

Scores are kept relative to a base class, which leaves the posteriors as they are. The score of a
class Δ standard deviations from the base is about Δ²/2, and its rounding grows likewise, so the
base is put among the classes that are close enough to need the digits.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxbag.core import checks, linear, pooled, settings
from jaxbag.core.arithmetic import every, greatest, reciprocal, total
from jaxbag.core.correlation import Correlation, Root
from jaxbag.core.linear import Boundary, Lines
from jaxbag.core.residuals import Residuals
from jaxbag.core.sample import ROUNDING, Layout, Resample, Sample
from jaxbag.core.status import Status

VARIANCE_FLOOR = 1e-8
"""The share of its total variance given to a feature that varies between classes only."""
FLOORS_APART = 1e5
"""Such features together put no two classes further apart than this."""
SAME_MEAN = 1e-10
"""Class means within this Mahalanobis distance coincide: any boundary would be rounding noise."""
FURTHEST_GROUP = 1e6
"""How many standard deviations from the base a group of overlapping classes may lie."""
_NEAR_ENOUGH = 300
"""Where no two classes are further apart than this, the shortcut's base is the first present."""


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
    shrinkage: Float[Array, ""]
    status: Int[Array, ""]


@jax.tree_util.register_pytree_node_class
@dataclass(frozen=True)
class LinearDiscriminant:
    """The learner behind ``jaxbag.LDA``, with the same settings. Numbers may be traced."""

    priors: Any = None
    shrinkage: Any = 0.0
    covariance: str = "unbiased"
    metrics: ClassVar[tuple[str, ...]] = ("mahalanobis", "manhattan", "euclidean")

    def tree_flatten(self) -> tuple[tuple[Any, Any], tuple[bool, str]]:
        shrinkage = None if self._automatic else self.shrinkage
        return (self.priors, shrinkage), (self._automatic, self.covariance)

    @classmethod
    def tree_unflatten(cls, names: tuple[bool, str], numbers: tuple[Any, Any]) -> Self:
        (automatic, covariance), (priors, shrinkage) = names, numbers
        return cls(priors, "auto" if automatic else shrinkage, covariance)

    def check(self, n_classes: int) -> None:
        checks.check_name("covariance", self.covariance, ("unbiased", "mle"))
        settings.check_shrinkage(self.shrinkage)
        settings.check_priors(self.priors, n_classes)

    def fit(self, sample: Sample) -> LDAModel:
        n, d = sample.X.shape
        return self._from_rows(sample, wide=d > n, careful=True)

    def shortcut(self, sample: Sample, layout: Layout) -> Callable[[Resample], LDAModel]:
        def from_own_rows(resample: Resample) -> LDAModel:
            if layout.distinct is None:
                return self._from_rows(sample.take(resample), wide=False, careful=False)
            merged, whole = sample.take_distinct(resample, layout.distinct)
            model = self._from_rows(merged, wide=True, careful=False)
            return model._replace(status=jnp.where(whole, model.status, Status.UNSURE))

        n, d = sample.X.shape
        if not self.shared_memory(n, d, sample.n_classes, layout):
            return from_own_rows
        pool = pooled.of_resamples(sample, layout, None if self._automatic else self.shrinkage)
        return lambda resample: self._from_pooled(sample, pool(resample))

    def shared_memory(self, n: int, d: int, n_classes: int, layout: Layout) -> int:
        return pooled.shared_memory(n, d, n_classes, layout, self._automatic)

    def embed(self, model: LDAModel, features: Int[Array, " f"], d: int) -> LDAModel:
        def among_all(values: Array) -> Array:
            return jnp.zeros((*values.shape[:-1], d)).at[..., features].set(values, mode="drop")

        return model._replace(
            lines=Lines(among_all(model.lines.coef), model.lines.intercept),
            means=among_all(model.means),
            spread=among_all(model.spread),
        )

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

    @property
    def _automatic(self) -> bool:
        return isinstance(self.shrinkage, str)

    def _divisor(self, counts: Float[Array, " K"]) -> Float[Array, ""]:
        return total(counts) if self.covariance == "mle" else _freedom(counts)

    def _from_rows(self, sample: Sample, wide: bool, careful: bool) -> LDAModel:
        residuals = Residuals(sample)
        counts, means, divisor = residuals.counts, residuals.means, self._divisor(residuals.counts)
        products = residuals.root(sample) if wide else residuals.scatter()
        squares = (products**2).sum(0) if wide else products.diagonal()
        within, noise = jnp.sqrt(squares * reciprocal(divisor)), _noise(sample, counts, means)
        first, flat = _first_present(counts, means), within <= noise
        floors = _floors(counts, _contrasts(counts, means, first), flat, noise)
        spread = jnp.where(flat, floors, within)

        per_spread, scales = reciprocal(spread), jnp.where(flat, 0.0, 1 / jnp.sqrt(squares))
        if wide:
            correlation = Correlation.of_rows(sample, ~flat, Root.of(products * scales))
        else:
            scaled = products * scales * scales[:, None]
            correlation = Correlation(sample, ~flat, scaled, residuals.fourth_powers(scales))
        shrinkage = correlation.ledoit_wolf() if self._automatic else self.shrinkage
        solver = correlation.careful_solver if careful else correlation.quick_solver
        solve, rank, sure = solver(shrinkage)

        def coefficients(base: Float[Array, " d"]) -> Float[Array, "K d"]:
            scaled = _contrasts(counts, means, base) * per_spread
            return jnp.where(flat, scaled, solve(jnp.where(flat, 0.0, scaled))) * per_spread

        base, coef, remoteness = (counts > 0).argmax(), coefficients(first), jnp.asarray(0.0)
        if len(counts) > 2:
            candidates = _remoteness(counts, _separation(coef, means))
            base, remoteness = candidates.argmin(), candidates.min()
            coef = coefficients(means[base])

        twin = ((_separation(coef, means) <= SAME_MEAN) & (counts > 0)).argmax(1)
        lines = self._lines(counts, means[twin], means[base], coef[twin])
        # A floor makes the scores so large that their rounding would break a tie with the base.
        # Leaning by as much keeps it for the earlier class.
        lean = ROUNDING * jnp.abs(lines.coef * (means[twin] - means[base])) @ (floors > 0) / 2
        lines = Lines(lines.coef, lines.intercept - lean * jnp.sign(twin - base))
        separation = jnp.where(twin == twin[:, None], 0.0, _separation(coef[twin], means[twin]))
        trouble = jnp.where(remoteness > FURTHEST_GROUP, Status.CLASSES_TOO_FAR, Status.OK)
        status = self._status(counts, jnp.where(sure, trouble, Status.UNSURE))
        rank += (floors > 0).sum()
        return LDAModel(lines, counts, means, spread, separation, rank, shrinkage, status)

    def _from_pooled(self, sample: Sample, estimate: pooled.Pooled) -> LDAModel:
        counts, means, within, varies, shrinkage, (solve, rank, sure) = estimate
        divisor, base = self._divisor(counts), _first_present(counts, means)
        contrasts = _contrasts(counts, means, base)
        coef, spread = solve(contrasts) * divisor, jnp.sqrt(within / divisor)
        separation = _separation(coef, means)

        pairs = (counts > 0) & (counts > 0)[:, None] & ~np.eye(len(counts), dtype=bool)
        above_noise = spread > 2 * _noise(sample, counts, means)
        sure &= every(jnp.where(varies, above_noise, every(contrasts == 0)))
        sure &= every(every(~pairs | (separation > 2 * SAME_MEAN)))
        if len(counts) > 2:
            sure &= every(every(~pairs | (separation < _NEAR_ENOUGH)))
        status = self._status(counts, jnp.where(sure, Status.OK, Status.UNSURE))
        lines = self._lines(counts, means, base, coef)
        return LDAModel(lines, counts, means, spread, separation, rank, shrinkage, status)

    def _lines(
        self,
        counts: Float[Array, " K"],
        means: Float[Array, "K d"],
        base: Float[Array, " d"],
        coef: Float[Array, "K d"],
    ) -> Lines:
        priors = self._priors(counts)
        return Lines(coef, jnp.log(priors / total(priors)) - total(coef * (means + base), 1) / 2)

    def _priors(self, counts: Float[Array, " K"]) -> Float[Array, " K"]:
        """In proportion to the priors, and 0 for a class that the sample lacks."""
        return counts if self.priors is None else jnp.where(counts > 0, jnp.asarray(self.priors), 0)

    def _status(self, counts: Float[Array, " K"], otherwise: Int[Array, ""]) -> Int[Array, ""]:
        status = jnp.where(total(self._priors(counts)) > 0, otherwise, Status.ZERO_PRIORS)
        status = jnp.where(_freedom(counts) > 0, status, Status.NO_DEGREES_OF_FREEDOM)
        status = jnp.where(total((counts > 0).astype(int)) < 2, Status.ONE_CLASS, status)
        sound = settings.sound_shrinkage(self.shrinkage) & settings.sound_priors(self.priors)
        return jnp.where(sound, status, Status.BAD_INPUT)


def _freedom(counts: Float[Array, " K"]) -> Float[Array, ""]:
    return total(jnp.maximum(counts - 1, 0))


def _floors(
    counts: Float[Array, " K"],
    contrasts: Float[Array, "K d"],
    flat: Bool[Array, " d"],
    noise: Float[Array, " d"],
) -> Float[Array, " d"]:
    """The spread given to each feature that varies between classes only, and 0 for the others."""
    shares, ranges = counts * reciprocal(counts.sum()), jnp.ptp(contrasts, axis=0)
    separates = flat & (ranges > noise)
    floors = jnp.sqrt(VARIANCE_FLOOR * shares @ (contrasts - shares @ contrasts) ** 2)
    least = ranges * jnp.sqrt(separates.sum()) / FLOORS_APART
    return jnp.where(separates, jnp.maximum(floors, least), 0.0)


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
