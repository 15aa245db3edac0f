"""Populations against SciPy's densities, published Bayes errors and their own large samples."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import optimize, stats

from jaxbag import LDA, Bagging, populations
from jaxbag.populations import Gaussian, Mixture, normal

TILTED = [[2, -0.9], [-0.9, 1]]
PARTS = [[Gaussian([0, 0], TILTED, 0.2), Gaussian([3, 1], [1, 4], 0.8)], [Gaussian([1, 2], 0.5)]]
MIXED = Mixture(PARTS, [0.3, 0.7])


def test_densities_posteriors_and_the_bayes_classifier():
    X, normal = np.random.default_rng(0).normal(1, 2, (50, 2)), stats.multivariate_normal
    first = 0.2 * normal([0, 0], TILTED).pdf(X) + 0.8 * normal([3, 1], [1, 4]).pdf(X)
    expected = np.c_[first, normal([1, 2], 0.5).pdf(X)]
    joint = expected * [0.3, 0.7]
    np.testing.assert_allclose(MIXED.densities(X), expected)
    np.testing.assert_allclose(MIXED.density(X), joint.sum(1))
    np.testing.assert_allclose(MIXED.predict_proba(X), joint / joint.sum(1, keepdims=True))
    np.testing.assert_array_equal(MIXED.predict(X), joint.argmax(1))
    tail = populations.figure_2().predict_log_proba([1000.0])[0, 0]
    assert tail == pytest.approx(-4000 / 1.2**2)


def test_samples_have_the_populations_distribution():
    X, y = MIXED.sample(200_000)
    assert stats.binomtest(y.sum(), len(y), 0.7).pvalue > 1e-3
    for w in np.array([[1, 0], [0, 1], [1, 1]]):
        units = np.sqrt([w @ TILTED @ w, w**2 @ [1, 4]])

        def cdf(t, w=w, units=units):
            return stats.norm.cdf(t[:, None], [0, w @ [3, 1]], units) @ [0.2, 0.8]

        assert stats.kstest(X[y == 0] @ w, cdf).pvalue > 1e-3
    assert abs(np.corrcoef(X[1:].T, X[:-1].T)[:2, 2:]).max() < 0.01


def test_what_decides_a_sample():
    X, _ = MIXED.sample(3000, seed=1)
    np.testing.assert_allclose(MIXED.sample(10, seed=1)[0], X[:10], rtol=1e-14)
    for other in {"seed": 2}, {"seed": 1, "repetition": 1}, {"seed": 1, "stream": 1}:
        assert not np.isin(MIXED.sample(10, **other)[0], X).any()
    assert MIXED.sample(10, stratify=True)[1].tolist() == [0] * 3 + [1] * 7
    assert not Mixture(PARTS, [1, 0]).sample(3000)[1].any()
    # From SplitMix64 and the normal quantile in plain Python.
    np.testing.assert_allclose(
        populations.figure_2().sample(2)[0], [[-1.11785386412538], [0.21031525268773654]]
    )


@pytest.mark.parametrize(
    ("name", "published", "exact"),
    [
        ("ripley", 0.0893, False),
        ("figure_2", stats.norm.cdf(-2 / 1.2), True),
        ("figure_3", stats.norm.cdf(-2.5 / 1.5), True),
        ("twonorm", 0.0228, True),
        ("threenorm", 0.1046, False),
        ("duin", 0.0644, True),
    ],
)
def test_bayes_errors(name, published, exact):
    error, se = getattr(populations, name)().bayes_error()
    assert (se == 0) == exact
    assert abs(error - published) <= 5e-5 + 3 * se


@pytest.mark.parametrize(
    "population",
    [
        populations.ringnorm(),
        populations.three_classes_1d(),
        populations.three_classes_2d(),
        Mixture([Gaussian([0, 0], TILTED), Gaussian([1, 0], TILTED)], [0.2, 0.8]),
        Mixture([Gaussian([0, 0], TILTED), Gaussian([1, 0], 3 * np.array(TILTED))], [0.6, 0.4]),
    ],
    ids=["ringnorm", "notes, d = 1", "notes, d = 2", "equal", "proportional"],
)
def test_the_bayes_error_is_that_of_the_bayes_classifier(population):
    X, y = population.sample(10**6, seed=5)
    error, se = population.bayes_error()
    assert abs(np.mean(population.predict(X) != y) - error) < 4 * np.hypot(
        se, np.sqrt(error / 10**6)
    )


def test_ringnorms_closed_form_is_within_a_simulations_error_of_the_published_figure():
    assert populations.ringnorm().bayes_error() == (pytest.approx(0.0151, abs=2e-4), 0)


def test_ripleys_population(ripley):
    X, y, X_test, y_test = ripley
    population, lda = populations.ripley(), LDA().fit(X, y)
    assert np.sum(population.predict(X_test) != y_test) == 80
    assert round(population.linear_error(lda.coef_, lda.intercept_), 4) == 0.1199
    best = optimize.minimize(lambda p: population.linear_error([p[0], 1], p[1]), [0, -0.5])
    assert round(best.fun, 4) == 0.1180


def test_exact_errors_agree_with_a_large_test_set():
    bag = Bagging(n_estimators=5, random_state=0).fit(*MIXED.sample(40))
    coef, intercept = bag.estimators_coef_, bag.estimators_intercept_
    X, y = MIXED.sample(10**6, seed=1)
    counted = ((X @ coef[:, 0].T + intercept[:, 0] > 0) != y[:, None]).mean(0)
    np.testing.assert_allclose(MIXED.linear_error(coef, intercept), counted, atol=4 * 0.0005)
    errors = MIXED.linear_error([[0, 0], [0, 0], [np.nan, 0]], [1, 0, 0])
    np.testing.assert_allclose(errors, [0.3, 0.7, np.nan])


def test_components_work_inside_jit(float64):
    own = MIXED.components
    X, y = jax.jit(lambda seed: own.draw(seed, 0, jnp.arange(10)))(1)
    np.testing.assert_allclose(X, MIXED.sample(10, seed=1)[0])
    assert own.classify(X.at[0].set(jnp.nan)).tolist() == [-1, *MIXED.predict(X)[1:]]
    np.testing.assert_array_equal(y, MIXED.sample(10, seed=1)[1])


def test_classes_too_far_apart_for_a_closed_form():
    assert Mixture([Gaussian([0, 0], 1e-200), Gaussian([1e100, 1], 1e-200)]).bayes_error(100) == (
        0,
        0,
    )


def pair(*settings):
    return Mixture([Gaussian([0, 0]), Gaussian(*settings)])


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: Mixture(PARTS, [0.5, 0.6]), "priors must sum to 1"),
        (lambda: Mixture(PARTS, [-0.5, 1.5]), "priors must not be negative"),
        (lambda: Mixture(PARTS, [np.nan, 1]), "priors must be finite"),
        (lambda: Mixture(PARTS, [1]), "priors has the wrong length"),
        (lambda: Mixture(PARTS[:1]), "list of 2 to"),
        (lambda: Mixture([[0, 0], [1, 1]]), "Class 0 must be a Gaussian"),
        (lambda: Mixture([PARTS[0][:1], PARTS[1]]), "weights of class 0 must sum to 1"),
        (lambda: pair([1, 2, 3]), "mean of class 1 must be 2 number"),
        (lambda: pair([1, np.nan]), "mean of class 1 holds NaN"),
        (lambda: pair([1, 1], [1, 0]), "covariance of class 1 gives feature 1 the variance 0"),
        (lambda: pair([1, 1], np.eye(3)), r"covariance of class 1 must be.*\(3, 3\)"),
        (lambda: pair([1, 1], [[1, 0.5], [0, 1]]), "covariance of class 1 is not symmetric"),
        (lambda: pair([1, 1], [[1, 2], [2, 1]]), "covariance of class 1 is not positive definite"),
        (lambda: populations.duin(1), "d must be an integer from 2"),
        (lambda: MIXED.predict([[1, 2, 3]]), "3 features, but the population has 2"),
        (lambda: MIXED.sample(10**12), "would need"),
        (lambda: MIXED.linear_error([1, 2, 3], 0), "2 number.* for each intercept"),
        (lambda: populations.three_classes_1d().linear_error([1], 0), "Only two classes"),
    ],
)
def test_mistakes_are_named(use, message):
    with pytest.raises(ValueError, match=message):
        use()


def test_the_normal_quantile_has_thirteen_digits_everywhere(float64):
    small = 2.0 ** -np.linspace(1.001, 53, 20_001)
    chances = np.r_[small, 1 - small]
    np.testing.assert_allclose(
        jax.jit(normal.quantile)(chances), stats.norm.ppf(chances), rtol=1e-13
    )
