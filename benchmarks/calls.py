"""Workloads that are one call of an estimator, or of the functional API."""

from functools import partial
from typing import NamedTuple

import numpy as np

from benchmarks import floors
from benchmarks.data import Table
from benchmarks.figures import Figures
from benchmarks.methods import Method
from benchmarks.timing import CORES, timed, warm

_TEST_ROWS = 2000
_TRIAL_SECONDS = 0.3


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
            solver += f", {self._fastest_jobs(model, call)} job(s)"
        else:
            call()
        spent = warm(call, seconds)
        return [Figures(spent, np.mean(model.predict(Z) != truth), name=f"scikit-learn, {solver}")]

    def _fastest_jobs(self, bag, call):
        def seconds(n_jobs):
            bag.set_params(n_jobs=n_jobs)
            return min(timed(call)[0] for _ in range(2))

        if not self.rows:  # a long fit is judged by a part of it
            bag.set_params(n_estimators=CORES, n_jobs=CORES)
            call()  # which starts the workers
            members = CORES * max(int(_TRIAL_SECONDS / timed(call)[0]), 1)
            bag.set_params(n_estimators=min(members, self.method.B))
        n_jobs = min({1, CORES}, key=seconds)
        bag.set_params(n_estimators=self.method.B, n_jobs=n_jobs)
        return n_jobs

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
