"""CART by trying every split, and the distance to its boundary by trying every leaf."""

import itertools
from dataclasses import dataclass
from fractions import Fraction
from typing import ClassVar, NamedTuple

import numpy as np

from jaxbag.reference.covariance import ROUNDING, TrainingSet, describe
from jaxbag.reference.lda import first_best

LEAN = 1e-10


class Leaf(NamedTuple):
    """The rows with low < z ≤ high."""

    low: np.ndarray
    high: np.ndarray
    shares: np.ndarray


@dataclass
class Tree:
    """A fitted tree, as the list of its leaves.

    ``fit_tree`` makes it. Its methods take one row.

    Examples:
        >>> from jaxbag import datasets, reference
        >>> X, y, X_test, y_test = datasets.ripley()
        >>> model = reference.fit_tree(X, y, 2, max_depth=1)
        >>> model.classify(X_test[0]), model.leaves[0].shares.round(2)
        (0, array([0.85, 0.15]))
    """

    leaves: list[Leaf]
    counts: np.ndarray
    whole: TrainingSet
    metric: ClassVar[str] = "manhattan"

    def scores(self, z: np.ndarray) -> np.ndarray:
        leaf = next(leaf for leaf in self.leaves if np.all((leaf.low < z) & (z <= leaf.high)))
        with np.errstate(divide="ignore"):
            return np.log(leaf.shares)

    def classify(self, z: np.ndarray) -> int:
        return first_best(self.scores(z))

    def distance_to_boundary(self, z: np.ndarray, metric: str) -> float:
        """How far z must move to be classified otherwise: ∞ if it cannot be."""
        chosen, order = self.classify(z), {"manhattan": 1, "euclidean": 2}[metric]
        others = [leaf for leaf in self.leaves if leaf.shares.argmax() != chosen]
        gaps = (z.clip(leaf.low, leaf.high) - z for leaf in others)
        return min((float(np.linalg.norm(gap, order)) for gap in gaps), default=np.inf)


def fit_tree(
    X: np.ndarray, y: np.ndarray, n_classes: int, max_depth: int = 4, min_samples_leaf: int = 1
) -> Tree:
    """The tree of a sample. Any sample has one.

    Args:
        X: The (n, d) rows.
        y: Their class numbers.
        n_classes: K, which counts the classes that the sample lacks too.
        max_depth: The most splits above any leaf.
        min_samples_leaf: The fewest rows in a leaf.

    Returns:
        The tree.

    Examples:
        >>> from jaxbag import datasets, reference
        >>> X, y, X_test, y_test = datasets.ripley()
        >>> len(reference.fit_tree(X, y, n_classes=2).leaves)
        11
    """

    def leaves(rows: np.ndarray, low: np.ndarray, high: np.ndarray, depth: int) -> list[Leaf]:
        split = _best_split(X[rows], y[rows], min_samples_leaf) if depth < max_depth else None
        if split is None:
            return [Leaf(low, high, np.bincount(y[rows], minlength=n_classes) / len(rows))]
        j, threshold = split
        left, here = X[rows, j] <= threshold, np.arange(len(low)) == j
        return [
            *leaves(rows[left], low, np.where(here, threshold, high), depth + 1),
            *leaves(rows[~left], np.where(here, threshold, low), high, depth + 1),
        ]

    far = np.full(X.shape[1], np.inf)
    counts = np.bincount(y, minlength=n_classes)
    return Tree(leaves(np.arange(len(y)), -far, far, 0), counts, describe(X, y))


def _best_split(X: np.ndarray, y: np.ndarray, least: int) -> tuple[int, float] | None:
    """The feature and threshold with the least impurity. A tie goes to the first and lowest."""
    best, found = None, None
    for j in range(X.shape[1] if len(np.unique(y)) > 1 else 0):
        values = np.unique(X[:, j])
        for low, high in itertools.pairwise(values):
            left, size = X[:, j] <= low, max(abs(low), abs(high))
            if high - low <= ROUNDING * size or min(left.sum(), (~left).sum()) < least:
                continue
            impurity = _impurity(y[left]) + _impurity(y[~left])
            if best is None or impurity < best:
                lean = max(LEAN * (high - low), ROUNDING / 4 * size)
                best, found = impurity, (j, (low + high) / 2 + lean)
    return found


def _impurity(y: np.ndarray) -> Fraction:
    """Gini's, times the number of rows."""
    return len(y) - Fraction(int(np.sum(np.bincount(y) ** 2)), len(y))
