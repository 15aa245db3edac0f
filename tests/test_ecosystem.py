"""The estimators among scikit-learn's tools, and with other libraries' arrays and frames."""

import pickle
from datetime import date

import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pytest
import skops.io
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_info

from jaxbag import LDA, QDA, Bagging, Logistic, Tree

BOTH = pytest.mark.parametrize(
    "estimator", [LDA(), Bagging(oob_score=True, random_state=0)], ids=["single", "bagged"]
)
NO_BOOTSTRAP_CAN = {
    "check_sample_weight_equivalence_on_dense_data": "a resample has as many rows as X"
}
SINGULAR_CLASSES = dict.fromkeys(NO_BOOTSTRAP_CAN, "its 15 rows of 30 features need shrinkage")


@pytest.mark.slow
@pytest.mark.filterwarnings(
    "ignore::jaxbag.FailedMembersWarning", "ignore:Skipping check", "ignore:.*separates perfectly"
)
@pytest.mark.parametrize(
    ("estimator", "exempt"),
    [
        (LDA(), {}),
        (Bagging(), NO_BOOTSTRAP_CAN),
        (Logistic(), {}),
        (Tree(), {}),
        (QDA(shrinkage=0.1), {}),
        (QDA(), SINGULAR_CLASSES),
    ],
    ids=lambda value: "" if isinstance(value, dict) else repr(value),
)
def test_scikit_learns_own_checks(estimator, exempt):
    results = check_estimator(estimator, expected_failed_checks=exempt)
    assert sum(result["status"] == "passed" for result in results) > 50


@BOTH
def test_frames_pipelines_and_pickles(ripley, estimator):
    X, y, Z, _ = ripley
    with pytest.raises(NotFittedError):
        estimator.predict(Z)
    expected = clone(estimator).fit(X, y).predict_proba(Z)
    for library in pd, pl:
        frame, queries = (library.DataFrame({"a": rows[:, 0], "b": rows[:, 1]}) for rows in (X, Z))
        restored = pickle.loads(pickle.dumps(clone(estimator).fit(frame, library.Series(y))))
        assert restored.feature_names_in_.tolist() == ["a", "b"]
        np.testing.assert_array_equal(restored.predict_proba(queries), expected)
        with pytest.raises(ValueError, match="same order"):
            restored.predict(queries[["b", "a"]])
    pipeline = make_pipeline(StandardScaler(), clone(estimator)).fit(X, y)
    np.testing.assert_allclose(pipeline.predict_proba(Z), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["low", "high"] * 3, "text in column 'b'"),
        ([1, None] * 3, "missing value.*column 'b'"),
        ([True, None] * 3, "missing value.*column 'b'"),
        ([date(2020, 1, 1)] * 6, "date.* in column 'b'"),
    ],
)
def test_a_bad_polars_column_is_named(values, message):
    with pytest.raises(ValueError, match=message):
        LDA().fit(pl.DataFrame({"a": range(6), "b": values}), [0, 1] * 3)


@BOTH
def test_jax_arrays(ripley, estimator):
    X, y, Z = np.float32(ripley[0]), ripley[1], np.float32(ripley[2])
    weights = np.arange(250) % 3
    expected = clone(estimator).fit(X, y, weights).predict_proba(Z)
    fitted = clone(estimator).fit(*map(jnp.asarray, (X, y, weights)))
    shares = fitted.predict_proba(jnp.asarray(Z))
    assert type(shares) is type(fitted.classes_) is np.ndarray
    np.testing.assert_array_equal(shares, expected)


@pytest.mark.parametrize("array", [jnp.asarray, pl.Series, tuple])
def test_priors_of_another_library(ripley, array):
    lda = LDA(array([0.25, 0.75])).fit(ripley[0] + 1e9, ripley[1])
    assert (type(lda.priors_), lda.priors_.dtype) == (np.ndarray, np.float64)
    np.testing.assert_allclose(lda.xbar_ - 1e9, [0.25, 0.75] @ (lda.means_ - 1e9), atol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.uint8, bool, pd.SparseDtype(float, np.nan)])
def test_rows_of_any_real_type(ripley, dtype):
    bag, rows = Bagging(random_state=0).fit(*ripley[:2]), np.array([[0, 1], [1, 0], [0, 0]])
    typed = rows.astype(dtype) if isinstance(dtype, type) else pd.DataFrame(rows).astype(dtype)
    for method in bag.predict_proba, LDA().fit(*ripley[:2]).transform:
        np.testing.assert_array_equal(method(typed), method(rows.astype(float)))


@pytest.mark.parametrize("learner", [LDA(), QDA(), Logistic(), Tree()], ids=repr)
def test_skops_saves_and_loads(ripley, learner):
    X, y, Z, _ = ripley
    bag = Bagging(learner, oob_score=isinstance(learner, LDA), random_state=0)
    for model in learner.fit(X, y), bag.fit(X, y):
        expected, saved = model.predict(Z), skops.io.dumps(model)
        loaded = skops.io.loads(saved, trusted=skops.io.get_untrusted_types(data=saved))
        np.testing.assert_array_equal(loaded.predict(Z), expected)
        assert getattr(loaded, "oob_score_", 0) == getattr(model, "oob_score_", 0)


def test_the_spellings_of_other_libraries(ripley):
    X, y, Z = ripley[0][30:], ripley[1][30:], ripley[2]
    for habit, plain in [
        (Bagging(None, 50, None, None, random_state=0), Bagging(random_state=0)),
        (LDA("uniform"), LDA([0.5, 0.5])),
        (QDA("uniform", None), QDA([0.5, 0.5])),
    ]:
        np.testing.assert_array_equal(*(one.fit(X, y).predict_proba(Z) for one in (habit, plain)))


def test_a_notebook_displays_a_bag_without_redrawing_it(ripley, monkeypatch):
    bag = Bagging(oob_score=True, random_state=0).fit(*ripley[:2])
    monkeypatch.setattr(
        "jaxbag.estimators.fitted_members.drawn_again", lambda *_: pytest.fail("drawn again")
    )
    assert "oob_score_" in dir(bag)
    assert "Bagging" in bag.set_params(rule="average", max_memory=1)._repr_html_()


@pytest.mark.parametrize("learner", [None, LDA()], ids=["default", "given"])
def test_a_search_over_the_learners_settings(ripley, learner):
    X, y, _, _ = ripley
    values, bag = [0, 1.0], Bagging(learner, rule="posterior", random_state=0)
    search = GridSearchCV(bag, {"estimator__shrinkage": values}, scoring="neg_log_loss").fit(X, y)
    expected = [
        cross_val_score(
            clone(bag).set_params(estimator=LDA(shrinkage=value)), X, y, scoring="neg_log_loss"
        ).mean()
        for value in values
    ]
    assert search.cv_results_["mean_test_score"].tolist() == expected
    assert expected[0] != expected[1]
    assert bag.estimator is learner


@pytest.mark.slow
def test_cross_validation_in_other_processes(ripley):
    task = Bagging(random_state=0), *ripley[:2]
    scores = cross_val_score(*task, scoring="roc_auc", n_jobs=2, error_score="raise")
    np.testing.assert_allclose(scores, cross_val_score(*task, scoring="roc_auc"))


def test_inside_other_estimators(ripley):
    X, y, Z, truth = ripley
    for outer in (
        AdaBoostClassifier(LDA(), n_estimators=3),  # its weights sum to 1
        CalibratedClassifierCV(Bagging(random_state=0)),
        make_pipeline(LDA().set_output(transform="pandas"), Bagging(random_state=0)),
    ):
        assert outer.fit(X, y).score(Z, truth) > 0.87


def test_the_number_of_blas_threads_is_left_as_it_was(ripley):
    before = threadpool_info()
    Bagging(n_estimators=120).fit(*ripley[:2])
    assert threadpool_info() == before


def test_a_refit_to_an_array_forgets_the_names_and_keeps_the_labels_type(ripley):
    X, y = ripley[0], (7 * ripley[1] + 2).astype(np.int8)
    model = LDA().fit(pd.DataFrame(X, columns=["a", "b"]), y).fit(X[:, :1], y)
    assert (model.n_features_in_, hasattr(model, "feature_names_in_")) == (1, False)
    assert (model.classes_.tolist(), model.classes_.dtype) == ([2, 9], np.int8)
    np.testing.assert_array_equal(model.coef_, LDA().fit(X[:, :1], ripley[1]).coef_)
