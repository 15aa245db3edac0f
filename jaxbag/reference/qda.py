"""Quadratic discriminant analysis, and the distance to its boundary by bisection."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from jaxbag.reference.lda import (
    LEAST_SHRINKAGE,
    RANK_TOLERANCE,
    ROUNDING,
    SAME_MEAN,
    first_best,
    fit_lda,
)


@dataclass
class QDA:
    """A fitted model, in coordinates ``whitening @ (z − centre)`` where the pooled S is I."""

    centre: np.ndarray
    whitening: np.ndarray
    means: np.ndarray
    covariances: np.ndarray
    counts: np.ndarray
    priors: np.ndarray
    covariance: np.ndarray
    """The pooled one, after shrinkage."""
    metric: ClassVar[str] = "mahalanobis"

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
        step = {"mahalanobis": np.eye(len(u)), "euclidean": self.whitening}[metric]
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


def _rank(covariance: np.ndarray, noise: np.ndarray) -> int:
    units = np.sqrt(np.diag(covariance))
    scales = np.divide(1, units, out=np.zeros_like(units), where=units > noise)
    return int(np.sum(np.linalg.eigvalsh(covariance * np.outer(scales, scales)) > RANK_TOLERANCE))


def fit_qda(
    X: np.ndarray,
    y: np.ndarray,
    n_classes: int,
    priors: np.ndarray | None = None,
    shrinkage: float = 0.0,
    pooling: float = 0.0,
    covariance: str = "unbiased",
) -> QDA | None:
    """The model of a sample, or None: where LDA has none, or a class's covariance is singular."""
    pooled = fit_lda(X, y, n_classes, priors, shrinkage, covariance)
    if pooled is None:
        return None
    scales = np.array(
        [variance**-0.5 if variance else 0 for variance in np.diag(pooled.covariance)]
    )
    values, vectors = np.linalg.eigh(pooled.covariance * np.outer(scales, scales))
    kept = values > (RANK_TOLERANCE if shrinkage < LEAST_SHRINKAGE else shrinkage / 2)
    whitening = (vectors[:, kept] / np.sqrt(values[kept])).T * scales

    residuals, noise = X - pooled.centre - pooled.means[y], ROUNDING * np.abs(X).max(0)
    residuals[:, np.abs(residuals).max(0) <= noise] = 0
    lost = covariance != "mle"
    S = residuals.T @ residuals / (len(y) - lost * len(np.unique(y)))
    # The pooled variances, times the shrinkage, and any floors.
    target = np.diag(np.diag(pooled.covariance) * np.where(np.diag(S) > 0, shrinkage, 1))
    covariances = np.tile(np.eye(len(whitening)), (n_classes, 1, 1))
    for k in np.flatnonzero(pooled.priors):
        own = residuals[y == k].T @ residuals[y == k] / max(pooled.counts[k] - lost, 1)
        if max(shrinkage, pooling) < LEAST_SHRINKAGE and _rank(own, noise) < _rank(S, noise):
            return None
        mixed = (1 - shrinkage) * ((1 - pooling) * own + pooling * S) + target
        covariances[k] = whitening @ mixed @ whitening.T
    means, counts = pooled.means @ whitening.T, pooled.counts
    return QDA(
        pooled.centre, whitening, means, covariances, counts, pooled.priors, pooled.covariance
    )
