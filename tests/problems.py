"""Seeded data for tests."""

import numpy as np

COMBINATIONS = [
    ("vote", None),
    ("average", None),
    ("posterior", None),
    ("distance", "mahalanobis"),
    ("distance", "manhattan"),
    ("distance", "euclidean"),
]
RULES = "vote", "average", "posterior", "distance"
A = np.array([[0.0], [1], [2], [4], [5], [6]]), np.array([0, 0, 0, 1, 1, 1])


def gaussian(n, d, n_classes, seed=0, n_test=40):
    """Correlated, overlapping classes in unequal units, with test rows in and out of their box."""
    rng = np.random.default_rng(seed)
    mixing = (np.eye(d) + 0.3 * rng.normal(size=(d, d)) / np.sqrt(d)) * rng.uniform(0.2, 5, d)
    means = 1.5 * rng.normal(size=(n_classes, d)) / np.sqrt(d)
    y = rng.permutation(np.arange(n + n_test) % n_classes)
    X = (means[y] + rng.normal(size=(n + n_test, d))) @ mixing
    X[n:] *= np.linspace(0.2, 2, n_test)[:, None]
    return X[:n] + 3, y[:n], X[n:] + 3, y[n:]


def resamples(n, n_members, m, seed=0):
    return np.random.default_rng(seed).integers(n, size=(n_members, m))
