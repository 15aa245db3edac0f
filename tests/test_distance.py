"""The weight D_b of E7 against the chapter's own method: a search over a grid."""

import jax
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal

from jaxbag import QDA, Bagging, Tree, functional, reference
from jaxbag.core.domain import Edges
from tests.problems import gaussian, resamples

pytestmark = pytest.mark.slow
STEPS = 601


def exact_distances(estimator, X, y, Z, metric):
    """From each row to the boundary of one model."""
    ensemble = estimator.fit(X, y)._ensemble
    with jax.enable_x64(True):
        return np.asarray(functional.distance_weights(ensemble, Z, metric, None))[0]


def searched(member, Z, low, high, metric, with_edge):
    """The distance to the nearest grid point that differs or lies on the edge, and its error."""
    axes = np.linspace(low, high, STEPS).T
    grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    inverse = member.pooled.whitening.T @ member.pooled.whitening
    to_means = cdist(grid, member.centre + member.means, "mahalanobis", VI=inverse)
    classes = (np.log(member.priors) - to_means**2 / 2).argmax(1)
    on_edge = with_edge & ((grid == low) | (grid == high)).any(1)
    how = {"metric": {"manhattan": "cityblock"}.get(metric, metric)}
    if metric == "mahalanobis":
        how["VI"] = inverse
    nearest = [cdist([z], grid[(classes != member.classify(z)) | on_edge], **how).min() for z in Z]
    cell = (high - low) / (STEPS - 1)
    return np.array(nearest), cdist([[0, 0]], [cell, cell * [1, -1]], **how).max()


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("metric", ["mahalanobis", "manhattan", "euclidean"])
@pytest.mark.parametrize("domain", ["data", None])
def test_weights_match_a_grid_search(float64, n_classes, metric, domain):
    X, y, _, _ = gaussian(80, 2, n_classes, seed=3)
    low, high = X.min(0), X.max(0)
    Z = np.random.default_rng(0).uniform(low, high, (12, 2))
    indices = resamples(80, 2, 50)
    ensemble = functional.fit(functional.LinearDiscriminant(), X, y, indices, n_classes)
    weights = np.asarray(functional.distance_weights(ensemble, Z, metric, domain))
    margin = 0 if domain else 1.5 * (high - low).max()
    for exact, member in zip(weights, reference.fit_members(X, y, indices), strict=True):
        found, error = searched(member, Z, low - margin, high + margin, metric, bool(domain))
        assert error < 0.1 * found.max()
        assert np.all((exact <= found + 1e-12) & (found <= exact + error))


def first_change(member, z, directions, furthest):
    """Along each direction, how far from z the class first changes, by scan and bisection."""

    def differs(lengths):
        return member(z + (lengths[..., None] * directions).reshape(-1, len(z))).reshape(
            lengths.shape
        ) != member(z[None])

    steps = np.linspace(0, furthest, 60)[:, None] * np.ones(len(directions))
    changed = differs(steps)
    high = np.where(changed.any(0), steps[changed.argmax(0), 0], np.inf)
    low, found = (high - furthest / 59).clip(max=furthest), high < np.inf
    high = high.clip(max=furthest)
    for _ in range(25):
        there = differs((low + high) / 2)
        low, high = np.where(there, low, (low + high) / 2), np.where(there, (low + high) / 2, high)
    return np.where(found, high, np.inf)


@pytest.mark.parametrize("d", [2, 3])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_qda_distances_match_a_search_in_every_direction(d, n_classes):
    X, y, Z, _ = gaussian(45, d, n_classes, n_test=6)
    X[y == 0] = X.mean(0) + (X[y == 0] - X.mean(0)) / 2
    Z[0] = X[y == 0].mean(0)  # well inside a closed boundary, where many points are about as near
    gaussians = [
        multivariate_normal(X[y == k].mean(0), np.cov(X[y == k].T)) for k in range(n_classes)
    ]
    S = np.average([one.cov for one in gaussians], axis=0, weights=np.bincount(y) - 1)

    def classify(rows):
        return (
            np.column_stack([g.logpdf(rows) for g in gaussians]) + np.log(np.bincount(y))
        ).argmax(1)

    rng, root = np.random.default_rng(0), np.linalg.cholesky(S)
    for z, exact in zip(Z, exact_distances(QDA(), X, y, Z, "mahalanobis"), strict=True):
        best = np.zeros(d)
        for width in 1, 0.1, 0.01, 0.001:
            directions = best + width * rng.normal(size=(500, d))
            directions /= np.linalg.norm(directions, axis=1, keepdims=True)
            lengths = first_change(classify, z, directions @ root.T, 8)
            best = directions[lengths.argmin()]
        assert exact == pytest.approx(lengths.min(), rel=1e-5)


@pytest.mark.parametrize("d", [2, 3])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_tree_distances_match_a_search_of_every_cell(d, n_classes):
    X, y, Z, _ = gaussian(90, d, n_classes, n_test=20)
    tree = Tree().fit(X, y)
    cuts = [tree.split_thresholds_[tree.split_features_ == j] for j in range(d)]
    for metric, norm in [("manhattan", "cityblock"), ("euclidean", "euclidean")][: 1 + (d == 3)]:
        for z, exact in zip(Z, exact_distances(Tree(), X, y, Z, metric), strict=True):
            # In each feature, the nearest point of another class lies at z's value or beside a cut.
            axes = [
                np.r_[value, cut - 1e-9, cut + 1e-9] for value, cut in zip(z, cuts, strict=True)
            ]
            grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, d)
            others = grid[tree.predict(grid) != tree.predict([z])]
            assert exact == pytest.approx(cdist([z], others, norm).min(), abs=1e-8)


def test_the_vote_decides_on_and_outside_the_edge(ripley):
    X, y, _, _ = ripley
    heights = np.linspace(0.3, 0.7, 300)
    Z = np.array([[x, h] for x in (X[:, 0].min(), X[:, 0].max(), 1.0) for h in heights])
    bag = Bagging(n_estimators=20, max_samples=20, random_state=0).fit(X, y)
    votes = bag.with_rule("vote").shares(Z)
    assert np.any(votes[:, 0] == 0.5)
    for metric in "mahalanobis", "manhattan", "euclidean":
        np.testing.assert_array_equal(bag.with_rule("distance", metric).shares(Z), votes)
        np.testing.assert_array_equal(bag.with_rule("distance", metric).predict(Z), votes.argmax(1))


def test_members_capped_by_the_same_edge_tie_exactly():
    X, y = np.array([[0.0], [1], [9], [10], [0], [1], [9], [10]]), [0, 0, 1, 1, 1, 1, 0, 0]
    bag = Bagging(metric="manhattan").fit(X, y, indices=[[4, 5, 6, 7]] * 7 + [[0, 1, 2, 3]] * 7)
    Z = np.concatenate([np.linspace(0.01, 2, 50), np.linspace(8, 9.99, 50)])[:, None]
    assert not bag.predict(Z).any()
    assert np.all(bag.shares(Z) == 0.5)


def test_a_class_that_no_member_chooses_has_no_share(ripley):
    bag = Bagging(n_estimators=20, max_samples=20, random_state=0).fit(*ripley[:2])
    assert bag.shares([[0, 1.05]]).tolist() == [[0, 1]]


@pytest.mark.parametrize("d", [9, 53])
def test_gaps_to_the_edge_for_members_and_repetitions_at_once(float64, d):
    rng = np.random.default_rng(d)
    gaps, units = rng.random((2, d, 21)), rng.random((2, 3, d))
    expected = (gaps[:, None] * units[..., None]).min(2)

    def nearest(gaps, units):
        return Edges(gaps, 1 / gaps.min(0), np.ones(d, bool)).nearest(units, 0)

    for_members = jax.vmap(nearest, (None, 0))
    np.testing.assert_array_equal(jax.jit(jax.vmap(for_members))(gaps, units), expected)
    np.testing.assert_array_equal(jax.jit(jax.vmap(nearest))(gaps, units[:, 0]), expected[:, 0])


def test_two_classes_of_trees_tie_as_their_probabilities_do():
    rng = np.random.default_rng(0)
    X, Z = rng.integers(2, size=(2, 3000, 14))
    bag = Bagging(Tree(), 50, 200, domain=(-3, 4), random_state=0)
    shares = bag.fit(X, rng.integers(2, size=3000)).shares(Z)
    assert (shares[:, 0] == shares[:, 1]).any()
    np.testing.assert_array_equal(bag.predict(Z), shares.argmax(1))
