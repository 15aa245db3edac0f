"""NumPy, batched over the members, with one process on each core."""

import numpy as np

from benchmarks.data import MEMBERS, ROWS, X, X_test, y, y_test
from benchmarks.timing import spread

LINES = np.column_stack([y, X, X * y[:, None], X**2, X[:, 0] * X[:, 1]]).T.copy()
QUERIES = np.vstack([X_test.T, np.ones(len(X_test))])
GAPS = np.minimum(X_test - X.min(0), X.max(0) - X_test).clip(0).T.copy()


def errors_for(indices):
    """The errors of the vote, the average and the distance rule, for one (B, m) array of rows."""
    m, sums = indices.shape[1], LINES.take(indices, axis=1).sum(2)
    ones, zeros = sums[0], m - sums[0]
    mean1, mean0 = sums[3:5] / ones, (sums[1:3] - sums[3:5]) / zeros
    variances = (sums[5:7] - ones * mean1**2 - zeros * mean0**2) / (m - 2)
    covariance = (sums[7] - ones * mean1.prod(0) - zeros * mean0.prod(0)) / (m - 2)
    gap = mean1 - mean0
    slopes = (variances[::-1] * gap - covariance * gap[::-1]) / (variances.prod(0) - covariance**2)
    lines = np.vstack([slopes, np.log(ones / zeros) - (slopes * (mean0 + mean1)).sum(0) / 2])

    signed = (lines / np.sqrt((slopes * gap).sum(0))).T @ QUERIES
    votes = 2 * (signed > 0).sum(0) - len(indices)
    per_sd = variances**-0.5
    caps = np.outer(per_sd[0], GAPS[0])
    np.minimum(caps, np.outer(per_sd[1], GAPS[1]), out=caps)
    np.minimum(signed, caps, out=signed)
    weighted = np.maximum(signed, np.negative(caps, out=caps), out=signed).sum(0)
    leads = votes, lines.sum(1) @ QUERIES, np.where(weighted != 0, weighted, votes)
    return [np.mean((lead > 0) != y_test) for lead in leads]


def some(seed, count):
    rng = np.random.default_rng(seed)
    return [errors_for(rng.integers(len(X), size=(MEMBERS, ROWS))) for _ in range(count)]


def run(repetitions):
    return spread(some, repetitions)
