"""LDA and Bagging as their users meet them."""

import jax
import numpy as np
import pandas as pd
import pytest

from jaxbag import LDA, Bagging, FailedMembersWarning, Holdout, Status, Study
from tests.problems import A, gaussian


def small_bag(**settings):
    return Bagging(**{"n_estimators": 20, "max_samples": 20, "random_state": 0, **settings})


@pytest.mark.parametrize("unit", [1, 10, 0.1, 0.3, 7e-9])
def test_the_midpoint_goes_to_the_first_class_in_any_unit(unit):
    X, y = A[0] * unit, A[1]
    assert LDA().fit(X, y).predict([[3 * unit]]) == [0]
    bag = Bagging().fit(X, y, indices=[range(6)])
    for rule in "vote", "average", "posterior", "distance":
        assert bag.with_rule(rule).predict([[3 * unit]]) == [0]


@pytest.mark.slow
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


def test_with_rule_shares_members_and_leaves_the_original(ripley):
    X, y, Z, _ = ripley
    bag = small_bag(estimator=LDA(), metric="manhattan").fit(X, y)
    voting = bag.with_rule("vote").set_params(estimator__shrinkage=1)
    assert bag.estimator.shrinkage == 0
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
    assert bag.shares([[5]]).tolist() == [[0, 1]]


def test_no_usable_member_is_an_error():
    with pytest.raises(ValueError, match=r"None of the 2.*one class and 1 held no more rows"):
        Bagging().fit(*A, indices=[[0, 1], [0, 5]])
    X, y = np.arange(9.0)[:, None], np.arange(9) // 3
    bag = Bagging().fit(X, y, indices=[[0, 1, 3, 4], [3, 4, 7, 8]])
    with pytest.raises(ValueError, match="2 lacked a class"):
        bag.with_rule("average")
    with pytest.raises(ValueError, match="2 lacked a class"):
        bag.set_params(rule="average").predict(X)


def test_another_rule_says_which_further_members_it_leaves_out():
    X, y = np.arange(9.0)[:, None], np.arange(9) // 3
    bag = Bagging().fit(X, y, indices=[[0, 1, 3, 8], [3, 4, 7, 8]])
    with pytest.warns(FailedMembersWarning, match=r"1 of 2 members are left out \(1;"):
        assert bag.with_rule("average").n_failed_ == 1
    assert bag.n_failed_ == 0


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
