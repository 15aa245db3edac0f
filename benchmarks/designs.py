"""Studies whose data varies, beside scikit-learn; and what a long study and a large grid cost.

Run as a script with a workload's name and its arguments, it times that one.
"""

import json
import statistics
import sys
import tempfile
from functools import partial

import numpy as np

from benchmarks.measure import measure
from benchmarks.pool import spread
from benchmarks.processes import python, timed
from benchmarks.workload import CORES, MEMBERS, X, X_test, correlated_classes, y, y_test

FEATURES, TRAINING, TEST, FOLDS, SUBSET = 20, 100, 2000, 5, 60
TABLE = correlated_classes(463, 9, 3)
DESIGNS = {
    "twonorm": f"twonorm, d = {FEATURES}, n = {TRAINING}, {TEST:,} test rows",
    "folds": f"{FOLDS} folds of 463 × 9, K = 3",
    "subsets": f"{SUBSET} of Ripley's training rows",
}
_MOST_DISAGREEMENT = 5
"""In standard errors. Both use the mean posterior, but scikit-learn's covariance divides by n."""


def _our_design(name):
    from jaxbag import CrossValidation, Holdout, Simulation, populations

    if name == "twonorm":
        return Simulation(populations.twonorm(FEATURES), TRAINING, TEST)
    if name == "folds":
        return CrossValidation(*TABLE, FOLDS)
    return Holdout(X, y, X_test, y_test, SUBSET)


def _their_splits(name, state):
    from sklearn.model_selection import StratifiedKFold, train_test_split

    if name == "twonorm":
        classes = state.randint(2, size=TRAINING + TEST)
        rows = (
            state.normal(size=(len(classes), FEATURES)) + (2 - 4 * classes[:, None]) / FEATURES**0.5
        )
        return [(rows[:TRAINING], classes[:TRAINING], rows[TRAINING:], classes[TRAINING:])]
    if name == "folds":
        folds = StratifiedKFold(FOLDS, shuffle=True, random_state=state).split(*TABLE)
        return [[part[some] for some in fold for part in TABLE] for fold in folds]
    rows, _, classes, _ = train_test_split(X, y, train_size=SUBSET, stratify=y, random_state=state)
    return [(rows, classes, X_test, y_test)]


def _theirs(name, solver, seed, count):
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.ensemble import BaggingClassifier

    state = np.random.RandomState(seed)
    bag = BaggingClassifier(LinearDiscriminantAnalysis(solver), MEMBERS, random_state=state)

    def error(splits):
        wrong = [bag.fit(rows, classes).predict(Z) != truth for rows, classes, Z, truth in splits]
        return [np.concatenate(wrong).mean()]

    return [error(_their_splits(name, state)) for _ in range(count)]


def design(name, who, seconds):
    if who == "sklearn":
        runs = [partial(spread, partial(_theirs, name, one)) for one in ("svd", "lsqr", "eigen")]
        fastest = min(runs, key=lambda run: min(timed(run, 2 * CORES)[0] for _ in range(2)))
        return measure(fastest, float(seconds))
    from jaxbag import Bagging, Study

    def run(repetitions):
        methods = {who: Bagging(None, MEMBERS, rule=who)}
        return Study(_our_design(name), methods, repetitions=repetitions).run(progress=False)

    return measure(run, float(seconds))


def million():
    """Seconds without a folder and with one, in turn, and so under the same load."""
    from benchmarks.peer_jaxbag import run

    run(1, curves=True)
    seconds = []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as folder:
            seconds.append(
                [timed(partial(run, 10**6, curves=True, out=o))[0] for o in (None, folder)]
            )
    return np.median(seconds, 0).tolist()


def grid(name):
    import jax

    from jaxbag import Bagging, Holdout, Study

    events = []
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, *_, **__: events.append(event)
    )
    data, n = (Holdout(X, y, X_test, y_test), 250) if name == "ripley" else (_our_design(name), 140)
    keys = {"max_samples": range(n - 90, n + 1, 10), "estimator__shrinkage": np.arange(10) / 10}
    Study(data, {"distance": Bagging()}, keys, repetitions=500).run(progress=False)
    return events.count("/jax/core/compile/backend_compile_duration")


def _in_a_process(*arguments):
    output, seconds, peak = python("benchmarks.designs", *map(str, arguments))
    return json.loads(output), seconds, peak


def report(seconds):
    print(
        f"Bagged LDA, B = {MEMBERS}, {CORES} cores. Medians of 3 warm rounds, in µs a repetition."
    )
    names = "sklearn", "distance", "ratio", "vote", "ratio", "posterior", "ratio", "first, s"
    print(f"{'':44}" + "".join(f"{name:>10}" for name in names))
    for name, title in DESIGNS.items():
        results = [
            _in_a_process("design", name, who, seconds)[0]
            for who in ("sklearn", "distance", "vote", "posterior")
        ]
        peer, *ours = (1e6 * statistics.median(one["seconds"]) for one in results)
        cells = "".join(f"{own:10,.1f}{peer / own:10.0f}" for own in ours)
        print(f"{title:44}{peer:10,.0f}{cells}{results[1]['first_call']:10.1f}", flush=True)
        (theirs, their_se), (own, own_se) = (results[i]["errors"][0] for i in (0, -1))
        if abs(own - theirs) > _MOST_DISAGREEMENT * np.hypot(own_se, their_se):
            yield f"{title}: error {own:.4f} against {theirs:.4f}"


def report_long(_):
    (plain, stored), _, peak = _in_a_process("million")
    print(f"A million repetitions of the chapter's study, with curves: {plain:.1f} s, and ", end="")
    print(
        f"{stored:.1f} s into a folder ({stored / plain - 1:+.1%}), in {peak:.0f} MiB", flush=True
    )
    with tempfile.TemporaryDirectory() as folder:
        _, seconds, peak = python(
            "jaxbag", "run", "ripley", "--repetitions=1000000", "--out", folder
        )
    print(
        f"jaxbag run ripley --repetitions 1000000: {seconds:.0f} s, in {peak:.0f} MiB", flush=True
    )
    for name in "ripley", "twonorm":
        compilations, seconds, _ = _in_a_process("grid", name)
        print(f"100 cells of 500 repetitions on {name}, with start-up: {seconds:.1f} s, ", end="")
        print(f"{compilations} compilation(s)", flush=True)
    return []


if __name__ == "__main__":
    workload = {"design": design, "million": million, "grid": grid}[sys.argv[1]]
    print(json.dumps(workload(*sys.argv[2:])))
