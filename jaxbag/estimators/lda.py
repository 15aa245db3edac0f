"""The ``LDA`` estimator."""

from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from jaxbag.core import checks
from jaxbag.core.sample import Sample, TrainingSet
from jaxbag.ensemble import batches
from jaxbag.ensemble.combine import Ensemble
from jaxbag.ensemble.predict import only_model
from jaxbag.estimators import validation
from jaxbag.estimators.base import SingleEstimator, priors_and_means
from jaxbag.estimators.coefficients import Coefficients, about_grand_mean, fishers_axes
from jaxbag.learners.lda import LDAModel, LinearDiscriminant


class LDA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, SingleEstimator):
    """Linear discriminant analysis.

    A singular covariance is inverted on the directions that it spans, after scaling each feature.

    Args:
        priors: Class probabilities in the order of ``classes_``, or by label in a dict or Series.
            None takes the shares of the rows being fitted, and ``"uniform"`` makes them equal.
            They move only the intercepts.
        shrinkage: γ from 0 to 1 in (1 − γ) S + γ diag(S), or ``"auto"`` for Ledoit and Wolf's.
        covariance: ``"unbiased"`` divides by n − K, as R's MASS does, and ``"mle"`` by n.
        n_components: The most columns that ``transform`` gives. None is all, K − 1 at most.
        max_memory: The budget, in bytes or as ``"2 GiB"``. None is 3/4 of the machine's memory.

    Attributes:
        classes_: The labels, sorted.
        priors_: The priors used.
        means_: Class means, of shape (K, d).
        coef_: Shape (K, d), or (1, d) for two classes: the log odds of the second.
        intercept_: Shape (K,), or (1,) for two classes.
        rank_: How many directions the model uses.
        shrinkage_: The shrinkage used.
        xbar_: The mean of ``means_`` under the priors.
        scalings_: Fisher's axes in columns: ``transform(X)`` starts ``(X - xbar_) @ scalings_``.
        explained_variance_ratio_: The share of the variance between classes in each coordinate.

    Examples:
        >>> from jaxbag import LDA, datasets
        >>> X, y, X_test, y_test = datasets.ripley()
        >>> lda = LDA().fit(X, y)
        >>> lda.predict(X_test[:3])
        array([0, 0, 1])
        >>> lda.predict_proba(X_test[:1]).round(3)
        array([[0.895, 0.105]])
        >>> lda.score(X_test, y_test)
        0.892
        >>> lda.transform(X_test).shape
        (1000, 1)
    """

    def __init__(
        self,
        priors: Any = None,
        shrinkage: float | str | None = 0.0,
        covariance: str = "unbiased",
        *,
        n_components: int | None = None,
        max_memory: float | str | None = None,
    ) -> None:
        self.priors = priors
        self.shrinkage = shrinkage
        self.covariance = covariance
        self.n_components = n_components
        self.max_memory = max_memory

    def learner(self, data: TrainingSet) -> LinearDiscriminant:
        """The ``LinearDiscriminant`` with these settings."""
        d, K = data.X.shape[1], len(data.classes)
        validation.check_more_rows_than_classes("LDA", data)
        if self.n_components is not None:
            checks.check_integer("n_components", self.n_components, 1, min(K - 1, d))
        priors = validation.priors(self.priors, data.classes)
        shrinkage = 0.0 if self.shrinkage is None else self.shrinkage  # scikit-learn's default
        LinearDiscriminant(priors, shrinkage, self.covariance).check(K)
        # One type, since another would compile again.
        shrinkage = shrinkage if isinstance(shrinkage, str) else float(shrinkage)
        return LinearDiscriminant(priors, shrinkage, str(self.covariance))

    @staticmethod
    def coefficients(
        learner: LinearDiscriminant, models: LDAModel, origin: np.ndarray
    ) -> Coefficients:
        """The lines of stacked models, centred as scikit-learn centres them."""
        return about_grand_mean(models, learner.priors)

    def decision_function(self, X: Any) -> np.ndarray:
        """``X @ coef_.T + intercept_``, computed without loss where X has a large offset.

        Args:
            X: The (n, d) rows to classify.

        Returns:
            (n, K) scores or, with two classes, the n log odds of the second.
        """
        return self._linear_scores(self._rows(X), self._lines)

    def transform(self, X: Any) -> np.ndarray:
        """Fisher's discriminant coordinates, in which the pooled covariance is the identity.

        Args:
            X: The (n, d) rows to project.

        Returns:
            A line for each row, and at most ``n_components`` or K − 1 columns.
        """
        rows, axes = self._rows(X), self.scalings_[:, : self._n_features_out].T
        return batches.linear_map(rows, self._ensemble.origin, axes, -axes @ self._centre)

    def _describe(self, ensemble: Ensemble, sample: Sample) -> None:
        learner: Any = ensemble.learner
        model, origin = only_model(ensemble), np.asarray(ensemble.origin)
        self.priors_, self.means_ = priors_and_means(ensemble)
        self.rank_, self.shrinkage_ = int(model.rank), float(model.shrinkage)
        self._lines = self.coefficients(learner, model, origin)
        self.coef_, self.intercept_ = self._lines.coef.copy(), self._lines.intercept(origin)

        self._centre = self.priors_ @ model.means
        self.xbar_ = self._centre + origin
        self.scalings_, variances = fishers_axes(model, self.priors_)
        self.explained_variance_ratio_ = (variances / (variances.sum() or 1))[: self.n_components]
        self._n_features_out = len(self.explained_variance_ratio_)
