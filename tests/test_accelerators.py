"""What can be known of a GPU without one: sizes that suit its memory, and kernels that lower."""

import re
import warnings
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxbag
from jaxbag import LDA, QDA, Bagging, Logistic, Status, Study, Tree, functional
from jaxbag.estimators.base import SingleEstimator
from jaxbag.rules.average import Average
from jaxbag.runtime import compilation, device
from jaxbag.study import jobs, replay
from jaxbag.study.source import Address
from tests.problems import RULES, gaussian, resamples

GIB = 2**30


@pytest.mark.parametrize("memory", [GIB, 6 * GIB, 18 * GIB, 60 * GIB])
def test_two_blocks_fit_in_the_devices_memory_and_use_it(ripley, memory):
    study = Study(jaxbag.Holdout(*ripley), {"modified": Bagging(max_samples=75)})
    (job,) = jobs.plan(dict(enumerate(study._entries())), 10**6, jobs.Recording())
    # Each repetition holds at least its draws and two sums for each test row.
    least = jobs.in_blocks(job, None, device.accelerator("gpu", memory)).tile * (
        4 * 50 * 75 + 2 * 8 * 1000
    )
    assert memory / 200 < 2 * least < memory / 8


@pytest.mark.slow
def test_every_kernel_lowers_for_cuda_and_never_calls_the_host(monkeypatch, ripley):
    lowered, refits = set(), []

    def lowering(function, static, platform, one_core):
        def call(*arguments):
            traced = jax.jit(function, static_argnames=static).trace(*arguments)
            text = traced.lower(lowering_platforms=("cuda",)).as_text()
            assert not re.search("lapack|callback|stablehlo.(send|recv|infeed|outfeed)", text)
            lowered.add((function, one_core))
            return jax.tree.map_with_path(made_up, traced.out_info)

        return call

    def made_up(path, leaf):
        """Enough for the host to go on, and to ask for each further mode."""
        name, values = jax.tree_util.keystr(path), np.ones(leaf.shape, leaf.dtype)
        if name.endswith("status"):
            return values * (refits.pop() if refits else 0)
        if "statuses" in name:
            return values * (np.arange(len(Status)) == (refits.pop() if refits else 0))
        return values * ("ending" not in name)

    monkeypatch.setattr(device, "_described", lambda *_: device.accelerator("gpu", 60 * GIB))
    monkeypatch.setattr(compilation, "compiled", lowering)
    warnings.simplefilter("ignore")
    X, y, Z, _ = gaussian(200, 9, 3, n_test=300)
    for learner in LDA(), QDA(), Logistic(), Tree(7):
        learner.fit(X, y).predict_proba(Z)
        refits[:] = [Status.NEEDS_REFIT] * (1 if isinstance(learner, Tree) else 2)
        bag = Bagging(learner, oob_score=True).fit(X, y)
        for rule in RULES if isinstance(learner, LDA) else ["distance"]:
            bag.with_rule(rule).predict(Z)
        refits[:] = [Status.NEEDS_REFIT]
        study = Study(jaxbag.CrossValidation(X, y), {"": Bagging(learner)}, repetitions=1)
        study.run(progress=False)
    LDA().fit(X, y).predict(Z)
    for learner in LDA(), Logistic(ridge=1), Logistic(lasso=1):
        Bagging(learner).fit(*gaussian(40, 600, 2)[:2])
    bag = Bagging(None, 50, 0.5, 0.5, False, True, precision="float32").fit(X, y, 1 + y)
    assert bag.estimators_samples_.shape == (50, 100)
    list(bag.staged_predict(Z))
    SingleEstimator.coefficients(bag._ensemble.learner, bag._ensemble.models, X[0])
    designs = jaxbag.Holdout(*ripley, 60), jaxbag.Simulation("twonorm", n_test="exact")
    for design in designs:
        study = Study(design, {"": Bagging(rule="average")}, repetitions=1, curves=True)
        study.run(progress=False)
    population = designs[1].population
    population.predict(population.sample(5)[0])
    population.linear_error(np.ones(20), 0)
    jaxbag.populations.ripley().bayes_error(100)
    own, address = designs[1].source(), Address(np.uint64(0), 0, 0)
    replay._data(designs[1].dimensions, own, address)
    replay._exact_error(Average(), Bagging().fit(*gaussian(50, 20, 2)[:2])._ensemble, own)
    with jax.enable_x64(True):
        functional.draw(0, 200, 5, 100)
        ensemble = functional.fit(functional.LinearDiscriminant(), X, y, resamples(200, 5, 99), 3)
        functional.predict(ensemble, Z)

    sources = "".join(path.read_text() for path in Path(jaxbag.__file__).parent.rglob("*.py"))
    assert len(lowered) == len(re.findall(r"(?:^@|^\w+ = )(?:nestable_)?kernel\(", sources, re.M))
