"""The ``Bagging`` estimator."""

import copy
import numbers
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from jaxbag.core import checks
from jaxbag.core.domain import Box
from jaxbag.core.protocols import Learner, Rule
from jaxbag.ensemble import predict
from jaxbag.ensemble.combine import Ensemble
from jaxbag.ensemble.dispatch import kernel
from jaxbag.estimators import engine, validation
from jaxbag.estimators.base import SingleEstimator
from jaxbag.estimators.failures import check_members
from jaxbag.estimators.lda import LDA
from jaxbag.estimators.validation import TrainingSet
from jaxbag.rules import rule_for

MOST_MEMBERS = 1_000_000
MOST_ROWS_A_RESAMPLE = 100_000_000
_MOST_STORED_NUMBERS = 2**30
_MOST_STAGED_PREDICTIONS = 2**31


class Recipe(NamedTuple):
    """A method's settings, checked against a training set and put in the engine's terms."""

    learner: Learner
    n_members: int
    m: int | None
    """The rows in a resample. None stands for the training set itself."""
    rule: Rule
    domain: str | Box | None


class Bagging(ClassifierMixin, BaseEstimator):
    """Many models, each fitted to a bootstrap resample, and a rule that combines them.

    Args:
        estimator: The learner. None is ``LDA()``.
        n_estimators: The number of members.
        max_samples: Rows in a resample: a count, or a fraction of the training rows.
        rule: ``"vote"``, ``"average"``, ``"posterior"`` or ``"distance"``.
        metric: For ``"distance"``: ``"mahalanobis"``, ``"manhattan"`` or ``"euclidean"``.
            None is the learner's default.
        domain: For ``"distance"``: ``"data"`` for the training set's bounding box, a pair
            ``(low, high)``, or None for the whole space.
        random_state: An integer seed, a NumPy generator, or None for NumPy's global one.

    Attributes:
        classes_: The labels, sorted.
        estimators_samples_: The rows of each member's resample.
        status_: Each member's ``jaxbag.Status``. Only those that are ``OK`` are used.
    """

    def __init__(
        self,
        estimator: SingleEstimator | None = None,
        n_estimators: int = 50,
        max_samples: float = 1.0,
        *,
        rule: str = "distance",
        metric: str | None = None,
        domain: Any = "data",
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.max_samples = max_samples
        self.rule = rule
        self.metric = metric
        self.domain = domain
        self.random_state = random_state

    def fit(self, X: Any, y: Any, *, indices: Any = None) -> Self:
        """Fit every member.

        ``indices`` is a (B, m) array of row numbers to use as the resamples. It takes the place of
        ``n_estimators``, ``max_samples`` and ``random_state``.
        """
        data = validation.training_set(X, y)
        recipe = self.recipe(data)
        resamples: Callable[[np.ndarray], Any]
        if indices is None:
            n_members, m = recipe.n_members, recipe.m or len(data.X)
            resamples = partial(_drawn, _seed(self.random_state), len(data.X), m)
        else:
            indices = checks.check_indices(indices, len(data.X))
            (n_members, m), resamples = indices.shape, partial(np.take, indices, axis=0)
            _check_storage(n_members, data)

        ensemble = engine.fit_members(recipe.learner, data, resamples, n_members, m)
        check_members(recipe.rule, ensemble.models, warn=True)
        validation.record_features(self, X)
        self.classes_, self.status_ = data.classes, ensemble.models.status.copy()
        self._ensemble, self._resamples = ensemble, resamples
        return self

    def recipe(self, data: TrainingSet) -> Recipe:
        """These settings in the engine's terms, or a ``ValueError`` that names the wrong one."""
        estimator = LDA() if self.estimator is None else self.estimator
        if not isinstance(estimator, SingleEstimator):
            raise ValueError(
                f"estimator must be a jaxbag learner, such as jaxbag.LDA(), not {estimator!r}."
            )
        learner = estimator.learner(data)
        n_members = checks.check_integer("n_estimators", self.n_estimators, 1, MOST_MEMBERS)
        _check_storage(n_members, data)
        m = _resample_size(self.max_samples, len(data.X))
        rule = rule_for(learner, self.rule, self.metric)
        return Recipe(
            learner, n_members, m, rule, checks.check_domain(self.domain, data.X.shape[1])
        )

    def with_rule(self, rule: str, metric: Any = ..., domain: Any = ...) -> Self:
        """A copy that combines the same members by another rule, without refitting.

        ``metric`` and ``domain`` stay as they are unless given.
        """
        check_is_fitted(self)
        changes = {"rule": rule, "metric": metric, "domain": domain}
        other = copy.copy(self).set_params(**{k: v for k, v in changes.items() if v is not ...})
        new_rule, _ = other._combination()
        check_members(new_rule, self._ensemble.models, warn=False)
        return other

    def predict(self, X: Any) -> np.ndarray:
        """The class that the rule chooses for each row. A tie goes to the first in ``classes_``."""
        choices = self._apply(predict.choices, X)
        return self.classes_[choices]

    def predict_proba(self, X: Any) -> np.ndarray:
        """The rule's probabilities, a column for each of ``classes_``."""
        return self._apply(predict.probabilities, X)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of ``predict_proba``."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """What ``predict`` gives with the first 1, 2, … B members.

        Until a usable member has come, all classes tie, and so the first is chosen.
        """
        check_is_fitted(self)
        if len(self.status_) * len(validation.features(X)) > _MOST_STAGED_PREDICTIONS:
            raise ValueError(
                f"staged_predict holds at most {_MOST_STAGED_PREDICTIONS:,} predictions, "
                "members times rows. Pass fewer rows at a time."
            )
        return (self.classes_[choices] for choices in self._apply(predict.stages, X).T)

    @property
    def estimators_samples_(self) -> np.ndarray:
        """A (B, m) array of row numbers. Drawn ones are not stored, but drawn again when asked."""
        check_is_fitted(self)
        return np.array(self._resamples(np.arange(len(self.status_))))

    def _combination(self) -> tuple[Rule, Box | None]:
        domain = checks.check_domain(self.domain, len(self._ensemble.origin))
        box = self._ensemble.bounds if isinstance(domain, str) else domain
        return rule_for(self._ensemble.learner, self.rule, self.metric), box

    def _apply(self, function: Callable[..., Any], X: Any) -> np.ndarray:
        check_is_fitted(self)
        X, (rule, domain) = validation.features_as_fitted(self, X), self._combination()
        return engine.on_rows(partial(_call, function, rule, domain), self._ensemble, X)


@kernel("function", "rule")
def _call(
    function: Callable[..., Any], rule: Rule, domain: Box | None, ensemble: Ensemble, X: Any
) -> Any:
    return function(rule, ensemble, domain, X)


def _drawn(seed: np.uint64, n: int, m: int, members: np.ndarray) -> Any:
    return engine.draw(seed, 0, members, n, m=m)


def _seed(random_state: Any) -> np.uint64:
    if (
        isinstance(random_state, np.random.Generator | np.random.RandomState)
        or random_state is None
    ):
        generator = check_random_state(None) if random_state is None else random_state
        return np.uint64(int.from_bytes(generator.bytes(8), "little"))
    return np.uint64(checks.check_integer("random_state", random_state, 0, checks.LARGEST_SEED))


def _resample_size(max_samples: Any, n: int) -> int:
    if checks.is_integer(max_samples):
        return checks.check_integer("max_samples", max_samples, 1, MOST_ROWS_A_RESAMPLE)
    is_number = isinstance(max_samples, numbers.Real) and not isinstance(max_samples, bool)
    if not is_number or not 0 < max_samples <= 1:
        raise ValueError(
            "max_samples must be a whole number of rows, or a fraction above 0 and up to 1.0, "
            f"not {max_samples!r}."
        )
    return max(int(max_samples * n), 1)


def _check_storage(n_members: int, data: TrainingSet) -> None:
    d, n_classes = data.X.shape[1], len(data.classes)
    stored = n_members * n_classes * (2 * d + n_classes)
    if stored > _MOST_STORED_NUMBERS:
        raise ValueError(
            f"{n_members:,} members with {d:,} features and {n_classes} classes would need "
            f"{stored / 2**27:.1f} GiB. The limit is {_MOST_STORED_NUMBERS // 2**27} GiB: "
            "lower n_estimators."
        )
