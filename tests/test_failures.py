"""Repetitions whose fit fails: scored by the commonest training class, counted, and shown."""

import numpy as np
import pytest
from matplotlib import pyplot

import jaxbag
from jaxbag import (
    LDA,
    QDA,
    Bagging,
    CrossValidation,
    FailedMembersWarning,
    Holdout,
    Simulation,
    Study,
    plots,
    populations,
    reference,
)
from jaxbag.cli import main
from jaxbag.populations import Gaussian, Mixture
from tests.problems import A, drawn

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::jaxbag.FailedMembersWarning")]


def fragile(**options):
    methods = {"plain": QDA(), "shrunk": QDA(shrinkage=0.001)}
    return Study(Simulation(populations.twonorm(2), 8, 200), methods, repetitions=1000, **options)


def test_a_method_that_fails_on_hard_draws_is_not_flattered():
    with pytest.warns(FailedMembersWarning, match="scored as if they chose.*commonest class"):
        result = fragile().run()
    plain, shrunk = result.summary().itertuples()
    assert plain.failed > 200
    assert plain.repetitions == shrunk.repetitions == 1000
    row = result.compare("plain", "shrunk").iloc[0]
    assert row.low > 0
    assert (row.pairs, row.difference) == (1000, pytest.approx(plain.error - shrunk.error))

    replays = [fragile().replay(repetition) for repetition in range(12)]
    assert any("plain" in replay.failures for replay in replays)
    for replay, recorded in zip(replays, result.errors("plain").error, strict=False):
        assert replay.errors["plain"] == recorded
        if "plain" in replay.failures:
            assert recorded == np.mean(replay.y_test != np.bincount(replay.y).argmax())


def test_failures_are_left_out_on_request_and_the_result_says_so(tmp_path):
    with pytest.warns(FailedMembersWarning, match="leave failed repetitions out"):
        result = fragile(on_failure="omit").run(tmp_path)
    plain = result.summary().iloc[0]
    assert plain.failed == fragile().run().summary().failed[0] == 1000 - plain.repetitions
    assert result.compare("plain", "shrunk").pairs[0] == plain.repetitions
    assert result.errors("plain").error.isna().sum() == plain.failed
    with pytest.warns(UserWarning, match="leave failed repetitions out"):
        assert "leave failed repetitions out" in repr(jaxbag.load(tmp_path))
    with pytest.raises(ValueError, match="set on_failure = 'omit'"):
        fragile().run(tmp_path)
    with pytest.raises(ValueError, match="Did you mean 'omit'"):
        fragile(on_failure="omitt")


@pytest.mark.parametrize("on_failure", ["fallback", "omit"])
def test_bags_and_their_curves_fall_back_until_a_member_is_usable(on_failure):
    X, y, truth = A[0], np.array([0, 0, 1, 1, 1, 1]), np.array([0, 1, 1, 1, 1, 1])
    data, methods = Holdout(X, y, X + 0.1, truth), {"bag": Bagging(None, 2, 3, rule="vote")}
    result = Study(data, methods, repetitions=200, curves=True, on_failure=on_failure).run()

    def error(indices):
        if members := reference.fit_members(X, y, indices):
            return np.mean(reference.predict(members, X + 0.1, "vote") != truth)
        return np.nan if on_failure == "omit" else 1 / 6

    resamples = [drawn(0, 6, 2, 3, repetition) for repetition in range(200)]
    expected = np.array([[error(own[:size]) for size in (1, 2)] for own in resamples])
    usable = np.array([len(reference.fit_members(X, y, own)) for own in resamples])
    np.testing.assert_allclose(result.errors().error, expected[:, 1])
    np.testing.assert_allclose(result.curves().error, np.nanmean(expected, 0))
    row = result.summary().iloc[0]
    assert 0 < row.failed == np.sum(usable == 0) == result.failures().failed[0]
    assert (row.failed_members, row.repetitions) == (
        np.sum(2 - usable),
        np.isfinite(expected[:, 1]).sum(),
    )


def test_only_the_fold_that_fails_falls_back():
    X, y = np.c_[[0.0, 1, 2, 3, 9]], np.array(["a", "a", "a", "a", "b"])
    study = Study(CrossValidation(X, y, folds=5), {"lda": LDA()}, repetitions=3)
    row = study.run().summary().iloc[0]
    assert (row.error, row.failed, study.replay(1).errors["lda"]) == (0.2, 3, 0.2)


def test_exact_errors_and_bias_and_variance_fall_back_too():
    population = Mixture([Gaussian([0, 0]), Gaussian([2, 0])], [0.15, 0.85])
    design, methods = Simulation(population, 4, "exact"), {"lda": LDA()}
    study = Study(design, methods, repetitions=300, bias_variance=True)
    result = study.run(block_size=100)
    errors, parts = result.errors().error, result.bias_variance().iloc[0]
    assert np.isclose(errors, 0.15).sum() >= result.summary().failed[0] - 1 > 100
    for repetition in range(6):
        assert study.replay(repetition).errors["lda"] == pytest.approx(errors[repetition])
    assert parts.bayes_error + parts.bias + parts.variance == pytest.approx(errors.mean(), abs=0.01)


def test_plots_and_the_report_mark_failures(tmp_path):
    result = fragile(grid={"n_train": [8, 40]}).run(tmp_path)
    rings = plots.errors(result)
    assert "some fits failed" in rings.get_legend().get_texts()[-1].get_text()
    assert rings.lines[-1].get_xdata().tolist() == [8, 8]
    one, share = result.select(n_train=8), f"{result.summary().failed[0] / 10:.3g}% failed"
    for ax in plots.errors(one), plots.differences(one):
        assert share in ax.get_yticklabels()[0].get_text()
    assert "failed" not in plots.errors(result.select(n_train=40)).get_yticklabels()[0].get_text()
    pyplot.close("all")
    assert main(["report", str(tmp_path)]) == 0
    assert "scored as if they chose" in (tmp_path / "report.html").read_text(encoding="utf-8")
