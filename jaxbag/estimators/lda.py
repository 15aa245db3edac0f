"""The ``LDA`` estimator."""

from typing import Any

import numpy as np

from jaxbag.estimators.base import SingleEstimator
from jaxbag.estimators.validation import TrainingSet
from jaxbag.learners.lda import LDAModel, LinearDiscriminant


class LDA(SingleEstimator):
    """Linear discriminant analysis, with the pooled covariance's divisor n − K, as in R's MASS.

    A singular covariance is inverted on the directions that it spans, after scaling each feature.

    Attributes:
        classes_: The labels, sorted.
        priors_: Each class's share of the training rows.
        means_: Class means, of shape (K, d).
        coef_: Shape (K, d), or (1, d) for two classes: the log odds of the second.
        intercept_: Shape (K,), or (1,) for two classes.
        rank_: How many directions the model uses.
    """

    def learner(self, data: TrainingSet) -> LinearDiscriminant:
        if len(data.X) <= len(data.classes):
            raise ValueError(
                f"LDA needs more rows than classes to estimate a covariance, "
                f"but it has {len(data.X)} rows in {len(data.classes)} classes."
            )
        return LinearDiscriminant()

    def decision_function(self, X: Any) -> np.ndarray:
        """``X @ coef_.T + intercept_``, computed without loss where X has a large offset."""
        scores = self._scores(X)
        if len(self.classes_) == 2:
            return scores[:, 1] - scores[:, 0]
        return scores - (scores @ self.priors_ - self._mean_score)[:, None]

    def _describe(self, model: LDAModel, origin: np.ndarray) -> None:
        counts, means, coef = map(np.asarray, (model.counts, model.means, model.lines.coef))
        self.priors_ = counts / counts.sum()
        self.means_ = means + origin
        self.rank_ = int(model.rank)

        # The engine scores against one class, and scikit-learn against the grand mean.
        centre, coef = self.priors_ @ means, coef - self.priors_ @ coef
        at_centre = np.log(self.priors_) - (coef * (means - centre)).sum(1) / 2
        intercept = at_centre - coef @ (centre + origin)
        self._mean_score = self.priors_ @ at_centre
        if len(counts) == 2:
            coef, intercept = np.diff(coef, axis=0), np.diff(intercept)
        self.coef_, self.intercept_ = coef, intercept
