"""A Numba kernel written for this one problem: two features, two classes, no member ever fails."""

import numba
import numpy as np

from benchmarks.data import MEMBERS, ROWS, X, X_test, y, y_test

GAPS = np.minimum(X_test - X.min(0), X.max(0) - X_test).clip(0)
TRAIN = np.column_stack([X, y])
TEST = np.vstack([X_test.T, GAPS.T, y_test]).copy(order="C")


@numba.njit(fastmath=True, error_model="numpy")
def _member(train, rows):
    """The member's line, that line scaled to Mahalanobis distance, and 1 / sd of each feature."""
    ones = u = v = u1 = v1 = uu = uv = vv = 0.0
    for row in rows:
        a, b, label = train[row, 0], train[row, 1], train[row, 2]
        ones += label
        u, v, u1, v1 = u + a, v + b, u1 + label * a, v1 + label * b
        uu, uv, vv = uu + a * a, uv + a * b, vv + b * b
    zeros, freedom = len(rows) - ones, len(rows) - 2
    u0, v0 = u - u1, v - v1
    uu = (uu - u1 * u1 / ones - u0 * u0 / zeros) / freedom
    uv = (uv - u1 * v1 / ones - u0 * v0 / zeros) / freedom
    vv = (vv - v1 * v1 / ones - v0 * v0 / zeros) / freedom
    u0, v0, u1, v1 = u0 / zeros, v0 / zeros, u1 / ones, v1 / ones
    determinant = uu * vv - uv * uv
    slope_u = (vv * (u1 - u0) - uv * (v1 - v0)) / determinant
    slope_v = (uu * (v1 - v0) - uv * (u1 - u0)) / determinant
    offset = np.log(ones / zeros) - 0.5 * (slope_u * (u0 + u1) + slope_v * (v0 + v1))
    scale = 1 / np.sqrt(slope_u * (u1 - u0) + slope_v * (v1 - v0))
    return slope_u, slope_v, offset, scale, 1 / np.sqrt(uu), 1 / np.sqrt(vv)


@numba.njit(fastmath=True, error_model="numpy")
def _errors(train, test, indices):
    us, vs, gaps_u, gaps_v, truth = test[0], test[1], test[2], test[3], test[4]
    n = len(truth)
    votes, weighted = np.zeros(n), np.zeros(n)
    mean_u = mean_v = mean_offset = 0.0
    for member in range(len(indices)):
        slope_u, slope_v, offset, scale, per_u, per_v = _member(train, indices[member])
        mean_u, mean_v, mean_offset = mean_u + slope_u, mean_v + slope_v, mean_offset + offset
        slope_u, slope_v, offset = slope_u * scale, slope_v * scale, offset * scale
        for i in range(n):
            signed = offset + slope_u * us[i] + slope_v * vs[i]
            cap = min(per_u * gaps_u[i], per_v * gaps_v[i])
            votes[i] += 1.0 if signed > 0 else -1.0
            weighted[i] += min(max(signed, -cap), cap)
    vote = average = distance = 0
    for i in range(n):
        second = truth[i] > 0
        vote += (votes[i] > 0) != second
        average += (mean_offset + mean_u * us[i] + mean_v * vs[i] > 0) != second
        distance += ((votes[i] if weighted[i] == 0 else weighted[i]) > 0) != second
    return vote / n, average / n, distance / n


@numba.njit(parallel=True, fastmath=True)
def _study(train, test, repetitions):
    errors = np.empty((repetitions, 3))
    for repetition in numba.prange(repetitions):
        indices = np.empty((MEMBERS, ROWS), np.uint32)
        rows = indices.reshape(-1)
        for draw in range(0, len(rows), 2):
            # One random number has bits enough for two rows.
            scaled = len(train) * np.random.random()  # noqa: NPY002
            rows[draw] = np.uint32(scaled)
            rows[draw + 1] = np.uint32(len(train) * (scaled - np.floor(scaled)))
        errors[repetition] = _errors(train, test, indices)
    return errors


def errors_for(indices):
    """The errors of the vote, the average and the distance rule, for one (B, m) array of rows."""
    return _errors(TRAIN, TEST, indices.astype(np.uint32))


def run(repetitions):
    return _study(TRAIN, TEST, repetitions)
