"""Logistic regression, binary or multinomial. In the features' own units it minimises

    −log L + ridge Σ β² + lasso Σ |β|

with the intercepts unpenalised. With three or more classes each has a line of coefficients, so that
their order does not matter.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxbag.core import linalg, linear, settings
from jaxbag.core.arithmetic import every, product, reciprocal, total
from jaxbag.core.checks import is_number
from jaxbag.core.correlation import MOST_AMPLIFICATION
from jaxbag.core.costs import Costs, Task
from jaxbag.core.linear import LinearLearner, Lines
from jaxbag.core.moments import is_sparse
from jaxbag.core.residuals import Residuals, class_sums, rows_a_tile
from jaxbag.core.sample import Layout, Resample, Sample, among_all, gather
from jaxbag.core.spread import (
    SAME_MEAN,
    VARIANCE_FLOOR,
    Spread,
    degrees_of_freedom,
    floored,
    pooled_status,
    rounding_noise,
)
from jaxbag.core.status import Status
from jaxbag.learners.logistic import likelihood, solvers
from jaxbag.learners.logistic.likelihood import Likelihood, n_lines

LARGEST_PENALTY = 1e100
RANK_TOLERANCE = 1e-12
"""Eigenvalues of the features' correlation up to this share of the largest count as 0."""


class LogisticModel(NamedTuple):
    """One fitted regression, relative to the sample's origin."""

    lines: Lines
    counts: Float[Array, " K"]
    spread: Float[Array, " d"]
    separation: Float[Array, "K K"]
    """√(w′Sw) for the boundary between each two classes."""
    ending: Int[Array, ""]
    steps: Int[Array, ""]
    status: Int[Array, ""]


class _Classes(NamedTuple):
    counts: Float[Array, " K"]
    means: Float[Array, "K d"]
    spread: Spread
    sure: Bool[Array, ""] | bool = True


@jax.tree_util.register_pytree_node_class
@dataclass(frozen=True)
class LogisticRegression(LinearLearner):
    """The learner behind ``jaxbag.Logistic``, with the same settings, which may be traced."""

    ridge: Any = 0.0
    lasso: Any = 0.0

    def tree_flatten(self) -> tuple[tuple[Any, Any], None]:
        return self._penalty, None

    @classmethod
    def tree_unflatten(cls, _: None, numbers: tuple[Any, Any]) -> Self:
        return cls(*numbers)

    def check(self, n_classes: int) -> None:
        settings.check_number("ridge", self.ridge, 0, LARGEST_PENALTY)
        if self._penalty.lasso is not None:
            settings.check_number("lasso", self.lasso, 0, LARGEST_PENALTY)

    def fit(self, sample: Sample) -> LogisticModel:
        # The value nearest the mean, unlike the mean itself, stays with the bulk beside an outlier.
        gaps = jnp.abs(sample.X - sample.weights @ sample.X * reciprocal(sample.weights.sum()))
        nearest = jnp.where(sample.weights[:, None] > 0, gaps, jnp.inf).argmin(0)
        centre = gather(sample.X, (nearest, jnp.arange(len(nearest))))
        centred = replace(sample, X=sample.X - centre, origin=sample.origin + centre)
        residuals = Residuals(centred)
        counts, means = residuals.counts, residuals.means
        within = jnp.sqrt(residuals.squares() * reciprocal(degrees_of_freedom(counts)))
        classes = _Classes(counts, means, floored(centred, counts, means, within))
        model = self._model(centred, classes, shared=False, careful=True)
        coef, intercept = model.lines
        return model._replace(lines=Lines(coef, intercept - coef @ centre))

    def shortcut(self, sample: Sample, layout: Layout) -> Callable[[Resample], LogisticModel]:
        """Members are weights on the same rows, so each of their steps is one matrix product."""
        if not self.costs(Task(*sample.X.shape, sample.n_classes, layout)).shared:
            return lambda resample: self.fit(sample.take(resample))

        def fit(resample: Resample) -> LogisticModel:
            weighted, careful = sample.reweighted(resample), layout.wide or layout.collinear
            return self._model(weighted, _in_one_pass(weighted), shared=True, careful=careful)

        return fit

    def costs(self, task: Task) -> Costs:
        (n, d, K, layout, careful), f = task, task.features
        shares = not (careful or layout.features or is_sparse(n, layout.rows))
        rows, C = n if shares else task.rows, n_lines(K)
        P, stored = C * (f + 1), K * (d + K + 2) + d + 3
        if solvers.has_small_hessian(f, K):
            table, pairs = (f + 1) * (f + 2) // 2, C * (C + 1) // 2
            operations, state = 8 * (rows * pairs * (2 * table + 200) + P**3), 6 * P**2
        else:
            table, pairs = f + 1, 0
            operations, state = 100 * (rows * (4 * P + 200 * C) + 1000 * P), 0
            state = (4 * solvers.LBFGS_MEMORY + 24) * P
        tile = min(rows, likelihood.rows_a_tile(max(table // 4, 1)))
        working = 3 * rows + tile * (2 * pairs + 8 * K) + state + 8 * K * (f + K) + stored
        if not shares:
            working += 3 * rows * f + 2 * tile * (table if C > 1 else f)
        return Costs(operations, working, stored, shares * (3 * tile * table + 2 * n))

    def embed(self, model: LogisticModel, features: Int[Array, " f"], d: int) -> LogisticModel:
        lines = Lines(among_all(model.lines.coef, features, d), model.lines.intercept)
        return model._replace(lines=lines, spread=among_all(model.spread, features, d))

    def endings(self, models: LogisticModel) -> Int[Array, "*B"]:
        return models.ending

    @property
    def _penalty(self) -> solvers.Penalty:
        # Without a lasso, the steps that it needs are not compiled.
        return solvers.Penalty(
            self.ridge, None if is_number(self.lasso) and not self.lasso else self.lasso
        )

    def _model(
        self, sample: Sample, classes: _Classes, shared: bool, careful: bool
    ) -> LogisticModel:
        (counts, _, (spread, _), sure), penalty = classes, self._penalty
        (d,), K, present, varies = spread.shape, len(counts), counts > 0, spread > 0
        loss, null = Likelihood(sample, present, shared), None
        newton = solvers.has_small_hessian(d, K)
        if newton:
            null, regular = _null_space(loss.covariance(), varies, careful)
            null = None if null is None else null * penalty.absent
            sure &= regular | ~penalty.absent
        sound = every(
            jnp.stack([settings.in_range(x, 0, LARGEST_PENALTY) for x in jax.tree.leaves(penalty)])
        )
        status = pooled_status(counts, jnp.where(sure, Status.OK, Status.UNSURE), sound)

        log_counts = jnp.log(jnp.where(present, counts, 1.0))
        intercepts = jnp.diff(log_counts) if K == 2 else log_counts
        start = solvers.Start(
            jnp.pad(intercepts[:, None], [(0, 0), (d, 0)]),
            jnp.append(varies, True) & present[-len(intercepts) :, None],
            status != Status.OK,
        )
        solution = (
            solvers.newton(loss, penalty, start, null)
            if newton
            else solvers.lbfgs(loss, penalty, start)
        )
        lines = jnp.pad(solution.parameters, [(K - len(intercepts), 0), (0, 0)])
        coef, intercept = lines[:, :-1], jnp.where(present, lines[:, -1], -jnp.inf)
        norms = _norms(sample, classes, coef)
        return LogisticModel(Lines(coef, intercept), counts, spread, norms, *solution[1:], status)


def _in_one_pass(sample: Sample) -> _Classes:
    """From sums that members can take together, but which may cancel digits."""
    counts, sums, squares = sample.add_up(
        lambda tile: (*class_sums(tile, tile.X), tile.weights @ tile.X**2),
        rows_a_tile(sample.X.shape[1]),
    )
    means = sums * reciprocal(counts)[:, None]
    within, varies = squares - total(sums * means), squares > 0
    spread = jnp.sqrt(within * reciprocal(degrees_of_freedom(counts)))
    resolved = squares < MOST_AMPLIFICATION * within
    resolved &= spread > 2 * rounding_noise(sample, counts, means)
    return _Classes(counts, means, Spread(spread, ~varies), every(resolved | ~varies))


def _null_space(
    covariance: Float[Array, "d d"], varies: Bool[Array, " d"], careful: bool
) -> tuple[Array | None, Any]:
    """A matrix that pins the slopes that the features leave open, and whether it is sure of them.

    Of the equally good slopes, it leaves the shortest in standard deviations.
    """
    units = jnp.where(varies, jnp.sqrt(covariance.diagonal()), 0.0)
    correlation = covariance * reciprocal(units) * reciprocal(units)[:, None] + jnp.diag(~varies)
    if not careful:
        inflation = total(jnp.abs(linalg.invert(correlation)[1]))
        return None, inflation * len(units) < 0.01 / RANK_TOLERANCE
    vectors, values = linalg.eigen(correlation)
    null = jnp.where(values <= RANK_TOLERANCE * values.max(), vectors, 0.0) @ vectors.T
    return null * units * units[:, None], True


def _norms(sample: Sample, classes: _Classes, coef: Float[Array, "K d"]) -> Float[Array, "K K"]:
    """√(w′Sw), from the pooled spread of the scores, which gets a floor as a feature's does."""
    counts, lines = classes.counts, coef[1:] if len(coef) == 2 else coef
    centres = product(lines, classes.means.T)

    def in_tile(tile: Sample) -> Array:
        residuals = product(lines, tile.X.T) - gather(centres.T, tile.y).T
        weighted = residuals * tile.weights
        return (
            (weighted * residuals).sum()[None, None] if len(lines) == 1 else weighted @ residuals.T
        )

    within = sample.add_up(in_tile, likelihood.rows_a_tile(1))
    gaps = centres - total(centres * counts, 1)[:, None] / total(counts)
    overall = (within + product(gaps * counts, gaps.T)) / total(counts)

    def of_differences(products: Array) -> Array:
        products = jnp.pad(products, (len(coef) - len(lines), 0))
        return products.diagonal() + products.diagonal()[:, None] - 2 * products

    pooled = of_differences(within) * reciprocal(degrees_of_freedom(counts))
    norms = jnp.sqrt(jnp.maximum(pooled, VARIANCE_FLOOR * of_differences(overall)))
    differ = linear.between_classes(lambda w: total(jnp.abs(w), 1), coef * classes.spread.values)
    return jnp.where((norms > SAME_MEAN * VARIANCE_FLOOR**0.5) & (differ > SAME_MEAN), norms, 0.0)
