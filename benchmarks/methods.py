"""Each method as jaxbag has it, and as scikit-learn does with each likely solver."""

import math
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from benchmarks.timing import timed


def _listed(settings):
    return ", ".join(f"{key}={value!r}" for key, value in settings.items()).replace("'", '"')


class Learner(NamedTuple):
    name: str
    settings: dict

    def __str__(self):
        return f"{self.name}({_listed(self.settings)})" if self.settings else self.name

    def ours(self):
        import jaxbag

        return getattr(jaxbag, self.name)(**self.settings)

    def functional(self):
        from jaxbag import functional

        kinds = {
            "LDA": functional.LinearDiscriminant,
            "QDA": functional.QuadraticDiscriminant,
            "Logistic": functional.LogisticRegression,
            "Tree": functional.DecisionTree,
        }
        return kinds[self.name](**self.settings)

    def theirs(self, singular, n_classes):
        """By the solver's name."""
        from sklearn import discriminant_analysis, linear_model, tree

        shrinkage = self.settings.get("shrinkage")
        if self.name == "Tree":
            return {"CART": tree.DecisionTreeClassifier(**self.settings)}
        if self.name == "QDA":
            kind = discriminant_analysis.QuadraticDiscriminantAnalysis
            solvers = ["eigen"] + ["svd"] * (not shrinkage)
            return {solver: kind(solver=solver, shrinkage=shrinkage) for solver in solvers}
        if self.name == "LDA":
            # With a singular covariance, only svd gives the pseudo-inverse in good time.
            solvers = ["svd"] * (not shrinkage) + ["lsqr", "eigen"] * bool(
                shrinkage or not singular
            )
            kind = discriminant_analysis.LinearDiscriminantAnalysis
            return {solver: kind(solver, shrinkage) for solver in solvers}
        ridge, lasso = self.settings.get("ridge", 0), self.settings.get("lasso", 0)
        solvers = ["liblinear"] * (n_classes == 2) + ["lbfgs"] * (not lasso)
        solvers += ["newton-cholesky"] * (not lasso and not singular)
        strength, peers = 2 * ridge + lasso, {}
        for name in solvers:
            unpenalised = 1e12 if name == "liblinear" else math.inf  # liblinear needs a finite C
            C = 1 / strength if strength else unpenalised
            peers[name] = linear_model.LogisticRegression(C=C, l1_ratio=int(lasso > 0), solver=name)
        return peers


LDA, QDA, LOGISTIC = (Learner(name, {}) for name in ("LDA", "QDA", "Logistic"))
STUMP, TREE, DEEP_TREE = (Learner("Tree", {"max_depth": depth}) for depth in (1, 4, 10))


class Method:
    """A bag of B with these settings of ``Bagging`` or, where B is None, a single model."""

    def __init__(self, learner=LDA, B=100, **settings):
        self.learner, self.B, self.settings = learner, B, settings

    def __str__(self):
        if self.B is None:
            return f"single {self.learner}"
        return f"{self.B:,} × {self.learner}" + f", {_listed(self.settings)}" * bool(self.settings)

    def rows(self, n):
        """Those in a resample."""
        m = self.settings.get("max_samples", 1.0)
        return m if isinstance(m, int) else int(m * n)

    def ours(self, **changes):
        from jaxbag import Bagging

        if self.B is None:
            return self.learner.ours()
        return Bagging(self.learner.ours(), self.B, random_state=0, **self.settings | changes)

    def theirs(self, rows, classes):
        """The name of the solver that is fastest on these rows, and the method with it."""
        from sklearn.ensemble import BaggingClassifier

        (n, d), K = rows.shape, int(classes.max()) + 1
        singular = self.rows(n) < 2 * d + K or (d > 3 and bool((rows[:, :4].sum(1) == 1).all()))
        solvers = self.learner.theirs(singular, K)
        # It has one rule, the mean posterior, and does not stratify.
        shared = "max_samples", "max_features", "bootstrap", "oob_score"
        settings = {key: self.settings[key] for key in shared if key in self.settings}

        def seconds(name):
            trial = solvers[name]
            if self.B is not None:
                trial = BaggingClassifier(trial, 1, **settings | {"oob_score": False})
            times = [timed(trial.fit, rows, classes)[0]]
            while sum(times) < 0.05 or (len(times) == 1 and times[0] < 0.5):
                times.append(timed(trial.fit, rows, classes)[0])
            return min(times)

        with threadpool_limits(1 if self.B else None):  # as each of a bag's workers has it
            name = min(solvers, key=seconds) if len(solvers) > 1 else next(iter(solvers))
        if self.B is None:
            return name, solvers[name]
        return name, BaggingClassifier(solvers[name], self.B, random_state=0, **settings)
