"""Linear discriminant analysis: the chapter's E3 to E5, for any number of classes."""

import itertools
from dataclasses import dataclass

import numpy as np

RANK_TOLERANCE = 1e-8
VARIANCE_FLOOR = 1e-8
ROUNDING = 4 * np.finfo(float).eps
SAME_MEAN = 1e-10
TIE = 1e-10


@dataclass
class LDA:
    """A fitted model. Means are held relative to ``centre``, so that an offset costs no digits."""

    centre: np.ndarray
    means: np.ndarray
    priors: np.ndarray
    """0 for a class that the sample lacked."""
    covariance: np.ndarray
    inverse: np.ndarray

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


def fit_lda(X: np.ndarray, y: np.ndarray, n_classes: int) -> LDA | None:
    """The model of a sample, or None if it holds one class, or no more rows than classes."""
    (n, d), present = X.shape, np.unique(y)
    if len(present) < 2 or n <= len(present):
        return None
    centre, noise = np.median(X, axis=0), ROUNDING * np.abs(X).max(0)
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

    model = LDA(centre, means, np.bincount(y, minlength=n_classes) / n, S, _pseudo_inverse(S))
    for earlier, later in itertools.combinations(present, 2):
        if model.mahalanobis(means[later] - means[earlier]) <= SAME_MEAN:
            model.means[later] = means[earlier]
    return model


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
