"""Bad input gets an error that names the cause, before anything is compiled."""

import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from jaxbag import LDA, Bagging, Holdout, Study
from tests.problems import gaussian

X, Y, Z, TRUTH = gaussian(20, 2, 2)
FRAME = pd.DataFrame(X, columns=["age", "dose"])


def spoilt(array, value):
    array = np.array(array, dtype=object if value is None else float)
    array[3, ...] = value if array.ndim == 1 else [array[3, 0], value]
    return array


BAD_DATA = [
    (spoilt(X, np.nan), Y, r"missing value \(NaN\) in column 1, row 3"),
    (spoilt(X, None), Y, "missing value"),
    (np.ma.masked_greater(X, X.max() - 1e-9), Y, "missing value"),
    (FRAME.assign(dose=spoilt(X, -np.inf)[:, 1]), Y, "infinity in column 'dose'"),
    (FRAME.assign(dose=pd.array([1, None] * 10, "Int64")), Y, "missing value.*'dose'"),
    (FRAME.assign(dose="low"), Y, "text in column 'dose'"),
    (FRAME.assign(dose=pd.Categorical(["a", "b"] * 10)), Y, "text in column 'dose'"),
    (FRAME.assign(dose=pd.Timestamp("2020-01-01")), Y, "datetime.* in column 'dose'"),
    (FRAME.assign(dose=np.array([1, pd.NA] * 10, object)), Y, "missing value.*'dose'"),
    (X * 1e200, Y, "column 0.*Rescale"),
    (X * [1, 1e-200], Y, "column 1.*Rescale"),
    (X, spoilt(Y, np.nan), "y holds a missing value.*row 3"),
    (X, ["a", "b", np.nan, "a"] * 5, "y holds a missing value.*row 2"),
    (X, pd.Series(["a", "b", None, "a"] * 5), "y holds a missing value.*row 2"),
    (X, Y[:-1], "20 rows, but y has 19"),
    (X[:, 0], Y, "2D array"),
    (X[:0], Y[:0], "0 sample"),
    (X, np.c_[Y, Y], "1d array"),
    (X, ["a"] * 20, "only one class, 'a'"),
    (X, X[:, 0], "continuous"),
    (X, np.array([1, "a"] * 10, dtype=object), "mixes labels"),
    (X, [1, "1", "a", 2] * 5, "mixes labels"),
    (X, np.array([1, pd.Timestamp(0)] * 10, dtype=object), "mixes labels"),
    (X[:2], [0, 1], "more rows than classes"),
]


@pytest.mark.parametrize(("X", "y", "message"), BAD_DATA)
def test_bad_data(compilations, X, y, message):
    for use in LDA().fit, Bagging().fit, lambda X, y: Study(Holdout(X, y, X, y), {"a": LDA()}):
        with pytest.raises(ValueError, match=message):
            use(X, y)
    assert not compilations


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"rule": "Votes"}, "Unknown rule 'Votes'. Did you mean 'vote'"),
        ({"rule": None}, "Choose from 'vote', 'average', 'posterior', 'distance'"),
        ({"metric": "cosine"}, "Unknown metric.*'manhattan'"),
        ({"domain": "box"}, "Unknown domain"),
        ({"domain": ([0, 0, 0], [1, 1, 1])}, "2 numbers"),
        ({"domain": ([0, 1], [1, 0])}, "empty in column 1"),
        ({"domain": (0, np.nan)}, "domain holds a missing value"),
        ({"domain": (-np.inf, np.inf)}, "domain=None"),
        ({"domain": "01"}, "Unknown domain"),
        ({"n_estimators": 0}, "n_estimators must be an integer"),
        ({"n_estimators": 2.5}, "n_estimators must be an integer"),
        ({"n_estimators": 10**9}, "1,000,000"),
        ({"max_samples": 75.0}, "max_samples must be a whole number"),
        ({"max_samples": -3}, "max_samples"),
        ({"max_samples": True}, "max_samples"),
        ({"estimator": LinearDiscriminantAnalysis()}, "jaxbag.LDA"),
    ],
)
def test_bad_settings(compilations, settings, message):
    with pytest.raises(ValueError, match=message):
        Bagging(**settings).fit(X, Y)
    with pytest.raises(ValueError, match=f"Method 'bag': .*{message}"):
        Study(Holdout(X, Y, Z, TRUTH), {"bag": Bagging(**settings)})
    assert not compilations


@pytest.mark.parametrize(
    ("indices", "message"),
    [
        ([[0, 1, 20]], r"indices\[0, 2\] is 20.*0 to 19"),
        ([[0, 1], [-1, 2]], r"indices\[1, 0\] is -1"),
        ([[0, 2**32]], "out of range"),
        ([[0.0, 1.0]], "integers"),
        ([[True, False]], "integers"),
        ([0, 1, 2], "2-D"),
        ([[0, 1], [2]], "differ in length"),
        (np.zeros((0, 5), int), "shape"),
    ],
)
def test_bad_indices(compilations, indices, message):
    with pytest.raises(ValueError, match=message):
        Bagging().fit(X, Y, indices=indices)
    assert not compilations


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"grid": {"max_sample": [5]}}, "Unknown grid key.*Did you mean 'max_samples'"),
        ({"grid": {"max_samples": 5}}, "must be a list"),
        ({"grid": {"max_samples": np.array(5)}}, "must be a list"),
        ({"grid": {"rule": "vote"}}, "must be a list"),
        ({"grid": {"max_samples": []}}, "one or more"),
        ({"grid": {"rule": ["vote", "mean"]}}, "Unknown rule 'mean'"),
        ({"grid": {"random_state": [1, 2]}}, "study's seed"),
        ({"grid": {"max_samples": [10**8]}}, "would draw"),
        ({"methods": {}}, "methods must be"),
        ({"methods": {"a": LDA}}, "Method 'a' must be a jaxbag estimator"),
        ({"data": (X, Y, Z, TRUTH)}, "Holdout"),
        ({"repetitions": 0}, "repetitions"),
        ({"repetitions": 10**12}, "repetitions"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_studies(compilations, settings, message):
    with pytest.raises(ValueError, match=message):
        Study(**{"data": Holdout(X, Y, Z, TRUTH), "methods": {"a": Bagging()}, **settings})
    assert not compilations


@pytest.mark.parametrize(
    ("X_test", "y_test", "message"),
    [
        (spoilt(Z, np.nan), TRUTH, "X_test holds a missing value"),
        (Z[:, :1], TRUTH, "2 features, but X_test has 1"),
        (Z, TRUTH[1:], "X_test has 40 rows, but y_test has 39"),
        (Z, TRUTH.astype(str), "label '[01]', which y lacks"),
        (FRAME[["dose", "age"]], Y, "'age' in X but 'dose' in X_test"),
    ],
)
def test_bad_test_sets(X_test, y_test, message):
    with pytest.raises(ValueError, match=message):
        Holdout(FRAME, Y, X_test, y_test)


@pytest.mark.parametrize("estimator", [LDA(), Bagging(random_state=0)], ids=["single", "bagged"])
def test_bad_queries_and_a_bad_refit_lose_nothing(compilations, estimator):
    expected = estimator.fit(X, Y).predict(Z)
    assert compilations, "the other tests rely on this fixture seeing compilations"
    compilations.clear()
    for rows, message in (spoilt(Z, np.nan), "column 1, row 3"), (Z[:, :1], "expecting 2 features"):
        with pytest.raises(ValueError, match=message):
            estimator.predict_proba(rows)
    with pytest.raises(ValueError, match="one class"):
        estimator.fit(X[:, :1], np.zeros(20))
    assert not compilations
    np.testing.assert_array_equal(estimator.predict(Z), expected)
