"""Each design against ordinary estimators, scikit-learn and closed forms."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from jaxbag import (
    LDA,
    QDA,
    Bagging,
    CrossValidation,
    FailedMembersWarning,
    Holdout,
    Logistic,
    Simulation,
    Study,
    Tree,
    plots,
    populations,
)
from jaxbag.populations import Gaussian, Mixture
from jaxbag.report import tables
from jaxbag.study import cells, grid, jobs
from tests.problems import gaussian

pytestmark = pytest.mark.slow


@populations.family
def spheres(delta=2.0, d=2):
    return Mixture([Gaussian(np.zeros(d)), Gaussian(delta * np.eye(d)[0])])


def assert_replays(study, result, repetitions, **cell):
    errors = result.errors()
    for key, value in cell.items():
        errors = errors[errors[key] == value]
    replays = [study.replay(repetition, **cell) for repetition in repetitions]
    for repetition, replay in zip(repetitions, replays, strict=True):
        recorded = errors[errors.repetition == repetition].set_index("method").error
        assert replay.errors == pytest.approx(recorded.to_dict(), rel=1e-9, nan_ok=True)
    return replays


def test_cross_validation_deals_stratified_folds_and_corrects_its_interval():
    X, y, _, _ = gaussian(62, 2, 3)
    frame, labels = pd.DataFrame(X, columns=["a", "b"]), np.array(["x", "y", "z"])[y]
    # The folds train on 49 or 50 rows, so that this fraction gives 24 or 25.
    methods = {"lda": LDA(covariance="mle"), "bag": Bagging(None, 7, 0.5, stratify=True)}
    study = Study(CrossValidation(frame, labels), methods, repetitions=3, seed=2, curves=True)
    result = study.run(block_size=2)
    replays = assert_replays(study, result, range(3))

    differences = []
    for replay in replays:
        assert sorted(np.concatenate([s.test_rows for s in replay.splits])) == list(range(62))
        counts = np.array([np.bincount(y[split.test_rows]) for split in replay.splits])
        assert np.ptp(counts, axis=0).max() == np.ptp(counts.sum(1)) == 1
        for split in replay.splits:
            assert sorted([*split.rows, *split.test_rows]) == list(range(62))
            pd.testing.assert_frame_equal(split.X, frame.iloc[split.rows].reset_index(drop=True))
            theirs = LinearDiscriminantAnalysis().fit(X[split.rows], labels[split.rows])
            accuracy = theirs.score(X[split.test_rows], labels[split.test_rows])
            differences.append(accuracy - split.estimators["bag"].score(split.X_test, split.y_test))
    assert len({frozenset(replay.splits[0].test_rows) for replay in replays}) == 3
    with pytest.raises(AttributeError, match="Each fold has its own X"):
        _ = replays[0].X

    row, se = result.compare("bag", "lda").iloc[0], np.std(differences, ddof=1)
    assert row.total_se == pytest.approx(se * np.sqrt(1 / 15 + 1 / 4))
    assert row.total_high - row.difference == pytest.approx(stats.t.ppf(0.975, 14) * row.total_se)
    ends = result.curves().groupby("method", sort=False).last()
    np.testing.assert_allclose(ends[["error", "mcse"]], result.summary()[["error", "mcse"]])


def test_holdout_draws_smaller_training_sets_and_allows_for_its_test_rows(ripley, compilations):
    X, y, Z, truth = ripley
    methods = {rule: Bagging(None, 5, rule=rule) for rule in ("vote", "distance")}
    study = Study(Holdout(*ripley), methods, {"n_train": [20, 0.2]}, repetitions=4)
    result = study.run(block_size=3)
    assert compilations.count("jit(run_block)") <= 1

    for cell, (n_train, n) in enumerate([(20, 20), (0.2, 50)]):
        replays = assert_replays(study, result, range(4), n_train=n_train)
        assert len({frozenset(replay.rows) for replay in replays}) == 4
        for replay in replays:
            assert np.bincount(y[np.unique(replay.rows)]).tolist() == [n // 2] * 2
            np.testing.assert_array_equal(replay.X, X[replay.rows])
        wrong = [
            np.mean([replay.estimators[rule].predict(Z) != truth for replay in replays], 0)
            for rule in ("distance", "vote")
        ]
        row = result.compare("distance", "vote").iloc[cell]
        assert row.total_se == pytest.approx(np.hypot(stats.sem(wrong[0] - wrong[1]), row.mcse))
        assert row.total_low < row.low < row.high < row.total_high


def test_two_single_models_differ_by_a_paired_t_test_over_the_rows(ripley):
    X, y, Z, truth = ripley
    methods = {"even": LDA([0.5, 0.5]), "tilted": LDA([0.8, 0.2])}
    row = Study(Holdout(*ripley), methods).run().compare("tilted", "even").iloc[0]
    even, tilted = (1.0 * (lda.fit(X, y).predict(Z) != truth) for lda in methods.values())
    assert row.mcse == 0
    interval = stats.ttest_rel(tilted, even).confidence_interval()
    np.testing.assert_allclose([row.total_low, row.total_high], interval)


def test_a_holdouts_interval_covers_other_test_rows_as_its_words_say(tmp_path):
    population, methods = spheres(), {"even": LDA([0.5, 0.5]), "tilted": LDA([0.8, 0.2])}
    X, y = population.sample(250)
    fitted = [lda.fit(X, y) for lda in methods.values()]
    truth = np.diff([population.linear_error(lda.coef_, lda.intercept_) for lda in fitted])
    covered = 0
    for seed in range(1, 301):
        study = Study(Holdout(X, y, *population.sample(1000, seed)), methods)
        row = study.run().compare("tilted", "even").iloc[0]
        covered += row.total_low < truth[0] < row.total_high
    assert stats.binomtest(int(covered), 300, 0.95).pvalue > 0.001
    result, words = study.run(tmp_path), "other test rows, given these training rows"
    assert words in tables.text(result)
    assert (
        words in plots.differences(result, ax=Figure().subplots()).get_legend().texts[1].get_text()
    )


@pytest.mark.parametrize("folds", [30, 29])
def test_repeating_the_same_folds_does_not_narrow_the_interval(folds):
    X, y, _, _ = gaussian(30, 2, 2)
    methods = {"even": LDA([0.5, 0.5]), "tilted": LDA([0.8, 0.2])}
    once, often = (
        Study(CrossValidation(X, y, folds), methods, repetitions=repetitions)
        .run(block_size=1)
        .compare("tilted", "even")[["total_se", "total_high"]]
        for repetitions in (1, 100)
    )
    assert once.total_se[0] > 0
    np.testing.assert_allclose(often, once, rtol=1e-12 if folds == 30 else 0.1)


@pytest.mark.filterwarnings("ignore::jaxbag.FailedMembersWarning")
def test_a_simulated_training_set_may_lack_classes():
    population = Mixture([Gaussian([k, k % 2]) for k in range(3)], [0.08, 0.77, 0.15])
    learner = LDA([0.3, 0.4, 0.3], n_components=2)
    methods = {
        rule: Bagging(learner, 5, 8, bootstrap=False, stratify=True, rule=rule)
        for rule in ("average", "vote")
    }
    study = Study(Simulation(population, 10, 300), methods, repetitions=24)
    with pytest.warns(FailedMembersWarning):
        result = study.run(block_size=24)
    replays = assert_replays(study, result, range(24))
    classes = [len(set(replay.y)) for replay in replays]
    assert set(classes) == {1, 2, 3}
    assert result.summary().failed.tolist() == [classes.count(1)] * 2
    assert "only one class" in replays[classes.index(1)].failures["vote"]
    for own, stream in (replays[5].X, 0), (replays[5].X_test, 1):
        np.testing.assert_allclose(own, population.sample(len(own), repetition=5, stream=stream)[0])


@pytest.mark.parametrize(
    ("delta", "d", "n", "expected"),
    [(2, 2, 50, 0.1622), (2, 10, 100, 0.1702), (3, 30, 100, 0.0903)],
)
def test_simulated_lda_has_its_known_expected_error(delta, d, n, expected):
    design = Simulation(spheres(delta, d), 2 * n, "exact", stratify_train=True)
    row = Study(design, {"lda": LDA()}, repetitions=4000).run(block_size=100).summary().iloc[0]
    assert abs(row.error - expected) < 4 * row.mcse + 5e-5  # the figures have four decimals
    assert (row.bayes_error, row.bayes_mcse) == (pytest.approx(stats.norm.cdf(-delta / 2)), 0)


def test_intervals_cover_the_truth_and_a_target_is_reached():
    design = Simulation(spheres(), 100, "exact", stratify_train=True)
    study, covered = Study(design, {"lda": LDA()}, repetitions=200), 0
    for study.seed in range(400):
        row = study.run(block_size=100).summary().iloc[0]
        covered += abs(row.error - 0.1622) < stats.t.ppf(0.975, 199) * row.mcse
    assert stats.binomtest(int(covered), 400, 0.95).pvalue > 0.001

    study.target_mcse = row.mcse / 5
    further = study.run(block_size=100).summary().iloc[0]
    assert 0.8 * study.target_mcse < further.mcse <= study.target_mcse
    study.max_repetitions = 1000
    with pytest.warns(UserWarning, match="stopped at its limit of 1,000"):
        assert study.run(block_size=100).repetitions == 1000


def test_exact_errors_are_those_of_the_members_lines():
    population = populations.ripley()
    methods = {
        "average": Bagging(None, 6, rule="average"),
        "distance": Bagging(None, 6, domain=None),
    }
    study = Study(Simulation(population, 40, "exact"), methods, repetitions=1, seed=3, curves=True)
    result = study.run()
    (replay,) = assert_replays(study, result, [0])
    assert replay.X_test.shape == (0, 2)
    Z, truth = population.sample(10**6, seed=1)
    curves = result.curves().set_index(["method", "n_estimators"]).error
    for name, bag in replay.estimators.items():
        counted = [np.mean(stage != truth) for stage in bag.staged_predict(Z)]
        np.testing.assert_allclose(curves[name], counted, atol=4 * np.sqrt(0.12 / len(Z)))
    bag = replay.estimators["average"]
    assert curves["average", 6] == pytest.approx(population.linear_error(bag.coef_, bag.intercept_))
    assert curves["average", 6] != curves["distance", 6]


@pytest.mark.parametrize(
    ("method", "named"),
    [
        (QDA(), "QDA"),
        (Bagging(Tree(), domain=None), "Tree"),
        (Bagging(Logistic(), rule="vote"), "the rule 'vote'"),
        (Bagging(rule="posterior"), "the rule 'posterior'"),
        (Bagging(), "the rule 'distance' with a domain"),
    ],
)
def test_exact_errors_refuse_what_is_not_linear(method, named):
    with pytest.raises(ValueError, match=f"Method 'odd': n_test='exact' .* and {named} does not"):
        Study(Simulation("twonorm", 100, "exact"), {"lda": LDA(), "odd": method})


def test_bias_and_variance_match_closed_forms():
    # LDA is unbiased here. With the wrong priors, its usual boundary lies log(4) / 2 off centre.
    methods = {"right": LDA([0.5, 0.5]), "wrong": LDA([0.8, 0.2])}
    design = Simulation(spheres(), 200, "exact", stratify_train=True)
    result = Study(design, methods, repetitions=500, bias_variance=True).run(block_size=100)
    parts, summary = result.bias_variance(), result.summary()
    shifted = stats.norm.cdf(np.array([-1, 1]) * np.log(4) / 2 - 1).mean() - stats.norm.cdf(-1)
    assert (abs(parts.bias - [0, shifted]) < 4 * parts.bias_mcse + 1e-6).all()
    assert parts.bias_mcse[1] < shifted / 10
    whole = parts.bayes_error + parts.bias + parts.variance
    assert (abs(whole - summary.error) < 4 * (parts.bias_mcse + parts.variance_mcse)).all()
    assert (parts.instability > parts.variance.abs()).all()
    paired = result.bias_variance("right")
    np.testing.assert_allclose(paired.bias, parts.bias - parts.bias[0], atol=1e-15)
    assert paired.bias_mcse[0] == 0


def entries_of(study):
    return grid.entries(study.data, study.methods, study.grid, study.deep_grid)


def test_a_grid_reaches_the_population_the_design_and_the_learners():
    keys = {"population": [spheres(3), "twonorm"], "d": [3, 4], "n_train": [30], "shrinkage": [0.5]}
    methods = {"lda": LDA(), "bag": Bagging(max_samples=0.5)}
    study = Study(Simulation("ripley"), methods, keys)
    designs = [repr(entry.design.population) for entry in entries_of(study)[::2]]
    assert designs == [
        f"{name}d={d})" for name in ("spheres(delta=3, ", "twonorm(") for d in (3, 4)
    ]
    assert cells.shown(study.grid)["population"] == ["spheres(delta=3)", "twonorm"]
    assert entries_of(study)[1].recipe.scheme.m == [15]
    assert [entry.recipe.learner.shrinkage for entry in entries_of(study)[:2]] == [0.5, 0]
    deep = Study(Simulation("ripley"), methods, keys | {"learner": [QDA()]}, deep_grid=True)
    single, bag = (entry.method for entry in entries_of(deep)[:2])
    assert repr(single) == repr(bag.estimator) == "QDA(shrinkage=0.5)"


def test_cells_are_found_as_users_name_them():
    keys = {"shrinkage": list(np.linspace(0, 1, 11)), "max_samples": [0.5, 1.0, 75], "d": [3]}
    keys |= {"population": [populations.twonorm(), spheres()], "priors": [None, [0.5, 0.5]]}
    for key, given, position in [
        ("shrinkage", 0.3, 3),
        ("shrinkage", 1, 10),
        ("max_samples", 75.0, 2),
        ("population", populations.twonorm(5), 0),
        ("population", "spheres(delta=2.0)", 1),
        ("priors", (0.5, 0.5), 1),
    ]:
        assert cells.positions(keys, key, given) == [position]
    for key, given in ("shrinkage", 0.77), ("max_samples", 1), ("population", "duin"):
        with pytest.raises(ValueError, match=f"no cell with {key}={given}. Its {key} is one of"):
            cells.positions(keys, key, given)


@pytest.mark.parametrize("peek", [lambda data: 1 / (1 + data.X.std()), lambda data: data.y.mean()])
def test_a_learner_cannot_see_values_that_the_design_varies(ripley, peek):
    class Peeking(LDA):
        def learner(self, data):
            return replace(super().learner(data), shrinkage=peek(data))

    Study(Holdout(*ripley), {"own": Peeking()})
    with pytest.raises(ValueError, match="depends on the values of X or y"):
        Study(CrossValidation(*ripley[:2]), {"own": Peeking()})


def test_a_hundred_cells_share_a_few_shapes(ripley):
    keys = {"max_samples": range(25, 251, 25), "estimator__shrinkage": np.linspace(0, 0.9, 10)}
    for design in Holdout(*ripley), Simulation("ripley", 250):
        entries = entries_of(Study(design, {"bag": Bagging()}, keys))
        planned = jobs.plan(dict(enumerate(entries)), 1000, jobs.Recording())
        assert len(planned) == 100
        assert len({(job.shape, job.settings.scheme.layout) for job in planned}) <= 2


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda data: Holdout(*data, n_train=251), "n_train must be an integer from 1 to 250"),
        (lambda data: Holdout(*data, n_train=2), "more than the 2 classes"),
        (
            lambda data: CrossValidation(*data[:2], folds=1),
            "folds must be an integer from 2 to 250",
        ),
        (lambda _: Simulation("twonrom"), "Did you mean 'twonorm'"),
        (lambda _: Simulation(populations.twonorm), "must be a Mixture"),
        (lambda _: Simulation("twonorm", 0.5), "n_train must be an integer"),
        (lambda _: Simulation("twonorm", n_test="exakt"), "Did you mean 'exact'"),
        (lambda _: Simulation("three_classes_1d", n_test="exact"), "needs two classes"),
        (lambda _: Study(Simulation("ripley"), {"a": LDA()}, {"d": [2]}), "Unknown grid key 'd'"),
        (lambda data: Study(Holdout(*data), {"a": LDA()}, bias_variance=True), "a Simulation"),
        (lambda data: Study(Holdout(*data), {"a": LDA()}, target_mcse=0), "target_mcse must"),
        (lambda data: Study(Holdout(*data), {"a": LDA()}).run(client="tcp"), "client must"),
        (
            lambda data: Study(Holdout(*data), {"a": LDA()}, {"n_train": [9, 20]}).replay(0),
            "n_train is one of 9, 20",
        ),
        (
            lambda data: Study(
                CrossValidation(*data[:2], 3), {"a": Bagging(None, 2, 167, 1.0, False)}
            ),
            "167 rows without replacement, but there are only 166",
        ),
    ],
)
def test_mistakes_are_named(ripley, make, message):
    with pytest.raises(ValueError, match=message):
        make(ripley)
