"""Distances spared at settled rows, against all of them."""

import numpy as np
import pytest

from jaxbag import QDA, Bagging, Holdout, Study, Tree
from jaxbag.ensemble import screening
from tests.problems import gaussian

pytestmark = pytest.mark.slow


def by_all_distances(bag, Z):
    """The rule's probabilities from its definition, and each member's own weights."""
    ballots = bag.estimators_choices(Z)[..., None] == np.arange(len(bag.classes_))
    sums = (ballots * bag.distance_weights(Z)[..., None]).sum(0)
    sums = np.where(sums.any(1, keepdims=True), sums, ballots.sum(0))
    return sums / sums.sum(1, keepdims=True)


@pytest.mark.parametrize(
    ("learner", "n_classes", "domain"), [(QDA(), 3, "data"), (Tree(7), 2, None)], ids=str
)
def test_choices_and_probabilities(learner, n_classes, domain, paths):
    X, y, Z, _ = gaussian(90, 2, n_classes, n_test=2500)
    bag = Bagging(learner, 43, domain=domain, random_state=0).fit(X, y)
    expected = by_all_distances(bag, Z)
    assert 0.1 < np.mean(expected.max(1) < 1) < 0.9
    np.testing.assert_allclose(bag.shares(Z), expected, rtol=0, atol=1e-12)
    np.testing.assert_array_equal(bag.predict(Z), expected.argmax(1))
    paths.assert_took("screened")


def test_a_study(paths):
    X, y, Z, truth = gaussian(90, 2, 2, n_test=screening.FEWEST_ROWS + 7)
    methods = {"modified": Bagging(Tree(7), 43)}
    study = Study(Holdout(X, y, Z, truth), methods, repetitions=4)
    bags = (study.replay(repetition).estimators["modified"] for repetition in range(4))
    expected = [np.mean(by_all_distances(bag, Z).argmax(1) != truth) for bag in bags]
    paths.clear()
    assert study.run(progress=False).errors().error.tolist() == pytest.approx(expected)
    paths.assert_took("screened")


@pytest.mark.parametrize("n_classes", [2, 3])
def test_ties_go_the_same_way_in_any_batch(n_classes, paths):
    rng = np.random.default_rng(0)
    X, Z = rng.integers(2, size=(2, 600, 14))
    bag = Bagging(Tree(7), domain=(-5, 6), random_state=0).fit(X, rng.integers(n_classes, size=600))
    unscreened = np.vstack([bag.shares(some) for some in np.split(Z, 6)])
    paths.assert_took("no screened")
    assert (np.diff(np.sort(unscreened))[:, -1] < 1e-14).sum() > 3
    np.testing.assert_array_equal(bag.predict(Z), unscreened.argmax(1))
    paths.assert_took("screened")
