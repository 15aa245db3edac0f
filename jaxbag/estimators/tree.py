"""The ``Tree`` estimator."""

from typing import Any

import numpy as np

from jaxbag.core import checks
from jaxbag.core.sample import Sample, TrainingSet
from jaxbag.ensemble import batches
from jaxbag.ensemble.combine import Ensemble
from jaxbag.ensemble.predict import only_model
from jaxbag.estimators.base import SingleEstimator
from jaxbag.learners.tree import DEEPEST, LARGEST_LEAF, DecisionTree
from jaxbag.learners.tree.heap import leaf_on_host
from jaxbag.numerics.classes import TIE


class Tree(SingleEstimator):
    """A classification tree: CART with Gini's impurity, and exact splits at midpoints.

    Args:
        max_depth: From 1, a stump, to 16.
        min_samples_leaf: The fewest rows in a leaf. A row counts by its weight or draws.
        max_memory: The budget, in bytes or as ``"2 GiB"``. None is 3/4 of the machine's memory.

    Attributes:
        classes_: The labels, sorted.
        split_features_: The feature that each node tests, or −1 if it does not split. The root is
            node 0, and node i has the children 2i + 1 and 2i + 2.
        split_thresholds_: Rows above this go to the second child. NaN if a node does not split.
        depth_: The most splits above any leaf.
        n_leaves_: The number of leaves.

    Examples:
        >>> from jaxbag import Tree, datasets
        >>> X, y, X_test, y_test = datasets.ripley()
        >>> tree = Tree().fit(X, y)
        >>> tree.depth_, tree.n_leaves_
        (4, 11)
        >>> tree.score(X_test, y_test)
        0.902
    """

    def __init__(
        self,
        max_depth: int = 4,
        min_samples_leaf: int = 1,
        *,
        max_memory: float | str | None = None,
    ) -> None:
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.max_memory = max_memory

    def learner(self, data: TrainingSet) -> DecisionTree:
        """The ``DecisionTree`` with these settings."""
        return DecisionTree(
            checks.check_integer("max_depth", self.max_depth, 1, DEEPEST),
            checks.check_integer("min_samples_leaf", self.min_samples_leaf, 1, LARGEST_LEAF),
        )

    def predict(self, X: Any) -> np.ndarray:
        """The commonest class in each row's leaf. A tie goes to the first in ``classes_``.

        Args:
            X: The (n, d) rows to classify.

        Returns:
            n labels.
        """
        self._fitted()
        return self.classes_.take(self._by_leaf(self._leaf_classes, X)[:, 0])

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithms of the class shares in each row's leaf.

        Args:
            X: The (n, d) rows to classify.

        Returns:
            An (n, K) array, with −∞ for a class that the leaf lacks.
        """
        self._fitted()
        return self._by_leaf(self._leaf_shares, X)

    def _by_leaf(self, table: np.ndarray, X: Any) -> np.ndarray:
        model = only_model(self._ensemble)

        def look_up(rows: np.ndarray) -> np.ndarray:
            return table.take(leaf_on_host(model, rows, self.depth_), axis=0)

        return batches.in_numpy(look_up, self._rows(X), table.shape[1], table.dtype)

    def _describe(self, ensemble: Ensemble, sample: Sample) -> None:
        model, nodes = only_model(ensemble), slice(1, 2 ** int(self.max_depth))
        splits = np.asarray(model.thresholds[nodes] < np.inf)
        self.split_features_ = np.where(splits, model.features[nodes], -1)
        self.split_thresholds_ = np.where(splits, model.thresholds[nodes], np.nan)
        self.depth_ = int(np.flatnonzero(splits).max(initial=-1) + 1).bit_length()
        self.n_leaves_ = int(splits.sum()) + 1
        shares = np.asarray(model.log_shares).T
        best = shares.max(1, keepdims=True)
        self._leaf_shares = np.where(shares >= best - TIE, best, shares)
        self._leaf_classes = self._leaf_shares.argmax(1, keepdims=True)
