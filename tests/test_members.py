"""What only an ensemble offers: out-of-bag results, members' coefficients, and margins."""

import numpy as np
import pytest

from jaxbag import LDA, Bagging, reference
from tests.problems import COMBINATIONS, RULES, gaussian

pytestmark = pytest.mark.filterwarnings("ignore::jaxbag.FailedMembersWarning")


@pytest.mark.parametrize(("n", "d", "n_classes", "m"), [(43, 2, 2, 60), (30, 8, 4, 9)])
@pytest.mark.slow
def test_out_of_bag_is_each_rule_over_the_members_that_did_not_draw_a_row(n, d, n_classes, m):
    X, y, _, _ = gaussian(n, d, n_classes)
    bag = Bagging(n_estimators=7, max_samples=m, oob_score=True, random_state=0).fit(X, y)
    indices, box = bag.estimators_samples_, reference.bounding_box(X)
    for rule, metric in COMBINATIONS[:5]:
        (expected, shares), counts = np.full((2, n, n_classes), np.nan), np.zeros(n)
        for row in range(n):
            members = reference.fit_members(X, y, indices[(indices != row).all(1)])
            members = [one for one in members if rule != "average" or one.counts.all()]
            counts[row] = len(members)
            if members:
                expected[row] = reference.predict_proba(members, X[[row]], rule, metric, box)[0]
                shares[row] = reference.shares(members, X[[row]], rule, metric, box)[0]
        combined, covered = bag.with_rule(rule, metric), counts > 0
        np.testing.assert_allclose(combined.oob_decision_function_, expected, rtol=0, atol=1e-9)
        np.testing.assert_array_equal(combined.oob_counts_, counts)
        choices = [reference.lda.first_best(own, 1e-14) for own in shares[covered]]
        assert combined.oob_prediction_.compressed().tolist() == choices
        assert combined.oob_score_ == np.mean(choices == y[covered])
        assert combined.oob_coverage_ == covered.mean()
        others = np.where(np.eye(n_classes)[y], -1, shares).max(1)
        np.testing.assert_allclose(combined.oob_margin_, shares[range(n), y] - others, atol=1e-9)


def test_few_members_are_scored_on_the_covered_rows_alone():
    X, y = np.r_[0:6, 20:26][:, None], np.arange(12) // 6
    bag = Bagging(n_estimators=2, oob_score=True, random_state=0).fit(X, y)
    in_both = np.intersect1d(*bag.estimators_samples_)
    assert len(in_both)
    assert (bag.oob_score_, bag.oob_coverage_) == (1, pytest.approx(1 - len(in_both) / 12))


@pytest.mark.slow
def test_labels_that_are_noise_score_near_a_half_out_of_bag():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1100, 150)), rng.permutation(1100) % 2
    bag = Bagging(n_estimators=25, oob_score=True, random_state=0).fit(X, y)
    assert bag.score(X, y) > 0.6
    for rule in RULES:
        assert abs(bag.with_rule(rule).oob_score_ - 0.5) < 0.06


def test_out_of_bag_results_are_never_stale(ripley):
    X, y = ripley[0].copy(), ripley[1]
    bag = Bagging(oob_score=True, random_state=0).fit(X, y)
    expected = Bagging(rule="vote", oob_score=True, random_state=0).fit(X, y).oob_decision_function_
    X[:] = 0
    np.testing.assert_array_equal(bag.set_params(rule="vote").oob_decision_function_, expected)
    assert not hasattr(bag.set_params(oob_score=False).fit(*ripley[:2]), "oob_score_")


def test_no_row_out_of_bag_is_an_error(ripley):
    for bag, indices in (Bagging(bootstrap=False), None), (Bagging(), [np.arange(250)]):
        with pytest.raises(ValueError, match="every usable member drew every row"):
            bag.set_params(oob_score=True).fit(*ripley[:2], indices=indices)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.slow
def test_each_members_coefficients_are_those_of_an_lda_of_its_resample(n_classes):
    X, y, Z, _ = gaussian(30, 4, n_classes)
    lda = LDA(shrinkage=0.1)
    bag = Bagging(lda, 60, max_samples=6, max_features=3, random_state=0).fit(X + 100, y)
    coef, intercept = bag.estimators_coef_, bag.estimators_intercept_
    assert np.isnan(coef).any()
    for b, (rows, seen) in enumerate(
        zip(bag.estimators_samples_, bag.estimators_features_, strict=True)
    ):
        expected = np.full((1 if n_classes == 2 else n_classes, 5), np.nan)
        if len(set(y[rows])) > 1:
            present = [0] if n_classes == 2 else np.unique(y[rows])
            lda.fit((X + 100)[rows][:, seen], y[rows])
            if len(lda.coef_) < len(present):  # two of three classes: compare their log odds
                np.testing.assert_allclose(np.diff(coef[b, present], axis=0)[:, seen], lda.coef_)
                assert np.isnan(np.delete(coef[b], present, axis=0)).all()
                continue
            expected[:] = 0
            expected[:, [*seen, 4]] = np.c_[lda.coef_, lda.intercept_]
        np.testing.assert_allclose(np.c_[coef[b], intercept[b]], expected, rtol=1e-7)

    average = bag.with_rule("average")
    scores = (Z + 100) @ average.coef_.T + average.intercept_
    np.testing.assert_allclose(average.decision_function(Z + 100), np.squeeze(scores), rtol=1e-7)
    odds = np.diff(average.predict_log_proba(Z + 100))
    np.testing.assert_allclose(odds, scores if n_classes == 2 else np.diff(scores), rtol=1e-7)
    assert not hasattr(bag, "coef_")


def test_bootstrap_intervals_cover_the_true_coefficient():
    rng, y, hits = np.random.default_rng(0), np.arange(200) % 2, 0
    for seed in range(200):
        X = rng.normal(size=(200, 2)) + y[:, None] * [1, 0]  # so the true coefficients are 1 and 0
        coef = Bagging(n_estimators=200, random_state=seed).fit(X, y).estimators_coef_[:, 0]
        low, high = np.percentile(coef, [2.5, 97.5], axis=0)
        hits += np.sum((low < [1, 0]) & (high > [1, 0]))
    assert 0.9 < hits / 400 < 0.98


def test_margins():
    X = np.arange(9.0)[:, None]
    pairs = [[0, 1, 3, 4], [3, 4, 6, 7], [3, 5, 6, 8], [0, 2, 6, 8]]
    bag = Bagging(rule="vote").fit(X, list("aaabbbccc"), indices=pairs)
    # At 0 the members vote a, b, b, a. At 8 they vote b, c, c, c.
    assert bag.margin([[0], [8]]).tolist() == [0, 0.5]
    assert bag.margin([[8]] * 4, ["a", "b", "c", "unseen"]).tolist() == [-0.75, -0.5, 0.5, -0.75]
