"""Directions with little or no spread, and the distances of members that have none."""

import numpy as np
import pytest

from jaxbag import (
    LDA,
    QDA,
    Bagging,
    CrossValidation,
    Holdout,
    Logistic,
    Study,
    Tree,
    functional,
    reference,
)
from tests.problems import COMBINATIONS, TWINS, A, assert_equals_twin, column, gaussian, resamples

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings(
        "ignore::jaxbag.FailedMembersWarning", "ignore::sklearn.exceptions.ConvergenceWarning"
    ),
]
POSTERIOR, MAHALANOBIS, MANHATTAN = COMBINATIONS[2:5]


def sites(n, seed=0):
    """Noise, and indicators of the sites B, C and D. The class is whether the site is C or D."""
    rng = np.random.default_rng(seed)
    site = rng.permutation(n) % 4
    return np.c_[rng.normal(size=n), np.eye(4)[site, 1:]], (site >= 2).astype(int)


def stamps(n, spread=100.0):
    """Start and end, their class, and the same as start and duration."""
    rng, y = np.random.default_rng(0), np.arange(n) % 2
    start = 1.7e9 + rng.uniform(0, 3e7, n)
    end = start + 600 + spread * (3 * y + rng.normal(size=n))
    return np.c_[start, end], y, np.c_[start, end - start]


def twins_probabilities(learner, X, y, Z):
    settings = {"pooling": learner.pooling} if isinstance(learner, QDA) else {}
    twin = TWINS[type(learner)](X, y, y.max() + 1, **settings)
    return reference.predict_proba([twin], Z, "posterior")


@pytest.mark.parametrize("noise", [1, 0], ids=["beside noise", "alone"])
@pytest.mark.parametrize("learner", [LDA(), QDA(pooling=0.5)], ids=repr)
def test_a_combination_without_spread_decides(learner, noise):
    (X, y), (Z, truth) = sites(200), sites(100, seed=1)
    X[:, 0] *= noise
    for model in learner, Bagging(learner, rule="vote", random_state=0):
        np.testing.assert_array_equal(model.fit(X, y).predict_proba(Z), np.eye(2)[truth])
    np.testing.assert_array_equal(twins_probabilities(learner, X, y, Z), np.eye(2)[truth])


def test_it_decides_in_studies_functions_and_a_table_of_counts(float64):
    X, y = sites(200)
    study = Study(CrossValidation(X, y), {"lda": LDA(), "bag": Bagging(None, 5)}, repetitions=2)
    assert study.run().summary().error.tolist() == [0, 0]
    ensemble = functional.fit(functional.LinearDiscriminant(), X, y, resamples(200, 5, 200), 2)
    np.testing.assert_array_equal(functional.predict(ensemble, X, "average"), y)
    patterns = np.c_[np.zeros(4), np.eye(4)[:, 1:]], [0, 0, 1, 1]
    lda = LDA().fit(*patterns, sample_weight=[50, 20, 1, 9])
    assert (lda.score(*patterns), lda.rank_) == (1, 3)


def test_a_combination_that_splits_groups_leaves_the_classes_within_them_as_they_were():
    X, y, Z, _ = gaussian(160, 3, 3)
    X[:, 2], Z[:, 2] = y == 2, 0
    mixing = np.array([[1, 0, 0.5], [0, 1, -2], [0, 0, 1]])
    for learner in LDA(), QDA():
        expected = learner.fit(X, y).predict_proba(Z)
        np.testing.assert_allclose(
            learner.fit(X @ mixing, y).predict_proba(Z @ mixing), expected, atol=1e-6
        )
        rows = X @ mixing
        assert_equals_twin(
            learner,
            rows[:120],
            y[:120],
            rows[120:],
            resamples(120, 5, 120),
            [MAHALANOBIS],
            atol=1e-6,
        )


@pytest.mark.parametrize(("spread", "atol"), [(3000, 1e-8), (100, 1e-8), (0.01, 1e-4)])
@pytest.mark.parametrize("learner", [LDA(), QDA()], ids=repr)
def test_a_thin_direction_is_kept(learner, spread, atol):
    X, y, plain = stamps(320, spread)
    for model in learner, Bagging(learner, domain=None, random_state=0):
        expected = model.fit(plain[:200], y[:200]).predict_proba(plain[200:])
        found = model.fit(X[:200], y[:200]).predict_proba(X[200:])
        np.testing.assert_allclose(found, expected, rtol=0, atol=atol)
        assert model.score(X[200:], y[200:]) > 0.88
    indices = resamples(200, 3, 200)
    assert_equals_twin(
        learner, X[:200], y[:200], X[200:], indices, [POSTERIOR, MAHALANOBIS], atol=atol
    )


def test_a_thin_direction_is_kept_in_a_study_and_in_float32():
    X, y, plain = stamps(320, spread=3)
    methods = {"lda": LDA(), "bag": Bagging(None, 5, rule="vote")}
    thin, thick = (
        Study(Holdout(rows[:200], y[:200], rows[200:], y[200:]), methods, repetitions=3).run()
        for rows in (X, plain)
    )
    assert thin.errors().equals(thick.errors())
    exact, narrow = (
        Bagging(precision=precision, random_state=0).fit(X[:200], y[:200]).predict_proba(X[200:])
        for precision in ("float64", "float32")
    )
    np.testing.assert_allclose(narrow, exact, rtol=0, atol=1e-4)


def test_a_thin_direction_is_not_hidden_by_redundant_ones(paths):
    X, y, plain = stamps(200)
    wider = [np.c_[rows, 2 * rows[:, 0], np.zeros(200)] for rows in (X, plain)]
    bag = Bagging(rule="posterior", random_state=0)
    expected = bag.fit(wider[1], y).predict_proba(wider[1])
    paths.assert_took("collinear table", "no thin directions")
    np.testing.assert_allclose(bag.fit(wider[0], y).predict_proba(wider[0]), expected, atol=1e-8)
    paths.assert_took("thin directions")


@pytest.mark.parametrize(
    "rounded", [np.float32, lambda X: X + 1e9, lambda X: X], ids=["float32", "offset", "float64"]
)
def test_a_direction_at_the_rounding_of_the_data_is_dropped(rounded):
    X, y, _, _ = gaussian(200, 2, 2)
    wider = rounded(X @ [[1, 0, 0.3, 0.1], [0, 1, 0.7, -0.9]])
    lda = LDA().fit(wider, y)
    assert lda.rank_ == len(reference.fit_lda(np.float64(wider), y, 2).pooled.whitening) == 2
    np.testing.assert_allclose(
        lda.predict_proba(wider), LDA().fit(X, y).predict_proba(X), atol=1e-5
    )


@pytest.mark.parametrize("written", ["{:.6f}", "{:.9f}", "{:.7g}"])
def test_a_total_that_was_rounded_in_a_text_file_is_redundant(written):
    y = np.arange(20) % 2
    for seed in range(30):
        X = np.random.default_rng(seed).normal(size=(20, 2)) + 2 * y[:, None]
        read = np.vectorize(lambda value: float(written.format(value)))(np.c_[X, X.sum(1)])
        assert len(reference.fit_lda(read, y, 2).pooled.whitening) == 2
        for learner in LDA(), QDA():
            expected = learner.fit(X, y).predict_proba(X)
            found = learner.fit(read, y).predict_proba(np.float32(read))
            np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("offset", [0, 0.1, 0.5, 2460000.5])
@pytest.mark.parametrize("spread", [0, 4])
def test_a_thin_direction_between_round_numbers_is_kept(offset, spread):
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    start = rng.integers(0, 10**6, 200) + offset
    duration = np.round(12 + (3 * spread or 1) * y + spread * rng.normal(size=200))
    X, expected = np.c_[start, start + duration], LDA().fit(np.c_[start, duration], y)
    expected = expected.predict(np.c_[start, duration])
    np.testing.assert_array_equal(LDA().fit(X, y).predict(X), expected)
    np.testing.assert_array_equal(twins_probabilities(LDA(), X, y, X).argmax(1), expected)


def test_indicators_decide_beside_a_property_of_their_categories():
    X, y = sites(200)
    X[:, 0] = X[:, 1:] @ [240, 30, 110] + 10
    for model in LDA(), Bagging(rule="vote", random_state=0):
        assert model.fit(X, y).score(X, y) == 1
    np.testing.assert_array_equal(twins_probabilities(LDA(), X, y, X).argmax(1), y)


def test_a_few_copies_make_no_categories_of_wide_binary_rows():
    X, y = 1.0 * (np.random.default_rng(0).random((20, 30)) < 0.5), np.arange(20) % 2
    assert [LDA().fit(X, y, np.full(20, copies)).rank_ for copies in (1, 2, 3)] == [18] * 3


@pytest.mark.parametrize("binary", [False, True])
def test_a_lack_of_spread_that_few_distinct_rows_force_decides_nothing(binary):
    X, y, Z, _ = gaussian(60, 50, 3)
    X = 1.0 * (X > 3) if binary else X
    rows = resamples(60, 1, 60)[0]
    assert len(set(rows)) - 3 < 50 <= 60 - 3
    lda = LDA().fit(X[rows], y[rows])
    residuals = X[rows] - lda.means_[y[rows]]
    units = np.sqrt((residuals**2).sum(0) / 57)
    inverse = np.linalg.pinv(np.corrcoef(residuals.T), 1e-10) / units / units[:, None]
    np.testing.assert_allclose(lda.coef_, (lda.means_ - X[rows].mean(0)) @ inverse, atol=1e-7)
    assert_equals_twin(LDA(), X, y, Z, rows[None], [POSTERIOR])


@pytest.mark.parametrize("learner", [LDA(), Logistic(), QDA(pooling=0.5)], ids=repr)
def test_a_member_without_spread_does_not_overrule_the_others(learner):
    X = np.c_[A[0], np.zeros(6)]
    for seed in range(200):
        assert Bagging(learner, random_state=seed).fit(X, A[1]).predict([[2.2, 0]]) == [0]
    # Its boundary is at 2, and the training set's pooled standard deviation is 1.
    indices = np.array([[0, 0, 0, 3, 3, 3], range(6)])
    Z = np.c_[column(0.5, 2.2, 3.5), np.zeros(3)]
    bag, _ = assert_equals_twin(learner, X, A[1], Z, indices, [MAHALANOBIS], None)
    np.testing.assert_allclose(bag.distance_weights(Z)[0], [1.5, 0.2, 1.5], atol=1e-6)
    capped = bag.with_rule("distance", domain="data").distance_weights(Z)[0]
    np.testing.assert_allclose(capped, [0.5, 0.2, 1.5], atol=1e-6)


def test_a_wide_member_without_spread_is_measured_by_the_training_set():
    X, y, Z, _ = gaussian(14, 90, 2, n_test=20)
    X[:12, 0] = 2.0 * y[:12]
    indices = np.array([np.arange(14) % 12, np.arange(14)])
    for learner in LDA(shrinkage=0.2), QDA(shrinkage=0.2):
        bag, members = assert_equals_twin(learner, X, y, Z, indices, [MAHALANOBIS], None, atol=1e-6)
        expected = abs(Z[:, 0] - 1) / members[0].whole.spread[0]
        np.testing.assert_allclose(bag.distance_weights(Z)[0], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("learner", "metric"),
    [(LDA(), "mahalanobis"), (LDA(), "manhattan"), (Tree(), "manhattan")],
    ids=str,
)
def test_a_feature_with_two_values_has_no_edge(ripley, learner, metric):
    rng, y = np.random.default_rng(0), ripley[1]
    X, Z = (np.c_[rows, rng.integers(2, size=len(rows))] for rows in (ripley[0], ripley[2][::10]))
    bag = Bagging(learner, 20, metric=metric, random_state=0).fit(X, y)
    box = (np.r_[X.min(0)[:2], -1e6], np.r_[X.max(0)[:2], 1e6])
    weights = bag.distance_weights(Z)
    assert (weights > 0).mean() > 0.9
    np.testing.assert_allclose(weights, bag.with_rule("distance", domain=box).distance_weights(Z))
    assert_equals_twin(learner, X, y, Z, resamples(250, 5, 250), [("distance", metric)])


def test_a_third_value_anywhere_gives_an_edge_and_a_study_agrees(ripley):
    X, y, Z, truth = ripley
    X, Z = np.c_[X[:, 1], np.arange(250) % 2], np.c_[Z[:, 1], np.arange(1000) % 2]
    methods = {rule: Bagging(None, 5, 30, rule=rule) for rule in ("vote", "distance")}
    for last, as_the_vote in (1, False), (0.5, True):
        X[-1, 1] = last
        study = Study(Holdout(X, y, Z, truth), methods, repetitions=20, curves=True)
        errors = study.run(block_size=20).errors().pivot(index="repetition", columns="method")
        assert errors.error.vote.equals(errors.error.distance) == as_the_vote
        assert study.replay(3).errors == errors.error.loc[3].to_dict()


@pytest.mark.parametrize("metric", ["mahalanobis", "manhattan"])
def test_without_any_edge_a_member_without_a_boundary_weighs_nothing(metric):
    X, y = column(0, 1, 0, 1, 0, 1), np.array([0, 0, 1, 1, 0, 1])
    indices, Z = np.array([[0, 1, 2, 3, 0, 1, 2, 3], [0, 4, 0, 1, 2, 3, 5, 5]]), column(0, 1)
    bag, _ = assert_equals_twin(LDA(), X, y, Z, indices, [("distance", metric)])
    assert bag.predict(Z).tolist() == [0, 1]
    assert bag.distance_weights(Z)[0].tolist() == [0, 0]
