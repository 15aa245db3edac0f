"""Prints how far ``precision="float32"`` moves results, on whichever device JAX has."""

import warnings

import numpy as np

from benchmarks.data import MEMBERS, ROWS, RULES, Table
from benchmarks.designs import Ripley, Twonorm
from benchmarks.methods import LDA, LOGISTIC, QDA, Method
from jaxbag import Study

_PRECISIONS = "float64", "float32"
_TEST_ROWS = 100_000
_BAGS = [
    (Table(200, 30), Method(LDA)),
    (Table(100_000, 50), Method(LDA)),
    (Table(2900, 17, 20), Method(LDA, rule="posterior")),
    (Table(4300, 13, 9), Method(QDA, rule="posterior")),
    (Table(10_000, 20), Method(LOGISTIC)),
]
_STUDIES = [
    (Ripley(), Method(B=MEMBERS, max_samples=ROWS), 100_000),
    (Twonorm(100, 20, 2000), Method(B=MEMBERS), 5000),
]


def _of_bag(table, method):
    X, y, Z, _ = table.draw(_TEST_ROWS)
    bags = [method.ours(precision=precision).fit(X, y) for precision in _PRECISIONS]
    changed = np.not_equal(*(bag.predict(Z) for bag in bags)).sum()
    moved = np.abs(np.subtract(*(bag.predict_proba(Z) for bag in bags))).max()
    return f"{table}: {method}", f"{changed} of {len(Z):,} classes", f"{moved:.0e} in a probability"


def _of_study(design, method, repetitions):
    def errors(precision):
        methods = {rule: method.ours(rule=rule, precision=precision) for rule in RULES}
        result = Study(design.ours(), methods, repetitions=repetitions).run(progress=False)
        return result.errors().error.to_numpy().reshape(len(RULES), -1)

    moved = np.subtract(*map(errors, _PRECISIONS))
    changed = f"{np.count_nonzero(moved)} of {moved.size:,} errors"
    largest = f"{np.abs(moved.mean(1)).max():.0e} in a rule's mean error"
    return f"`Study` of {design}: {method}, three rules", changed, largest


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| Workload | Changed | Largest change |\n| --- | --- | --- |")
    for measure, workloads in (_of_bag, _BAGS), (_of_study, _STUDIES):
        for workload in workloads:
            print(f"| {' | '.join(measure(*workload))} |", flush=True)
