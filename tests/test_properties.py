"""Changes to the data that must change no answer, on seeded random problems."""

import numpy as np
import pytest

from jaxbag import LDA, Bagging
from tests.problems import RULES, gaussian, resamples

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::jaxbag.FailedMembersWarning")]
TALL, WIDE = (60, 3, 3), (24, 40, 2)
SHAPES = pytest.mark.parametrize("shape", [TALL, WIDE], ids=["tall", "wide"])
SEEDS = pytest.mark.parametrize("seed", range(3))
SHRINKAGE = pytest.mark.parametrize("shrinkage", [0, 0.3, "auto"])


def answers(X, y, Z, indices, shrinkage):
    """One LDA's probabilities, and a bag's shares under each rule, stacked."""
    lda = LDA(shrinkage=shrinkage)
    bag = Bagging(lda).fit(X, y, indices=indices)
    shares = (bag.with_rule(rule).shares(Z) for rule in RULES)
    return np.array([lda.fit(X, y).predict_proba(Z), *shares])


def problem(shape, seed):
    X, y, Z, _ = gaussian(*shape, seed)
    # Multiples of 2⁻¹⁶ take an offset of 2³⁰ without rounding.
    X, Z = (np.round(rows * 2**16) / 2**16 for rows in (X, Z))
    return X, y, Z, resamples(len(X), 15, len(X), seed), np.random.default_rng(seed)


def assert_same(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-9)


@SHAPES
@SEEDS
@SHRINKAGE
@pytest.mark.parametrize("change", ["units", "offsets", "row order", "class names"])
def test_invariance(change, shape, seed, shrinkage):
    X, y, Z, indices, rng = problem(shape, seed)
    n, d, n_classes = shape
    expected = answers(X, y, Z, indices, shrinkage)
    if change == "units":
        units = rng.choice([-1, 1], d) * 10.0 ** rng.uniform(-30, 30, d)
        X, Z = X * units, Z * units
    elif change == "offsets":
        offsets = rng.integers(-(2**30), 2**30, d)
        X, Z = X + offsets, Z + offsets
    elif change == "row order":
        order = rng.permutation(n)
        X, y, indices = X[order], y[order], rng.permuted(order.argsort()[indices], axis=1)
    else:
        renamed = np.roll(np.arange(n_classes), 1)
        y, expected = renamed[y], expected[..., renamed.argsort()]
    assert_same(answers(X, y, Z, indices, shrinkage), expected)


@SEEDS
def test_a_duplicated_column_changes_nothing(seed):
    X, y, Z, indices, rng = problem(TALL, seed)
    j, factor = rng.integers(3), rng.normal() * 10.0 ** rng.integers(-9, 9)
    wider, queries = (np.c_[rows, factor * rows[:, j]] for rows in (X, Z))
    assert_same(answers(wider, y, queries, indices, 0), answers(X, y, Z, indices, 0))


@SEEDS
@pytest.mark.parametrize("shrinkage", [0, "auto"])
def test_a_constant_column_changes_nothing(seed, shrinkage):
    X, y, Z, indices, rng = problem(TALL, seed)
    wider, queries = np.c_[np.full(len(X), rng.normal()), X], np.c_[rng.normal(size=len(Z)), Z]
    assert_same(
        answers(wider, y, queries, indices, shrinkage), answers(X, y, Z, indices, shrinkage)
    )


@SHAPES
@SEEDS
@SHRINKAGE
def test_whole_weights_are_repeated_rows(shape, seed, shrinkage):
    X, y, Z, _, rng = problem(shape, seed)
    weights = rng.integers(3, size=len(X))
    weighted = LDA(shrinkage=shrinkage).fit(X, y, weights)
    repeated = LDA(shrinkage=shrinkage).fit(X.repeat(weights, 0), y.repeat(weights))
    assert_same(weighted.predict_proba(Z), repeated.predict_proba(Z))
    np.testing.assert_allclose(weighted.transform(Z), repeated.transform(Z), atol=1e-8)


@pytest.mark.parametrize("bootstrap", [True, False])
def test_a_row_without_weight_is_not_there(bootstrap):
    X, y, Z, _, rng = problem(TALL, 0)
    weights = rng.random(60) * (rng.random(60) < 0.7) * (y != 1)
    kept = weights > 0
    X[~kept] = 1e9
    settings = {"max_samples": 0.6, "bootstrap": bootstrap, "oob_score": True, "random_state": 0}
    bag = Bagging(**settings).fit(X, y, weights)
    without = Bagging(**settings).fit(X[kept], y[kept], 1000 * weights[kept])
    assert_same(bag.predict_proba(Z), without.predict_proba(Z))
    np.testing.assert_array_equal(X[bag.estimators_samples_], X[kept][without.estimators_samples_])
    assert_same(bag.oob_decision_function_[kept], without.oob_decision_function_)
    assert bag.oob_prediction_.mask[~kept].all()
    right = bag.oob_prediction_[kept] == y[kept]
    assert bag.oob_score_ == pytest.approx(np.average(right, weights=weights[kept]))
