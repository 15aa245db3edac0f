"""Linear discriminant analysis: the chapter's E3 to E5, for any number of classes."""

import itertools
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

RANK_TOLERANCE = 1e-8
VARIANCE_FLOOR = 1e-8
FLOORS_APART = 1e5
ROUNDING = 4 * np.finfo(float).eps
SAME_MEAN = 1e-10
TIE = 1e-10
LEAST_SHRINKAGE = 1e-12


@dataclass
class LDA:
    """A fitted model. Means are held relative to ``centre``, so that an offset costs no digits."""

    centre: np.ndarray
    means: np.ndarray
    counts: np.ndarray
    priors: np.ndarray
    """0 for a class that the sample lacked."""
    covariance: np.ndarray
    """After shrinkage."""
    inverse: np.ndarray
    shrinkage: float
    metric: ClassVar[str] = "mahalanobis"

    def scores(self, z: np.ndarray) -> np.ndarray:
        """E5 for each class against the one nearest z: the log posteriors, up to a constant."""
        z, present = z - self.centre, np.flatnonzero(self.priors)
        nearest = min(self.means[present], key=lambda mean: self.mahalanobis(z - mean))
        scores = np.full(len(self.priors), -np.inf)
        for k in present:
            w = self.inverse @ (self.means[k] - nearest)
            scores[k] = w @ (z - (self.means[k] + nearest) / 2) + np.log(self.priors[k])
        return scores

    def mahalanobis(self, difference: np.ndarray) -> float:
        return np.sqrt(abs(difference @ self.inverse @ difference))

    def classify(self, z: np.ndarray) -> int:
        return first_best(self.scores(z))

    def distance_to_boundary(self, z: np.ndarray, metric: str) -> float:
        """How far z must move to be classified otherwise: ∞ if it cannot be."""
        scores, chosen, nearest = self.scores(z), self.classify(z), np.inf
        for k in np.flatnonzero(self.priors):
            w = self.inverse @ (self.means[chosen] - self.means[k])
            if not w.any():
                continue
            # The distance to a hyperplane divides by the dual norm of its normal vector.
            norm = {
                "mahalanobis": np.sqrt(w @ self.covariance @ w),
                "manhattan": np.abs(w).max(),
                "euclidean": np.sqrt(w @ w),
            }[metric]
            nearest = min(nearest, abs(scores[chosen] - scores[k]) / norm)
        return nearest


def first_best(values: np.ndarray, tie: float = TIE) -> int:
    """The position of the largest value. A tie, to within rounding, goes to the first."""
    return int(np.argmax(values >= values.max() - tie))


def fit_lda(
    X: np.ndarray,
    y: np.ndarray,
    n_classes: int,
    priors: np.ndarray | None = None,
    shrinkage: float | str = 0.0,
    covariance: str = "unbiased",
) -> LDA | None:
    """The model of a sample, or None: for one class, no more rows than classes, or no prior."""
    (n, d), present, counts = X.shape, np.unique(y), np.bincount(y, minlength=n_classes)
    priors = counts / n if priors is None else np.where(counts > 0, priors, 0.0)
    if len(present) < 2 or n <= len(present) or not priors.any():
        return None
    centre, noise = np.median(X, axis=0), ROUNDING * np.abs(X).max(0)
    X = X - centre

    means, scatter = np.zeros((n_classes, d)), np.zeros((d, d))
    for k in present:
        rows = X[y == k]
        means[k] = rows[0] + (rows - rows[0]).mean(0)  # E3, exact where all rows are equal
        scatter += (rows - means[k]).T @ (rows - means[k])
    S = scatter / (n if covariance == "mle" else n - len(present))  # E4

    flat = np.sqrt(np.diag(S)) <= noise
    gamma = _ledoit_wolf((X - means[y])[:, ~flat]) if isinstance(shrinkage, str) else shrinkage
    S = (1 - gamma) * S + gamma * np.diag(np.diag(S))
    S[flat, :] = S[:, flat] = 0
    ranges = np.ptp(means[present], axis=0)
    separating = np.flatnonzero(flat & (ranges > noise))
    for j in separating:
        least = len(separating) * (ranges[j] / FLOORS_APART) ** 2
        S[j, j] = max(VARIANCE_FLOOR * X[:, j].var(), least)

    inverse = _pseudo_inverse(S, RANK_TOLERANCE if gamma < LEAST_SHRINKAGE else gamma / 2)
    model = LDA(centre, means, counts, priors / priors.sum(), S, inverse, gamma)
    for earlier, later in itertools.combinations(present, 2):
        if model.mahalanobis(means[later] - means[earlier]) <= SAME_MEAN:
            model.means[later] = means[earlier]
    return model


def _ledoit_wolf(residuals: np.ndarray) -> float:
    """The weight of the identity in Ledoit and Wolf (2004), for standardised residuals."""
    n, rows = len(residuals), residuals / np.sqrt(np.mean(residuals**2, axis=0))
    C = rows.T @ rows / n
    distance = np.sum((C - np.eye(len(C))) ** 2)
    error = sum(np.sum((np.outer(row, row) - C) ** 2) for row in rows) / n**2
    return (
        min(error / distance, 1.0) if min(error, distance) > LEAST_SHRINKAGE * np.sum(C**2) else 0
    )


def _pseudo_inverse(S: np.ndarray, tolerance: float) -> np.ndarray:
    """The inverse on the directions that S spans, with each feature scaled to unit variance."""
    per_sd = np.array([1 / np.sqrt(variance) if variance > 0 else 0 for variance in np.diag(S)])
    scaling = np.outer(per_sd, per_sd)
    values, vectors = np.linalg.eigh(S * scaling)
    inverse = np.zeros_like(S)
    for value, vector in zip(values, vectors.T, strict=True):
        if value > tolerance:
            inverse += np.outer(vector, vector) / value
    return inverse * scaling
