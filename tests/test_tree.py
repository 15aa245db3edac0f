"""Trees against scikit-learn's, and against the reference."""

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from jaxbag import Bagging, Tree
from tests.problems import COMBINATIONS, assert_equals_twin, column, gaussian, resamples

VOTE, POSTERIOR, MANHATTAN, EUCLIDEAN = (COMBINATIONS[i] for i in (0, 2, 4, 5))


@pytest.mark.parametrize(("n_classes", "depth", "least"), [(2, 1, 1), (3, 4, 9), (7, 10, 4)])
@pytest.mark.slow
def test_trees_match_scikit_learns_where_no_splits_tie(n_classes, depth, least):
    X, y, Z, _ = gaussian(1000, 3, n_classes, n_test=1000)
    X, Z = np.float32(X), np.float32(Z)  # all that scikit-learn keeps
    ours, compared = Tree(depth, least).fit(X, y), 0
    theirs = DecisionTreeClassifier(max_depth=depth, min_samples_leaf=least, random_state=0)
    nodes, own_rows = theirs.fit(X, y).tree_, theirs.decision_path(X).toarray().T > 0

    def impurity(rows, feature, threshold):
        sides = (np.bincount(y[rows & ((X[:, feature] > threshold) == side)]) for side in (0, 1))
        return sum(counts.sum() - counts @ counts / counts.sum() for counts in sides)

    def leaves_alike(node, place):
        """Their leaves below this node to which our splits are the same. Others must tie."""
        nonlocal compared
        if nodes.feature[node] < 0:
            assert place >= len(ours.split_features_) or ours.split_features_[place] == -1
            return [node]
        mine = ours.split_features_[place], ours.split_thresholds_[place]
        split = nodes.feature[node], nodes.threshold[node]
        assert impurity(own_rows[node], *mine) == pytest.approx(impurity(own_rows[node], *split))
        if mine != pytest.approx(split):
            return []
        compared += 1
        children = nodes.children_left[node], nodes.children_right[node]
        return [
            leaf
            for i, child in enumerate(children)
            for leaf in leaves_alike(child, 2 * place + 1 + i)
        ]

    rows = Z[np.isin(theirs.apply(Z), leaves_alike(0, 0))]
    assert compared > 0.7 * (theirs.get_n_leaves() - 1)
    np.testing.assert_allclose(ours.predict_proba(rows), theirs.predict_proba(rows), atol=1e-12)
    assert ours.depth_ == depth


@pytest.mark.parametrize(
    ("learner", "shape", "m", "features", "combinations"),
    [
        pytest.param(Tree(), (90, 2, 2), 60, 1.0, [VOTE, POSTERIOR, MANHATTAN], id="two classes"),
        pytest.param(Tree(1), (90, 2, 2), 60, 1.0, [MANHATTAN], id="stumps"),
        pytest.param(Tree(9, 2), (70, 9, 11), 70, 5, [POSTERIOR, EUCLIDEAN], id="deep, subsets"),
        pytest.param(Tree(3), (2100, 37, 2), 20, 1.0, [POSTERIOR], id="sparse, features in tiles"),
    ],
)
def test_bags_equal_the_reference(learner, shape, m, features, combinations, paths):
    X, y, Z, _ = gaussian(*shape)
    # With few values, splits tie, and test rows lie on thresholds.
    for rows, queries in (X, Z), (np.round(X) / 10, np.round(Z) / 10):
        indices = resamples(len(X), 7, m)
        assert_equals_twin(learner, rows, y, queries, indices, combinations, max_features=features)
    paths.assert_took(
        "running sums by class" if shape[2] <= 4 else "running sums by row",
        "shared order" if 8 * m >= shape[0] else "no shared order",
    )


@pytest.mark.slow
def test_a_resample_with_more_distinct_rows_than_a_bootstrap_has():
    X, y, Z, _ = gaussian(250, 2, 2)
    assert_equals_twin(
        Tree(), X, y, Z, np.array([np.arange(250), np.arange(250) // 2]), [POSTERIOR]
    )


def test_a_split_that_gains_nothing_may_open_the_way():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    tree = Tree(2).fit(X, y)
    assert (tree.score(X, y), tree.n_leaves_, tree.split_features_.tolist()) == (1, 4, [0, 1, 1])


def test_values_far_below_the_others_stay_apart():
    X, y = np.c_[column(1e-30, 2e-30, 3e-30, 4e-30, 5, 6), np.zeros(6)], [0, 0, 1, 1, 0, 0]
    assert Tree().fit(X, y).score(X, y) == 1


def test_fractional_weights_match_scikit_learns():
    for n_classes, depth in (3, 3), (7, 8):
        X, y, _, _ = gaussian(1000, 3, n_classes)
        X, weights = np.float32(X), 1 + np.random.default_rng(0).exponential(size=1000)
        theirs = DecisionTreeClassifier(max_depth=depth).fit(X, y, weights).predict_proba(X)
        np.testing.assert_allclose(
            Tree(depth).fit(X, y, weights).predict_proba(X), theirs, atol=1e-9
        )


@pytest.mark.parametrize(
    ("bag", "message"),
    [
        (Bagging(Tree(), rule="average"), "Choose from 'vote', 'posterior', 'distance'"),
        (Bagging(Tree(), metric="mahalanobis"), "Choose from 'manhattan', 'euclidean'"),
        (Tree(None), "max_depth must be an integer from 1 to 16"),
        (Tree(17), "max_depth must be an integer from 1 to 16"),
        (Tree(min_samples_leaf=0.1), "min_samples_leaf must be an integer"),
    ],
)
def test_what_cannot_work_is_refused_with_what_would(kernels, ripley, bag, message):
    with pytest.raises(ValueError, match=message):
        bag.fit(*ripley[:2])
    assert not kernels


@pytest.mark.parametrize("depth", [1, 3, 7])
@pytest.mark.slow
def test_a_single_tree_walks_on_the_host_as_a_member_does_in_the_kernel(depth):
    X, y, Z, _ = gaussian(200, 3, 3, n_test=70_000)
    X, Z = np.rint(X), np.asfortranarray(Z, np.int16)
    single = Tree(depth).fit(X, y)
    member = Bagging(Tree(depth), rule="posterior").fit(X, y, indices=[range(200)])
    np.testing.assert_allclose(single.predict_proba(Z), member.predict_proba(Z), atol=1e-15)
    np.testing.assert_array_equal(single.predict(Z), member.predict(Z))
