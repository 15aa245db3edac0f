"""Workloads that are one repetition of a study."""

import warnings
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from benchmarks import data
from benchmarks.designs import STAND_IN_ROWS
from benchmarks.figures import Figures
from benchmarks.methods import Method
from benchmarks.timing import CORES, per_repetition, spread, timed

_CHECKED_REPETITIONS = 200


class Repetition(NamedTuple):
    method: Method
    design: Any
    rules: tuple = ()
    curves: bool = False
    specialists: bool = False
    """Whether to run the NumPy and Numba peers, which know only the chapter's study."""

    def __str__(self):
        rules = f", {' + '.join(self.rules)}" * bool(self.rules)
        return f"`Study` of {self.design}: {self.method}{rules}{', curves' * self.curves}"

    def work(self):
        return self.design.work(self.method, self.rules)

    def run(self, repetitions):
        from jaxbag import Study

        methods = {rule: self.method.ours(rule=rule) for rule in self.rules}
        methods = methods or {"only": self.method.ours()}
        study = Study(self.design.ours(), methods, repetitions=repetitions, curves=self.curves)
        return study.run(progress=False)

    def ours(self, seconds):
        first, _ = timed(self.run, CORES)
        spent, result = per_repetition(self.run, 2 * seconds if self.specialists else seconds)
        if self.specialists:
            _check_specialists(self.run(_CHECKED_REPETITIONS))
        return Figures(spent, result.summary().error.mean(), first)

    def peers(self, seconds):
        solver, model = self.method.theirs(*self.design.splits(np.random.RandomState(0))[0][:2])
        solver += ", unstratified" * ("stratify" in self.method.settings)
        solver += f", {STAND_IN_ROWS} test rows" * (getattr(self.design, "n_test", 0) == "exact")
        runs = {f"scikit-learn, {solver}": partial(spread, partial(errors_of, model, self.design))}
        if self.specialists:
            from benchmarks import peer_numba, peer_numpy

            runs |= {"NumPy": peer_numpy.run, "Numba": peer_numba.run}
            seconds *= 2
            for run in runs.values():
                run(CORES)
        results = {name: per_repetition(run, seconds) for name, run in runs.items()}
        return [Figures(one, np.mean(errors), name=name) for name, (one, errors) in results.items()]


def errors_of(model, design, seed, count):
    """Those of a scikit-learn estimator in so many repetitions."""
    state = np.random.RandomState(seed)
    if hasattr(model, "n_estimators"):
        model.set_params(random_state=state)

    def error(splits):
        wrong = [model.fit(rows, classes).predict(Z) != truth for rows, classes, Z, truth in splits]
        return np.concatenate(wrong).mean()

    with warnings.catch_warnings(action="ignore"):
        return [error(design.splits(state)) for _ in range(count)]


def _check_specialists(result):
    import jax

    from benchmarks import peer_numba, peer_numpy
    from jaxbag import functional

    errors = result.errors().error.to_numpy().reshape(len(data.RULES), -1).T
    with jax.enable_x64(True):
        draw = partial(functional.draw, 0, len(data.X), data.MEMBERS, data.ROWS)
        drawn = [np.asarray(draw(repetition)) for repetition in range(len(errors))]
    for errors_for in peer_numpy.errors_for, peer_numba.errors_for:
        theirs = [errors_for(indices) for indices in drawn]
        np.testing.assert_allclose(errors, theirs, 1e-12, err_msg="on the same resamples")
