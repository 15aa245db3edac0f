"""Quadratic discriminant analysis: a Gaussian for each class, with a covariance of its own.

    score_k(z) = −½ (z − μ_k)′ Σ_k⁻¹ (z − μ_k) − ½ log |Σ_k| + log π_k
    Σ_k = (1 − γ) ((1 − α) S_k + α S) + γ diag(S)

with pooling α and shrinkage γ, after Friedman (1989). Where the pooled S is singular, all classes
are taken on the directions that it spans, and on those without spread that separate them.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxbag.core import checks
from jaxbag.core.protocols import Costs, QueryCosts, Task
from jaxbag.core.sample import Layout, Resample, Sample, among_all
from jaxbag.core.status import Status
from jaxbag.covariance import moments
from jaxbag.covariance.correlation import LEAST_SHRINKAGE, MOST_AMPLIFICATION, RANK_TOLERANCE
from jaxbag.covariance.directions import Redundancy
from jaxbag.covariance.discriminant import Discriminant
from jaxbag.covariance.spread import Spread
from jaxbag.learners.qda import quadrics, scatters
from jaxbag.learners.qda.model import QDAModel, coordinates, scores
from jaxbag.learners.qda.scatters import Scatters
from jaxbag.numerics import linalg
from jaxbag.numerics.arithmetic import every, greatest, reciprocal, total

_OFF_CENTRE_IN_FLOAT32 = 1000
"""How far from the origin a class may lie, in its own standard deviations."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class QuadraticDiscriminant(Discriminant):
    """The learner behind ``jaxbag.QDA``, with the same settings. Numbers may be traced.

    Args:
        priors: Probabilities in the order of the classes, ``"uniform"``, or None for their shares.
        shrinkage: γ from 0 to 1, toward the pooled variances, after pooling.
        pooling: α from 0 to 1 in (1 − α) S_k + α S.
        covariance: ``"unbiased"`` divides by n_k − 1, and ``"mle"`` by n_k.

    Examples:
        >>> from jaxbag import functional
        >>> learner = functional.QuadraticDiscriminant(pooling=0.5)  # for functional.fit
    """

    priors: Any = None
    shrinkage: Any = 0.0
    pooling: Any = 0.0
    covariance: str = field(default="unbiased", metadata={"static": True})
    metrics: ClassVar[tuple[str, ...]] = ("mahalanobis", "euclidean")

    def check(self, n_classes: int) -> None:
        super().check(n_classes)
        checks.check_number("shrinkage", self.shrinkage, 0, 1)
        checks.check_number("pooling", self.pooling, 0, 1)

    def fit(self, sample: Sample) -> QDAModel:
        return self._model(scatters.of_rows(sample, self._divisor, self.shrinkage), stable=True)

    def fast_single_fit(self, sample: Sample) -> QDAModel:
        """Without the eigenvalues of S, which only a singular one needs."""
        return self._model(scatters.of_rows(sample, self._divisor), stable=False)

    def fast_fit(self, sample: Sample, layout: Layout) -> Callable[[Resample], QDAModel]:
        if not scatters.shared_memory(Task.of(sample, layout)):
            return lambda resample: self.fast_single_fit(sample.take(resample))
        table = moments.Resampled(sample, layout.rows, by_class=True, float32=layout.float32)
        redundancy = Redundancy(sample) if layout.collinear else None

        def from_table(resample: Resample) -> QDAModel:
            data = scatters.of_moments(sample, table.moments(resample), self._divisor)
            if redundancy is not None:
                correlation = total(data.scatters) * reciprocal(self._divisor(data.counts))
                explained = redundancy.explains(correlation, Spread(data.units, data.fixed))
                data = data._replace(
                    accurate=data.accurate & (explained | (self.shrinkage >= LEAST_SHRINKAGE))
                )
            return self._model(data, layout.collinear)

        return from_table

    def costs(self, task: Task) -> Costs:
        (n, d, K, layout, stable), f, shared = task, task.features, scatters.shared_memory(task)
        r = scatters.n_coordinates(task.rows, f, K)
        stored = (K + 2) * (r + 2) * r + (K + 1 + (r < f) * r) * f + d + 3 * K + 2
        rows = n + layout.rows if shared else scatters.working_memory(task.rows, f, K)
        operations = task.rows * (f * (r + 40) * 2 + 2000) + r**3 * (4 * K + 30 * stable)
        return Costs(
            operations,
            rows + 5 * (K + 1) * r**2 + 8 * K * f + stored,
            stored,
            shared,
            quadrics.costs(K, r),
        )

    def query_costs(self, models: QDAModel) -> QueryCosts:
        return quadrics.costs(*models.centres.shape[-2:])

    def check_metric(self, metric: str, ranges: np.ndarray) -> None:
        """Refuse a metric in which float64 cannot hold the curvatures of features so unlike."""
        ratio = ranges.max() / ranges[ranges > 0].min(initial=np.inf)
        if metric == "euclidean" and ratio > quadrics.MOST_UNLIKE:
            raise ValueError(
                f"The features' ranges differ by a factor of {ratio:.0e}, and QDA's Euclidean "
                f"distance bears {quadrics.MOST_UNLIKE:.0e}. Rescale them, or use 'mahalanobis'."
            )

    def embed(self, model: QDAModel, features: Int[Array, " f"], d: int) -> QDAModel:
        spread = among_all(model.spread, features, d)
        return model._replace(features=features.clip(max=d - 1), spread=spread)

    def scores(self, model: QDAModel, Z: Float[Array, "d n"]) -> Float[Array, "K n"]:
        return scores(model, coordinates(model, Z))

    def allows_float32(self, model: QDAModel) -> Array:
        reach = jnp.abs(model.centres) + total(jnp.abs(model.axes), 1)
        sizes = total(jnp.abs(model.factors) * reach[:, None], 2)
        return sizes.max() < _OFF_CENTRE_IN_FLOAT32

    def boundary(self, model: QDAModel, metric: str) -> quadrics.Quadrics:
        return quadrics.between_classes(model, metric)

    def distance(
        self, boundary: quadrics.Quadrics, Z: Float[Array, "d n"]
    ) -> tuple[Int[Array, " n"], Float[Array, " n"]]:
        return quadrics.distance(boundary, Z)

    def spread(self, model: QDAModel) -> Float[Array, " d"]:
        return model.spread

    def _model(self, data: Scatters, stable: bool) -> QDAModel:
        counts, identity = data.counts, np.eye(len(data.fixed))
        own, pooled, as_variances = self._covariances(data)
        filled, span, log_volumes = self._in_span(own, pooled) if stable else (own, None, 0.0)
        filled = jnp.where(counts[:, None, None] > 0, filled, identity)
        factors = jax.vmap(linalg.whitening)(filled)
        inverse_diagonals = total(factors**2, 1)

        inflation = greatest(_diagonals(filled) * inverse_diagonals, 1)
        flat = ~every((_diagonals(own) > data.noise**2) | (_diagonals(pooled) <= RANK_TOLERANCE), 1)
        plain = (self.shrinkage < LEAST_SHRINKAGE) & (self.pooling < LEAST_SHRINKAGE)
        broken = ~every(jnp.isfinite(inverse_diagonals), 1)
        possible = self._chances(counts) > 0
        singular = possible & (broken | (plain & (flat | (inflation * RANK_TOLERANCE > 1))))
        status = jnp.where(every(~singular), Status.OK, Status.SINGULAR_CLASS)
        if data.squares is not None or not stable:
            # One number bounds both the cancellation in a covariance and its condition.
            squares = _diagonals(filled) + (
                0 if data.squares is None else as_variances(data.squares)
            )
            accurate = total(squares * inverse_diagonals, 1) < MOST_AMPLIFICATION
            accurate = data.accurate & every((accurate & ~flat) | (counts == 0))
            status = jnp.where(accurate, status, Status.NEEDS_REFIT)

        used = possible & ~singular
        offsets = self._log_priors(counts) + total(jnp.log(_diagonals(factors)), 1) + log_volumes
        factors = factors if span is None else factors @ span
        factors = factors if data.whitening is None else factors @ data.whitening.T
        valid = checks.in_range(self.shrinkage, 0, 1) & checks.in_range(self.pooling, 0, 1)
        return QDAModel(
            features=None,
            projection=data.projection,
            factors=jnp.where(used[:, None, None], factors, 0.0) * reciprocal(data.units),
            centres=data.centres,
            offsets=jnp.where(used, offsets, -jnp.inf),
            pooled=pooled,
            axes=data.axes,
            fixed=data.fixed,
            counts=counts,
            means=data.means,
            spread=data.spread,
            singular=singular,
            status=self._status(counts, status, valid),
        )

    def _in_span(self, own: Array, pooled: Array) -> tuple[Array, Array, Float[Array, " K"]]:
        """Each Σ_k made regular outside the span of S, the projector on that span, and how much
        the filling adds to ½ log |Σ_k|."""
        vectors, values = linalg.eigen(pooled)
        absent = (values <= RANK_TOLERANCE) & (self.shrinkage < LEAST_SHRINKAGE)
        null = jnp.where(absent, vectors, 0.0) @ vectors.T
        span = jnp.eye(len(null)) - null
        # Filled on its own scale, a class is no nearer singular for being tighter than the others.
        units = jnp.where(_diagonals(pooled) > RANK_TOLERANCE, jnp.sqrt(_diagonals(own)), 1.0)
        scaled = units[:, :, None] * null
        added = jax.vmap(linalg.whitening)(null @ scaled + span)
        return span @ own @ span + scaled @ scaled.mT, span, -2 * jnp.log(_diagonals(added)).sum(1)

    def _covariances(self, data: Scatters) -> tuple[Array, Array, Callable[[Array], Array]]:
        """Each Σ_k and the shrunk S, in standard units, and what makes variances of any squares."""
        counts, kept = data.counts, 1 - self.shrinkage
        per_own = reciprocal(counts if self.covariance == "mle" else counts - 1) * kept
        per_pooled = reciprocal(self._divisor(counts)) * kept

        def mixed(sums: Float[Array, "K ..."]) -> Array:
            own = sums * per_own.reshape(-1, *[1] * (sums.ndim - 1))
            return (1 - self.pooling) * own + self.pooling * per_pooled * total(sums)

        target = np.eye(len(data.fixed)) * jnp.where(data.fixed, 1.0, self.shrinkage)
        return mixed(data.scatters) + target, per_pooled * total(data.scatters) + target, mixed


def _diagonals(matrices: Float[Array, "*K r r"]) -> Float[Array, "*K r"]:
    return total(
        jnp.where(np.eye(matrices.shape[-1], dtype=bool), matrices, 0.0), matrices.ndim - 2
    )
