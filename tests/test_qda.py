"""QDA against the reference and its own formula, and the root that its distance needs."""

import jax
import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_normal

from jaxbag import QDA, Bagging
from jaxbag.learners.qda import secular
from jaxbag.reference.qda import _nearest_zero
from tests.problems import COMBINATIONS, assert_equals_twin, gaussian, resamples

pytestmark = pytest.mark.filterwarnings("ignore::jaxbag.FailedMembersWarning")
VOTE, POSTERIOR, MAHALANOBIS, EUCLIDEAN = (COMBINATIONS[i] for i in (0, 2, 3, 5))


@pytest.mark.parametrize(
    ("learner", "shape", "m", "features", "combinations"),
    [
        pytest.param(QDA(), (90, 2, 2), 9, 1.0, [VOTE, POSTERIOR, MAHALANOBIS], id="some singular"),
        pytest.param(QDA(pooling=0.3), (90, 3, 3), 7, 1.0, [MAHALANOBIS], id="absent classes"),
        pytest.param(
            QDA([0.1, 0.2, 0.3, 0.4], 0.2, 0.1, "mle"), (90, 9, 4), 90, 7, [EUCLIDEAN], id="subsets"
        ),
        pytest.param(QDA(shrinkage=0.2), (14, 90, 2), 14, 1.0, [MAHALANOBIS], id="wide"),
    ],
)
def test_bags_equal_the_reference(learner, shape, m, features, combinations, paths):
    X, y, Z, _ = gaussian(*shape, n_test=20)
    for domain in "data", None:
        indices = resamples(len(X), 7, m)
        assert_equals_twin(learner, X, y, Z, indices, combinations, domain, features)
        if len(combinations) == 1 and shape[1] < 90:
            break
    paths.assert_took(
        {2: "QDA's table", 3: "QDA's table", 9: "no QDA's table"}.get(
            shape[1], "QDA in the span of the rows"
        ),
        "QDA's only rival" if shape[2] == 2 else "QDA's nearest rival",
        "no screened",
    )


def test_collinear_flat_and_far_features_equal_the_reference():
    X, y, _, _ = gaussian(140, 3, 3)
    for third in X[:, 0] - X[:, 1], y == 1, X[:, 2] + 1e5 * (y == 2):
        X = np.c_[X[:, :2], third]
        assert_equals_twin(QDA(), X[:120], y[:120], X[120:], resamples(120, 5, 120), [MAHALANOBIS])


@pytest.mark.parametrize(("tightness", "pooling", "shrinkage"), [(1, 0.3, 0.2), (1e-6, 0, 0)])
def test_posteriors_follow_the_formula(tightness, pooling, shrinkage):
    X, y, _, _ = gaussian(91, 3, 3)
    X[y == 1, 0] *= tightness
    own = [np.cov(X[y == k].T) for k in range(3)]
    S = np.average(own, axis=0, weights=np.bincount(y) - 1)
    scores = []
    for k in range(3):
        covariance = (1 - shrinkage) * ((1 - pooling) * own[k] + pooling * S)
        covariance += shrinkage * np.diag(np.diag(S))
        units = np.sqrt(np.diag(covariance))
        standard = multivariate_normal(cov=covariance / units / units[:, None])
        density = standard.logpdf((X - X[y == k].mean(0)) / units) - np.log(units).sum()
        scores.append(density + np.log(np.mean(y == k)))
    qda = QDA(None, shrinkage, pooling).fit(X, y)
    np.testing.assert_allclose(qda.predict_proba(X), softmax(scores, 0).T, rtol=0, atol=1e-9)
    np.testing.assert_array_equal(qda.decision_function(X).argmax(1), qda.predict(X))


def test_a_duplicated_column_changes_nothing_beside_a_tight_class():
    X, y, Z, _ = gaussian(90, 2, 3)
    X[y == 1] *= 1e-5
    Z = np.r_[Z, X[y == 1] * 6]
    constant, duplicate = (
        QDA().fit(X @ columns, y).predict_log_proba(Z @ columns)
        for columns in ([[1, 0, 0], [0, 1, 0]], [[1, 0, 2], [0, 1, 0]])
    )
    np.testing.assert_allclose(duplicate, constant, rtol=1e-8, atol=1e-8)


def test_a_euclidean_distance_that_float64_cannot_hold_is_refused(ripley):
    bag = Bagging(QDA(), random_state=0).fit(ripley[0] * [1, 1e8], ripley[1])
    with pytest.raises(ValueError, match=r"differ by a factor of 6e\+07.*Rescale"):
        bag.with_rule("distance", "euclidean")


def test_the_root_with_curvatures_and_slopes_that_vanish_or_differ_widely(float64):
    rng, n = np.random.default_rng(0), 600
    curvatures, slopes, leads = (
        rng.normal(size=(3, 4, n))
        * 10 ** rng.uniform(-6, 3, (3, 4, n))
        * (rng.random((3, 4, n)) > 0.2)
    )
    curvatures, leads, signs = (
        np.sort(curvatures, 0),
        abs(leads[0]) + 1e-9,
        rng.choice([-1.0, 1], n),
    )
    expected = list(map(_nearest_zero, leads, slopes.T, map(np.diag, (signs * curvatures).T)))
    assert 0 < np.isinf(expected).sum() < n / 2
    found = jax.jit(secular.nearest_zero)(leads, slopes**2, curvatures, signs)
    np.testing.assert_allclose(found, expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (Bagging(QDA(), rule="average"), "Choose from 'vote', 'posterior', 'distance'"),
        (Bagging(QDA(), metric="manhattan"), "Choose from 'mahalanobis', 'euclidean'"),
        (QDA(pooling=2), "pooling must be a number from 0 to 1"),
        (QDA(shrinkage="auto"), "shrinkage must be a number from 0 to 1"),
        (QDA([0.5, 0.6]), "priors must sum to 1"),
    ],
)
def test_what_cannot_work_is_refused_with_what_would(kernels, ripley, estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(*ripley[:2])
    assert not kernels
