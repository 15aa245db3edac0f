"""The ``Bagging`` estimator."""

import copy
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np

from jaxbag.core import checks
from jaxbag.core.protocols import HasLogTerm, HasSubsets, Rule
from jaxbag.core.sample import Box, TrainingSet
from jaxbag.core.status import Status
from jaxbag.ensemble import batches, predict
from jaxbag.ensemble.combine import Ensemble
from jaxbag.ensemble.failures import report_on, usable_members
from jaxbag.ensemble.members import fit_bag
from jaxbag.ensemble.resample import Draws, sampling_frame
from jaxbag.estimators import out_of_bag, validation
from jaxbag.estimators.base import SingleEstimator
from jaxbag.estimators.fitted_members import FittedMembers
from jaxbag.estimators.lda import LDA
from jaxbag.estimators.recipe import (
    Recipe,
    checked_learner,
    checked_scheme,
    refuse_own_methods,
    seed_for,
)
from jaxbag.rules import rule_for
from jaxbag.rules.average import Average
from jaxbag.runtime.device import NUMBER, budget_for, default_device
from jaxbag.runtime.plan.fitting import Request

MOST_MEMBERS = 1_000_000
MOST_DRAWS = 10**12
"""The limit on members × rows in a resample. So many take hours."""


class Bagging(FittedMembers):
    """Many models, each fitted to a resample, and a rule that combines them.

    Args:
        estimator: ``LDA()``, ``QDA()``, ``Logistic()``, ``Tree()`` or your own. None is ``LDA()``.
        n_estimators: The number of members.
        max_samples: Rows in a resample: a count, or a fraction of the training rows. None is all.
        max_features: Features that each member sees: a count, or a fraction of them. None is all.
        bootstrap: Whether rows are drawn with replacement.
        stratify: Whether each resample keeps the class shares, with every class present.
        rule: ``"vote"``, ``"average"``, ``"posterior"``, ``"distance"``, or your own ``Rule``.
        metric: For ``"distance"``: ``"mahalanobis"``, ``"manhattan"`` or ``"euclidean"``.
            None is the learner's default.
        domain: For ``"distance"``: ``"data"`` for the training set's bounding box, a pair
            ``(low, high)``, or None for the whole space.
        oob_score: Whether to classify each training row by the members that did not draw it.
            The estimator then keeps a copy of the training set.
        random_state: An integer seed, a NumPy generator, or None for NumPy's global one.
        max_memory: The budget, in bytes or as ``"2 GiB"``. None is 3/4 of the machine's memory.
        precision: ``"float32"`` gives up digits for speed on GPUs that are slow at ``"float64"``.

    Attributes:
        classes_: The labels, sorted.
        status_: Each member's ``jaxbag.Status``. Only those that are ``OK`` are used.

    Examples:
        >>> from jaxbag import Bagging, datasets
        >>> X, y, X_test, y_test = datasets.ripley()
        >>> bag = Bagging(random_state=0).fit(X, y)
        >>> bag.predict(X_test)[:3]
        array([0, 0, 1])
        >>> bag.predict_proba(X_test)[0].round(3), bag.shares(X_test)[0].round(3)
        (array([0.893, 0.107]), array([1., 0.]))
        >>> bag.score(X_test, y_test), bag.with_rule("vote").score(X_test, y_test)
        (0.893, 0.891)
    """

    def __init__(
        self,
        estimator: SingleEstimator | None = None,
        n_estimators: int = 50,
        max_samples: float | None = 1.0,
        max_features: float | None = 1.0,
        bootstrap: bool = True,
        stratify: bool = False,
        rule: str | Rule = "distance",
        metric: str | None = None,
        domain: Any = "data",
        oob_score: bool = False,
        random_state: Any = None,
        *,
        max_memory: float | str | None = None,
        precision: str = "float64",
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.max_samples = max_samples
        self.max_features = max_features
        self.bootstrap = bootstrap
        self.stratify = stratify
        self.rule = rule
        self.metric = metric
        self.domain = domain
        self.oob_score = oob_score
        self.random_state = random_state
        self.max_memory = max_memory
        self.precision = precision

    def set_params(self, **params: Any) -> Self:
        """Set parameters. Those of the learner, as ``estimator__shrinkage``, work on None too.

        Args:
            **params: New values, by name.

        Returns:
            This estimator.
        """
        nested = any(key.startswith("estimator__") for key in params)
        if nested and params.get("estimator", self.estimator) is None:
            params["estimator"] = LDA()
        return super().set_params(**params)

    def member_estimator(self) -> SingleEstimator:
        """``estimator``, or the default that None stands for."""
        return LDA() if self.estimator is None else self.estimator

    def fit(self, X: Any, y: Any, sample_weight: Any = None, indices: Any = None) -> Self:
        """Fit every member.

        Args:
            X: The (n, d) training rows, as an array or a frame.
            y: Their labels, of any one type.
            sample_weight: In proportion to each row's chance of being drawn. 0 removes the row.
            indices: A (B, m) array of row numbers to use as the resamples. It takes the place of
                ``n_estimators``, ``max_samples``, ``bootstrap`` and ``stratify``, and excludes
                ``sample_weight``.

        Returns:
            This estimator, fitted.
        """
        if sample_weight is not None and indices is not None:
            raise ValueError(
                "sample_weight gives the chances of being drawn, but with indices no row is drawn. "
                "Pass one or the other."
            )
        data = validation.training_set(X, y, sample_weight, self.max_memory)
        given = None if indices is None else checks.check_indices(indices, len(data.X))
        learner, n_members, scheme, rule, domain = self.recipe(data, given)
        oob = checks.check_flag("oob_score", self.oob_score)
        if oob and not scheme.bootstrap and scheme.m == len(data.X):
            raise ValueError(out_of_bag.NO_ROW_LEFT_OUT)
        budget, device = budget_for(self.max_memory), default_device()
        seed = seed_for(self.random_state if given is None or scheme.n_features else 0)
        frame = sampling_frame(data.y, len(data.classes), scheme.stratify, data.weights)
        draws = Draws(scheme, frame, data.X.shape[1], seed, given=given)

        ensemble, in_bag = fit_bag(Request(learner, data, budget, device, n_members, oob), draws)
        used = usable_members(rule, ensemble, scheme)
        bags = estimate = None
        if in_bag is not None:
            bags = out_of_bag.Bags(data._replace(X=data.X.copy()), in_bag)
            estimate = out_of_bag.estimate(bags, ensemble, rule, _box(domain, ensemble), budget)

        # Nothing is changed before this point, so a failed refit leaves the last fit whole.
        validation.record_features(self, X)
        self.classes_, self.status_ = data.classes, ensemble.models.status[:n_members].copy()
        self._ensemble, self._kind = ensemble, type(self.member_estimator())
        self._draws, self._kept = draws, data.kept
        self._bags, self._estimate = bags, estimate
        self._constants: list[tuple[Rule, Any]] = []
        report_on(ensemble, used)
        return self

    def recipe(self, data: TrainingSet, given: np.ndarray | None = None) -> Recipe:
        """These settings in the engine's terms, or a ``ValueError`` that names the wrong one."""
        estimator = self.member_estimator()
        if not isinstance(estimator, SingleEstimator):
            raise ValueError(
                f"estimator must be a jaxbag learner, such as jaxbag.LDA(), not {estimator!r}."
            )
        refuse_own_methods(estimator, "Bagging")
        learner = checked_learner(estimator, data)
        if given is None:
            n_members = checks.check_integer("n_estimators", self.n_estimators, 1, MOST_MEMBERS)
            rows = self.max_samples, self.max_features, self.bootstrap, self.stratify
        else:
            n_members, rows = len(given), (given.shape[1], self.max_features, True, False)
        scheme = checked_scheme(data, *rows, self.precision)
        if (draws := n_members * scheme.m) > MOST_DRAWS:
            raise ValueError(
                f"{n_members:,} members of {scheme.m:,} rows would draw {draws:,} in all, and the "
                f"limit is {MOST_DRAWS:,}. Lower n_estimators or max_samples."
            )
        if scheme.n_features is not None and not isinstance(learner, HasSubsets):
            raise ValueError(f"{type(estimator).__name__} needs all features: max_features=1.0.")
        rule = rule_for(learner, self.rule, self.metric, data.bounds)
        domain = validation.domain(self.domain, data.X.shape[1], data.columns)
        return Recipe(learner, n_members, scheme, rule, domain)

    def with_rule(self, rule: str | Rule, metric: Any = ..., domain: Any = ...) -> Self:
        """A copy that combines the same members by another rule, without refitting.

        Args:
            rule: The new rule, as in ``Bagging``.
            metric: The new metric. It stays as it is unless given.
            domain: The new domain, likewise.

        Returns:
            The fitted copy.
        """
        changes = {"rule": rule, "metric": metric, "domain": domain}
        other = copy.copy(self).set_params(**{k: v for k, v in changes.items() if v is not ...})
        other.estimator = copy.deepcopy(self.estimator)
        used = other.estimators_used_
        if used.sum() < np.sum(self.status_ == Status.OK):
            report_on(self._ensemble, used, endings=False)
        return other

    def predict(self, X: Any) -> np.ndarray:
        """The class that the rule chooses for each row. A tie goes to the first in ``classes_``.

        Args:
            X: The (n, d) rows to classify.

        Returns:
            n labels.
        """
        choices = self._apply(predict.choices, X, NUMBER)
        return self.classes_[choices]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities, a column for each of ``classes_``. That of ``predict`` is the largest.

        Under ``"vote"`` and ``"distance"`` they are the members' mean posterior, moved by the
        least amount that makes the rule's class the largest.

        Args:
            X: The (n, d) rows to classify.

        Returns:
            An (n, K) array whose lines sum to 1.
        """
        return self._proportions(predict.probabilities, X)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Their logarithms, exact also where a probability underflows.

        Args:
            X: The (n, d) rows to classify.

        Returns:
            The logarithm of ``predict_proba``, of shape (n, K).
        """
        return self._apply(predict.log_probabilities, X, self._fitted().models.counts[0].nbytes)

    def shares(self, X: Any) -> np.ndarray:
        """Each class's share of the votes or weights, a column for each of ``classes_``.

        They say how far the members agree. Under ``"average"`` and ``"posterior"``, which count
        no votes, they are the probabilities.

        Args:
            X: The (n, d) rows to classify.

        Returns:
            An (n, K) array whose lines sum to 1.
        """
        return self._proportions(predict.shares, X)

    def decision_function(self, X: Any) -> np.ndarray:
        """A score for each class or, with two classes, the second's less the first's.

        Scores are ``X @ coef_.T + intercept_`` under ``"average"``, log probabilities under
        ``"posterior"``, and probabilities under the rules that count votes.

        Args:
            X: The (n, d) rows to classify.

        Returns:
            (n, K) scores, or n with two classes.
        """
        rule, _ = self._combination()
        if isinstance(rule, Average):
            return self._linear_scores(self._rows(X), self._mean_lines())
        scores = (
            self.predict_log_proba(X) if isinstance(rule, HasLogTerm) else self.predict_proba(X)
        )
        return self._as_decision(scores)

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """What ``predict`` gives with the first 1, 2, … B members.

        Until a usable member has come, all classes tie, and so the first is chosen.

        Args:
            X: The (n, d) rows to classify.

        Returns:
            An iterator over B arrays of n labels.
        """
        capacity, K = self._fitted().models.counts.shape
        stages = self._apply(predict.stages, X, capacity * np.min_scalar_type(-K).itemsize)
        classes = self.classes_
        return (classes[choices] for choices in stages.T[: self._ensemble.size])

    def estimators_choices(self, X: Any) -> np.ndarray:
        """A (B, n) array of the members' choices, as positions in ``classes_``, or −1 for none.

        Args:
            X: The (n, d) rows to classify.

        Returns:
            A line for each member. That of a failed one is −1.
        """
        capacity = len(self._fitted().models.counts)
        return self._apply(predict.members_choices, X, 2 * capacity).T[: self._ensemble.size]

    def distance_weights(self, X: Any) -> np.ndarray:
        """A (B, n) array of the weights D_b(z) that the rule ``"distance"`` gives the members.

        Args:
            X: The (n, d) rows to classify.

        Returns:
            A line for each member, whatever the bag's own rule. That of a failed one is 0.
        """
        bag = self if self.rule == "distance" else self.with_rule("distance")
        size = NUMBER * len(self._fitted().models.counts)
        return bag._apply(predict.distance_weights, X, size).T[: self._ensemble.size]

    def _standings(self, X: Any) -> np.ndarray:
        return self.shares(X)

    def _proportions(self, function: Callable[..., Any], X: Any) -> np.ndarray:
        values = self._apply(function, X, self._fitted().models.counts[0].nbytes)
        if not isinstance(self.rule, str) and (values < 0).any():
            raise ValueError(f"{self.rule!r} has negative terms. Override its probabilities.")
        return values

    def _combination(self) -> tuple[Rule, Box | None]:
        ensemble = self._fitted()
        domain = validation.domain(self.domain, len(ensemble.origin), self._columns)
        rule = rule_for(ensemble.learner, self.rule, self.metric, ensemble.bounds)
        return rule, _box(domain, ensemble)

    def _apply(self, function: Callable[..., Any], X: Any, result_bytes: int) -> np.ndarray:
        rows, (rule, domain) = self._rows(X), self._combination()
        usable_members(rule, self._ensemble, self._draws.scheme)
        ensemble = batches.prepared(rule, self._here(), rows.budget, self._constants)
        return batches.on_rows(function, rule, ensemble, domain, rows, result_bytes)


def _box(domain: str | Box | None, ensemble: Ensemble) -> Box | None:
    return ensemble.bounds if isinstance(domain, str) else domain
