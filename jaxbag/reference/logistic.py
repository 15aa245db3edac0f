"""Logistic regression by Newton's method, with coordinate descent inside it for the lasso."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.linalg import null_space

from jaxbag.reference.covariance import VARIANCE_FLOOR, Pooled, TrainingSet
from jaxbag.reference.lda import SAME_MEAN, first_best, fit_lda

SEPARATED_LOSS = 1e-6
DAMPING = 1e-14
"""Each parameter's curvature is raised by this share, since some directions have none."""


@dataclass
class Logistic:
    """A fitted model: score_k(z) = coef_k · (z − centre) + intercept_k.

    ``fit_logistic`` makes it. Its methods take one row.

    Examples:
        >>> from jaxbag import datasets, reference
        >>> X, y, X_test, y_test = datasets.ripley()
        >>> model = reference.fit_logistic(X, y, 2)
        >>> model.classify(X_test[0]), model.scores(X_test[0]).round(2)
        (0, array([ 0.  , -2.93]))
    """

    centre: np.ndarray
    coef: np.ndarray
    intercept: np.ndarray
    counts: np.ndarray
    pooled: Pooled
    rows: np.ndarray
    residuals: np.ndarray
    """The sample's rows, and those about their class means."""
    separated: bool
    whole: TrainingSet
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
            if np.abs(w) @ self.pooled.units(self.whole) > SAME_MEAN:
                norms = {"manhattan": np.abs(w).max(), "euclidean": np.sqrt(w @ w)}
                norm = self._mahalanobis_norm(w) if metric == "mahalanobis" else norms[metric]
                nearest = min(nearest, abs(scores[c] - scores[k]) / norm)
        return nearest

    def _mahalanobis_norm(self, w: np.ndarray) -> float:
        """√(w′Sw) or, where separation leaves the scores no spread, as if S were diagonal."""
        by_feature = (w * self.pooled.units(self.whole)) ** 2
        within = np.sum((self.residuals @ w) ** 2) / np.sum(self.counts[self.counts > 0] - 1)
        within += by_feature[self.pooled.floored].sum()
        has_spread = within > VARIANCE_FLOOR * np.var(self.rows @ w)
        return np.sqrt(within if has_spread else by_feature.sum())


def fit_logistic(
    X: np.ndarray, y: np.ndarray, n_classes: int, ridge: float = 0.0, lasso: float = 0.0
) -> Logistic | None:
    """The model of a sample, or None: for one class, or no more rows than classes.

    Args:
        X: The (n, d) rows.
        y: Their class numbers.
        n_classes: K, which counts the classes that the sample lacks too.
        ridge: The weight of Σβ².
        lasso: The weight of Σ|β|.

    Returns:
        The model, or None.

    Examples:
        >>> from jaxbag import datasets, reference
        >>> X, y, X_test, y_test = datasets.ripley()
        >>> reference.fit_logistic(X, y, n_classes=2).coef[1].round(2)
        array([ 2.07, 12.  ])
    """
    lda = fit_lda(X, y, n_classes)
    if lda is None:
        return None
    # About the median, which stays with the bulk of the rows beside an outlier.
    X, present = X - lda.centre, np.flatnonzero(lda.counts)
    varies = lda.pooled.units(lda.whole) > 0
    units = X[:, varies].std(0)
    design = np.column_stack([X[:, varies] / units, np.ones(len(X))])
    # Of two classes, the first keeps a score of 0.
    moving = present[1:] if n_classes == 2 else present
    per_unit = np.tile(np.append(1 / units, 0), len(moving))
    lines, separated = _minimise(
        design, y[:, None] == present, len(moving), ridge * per_unit**2, lasso * per_unit
    )
    coef, intercept = np.zeros((n_classes, X.shape[1])), np.where(lda.counts, 0, -np.inf)
    coef[np.ix_(moving, varies)], intercept[moving] = lines[:, :-1] / units, lines[:, -1]
    residuals = X - lda.means[y]
    return Logistic(
        lda.centre, coef, intercept, lda.counts, lda.pooled, X, residuals, separated, lda.whole
    )


def _minimise(
    design: np.ndarray, own: np.ndarray, n_lines: int, ridge: np.ndarray, lasso: np.ndarray
) -> tuple[np.ndarray, bool]:
    """The lines of the last ``n_lines`` classes, and whether the classes are separated."""
    plain, fixed = not (ridge.any() or lasso.any()), own.shape[1] - n_lines
    # An outlier's gain falls only by 1/e a step, and hides that of the others until it is gone.
    sizes = [np.abs(column[column != 0]) for column in design.T]
    reach = max(own_sizes.max() / np.median(own_sizes) for own_sizes in sizes)

    def log_shares(theta: np.ndarray) -> np.ndarray:
        scores = np.pad(design @ theta.reshape(n_lines, -1).T, [(0, 0), (fixed, 0)])
        scores -= scores.max(1, keepdims=True)
        return scores - np.logaddexp.reduce(scores, axis=1, keepdims=True)

    def objective(theta: np.ndarray) -> float:
        return -log_shares(theta)[own].sum() + ridge @ theta**2 + lasso @ np.abs(theta)

    start, log_counts = np.zeros((n_lines, design.shape[1])), np.log(own.sum(0))
    start[:, -1] = log_counts[fixed:] - fixed * log_counts[0]
    theta, promise = start.ravel(), np.inf
    for _ in range(1000):
        logarithms = log_shares(theta)[:, fixed:]
        p, rest = np.exp(logarithms), -np.expm1(logarithms)  # 1 − p would lose the digits
        gradient = (np.where(own[:, fixed:], -rest, p).T @ design).ravel() + 2 * ridge * theta
        curvatures = p[:, :, None] * np.where(np.eye(n_lines), rest[:, None], -p[:, None])
        hessian = np.einsum("nkl,ni,nj->kilj", curvatures, design, design, optimize=True)
        hessian = hessian.reshape(len(theta), -1) + np.diag(2 * ridge)
        if lasso.any():
            step = _lasso_step(theta, gradient, hessian, lasso)
        else:
            step = -_solve(hessian, gradient)
        if plain:
            step = _shortest(design, step.reshape(n_lines, -1), fixed).ravel()
        value, before, promise = objective(theta), promise, abs(step @ hessian @ step)
        # Toward a maximum, the gain that a step promises falls far faster than this.
        slow = promise > before / 10
        converged = promise <= (1e-12 if plain else 1e-20) * value
        converged &= not slow or promise * reach <= 1e-4 * value
        if plain and (value <= SEPARATED_LOSS or (converged and slow)):
            return theta.reshape(n_lines, -1), True
        while objective(theta + step) > value * (1 + 1e-9):
            step /= 2
        theta = theta + step
        if converged:
            break
    return theta.reshape(n_lines, -1), False


def _solve(matrix: np.ndarray, target: np.ndarray) -> np.ndarray:
    """A solution, with each parameter in units of its own curvature, which outliers set apart."""
    curvatures = np.diag(matrix)
    scales = np.divide(1, np.sqrt(curvatures), out=np.zeros(len(target)), where=curvatures > 0)
    damped = matrix * np.outer(scales, scales) + DAMPING * len(target) * np.eye(len(target))
    return scales * np.linalg.solve(damped, scales * target)


def _shortest(design: np.ndarray, lines: np.ndarray, fixed: int) -> np.ndarray:
    """Of the lines that give the same probabilities, those with the shortest slopes."""
    means = design[:, :-1].mean(0)
    centred = design[:, :-1] - means
    redundant = null_space(centred, 1e-12)
    idle = lines[:, :-1] @ redundant @ redundant.T
    lines = lines - np.column_stack([idle, -idle @ means])
    return lines if fixed else lines - lines.mean(0)


def _lasso_step(
    start: np.ndarray, gradient: np.ndarray, hessian: np.ndarray, lasso: np.ndarray
) -> np.ndarray:
    """Toward the minimum of the quadratic approximation at ``start``, plus the lasso."""
    theta = start.copy()
    for _ in range(30):
        for j in np.flatnonzero(np.diag(hessian)):
            pull = hessian[j, j] * theta[j] - gradient[j] - hessian[j] @ (theta - start)
            theta[j] = np.sign(pull) * max(abs(pull) - lasso[j], 0) / hessian[j, j]
    # Coordinate descent finds the zeros, but crawls where the others are strongly coupled.
    while True:
        free, move = theta != 0, np.zeros_like(theta)
        slopes = gradient + hessian @ (theta - start) + lasso * np.sign(theta)
        move[free] = -_solve(hessian[np.ix_(free, free)], slopes[free])
        crosses = (lasso > 0) & (theta * (theta + move) < 0)
        if not crosses.any():
            return theta + move - start
        first = np.flatnonzero(crosses)[np.argmin(-theta[crosses] / move[crosses])]
        theta -= move * theta[first] / move[first]
        theta[first] = 0
