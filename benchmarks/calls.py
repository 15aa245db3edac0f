"""Workloads that are one call of an estimator, or of the functional API."""

from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.base import clone

from benchmarks import floors
from benchmarks.data import Table
from benchmarks.figures import Figures
from benchmarks.methods import Method
from benchmarks.timing import CORES, timed, warm

_TEST_ROWS = 2000
_LONG_CALL = 1
"""In seconds. What takes longer on all cores is not tried in one job."""


class Call(NamedTuple):
    method: Method
    table: Table
    name: str = "fit"
    rows: int = 0
    """Those to classify."""
    functional: bool = False
    weighted: bool = False

    def __str__(self):
        name = f"`{'functional.' * self.functional}{self.name}`"
        rows = f" {self.rows:,} row{'s' * (self.rows > 1)} after" * bool(self.rows)
        return f"{name}{rows} {self.table}{', weighted' * self.weighted}: {self.method}"

    def work(self):
        n, d, K, _ = self.table
        if self.rows:
            return floors.to_classify(self.method, self.rows, d, K)
        return floors.to_fit(self.method, n, d, K)

    def ours(self, seconds):
        X, y, Z, truth = self._data()
        fit, predict = (self._functions if self.functional else self._estimator)(X, y)
        call = fit
        if self.rows:
            call = partial(predict, fit(), Z[: self.rows], self.name)
        first, _ = timed(call)
        spent = warm(call, seconds)
        answer = predict(fit(), Z, self.name if self.rows else "predict")
        answer = answer[-1] if self.name == "staged_predict" else answer
        classes = answer.argmax(1) if self.name == "predict_proba" else answer
        return Figures(spent, np.mean(classes != truth), first)

    def peers(self, seconds):
        X, y, Z, truth = self._data()
        solver, model = self.method.theirs(X, y)
        call = fit = partial(model.fit, X, y, *self._weights())
        if self.rows:
            if self.method.B:
                model.set_params(n_jobs=CORES)
            name = self.name.removeprefix("staged_")
            solver += ", last stage only" * (name != self.name)
            call = partial(getattr(fit(), name), Z[: self.rows])
        solver += ", unstratified" * ("stratify" in self.method.settings)
        if self.method.B:
            spent, n_jobs = self._with_fastest_jobs(model, call, seconds)
            solver += f", {n_jobs} job{'s' * (n_jobs > 1)}"
        else:
            call()
            spent = warm(call, seconds)
        return [Figures(spent, np.mean(model.predict(Z) != truth), name=f"scikit-learn, {solver}")]

    def _with_fastest_jobs(self, bag, call, seconds):
        if not self.rows:  # this starts the workers, and has each import what it needs
            clone(bag).set_params(n_estimators=4 * CORES, n_jobs=CORES).fit(*call.args)
        timings = []
        for n_jobs in CORES, 1:
            bag.set_params(n_jobs=n_jobs)
            timings.append((warm(call, seconds), n_jobs))
            if timings[0][0] > _LONG_CALL:
                break
        return min(timings)

    def _data(self):
        return self.table.draw(max(self.rows, _TEST_ROWS))

    def _weights(self):
        return [np.random.default_rng(1).uniform(1, 3, self.table.n)] * self.weighted

    def _estimator(self, X, y):
        def predict(model, Z, name="predict"):
            result = getattr(model, name)(Z)
            return list(result) if name == "staged_predict" else result

        return partial(self.method.ours().fit, X, y, *self._weights()), predict

    def _functions(self, X, y):
        import jax

        from jaxbag import functional

        method, (n, _, K, _) = self.method, self.table

        def fit():
            with jax.enable_x64(True):
                indices = functional.draw(0, n, method.B, method.rows(n))
                fitted = functional.fit(method.learner.functional(), X, y, indices, K)
                return jax.block_until_ready(fitted)

        def predict(ensemble, Z, name="predict"):
            with jax.enable_x64(True):
                rule = method.settings.get("rule", "distance")
                return np.asarray(getattr(functional, name)(ensemble, Z, rule))

        return fit, predict
