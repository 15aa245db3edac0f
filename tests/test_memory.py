"""The budget: what is refused, that chunks change nothing, and what large jobs really hold."""

import re
import subprocess
import sys
import tracemalloc
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest

from jaxbag import LDA, QDA, Bagging, Holdout, Logistic, Study, Tree
from jaxbag.ensemble import members
from jaxbag.study import engine
from tests.problems import gaussian


def needed(job):
    """The bytes that a refusal says the job would need."""
    with pytest.raises(ValueError, match="max_memory") as refusal:
        job()
    size, unit = re.search(r"would need ([\d,.]+) (.)iB", str(refusal.value)).groups()
    return float(size.replace(",", "")) * 1024 ** ("KMGT".index(unit) + 1)


def test_a_job_that_cannot_fit_is_refused_at_once_with_its_size(kernels):
    X, y, _, _ = gaussian(2000, 500, 1000)
    enormous = Bagging(n_estimators=10**6)
    models = 8 * 10**6 * 1000 * 2000
    assert 2 * models < needed(lambda: enormous.fit(X, y)) < 3 * models
    assert needed(lambda: Study(Holdout(X, y, X, y), {"bag": enormous})) > models
    assert needed(lambda: LDA(max_memory="5 MB").fit(X, y)) > X.nbytes
    assert not kernels


def test_rows_of_another_type_are_not_copied_past_the_budget(ripley):
    X, y = np.zeros((10**6, 2), np.float32), np.arange(10**6) % 2
    lda = LDA(max_memory="12 MB").fit(*ripley[:2])
    lda.predict(X[:100_000])
    tracemalloc.start()
    assert needed(lambda: lda.fit(X, y)) > 2 * X.nbytes - 10**4
    assert needed(lambda: lda.predict(pd.DataFrame(X, copy=False))) > X.nbytes
    assert len(lda.decision_function(X[:600_000])) == 600_000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12e6


def test_a_long_sample_needs_little_more_than_one_copy():
    X, y = np.zeros((200_000, 50)), np.arange(200_000) % 2
    assert needed(lambda: LDA(max_memory=1).fit(X, y)) < 1.7 * X.nbytes


@pytest.mark.slow
def test_the_size_in_a_refusal_is_enough_and_chunks_change_nothing():
    X, y, Z, _ = gaussian(300, 40, 3, n_test=700)
    settings = {"n_estimators": 23, "oob_score": True, "random_state": 0}
    least = needed(lambda: Bagging(**settings, max_memory=1).fit(X, y))
    tight, free = (Bagging(**settings, max_memory=size).fit(X, y) for size in (1.01 * least, None))
    np.testing.assert_allclose(tight.predict_proba(Z), free.predict_proba(Z), atol=1e-12)
    np.testing.assert_allclose(tight.oob_margin_, free.oob_margin_, atol=1e-12)
    many = np.broadcast_to(X[0], (10**6, 40))
    assert needed(lambda: tight.predict_proba(many)) > 10**6 * 3 * 8
    assert needed(lambda: tight.staged_predict(many)) > 10**6 * 23


@pytest.mark.parametrize(
    ("learner", "shape"),
    [
        *((LDA(), shape) for shape in [(20_000, 30, 3), (60, 5000, 2), (600, 1000, 2)]),
        *(
            (learner, shape)
            for learner in (QDA(shrinkage=0.1), Logistic(lasso=1), Tree())
            for shape in [(60, 20_000, 2), (5000, 20, 500)]
        ),
    ],
    ids=str,
)
@pytest.mark.slow
def test_the_calls_under_way_keep_within_the_budget(learner, shape, monkeypatch):
    if jax.default_backend() != "cpu":
        pytest.skip("a GPU's libraries take working space of their own")
    X, y = np.random.default_rng(0).normal(size=shape[:2]), np.arange(shape[0]) % shape[2]
    budget = 2 * needed(lambda: Bagging(learner, 2, max_memory=1).fit(X, y))
    assert budget < 2**30
    planned, run = [], members.run_all
    measured = jax.jit(members._fit_block.__wrapped__, static_argnames=("mode", "oob"))

    def fit_block(*arguments):
        with jax.enable_x64(True):
            use = measured.lower(*arguments).compile().memory_analysis()
        raise InterruptedError(planned[0] * (use.temp_size_in_bytes + use.output_size_in_bytes))

    monkeypatch.setattr(
        members, "run_all", lambda *task: planned.append(task[2]) or run(*task[:2], 1)
    )
    monkeypatch.setattr(members, "_fit_block", fit_block)
    with pytest.raises(InterruptedError) as used:
        Bagging(learner, 2, max_memory=budget).fit(X, y)
    assert budget / 50 < used.value.args[0] < budget - X.nbytes


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.parametrize(
    ("shape", "n_members", "n_test"),
    [
        pytest.param((1000, 50, 2), 10_000, 30_000, id="many members"),
        pytest.param((60, 20_000, 2), 100, 100, id="wide"),
        pytest.param((5000, 20, 500), 50, 500, id="many classes"),
    ],
)
def test_large_jobs_stay_under_2_gib(shape, n_members, n_test):
    if jax.default_backend() != "cpu":
        pytest.skip("a GPU's libraries alone take more of the host's memory")
    program = f"""
import numpy as np
from jaxbag.study import engine
from jaxbag import Bagging
(n, d, K), rng = {shape}, np.random.default_rng(0)
y = np.arange(n + {n_test}) % K
X = rng.normal(size=(len(y), d)) + rng.normal(size=(K, d))[y]
bag = Bagging(n_estimators={n_members}, random_state=0).fit(X[:n], y[:n])
print(bag.score(X[n:], y[n:]), open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
    output = subprocess.check_output([sys.executable, "-c", program], cwd=Path(__file__).parents[1])
    score, kibibytes = map(float, output.split())
    assert score > 0.6
    assert kibibytes < 2 * 2**20


def test_the_budget_sizes_a_studys_blocks_and_changes_no_error(ripley, monkeypatch):
    run_block, used = engine.run_block, []

    def measured(*arguments):
        with jax.enable_x64(True):
            lowered = jax.jit(run_block.__wrapped__, static_argnums=(0, 1)).lower(*arguments)
        used.append(lowered.compile().memory_analysis().temp_size_in_bytes)
        return run_block(*arguments)

    def errors(budget):
        methods = {"bag": Bagging(rule="vote", max_memory=budget)}
        return Study(Holdout(*ripley), methods, repetitions=1).run().errors()

    monkeypatch.setattr(engine, "run_block", measured)
    assert errors(12 * 2**20).equals(errors(None))
    assert 2 * used[0] < 12 * 2**20 < 2 * used[1]
