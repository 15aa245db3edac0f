"""The chapter's study and the simulated data, as every contestant gets them."""

import os

import numpy as np

from jaxbag import datasets

MEMBERS, ROWS = 50, 75
RULES = ("vote", "average", "distance")
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
X, y, X_test, y_test = datasets.ripley()


def correlated_classes(n, d, n_classes, one_hot=False):
    """Overlapping Gaussian classes. With ``one_hot``, four features are the levels of a factor."""
    rng, classes = np.random.default_rng(0), np.arange(n) % n_classes
    rows = rng.normal(size=(n, d))
    rows += rng.normal(size=(n, 1)) / 2
    rows += (2 * rng.normal(size=(n_classes, d)) / d**0.5)[classes]
    if one_hot:
        rows[:, :4] = np.eye(4)[rng.integers(4, size=n)]
    return rows, classes
