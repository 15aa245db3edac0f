"""A folder never mixes the answers of two versions of the code, and no code is passed over."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest

import jaxbag
from jaxbag import LDA, QDA, Bagging, Holdout, Simulation, Study, extend, functional, populations
from jaxbag.populations import Gaussian, Mixture
from tests import small_study
from tests.problems import contents
from tests.test_extending import Linear, Own

pytestmark = pytest.mark.slow
STORED = Path(__file__).parent / "stored"
TILT = {"learner": 0.0, "rule": 0.0, "function": 0.0, "estimator": 0.0, "callback": 0.0}


def tilt(whose):
    """A helper, whose change leaves the source of its callers as it is."""
    return np.array([[0], [TILT[whose]]])


def unchanged(scores):
    return scores + tilt("function")


@jax.tree_util.register_static
@dataclass(frozen=True)
class Tilted(Linear):
    function: object = unchanged

    def scores(self, model, Z):
        return self.function(super().scores(model, Z)) + tilt("learner")


@jax.tree_util.register_static
@dataclass(frozen=True)
class TiltedInPython(Linear):
    def scores(self, model, Z):
        shape = jax.ShapeDtypeStruct((2, 1), np.float32)
        lean = jax.pure_callback(lambda: np.float32(tilt("callback")), shape)
        return super().scores(model, Z) + lean


@dataclass(frozen=True)
class Softly(extend.Rule):
    def term(self, learner, model, queries):
        return jax.nn.softmax(learner.scores(model, queries.Z) + tilt("rule"), axis=0)


class Shrunk(LDA):
    def learner(self, data):
        return functional.LinearDiscriminant(shrinkage=10 * TILT["estimator"])


@pytest.mark.parametrize("whose", TILT)
def test_a_folder_is_refused_once_the_users_code_gives_other_numbers(
    whose, tmp_path, ripley, monkeypatch
):
    learner = Own(TiltedInPython if whose == "callback" else Tilted)
    method = Shrunk() if whose == "estimator" else Bagging(learner, 3, 30, rule=Softly())

    def run(out, repetitions=4):
        return Study(Holdout(*ripley), {"own": method}, repetitions=repetitions).run(
            out, block_size=2
        )

    stored, before = run(tmp_path).errors(), contents(tmp_path)
    monkeypatch.setitem(TILT, whose, 0.1)
    for repetitions in 4, 2, 6:
        with pytest.raises(
            ValueError, match=r"'own' now has another error in repetition 0.*changed"
        ):
            run(tmp_path, repetitions)
    assert contents(tmp_path) == before
    assert not run(None).errors().equals(stored)
    monkeypatch.setitem(TILT, whose, 0.0)
    assert run(tmp_path, 6).errors()[:4].equals(stored)


def test_another_jaxbag_must_give_every_stored_number_once(tmp_path, monkeypatch, computed):
    small_study.run(tmp_path, repetitions=60)
    monkeypatch.setattr("jaxbag.study.code.SOURCE", "another")
    for repetitions, expected in (80, 60 + 20), (100, 20):
        computed.clear()
        result = small_study.run(tmp_path, repetitions=repetitions)
        assert sum(computed) == 2 * expected
    small_study.assert_same(result, small_study.run())

    before, compute = contents(tmp_path), jaxbag.study.engine.Engine.compute

    def changed_in_one_place(self, stretch):
        chunks = compute(self, stretch)
        chunks[0].errors[77 - stretch.start : 78 - stretch.start] += stretch.start == 60
        return chunks

    monkeypatch.setattr("jaxbag.study.code.SOURCE", "a third")
    monkeypatch.setattr(jaxbag.study.engine.Engine, "compute", changed_in_one_place)
    with pytest.raises(ValueError, match=r"'vote' at max_samples = 30 .* in repetition 77"):
        small_study.run(tmp_path, repetitions=20)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_a_stored_folder_opens_and_resumes(tmp_path, name):
    shutil.copytree(STORED / name, tmp_path, dirs_exist_ok=True)
    small_study.assert_same(jaxbag.load(tmp_path), small_study.run(repetitions=40))
    small_study.assert_same(small_study.run(tmp_path), small_study.run())
    assert json.loads((tmp_path / "study.json").read_text())["format"] == 2


@pytest.mark.filterwarnings("ignore::jaxbag.FailedMembersWarning")
def test_a_folder_of_format_1_keeps_its_means_and_says_that_they_leave_failures_out(tmp_path):
    shutil.copytree(STORED / "format-1-failures", tmp_path, dirs_exist_ok=True)
    published, before = pd.read_csv(tmp_path / "summary.csv"), contents(tmp_path)
    with pytest.warns(UserWarning, match="leave failed repetitions out"):
        pd.testing.assert_frame_equal(jaxbag.load(tmp_path).summary(), published)

    def run(**options):
        methods = {"plain": QDA(), "shrunk": QDA(shrinkage=0.001)}
        design = Simulation(populations.twonorm(2), 8, 200)
        return Study(design, methods, repetitions=80, **options).run(tmp_path)

    with pytest.raises(ValueError, match=r"It has failures.*set on_failure = 'omit'"):
        run()
    assert contents(tmp_path) == before
    assert run(on_failure="omit").summary().failed[0] > published.failed[0] > 0


def test_a_folder_of_format_1_whose_answers_are_mended_opens_but_is_not_extended(tmp_path, ripley):
    shutil.copytree(STORED / "format-1-binary", tmp_path, dirs_exist_ok=True)
    assert not jaxbag.load(tmp_path).compare("distance", "vote").difference.any()
    X, y, Z, truth = ripley
    data = Holdout(
        np.c_[X[:, 1], np.arange(250) % 2], y, np.c_[Z[:, 1], np.arange(1000) % 2], truth
    )
    with pytest.raises(ValueError, match=r"'distance' at .* jaxbag has changed"):
        small_study.run(tmp_path, data=data)


class Noisy(Mixture):
    def sample(self, n, seed=0, **options):
        X, y = super().sample(n, seed, **options)
        return X, y ^ (np.random.default_rng(seed).random(n) < 0.4)


class Cautious(LDA):
    def predict(self, X):
        return self.predict_proba(X)[:, 1] > 0.9


@jax.tree_util.register_pytree_node_class
class Robust(functional.LinearDiscriminant):
    def fit(self, sample):
        return super().fit(sample)


def test_a_method_of_a_subclass_that_would_go_uncalled_is_refused(ripley):
    noisy = Noisy([Gaussian(-2), Gaussian(2)])
    for use, message in [
        (lambda: Simulation(noisy), "Noisy has a sample of its own"),
        (lambda: Study(Simulation("ripley"), {"a": LDA()}, {"population": [noisy]}), "Noisy has"),
        (lambda: Study(Holdout(*ripley), {"a": Cautious()}), "a predict of its own, but a study"),
        (lambda: Bagging(Cautious()).fit(*ripley[:2]), "a predict of its own, but Bagging"),
        (lambda: Bagging(Own(Robust)).fit(*ripley[:2]), "Robust has a fit of its own"),
    ]:
        with pytest.raises(ValueError, match=message):
            use()

    class Named(Mixture):
        def label(self, without=()):
            return "mine"

    assert "mine" in repr(Simulation(Named([Gaussian(-2), Gaussian(2)])))
