"""Inverting a pooled covariance that may be singular, and the units of distance that it gives."""

from typing import NamedTuple

import numpy as np

RANK_TOLERANCE = 1e-8
THINNEST = 1e-11
VARIANCE_FLOOR = 1e-8
FLOORS_APART = 1e5
ROUNDING = 4 * np.finfo(float).eps
LEAST_SHRINKAGE = 1e-12


class TrainingSet(NamedTuple):
    """What a member knows of all the rows that its resample was drawn from."""

    spread: np.ndarray
    """Each feature's pooled standard deviation or, if it has none, its overall one."""
    has_edge: np.ndarray
    """Whether each feature takes more than two values."""


class Pooled(NamedTuple):
    """A pooled covariance S, after shrinkage. Directions are in rows."""

    whitening: np.ndarray
    """Takes rows to coordinates in which S, with its floors, is the identity."""
    fixed: np.ndarray
    """Which of those coordinates have a floor."""
    steps: np.ndarray
    """For each other coordinate, and each combination with a floor, a step of length 1."""
    variances: np.ndarray
    """Each feature's own, and 0 if it has no spread."""
    floored: np.ndarray
    """Whether each feature separates classes without any spread."""

    def units(self, whole: TrainingSet) -> np.ndarray:
        """Each feature's standard deviation, with the training set's in the place of a floor."""
        return np.where(self.floored, whole.spread, np.sqrt(self.variances))

    def metric(self, whole: TrainingSet) -> np.ndarray:
        """Steps of length 1 that span the Mahalanobis metric, whose covariance is steps′ steps."""
        return np.vstack([self.steps, np.diag(whole.spread)[self.floored]])


def class_means(X: np.ndarray, y: np.ndarray, n_classes: int) -> np.ndarray:
    """E3, exact where all rows of a class are equal. An absent class has 0."""
    means = np.zeros((n_classes, X.shape[1]))
    for k in np.unique(y):
        rows = X[y == k]
        means[k] = rows[0] + (rows - rows[0]).mean(0)
    return means


def describe(X: np.ndarray, y: np.ndarray) -> TrainingSet:
    """The rows as a training set."""
    noise, centred = ROUNDING * np.abs(X).max(0), X - np.median(X, axis=0)
    squares = np.sum((centred - class_means(centred, y, y.max() + 1)[y]) ** 2, axis=0)
    within = np.sqrt(squares / max(len(y) - len(np.unique(y)), 1))
    inner = (X.min(0) + noise < X) & (X.max(0) - noise > X)
    return TrainingSet(np.where(within > noise, within, centred.std(0)), inner.any(0))


def pool(
    X: np.ndarray,
    y: np.ndarray,
    residuals: np.ndarray,
    means: np.ndarray,
    divisor: int,
    gamma: float,
) -> Pooled:
    """E4, from residuals that are exactly 0 in the features without spread."""
    variances = np.sum(residuals**2, axis=0) / divisor
    varies, gaps = variances > 0, means[y] - means[y].mean(0)
    sd, to_varying = np.sqrt(variances[varies]), np.eye(len(varies))[varies]
    # The singular values of the rows have twice the digits of the covariance's eigenvalues.
    rows = np.pad(residuals[:, varies] / sd, [(0, len(sd)), (0, 0)]) / np.sqrt(divisor)
    _, spreads, directions = np.linalg.svd(rows, full_matrices=False)
    spreads = np.sqrt((1 - gamma) * spreads**2 + gamma)

    noise = np.maximum(100 * _last_place(X[:, varies]) / sd, THINNEST)
    real = gamma < LEAST_SHRINKAGE and _has_enough_rows(X, y, len(sd))
    step = np.array([_last_decimal(column) for column in X.T[varies]]) / sd
    step[step >= 1e-3] = 0
    least = np.minimum(noise**2 + step**2 / 4 if real else np.ones(len(sd)), RANK_TOLERANCE)
    kept = (spreads**2 > directions**2 @ least) | (gamma >= LEAST_SHRINKAGE)

    null = directions[~kept] if real else directions[:0]
    null = np.linalg.svd(gaps[:, varies] / sd @ null.T, full_matrices=False)[2] @ null
    places, left = gaps[:, varies] / sd @ null.T, np.sum((rows @ null.T) ** 2, axis=0)
    null_noise = np.sqrt(null**2 @ noise**2 + np.minimum(null**2 @ step**2, 16 * left))
    separates = np.ptp(places, axis=0) > null_noise
    null_floors = np.maximum(_floors(places[:, separates]), null_noise[separates])
    floored = ~varies & (np.ptp(gaps, axis=0) > ROUNDING * np.abs(X).max(0))

    directions = np.vstack([directions[kept], null[separates]])
    whitening = np.vstack(
        [
            directions / np.r_[spreads[kept], null_floors][:, None] / sd @ to_varying,
            np.eye(len(varies))[floored] / _floors(gaps[:, floored])[:, None],
        ]
    )
    lengths = np.r_[spreads[kept], np.ones(separates.sum())]
    steps = directions * lengths[:, None] * sd @ to_varying
    return Pooled(whitening, np.arange(len(whitening)) >= kept.sum(), steps, variances, floored)


def _floors(places: np.ndarray) -> np.ndarray:
    """The spread to give each column, in which the rows differ between classes only."""
    least = np.sqrt(places.shape[1]) * np.ptp(places, axis=0) / FLOORS_APART
    return np.maximum(np.sqrt(VARIANCE_FLOOR) * places.std(0), least)


def _last_place(X: np.ndarray) -> np.ndarray:
    """The unit of each feature's last bit: float32's, for fractions that need just its bits."""
    in_float32 = np.frexp(X)[0] * 2**24
    from_float32 = (in_float32 % 1 == 0).all(0) & (in_float32 % 2 != 0).any(0) & (X % 1 != 0).any(0)
    return np.abs(X).max(0) * np.where(from_float32, 2.0**-23, 2.0**-52)


def _last_decimal(values: np.ndarray) -> float:
    """The unit of the largest value's last digit, if all can be written with up to 13."""
    largest = np.abs(values).max()
    for decimals in range(13):
        if all(abs(float(f"{x:.{decimals}e}") - x) <= 2 * ROUNDING * largest for x in values):
            return 10.0 ** (int(f"{largest:.{decimals}e}".partition("e")[2]) - decimals)
    return 0.0


def _has_enough_rows(X: np.ndarray, y: np.ndarray, d: int) -> bool:
    """Whether n − K ≥ d, where copies of a row count once unless the rows are categories."""
    distinct = len(np.unique(np.column_stack([X, y]), axis=0))
    indicators = sum(len(set(column)) == 2 for column in X.T)
    categories = len(X) >= 4 * distinct and indicators >= min(distinct / 2, d)
    return (len(X) if categories else distinct) - len(np.unique(y)) >= d
