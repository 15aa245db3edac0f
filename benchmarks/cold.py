"""Workloads in a fresh process: the first call in a notebook, and the command line.

Run as a script, it is one of the contestants.
"""

import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.data import MEMBERS, Table, X, X_test, y
from benchmarks.designs import Folds, Ripley
from benchmarks.figures import Figures
from benchmarks.methods import LDA, Method
from benchmarks.studies import errors_of
from benchmarks.timing import python, spread, timed

_FOLDS, _REPETITIONS = Folds(Table(463, 9, 3)), 100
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
        seconds, peak = self._median("ours")
        return Figures(seconds, first_call=seconds, peak=peak)

    def peers(self, _):
        return [Figures(self._median("theirs")[0], name="scikit-learn")]

    def _median(self, who):
        runs = [python("benchmarks.cold", "first", who) for _ in range(3)]
        return statistics.median(float(output) for output, _, _ in runs), runs[0][2]


class Command(NamedTuple):
    """Its first run compiles. The one that is timed finds the compilations on disk."""

    study: str

    def __str__(self):
        if self.study == "ripley":
            return "`jaxbag run ripley`: 3 × 10,000 repetitions, five rules, curves and report"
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
        return Figures(second, first_call=first, peak=peak)

    def peers(self, _):
        name = "scikit-learn script" + ", 3 × 50 repetitions" * (self.study == "ripley")
        return [Figures(python("benchmarks.cold", "script", self.study)[1], name=name)]


def _first(who):
    if who == "ours":
        from jaxbag import Bagging

        bag = Bagging(None, MEMBERS)
    else:
        from sklearn.ensemble import BaggingClassifier

        bag = BaggingClassifier(LDA.theirs(True, 2)["svd"], MEMBERS)
    print(timed(lambda: bag.fit(X, y).predict(X_test))[0])


def _script(study):
    cells = [(Method(B=MEMBERS), _FOLDS, _REPETITIONS)]
    if study == "ripley":
        cells = [(Method(B=MEMBERS, max_samples=m), Ripley(), 50) for m in (75, 100, 200)]
    for method, design, repetitions in cells:
        _, model = method.theirs(*design.splits(np.random.RandomState(0))[0][:2])
        print(spread(partial(errors_of, model, design), repetitions).mean())


if __name__ == "__main__":
    {"first": _first, "script": _script}[sys.argv[1]](sys.argv[2])
