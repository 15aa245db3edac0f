"""Logistic regression against scikit-learn, the conditions for an optimum, and the reference."""

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.special import log_softmax, softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from jaxbag import Bagging, Logistic, reference
from jaxbag.learners.logistic import newton
from tests.problems import COMBINATIONS, assert_equals_twin, gaussian, resamples

POSTERIOR, MAHALANOBIS = COMBINATIONS[2:4]
SEPARATION = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(("ridge", "lasso"), [(0, 0), (3, 0), (0, 6), (1, 6)])
@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::UserWarning")
@pytest.mark.slow
def test_coefficients_match_scikit_learns(n_classes, ridge, lasso):
    X, y, _, _ = gaussian(150, n_classes, n_classes)
    strength = 2 * ridge + lasso or 1e-30
    theirs = LogisticRegression(
        C=1 / strength, l1_ratio=lasso / strength, solver="saga", tol=1e-11, max_iter=10**5
    )
    if "penalty" in theirs.get_params():  # until it was dropped, the ratio needed it
        theirs.set_params(penalty="elasticnet")
    ours, theirs = Logistic(ridge, lasso).fit(X, y), theirs.fit(X, y)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, rtol=0, atol=1e-6)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, rtol=0, atol=1e-6)
    np.testing.assert_array_equal(ours.coef_ == 0, theirs.coef_ == 0)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-5)


@pytest.mark.parametrize(
    ("n", "d", "n_classes", "ridge", "lasso", "expected"),
    [
        (60, 40, 2, 0, 0.5, ["Newton", "no L-BFGS"]),
        (30, 300, 2, 1e-3, 0, ["span of the rows", "no L-BFGS"]),
        (30, 300, 3, 0.01, 0.3, ["L-BFGS", "no span of the rows"]),
        (600, 30, 20, 0.5, 0, ["L-BFGS", "Newton"]),
    ],
    ids=str,
)
@pytest.mark.slow
def test_correlated_features_in_unequal_units_reach_the_optimum(
    n, d, n_classes, ridge, lasso, expected, paths
):
    X, y, _, _ = gaussian(n, d, n_classes)
    X = X.cumsum(1) * 10 ** np.random.default_rng(0).uniform(-2, 1, d)
    model = Logistic(ridge, lasso).fit(X, y)
    residuals = (model.predict_proba(X) - np.eye(n_classes)[y])[:, -len(model.coef_) :]
    pull = residuals.T @ (X - X.mean(0)) + 2 * ridge * model.coef_
    excess = np.where(model.coef_, pull + lasso * np.sign(model.coef_), (abs(pull) - lasso).clip(0))
    assert max(abs(excess / X.std(0)).max(), abs(residuals.sum(0)).max()) < 1e-5
    paths.assert_took(*expected)
    assert model.converged_
    assert model.coef_.any()
    assert np.any(model.coef_ == 0) == bool(lasso)


@SEPARATION
@pytest.mark.parametrize(
    ("learner", "shape", "m", "features", "combinations"),
    [
        pytest.param(Logistic(), (90, 2, 2), 60, 1.0, COMBINATIONS[:5], id="two classes"),
        pytest.param(Logistic(0.3, 1), (90, 3, 3), 7, 2, [MAHALANOBIS], id="absent classes"),
        pytest.param(Logistic(), (14, 30, 2), 14, 1.0, [POSTERIOR], id="wide and separated"),
        pytest.param(Logistic(0.2), (14, 30, 2), 14, 1.0, [POSTERIOR], id="wide, ridge"),
    ],
)
def test_bags_equal_the_reference(learner, shape, m, features, combinations, paths):
    X, y, Z, _ = gaussian(*shape)
    indices = resamples(len(X), 7, m)
    bag, twins = assert_equals_twin(learner, X, y, Z, indices, combinations, "data", features, 1e-8)
    paths.assert_took("Newton", "no L-BFGS")
    assert bag.separated_.tolist() == [twin.separated for twin in twins]
    if features == 1:
        np.testing.assert_allclose(
            bag.estimators_coef_[:, 0], [twin.coef[1] for twin in twins], 1e-7
        )


@SEPARATION
@pytest.mark.slow
def test_members_by_lbfgs_equal_single_fits(paths):
    X, y, _, _ = gaussian(30, 300, 3)
    indices, learner = resamples(30, 3, 30), Logistic(0.01, 0.3)
    expected = [learner.fit(X[rows], y[rows]).coef_ for rows in indices]
    paths.clear()
    bag = Bagging(learner).fit(X, y, indices=indices)
    paths.assert_took("L-BFGS")
    np.testing.assert_allclose(bag.estimators_coef_, expected, rtol=0, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("learner", "shape", "path"),
    [
        (Logistic(), (1500, 17, 12), "Newton from nearby"),
        (Logistic(lasso=0.5), (40, 600, 2), "working set"),
        (Logistic(ridge=1), (400, 140, 2), "principal axes"),
    ],
)
def test_members_with_a_head_start_reach_the_optimum(learner, shape, path, paths):
    X, y, _, _ = gaussian(*shape)
    indices = resamples(len(X), 3, len(X))
    bag = Bagging(learner).fit(X, y, indices=indices)
    assert bag.converged_.all()
    paths.assert_took(path, "no logistic on own rows")
    for rows, coef, intercept in zip(
        indices, bag.estimators_coef_, bag.estimators_intercept_, strict=True
    ):
        scores = np.pad(X[rows] @ coef.T + intercept, [(0, 0), (shape[2] - len(coef), 0)])
        residuals = (softmax(scores, 1) - np.eye(shape[2])[y[rows]])[:, -len(coef) :]
        pull = residuals.T @ (X[rows] - X.mean(0)) + 2 * learner.ridge * coef
        held = np.where(
            coef, -learner.lasso * np.sign(coef), pull.clip(-learner.lasso, learner.lasso)
        )
        assert max(abs((pull - held) / X.std(0)).max(), abs(residuals.sum(0)).max()) < 1e-5


@pytest.mark.slow
def test_a_head_start_does_not_decide_where_separated_members_end():
    rng = np.random.default_rng(6)
    y, X = rng.integers(0, 3, 1500), rng.normal(size=(1500, 40))
    X[:, 1] += y == 1
    X[:, 0] += 1000 * (y == 2)
    with pytest.warns(ConvergenceWarning):
        assert Bagging(Logistic(), 16, random_state=0).fit(X, y).separated_.all()
        X[:, 1] += 10 * (y == 1)
        bag = Bagging(Logistic(), 16, random_state=0).fit(X, y)
        rows = bag.estimators_samples_[0]
        single = Logistic().fit(X[rows], y[rows])
    np.testing.assert_allclose(bag.estimators_coef_[0], single.coef_, rtol=0, atol=1e-4)


@pytest.mark.slow
def test_a_wide_lasso_treats_twin_features_alike():
    rng = np.random.default_rng(0)
    X, y = np.tile(rng.random((40, 200)) < 0.08, 2), rng.integers(2, size=40)
    first, second = Logistic(lasso=0.3).fit(X, y).coef_.reshape(2, -1)
    assert np.count_nonzero(first) > 5
    np.testing.assert_allclose(first, second, rtol=0, atol=1e-6)


def is_separated(X, y):
    """Whether some direction lowers no row's lead over any class, by a linear program."""
    design, classes = np.c_[X, np.ones(len(X))], np.eye(y.max() + 1)
    leads = np.array(
        [
            np.kron(classes[k] - rival, x)
            for x, k in zip(design, y, strict=True)
            for rival in classes[np.unique(y)]
        ]
    )
    return -linprog(-leads.sum(0), -leads, np.zeros(len(leads)), bounds=(-1, 1)).fun > 1e-6


@SEPARATION
@pytest.mark.filterwarnings("ignore::jaxbag.FailedMembersWarning")
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.slow
def test_separation_is_flagged_exactly_where_a_linear_program_finds_it(n_classes):
    X, y, _, _ = gaussian(90, n_classes, n_classes)
    y = np.where(np.arange(90) % 3, y, np.roll(y, 1))
    for rows in X, np.round(X / X.std(0)):
        bag = Bagging(Logistic(), 150, 7 * n_classes, random_state=0).fit(rows, y)
        fitted = bag.status_ == 0
        expected = np.array([is_separated(rows[own], y[own]) for own in bag.estimators_samples_])
        assert 5 < expected.sum() < 145
        np.testing.assert_array_equal(bag.separated_[fitted], expected[fitted])
        np.testing.assert_array_equal(bag.converged_[fitted], ~expected[fitted])


@pytest.mark.slow
def test_nearly_collinear_features_are_kept_and_those_that_differ_by_rounding_are_not():
    rng = np.random.default_rng(0)
    u = rng.uniform(-1, 1, 200)
    y, year = np.digitize(12 * (u**3 - 0.6 * u) + rng.logistic(size=200), [-1, 1]), 2010 + 10 * u
    for plain, hard in (
        (np.c_[u, u**2, u**3], np.c_[year, year**2, year**3]),
        (np.c_[u, u**2, u**3], np.c_[u, u**2, u + u**2 + 1e-8 * u**3]),
        (np.c_[u, 0 * u, u**3], np.c_[u + 1e9, 0.3 * u + 1e9, u**3]),
    ):
        expected = Logistic().fit(plain, y).predict_proba(plain)
        for model in (
            Logistic().fit(hard, y),
            Bagging(Logistic(), rule="posterior").fit(hard, y, indices=[range(200)]),
        ):
            np.testing.assert_allclose(model.predict_proba(hard), expected, atol=1e-5)


@pytest.mark.slow
def test_past_newtons_size_slopes_sum_to_zero_and_a_rare_level_is_flagged(paths):
    X, y, _, _ = gaussian(2000, 130, 3)
    np.testing.assert_allclose(Logistic().fit(X, y).coef_.sum(0), 0, atol=1e-12)
    paths.assert_took("L-BFGS")
    X[:, 0] = (y == 1) & (np.arange(2000) < 12)
    with pytest.warns(ConvergenceWarning, match="separates perfectly"):
        Logistic().fit(X, y)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(("ridge", "lasso"), [(0, 0), (3, 0), (0, 6)])
def test_the_reference_reaches_the_optimum_beside_outliers_in_any_units(n_classes, ridge, lasso):
    for seed in range(6):
        rng, (X, y, _, _) = np.random.default_rng(seed), gaussian(150, n_classes, n_classes, seed)
        X[rng.integers(150, size=3), rng.integers(n_classes, size=3)] *= 10 ** rng.uniform(3, 9, 3)
        X *= 10 ** rng.uniform(-5, 5, n_classes)
        ours, twin = (
            Logistic(ridge, lasso).fit(X, y),
            reference.fit_logistic(X, y, n_classes, ridge, lasso),
        )
        objectives = [
            -logarithms[range(150), y].sum() + np.sum(ridge * coef**2 + lasso * abs(coef))
            for logarithms, coef in (
                (ours.predict_log_proba(X), ours.coef_),
                (log_softmax(list(map(twin.scores, X)), 1), twin.coef),
            )
        ]
        assert objectives[0] == pytest.approx(objectives[1], abs=1e-6)


def test_a_light_class_is_no_separation():
    X, y, _, _ = gaussian(120, 2, 2)
    assert Logistic().fit(X, y, np.where(y, 1e-12, 1)).converged_


def test_multinomial_standard_errors_are_those_of_the_inverse_information():
    X, y, _, _ = gaussian(150, 3, 3)
    model, design = Logistic().fit(X, y), np.c_[X, np.ones(150)]
    shares = model.predict_proba(X)
    information = sum(
        np.kron(np.diag(p) - np.outer(p, p), np.outer(x, x))
        for p, x in zip(shares, design, strict=True)
    )
    expected = np.sqrt(np.diag(np.linalg.pinv(information, 1e-10))).reshape(3, 4)
    np.testing.assert_allclose(np.c_[model.coef_se_, model.intercept_se_], expected)


def test_no_standard_error_is_given_where_there_is_none():
    X, y, _, _ = gaussian(150, 3, 3)
    for third, known in (X[:, 0], [False, True, False]), (np.ones(150), [True, True, False]):
        assert np.isfinite(Logistic().fit(np.c_[X[:, :2], third], y).coef_se_[0]).tolist() == known
    with pytest.raises(AttributeError, match=r"penalised.*bootstrap"):
        _ = Logistic(ridge=1).fit(X, y).coef_se_


def test_a_fit_that_runs_out_of_steps_says_so(monkeypatch):
    monkeypatch.setattr(newton, "MOST_STEPS", 2)
    X, y, _, _ = gaussian(250, 13, 2)  # a shape that is compiled for this test alone
    with pytest.warns(ConvergenceWarning, match="stopped short"):
        model = Logistic().fit(X, y)
    assert (model.converged_, model.separated_) == (False, False)
    assert np.isnan(model.coef_se_).all()


@pytest.mark.parametrize("penalty", [-1, np.nan, np.inf, "l2", None])
def test_bad_penalties(ripley, penalty):
    for name in "ridge", "lasso":
        with pytest.raises(ValueError, match=f"{name} must be a number from 0"):
            Logistic(**{name: penalty}).fit(*ripley[:2])
