"""What the ensemble asks of a learner and of a rule.

A learner is a frozen dataclass registered as a pytree: its numeric settings are leaves, so that
changing them compiles nothing. It fits one sample, and the ensemble maps it over resamples. A rule
is a frozen dataclass with static settings only.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from enum import Enum
from typing import Any, ClassVar, NamedTuple, Protocol, Self, runtime_checkable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxbag.core.checks import is_ours, refuse_overrides
from jaxbag.core.domain import Queries
from jaxbag.core.linear import Lines
from jaxbag.core.sample import Layout, Resample, Sample
from jaxbag.core.status import Status
from jaxbag.numerics.arithmetic import slices
from jaxbag.numerics.classes import TIE, shares

Model = Any
"""A NamedTuple with a ``status``, and ``counts``: the weight that it saw of each class."""


def numbers_each(models: Model) -> int:
    """The size of one of these stacked models."""
    return sum(math.prod(leaf.shape[1:]) for leaf in jax.tree.leaves(models))


class Mode(Enum):
    """A way to fit members. Each is slower than the one before, and leaves fewer to refit."""

    FAST = "the learner's fast fit"
    COLLINEAR = "the same, with an eigendecomposition for features that are collinear"
    STABLE = "the learner's own fit, which is accurate whatever the sample"


class Task(NamedTuple):
    """Fitting resamples of a sample of n rows and d features."""

    n: int
    d: int
    n_classes: int
    layout: Layout
    stable: bool = False
    """Whether by the learner's own ``fit``, and not by its fast fit."""

    @classmethod
    def of(cls, sample: Sample, layout: Layout) -> Self:
        return cls(len(sample.X), len(sample.origin), sample.n_classes, layout)

    @classmethod
    def whole(cls, n: int, d: int, n_classes: int) -> Self:
        """The task of fitting a sample itself."""
        return cls(n, d, n_classes, Layout(n, None)).in_mode(Mode.STABLE)

    def in_mode(self, mode: Mode) -> Self:
        """The task as a learner sees it in this mode. Its own ``fit`` has room for any resample."""
        if mode != Mode.STABLE:
            return self._replace(layout=replace(self.layout, collinear=mode == Mode.COLLINEAR))
        layout = replace(self.layout, distinct=self.rows, wide=self.features > self.rows)
        return self._replace(layout=layout, stable=True)

    @property
    def rows(self) -> int:
        """The rows in a resample's own copy."""
        return min(self.n, self.layout.rows)

    @property
    def features(self) -> int:
        return self.layout.features or self.d


class QueryCosts(NamedTuple):
    """The memory that one member needs to classify: ``a_row`` float64 numbers for each row."""

    a_row: int
    boundary: int = 0
    """What its boundary holds beyond the size of a model."""
    loops: bool = False
    """Whether its distance is a loop, which members had better take one after another."""
    costly: bool = False
    """Whether its distance costs several times its scores, and is best spared where it can be."""


class Costs(NamedTuple):
    """What fitting one member takes, roughly: operations of a matrix product, and float64 numbers.

    It sizes tiles, padding and the memory budget.

    Args:
        operations: The work of one fit.
        working: The numbers that a fit holds while it runs.
        stored: The numbers in the fitted model.
    """

    operations: int
    working: int
    stored: int
    shared: int = 0
    """The memory that all members share, or 0 if they gain nothing from being fitted together."""
    query: QueryCosts | None = None
    """What classifying with its model takes. None stands for a linear one's."""
    often_needs_refit: bool = False
    """Whether its fast fit is bound to leave some members, so that a study plans for that."""


class Learner(Protocol):
    """An algorithm that fits one weighted sample, and scores rows."""

    def fit(self, sample: Sample) -> Model:
        """Fit one sample, whatever it holds. Trouble is returned as the model's ``status``."""

    def scores(self, model: Model, Z: Float[Array, "d n"]) -> Float[Array, "K n"]:
        """Log posteriors, up to a constant in each column."""


@runtime_checkable
class HasFastFit(Protocol):
    """A learner that can fit most resamples more quickly, as by sharing work between them."""

    def fast_fit(self, sample: Sample, layout: Layout) -> Callable[[Resample], Model]:
        """A quicker ``fit(sample.take(resample))``. It may answer ``NEEDS_REFIT``."""


@runtime_checkable
class HasFastSingleFit(Protocol):
    """A learner that can fit most samples without the safeguards that few need."""

    def fast_single_fit(self, sample: Sample) -> Model:
        """A quicker ``fit``. Where it answers ``NEEDS_REFIT``, that is called."""


@runtime_checkable
class HasCosts(Protocol):
    """A learner that says what its work takes. Others are taken to cost as much as LDA."""

    def costs(self, task: Task) -> Costs:
        """What fitting one member takes."""

    def query_costs(self, models: Model) -> QueryCosts:
        """What classifying with one of these stacked models takes. A linear learner can omit it."""


@runtime_checkable
class HasFloat32(Protocol):
    """A learner whose scores may be computed in float32, where the user allows it."""

    def allows_float32(self, model: Any) -> Bool[Array, ""]:
        """Whether this model's probabilities would keep about four digits."""


@runtime_checkable
class HasEndings(Protocol):
    """A learner that iterates, and may stop short of an optimum."""

    def endings(self, models: Model) -> Int[Array, "*B"]:
        """The ``Ending`` of one model, or of stacked ones."""


@runtime_checkable
class HasSubsets(Protocol):
    """A learner whose members may each see a subset of the features."""

    def embed(self, model: Model, features: Int[Array, " f"], d: int) -> Model:
        """A model of ``features`` as a model of all d. Feature numbers from d on are padding."""


@runtime_checkable
class HasLines(Protocol):
    """A learner whose scores are linear."""

    def lines(self, model: Model) -> Lines:
        """The model's coefficients and intercepts."""


@runtime_checkable
class HasBoundary(Protocol):
    """A learner that knows how far a row lies from its decision boundary."""

    @property
    def metrics(self) -> tuple[str, ...]:
        """The metrics that it can measure in, its default first."""

    def boundary(self, model: Model, metric: str) -> Any:
        """The part of ``distance`` that does not depend on the rows."""

    def distance(
        self, boundary: Any, Z: Float[Array, "d n"]
    ) -> tuple[Int[Array, " n"], Float[Array, " n"]]:
        """The class chosen at each row, and the distance to another's region: ∞ if none has one."""


@runtime_checkable
class HasSpread(HasBoundary, Protocol):
    """A learner that offers the metric ``"mahalanobis"``."""

    def spread(self, model: Model) -> Float[Array, " d"]:
        """Each feature's pooled standard deviation, 0 if it is ignored."""


def check_learner(learner: Any, n_classes: int) -> None:
    """Raise a ``ValueError`` unless this is a learner, with valid settings."""
    if not hasattr(learner, "scores") or jax.tree_util.all_leaves([learner]):
        raise ValueError(
            "learner must be a pytree with fit and scores, such as functional.LinearDiscriminant() "
            f"or a dataclass under @jax.tree_util.register_dataclass, not {learner!r}."
        )
    for name, twin in ("fit", "fast_fit"), ("scores", "distance"):
        if is_ours(getattr(learner, twin, None)):
            why = f"its {twin} would not call it. Write a learner that does not inherit jaxbag's."
            refuse_overrides(learner, [name], why)
    if hasattr(learner, "check"):
        learner.check(n_classes)


class Rule(ABC):
    """A way to combine members: a sum of one term a member, then a last step.

    Only differences between the classes' sums may matter to which class is chosen. With two
    classes the ensemble then keeps one running sum, not two. A subclass may set the class
    attributes ``tie``, ``needs`` and ``counts_votes``.
    """

    tie: ClassVar[float] = TIE
    """Evidence that differs by no more than this is a tie."""
    needs: ClassVar[type] = object
    """What it asks of a learner beyond scores, such as ``HasLines``."""
    counts_votes: ClassVar[bool] = False
    """Whether its shares are those of votes, which are no probabilities: stable members agree, so
    nearly all are 0 or 1. The bag's probabilities are then its members' mean posterior."""
    allows_float32: ClassVar[bool] = False
    """Whether its terms may be computed from float32, where the user and the learner allow it."""

    def admits(self, models: Model) -> Bool[Array, "*B"]:
        """Whether each member takes part. Models may be stacked, in JAX's or NumPy's arrays."""
        return models.status == int(Status.OK)

    def constants(self, learner: Any, model: Model) -> Any:
        """The part of ``term`` that does not depend on the rows."""
        return model

    @abstractmethod
    def term(self, learner: Any, constants: Any, queries: Queries) -> Float[Array, "K width"]:
        """What one member adds to each class's sum."""

    def signed_margin(
        self, learner: Any, constants: Any, queries: Queries
    ) -> Float[Array, " width"]:
        """With two classes, the second's term minus the first's. Override it to save work."""
        first, second = slices(self.term(learner, constants, queries))
        return second - first

    def evidence(self, sums: Float[Array, "K width"], queries: Queries) -> Float[Array, "K n"]:
        """The last step, linear in the sums. The class with the most evidence is chosen."""
        return sums

    def probabilities(
        self, evidence: Float[Array, "K n"], n_members: Int[Array, "*n"]
    ) -> Float[Array, "K n"]:
        """The evidence of ``n_members`` admitted members, as columns that sum to 1."""
        return shares(evidence)

    def log_probabilities(
        self, evidence: Float[Array, "K n"], n_members: Int[Array, "*n"]
    ) -> Float[Array, "K n"]:
        """Their logarithms. Override it where they survive the probabilities' underflow."""
        return jnp.log(self.probabilities(evidence, n_members))


@runtime_checkable
class HasCombinedLine(Protocol):
    """A rule that can make one line of two-class linear members, where there is no domain."""

    def line(self, learner: Any, model: Model) -> Float[Array, " d+1"]:
        """One member's part of that line: the coefficients, and then the intercept."""


@runtime_checkable
class HasCeiling(Protocol):
    """A rule that sums terms of 0 or more, and has a cheap bound on them."""

    def ceiling(self) -> Rule:
        """A rule whose terms are no smaller, and are 0 for the same classes."""

    def is_exact(self, ceilings: Float[Array, "K n"]) -> Bool[Array, " n"]:
        """At which rows that rule's sums are this one's too."""


@runtime_checkable
class HasLogTerm(Protocol):
    """A rule that averages probabilities which may underflow, and can give their logarithms."""

    def log_term(self, learner: Any, constants: Any, queries: Queries) -> Float[Array, "K n"]:
        """The logarithm of ``term``."""
