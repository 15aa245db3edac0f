"""The data, as every contestant gets it."""

from typing import NamedTuple

import numpy as np

from jaxbag import datasets

X, y, X_test, y_test = datasets.ripley()
MEMBERS, ROWS = 50, 75
RULES = ("vote", "average", "distance")
"""With those two, the chapter's study."""


class Table(NamedTuple):
    """Overlapping, correlated Gaussian classes."""

    n: int
    d: int
    K: int = 2
    collinear: bool = False
    """Whether four features are the levels of one factor."""

    def __str__(self):
        extras = f", K = {self.K}" * (self.K > 2) + ", collinear" * self.collinear
        return f"{self.n:,} × {self.d:,}{extras}"

    def draw(self, n_test):
        """Training rows and classes, then test rows and classes."""
        n, d = self.n + n_test, self.d
        rng, classes = np.random.default_rng(0), np.arange(n) % self.K
        rows = rng.normal(size=(n, d))
        rows += rng.normal(size=(n, 1)) / 2
        rows += (2 * rng.normal(size=(self.K, d)) / d**0.5)[classes]
        if self.collinear:
            rows[:, :4] = np.eye(4)[rng.integers(4, size=n)]
        return rows[: self.n], classes[: self.n], rows[self.n :], classes[self.n :]
