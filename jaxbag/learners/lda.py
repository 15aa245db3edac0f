"""Linear discriminant analysis, the chapter's E3 to E5.

    score_k(z) = μ_k′ S⁻¹ z − ½ μ_k′ S⁻¹ μ_k + log π_k,    S = pooled scatter / (n − K)

Shrinkage γ puts (1 − γ) S + γ diag(S) in the place of S.

Scores are kept relative to a base class, which leaves the posteriors as they are. The score of a
class Δ standard deviations from the base is about Δ²/2, and its rounding grows likewise, so the
base is put among the classes that are close enough to need the digits.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxbag.core import checks, linear
from jaxbag.core.linear import LinearLearner, Lines
from jaxbag.core.protocols import Costs, Task
from jaxbag.core.sample import ROUNDING, Layout, Resample, Sample, among_all
from jaxbag.core.status import Status
from jaxbag.covariance import directions
from jaxbag.covariance.correlation import Correlation, Root
from jaxbag.covariance.discriminant import Discriminant
from jaxbag.covariance.moments import Pooled, covariance_costs, pooled_resamples, shared_by_pooled
from jaxbag.covariance.spread import (
    SAME_MEAN,
    Residuals,
    Spread,
    contrasts,
    first_present,
    floored,
    for_distances,
    rounding_noise,
)
from jaxbag.numerics.arithmetic import barrier, between_classes, every, reciprocal, total
from jaxbag.numerics.linalg import Solve

FURTHEST_GROUP = 1e6
"""How many standard deviations from the base a group of overlapping classes may lie."""
_NEAR_ENOUGH = 300
"""Where no two classes are further apart than this, the fast fit's base is the first present."""


class LDAModel(NamedTuple):
    """One fitted LDA, relative to the sample's origin."""

    lines: Lines
    counts: Float[Array, " K"]
    means: Float[Array, "K d"]
    spread: Float[Array, " d"]
    """√S_jj, and 0 for a constant feature."""
    norms: Float[Array, "K K"]
    """√(w′Sw) for the boundary between each two classes: the Mahalanobis distance of their means.
    Here and in ``spread``, S has the training set's variances in the place of floors."""
    rank: Int[Array, ""]
    shrinkage: Float[Array, ""]
    status: Int[Array, ""]


@jax.tree_util.register_pytree_node_class
@dataclass(frozen=True)
class LinearDiscriminant(Discriminant, LinearLearner):
    """The learner behind ``jaxbag.LDA``, with the same settings. Numbers may be traced.

    Args:
        priors: Probabilities in the order of the classes, ``"uniform"``, or None for their shares.
        shrinkage: γ from 0 to 1 in (1 − γ) S + γ diag(S), or ``"auto"`` for Ledoit and Wolf's.
        covariance: ``"unbiased"`` divides by n − K, and ``"mle"`` by n.

    Examples:
        >>> from jaxbag import functional
        >>> learner = functional.LinearDiscriminant(shrinkage=0.1)  # for functional.fit
    """

    priors: Any = None
    shrinkage: Any = 0.0
    covariance: str = "unbiased"

    def tree_flatten(self) -> tuple[tuple[Any, Any], tuple[bool, str]]:
        shrinkage = None if self._automatic else self.shrinkage
        return (self.priors, shrinkage), (self._automatic, self.covariance)

    @classmethod
    def tree_unflatten(cls, names: tuple[bool, str], numbers: tuple[Any, Any]) -> Self:
        (automatic, covariance), (priors, shrinkage) = names, numbers
        return cls(priors, "auto" if automatic else shrinkage, covariance)

    def check(self, n_classes: int) -> None:
        super().check(n_classes)
        if not self._automatic or self.shrinkage != "auto":
            checks.check_number("shrinkage", self.shrinkage, 0, 1, ", or 'auto'")

    def fit(self, sample: Sample) -> LDAModel:
        n, d = sample.X.shape
        return self._from_rows(sample, wide=d > n, stable=True)

    def fast_single_fit(self, sample: Sample) -> LDAModel:
        n, d = sample.X.shape
        return self._from_rows(sample, wide=d > n, stable=False)

    def fast_fit(self, sample: Sample, layout: Layout) -> Callable[[Resample], LDAModel]:
        def from_own_rows(resample: Resample) -> LDAModel:
            if not layout.wide:
                return self._from_rows(sample.take(resample), wide=False, stable=False)
            merged, whole = sample.take_distinct(resample, layout.distinct)
            model = self._from_rows(merged, wide=True, stable=False)
            return model._replace(status=jnp.where(whole, model.status, Status.NEEDS_REFIT))

        if not self.costs(Task.of(sample, layout)).shared:
            return from_own_rows
        pool = pooled_resamples(sample, layout, None if self._automatic else self.shrinkage)
        return lambda resample: self._from_pooled(sample, pool(resample))

    def costs(self, task: Task) -> Costs:
        costs = covariance_costs(task, shared_by_pooled(task, self._automatic))
        # With about as many distinct rows as features, some are ill-conditioned by chance.
        near_square = task.layout.wide and _may_be_regular(task.layout.distinct - 2, task.features)
        return costs._replace(often_needs_refit=near_square)

    def embed(self, model: LDAModel, features: Int[Array, " f"], d: int) -> LDAModel:
        return model._replace(
            lines=Lines(among_all(model.lines.coef, features, d), model.lines.intercept),
            means=among_all(model.means, features, d),
            spread=among_all(model.spread, features, d),
        )

    @property
    def _automatic(self) -> bool:
        return isinstance(self.shrinkage, str)

    @property
    def _valid(self) -> Any:
        return self._automatic or checks.in_range(self.shrinkage, 0, 1)

    def _from_rows(self, sample: Sample, wide: bool, stable: bool) -> LDAModel:
        residuals = Residuals(sample)
        counts, means, divisor = residuals.counts, residuals.means, self._divisor(residuals.counts)
        products = residuals.root(sample) if wide else residuals.scatter()
        squares = (products**2).sum(0) if wide else products.diagonal()
        spread = floored(sample, counts, means, jnp.sqrt(squares * reciprocal(divisor)))
        flat, has_floor = spread.flat, spread.flat & (spread.values > 0)

        scales, other = jnp.where(flat, 0.0, 1 / jnp.sqrt(squares)), None
        if wide:
            root = products * scales
            correlation = Correlation.of_rows(sample, ~flat, Root.of(root))
            if _may_be_regular(*root.shape):
                other = replace(correlation, products=barrier(root.T) @ root, root=None)
        else:
            scaled = products * scales * scales[:, None]
            correlation = Correlation(sample, ~flat, scaled, residuals.fourth_powers(scales))
        shrinkage = correlation.ledoit_wolf() if self._automatic else self.shrinkage
        if stable:
            solve, rank, accurate = correlation.stable_solver(shrinkage)
        else:
            solve, rank, accurate = correlation.fast_solver(shrinkage, other)
        thin = None
        if stable and not wide:
            thin = directions.find(sample, residuals, spread, correlation.products, shrinkage)
            rank = jnp.where(thin.found, (thin.kept | thin.floored).sum(), rank)

        def coefficients(base: Float[Array, " d"]) -> _Coefficients:
            return _coefficients(contrasts(counts, means, base), spread, solve, thin)

        base, parts = (counts > 0).argmax(), coefficients(first_present(counts, means))
        remoteness = jnp.asarray(0.0)
        if len(counts) > 2:
            candidates = _remoteness(counts, _separation(parts.whole, means))
            base, remoteness = candidates.argmin(), candidates.min()
            parts = coefficients(means[base])

        twin = ((_separation(parts.whole, means) <= SAME_MEAN) & (counts > 0)).argmax(1)
        lines = self._lines(counts, means[twin], means[base], parts.whole[twin])
        # A floor makes the scores so large that their rounding would break a tie with the base.
        # Leaning by as much keeps it for the earlier class.
        lean = ROUNDING * jnp.abs(lines.coef * (means[twin] - means[base])) @ has_floor / 2
        lines = Lines(lines.coef, lines.intercept - lean * jnp.sign(twin - base))

        units = for_distances(sample, counts, means, spread)
        of_floors = linear.dual_norms(parts.floored[twin] * units, "euclidean")
        norms = jnp.hypot(_separation(parts.regular[twin], means[twin]), of_floors)
        norms = jnp.where(twin == twin[:, None], 0.0, norms)
        trouble = jnp.where(remoteness > FURTHEST_GROUP, Status.CLASSES_TOO_FAR, Status.OK)
        status = self._status(counts, jnp.where(accurate, trouble, Status.NEEDS_REFIT), self._valid)
        rank += has_floor.sum()
        return LDAModel(lines, counts, means, units, norms, rank, shrinkage, status)

    def _from_pooled(self, sample: Sample, estimate: Pooled) -> LDAModel:
        counts, means, within, varies, shrinkage, (solve, rank, accurate) = estimate
        divisor, base = self._divisor(counts), first_present(counts, means)
        differences = contrasts(counts, means, base)
        coef, spread = barrier(solve(differences) * divisor), jnp.sqrt(within / divisor)
        separation = _separation(coef, means)

        pairs = (counts > 0) & (counts > 0)[:, None] & ~np.eye(len(counts), dtype=bool)
        above_noise = spread > 2 * rounding_noise(sample, counts, means)
        accurate &= every(jnp.where(varies, above_noise, every(differences == 0)))
        accurate &= every(every(~pairs | (separation > 2 * SAME_MEAN)))
        if len(counts) > 2:
            accurate &= every(every(~pairs | (separation < _NEAR_ENOUGH)))
        status = self._status(
            counts, jnp.where(accurate, Status.OK, Status.NEEDS_REFIT), self._valid
        )
        lines = self._lines(counts, means, base, coef)
        return LDAModel(lines, counts, means, spread, separation, rank, shrinkage, status)

    def _lines(
        self,
        counts: Float[Array, " K"],
        means: Float[Array, "K d"],
        base: Float[Array, " d"],
        coef: Float[Array, "K d"],
    ) -> Lines:
        return Lines(coef, self._log_priors(counts) - total(coef * (means + base), 1) / 2)


class _Coefficients(NamedTuple):
    """Those along the directions with spread, and those along the directions with a floor."""

    regular: Float[Array, "K d"]
    floored: Float[Array, "K d"]

    @property
    def whole(self) -> Float[Array, "K d"]:
        return self.regular + self.floored


def _coefficients(
    differences: Float[Array, "K d"],
    spread: Spread,
    solve: Solve,
    thin: directions.Directions | None,
) -> _Coefficients:
    """S⁻¹ times these differences of means. ``solve`` inverts the features' correlation."""
    per_spread = reciprocal(spread.values)
    scaled = differences * per_spread
    varying = jnp.where(spread.flat, 0.0, scaled)
    regular, combined = solve(varying), jnp.zeros_like(scaled)
    if thin is not None:
        regular = jnp.where(thin.found, thin.solve(varying, thin.kept), regular)
        combined = thin.solve(varying, thin.found & thin.floored)
    return _Coefficients(
        jnp.where(spread.flat, 0.0, regular) * per_spread,
        jnp.where(spread.flat, scaled, combined) * per_spread,
    )


def _may_be_regular(rows: int, features: int) -> bool:
    """Whether so many rows have some to spare once two class means are taken out."""
    return rows > features + 2


def _remoteness(counts: Float[Array, " K"], separation: Float[Array, "K K"]) -> Float[Array, " K"]:
    """For each candidate base, the most that a class is further from it than from its rival."""
    present = counts > 0
    to_rival = jnp.where(present & (separation > SAME_MEAN), separation, jnp.inf).min(1)
    ratios = jnp.where(present, separation / jnp.maximum(to_rival, 1), 0.0)
    return jnp.where(present, ratios.max(1), jnp.inf)


def _separation(coef: Float[Array, "K d"], means: Float[Array, "K d"]) -> Float[Array, "K K"]:
    squares = between_classes(lambda w, difference: total(w * difference, axis=1), coef, means)
    return jnp.sqrt(jnp.abs(squares))
