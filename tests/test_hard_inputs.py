"""Small inputs that break other libraries, with their right answers, for one LDA and for a bag."""

import enum
import itertools
from datetime import date

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

from jaxbag import LDA, Bagging, FailedMembersWarning, Status
from tests.problems import RULES, A, column, gaussian

pytestmark = pytest.mark.slow


@pytest.fixture(params=["single", "posterior", "average"])
def fitted(request):
    """Fits an LDA, or a bag whose members all hold the whole sample and so must say the same."""

    def fit(X, y, **settings):
        if request.param == "single":
            return LDA(**settings).fit(X, y)
        rows = np.arange(len(X))
        return Bagging(LDA(**settings), rule=request.param).fit(X, y, indices=[rows, rows[::-1]])

    return fit


def p(model, *query):
    return model.predict_proba([query])[0, 1]


@pytest.mark.parametrize(
    ("X", "query"),
    [
        pytest.param(A[0], [3.5], id="plain"),
        pytest.param(A[0] * 1e-13, [3.5e-13], id="small units"),
        pytest.param(A[0] * 1e20, [3.5e20], id="large units"),
        pytest.param(np.c_[A[0] * 1e-9, [1, -2, 1] * 2], [3.5e-9, 5], id="mixed units"),
        pytest.param(A[0] + 1e9, [3.5 + 1e9], id="offset"),
        pytest.param(np.float32(A[0] + 1e6), [3.5 + 1e6], id="float32"),
        pytest.param(A[0] * [1, 2], [3.5, 7], id="duplicate"),
        pytest.param(A[0] * [1, 0] + [0, 0.1], [3.5, 0.2], id="constant"),
        pytest.param(np.c_[A[0], [0.3] * 3 + [0.1 + 0.2] * 3], [3.5, 0.2], id="rounding"),
    ],
)
def test_closed_form_posterior(fitted, X, query):
    # The means are 1 and 5 and the pooled variance is 1, so the log odds are 4 (z − 3).
    assert p(fitted(X, A[1]), *query) == pytest.approx(expit(2), abs=1e-12)
    assert p(fitted(X, A[1], covariance="mle"), *query) == pytest.approx(expit(3), abs=1e-12)


@pytest.mark.parametrize("units", [(1e99, 1e99), (1e-99, 1e-99), (1e99, 1e-99)])
def test_units_at_the_limits(fitted, units):
    X, query = np.c_[A[0], [1, 0, 3, 2, 2, 5]], np.array([3.2, 2.5])
    for shrinkage in 0, "auto":
        expected = p(LDA(shrinkage=shrinkage).fit(X, A[1]), *query)
        model = fitted(X * units, A[1], shrinkage=shrinkage)
        assert p(model, *query * units) == pytest.approx(expected)


@pytest.mark.parametrize("shrinkage", [1e-12, 1e-9])
def test_tiny_shrinkage_on_many_copies_of_a_column(fitted, shrinkage):
    units = np.random.default_rng(1).uniform(0.5, 2, 2000)
    model = fitted(A[0] * units, A[1], shrinkage=shrinkage)
    assert p(model, *3.5 * units) == pytest.approx(expit(2), abs=1e-7)


@pytest.mark.parametrize("far", [1e5, 1e12])
def test_scores_tell_near_classes_apart_beside_a_far_one(fitted, far):
    model = fitted(column(0, 1, 2, 4, 5, 6, far, far + 1, far + 2), np.arange(9) // 3)
    Z = np.linspace(0, 6, 14)[:, None]
    np.testing.assert_allclose(np.diff(model.decision_function(Z))[:, :1], 4 * (Z - 3), atol=1e-6)


def test_several_classes(fitted):
    model = fitted(column(0, 1, 2, 4, 5, 6, 8, 9, 10), np.arange(9) // 3)
    np.testing.assert_allclose(model.predict_proba([[4]]), [softmax([-4.5, -0.5, -12.5])])


def test_priors_move_only_the_intercept(fitted):
    X, y = column(0, 2, 3, 5, 7, 9), [0, 0, 1, 1, 1, 1]
    assert p(fitted(X, y, priors=[0.5, 0.5]), 5) == pytest.approx(0.796350, abs=5e-7)
    X, y, _, _ = gaussian(50, 3, 3)
    plain, tilted = LDA().fit(X, y), LDA(priors=[0.7, 0.2, 0.1]).fit(X, y)
    np.testing.assert_allclose(tilted.coef_, plain.coef_)
    np.testing.assert_allclose(
        tilted.intercept_ - plain.intercept_, np.log(tilted.priors_ / plain.priors_)
    )


def test_priors_by_label_are_not_taken_by_position():
    y = pd.Series(["a", "a", "b", "b", "b", "b"])
    with_absent_class = {"b": 0.5, "c": 0.25, "a": 0.25}
    for priors in y.value_counts(normalize=True), with_absent_class, pd.Series([1, 2]) / 3:
        np.testing.assert_allclose(LDA(priors).fit(A[0], y).priors_, [1 / 3, 2 / 3])


@pytest.mark.filterwarnings("ignore::jaxbag.FailedMembersWarning")
@pytest.mark.parametrize("priors", [[0, 1], [1, 0], [0, 0.5, 0.5], [0, 0, 1]])
def test_a_zero_prior_gives_probability_zero(priors):
    X, y, Z, _ = gaussian(30, 2, len(priors))
    bag = Bagging(LDA(priors), max_samples=7, oob_score=True, random_state=0).fit(X, y)
    impossible = np.equal(priors, 0)
    for model in LDA(priors).fit(X, y), *map(bag.with_rule, RULES):
        shares = model.predict_proba(Z)
        np.testing.assert_allclose(shares.sum(1), 1)
        np.testing.assert_allclose(np.exp(model.predict_log_proba(Z)), shares, atol=1e-12)
        assert not shares[:, impossible].any()
        assert not impossible[model.predict(Z)].any()
        assert not np.isnan(model.decision_function(Z)).any()
        assert not getattr(model, "oob_decision_function_", shares)[:, impossible].any()


def test_a_member_with_only_impossible_classes_is_left_out():
    X, y = column(*range(9)), np.arange(9) // 3
    with pytest.warns(FailedMembersWarning, match="1 held only classes with a prior of 0"):
        bag = Bagging(LDA([0, 0, 1])).fit(X, y, indices=[[0, 1, 3, 4], [0, 1, 7, 8]])
    assert bag.status_.tolist() == [Status.ZERO_PRIORS, Status.OK]


def test_more_features_than_rows(fitted):
    X, y = [[0, 1, 0, 2, 1], [1, 0, 2, 1, 3], [3, 4, 1, 0, 2], [4, 2, 2, 3, 0]], [0, 0, 1, 1]
    assert p(fitted(X, y), 2, 2, 1, 1, 1) == pytest.approx(0.452, abs=5e-4)
    assert LDA().fit(X, y).rank_ == 2


@pytest.mark.parametrize("shrinkage", [0, 0.5, "auto"])
@pytest.mark.parametrize("X", [column(2, 2, 2, 5, 5, 5), np.c_[[9, 0, 4, 1, 8, 3], A[1]]])
def test_separation_without_spread_decides(fitted, X, shrinkage):
    model = fitted(X, A[1], shrinkage=shrinkage)
    np.testing.assert_array_equal(model.predict_proba(X), np.eye(2)[A[1]])
    assert np.isfinite([*model.predict_log_proba(X).flat, *model.decision_function(X)]).all()


def test_midway_between_classes_without_spread_is_the_first(fitted):
    for first, second in itertools.permutations([0, 0.1, 1, 4, 7], 2):
        model = fitted(column(*[first] * 3, *[second] * 3), A[1])
        assert model.predict([[(first + second) / 2]]) == [0]
        assert p(model, (first + second) / 2) == pytest.approx(0.5, abs=1e-6)


@pytest.mark.parametrize(("n", "copies"), [(100_000, 1), (36, 4000)])
def test_flags_that_split_groups_of_classes_put_them_no_further_than_float64_bears(n, copies):
    y = np.r_[np.arange(n) % 2, 2, 2, 3, 3]
    x = np.random.default_rng(0).normal(size=len(y)) / 100 + y % 2
    X = np.c_[x, np.tile(y[:, None] >= 2, copies)]
    assert LDA().fit(X, y).score(X, y) == 1


def test_equal_means_give_the_priors_and_a_tie_goes_first(fitted):
    X, Z = column(0.1, 0.2, 0.3, 0.3, 0.2, 0.1), [[-50], [70]]
    np.testing.assert_allclose(fitted(X, A[1]).predict_proba(Z), 0.5, rtol=1e-15)
    assert not fitted(X, A[1]).predict(Z).any()
    assert p(fitted(X, A[1], priors=[0.2, 0.8]), 70) == pytest.approx(0.8)


def test_one_row_in_a_class(fitted):
    assert p(fitted(column(0, 1, 2, 5), [0, 0, 0, 1]), 3.5) == pytest.approx(0.711235, abs=5e-7)


def test_tails_keep_their_logarithm(fitted):
    np.testing.assert_allclose(fitted(*A).predict_log_proba([[13], [1003]])[:, 0], [-40, -4000])


def test_the_mean_of_posteriors_that_underflow():
    # The second member's log odds are 8 (z − 2.5), so far out the first one is all that is left.
    bag = Bagging(rule="posterior").fit(*A, indices=[[0, 1, 2, 3, 4, 5], [0, 1, 0, 3, 4, 3]])
    assert bag.predict_log_proba([[1003]])[0, 0] == pytest.approx(-4000 - np.log(2), abs=1e-9)


@pytest.mark.filterwarnings("ignore::jaxbag.FailedMembersWarning")
@pytest.mark.parametrize("priors", [None, [0.2, 0.3, 0.5]])
def test_a_class_absent_from_resamples(priors):
    X, y = column(*range(11), 20), np.repeat([0, 1, 2], [6, 5, 1])
    bag = Bagging(LDA(priors), oob_score=True, random_state=0).fit(X, y)
    assert not (bag.estimators_samples_ == 11).any(1).all()
    for rule in RULES:
        combined = bag.with_rule(rule)
        np.testing.assert_allclose(combined.predict_proba(X) @ np.ones(3), 1)
        assert combined.predict(column(0, 9, 20)).tolist() == [0, 1, 2]
        assert 0.7 < combined.oob_score_ <= 1
    assert bag.oob_decision_function_[11, 2] == 0


@pytest.mark.parametrize("seed", range(8))
def test_degenerate_resamples_are_left_out_counted_and_named(seed, recwarn):
    bag = Bagging(random_state=seed).fit(*A)
    failed = np.flatnonzero(np.ptp(A[1][bag.estimators_samples_], axis=1) == 0).tolist()
    assert np.flatnonzero(bag.status_ == Status.ONE_CLASS).tolist() == failed
    assert (bag.n_failed_, np.flatnonzero(~bag.estimators_used_).tolist()) == (len(failed), failed)
    messages = [str(seen.message) for seen in recwarn if seen.category is FailedMembersWarning]
    assert len(messages) == bool(failed)
    for message in messages:
        assert f"{len(failed)} of 50 members are left out ({str(failed)[1:-1]};" in message
        assert "stratify=True" in message
    assert bag.with_rule("vote").shares([[-9], [15]]).tolist() == [[1, 0], [0, 1]]
    assert not Bagging(stratify=True, random_state=seed).fit(*A).n_failed_


class Answer(enum.Enum):
    YES, NO = "y", "n"


@pytest.mark.parametrize(
    "names",
    [
        ["no", "yes"],
        [b"no", b"yes"],
        [-1, 7],
        [-1.0, 2.0],
        [False, True],
        [2**40, 2**40 + 1],
        [-1, 2**63 + 1],
        [date(2020, 1, 1), date(2021, 1, 1)],
        list(Answer),
    ],
    ids=repr,
)
@pytest.mark.parametrize("container", [list, lambda y: np.array(y, object), pd.Series])
def test_labels_come_back_as_given(names, container):
    y = container([names[k] for k in A[1]])
    for model in LDA(), Bagging(stratify=True, oob_score=True, random_state=0):
        assert repr(model.fit(A[0], y).predict([[0], [6]]).tolist()) == repr(names)
        assert model.score(A[0], y) == 1
        assert model.score(A[0], y[::-1]) == 0
    assert repr(model.oob_prediction_[[0, 5]].tolist()) == repr(names)


@pytest.mark.parametrize("names", [["age", "dose"], [0, 1], [("a", 1), ("b", 2)]], ids=repr)
def test_reordered_columns_are_an_error(fitted, names):
    X, y, _, _ = gaussian(20, 2, 2)
    frame = pd.DataFrame(X, columns=names)
    with pytest.raises(ValueError, match="same order"):
        fitted(frame, y).predict(frame[names[::-1]])


def test_a_labelled_domain_is_not_taken_by_position():
    X, y, Z, _ = gaussian(20, 2, 2)
    frame, queries = (pd.DataFrame(rows * [1, 100], columns=["a", "b"]) for rows in (X, Z))
    bag, ends = Bagging(random_state=0).fit(frame, y), frame[["b", "a"]].agg(["min", "max"])
    for domain in ends, (ends.loc["min"], dict(ends.loc["max"])):
        labelled = bag.with_rule("distance", domain=domain)
        np.testing.assert_array_equal(labelled.predict_proba(queries), bag.predict_proba(queries))


@pytest.mark.parametrize("weight", [1, 2, 1 / 6])
def test_rows_that_weigh_next_to_nothing_change_next_to_nothing(weight):
    X, y = np.r_[A[0], np.full((60, 1), 1e15)], np.r_[A[1], np.arange(60) % 2]
    expected = p(LDA().fit(*A, np.full(6, weight)), 3.5)
    assert p(LDA().fit(X, y, [weight] * 6 + [1e-45] * 60), 3.5) == pytest.approx(expected)


def test_whole_weights_repeat_a_row_and_zero_removes_it():
    model = LDA().fit(*A, sample_weight=[9, 1, 1, 1, 1, 0])
    assert p(model, 3.5) == pytest.approx(0.999914, abs=5e-7)


@pytest.mark.parametrize("total", [1, 2, 2.001, 1e-30])
def test_weights_that_are_proportions_leave_the_degrees_of_freedom(total):
    model = LDA().fit(*A, sample_weight=np.full(6, total / 6))
    assert p(model, 3.5) == pytest.approx(expit(2))
