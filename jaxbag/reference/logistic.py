"""Logistic regression by Newton's method, with coordinate descent inside it for the lasso."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from jaxbag.reference.lda import SAME_MEAN, VARIANCE_FLOOR, first_best, fit_lda

SEPARATED_LOSS = 1e-6
RANK_TOLERANCE = 1e-12


@dataclass
class Logistic:
    """A fitted model: score_k(z) = coef_k · (z − centre) + intercept_k."""

    centre: np.ndarray
    coef: np.ndarray
    intercept: np.ndarray
    counts: np.ndarray
    covariance: np.ndarray
    """The pooled one, with floors."""
    norms: np.ndarray
    """√(w′Sw) for each two classes."""
    separated: bool
    metric: ClassVar[str] = "mahalanobis"

    def scores(self, z: np.ndarray) -> np.ndarray:
        return self.coef @ (z - self.centre) + self.intercept

    def classify(self, z: np.ndarray) -> int:
        return first_best(self.scores(z))

    def distance_to_boundary(self, z: np.ndarray, metric: str) -> float:
        """How far z must move to be classified otherwise: ∞ if it cannot be."""
        scores, c, nearest = self.scores(z), self.classify(z), np.inf
        for k in np.flatnonzero(self.counts):
            w = self.coef[c] - self.coef[k]
            if np.abs(w) @ np.sqrt(np.diag(self.covariance)) > SAME_MEAN:
                norms = {"manhattan": np.abs(w).max(), "euclidean": np.sqrt(w @ w)}
                norm = self.norms[c, k] if metric == "mahalanobis" else norms[metric]
                nearest = min(nearest, abs(scores[c] - scores[k]) / norm)
        return nearest


def fit_logistic(
    X: np.ndarray, y: np.ndarray, n_classes: int, ridge: float = 0.0, lasso: float = 0.0
) -> Logistic | None:
    """The model of a sample, or None: for one class, or no more rows than classes."""
    pooled = fit_lda(X, y, n_classes)
    if pooled is None:
        return None
    X, present = X - pooled.centre, np.flatnonzero(pooled.counts)
    varies, mean = np.diag(pooled.covariance) > 0, X.mean(0)
    units = X[:, varies].std(0)
    design = np.column_stack([(X - mean)[:, varies] / units, np.ones(len(X))])
    # Of two classes, the first keeps a score of 0.
    moving = present[1:] if n_classes == 2 else present
    per_unit = np.tile(np.append(1 / units, 0), len(moving))
    lines, separated = _minimise(
        design, y[:, None] == present, len(moving), ridge * per_unit**2, lasso * per_unit
    )
    coef, intercept = np.zeros((n_classes, X.shape[1])), np.where(pooled.counts, 0, -np.inf)
    coef[np.ix_(moving, varies)] = lines[:, :-1] / units
    intercept[moving] = lines[:, -1] - coef[moving] @ mean

    def norm(w: np.ndarray) -> float:
        within = np.sum(((X - pooled.means[y]) @ w) ** 2) / (len(X) - len(present))
        return np.sqrt(max(within, VARIANCE_FLOOR * np.var(X @ w)))

    norms = np.array([[norm(one - other) for other in coef] for one in coef])
    counts, S = pooled.counts, pooled.covariance
    return Logistic(pooled.centre, coef, intercept, counts, S, norms, separated)


def _minimise(
    design: np.ndarray, own: np.ndarray, n_lines: int, ridge: np.ndarray, lasso: np.ndarray
) -> tuple[np.ndarray, bool]:
    """The lines of the last ``n_lines`` classes, and whether the classes are separated."""
    plain, fixed = not (ridge.any() or lasso.any()), own.shape[1] - n_lines

    def log_shares(theta: np.ndarray) -> np.ndarray:
        scores = np.pad(design @ theta.reshape(n_lines, -1).T, [(0, 0), (fixed, 0)])
        return scores - np.logaddexp.reduce(scores, axis=1, keepdims=True)

    def objective(theta: np.ndarray) -> float:
        return -log_shares(theta)[own].sum() + ridge @ theta**2 + lasso @ np.abs(theta)

    start, log_counts = np.zeros((n_lines, design.shape[1])), np.log(own.sum(0))
    start[:, -1] = log_counts[fixed:] - fixed * log_counts[0]
    theta, promise = start.ravel(), np.inf
    for _ in range(1000):
        p = np.exp(log_shares(theta))[:, fixed:]
        gradient = ((p - own[:, fixed:]).T @ design).ravel() + 2 * ridge * theta
        curvatures = p[:, :, None] * (np.eye(n_lines) - p[:, None, :])
        hessian = np.einsum("nkl,ni,nj->kilj", curvatures, design, design, optimize=True)
        hessian = hessian.reshape(len(theta), -1) + np.diag(2 * ridge)
        if lasso.any():
            step = _coordinate_descent(theta, gradient, hessian, lasso) - theta
        else:
            step = -np.linalg.pinv(hessian, RANK_TOLERANCE / 100, hermitian=True) @ gradient
        value, before, promise = objective(theta), promise, step @ hessian @ step
        converged = promise <= (1e-12 if plain else 1e-20) * value
        # Toward a maximum, the gain that a step promises falls far faster than this.
        if plain and (value <= SEPARATED_LOSS or (converged and promise > before / 10)):
            return theta.reshape(n_lines, -1), True
        while objective(theta + step) > value * (1 + 1e-9):
            step /= 2
        theta = theta + step
        if converged:
            break
    return theta.reshape(n_lines, -1), False


def _coordinate_descent(
    start: np.ndarray, gradient: np.ndarray, hessian: np.ndarray, lasso: np.ndarray
) -> np.ndarray:
    """Toward the minimum of the quadratic approximation at ``start``, plus the lasso."""
    theta = start.copy()
    for _ in range(30):
        for j in range(len(theta)):
            pull = hessian[j, j] * theta[j] - gradient[j] - hessian[j] @ (theta - start)
            theta[j] = np.sign(pull) * max(abs(pull) - lasso[j], 0) / hessian[j, j]
    return theta
