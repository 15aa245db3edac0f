"""``Bagging.fit`` and ``predict`` beside scikit-learn's ``BaggingClassifier``.

Run as a script with a contestant, a workload's number and seconds, it times that one.
"""

import itertools
import json
import sys
from functools import partial
from typing import NamedTuple

import numpy as np

from benchmarks.learners import DEEP_TREE, LDA, LOGISTIC, QDA, TREE, Learner
from benchmarks.processes import python, timed, warm
from benchmarks.workload import CORES, correlated_classes

MEMBERS, TEST_ROWS = 100, 1000
_MOST_DISAGREEMENT = 0.05
"""The two draw other resamples, so their accuracies differ a little."""


class Workload(NamedTuple):
    n: int
    d: int
    target: int | None = None
    """How many times faster than scikit-learn jaxbag means to be."""
    predicts: int = 0
    """The rows to classify. With 0, the fit is timed."""
    n_classes: int = 2
    learner: Learner = LDA
    one_hot: bool = False

    def __str__(self):
        rows = f"{self.predicts:,} row{'s' * (self.predicts > 1)}, d = {self.d}"
        name = f"predict {rows}" if self.predicts else f"fit {self.n:,} × {self.d:,}"
        name += f", K = {self.n_classes}" * (self.n_classes > 2)
        return f"{self.learner} {name}" + ", collinear" * self.one_hot


WORKLOADS = [
    Workload(200, 30, 50),
    Workload(2000, 100, 10),
    Workload(100_000, 50, 15),
    Workload(60, 2000, 15),
    Workload(200, 30, 20, predicts=1),
    Workload(200, 30, 10, predicts=100_000),
    Workload(1370, 47, n_classes=5, learner=Learner("LDA", {"shrinkage": "auto"})),
    Workload(23_000, 19, one_hot=True),
    Workload(110, 73),
    Workload(2900, 17, predicts=7000, n_classes=26),
    *(
        Workload(10_000, 20, predicts=rows, learner=learner)
        for learner in (QDA, LOGISTIC, TREE, DEEP_TREE)
        for rows in (0, 10_000)
    ),
    Workload(10_000, 20, learner=Learner("Logistic", {"lasso": 5})),
    *(Workload(4300, 13, n_classes=9, learner=learner) for learner in (QDA, LOGISTIC, TREE)),
    Workload(4300, 13, predicts=7000, n_classes=9, learner=QDA),
    Workload(170, 3, predicts=7000, learner=QDA),
    Workload(60, 2000, learner=Learner("Logistic", {"ridge": 1})),
    Workload(60, 2000, learner=Learner("Logistic", {"lasso": 1})),
    Workload(3100, 290, learner=Learner("Logistic", {"ridge": 1})),
]


def ours(workload):
    from jaxbag import Bagging

    yield "", Bagging(workload.learner.ours(), MEMBERS, random_state=0)


def theirs(workload):
    from sklearn.ensemble import BaggingClassifier

    peers = workload.learner.theirs(
        workload.one_hot or workload.n < 2 * workload.d, workload.n_classes
    )
    for (solver, learner), n_jobs in itertools.product(
        peers.items(), sorted({CORES, 1}, reverse=True)
    ):
        yield f"{solver}, n_jobs={n_jobs}", BaggingClassifier(learner, MEMBERS, n_jobs=n_jobs)


def measure(contestants, workload, seconds):
    """The figures of the fastest contestant."""
    n, rows = workload.n, max(workload.predicts, TEST_ROWS)
    X, y = correlated_classes(n + rows, workload.d, workload.n_classes, workload.one_hot)
    trials = []
    for name, bag in contestants(workload):
        call = partial(bag.fit, X[:n], y[:n])
        if workload.predicts:
            call = partial(call().predict, X[n : n + workload.predicts])
        first, _ = timed(call)
        trials.append((min(first, timed(call)[0]), name, first, call, bag))
    _, name, first, call, bag = min(trials)
    return {
        "name": name,
        "first_call": first,
        "seconds": warm(call, seconds),
        "accuracy": np.mean(bag.predict(X[n:]) == y[n:]),
    }


def report(seconds, of_lda=True):
    print(f"B = {MEMBERS}, default settings, {CORES} cores. Medians of warm calls, in ms.")
    print(f"{'':56}{'jaxbag':>9}{'sklearn':>9}{'ratio':>7}{'target':>7}{'first, s':>10}{'MiB':>6}")
    for number, workload in enumerate(WORKLOADS):
        if (workload.learner.name == "LDA") != of_lda:
            continue
        (own, peak), (peer, _) = (_in_process(who, number, seconds) for who in ("ours", "theirs"))
        print(
            f"{workload!s:56}{1e3 * own['seconds']:9.2f}{1e3 * peer['seconds']:9.1f}"
            f"{peer['seconds'] / own['seconds']:7.1f}{workload.target or '':>7}"
            f"{own['first_call']:10.1f}{peak:6.0f}  against {peer['name']}",
            flush=True,
        )
        if own["accuracy"] < peer["accuracy"] - _MOST_DISAGREEMENT:
            yield f"{workload}: accuracy {own['accuracy']:.3f} against {peer['accuracy']:.3f}"


def _in_process(who, number, seconds):
    output, _, peak = python("benchmarks.estimators", who, str(number), str(seconds))
    return json.loads(output), peak


if __name__ == "__main__":
    who, number, seconds = sys.argv[1:]
    contestants = {"ours": ours, "theirs": theirs}[who]
    print(json.dumps(measure(contestants, WORKLOADS[int(number)], float(seconds))))
