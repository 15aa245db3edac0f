"""Linear discriminant analysis: the chapter's E3 to E5, for any number of classes."""

import itertools
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from jaxbag.reference.covariance import (
    LEAST_SHRINKAGE,
    ROUNDING,
    Pooled,
    TrainingSet,
    class_means,
    describe,
    pool,
)

SAME_MEAN = 1e-10
TIE = 1e-10


@dataclass
class LDA:
    """A fitted model. Means are held relative to ``centre``, so that an offset costs no digits.

    ``fit_lda`` makes it. Its methods take one row.

    Examples:
        >>> from jaxbag import datasets, reference
        >>> X, y, X_test, y_test = datasets.ripley()
        >>> model = reference.fit_lda(X, y, 2)
        >>> model.classify(X_test[0]), model.scores(X_test[0]).round(2)
        (0, array([-0.69, -2.83]))
    """

    centre: np.ndarray
    means: np.ndarray
    counts: np.ndarray
    priors: np.ndarray
    """0 for a class that the sample lacked."""
    pooled: Pooled
    shrinkage: float
    whole: TrainingSet
    metric: ClassVar[str] = "mahalanobis"

    def normal(self, difference: np.ndarray) -> np.ndarray:
        """S⁻¹ times a difference of means."""
        return self.pooled.whitening.T @ (self.pooled.whitening @ difference)

    def scores(self, z: np.ndarray) -> np.ndarray:
        """E5 for each class against the one nearest z: the log posteriors, up to a constant."""
        z, present = z - self.centre, np.flatnonzero(self.priors)
        nearest = min(self.means[present], key=lambda mean: self.mahalanobis(z - mean))
        scores = np.full(len(self.priors), -np.inf)
        for k in present:
            w = self.normal(self.means[k] - nearest)
            scores[k] = w @ (z - (self.means[k] + nearest) / 2) + np.log(self.priors[k])
        return scores

    def mahalanobis(self, difference: np.ndarray) -> float:
        return float(np.linalg.norm(self.pooled.whitening @ difference))

    def classify(self, z: np.ndarray) -> int:
        return first_best(self.scores(z))

    def distance_to_boundary(self, z: np.ndarray, metric: str) -> float:
        """How far z must move to be classified otherwise: ∞ if it cannot be."""
        scores, chosen, nearest = self.scores(z), self.classify(z), np.inf
        for k in np.flatnonzero(self.priors):
            w = self.normal(self.means[chosen] - self.means[k])
            if not w.any():
                continue
            # The distance to a hyperplane divides by the dual norm of its normal vector.
            norm = {
                "mahalanobis": np.linalg.norm(self.pooled.metric(self.whole) @ w),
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
    priors: np.ndarray | str | None = None,
    shrinkage: float | str = 0.0,
    covariance: str = "unbiased",
) -> LDA | None:
    """The model of a sample, or None: for one class, no more rows than classes, or no prior.

    Args:
        X: The (n, d) rows.
        y: Their class numbers.
        n_classes: K, which counts the classes that the sample lacks too.
        priors: Probabilities in the order of the classes, ``"uniform"``, or None for their shares.
        shrinkage: γ from 0 to 1 in (1 − γ) S + γ diag(S), or ``"auto"`` for Ledoit and Wolf's.
        covariance: ``"unbiased"`` divides by n − K, and ``"mle"`` by n.

    Returns:
        The model, or None.

    Examples:
        >>> from jaxbag import datasets, reference
        >>> X, y, X_test, y_test = datasets.ripley()
        >>> model = reference.fit_lda(X, y, n_classes=2)
        >>> (model.centre + model.means).round(2).tolist()
        [[-0.22, 0.33], [0.08, 0.68]]
    """
    n, present, counts = len(X), np.unique(y), np.bincount(y, minlength=n_classes)
    chances = counts if priors is None else 1.0 if isinstance(priors, str) else priors  # "uniform"
    chances = np.where(counts > 0, chances, 0.0)
    if len(present) < 2 or n <= len(present) or not chances.any():
        return None
    centre = np.median(X, axis=0)
    means = class_means(X - centre, y, n_classes)
    divisor = n if covariance == "mle" else n - len(present)

    residuals = X - centre - means[y]
    flat = np.sqrt(np.sum(residuals**2, axis=0) / divisor) <= ROUNDING * np.abs(X).max(0)
    residuals[:, flat] = 0
    gamma = _ledoit_wolf(residuals[:, ~flat]) if isinstance(shrinkage, str) else shrinkage
    pooled = pool(X, y, residuals, means, divisor, gamma)
    model = LDA(centre, means, counts, chances / chances.sum(), pooled, gamma, describe(X, y))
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
