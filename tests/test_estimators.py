"""LDA and Bagging as scikit-learn users meet them, and on inputs with known answers."""

import pickle

import jax
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from jaxbag import LDA, Bagging, FailedMembersWarning, Holdout, Status, Study
from tests.problems import A, gaussian, resamples


def small_bag(**settings):
    return Bagging(**{"n_estimators": 20, "max_samples": 20, "random_state": 0, **settings})


@pytest.mark.parametrize(
    ("X", "query"),
    [
        pytest.param(A[0], [3.5], id="plain"),
        pytest.param(A[0] * 1e-13, [3.5e-13], id="small units"),
        pytest.param(A[0] * 1e20, [3.5e20], id="large units"),
        pytest.param(A[0] + 1e9, [3.5 + 1e9], id="offset"),
        pytest.param(np.float32(A[0] + 1e6), [3.5 + 1e6], id="float32"),
        pytest.param(A[0] * [1, 2], [3.5, 7], id="duplicate"),
        pytest.param(A[0] * [1, 0] + [0, 0.1], [3.5, 0.2], id="constant"),
        pytest.param(np.c_[A[0], [0.3] * 3 + [0.1 + 0.2] * 3], [3.5, 0.2], id="rounding"),
    ],
)
def test_closed_form_posterior(X, query):
    # The means are 1 and 5 and the pooled variance is 1, so the log odds are 4 (z − 3).
    assert LDA().fit(X, A[1]).predict_proba([query])[0, 1] == pytest.approx(expit(2), abs=1e-12)


def test_tails_keep_their_logarithm():
    np.testing.assert_allclose(LDA().fit(*A).predict_log_proba([[13], [1003]])[:, 0], [-40, -4000])


def test_more_features_than_rows():
    X = [[0, 1, 0, 2, 1], [1, 0, 2, 1, 3], [3, 4, 1, 0, 2], [4, 2, 2, 3, 0]]
    lda = LDA().fit(X, [0, 0, 1, 1])
    assert lda.rank_ == 2
    assert lda.predict_proba([[2, 2, 1, 1, 1]])[0, 1] == pytest.approx(0.452, abs=5e-4)


def test_separation_without_spread_decides():
    X = np.array([[2.0], [2], [2], [5], [5], [5]])
    np.testing.assert_array_equal(LDA().fit(X, A[1]).predict_proba(X), np.eye(2)[A[1]])


@pytest.mark.parametrize("unit", [1, 10, 0.1, 0.3, 7e-9])
def test_the_midpoint_goes_to_the_first_class_in_any_unit(unit):
    X, y = A[0] * unit, A[1]
    assert LDA().fit(X, y).predict([[3 * unit]]) == [0]
    bag = Bagging().fit(X, y, indices=[range(6)])
    for rule in "vote", "average", "posterior", "distance":
        assert bag.with_rule(rule).predict([[3 * unit]]) == [0]


def test_groups_of_classes_too_far_apart_are_refused():
    X, y, _, _ = gaussian(200, 2, 4)
    X[y >= 2, 0] += 1e9
    study = Study(Holdout(X, y, X, y), {"bag": Bagging()}, repetitions=2)
    for use in LDA().fit, Bagging().fit, lambda X, y: study.run():
        with pytest.raises(ValueError, match="fit each group by itself"):
            use(X, y)


@pytest.mark.parametrize("dtype", ["Int64", "boolean", "string", "category"])
def test_pandas_labels_come_back_as_given(dtype):
    values = {"Int64": [2**60, 2**60 + 1], "boolean": [False, True]}.get(dtype, ["a", "b"])
    y = pd.Series(np.array(values)[A[1]], dtype=dtype)
    assert repr(LDA().fit(A[0], y).predict([[0], [6]]).tolist()) == repr(values)


def test_equal_means_give_the_priors_and_a_tie_goes_first():
    lda = LDA().fit([[0.1], [0.2], [0.3], [0.3], [0.2], [0.1]], A[1])
    assert lda.predict_proba([[-50], [70]]).tolist() == [[0.5, 0.5]] * 2
    assert not lda.predict([[-50], [70]]).any()


@pytest.mark.parametrize("n_classes", [2, 4])
def test_attributes_mean_what_scikit_learns_do(n_classes):
    X, y, Z, _ = gaussian(101, 3, n_classes)
    ours, theirs = LDA().fit(X, y), LinearDiscriminantAnalysis().fit(X, y)
    np.testing.assert_allclose(ours.means_, theirs.means_)
    np.testing.assert_allclose(ours.priors_, theirs.priors_)
    # scikit-learn's divisor is n or n − K, depending on its release.
    ratio = ours.coef_[0, 0] / theirs.coef_[0, 0]
    assert min(abs(ratio - 1), abs(ratio - (101 - n_classes) / 101)) < 1e-12
    log_priors = np.log(ours.priors_) if n_classes > 2 else np.diff(np.log(ours.priors_))
    np.testing.assert_allclose(ours.coef_, ratio * theirs.coef_)
    np.testing.assert_allclose(
        ours.intercept_, ratio * (theirs.intercept_ - log_priors) + log_priors
    )
    np.testing.assert_allclose(
        ours.decision_function(Z), np.squeeze(Z @ ours.coef_.T + ours.intercept_)
    )


@pytest.mark.parametrize("names", [["no", "yes"], [-1, 7], [False, True], [2**40, 2**40 + 1]])
@pytest.mark.parametrize("estimator", [LDA(), small_bag()], ids=["single", "bagged"])
def test_labels_come_back_as_given(ripley, names, estimator):
    X, y, Z, _ = ripley
    numbered = clone(estimator).fit(X, y).predict(Z)
    named = clone(estimator).fit(X, np.array(names)[y]).predict(Z)
    assert named.tolist() == np.array(names)[numbered].tolist()


@pytest.mark.parametrize("seed", range(3))
def test_units_offsets_row_order_and_class_names_change_nothing(seed):
    X, y, Z, _ = gaussian(90, 3, 3, seed)
    rng, indices = np.random.default_rng(seed), resamples(90, 23, 61, seed)
    units, order, renamed = (
        10.0 ** rng.integers(-30, 30, 3),
        rng.permutation(90),
        np.array([2, 0, 1]),
    )
    bag = Bagging().fit(X, y, indices=indices)
    other = Bagging().fit(
        (X[order] + 1e3) * units, renamed[y[order]], indices=order.argsort()[indices]
    )
    for rule in "vote", "average", "posterior", "distance":
        changed = other.with_rule(rule).predict_proba((Z + 1e3) * units)[:, renamed]
        np.testing.assert_allclose(changed, bag.with_rule(rule).predict_proba(Z), rtol=0, atol=1e-9)


def test_with_rule_shares_members_and_leaves_the_original(ripley):
    X, y, Z, _ = ripley
    bag = small_bag(metric="manhattan").fit(X, y)
    voting = bag.with_rule("vote")
    assert (bag.rule, voting.rule, voting.metric) == ("distance", "vote", "manhattan")
    np.testing.assert_array_equal(
        voting.predict_proba(Z), small_bag(rule="vote").fit(X, y).predict_proba(Z)
    )


def test_given_indices_are_used_and_kept(ripley):
    X, y, Z, _ = ripley
    indices = np.arange(250)[None]
    bag = Bagging(rule="posterior").fit(X, y, indices=indices)
    indices[:] = 0
    np.testing.assert_array_equal(bag.estimators_samples_, [np.arange(250)])
    np.testing.assert_allclose(bag.predict_proba(Z), LDA().fit(X, y).predict_proba(Z), atol=1e-12)


def test_random_states(ripley):
    def drawn(state):
        return small_bag(random_state=state).fit(*ripley[:2]).estimators_samples_.tolist()

    for make in int, np.random.RandomState, np.random.default_rng:
        assert drawn(make(1)) == drawn(make(1)) != drawn(make(2))
    assert not np.array_equal(*(Bagging().fit(*ripley[:2]).estimators_samples_ for _ in range(2)))


def test_a_fraction_of_the_rows(ripley):
    assert small_bag(max_samples=0.08).fit(*ripley[:2]).estimators_samples_.shape == (20, 20)


def test_failed_members_are_counted_in_one_warning():
    with pytest.warns(FailedMembersWarning, match="1 of 3 members.*one class.*max_samples") as seen:
        bag = Bagging(rule="vote").fit(*A, indices=[[0, 1, 2, 2], [0, 1, 4, 5], [1, 2, 3, 4]])
    assert len(seen) == 1
    assert bag.status_.tolist() == [Status.ONE_CLASS, Status.OK, Status.OK]
    assert bag.predict_proba([[5]]).tolist() == [[0, 1]]


def test_no_usable_member_is_an_error():
    with pytest.raises(ValueError, match=r"None of the 2.*one class and 1 held no more rows"):
        Bagging().fit(*A, indices=[[0, 1], [0, 5]])
    X, y = np.arange(9.0)[:, None], np.arange(9) // 3
    bag = Bagging().fit(X, y, indices=[[0, 1, 3, 4], [3, 4, 7, 8]])
    with pytest.raises(ValueError, match="2 lacked a class"):
        bag.with_rule("average")


@pytest.mark.parametrize("estimator", [LDA(), small_bag()], ids=["single", "bagged"])
def test_frames_pipelines_and_pickles(ripley, estimator):
    X, y, Z, _ = ripley
    with pytest.raises(NotFittedError):
        estimator.predict(Z)
    expected = clone(estimator).fit(X, y).predict_proba(Z)
    frame, queries = (pd.DataFrame(rows, columns=["a", "b"]) for rows in (X, Z))
    restored = pickle.loads(pickle.dumps(clone(estimator).fit(frame, pd.Series(y))))
    np.testing.assert_array_equal(restored.predict_proba(queries), expected)
    with pytest.raises(ValueError, match="same order"):
        restored.predict(queries[["b", "a"]])
    pipeline = make_pipeline(StandardScaler(), clone(estimator)).fit(X, y)
    np.testing.assert_allclose(pipeline.predict_proba(Z), expected, atol=1e-12)


def test_a_rows_result_does_not_depend_on_the_others(ripley):
    X, y, Z, _ = ripley
    bag = small_bag().fit(X, y)
    many = bag.predict_proba(np.tile(Z, (20, 1)))
    np.testing.assert_allclose(many, np.tile(bag.predict_proba(Z), (20, 1)), rtol=0, atol=1e-14)
    np.testing.assert_allclose(bag.predict_proba(Z[7:8]), many[7:8], rtol=0, atol=1e-14)


def test_the_users_jax_settings_are_neither_needed_nor_changed(ripley):
    X, y, Z, _ = ripley
    before = dict(jax.config.values)
    expected = small_bag().fit(X, y).predict_proba(Z)
    assert dict(jax.config.values) == before
    assert jax.numpy.zeros(1).dtype == np.float32
    assert (type(expected), expected.dtype) == (np.ndarray, np.float64)
    with (
        jax.numpy_rank_promotion("raise"),
        jax.numpy_dtype_promotion("strict"),
        jax.debug_nans(True),
    ):
        np.testing.assert_array_equal(small_bag().fit(X, y).predict_proba(Z), expected)
