"""Bad input gets an error that names the cause, before anything is compiled."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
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
    ((9 * X).astype("timedelta64[D]"), Y, "dates or durations"),
    (np.full((20, 2), "NaT", "datetime64[s]"), Y, "dates or durations"),
    ([[np.timedelta64(i, "h"), 0.5] for i in range(20)], Y, "dates or durations"),
    (X * 1e200, Y, "column 0.*Rescale"),
    (X * [1, 1e-200], Y, "column 1.*Rescale"),
    (X, spoilt(Y, np.nan), "y holds a missing value.*row 3"),
    (X, ["a", "b", np.nan, "a"] * 5, "y holds a missing value.*row 2"),
    (X, pd.Series(["a", "b", None, "a"] * 5), "y holds a missing value.*row 2"),
    (X, Y[:-1], "20 rows, but y has 19"),
    (X[:, 0], Y, "2D array"),
    (sparse.csr_array(X), Y, "dense data is required"),
    (FRAME.rename(columns={"age": 0}), Y, "mixes column names"),
    (X[:0], Y[:0], "0 sample"),
    (X, np.c_[Y, Y], "1d array"),
    (X, ["a"] * 20, "only one class, 'a'"),
    (X, X[:, 0], "continuous"),
    (X, [Decimal("0.5"), Decimal(1)] * 10, "continuous"),
    (X, [{1}, {2}] * 10, "one label for each row"),
    (X, np.array([1, "a"] * 10, dtype=object), "mixes labels"),
    (X, [1, "1", "a", 2] * 5, "mixes labels"),
    (X, np.array([1, pd.Timestamp(0)] * 10, dtype=object), "mixes labels"),
    (X[:2], [0, 1], "more rows than classes"),
]


@pytest.mark.parametrize(("X", "y", "message"), BAD_DATA)
def test_bad_data(kernels, X, y, message):
    for use in LDA().fit, Bagging().fit, lambda X, y: Study(Holdout(X, y, X, y), {"a": LDA()}):
        with pytest.raises(ValueError, match=message):
            use(X, y)
    assert not kernels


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
        ({"domain": np.array([0, 9], "timedelta64[D]")}, "dates or durations"),
        ({"n_estimators": 10**6, "max_samples": 10**8}, "would draw 100,000,000,000,000"),
        ({"n_estimators": 0}, "n_estimators must be an integer"),
        ({"n_estimators": 2.5}, "n_estimators must be an integer"),
        ({"n_estimators": 10**9}, "1,000,000"),
        ({"max_samples": 75.0}, "max_samples must be a whole number"),
        ({"max_samples": -3}, "max_samples"),
        ({"max_samples": True}, "max_samples"),
        ({"max_samples": 21, "bootstrap": False}, "21 rows without replacement.*only 20"),
        ({"max_samples": 1, "stratify": True}, "each of the 2 classes"),
        ({"max_features": 3}, "max_features must be an integer from 1 to 2"),
        ({"max_features": "sqrt"}, "max_features must be a whole number"),
        ({"bootstrap": "False"}, "bootstrap must be True or False"),
        ({"stratify": Y}, "stratify must be True or False"),
        ({"max_memory": "2 bushels"}, "max_memory must be"),
        ({"max_memory": "1 kB"}, "the budget is 1000 bytes"),
        ({"estimator": LinearDiscriminantAnalysis()}, "jaxbag.LDA"),
    ],
)
def test_bad_settings(kernels, settings, message):
    with pytest.raises(ValueError, match=message):
        Bagging(**settings).fit(X, Y)
    with pytest.raises(ValueError, match=f"Method 'bag': .*{message}"):
        Study(Holdout(X, Y, Z, TRUTH), {"bag": Bagging(**settings)})
    assert not kernels


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"priors": [-0.1, 1.1]}, "negative"),
        ({"priors": [np.nan, 0.5]}, "NaN"),
        ({"priors": [0.2, 0.3, 0.5]}, "wrong length.*2 classes"),
        ({"priors": "unifrom"}, "Did you mean 'uniform'"),
        ({"priors": 0.5}, "wrong length"),
        ({"priors": [1, 1]}, "sum to 1, not 2"),
        ({"priors": ["0.5", "0.5"]}, "must be numbers"),
        ({"priors": {"a": 0.5, "b": 0.5}}, r"classes are \[0, 1\]"),
        ({"shrinkage": 1.5}, "shrinkage must be"),
        ({"shrinkage": np.nan}, "shrinkage must be"),
        ({"shrinkage": True}, "shrinkage must be"),
        ({"shrinkage": "Auto"}, "or 'auto'"),
        ({"covariance": "MLE"}, "Did you mean 'mle'"),
        ({"n_components": 2}, "n_components must be an integer from 1 to 1"),
    ],
)
def test_bad_learners(kernels, settings, message):
    for estimator in LDA(**settings), Bagging(LDA(**settings)):
        with pytest.raises(ValueError, match=message):
            estimator.fit(X, Y)
    assert not kernels


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (spoilt(np.ones(20), -1), "-1 in row 3"),
        (spoilt(np.ones(20), np.nan), "nan in row 3"),
        (spoilt(np.ones(20), np.inf), "inf in row 3"),
        (np.ones(19), "20 rows, but sample_weight"),
        (np.zeros(20), "Every sample_weight is zero"),
        (["a"] * 20, "must hold numbers"),
        (Y, "only one class with a positive sample_weight"),
    ],
)
def test_bad_weights(kernels, weights, message):
    for estimator in LDA(), Bagging():
        with pytest.raises(ValueError, match=message):
            estimator.fit(X, Y, weights)
    assert not kernels


def test_weights_that_cannot_be_drawn_by():
    with pytest.raises(ValueError, match="one or the other"):
        Bagging().fit(X, Y, np.ones(20), [[0, 1, 2]])
    with pytest.raises(ValueError, match="every member draws every row"):
        Bagging(max_features=1, bootstrap=False).fit(X, Y, 1 + Y)
    with pytest.raises(ValueError, match=r"class 1 should fill 13\.2 rows.*only 9"):
        Bagging(max_samples=15, bootstrap=False, stratify=True).fit(X, Y, 1 + 8 * Y)


def test_scoring_against_labels_of_another_type():
    with pytest.raises(ValueError, match="Use one type"):
        LDA().fit(X, Y).score(X, Y.astype(str))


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
def test_bad_indices(kernels, indices, message):
    with pytest.raises(ValueError, match=message):
        Bagging().fit(X, Y, indices=indices)
    assert not kernels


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
        ({"grid": {"oob_score": [True]}}, "would set nothing"),
        ({"grid": {"max_samples": [10**8]}}, "would draw"),
        ({"grid": {"max_samples": range(10, 10**12)}}, "limit of 100,000 cells"),
        ({"methods": {}}, "methods must be"),
        ({"methods": {"a": LDA}}, "Method 'a' must be a jaxbag estimator"),
        ({"data": (X, Y, Z, TRUTH)}, "Holdout"),
        ({"repetitions": 0}, "repetitions"),
        ({"repetitions": 10**12}, "repetitions"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_studies(kernels, settings, message):
    with pytest.raises(ValueError, match=message):
        Study(**{"data": Holdout(X, Y, Z, TRUTH), "methods": {"a": Bagging()}, **settings})
    assert not kernels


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
def test_bad_queries_and_a_bad_refit_lose_nothing(kernels, estimator):
    expected = estimator.fit(X, Y).predict(Z)
    assert kernels, "the other tests rely on this fixture seeing kernels"
    kernels.clear()
    for rows, message in [
        (spoilt(Z, np.nan), "column 1, row 3"),
        (Z[:, :1], "expecting 2 features"),
        (np.array([[24, 24]], "timedelta64[h]"), "dates or durations"),
    ]:
        with pytest.raises(ValueError, match=message):
            estimator.predict_proba(rows)
    with pytest.raises(ValueError, match="one class"):
        estimator.fit(X[:, :1], np.zeros(20))
    assert not kernels
    np.testing.assert_array_equal(estimator.predict(Z), expected)
