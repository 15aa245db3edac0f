"""Studies against the reference, against a long independent run, and against themselves."""

import os
import signal
import threading

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from jaxbag import (
    LDA,
    QDA,
    Bagging,
    Holdout,
    Logistic,
    Study,
    Tree,
    read_study,
    reference,
)
from jaxbag.study import engine
from tests import small_study
from tests.problems import COMBINATIONS, TWINS, drawn, gaussian

# Mean error in %, from 20,000 repetitions of an independent NumPy program, to about 0.0015.
LONG_RUN = pd.DataFrame(
    [
        [10.711, 10.745, 10.741, 10.731, 10.685],
        [10.715, 10.751, 10.748, 10.739, 10.700],
        [10.735, 10.765, 10.764, 10.756, 10.732],
    ],
    index=[75, 100, 200],
    columns=["vote", "average", "posterior", "distance", "distance-manhattan"],
)


@pytest.fixture(scope="module")
def chapters_result():
    return read_study("ripley").run(progress=False)


def test_the_chapters_study_matches_a_long_independent_run(chapters_result):
    summary = chapters_result.summary()
    columns = ["max_samples", "method", "error", "mcse", "repetitions", "failed", "failed_members"]
    assert list(summary.columns) == columns
    assert set(summary.repetitions) == {10_000}
    assert summary[summary.method == "lda"][["error", "mcse"]].values.tolist() == [[0.108, 0]] * 3
    bagged = summary[summary.method != "lda"]
    assert len(bagged) == 15
    for row in bagged.itertuples():
        both = row.mcse * np.sqrt(1 + 10_000 / 20_000)
        assert abs(row.error - LONG_RUN.loc[row.max_samples, row.method] / 100) < 4 * both


def test_tables_follow_from_the_errors(chapters_result):
    errors, summary = chapters_result.errors(), chapters_result.summary()
    assert list(errors.columns) == ["max_samples", "method", "repetition", "error"]
    grouped = errors.groupby(["max_samples", "method"], sort=False).error
    np.testing.assert_allclose(summary[["error", "mcse"]], grouped.agg(["mean", "sem"]), atol=1e-15)

    compared = chapters_result.compare("distance", "vote")
    assert list(compared.columns[:5]) == ["max_samples", "difference", "mcse", "low", "high"]
    for row in compared.itertuples():
        first, second = (grouped.get_group((row.max_samples, n)) for n in ("distance", "vote"))
        assert row.difference == pytest.approx(first.mean() - second.mean())
        interval = stats.ttest_rel(first, second).confidence_interval()
        np.testing.assert_allclose([row.low, row.high], interval)

    curves = chapters_result.curves()
    assert list(curves.columns) == ["max_samples", "method", "n_estimators", "error", "mcse"]
    ends = curves.groupby(["max_samples", "method"], sort=False).last()
    np.testing.assert_array_equal(ends[["error", "mcse"]], summary[["error", "mcse"]])

    with pytest.raises(ValueError, match="Did you mean 'vote'"):
        chapters_result.compare("distance", "votes")


@pytest.mark.filterwarnings("ignore::jaxbag.FailedMembersWarning")
@pytest.mark.parametrize(
    ("n", "d", "n_classes", "sizes", "curves", "path"),
    [
        pytest.param(60, 2, 2, [9, 30], True, "table lines", id="elementwise"),
        pytest.param(60, 1, 2, [20], False, "table lines", id="one feature"),
        pytest.param(90, 3, 4, [50], False, "sweeps", id="few features, several classes"),
        pytest.param(60, 8, 3, [12, 45], True, "own Gram matrix", id="singular and regular"),
        pytest.param(400, 50, 11, [400], False, "table in tiles", id="large"),
        pytest.param(30, 40, 2, [20], False, "own Gram matrix", id="wide"),
    ],
)
@pytest.mark.slow
def test_errors_and_curves_equal_the_reference(n, d, n_classes, sizes, curves, path, paths):
    # A study compiles fit and rule together, so XLA arranges them otherwise than for an estimator.
    X, y, Z, truth = gaussian(n, d, n_classes)
    box, bounds = (X.min(0) - 1, X.max(0) + 1), reference.bounding_box(X)
    settings = {f"{rule} {metric}": (rule, metric, "data") for rule, metric in COMBINATIONS}
    settings |= {"box": ("distance", "euclidean", box), "free": ("distance", "mahalanobis", None)}
    if d != 2:  # each rule lengthens the compilation, and these differ only in the norm or the box
        settings = dict(list(settings.items())[:4])
    methods = {
        name: Bagging(n_estimators=7, rule=rule, metric=metric, domain=domain)
        for name, (rule, metric, domain) in settings.items()
    }
    study = Study(Holdout(X, y, Z, truth), methods, {"max_samples": sizes}, 3, 9, curves)
    result = study.run(block_size=2)
    paths.assert_took(path)
    for m in sizes:
        ensembles = [reference.fit_members(X, y, drawn(9, n, 7, m, r)) for r in range(3)]
        for name, (rule, metric, domain) in settings.items():
            how = rule, metric, bounds if isinstance(domain, str) else domain
            stages = range(1, 8) if curves else [7]
            expected = np.array(
                [
                    [np.mean(reference.predict(members[:b], Z, *how) != truth) for b in stages]
                    for members in ensembles
                ]
            )
            wanted = f"max_samples == {m} and method == '{name}'"
            np.testing.assert_allclose(result.errors().query(wanted).error, expected[:, -1])
            if curves:
                curve = result.curves().query(wanted)
                np.testing.assert_allclose(curve.error, expected.mean(0))
                np.testing.assert_allclose(curve.mcse, stats.sem(expected), atol=1e-12)


@pytest.mark.filterwarnings("ignore::jaxbag.FailedMembersWarning")
@pytest.mark.parametrize("learner", [QDA(), Logistic(), Tree()], ids=repr)
@pytest.mark.slow
def test_other_learners_equal_the_reference(learner, recwarn):
    X, y, Z, truth = gaussian(60, 2, 2)
    methods = {rule: Bagging(learner, 7, 12, rule=rule) for rule in ("vote", "distance")}
    result = Study(Holdout(X, y, Z, truth), methods, repetitions=3).run(block_size=2)
    twin, box = TWINS[type(learner)], reference.bounding_box(X)
    ensembles = [reference.fit_members(X, y, drawn(0, 60, 7, 12, r), fit=twin) for r in range(3)]
    expected = [
        np.mean(reference.predict(members, Z, rule, domain=box) != truth)
        for rule in methods
        for members in ensembles
    ]
    np.testing.assert_allclose(result.errors().error, expected)
    if isinstance(learner, Logistic):
        separated = sum(member.separated for members in ensembles for member in members)
        counted = f"{2 * separated} of 42 fits of 'vote', 'distance' had classes that a boundary"
        assert [str(seen.message)[: len(counted)] for seen in recwarn] == [counted]


@pytest.mark.slow
def test_many_factorisations_at_once_do_not_deadlock():
    data = Holdout(*gaussian(200, 40, 2))
    study = Study(data, {"bag": Bagging()}, {"max_samples": [20, 150]}, repetitions=64)
    assert study.run(block_size=2).summary().repetitions.tolist() == [64, 64]


def test_a_large_test_set_is_counted_whole():
    X, y, Z, truth = gaussian(50, 2, 2, n_test=20_011)
    result = Study(Holdout(X, y, Z, truth), {"bag": Bagging()}, repetitions=1, seed=4).run()
    bag = Bagging(random_state=4).fit(X, y)
    assert result.summary().error.item() == pytest.approx(1 - bag.score(Z, truth), abs=1e-12)
    assert np.isnan(result.summary().mcse.item())
    with pytest.raises(ValueError, match="curves=True"):
        result.curves()


@pytest.mark.slow
def test_blocks_and_additions_change_no_earlier_number():
    def run(block_size=small_study.BLOCK, repetitions=40, sizes=(60,), **settings):
        study = small_study.study(repetitions, sizes, **settings)
        result = study.run(block_size=block_size)
        wanted = "method == 'vote' and max_samples == 60"
        return [table.query(wanted).error.tolist() for table in (result.errors(), result.curves())]

    errors, curve = run()
    assert len(set(errors)) > 5
    assert (
        run(block_size=None, rules=["vote"]) == run(block_size=1, sizes=(80, 60)) == [errors, curve]
    )
    assert run(repetitions=3000)[0][:40] == errors
    assert run(members=20, rules=["vote"])[1][:5] == curve
    assert run(seed=2)[0] != errors


def test_rules_share_members_and_sizes_share_a_compilation(ripley, compilations, monkeypatch):
    calls, run_block = [], engine.run_block
    monkeypatch.setattr(engine, "run_block", lambda *a: calls.append(a) or run_block(*a))
    methods = {"a": Bagging(rule="vote"), "b": Bagging(), "same": Bagging(random_state=3)}
    result = Study(Holdout(*ripley), methods, {"max_samples": [60, 70, 80]}, repetitions=5).run()
    assert len(calls) == 3
    assert compilations.count("jit(run_block)") <= 1
    assert not result.compare("b", "same").difference.any()


def test_grid_values_appear_as_given(ripley):
    grid = {"max_samples": [25, 0.1], "metric": [None, "manhattan"], "n_estimators": [3]}
    result = Study(Holdout(*ripley), {"bag": Bagging()}, grid, repetitions=4, curves=True).run()
    summary = result.summary()
    assert [repr(m) for m in summary.max_samples] == ["25", "25", "0.1", "0.1"]
    assert summary.metric.tolist() == [None, "manhattan"] * 2
    assert summary.error[:2].tolist() == summary.error[2:].tolist()
    assert result.curves().n_estimators.tolist() == [1, 2, 3] * 4
    assert set(result.curves().grid_n_estimators) == {3}


def test_ctrl_c_does_not_wait_for_blocks_under_way(ripley, monkeypatch):
    release, started, finished = threading.Event(), [], []

    def endless_block(*arguments):
        started.append(arguments)
        if len(started) == 1:
            os.kill(os.getpid(), signal.SIGINT)
        release.wait(60)
        finished.append(arguments)
        raise RuntimeError("released")

    monkeypatch.setattr(engine, "run_block", endless_block)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            Study(Holdout(*ripley), {"bag": Bagging()}, repetitions=10**6).run(block_size=10)
        assert not finished
    finally:
        release.set()
        signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize(
    "settings",
    [{"stratify": True, "bootstrap": False}, {"max_features": 4, "max_samples": 30}],
    ids=str,
)
@pytest.mark.slow
def test_a_study_honours_every_setting_of_its_methods(settings):
    X, y, Z, truth = gaussian(60, 5, 2, n_test=400)
    bag = Bagging(n_estimators=9, max_samples=11).set_params(**settings)
    methods = {"lda": LDA([0.6, 0.4], covariance="mle"), "bag": bag}
    grid = {"estimator__shrinkage": [0.1, 0.9], "shrinkage": ["auto"]}
    errors = Study(Holdout(X, y, Z, truth), methods, grid, repetitions=1, seed=4).run().errors()
    expected = [
        np.mean(method.fit(X, y).predict(Z) != truth)
        for shrinkage in (0.1, 0.9)
        for method in (
            methods["lda"].set_params(shrinkage="auto"),
            bag.set_params(estimator__shrinkage=shrinkage, random_state=4),
        )
    ]
    assert errors.error.tolist() == expected
    assert expected[1] != expected[3]
