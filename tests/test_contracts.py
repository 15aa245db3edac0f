"""What every learner and rule must keep to. A new one is found without being listed here."""

import importlib
import inspect
import pkgutil
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxbag.learners
import jaxbag.rules
from jaxbag import Status, extend, functional
from tests.problems import gaussian


def classes_in(package, is_one):
    modules = pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
    return [
        kind
        for module in modules
        for name, kind in inspect.getmembers(importlib.import_module(module.name), inspect.isclass)
        if kind.__module__ == module.name and name[0] != "_" and is_one(kind)
    ]


LEARNERS = [kind() for kind in classes_in(jaxbag.learners, lambda kind: hasattr(kind, "fit"))]
RULES = classes_in(jaxbag.rules, lambda kind: issubclass(kind, extend.Rule))
EACH_LEARNER = pytest.mark.parametrize("learner", LEARNERS, ids=lambda one: type(one).__name__)
X, Y, Z, _ = gaussian(60, 2, 2)


def rules_for(learner):
    for kind in RULES:
        if isinstance(learner, kind.needs):
            measured = "metric" in inspect.signature(kind).parameters
            yield from map(kind, learner.metrics) if measured else [kind()]


def test_all_that_users_can_name_are_found():
    assert {type(learner).__name__ for learner in LEARNERS} >= {
        name for name in functional.__all__ if hasattr(getattr(functional, name), "fit")
    }
    assert set(RULES) == set(jaxbag.rules.RULES.values())


@EACH_LEARNER
def test_a_learner_counts_rows_by_their_weights_and_each_rule_agrees_with_it(learner, float64):
    @jax.jit
    def fit(X, y, weights):
        return learner.fit(extend.Sample(X, y, weights, jnp.zeros(2), n_classes=2))

    # Ten rows twice and ten of no weight, or the ten as copies.
    model = fit(X, Y, np.repeat([2.0, 1, 0], [10, 40, 10]))
    copied = fit(X[np.arange(60) % 50], Y[np.arange(60) % 50], np.ones(60))
    assert model.status == Status.OK
    np.testing.assert_array_equal(model.counts, np.bincount(Y[np.arange(60) % 50]))

    @jax.jit
    def answers(model):
        queries, by_rule = extend.Queries(jnp.asarray(Z.T), None), []
        for rule in rules_for(learner):
            arguments = learner, rule.constants(learner, model), queries
            term, margin = rule.term(*arguments), rule.signed_margin(*arguments)
            evidence = rule.evidence(term, queries)
            by_rule.append((margin, term[1] - term[0], rule.probabilities(evidence, 1)))
        return jax.nn.softmax(learner.scores(model, queries.Z), axis=0), by_rule

    posteriors, by_rule = answers(model)
    np.testing.assert_allclose(posteriors, answers(copied)[0], atol=1e-7)
    for margin, difference, shares in by_rule:
        np.testing.assert_allclose(margin, difference, atol=1e-9)
        np.testing.assert_allclose(shares.sum(0), 1)
        np.testing.assert_array_equal(shares.argmax(0), posteriors.argmax(0))


SHAPES_CHECKED = """
import jaxtyping
import tests.shapes

packages = ["jaxbag.learners", "jaxbag.rules", "jaxbag.covariance", "jaxbag.core.linear"]
with jaxtyping.install_import_hook(packages, "tests.shapes.checked"):
    from tests.test_contracts import *

def fit_and_classify(learner, K, X, y, indices):
    ensemble = functional.fit(learner, X, y, indices, K)
    return [functional.combine(ensemble, X[:7], rule) for rule in rules_for(learner)]

with jax.enable_x64(True):
    for learner in LEARNERS:
        for d, K in (2, 2), (9, 3):
            arrays = np.zeros((50, d)), np.zeros(50, int), np.zeros((4, 40), int)
            jax.eval_shape(lambda *arrays: fit_and_classify(learner, K, *arrays), *arrays)
    try:
        jaxbag.core.linear.dual_norms(jnp.zeros(3), "euclidean")
    except jaxtyping.TypeCheckError:
        print("checked")
"""


@pytest.mark.slow
def test_shapes_are_as_annotated(child_environment):
    run = subprocess.run(
        [sys.executable, "-B", "-c", SHAPES_CHECKED],
        capture_output=True,
        text=True,
        env=child_environment,
    )
    assert run.stdout == "checked\n", run.stderr
