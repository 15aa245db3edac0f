"""float32 against float64, on the same resamples."""

import jax.extend
import numpy as np
import pytest

from jaxbag import LDA, QDA, Bagging, Holdout, Study, functional
from jaxbag.ensemble import combine
from jaxbag.numerics.precision import _in_float32
from tests.problems import gaussian, resamples

pytestmark = pytest.mark.slow


def both(learner, X, y):
    return [Bagging(learner, precision=p, random_state=0).fit(X, y) for p in ("float64", "float32")]


@pytest.mark.parametrize(
    ("learner", "d", "n_classes", "rule"),
    [
        (LDA(), 2, 2, "distance"),
        (LDA(), 9, 3, "distance"),
        (LDA(), 53, 2, "distance"),
        (QDA(), 9, 3, "posterior"),
    ],
    ids=str,
)
def test_probabilities_move_but_only_in_the_last_digits(learner, d, n_classes, rule):
    X, y, Z, _ = gaussian(200, d, n_classes, n_test=100)
    Z[-1] = 1e90  # far outside what float32 holds
    exact, narrow = (bag.with_rule(rule) for bag in both(learner, X + 1e6, y))
    expected, shares = exact.predict_proba(Z + 1e6), narrow.predict_proba(Z + 1e6)
    assert shares.dtype == np.float64
    assert 0 < np.abs(shares - expected)[:-1].max() < 1e-4
    assert shares[-1].sum() == pytest.approx(1)


@pytest.mark.parametrize("learner", [LDA(), QDA()], ids=str)
def test_groups_of_classes_far_apart_are_told_apart_in_float64(learner):
    X, y, _, _ = gaussian(200, 9, 3)
    X[:, 0] += 1e5 * (y == 0)
    exact, narrow = (bag.with_rule("posterior").predict_proba(X) for bag in both(learner, X, y))
    np.testing.assert_allclose(narrow, exact, rtol=0, atol=1e-4)


def test_ill_conditioned_members_are_fitted_in_float64():
    X, y, _, _ = gaussian(200, 9, 3)
    X[:, 1] = X[:, 0] + 1e-2 * X[:, 1]
    exact, narrow = both(LDA(), X, y)
    np.testing.assert_allclose(narrow.estimators_coef_, exact.estimators_coef_, rtol=1e-7)


def test_a_study_and_its_folder(ripley, tmp_path):
    # Every member holds all rows, and the test rows lie a hair on their own side of its boundary.
    X, y, _, _ = ripley
    lda, truth = LDA().fit(X, y), np.arange(200) % 2
    (first, second), along = lda.coef_[0], np.linspace(-1, 0.8, 200)
    Z = np.c_[along, (2e-9 * (truth - 0.5) - lda.intercept_ - first * along) / second]

    def run(precision, out=None):
        bag = Bagging(None, 5, bootstrap=False, rule="vote", precision=precision)
        data = Holdout(X, y, np.r_[Z, Z + [0, 1e-4] * (truth[:, None] - 0.5)], np.tile(truth, 2))
        return Study(data, {"bag": bag}, repetitions=2).run(out).summary().error.item()

    assert run("float64", tmp_path) == 0
    assert 0.1 < run("float32") < 0.4  # a toss at those rows, and right at the ones beside them
    with pytest.raises(ValueError, match="precision"):
        run("float32", tmp_path)


def operations_of(jaxpr):
    yield from jaxpr.eqns
    for inner in jax.extend.core.subjaxprs(jaxpr):
        yield from operations_of(inner)


@pytest.mark.parametrize("rule", ["vote", "posterior", "distance"])
def test_no_pass_over_the_rows_is_left_in_float64(float64, monkeypatch, rule):
    # Without the branch that far classes take, which is in float64 on purpose.
    monkeypatch.setattr(combine, "in_float32_unless", lambda _, compute: compute(_in_float32))
    X, y, Z, _ = gaussian(200, 9, 3, n_test=77)

    def classify(X, Z):
        learner = functional.LinearDiscriminant()
        ensemble = functional.fit(learner, X, y, resamples(200, 20, 200), 3, precision="float32")
        return functional.predict(ensemble, Z, rule)

    operations = list(operations_of(jax.make_jaxpr(classify)(X, Z).jaxpr))
    results = [result.aval for one in operations for result in one.outvars]
    by_member_and_row = [one for one in results if one.shape in [(10, 3, 77), (10, 77)]]
    assert {one.dtype.name for one in by_member_and_row if one.dtype.kind == "f"} == {"float32"}
    products = [one for one in operations if one.primitive is jax.lax.dot_general_p]
    products = [one for one in products if one.outvars[0].aval.dtype == np.float32]
    assert len(products) >= 2
    assert all(set(one.params["precision"]) == {jax.lax.Precision.HIGHEST} for one in products)


@pytest.mark.parametrize(
    ("precision", "scale", "message"),
    [
        ("float16", 1, "Unknown precision 'float16'"),
        ("float32", 1e13, "column 0, and float32 needs"),
        ("float32", 1e-15, "column 0, and float32 needs"),
    ],
)
def test_what_is_refused(ripley, precision, scale, message):
    with pytest.raises(ValueError, match=message):
        Bagging(precision=precision).fit(ripley[0] * scale, ripley[1])
