"""LDA's attributes, shrinkage and Fisher's coordinates, against scikit-learn and closed forms."""

import numpy as np
import pytest
from scipy import linalg
from scipy.spatial.distance import pdist
from scipy.special import softmax
from sklearn.covariance import ledoit_wolf_shrinkage
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from jaxbag import LDA
from tests.problems import A, gaussian


def residuals(X, y):
    return X - np.array([X[y == k].mean(0) for k in range(y.max() + 1)])[y]


def shrunk_covariance(X, y, shrinkage):
    S = residuals(X, y).T @ residuals(X, y) / (len(X) - y.max() - 1)
    return (1 - shrinkage) * S + shrinkage * np.diag(np.diag(S))


@pytest.mark.parametrize("n_classes", [2, 4])
def test_attributes_mean_what_scikit_learns_do(n_classes):
    X, y, Z, _ = gaussian(101, 3, n_classes)
    ours, theirs = LDA(covariance="mle").fit(X, y), LinearDiscriminantAnalysis().fit(X, y)
    if not np.allclose(ours.coef_, theirs.coef_):  # its divisor depends on its release
        ours = LDA().fit(X, y)
    for name in "means_", "priors_", "coef_", "intercept_", "xbar_", "explained_variance_ratio_":
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), err_msg=name)
    np.testing.assert_allclose(ours.decision_function(Z), theirs.decision_function(Z))
    np.testing.assert_allclose(abs(ours.transform(Z)), abs(theirs.transform(Z)))


@pytest.mark.parametrize(("n", "d"), [(101, 3), (20, 50)])
@pytest.mark.parametrize("shrinkage", [1e-8, 0.2, 1])
@pytest.mark.slow
def test_shrinkage_is_toward_the_diagonal(n, d, shrinkage):
    X, y, Z, _ = gaussian(n, d, 4)
    lda = LDA(shrinkage=shrinkage).fit(X, y)
    centred = lda.means_ - X.mean(0)
    expected = np.linalg.solve(shrunk_covariance(X, y, shrinkage), centred.T).T
    np.testing.assert_allclose(lda.coef_, expected, atol=1e-13 / shrinkage * abs(expected).max())
    np.testing.assert_allclose(
        lda.predict_proba(Z), softmax(lda.decision_function(Z), 1), atol=1e-9
    )
    assert lda.rank_ == d


@pytest.mark.parametrize(("n", "d"), [(101, 3), (20, 50)])
def test_automatic_shrinkage_is_ledoit_wolf_on_standardised_residuals(n, d):
    X, y, Z, _ = gaussian(n, d, 4)
    X[:, 1:] += X[:, :1]
    rows = residuals(X, y)
    expected = ledoit_wolf_shrinkage(rows / rows.std(0), assume_centered=True)
    automatic = LDA(shrinkage="auto").fit(X, y)
    assert 0 < automatic.shrinkage_ == pytest.approx(expected, rel=1e-10) and expected < 1
    fixed = LDA(shrinkage=expected).fit(X, y)
    np.testing.assert_allclose(automatic.predict_proba(Z), fixed.predict_proba(Z), atol=1e-10)


@pytest.mark.parametrize(("n", "d", "shrinkage"), [(101, 3, 0), (101, 2, 0), (20, 50, 0.4)])
@pytest.mark.parametrize("priors", [None, [0.1, 0.2, 0.3, 0.4]])
@pytest.mark.slow
def test_fishers_coordinates_solve_the_generalised_eigenproblem(n, d, shrinkage, priors):
    X, y, Z, _ = gaussian(n, d, 4)
    lda = LDA(priors, shrinkage).fit(X, y)
    centred = lda.means_ - lda.priors_ @ lda.means_
    between = centred.T * lda.priors_ @ centred
    axes = linalg.eigh(between, shrunk_covariance(X, y, shrinkage))[1][:, ::-1][:, :3]
    axes *= -np.sign(centred[0] @ axes)
    np.testing.assert_allclose(lda.transform(Z), (Z - lda.priors_ @ lda.means_) @ axes, atol=1e-9)
    first = LDA(priors, shrinkage, n_components=1).fit(X, y)
    np.testing.assert_allclose(first.transform(Z), lda.transform(Z)[:, :1])
    assert first.get_feature_names_out().tolist() == ["lda0"]


def test_fishers_coordinates_differ_from_scikit_learns_as_the_manual_says():
    X, y, Z, _ = gaussian(100, 3, 2)
    theirs = LinearDiscriminantAnalysis().fit(X, y).transform(Z)
    np.testing.assert_allclose(abs(LDA().fit(X, y).transform(Z) / theirs), np.sqrt(98 / 100))
    shrunk = LinearDiscriminantAnalysis("eigen", 0.3).fit(X, y)
    assert (
        abs(LDA(shrinkage=0.3).fit(X, y).transform(X).mean())
        < 1e-12
        < abs(shrunk.transform(X).mean())
    )


def test_a_far_class_hides_no_coordinate():
    X, y, _, _ = gaussian(101, 3, 4)
    X[y == 0, 0] += 1e8
    lda = LDA().fit(X, y)
    between = pdist(lda.means_[1:], "mahalanobis", VI=np.linalg.inv(shrunk_covariance(X, y, 0)))
    np.testing.assert_allclose(pdist(lda.transform(lda.means_[1:])), between, rtol=1e-6)


def test_coordinates_of_means_on_a_line_or_in_one_point():
    np.testing.assert_allclose(LDA().fit(A[0] + 1e9, A[1]).transform([[1e9 + 3.5]]), [[0.5]])
    cloud, y = np.random.default_rng(0).normal(size=(10, 2)), np.arange(30) // 10
    X = np.tile(cloud, (3, 1))
    assert LDA().fit(X + y[:, None], y).transform(X).shape == (30, 1)
    assert LDA().fit(X, y).transform(X).tolist() == [[0]] * 30
