"""The ``QDA`` estimator."""

from typing import Any

import numpy as np

from jaxbag.core.sample import Sample, TrainingSet
from jaxbag.ensemble.combine import Ensemble
from jaxbag.ensemble.predict import only_model
from jaxbag.estimators import validation
from jaxbag.estimators.base import SingleEstimator, priors_and_means
from jaxbag.learners.qda import QuadraticDiscriminant

_MOST_NAMED = 5


class QDA(SingleEstimator):
    """Quadratic discriminant analysis: each class has a covariance of its own.

    Args:
        priors: Class probabilities in the order of ``classes_``, or by label in a dict or Series.
            None takes the shares of the rows being fitted, and ``"uniform"`` makes them equal.
        shrinkage: γ from 0 to 1, toward the pooled variances, after pooling. Any positive one fits.
        pooling: α from 0 to 1 in (1 − α) S_k + α S. At 1 this is LDA.
        covariance: ``"unbiased"`` divides by n_k − 1, as R's MASS does, and ``"mle"`` by n_k.
        max_memory: The budget, in bytes or as ``"2 GiB"``. None is 3/4 of the machine's memory.

    Attributes:
        classes_: The labels, sorted.
        priors_: The priors used.
        means_: Class means, of shape (K, d).

    Examples:
        >>> from jaxbag import QDA, datasets
        >>> X, y, X_test, y_test = datasets.ripley()
        >>> qda = QDA().fit(X, y)
        >>> qda.predict_proba(X_test[:1]).round(3)
        array([[0.982, 0.018]])
        >>> qda.score(X_test, y_test)
        0.898
    """

    def __init__(
        self,
        priors: Any = None,
        shrinkage: float | None = 0.0,
        pooling: float = 0.0,
        covariance: str = "unbiased",
        *,
        max_memory: float | str | None = None,
    ) -> None:
        self.priors = priors
        self.shrinkage = shrinkage
        self.pooling = pooling
        self.covariance = covariance
        self.max_memory = max_memory

    def learner(self, data: TrainingSet) -> QuadraticDiscriminant:
        """The ``QuadraticDiscriminant`` with these settings."""
        validation.check_more_rows_than_classes("QDA", data)
        priors = validation.priors(self.priors, data.classes)
        shrinkage = 0.0 if self.shrinkage is None else self.shrinkage  # scikit-learn's default
        QuadraticDiscriminant(priors, shrinkage, self.pooling, self.covariance).check(
            len(data.classes)
        )
        numbers = float(shrinkage), float(self.pooling)
        return QuadraticDiscriminant(priors, *numbers, str(self.covariance))

    def decision_function(self, X: Any) -> np.ndarray:
        """Log posteriors or, with two classes, the log odds of the second.

        Args:
            X: The (n, d) rows to classify.

        Returns:
            (n, K) scores, or n with two classes.
        """
        return self._as_decision(self.predict_log_proba(X))

    def _failure(self, ensemble: Ensemble, data: TrainingSet) -> ValueError:
        singular, sizes = np.flatnonzero(only_model(ensemble).singular), np.bincount(data.y)
        labels = data.classes.tolist()
        names = [f"{labels[k]!r} ({sizes[k]} row{'s' * int(sizes[k] > 1)})" for k in singular]
        listed = ", ".join(names[:_MOST_NAMED]) + ", …" * (len(names) > _MOST_NAMED)
        return ValueError(
            f"The covariance of class {listed} is singular: it has too few distinct rows for "
            f"{data.X.shape[1]:,} feature(s), or one is constant or redundant in that class alone. "
            "Set shrinkage or pooling above 0, such as QDA(shrinkage=0.1)."
        )

    def _describe(self, ensemble: Ensemble, sample: Sample) -> None:
        self.priors_, self.means_ = priors_and_means(ensemble)
