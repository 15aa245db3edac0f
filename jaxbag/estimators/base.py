"""What a single learner's estimator offers, alone and to ``Bagging`` and ``Study``."""

from abc import ABC, abstractmethod
from typing import Any, Self

import jax
import numpy as np
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from jaxbag.core.classes import TIE
from jaxbag.core.protocols import Learner, Model
from jaxbag.ensemble.combine import Ensemble
from jaxbag.ensemble.dispatch import kernel
from jaxbag.estimators import engine, validation
from jaxbag.estimators.failures import refuse_far_groups
from jaxbag.estimators.validation import TrainingSet


class SingleEstimator(ClassifierMixin, BaseEstimator, ABC):
    """A classifier that is one model of one learner."""

    @abstractmethod
    def learner(self, data: TrainingSet) -> Learner:
        """The engine's learner for these settings. A ``ValueError`` if it cannot fit the data."""

    @abstractmethod
    def _describe(self, model: Model, origin: np.ndarray) -> None:
        """Set the fitted attributes."""

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to the rows of X and their labels y."""
        data = validation.training_set(X, y)
        ensemble = engine.fit_single(self.learner(data), data)
        refuse_far_groups(ensemble.models.status)
        validation.record_features(self, X)
        self.classes_, self._ensemble = data.classes, ensemble
        self._describe(_only_model(ensemble), np.asarray(ensemble.origin))
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row. A tie goes to the first in ``classes_``."""
        scores = self._scores(X)
        return self.classes_[(scores >= scores.max(1, keepdims=True) - TIE).argmax(1)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Posterior probabilities, a column for each of ``classes_``."""
        return np.exp(self.predict_log_proba(X))

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Log posteriors, exact also where the probability underflows."""
        return log_softmax(self._scores(X), axis=1)

    def _scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return engine.on_rows(_scores, self._ensemble, validation.features_as_fitted(self, X))


def _only_model(ensemble: Ensemble) -> Model:
    return jax.tree.map(lambda leaf: leaf[0], ensemble.models)


@kernel()
def _scores(ensemble: Ensemble, X: jax.Array) -> jax.Array:
    return ensemble.learner.scores(_only_model(ensemble), ensemble.queries(X, None).Z).T
