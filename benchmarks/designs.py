"""Each study design as jaxbag has it, and as a loop over scikit-learn would draw it."""

from typing import NamedTuple

import numpy as np

from benchmarks import floors
from benchmarks.data import Table, X, X_test, y, y_test

STAND_IN_ROWS = 500
"""What scikit-learn scores on where jaxbag's errors are exact."""


class Ripley(NamedTuple):
    n_train: int | None = None

    def __str__(self):
        return "Ripley" + f", {self.n_train} training rows" * bool(self.n_train)

    def work(self, method, rules):
        fitting = floors.to_fit(method, self.n_train or len(X), 2, 2)
        return fitting + floors.to_classify(method, len(X_test), 2, 2, rules)

    def ours(self):
        from jaxbag import Holdout

        return Holdout(X, y, X_test, y_test, self.n_train)

    def splits(self, state):
        from sklearn.model_selection import train_test_split

        if self.n_train is None:
            return [(X, y, X_test, y_test)]
        parts = train_test_split(X, y, train_size=self.n_train, stratify=y, random_state=state)
        return [(parts[0], parts[2], X_test, y_test)]


class Twonorm(NamedTuple):
    n: int
    d: int
    n_test: int | str

    def __str__(self):
        test = "exact errors" if self.n_test == "exact" else f"{self.n_test:,} test rows"
        return f"twonorm {self.n:,} × {self.d:,}, {test}"

    def work(self, method, rules):
        rows = 0 if self.n_test == "exact" else self.n_test
        drawing = floors.to_simulate(self.n + rows, self.d)
        scoring = floors.to_classify(method, rows, self.d, 2, rules)
        return drawing + floors.to_fit(method, self.n, self.d, 2) + scoring

    def ours(self):
        from jaxbag import Simulation, populations

        return Simulation(populations.twonorm(self.d), self.n, self.n_test)

    def splits(self, state):
        n, n_test = self.n, STAND_IN_ROWS if self.n_test == "exact" else self.n_test
        classes = state.randint(2, size=n + n_test)
        rows = state.normal(size=(len(classes), self.d)) + (2 - 4 * classes[:, None]) / self.d**0.5
        return [(rows[:n], classes[:n], rows[n:], classes[n:])]


class Folds(NamedTuple):
    table: Table
    folds: int = 5

    def __str__(self):
        return f"{self.folds} folds of {self.table}"

    def work(self, method, rules):
        n, d, K, _ = self.table
        fitting = floors.to_fit(method, n - n // self.folds, d, K)
        return sum([fitting] * self.folds, floors.to_classify(method, n, d, K, rules))

    def ours(self):
        from jaxbag import CrossValidation

        return CrossValidation(*self.table.draw(0)[:2], self.folds)

    def splits(self, state):
        from sklearn.model_selection import KFold, StratifiedKFold

        data = self.table.draw(0)[:2]
        kind = StratifiedKFold if self.folds <= np.bincount(data[1]).min() else KFold
        folds = kind(self.folds, shuffle=True, random_state=state).split(*data)
        return [[part[some] for some in fold for part in data] for fold in folds]
