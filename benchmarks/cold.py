"""Workloads in a fresh process: the first call in a notebook, and the command line.

Run as a script, it is one of the contestants.
"""

import json
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.data import MEMBERS, Table, X, X_test, y, y_test
from benchmarks.designs import Folds, Ripley
from benchmarks.figures import Figures
from benchmarks.methods import LDA, Method
from benchmarks.studies import errors_of
from benchmarks.timing import CORES, python, spread, timed

_FOLDS, _REPETITIONS = Folds(Table(463, 9, 3)), 100
_RIPLEY_REPETITIONS = 10_000
_STUDY_FILE = f"""
repetitions = {_REPETITIONS}

[data]
train = "table.csv"
target = "class"

[methods.modified]
rule = "distance"
"""


class FirstCall:
    def __str__(self):
        return f"First `fit` and `predict` on Ripley, imports aside: {MEMBERS} × LDA"

    def work(self):
        return None

    def ours(self, _):
        seconds, error, peak = self._median("ours")
        return Figures(seconds, error, seconds, peak=peak)

    def peers(self, _):
        return [Figures(*self._median("theirs")[:2], name="scikit-learn")]

    def _median(self, who):
        runs = [python("benchmarks.cold", "first", who) for _ in range(5)]
        return sorted((*json.loads(output), peak) for output, _, peak in runs)[2]


class Command(NamedTuple):
    """Its first run compiles. The one that is timed finds the compilations on disk."""

    study: str

    def __str__(self):
        if self.study == "ripley":
            return (
                f"`jaxbag run ripley`: 3 × {_RIPLEY_REPETITIONS:,} repetitions, curves and report"
            )
        return f"`jaxbag run` on a CSV file: {_REPETITIONS} repetitions of {_FOLDS}"

    def work(self):
        return None

    def ours(self, _):
        with tempfile.TemporaryDirectory() as name:
            folder, study = Path(name), self.study
            if study != "ripley":
                rows, classes, _, _ = _FOLDS.table.draw(0)
                header = ",".join([*(f"x{j}" for j in range(rows.shape[1])), "class"])
                table = np.column_stack([rows, classes])
                np.savetxt(folder / "table.csv", table, "%.17g", ",", header=header, comments="")
                (study := folder / "study.toml").write_text(_STUDY_FILE)
            run = partial(python, "jaxbag", "run", study, JAXBAG_CACHE=str(folder / "cache"))
            (_, first, peak), (_, second, _) = (run("--out", folder / out) for out in "ab")
            error = pd.read_csv(folder / "b" / "summary.csv").error.mean()
        return Figures(second, error, first, peak=peak)

    def peers(self, _):
        output, seconds, _ = python("benchmarks.cold", "script", self.study)
        (in_loops, error), name = json.loads(output), "scikit-learn script"
        if self.study == "ripley":
            seconds += in_loops * (_RIPLEY_REPETITIONS / _REPETITIONS - 1)
            name += f", scaled from 3 × {_REPETITIONS}"
        return [Figures(seconds, error, name=name)]


def _first(who):
    if who == "ours":
        from jaxbag import Bagging

        bag = Bagging(None, MEMBERS)
    else:
        from sklearn.ensemble import BaggingClassifier

        bag = BaggingClassifier(LDA.theirs(True, 2)["svd"], MEMBERS)
    seconds, choices = timed(lambda: bag.fit(X, y).predict(X_test))
    return seconds, np.mean(choices != y_test)


def _script(study):
    cells = [(Method(B=MEMBERS), _FOLDS)]
    if study == "ripley":
        cells = [(Method(B=MEMBERS, max_samples=m), Ripley()) for m in (75, 100, 200)]
    loops = []
    for method, design in cells:
        _, model = method.theirs(*design.splits(np.random.RandomState(0))[0][:2])
        errors = partial(spread, partial(errors_of, model, design))
        if study == "ripley" and not loops:
            errors(CORES)  # starting the workers must not be scaled
        loops.append(timed(errors, _REPETITIONS))
    return sum(seconds for seconds, _ in loops), np.mean([errors for _, errors in loops])


if __name__ == "__main__":
    print(json.dumps({"first": _first, "script": _script}[sys.argv[1]](sys.argv[2])))
