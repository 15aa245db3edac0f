"""The learners against R and against published tables."""

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix

from jaxbag import LDA, QDA, Bagging, Logistic, reference
from tests.problems import TWINS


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
@pytest.mark.parametrize("kind", [LDA, QDA, Logistic])
def test_posteriors_match_r(kind, name, published, ripley):
    X, y, X_test, _ = split(name, published, ripley)
    expected = published(f"expected/{name}_{kind.__name__.lower()}_test_posterior")
    # R's multinomial fit stops further from the maximum than its binary one.
    atol = 1e-9 if kind is not Logistic else 1e-3 if name == "vowel" else 1e-6
    model = kind().fit(X, y)
    assert [str(label) for label in model.classes_] == list(expected.columns)
    np.testing.assert_allclose(model.predict_proba(X_test), expected, rtol=0, atol=atol)

    twin = TWINS[kind](np.asarray(X), np.unique(y, return_inverse=True)[1], expected.shape[1])
    posteriors = reference.predict_proba([twin], np.asarray(X_test), "posterior")
    np.testing.assert_allclose(posteriors, expected, rtol=0, atol=atol)


@pytest.mark.parametrize(
    ("kind", "errors"), [(LDA, (167, 257)), (QDA, (6, 244)), (Logistic, (118, 237))]
)
def test_esl_table_4_1(published, ripley, kind, errors):
    X, y, X_test, y_test = split("vowel", published, ripley)
    model = kind().fit(X, y)
    assert (np.sum(model.predict(X) != y), np.sum(model.predict(X_test) != y_test)) == errors


def test_esl_figure_4_7(published, ripley):
    X, y, X_test, y_test = split("vowel", published, ripley)
    errors = [np.sum(QDA(pooling=i / 20).fit(X, y).predict(X_test) != y_test) for i in range(21)]
    assert (np.argmin(errors) / 20, min(errors)) == (0.1, 209)


@pytest.mark.parametrize("name", ["saheart_t42", "default_t43"])
def test_esl_table_4_2_and_islr_table_4_3(published, name):
    rows, expected = published(name[:-4]), published(f"expected/{name}")
    if name == "saheart_t42":
        rows["famhistPresent"] = rows.famhist == "Present"
        model = Logistic().fit(rows[expected.term[1:]], rows.chd)
    else:
        X = np.column_stack([rows.balance, rows.income / 1000, rows.student == "Yes"])
        model = Logistic().fit(X, rows.default)
    np.testing.assert_allclose(
        np.r_[model.intercept_, model.coef_[0]], expected.Estimate, rtol=1e-6
    )
    # R takes its standard errors from the step before the last.
    errors = np.r_[model.intercept_se_, model.coef_se_[0]]
    np.testing.assert_allclose(errors, expected["Std..Error"], rtol=1e-4)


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


@pytest.mark.parametrize(
    ("kind", "table"),
    [(LDA, [35, 35, 76, 106]), (Logistic, [35, 35, 76, 106]), (QDA, [30, 20, 81, 121])],
)
def test_islr_smarket_lab(published, ripley, kind, table):
    X, y, X_test, y_test = split("smarket", published, ripley)
    predicted = kind().fit(X, y).predict(X_test)
    assert confusion_matrix(predicted, y_test).ravel().tolist() == table
