"""Quadratic discriminant analysis, and the distance to its boundary by bisection."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from jaxbag.reference.covariance import (
    LEAST_SHRINKAGE,
    RANK_TOLERANCE,
    ROUNDING,
    Pooled,
    TrainingSet,
)
from jaxbag.reference.lda import SAME_MEAN, first_best, fit_lda


@dataclass
class QDA:
    """A fitted model, in coordinates ``whitening @ (z − centre)`` where the pooled S is I.

    ``fit_qda`` makes it. Its methods take one row.

    Examples:
        >>> from jaxbag import datasets, reference
        >>> X, y, X_test, y_test = datasets.ripley()
        >>> model = reference.fit_qda(X, y, 2)
        >>> model.classify(X_test[0]), model.scores(X_test[0]).round(2)
        (0, array([-2.12, -6.12]))
    """

    centre: np.ndarray
    pooled: Pooled
    means: np.ndarray
    covariances: np.ndarray
    counts: np.ndarray
    priors: np.ndarray
    whole: TrainingSet
    metric: ClassVar[str] = "mahalanobis"

    @property
    def whitening(self) -> np.ndarray:
        return self.pooled.whitening

    def scores(self, z: np.ndarray) -> np.ndarray:
        scores = np.full(len(self.priors), -np.inf)
        for k in np.flatnonzero(self.priors):
            gap, own = self.whitening @ (z - self.centre) - self.means[k], self.covariances[k]
            squared, log_volume = gap @ np.linalg.solve(own, gap), np.linalg.slogdet(own)[1]
            scores[k] = np.log(self.priors[k]) - (squared + log_volume) / 2
        return scores

    def classify(self, z: np.ndarray) -> int:
        return first_best(self.scores(z))

    def distance_to_boundary(self, z: np.ndarray, metric: str) -> float:
        """How far z must move to be classified otherwise: ∞ if it cannot be."""
        scores, c, nearest = self.scores(z), self.classify(z), np.inf
        u = self.whitening @ (z - self.centre)
        steps = {"mahalanobis": self.pooled.metric(self.whole), "euclidean": np.eye(len(z))}[metric]
        step = self.whitening @ steps.T
        for k in np.flatnonzero(self.priors):
            ours, theirs = np.linalg.inv(self.covariances[c]), np.linalg.inv(self.covariances[k])
            slope = (theirs @ (u - self.means[k]) - ours @ (u - self.means[c])) / 2
            if max(np.abs(theirs - ours).max(initial=0), np.linalg.norm(slope)) > SAME_MEAN:
                curvature = step.T @ (theirs - ours) @ step / 2
                lead = abs(scores[c] - scores[k])
                nearest = min(nearest, _nearest_zero(lead, slope @ step, curvature))
        return nearest


def _nearest_zero(f: float, g: np.ndarray, A: np.ndarray) -> float:
    """The length of the shortest δ with f + 2 g′δ + δ′Aδ = 0.

    It is δ = −(A + s I)⁻¹ g for an s above 0 and −min λ, along which the left side rises with s.
    """
    values, vectors = np.linalg.eigh(A)
    values = np.where(np.abs(values) > 1e-14 * np.abs(values).max(), values, 0)
    g = np.where((values == 0) & (np.abs(g @ vectors) < SAME_MEAN), 0, g @ vectors)
    pole = max(-values[0], 0)

    def step_and_rest(beyond_pole: float) -> tuple[np.ndarray, float]:
        step = -g / (values + pole + beyond_pole)
        return step, f + 2 * g @ step + values @ step**2

    low, high = 1e-100, 1e100
    for _ in range(70):
        middle = np.sqrt(low * high)
        low, high = (low, middle) if step_and_rest(middle)[1] > 0 else (middle, high)
    step, rest = step_and_rest(high)
    if low > 1e-100:
        return float(np.linalg.norm(step))
    # No s reaches it. What is left is covered along the most downward curvature, if there is one.
    return np.sqrt(step @ step + rest / pole) if pole else np.inf


def _is_singular(residuals: np.ndarray, noise: np.ndarray, whitened: np.ndarray) -> bool:
    """Whether a class's rows span fewer directions than all classes' together."""
    sizes = np.linalg.norm(residuals, axis=0)
    varies = sizes > noise * np.sqrt(len(residuals))
    # A class may be far tighter than the others in a feature, or all may be in a direction.
    views = residuals[:, varies] / sizes[varies], whitened / (np.abs(whitened).max(initial=0) or 1)
    ranks = (np.sum(np.linalg.eigvalsh(rows.T @ rows) > RANK_TOLERANCE) for rows in views)
    return (max(ranks) if varies.any() else 0) < whitened.shape[1]


def fit_qda(
    X: np.ndarray,
    y: np.ndarray,
    n_classes: int,
    priors: np.ndarray | str | None = None,
    shrinkage: float = 0.0,
    pooling: float = 0.0,
    covariance: str = "unbiased",
) -> QDA | None:
    """The model of a sample, or None: where LDA has none, or a class's covariance is singular.

    Args:
        X: The (n, d) rows.
        y: Their class numbers.
        n_classes: K, which counts the classes that the sample lacks too.
        priors: Probabilities in the order of the classes, ``"uniform"``, or None for their shares.
        shrinkage: γ from 0 to 1, toward the pooled variances, after pooling.
        pooling: α from 0 to 1 in (1 − α) S_k + α S.
        covariance: ``"unbiased"`` divides by n_k − 1, and ``"mle"`` by n_k.

    Returns:
        The model, or None.

    Examples:
        >>> from jaxbag import datasets, reference
        >>> X, y, X_test, y_test = datasets.ripley()
        >>> reference.fit_qda(X, y, n_classes=2, pooling=0.5).covariances.shape
        (2, 2, 2)
    """
    lda = fit_lda(X, y, n_classes, priors, shrinkage, covariance)
    if lda is None:
        return None
    pooled, lost = lda.pooled, covariance != "mle"
    residuals = np.where(pooled.variances > 0, X - lda.centre - lda.means[y], 0.0)
    whitened = np.where(pooled.fixed, 0.0, residuals @ pooled.whitening.T)
    S = whitened.T @ whitened / (len(y) - lost * len(np.unique(y)))
    # The pooled variances, times the shrinkage, and any floors.
    target = shrinkage * pooled.whitening * pooled.variances @ pooled.whitening.T
    target = np.where(pooled.fixed | pooled.fixed[:, None], np.eye(len(S)), target)

    covariances, noise = np.tile(np.eye(len(S)), (n_classes, 1, 1)), ROUNDING * np.abs(X).max(0)
    for k in np.flatnonzero(lda.priors):
        rows, plain = whitened[y == k], max(shrinkage, pooling) < LEAST_SHRINKAGE
        if plain and _is_singular(residuals[y == k], noise, rows[:, ~pooled.fixed]):
            return None
        own = rows.T @ rows / max(lda.counts[k] - lost, 1)
        covariances[k] = (1 - shrinkage) * ((1 - pooling) * own + pooling * S) + target
    means = lda.means @ pooled.whitening.T
    return QDA(lda.centre, pooled, means, covariances, lda.counts, lda.priors, lda.whole)
