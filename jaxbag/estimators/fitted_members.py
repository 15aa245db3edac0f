"""What a fitted ``Bagging`` shows of its members. All of it is worked out when asked for."""

from abc import abstractmethod

import jax
import numpy as np

from jaxbag.core.protocols import HasEndings, Rule
from jaxbag.core.sample import Box
from jaxbag.core.status import Ending, Status
from jaxbag.ensemble.failures import usable_members
from jaxbag.ensemble.members import drawn_again
from jaxbag.ensemble.resample import Draws
from jaxbag.estimators import out_of_bag
from jaxbag.estimators.base import Classifier, SingleEstimator
from jaxbag.estimators.coefficients import Coefficients
from jaxbag.estimators.out_of_bag import Bags, Estimate
from jaxbag.rules.average import Average
from jaxbag.runtime.device import budget_for, default_device, spare_bytes

_LARGE = {f"estimators_{name}_" for name in ("samples", "features", "coef", "intercept")}


class FittedMembers(Classifier):
    """The attributes of ``Bagging`` that describe members, and their out-of-bag results."""

    status_: np.ndarray
    _kind: type[SingleEstimator]
    _draws: Draws
    _kept: np.ndarray | None
    _bags: Bags | None
    _estimate: Estimate | None

    def __dir__(self) -> list[str]:
        # A notebook reads everything listed here to display the estimator.
        return [name for name in object.__dir__(self) if name not in _LARGE and self._has(name)]

    def _has(self, name: str) -> bool:
        try:
            return hasattr(self, name)
        except ValueError:
            return False

    @abstractmethod
    def _combination(self) -> tuple[Rule, Box | None]:
        """The rule and domain as they are set now."""

    @property
    def estimators_samples_(self) -> np.ndarray:
        """A (B, m) array of row numbers. Drawn ones are not stored, but drawn again when asked."""
        n_members, m = self._fitted().size, self._draws.scheme.m
        self._afford(4 * n_members * m * (1 if self._kept is None else 3), "estimators_samples_")
        if self._draws.given is not None:
            return self._draws.given.copy()
        rows = drawn_again(self._draws, "rows", n_members, default_device())
        return rows if self._kept is None else np.flatnonzero(self._kept)[rows]

    @property
    def estimators_features_(self) -> np.ndarray:
        """A (B, f) array of the features that each member saw, in ascending order."""
        n_members, f = self._fitted().size, self._draws.scheme.n_features or self._draws.d
        self._afford(8 * n_members * f, "estimators_features_")
        if self._draws.scheme.n_features is None:
            return np.tile(np.arange(f), (n_members, 1))
        return np.sort(drawn_again(self._draws, "features", n_members, default_device()))

    @property
    def estimators_used_(self) -> np.ndarray:
        """Whether the rule uses each member."""
        return usable_members(self._combination()[0], self._ensemble, self._draws.scheme)

    @property
    def n_failed_(self) -> int:
        """How many members the rule leaves out."""
        return int(np.sum(~self.estimators_used_))

    @property
    def converged_(self) -> np.ndarray:
        """For a learner that iterates, whether each member reached an optimum."""
        return self._ended(Ending.CONVERGED)

    @property
    def separated_(self) -> np.ndarray:
        """For a learner that iterates, whether each member's resample is separated."""
        return self._ended(Ending.SEPARATED)

    @property
    def estimators_coef_(self) -> np.ndarray:
        """Each member's ``coef_``, stacked. NaN if it failed, and for a class that it lacked."""
        return self._member_lines().coef

    @property
    def estimators_intercept_(self) -> np.ndarray:
        """Each member's ``intercept_``, stacked, with NaN as in ``estimators_coef_``."""
        return self._member_lines().intercept(np.asarray(self._ensemble.origin))

    @property
    def coef_(self) -> np.ndarray:
        """Under the rule ``"average"``, the mean of the members' coefficients."""
        return self._mean_lines().coef

    @property
    def intercept_(self) -> np.ndarray:
        """Under the rule ``"average"``, the mean of the members' intercepts."""
        return self._mean_lines().intercept(np.asarray(self._ensemble.origin))

    @property
    def oob_score_(self) -> float:
        """The out-of-bag accuracy on the covered rows, weighted by any ``sample_weight``."""
        return self._out_of_bag().score

    @property
    def oob_coverage_(self) -> float:
        """The share of the training rows that some member in use did not draw."""
        return self._out_of_bag().coverage

    @property
    def oob_counts_(self) -> np.ndarray:
        """How many members in use did not draw each training row."""
        return self._out_of_bag().n_members

    @property
    def oob_decision_function_(self) -> np.ndarray:
        """Each training row's out-of-bag probabilities, or NaN if it is not covered."""
        return self._out_of_bag().probabilities

    @property
    def oob_prediction_(self) -> np.ndarray:
        """Each training row's out-of-bag label, masked if it is not covered."""
        return self._out_of_bag().prediction

    @property
    def oob_margin_(self) -> np.ndarray:
        """Each training row's out-of-bag ``margin``, or NaN if it is not covered."""
        return self._out_of_bag().margin

    def _ended(self, ending: Ending) -> np.ndarray:
        learner = self._fitted().learner
        if not isinstance(learner, HasEndings):
            raise AttributeError(f"{self._kind.__name__} is fitted exactly, without iterating.")
        endings = np.asarray(learner.endings(self._ensemble.models))[: len(self.status_)]
        return (endings == ending) & (self.status_ == Status.OK)

    def _out_of_bag(self) -> Estimate:
        rule, domain = self._combination()
        if self._bags is None:
            raise AttributeError("Out-of-bag results need a fit with oob_score=True.")
        if self._estimate is None or not self._estimate.is_for(rule, domain):
            budget = budget_for(self.max_memory)
            self._estimate = out_of_bag.estimate(self._bags, self._here(), rule, domain, budget)
        return self._estimate

    def _member_lines(self) -> Coefficients:
        ensemble = self._fitted()
        self._afford(
            3 * ensemble.models.counts.nbytes * len(ensemble.origin), "The members' coefficients"
        )
        models = jax.tree.map(lambda leaf: leaf[: ensemble.size], ensemble.models)
        lines = self._kind.coefficients(ensemble.learner, models, np.asarray(ensemble.origin))
        for values in lines:
            values[models.status != Status.OK] = np.nan
        return lines

    def _mean_lines(self) -> Coefficients:
        if not isinstance(self._combination()[0], Average):
            raise AttributeError(
                "Only the rule 'average' is one linear classifier. Use with_rule('average'), "
                "or estimators_coef_ and estimators_intercept_ for each member's own."
            )
        used = self.estimators_used_
        return Coefficients(*(values[used].mean(0) for values in self._member_lines()))

    def _afford(self, needed: int, what: str) -> None:
        spare_bytes(budget_for(self.max_memory), needed, what, "Lower n_estimators")
