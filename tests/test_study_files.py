"""Study files: what they can say, and what their mistakes are told."""

from pathlib import Path

import numpy as np
import pytest

from jaxbag import LDA, QDA, Bagging, Logistic, Tree, read_study
from jaxbag.files.builtin import STUDIES
from jaxbag.study import grid

DATA, PLAIN = '[data]\ndataset = "ripley"\n', '[methods.plain]\nlearner = "lda"\n'


@pytest.fixture
def read(tmp_path):
    def write_and_read(text):
        (tmp_path / "study.toml").write_text(text, encoding="utf-8")
        return read_study(tmp_path / "study.toml")

    return write_and_read


def test_a_file_of_format_1_says_everything():
    study = read_study(Path(__file__).parent / "stored" / "format-1.toml")
    options = "repetitions", "seed", "curves", "bias_variance", "target_mcse", "max_repetitions"
    assert [getattr(study, key) for key in options] == [200, 7, True, 300, 0.001, 5000]
    assert repr(study.data) == "Simulation(pair, n_train=40, n_test=500, stratify_train=True)"
    priors, classes, weights, means, roots, _ = study.data.population.components
    assert (priors.tolist(), classes.tolist()) == ([0.4, 0.6], [0, 1, 1])
    assert (weights.tolist(), means[2].tolist()) == ([1, 0.8, 0.2], [-2, 1])
    np.testing.assert_allclose(roots[0] @ roots[0].T, [[1, 0.7], [0.7, 1]])
    assert repr(list(study.methods.values())) == repr(
        [
            LDA({0: 0.5, 1: 0.5}, "auto", "mle"),
            Bagging(QDA(pooling=0.2), 9, 0.5, 1, False, True, "distance", "euclidean", None),
            Bagging(Logistic(1, 2), domain=[[-9, -9], [9, 9]]),
            Bagging(Tree(2, 3), rule="posterior"),
        ]
    )
    last = grid.entries(study.data, study.methods, study.grid, study.deep_grid)[-4:]
    assert [entry.recipe.learner.shrinkage for entry in last[:2]] == [0.5, 0.5]
    assert last[0].design.dimensions.n == 60


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ('dataset = "ripley"\nn_train = 0.2', "Holdout(n=250, n_train=50, n_test=1000,"),
        ('dataset = "Ripley"\nfolds = 10', "CrossValidation(n=250, d=2, n_classes=2, folds=10)"),
        (
            'population = "duin"\nd = 5\nn_test = "exact"',
            "(duin(d=5), n_train=100, n_test='exact')",
        ),
    ],
)
def test_every_design(read, data, expected):
    assert expected in repr(read(f"\ufeff[data]\r\n{data}\n{PLAIN}").data)


def test_a_grid_of_learners_and_populations(read):
    study = read(
        """
        data = {population = "ripley"}
        methods = {single = {}, bagged = {rule = "vote"}}
        [grid]
        learner = ["LDA", {learner = "qda", pooling = 0.5}]
        population = ["twonorm", {name = "own", classes = [{mean = 0}, {mean = 1}]}]
        metric = ["none"]
        """
    )
    single, bagged = grid.entries(study.data, study.methods, study.grid, study.deep_grid)[-2:]
    assert repr(single.method) == repr(bagged.method.estimator) == "QDA(pooling=0.5)"
    assert (single.design.population.name, bagged.method.metric) == ("own", None)


@pytest.mark.parametrize("name", STUDIES)
def test_built_in_studies_are_sound(name):
    assert len(read_study(name).methods) > 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"repetitons = 5\n{DATA}{PLAIN}", "Did you mean 'repetitions'"),
        (f"{DATA}[method.a]", "Did you mean 'methods'"),
        (f"{DATA}fold = 3\n{PLAIN}", r"\[data\].*Did you mean 'folds'"),
        (f"{DATA}{PLAIN}shrinkge = 1", r"\[methods.plain\].*Did you mean 'shrinkage'"),
        (f"{DATA}{PLAIN}rule = 'votes'", "Method 'plain'.*Did you mean 'vote'"),
        (f"{DATA}[methods.a]\nlearner = 'logistik'", "Did you mean 'logistic'"),
        (f"{DATA}{PLAIN}[grid]\nshrinkge = [1]", "Did you mean 'shrinkage'"),
        (f"{DATA}{PLAIN}[grid]\nshrinkage = 1", "must be a list"),
        (f"{DATA}{PLAIN}[grid]\nseed = [1]", "Move it to the top"),
        (f"{DATA}{PLAIN}[grid]\nlearner = ['qda']", "would be lost"),
        (f"{DATA}{PLAIN}repetitions = 5", "Move it to the top"),
        (f"{DATA}{PLAIN}max_samples = 5", "Add a rule"),
        (f"{DATA}{PLAIN}ridge = 5", "a setting of 'logistic' and not of 'lda'"),
        (f"curves = 'no'\n{DATA}{PLAIN}", "curves must be True or False"),
        (f"baseline = 'plane'\n{DATA}{PLAIN}", "Did you mean 'plain'"),
        (f"format = 2\n{DATA}{PLAIN}", "Upgrade jaxbag"),
        (f"{DATA}n_test = 5\n{PLAIN}", "n_test does not go with dataset"),
        (f"[data]\ntrain = 'a.csv'\n{PLAIN}", "needs target"),
        (f"[data]\ntrain = 'a.csv'\ntarget = 'y'\n{PLAIN}", "Cannot read .*a.csv"),
        (f"[data]\npopulation = 'ripley'\nd = 3\n{PLAIN}", "Unknown setting of ripley"),
        (f"[data.population]\nclasses = [{{maen = 1}}]\n{PLAIN}", "Did you mean 'mean'"),
        (f"[data]\ndataset = ripley\n{PLAIN}", "not valid TOML.*line 2"),
        (f"{DATA}[methods]\nlearner = 'lda'", "must be a table"),
        (DATA, "needs a method"),
        (PLAIN, "needs just one of"),
    ],
)
def test_mistakes_name_the_file_and_the_remedy(read, text, message):
    with pytest.raises(ValueError, match=f"study.toml.*{message}"):
        read(text)
