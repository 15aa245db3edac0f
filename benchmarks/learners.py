"""Each learner as jaxbag has it, and as scikit-learn does with each likely solver."""

import math
from typing import NamedTuple


class Learner(NamedTuple):
    name: str
    settings: dict

    def __str__(self):
        return (
            f"{self.name}({', '.join(f'{key}={value!r}' for key, value in self.settings.items())})"
        )

    def ours(self):
        import jaxbag

        return getattr(jaxbag, self.name)(**self.settings)

    def theirs(self, singular=False, n_classes=2):
        """By the solver's name."""
        from sklearn import discriminant_analysis, linear_model, tree

        if self.name == "Tree":
            return {"best": tree.DecisionTreeClassifier(max_depth=self.ours().max_depth)}
        if self.name == "QDA":
            kind = discriminant_analysis.QuadraticDiscriminantAnalysis
            return {solver: kind(solver=solver) for solver in ("svd", "eigen")}
        if self.name == "LDA":
            # With a singular covariance, only svd gives the pseudo-inverse in good time.
            shrinkage = self.settings.get("shrinkage")
            solvers = ["svd"] if singular else ["lsqr", "eigen"] + ["svd"] * (not shrinkage)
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
