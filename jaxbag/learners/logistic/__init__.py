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
from jaxtyping import Array, Float, Int

from jaxbag.core import checks
from jaxbag.core.checks import is_number
from jaxbag.core.domain import FAR
from jaxbag.core.linear import LinearLearner, Lines
from jaxbag.core.protocols import Costs, Task
from jaxbag.core.sample import Layout, Resample, Sample, among_all
from jaxbag.core.status import Status
from jaxbag.covariance.moments import is_sparse
from jaxbag.covariance.spread import for_distances, in_two_passes, pooled_status
from jaxbag.learners.logistic import lbfgs, likelihood, newton, rotation, solving, spreads
from jaxbag.learners.logistic.descent import Penalty
from jaxbag.learners.logistic.likelihood import Likelihood, n_lines
from jaxbag.numerics.arithmetic import barrier, reciprocal, total
from jaxbag.numerics.tiles import most_anywhere

LARGEST_PENALTY = 1e100


class LogisticModel(NamedTuple):
    """One fitted regression, relative to the sample's origin."""

    lines: Lines
    counts: Float[Array, " K"]
    spread: Float[Array, " d"]
    norms: Float[Array, "K K"]
    """√(w′Sw) for the boundary between each two classes."""
    ending: Int[Array, ""]
    steps: Int[Array, ""]
    status: Int[Array, ""]


@jax.tree_util.register_pytree_node_class
@dataclass(frozen=True)
class LogisticRegression(LinearLearner):
    """The learner behind ``jaxbag.Logistic``, with the same settings, which may be traced.

    Args:
        ridge: The weight of Σβ².
        lasso: The weight of Σ|β|.

    Examples:
        >>> from jaxbag import functional
        >>> learner = functional.LogisticRegression(ridge=0.5)  # for functional.fit
    """

    ridge: Any = 0.0
    lasso: Any = 0.0

    def tree_flatten(self) -> tuple[tuple[Any, Any], None]:
        return self._penalty, None

    @classmethod
    def tree_unflatten(cls, _: None, numbers: tuple[Any, Any]) -> Self:
        return cls(*numbers)

    def check(self, n_classes: int) -> None:
        for name, value in self._penalty._asdict().items():
            checks.check_number(name, 0 if value is None else value, 0, LARGEST_PENALTY)

    def fit(self, sample: Sample) -> LogisticModel:
        # The value nearest the mean, unlike the mean itself, stays with the bulk beside an outlier.
        X, present = sample.X, sample.weights[:, None] > 0
        mean = barrier(sample.weights @ X * reciprocal(sample.weights.sum()))
        below = X.max(0, where=present & (mean >= X), initial=-FAR)
        above = X.min(0, where=present & (mean < X), initial=FAR)
        centre = jnp.where(mean - below <= above - mean, below, above)
        centred = replace(sample, X=sample.X - centre, origin=sample.origin + centre)
        model = self._model(centred, spreads.Classes(*in_two_passes(centred)), shared=False)
        coef, intercept = model.lines
        return model._replace(lines=Lines(coef, intercept - coef @ centre))

    def fast_fit(self, sample: Sample, layout: Layout) -> Callable[[Resample], LogisticModel]:
        """Members are weights on the same rows, so each of their steps is one matrix product."""
        if not self._shares_rows(Task.of(sample, layout)):
            return lambda resample: self.fit(sample.take(resample))

        def fit(resample: Resample) -> LogisticModel:
            weighted = sample.reweighted(resample)
            return self._model(weighted, spreads.in_one_pass(weighted), shared=True)

        return fit

    def costs(self, task: Task) -> Costs:
        (n, d, K, _, _), shares = task, self._shares_rows(task)
        rows, C, model = n if shares else task.rows, n_lines(K), K * (d + K + 2) + d + 3
        f = rows if rotation.to_span(self._penalty, rows, task.features, K) else task.features
        P, table, pairs = C * (f + 1), (f + 1) * (f + 2) // 2, C * (C + 1) // 2
        operations, state = 8 * (rows * pairs * (2 * table + 200) + P**3), 6 * P**2
        if not solving.may_use_newton(f, K, stable=not shares):
            operations = 100 * (rows * (4 * P + 200 * C) + 1000 * P)
            state = (12 * lbfgs.MEMORY + 80) * P
            table, pairs = f + 1, 0
        tile = min(rows, likelihood.rows_a_tile(max(table // 4, 1)))
        working = 3 * rows + tile * (2 * pairs + 8 * K) + state + 8 * K * (d + K) + model
        if not shares:
            copies = 6 * rows * task.features + 2 * tile * (table if C > 1 else f)
            return Costs(operations, working + copies, model)
        # Where a member's own state outweighs the rows, a few at a time stay in the cache.
        together = pairs > 0 or n * d > 4 * state
        shared = 3 * tile * table + 2 * n + 3 * n * d * (f < d)
        shared += rotation.to_axes(self._penalty, n, d, K) * (2 * n + 6 * d) * d
        return Costs(operations, working, model, shared if together else 0)

    def embed(self, model: LogisticModel, features: Int[Array, " f"], d: int) -> LogisticModel:
        lines = Lines(among_all(model.lines.coef, features, d), model.lines.intercept)
        return model._replace(lines=lines, spread=among_all(model.spread, features, d))

    def endings(self, models: LogisticModel) -> Int[Array, "*B"]:
        return models.ending

    @property
    def _penalty(self) -> Penalty:
        return Penalty(*(None if is_number(x) and not x else x for x in (self.ridge, self.lasso)))

    def _shares_rows(self, task: Task) -> bool:
        (n, d, K, layout, stable), plain = task, not jax.tree.leaves(self._penalty)
        collinear = layout.collinear or (layout.wide and plain and newton.is_quickest(d, K))
        return not (stable or collinear or layout.features or is_sparse(n, layout.rows))

    def _model(self, sample: Sample, classes: spreads.Classes, shared: bool) -> LogisticModel:
        (counts, means, (spread, _), accurate), penalty = classes, self._penalty
        valid = jnp.asarray(True)
        for value in jax.tree.leaves(penalty):
            valid &= checks.in_range(value, 0, LARGEST_PENALTY)
        status = pooled_status(counts, jnp.where(accurate, Status.OK, Status.NEEDS_REFIT), valid)

        rows, (basis, varies) = sample, rotation.basis(penalty, sample, spread > 0, shared)
        if basis is not None:
            rows = replace(sample, X=sample.X @ basis.T, origin=jnp.zeros(len(basis)))
        loss = Likelihood(rows, counts > 0, shared, most_anywhere(sample.n_used()))
        solution, regular = solving.solve(loss, penalty, counts, varies, status != Status.OK)
        status = jnp.where(regular | (status != Status.OK), status, Status.NEEDS_REFIT)

        lines = jnp.pad(solution.parameters, [(len(counts) - n_lines(len(counts)), 0), (0, 0)])
        coef, intercept = lines[:, :-1], jnp.where(counts > 0, lines[:, -1], -jnp.inf)
        coef = coef if basis is None else jnp.where(spread > 0, coef @ basis, 0.0)
        if len(counts) > 2:
            # Only a lasso decides what all classes' slopes have in common. Otherwise it is 0.
            common = total(coef) / (counts > 0).sum() * penalty.smooth
            coef = jnp.where(counts[:, None] > 0, coef - common, 0.0)
        units = spread if shared else for_distances(sample, counts, means, classes.spread)
        norms = spreads.norms(sample, classes, units, coef)
        return LogisticModel(
            Lines(coef, intercept), counts, units, norms, solution.ending, solution.steps, status
        )
