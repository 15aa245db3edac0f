"""What all classifiers share, and what a single learner's estimator offers to ``Bagging``."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from jaxbag.core.linear import LinearLearner
from jaxbag.core.protocols import HasLines, Learner, Model
from jaxbag.core.sample import Sample, TrainingSet
from jaxbag.core.status import Status
from jaxbag.ensemble import batches, failures, predict
from jaxbag.ensemble.combine import Ensemble
from jaxbag.ensemble.members import fit_alone
from jaxbag.ensemble.predict import only_model
from jaxbag.estimators import validation
from jaxbag.estimators.coefficients import Coefficients
from jaxbag.estimators.recipe import checked_learner
from jaxbag.numerics.classes import TIE
from jaxbag.runtime.device import FEWER_ROWS, NUMBER, budget_for, bytes_to_convert, default_device
from jaxbag.runtime.plan.fitting import Request
from jaxbag.runtime.plan.scoring import QueryRows


class Classifier(ClassifierMixin, BaseEstimator, ABC):
    """A scikit-learn classifier whose fitted state is an ``Ensemble``."""

    classes_: np.ndarray
    max_memory: Any = None
    _ensemble: Ensemble
    _columns: list[Any] | None

    @abstractmethod
    def predict(self, X: Any) -> np.ndarray: ...

    @abstractmethod
    def predict_proba(self, X: Any) -> np.ndarray: ...

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the rows, or of their weight, that is classified correctly.

        Args:
            X: The (n, d) rows to classify.
            y: Their true labels.
            sample_weight: A weight for each row. None makes them equal.

        Returns:
            The accuracy, from 0 to 1.
        """
        predicted = self.predict(X)
        truth = self._class_numbers(y, len(predicted))
        right = (truth >= 0) & (self.classes_[truth] == predicted)
        return float(np.average(right, weights=validation.row_weights(sample_weight, len(right))))

    def margin(self, X: Any, y: Any = None) -> np.ndarray:
        """The probability of each row's class y, less the highest of any other: from −1 to 1.

        A bag goes by its ``shares`` in the place of probabilities.

        Args:
            X: The (n, d) rows to classify.
            y: Their labels. None gives how far the most probable class leads the next.

        Returns:
            n margins.
        """
        shares = self._standings(X)
        return margins(
            shares, shares.argmax(1) if y is None else self._class_numbers(y, len(shares))
        )

    def _standings(self, X: Any) -> np.ndarray:
        """What margins compare."""
        return self.predict_proba(X)

    def _class_numbers(self, y: Any, n: int) -> np.ndarray:
        y = validation.checked_labels(y, n)
        validation.refuse_continuous(y)
        if isinstance(y[0], str) != isinstance(self.classes_[0], str):
            raise ValueError(
                f"y holds labels such as {y[:1].tolist()[0]!r}, but the classes are "
                f"{self.classes_.tolist()}. Use one type."
            )
        return validation.class_numbers(y, self.classes_)

    def _fitted(self) -> Ensemble:
        if not hasattr(self, "_ensemble"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._ensemble

    def _here(self) -> Ensemble:
        """The fitted ensemble, for the device that is in use now."""
        return self._fitted()._replace(device=default_device())

    def _rows(self, X: Any) -> QueryRows:
        self._fitted()
        budget = budget_for(self.max_memory)
        copied = bytes_to_convert(X, budget, validation.is_real_array(X), FEWER_ROWS)
        return QueryRows(validation.features_as_fitted(self, X), budget, copied)

    def _as_decision(self, scores: np.ndarray) -> np.ndarray:
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def _linear_scores(self, rows: QueryRows, lines: Coefficients) -> np.ndarray:
        scores = batches.linear_map(rows, self._ensemble.origin, *lines)
        return scores[:, 0] if len(self.classes_) == 2 else scores


class SingleEstimator(Classifier):
    """A classifier that is one model of one learner."""

    @abstractmethod
    def learner(self, data: TrainingSet) -> Learner:
        """The engine's learner for these settings. A ``ValueError`` if it cannot fit the data."""

    @staticmethod
    def coefficients(learner: Any, models: Model, origin: np.ndarray) -> Coefficients:
        """The lines of stacked models, in scikit-learn's form."""
        if not isinstance(learner, HasLines):
            raise AttributeError(f"{type(learner).__name__} has no coefficients.")
        return Coefficients.of_lines(batches.lines(learner, models), models.counts)

    def _describe(self, ensemble: Ensemble, sample: Sample) -> None:
        """Set the fitted attributes."""

    def _failure(self, ensemble: Ensemble, data: TrainingSet) -> ValueError:
        """The error for a model whose status is not ``OK``."""
        return failures.of_single_model(ensemble)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows of X and their labels y.

        Args:
            X: The (n, d) training rows, as an array or a frame.
            y: Their labels, of any one type.
            sample_weight: A whole weight repeats its row, and 0 removes it. Weights that are mostly
                below 1 are taken as proportions, and scaled to add up to (Σw)² / Σw².

        Returns:
            This estimator, fitted.
        """
        data = validation.training_set(X, y, sample_weight, self.max_memory)
        learner = checked_learner(self, data)
        request = Request(learner, data, budget_for(self.max_memory), default_device())
        ensemble, sample = fit_alone(request)
        if ensemble.models.status[0] != Status.OK:
            raise self._failure(ensemble, data)
        validation.record_features(self, X)
        self.classes_, self._ensemble = data.classes, ensemble
        self._describe(ensemble, sample)
        failures.report_on(ensemble)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row. A tie goes to the first in ``classes_``.

        Args:
            X: The (n, d) rows to classify.

        Returns:
            n labels.
        """
        ensemble = self._fitted()
        if isinstance(ensemble.learner, LinearLearner) and len(self.classes_) == 2:
            # One product is over before a kernel would have the rows.
            coef, intercept = (part[0] for part in ensemble.models.lines)
            odds = batches.linear_map(self._rows(X), ensemble.origin, coef[1:], np.diff(intercept))
            return self.classes_.take(odds[:, 0] > TIE)
        choices = self._apply(predict.single_choices, X, 1)
        return self.classes_[choices]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Posterior probabilities, a column for each of ``classes_``.

        Args:
            X: The (n, d) rows to classify.

        Returns:
            An (n, K) array whose lines sum to 1.
        """
        logarithms = self.predict_log_proba(X)
        return np.exp(logarithms, out=logarithms)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Log posteriors, exact also where the probability underflows.

        Args:
            X: The (n, d) rows to classify.

        Returns:
            An (n, K) array, with a column for each of ``classes_``.
        """
        return self._apply(predict.single_log_posteriors, X, self._fitted().models.counts.shape[1])

    def _apply(self, function: Any, X: Any, width: int) -> np.ndarray:
        return batches.on_rows(function, None, self._here(), None, self._rows(X), NUMBER * width)


def priors_and_means(ensemble: Ensemble) -> tuple[np.ndarray, np.ndarray]:
    """Those of one discriminant."""
    learner: Any = ensemble.learner
    model = only_model(ensemble)
    shares = model.counts / model.counts.sum()
    return (
        shares if learner.priors is None else learner.priors.copy(),
        model.means + ensemble.origin,
    )


def margins(shares: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Each row's share of its own class, less the largest other. Class −1 has no share."""
    is_own = np.arange(shares.shape[1]) == own[:, None]
    return shares.sum(1, where=is_own) - shares.max(1, where=~is_own, initial=0)
