"""The weight D_b of E7 against the chapter's own method: a search over a grid."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from jaxbag import Bagging, functional, reference
from tests.problems import gaussian, resamples

STEPS = 601


def searched(member, Z, low, high, metric, with_edge):
    """The distance to the nearest grid point that differs or lies on the edge, and its error."""
    axes = np.linspace(low, high, STEPS).T
    grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    to_means = cdist(grid, member.centre + member.means, "mahalanobis", VI=member.inverse)
    classes = (np.log(member.priors) - to_means**2 / 2).argmax(1)
    on_edge = with_edge & ((grid == low) | (grid == high)).any(1)
    how = {"metric": {"manhattan": "cityblock"}.get(metric, metric)}
    if metric == "mahalanobis":
        how["VI"] = np.linalg.inv(member.covariance)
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


def test_the_vote_decides_on_and_outside_the_edge(ripley):
    X, y, _, _ = ripley
    heights = np.linspace(0.3, 0.7, 300)
    Z = np.array([[x, h] for x in (X[:, 0].min(), X[:, 0].max(), 1.0) for h in heights])
    bag = Bagging(n_estimators=20, max_samples=20, random_state=0).fit(X, y)
    votes = bag.with_rule("vote").predict_proba(Z)
    assert np.any(votes[:, 0] == 0.5)
    for metric in "mahalanobis", "manhattan", "euclidean":
        np.testing.assert_array_equal(bag.with_rule("distance", metric).predict_proba(Z), votes)
        np.testing.assert_array_equal(bag.with_rule("distance", metric).predict(Z), votes.argmax(1))


def test_members_capped_by_the_same_edge_tie_exactly():
    X, y = np.array([[0.0], [1], [9], [10], [0], [1], [9], [10]]), [0, 0, 1, 1, 1, 1, 0, 0]
    bag = Bagging(metric="manhattan").fit(X, y, indices=[[4, 5, 6, 7]] * 7 + [[0, 1, 2, 3]] * 7)
    Z = np.concatenate([np.linspace(0.01, 2, 50), np.linspace(8, 9.99, 50)])[:, None]
    assert not bag.predict(Z).any()
    assert np.all(bag.predict_proba(Z) == 0.5)


def test_a_class_that_no_member_chooses_has_no_share(ripley):
    bag = Bagging(n_estimators=20, max_samples=20, random_state=0).fit(*ripley[:2])
    assert bag.predict_proba([[0, 1.05]]).tolist() == [[0, 1]]
