"""Result folders: stored, resumed, extended, refused, damaged and killed."""

import errno
import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import jaxbag
from jaxbag import (
    LDA,
    QDA,
    Bagging,
    CrossValidation,
    Holdout,
    Logistic,
    Simulation,
    Study,
    Tree,
    populations,
)
from jaxbag.study import engine
from jaxbag.study.store import blocks, definition, settings
from tests.problems import contents
from tests.small_study import assert_same, run, study

TESTS = Path(__file__).parent
TWONORM = "9cce73d51a05ef1da5081a349e8f0de1ca33262a72507161091d3d4b16f072d8"


def test_a_folder_resumes_and_extends(tmp_path, computed):
    expected, longer = run(), run(repetitions=130, sizes=(45, 30, 60))
    assert_same(run(tmp_path, repetitions=47), run(repetitions=47))
    computed.clear()
    assert_same(run(tmp_path), expected)
    assert sum(computed) == 2 * 53
    assert_same(jaxbag.load(tmp_path), expected)

    before = contents(tmp_path)
    computed.clear()
    assert_same(run(tmp_path), expected)
    assert not computed
    assert_same(run(tmp_path, repetitions=30), run(repetitions=30))
    assert contents(tmp_path) == before

    computed.clear()
    assert_same(run(tmp_path, repetitions=130, sizes=(45, 30, 60)), longer)
    assert sum(computed) == 130 + 2 * 30
    assert_same(jaxbag.load(tmp_path), longer)


def test_a_folder_gains_a_method(tmp_path, computed):
    run(tmp_path, repetitions=40, rules=["vote"])
    assert_same(run(tmp_path), run())
    assert_same(jaxbag.load(tmp_path), run())


def test_a_folder_is_open_and_says_what_made_it(tmp_path):
    result = run(tmp_path)
    stored = json.loads((tmp_path / "study.json").read_text())
    assert (stored["format"], stored["seed"], stored["repetitions"]) == (2, 0, 100)
    assert stored["versions"][0]["jaxbag"] == jaxbag.__version__
    assert stored["methods"]["vote"]["n_estimators"] == 5
    archives = [np.load(path, allow_pickle=False) for path in tmp_path.glob("blocks/*.npz")]
    first = f"{stored['records'][0]['key']}-0"
    errors = next(one[first]["errors"] for one in archives if first in one).ravel()
    np.testing.assert_array_equal(errors / 1000, result.errors().error[: len(errors)])


def test_a_different_study_is_refused(tmp_path, ripley):
    X, y, Z, truth = ripley
    run(tmp_path)
    before = contents(tmp_path)
    for changes, reason in [
        ({"seed": 1}, "seed is 0 there, and 1 here"),
        ({"curves": False}, "curves is true there"),
        ({"members": 6}, "the method 'vote' is .*5.* there"),
        ({"rules": ["vote"]}, "the method 'distance' is .* there, and \"missing\" here"),
        ({"sizes": [30, 61]}, "its grid also has max_samples = 60"),
        ({"data": Holdout(X, y, np.nextafter(Z, 9), truth)}, "it has other data"),
        ({"data": Holdout(*ripley, n_train=100)}, "the design is .* there, and .*n_train=100"),
    ]:
        with pytest.raises(ValueError, match=f"holds a different study: {reason}"):
            run(tmp_path, **changes)
    assert contents(tmp_path) == before

    (tmp_path / "study.json").unlink()
    with pytest.raises(ValueError, match="its blocks belong to another"):
        run(tmp_path, seed=1)
    run(tmp_path)
    assert contents(tmp_path) == before


def test_keys_tell_apart_what_python_calls_equal(tmp_path, monkeypatch):
    monkeypatch.setattr("jaxbag.study.runner.fill", lambda *_: None)

    def store(population="twonorm", **changes):
        Study(Simulation(population), {"a": Bagging(**changes)}).run(tmp_path)

    store(max_features=1)
    store(populations.twonorm(), max_features=np.int64(1), estimator=LDA(), random_state=3)
    for other in {"max_features": 1.0}, {"max_features": 1, "population": populations.twonorm(9)}:
        with pytest.raises(ValueError, match="different study"):
            store(**other)
    for setting in (lambda: 0), store, stats.norm(0, 1).pdf:
        with pytest.raises(ValueError, match="cannot record"):
            settings.plain(setting)

    class Own(LDA):
        pass

    assert settings.plain(Own(n_components=1)) != settings.plain(Own(n_components=2))
    assert settings.plain(LDA(shrinkage=0, n_components=1)) == {"class": "LDA"}


def test_the_defaults_that_folders_leave_out_stay_as_they_are():
    written_out = [
        LDA(None, 0.0, "unbiased"),
        QDA(None, 0.0, 0.0, "unbiased"),
        Logistic(0.0, 0.0),
        Tree(4, 1),
        Bagging(None, 50, 1.0, 1.0, True, False, "distance", None, "data"),
    ]
    assert [len(settings.plain(one)) for one in written_out] == [1, 1, 1, 1, 2]
    designs = Simulation("twonorm", 100, 2000, False), CrossValidation(np.eye(6), [0, 1] * 3, 5)
    described = [definition._design(design) for design in designs]
    assert described == [
        {"class": "Simulation", "population": TWONORM},
        {"class": "CrossValidation"},
    ]


def test_a_second_writer_is_refused_and_a_reader_is_not(tmp_path, monkeypatch, computed):
    seen, write = [], blocks.write

    def intrude(*arguments):
        write(*arguments)
        with pytest.raises(ValueError, match="Another run is writing"):
            run(tmp_path)
        seen.append(jaxbag.load(tmp_path))

    monkeypatch.setattr(blocks, "write", intrude)
    whole = run(tmp_path)
    assert [result.finished for result in seen] == [False] * 9 + [True]
    assert seen[0].summary().repetitions.tolist() == [20, 20, 0, 0]
    assert seen[0].compare("vote", "distance").total_se.isna().tolist() == [False, True]
    assert len(seen[0].curves()) == 10
    assert seen[2].errors().merge(whole.errors()).shape == (120, 4)


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:-9], lambda data: data[:500] + bytes([data[500] ^ 1]) + data[501:]],
    ids=["cut short", "one bit"],
)
def test_a_damaged_block_is_found_and_computed_again(tmp_path, computed, damage):
    expected = run(tmp_path)
    path = blocks.files(tmp_path)[3]
    path.write_bytes(damage(path.read_bytes()))
    with pytest.warns(UserWarning, match="is damaged. Run the study again"):
        assert jaxbag.load(tmp_path).summary().repetitions.sum() == 360
    computed.clear()
    with pytest.warns(UserWarning, match="is damaged. It is set aside"):
        assert_same(run(tmp_path), expected)
    assert computed == [20]
    assert_same(jaxbag.load(tmp_path), expected)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [('"n_test": 1000', '"n_test": 1001', "is damaged"), ('"format": 1', '"format": 3', "Upgrade")],
)
def test_a_changed_definition_is_not_believed(tmp_path, old, new, message):
    with pytest.raises(ValueError, match="not a result folder"):
        jaxbag.load(tmp_path)
    text = (TESTS / "stored" / "format-1" / "study.json").read_text()
    (tmp_path / "study.json").write_text(text.replace(old, new))
    for use in jaxbag.load, run:
        with pytest.raises(ValueError, match=message):
            use(tmp_path)


def test_a_full_disk_loses_no_block(tmp_path, monkeypatch, computed):
    def sync(descriptor):
        if len(blocks.files(tmp_path)) == 4:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", sync)
        with pytest.raises(OSError, match=r"^Cannot write .*No space left.*resume") as raised:
            run(tmp_path)
    assert raised.value.errno == errno.ENOSPC
    assert len(list((tmp_path / "blocks").iterdir())) == 4
    assert jaxbag.load(tmp_path).summary().repetitions.tolist() == [40] * 4
    assert_same(run(tmp_path), run())


def test_ctrl_c_keeps_what_was_finished(tmp_path, monkeypatch):
    compute = engine.Engine.compute

    def interrupted(self, stretch):
        if stretch.start == 60:
            raise KeyboardInterrupt
        return compute(self, stretch)

    monkeypatch.setattr(engine.Engine, "compute", interrupted)
    with pytest.raises(KeyboardInterrupt):
        study().run(tmp_path, block_size=20)
    assert jaxbag.load(tmp_path).summary().repetitions.tolist() == [60] * 4


@pytest.mark.slow
def test_killed_at_random_moments_a_study_ends_the_same(tmp_path, child_environment):
    expected, chance = run(repetitions=6000), random.Random(0)
    command = sys.executable, "-m", "tests.small_study", tmp_path, "6000"
    for _ in range(2):
        wanted = len(blocks.files(tmp_path)) + chance.randint(1, 60)
        with subprocess.Popen(command, cwd=TESTS.parent, env=child_environment) as child:
            while len(blocks.files(tmp_path)) < wanted and child.poll() is None:
                time.sleep(0.01 * chance.random())
            child.kill()
        assert len(blocks.files(tmp_path)) >= wanted
        assert not jaxbag.load(tmp_path).finished
    assert_same(run(tmp_path, repetitions=6000), expected)
    assert_same(jaxbag.load(tmp_path), expected)
    assert sorted((tmp_path / "blocks").iterdir()) == blocks.files(tmp_path)
