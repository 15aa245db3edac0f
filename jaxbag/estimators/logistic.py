"""The ``Logistic`` estimator."""

from typing import Any

import numpy as np

from jaxbag.core import checks
from jaxbag.core.protocols import Model
from jaxbag.core.sample import Sample, TrainingSet
from jaxbag.core.status import Ending
from jaxbag.ensemble import standard_errors
from jaxbag.ensemble.combine import Ensemble
from jaxbag.ensemble.predict import only_model
from jaxbag.estimators import validation
from jaxbag.estimators.base import SingleEstimator
from jaxbag.estimators.coefficients import Coefficients
from jaxbag.learners.logistic import LARGEST_PENALTY, LogisticRegression
from jaxbag.runtime.device import budget_for


class Logistic(SingleEstimator):
    """Logistic regression, binary or multinomial, that minimises −log L + ridge Σβ² + lasso Σ|β|.

    Penalties act in the features' own units, and spare the intercepts.

    Args:
        ridge: scikit-learn's C is 1 / (2 ridge).
        lasso: scikit-learn's C is 1 / lasso. The zeros that it gives are exact.
        max_memory: The budget, in bytes or as ``"2 GiB"``. None is 3/4 of the machine's memory.

    Attributes:
        classes_: The labels, sorted.
        coef_: Shape (K, d), or (1, d) for two classes: the log odds of the second.
        intercept_: Shape (K,), or (1,) for two classes.
        converged_: Whether the fit reached a maximum of the penalised likelihood.
        separated_: Whether a boundary separates classes perfectly, so that there is none.
        n_iter_: How often the likelihood was evaluated.

    Examples:
        >>> from jaxbag import Logistic, datasets
        >>> X, y, X_test, y_test = datasets.ripley()
        >>> model = Logistic().fit(X, y)
        >>> model.coef_.round(2), model.coef_se_.round(2)
        (array([[ 2.07, 12.  ]]), array([[0.51, 1.56]]))
        >>> model.score(X_test, y_test)
        0.886
    """

    def __init__(
        self, ridge: float = 0.0, lasso: float = 0.0, *, max_memory: float | str | None = None
    ) -> None:
        self.ridge = ridge
        self.lasso = lasso
        self.max_memory = max_memory

    def learner(self, data: TrainingSet) -> LogisticRegression:
        """The ``LogisticRegression`` with these settings."""
        validation.check_more_rows_than_classes("Logistic", data)
        checks.check_number("ridge", self.ridge, 0, LARGEST_PENALTY)
        checks.check_number("lasso", self.lasso, 0, LARGEST_PENALTY)
        return LogisticRegression(float(self.ridge), float(self.lasso))

    @staticmethod
    def coefficients(learner: Any, models: Model, origin: np.ndarray) -> Coefficients:
        """The lines of stacked models, in the form of scikit-learn's logistic regression."""
        lines = Coefficients.of_lines(models.lines, models.counts)
        if models.counts.shape[-1] == 2:
            return lines
        # Any number may be added to all intercepts. As in scikit-learn, they sum to 0.
        present = models.counts > 0
        level = lines.intercept(origin).sum(-1, where=present) / present.sum(-1)
        return lines._replace(at_origin=lines.at_origin - level[..., None])

    def decision_function(self, X: Any) -> np.ndarray:
        """``X @ coef_.T + intercept_``, computed without loss where X has a large offset.

        Args:
            X: The (n, d) rows to classify.

        Returns:
            (n, K) scores or, with two classes, the n log odds of the second.
        """
        return self._linear_scores(self._rows(X), self._lines)

    @property
    def coef_se_(self) -> np.ndarray:
        """Standard errors of ``coef_``, without a penalty. NaN where there is no estimate."""
        return self._standard_errors()[:, :-1]

    @property
    def intercept_se_(self) -> np.ndarray:
        """Standard errors of ``intercept_``, likewise."""
        return self._standard_errors()[:, -1]

    def _standard_errors(self) -> np.ndarray:
        self._fitted()
        if isinstance(self._errors, str):
            raise AttributeError(
                f"{self._errors} For bootstrap intervals, use Bagging's estimators_coef_."
            )
        return self._errors

    def _describe(self, ensemble: Ensemble, sample: Sample) -> None:
        model, origin = only_model(ensemble), np.asarray(ensemble.origin)
        self._errors = standard_errors.of_fit(ensemble, sample, budget_for(self.max_memory))
        self._lines = self.coefficients(ensemble.learner, model, origin)
        self.coef_, self.intercept_ = self._lines.coef.copy(), self._lines.intercept(origin)
        self.converged_ = bool(model.ending == Ending.CONVERGED)
        self.separated_ = bool(model.ending == Ending.SEPARATED)
        self.n_iter_ = np.array([model.steps])
