"""LDA against R's MASS and against published tables."""

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix

from jaxbag import LDA, Bagging, reference


def test_ripley_errors(ripley):
    X, y, X_test, y_test = ripley
    assert (X.shape, X_test.shape, y.sum(), y_test.sum()) == ((250, 2), (1000, 2), 125, 500)
    assert np.sum(LDA().fit(X, y).predict(X_test) != y_test) == 108


def split(name, published, ripley):
    if name == "synth":
        return ripley
    if name == "vowel":
        train, test, target = published("vowel_train"), published("vowel_test"), "y"
    else:
        days, target = published("smarket"), "Direction"
        train, test = (days[["Lag1", "Lag2", target]][(days.Year == 2005) == t] for t in (0, 1))
    return train.drop(columns=target), train[target], test.drop(columns=target), test[target]


@pytest.mark.parametrize("name", ["synth", "vowel", "smarket"])
def test_posteriors_match_r(name, published, ripley):
    X, y, X_test, _ = split(name, published, ripley)
    expected = published(f"expected/{name}_lda_test_posterior")
    lda = LDA().fit(X, y)
    assert [str(label) for label in lda.classes_] == list(expected.columns)
    np.testing.assert_allclose(lda.predict_proba(X_test), expected, rtol=0, atol=1e-9)

    twin = reference.fit_lda(np.asarray(X), np.unique(y, return_inverse=True)[1], expected.shape[1])
    posteriors = reference.predict_proba([twin], np.asarray(X_test), "posterior")
    np.testing.assert_allclose(posteriors, expected, rtol=0, atol=1e-9)


def test_esl_table_4_1(published, ripley):
    X, y, X_test, y_test = split("vowel", published, ripley)
    lda = LDA().fit(X, y)
    assert (np.sum(lda.predict(X) != y), np.sum(lda.predict(X_test) != y_test)) == (167, 257)


def test_khans_tumours_in_esl_chapter_18(published):
    train, test = published("khan_train"), published("khan_test")
    X, X_test = train.drop(columns="y"), test.drop(columns="y")
    assert X.shape == (63, 2308)
    assert np.sum(LDA(shrinkage=1).fit(X, train.y).predict(X_test) != test.y) == 5
    bag = Bagging(LDA(shrinkage=1)).fit(X, train.y, indices=[np.arange(63)])
    assert np.sum(bag.predict(X_test) != test.y) == 5


def test_islr_tables_4_4_and_4_5(published):
    table = published("default")
    X, y = np.column_stack([table.balance, table.student == "Yes"]), table.default == "Yes"
    lda = LDA().fit(X, y)
    assert confusion_matrix(lda.predict(X), y).ravel().tolist() == [9644, 252, 23, 81]
    cautious = lda.predict_proba(X)[:, 1] > 0.2
    assert confusion_matrix(cautious, y).ravel().tolist() == [9432, 138, 235, 195]


def test_islr_smarket_lab(published, ripley):
    X, y, X_test, y_test = split("smarket", published, ripley)
    predicted = LDA().fit(X, y).predict(X_test)
    assert confusion_matrix(predicted, y_test).ravel().tolist() == [35, 35, 76, 106]
