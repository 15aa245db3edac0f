"""Sizes and numeric settings that vary from call to call must not compile each time."""

import sys

import jax
import numpy as np
import pytest

from jaxbag import LDA, QDA, Bagging, Logistic, Tree
from jaxbag.runtime import compilation
from tests.problems import gaussian

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("d", [30, 400])
@pytest.mark.parametrize("bagged", [False, True], ids=["single", "bagged"])
def test_fifty_fits_of_differing_size_and_shrinkage(compilations, d, bagged):
    X, y, _, _ = gaussian(249, d, 2)
    shrinkages = [0, np.float32(0.5), 1, *np.linspace(0.01, 0.99, 47)]
    for n, shrinkage in zip(range(200, 250), shrinkages, strict=True):
        lda = LDA(shrinkage=shrinkage)
        (Bagging(lda, n_estimators=10) if bagged else lda).fit(X[:n], y[:n])
    assert len(compilations) <= 1


@pytest.mark.filterwarnings("ignore::jaxbag.FailedMembersWarning")
@pytest.mark.parametrize(
    "values",
    [
        {"n_estimators": range(5, 300, 15)},
        {"max_samples": np.linspace(0.3, 1, 20)},
        {"max_features": range(2, 10)},
        {"estimator__priors": [[p, 1 - p] for p in np.linspace(0.1, 0.9, 20)]},
        {"domain": [(-end, end) for end in range(20, 40)]},
    ],
    ids=lambda values: next(iter(values)),
)
def test_a_search(compilations, values):
    X, y, Z, _ = gaussian(200, 10, 2)
    ((name, tried),) = values.items()
    for value in tried:
        Bagging().set_params(**{name: value}).fit(X, y).predict(Z)
    assert len(compilations) <= 4


@pytest.mark.parametrize(
    "learner",
    [
        lambda i: QDA(None, i / 10, 1 / i),
        lambda i: Logistic(i, 1 / i),
        lambda i: Tree(2 + i % 3, i),
    ],
    ids=["QDA", "Logistic", "Tree"],
)
def test_the_other_learners_settings(compilations, learner):
    X, y, _, _ = gaussian(249, 2, 2)
    for i in range(1, 10):
        Bagging(learner(i)).fit(X[: 200 + i], y[: 200 + i])
    assert len(compilations) <= 1


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits a process's memory maps")
def test_compilations_are_forgotten_before_they_fill_the_process(monkeypatch):
    if jax.default_backend() != "cpu":
        pytest.skip("a GPU's code takes no maps of the host")

    def maps_after_fitting(d):
        LDA().fit(*gaussian(30, d, 2)[:2])
        return compilation._MAPS.read_bytes().count(b"\n")

    crowded = list(map(maps_after_fitting, (1, 2, 3)))[-1]
    monkeypatch.setattr(compilation, "_CROWDED", 0)
    assert maps_after_fitting(4) < crowded - 100


def test_a_learning_curve_and_prediction_batches(compilations):
    X, y, _, _ = gaussian(1000, 5, 2)
    for n in range(40, 1000, 40):
        bag = Bagging(stratify=True, random_state=0).fit(X[:n], y[:n])
    assert len(compilations) <= 3
    compilations.clear()
    for n in range(1, 1000, 7):
        bag.predict(X[:n])
    assert len(compilations) <= 3
