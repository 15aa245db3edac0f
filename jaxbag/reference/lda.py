"""Linear discriminant analysis: the chapter's E3 to E5, for any number of classes."""

from dataclasses import dataclass

import numpy as np

RANK_TOLERANCE = 1e-8
VARIANCE_FLOOR = 1e-8
ROUNDING = 4 * np.finfo(float).eps
SAME_MEAN = 1e-10


@dataclass
class LDA:
    """A fitted model: score_k(z) = coef_k · (z − centre) + intercept_k."""

    centre: np.ndarray
    coef: np.ndarray
    intercept: np.ndarray
    """−∞ for a class that the sample lacked."""
    covariance: np.ndarray

    def scores(self, z: np.ndarray) -> np.ndarray:
        return self.coef @ (z - self.centre) + self.intercept

    def classify(self, z: np.ndarray) -> int:
        return int(np.argmax(self.scores(z)))

    def distance_to_boundary(self, z: np.ndarray, metric: str) -> float:
        """How far z must move to be classified otherwise: ∞ if it cannot be."""
        scores, chosen, nearest = self.scores(z), self.classify(z), np.inf
        for k in np.flatnonzero(np.isfinite(self.intercept)):
            w = self.coef[chosen] - self.coef[k]
            if np.sqrt(abs(w @ self.covariance @ w)) <= SAME_MEAN:
                continue
            # The distance to a hyperplane divides by the dual norm of its normal vector.
            norm = {
                "mahalanobis": np.sqrt(w @ self.covariance @ w),
                "manhattan": np.abs(w).max(),
                "euclidean": np.sqrt(w @ w),
            }[metric]
            nearest = min(nearest, (scores[chosen] - scores[k]) / norm)
        return nearest


def fit_lda(X: np.ndarray, y: np.ndarray, n_classes: int) -> LDA | None:
    """The model of a sample, or None if it holds one class, or no more rows than classes."""
    (n, d), present = X.shape, np.unique(y)
    if len(present) < 2 or n <= len(present):
        return None
    centre, noise = X[0], ROUNDING * np.abs(X).max(0)
    X = X - centre

    means, scatter = np.zeros((n_classes, d)), np.zeros((d, d))
    for k in present:
        rows = X[y == k]
        means[k] = rows[0] + (rows - rows[0]).mean(0)  # E3, exact where all rows are equal
        scatter += (rows - means[k]).T @ (rows - means[k])
    S = scatter / (n - len(present))  # E4

    for j in np.flatnonzero(np.sqrt(np.diag(S)) <= noise):
        S[j, :] = S[:, j] = 0
        if np.ptp(means[present, j]) > noise[j]:
            S[j, j] = VARIANCE_FLOOR * X[:, j].var()

    inverse = _pseudo_inverse(S)
    coef, intercept = np.zeros((n_classes, d)), np.full(n_classes, -np.inf)
    for k in present:  # E5, for class k against the first class present
        first = means[present[0]]
        coef[k] = inverse @ (means[k] - first)
        intercept[k] = np.log(np.mean(y == k)) - coef[k] @ (means[k] + first) / 2
    return LDA(centre, coef, intercept, S)


def _pseudo_inverse(S: np.ndarray) -> np.ndarray:
    """The inverse on the directions that S spans, with each feature scaled to unit variance."""
    per_sd = np.array([1 / np.sqrt(variance) if variance > 0 else 0 for variance in np.diag(S)])
    scaling = np.outer(per_sd, per_sd)
    values, vectors = np.linalg.eigh(S * scaling)
    inverse = np.zeros_like(S)
    for value, vector in zip(values, vectors.T, strict=True):
        if value > RANK_TOLERANCE:
            inverse += np.outer(vector, vector) / value
    return inverse * scaling
