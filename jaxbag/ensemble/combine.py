"""Combining fitted members by a rule, into probabilities, choices and out-of-bag results."""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, UInt8

from jaxbag.core.domain import Queries, queries
from jaxbag.core.protocols import (
    HasBoundary,
    HasCeiling,
    HasFloat32,
    HasLogTerm,
    Learner,
    Model,
    Rule,
    numbers_each,
)
from jaxbag.core.sample import Box, sorts_values
from jaxbag.ensemble import screening, summing
from jaxbag.ensemble.decision import Decision
from jaxbag.numerics.arithmetic import barrier
from jaxbag.numerics.classes import choose, won_by
from jaxbag.numerics.precision import FLOAT32, FLOAT64, Precision, in_float32_unless
from jaxbag.rules.posterior import Posterior
from jaxbag.runtime.device import Device
from jaxbag.runtime.plan.scoring import Scoring


class Ensemble(NamedTuple):
    """Fitted members, with what they keep of the training set.

    ``functional.fit`` makes it. It is a pytree, and so passes through ``jax.jit`` and ``jax.vmap``.

    Examples:
        >>> import jax
        >>> from jaxbag import datasets, functional
        >>> X, y, X_test, y_test = datasets.ripley()
        >>> with jax.enable_x64(True):
        ...     indices = functional.draw(0, n=250, n_estimators=50, m=75)
        ...     ensemble = functional.fit(functional.LinearDiscriminant(), X, y, indices, 2)
        >>> ensemble.models.status.shape
        (50,)
    """

    learner: Learner
    models: Model
    """The learner's model, with a first axis over members, relative to ``origin``."""
    origin: Float[Array, " d"]
    bounds: Box
    """The training set's bounding box."""
    has_edge: Bool[Array, " d"]
    """Whether each feature took more than two values there."""
    device: Device
    """The one to plan for. Whoever applies a stored ensemble puts in their own."""
    size: Any = None
    """How many of the models are members. The rest, padding, cost no time. None stands for all."""
    constants: Any = None
    """Those of the rule that is to be applied, where they are too slow to make for every call."""
    precision: Precision = FLOAT64

    def queries(self, X: Float[Array, "n d"], domain: Box | None) -> Queries:
        return queries(X, self.origin, domain, self.has_edge)

    def scoring(self, rule: Rule | None = None) -> Scoring:
        """The memory that classifying takes, under a rule or by the scores alone."""
        d, K, size = len(self.origin), self.models.counts.shape[1], numbers_each(self.models)
        boundary = rule is not None and rule.needs is HasBoundary
        costs = getattr(self.learner, "query_costs", lambda _: None)(self.models)
        return Scoring.of(d, K, size, costs, boundary, self.device)


class OutOfBag(NamedTuple):
    """What the members that never saw a training row say about it."""

    probabilities: Float[Array, "n K"]
    shares: Float[Array, "n K"]
    choices: Int[Array, " n"]
    n_members: Int[Array, " n"]


class Aggregator:
    """An ensemble as one rule sees it. It lives inside a traced function.

    ``present`` says which classes the training set holds, where it may lack some.
    """

    def __init__(self, rule: Rule, ensemble: Ensemble, present: Array | None = None) -> None:
        self.rule, self._learner, self._size = rule, ensemble.learner, ensemble.size
        self.ensemble, self._present, models = ensemble, present, ensemble.models
        self.admitted: Bool[Array, " B"] = rule.admits(models)
        if present is not None:
            # No member is blamed for lacking such a class, but one class alone is no training set.
            as_if_seen = models._replace(counts=jnp.where(present, models.counts, 1))
            self.admitted = rule.admits(as_if_seen) & (present.sum() > 1)
        if self._size is not None:
            self.admitted &= jnp.arange(len(self.admitted)) < self._size
        # A tree's distances repeat, and one running difference of them would not tie exactly.
        repeats = rule.needs is HasBoundary and sorts_values(self._learner)
        self._decision = Decision(rule, by_sign=models.counts.shape[1] == 2 and not repeats)
        # The constants of a large ensemble are computed step by step, so that it is never doubled.
        scoring = ensemble.scoring(rule)
        self._prepared, self._loops = scoring.prepares(len(self.admitted)), scoring.loops
        self._members, self._costly = models, scoring.costly
        if self._prepared:
            given = ensemble.constants
            self._members = self._constants(models) if given is None else given
        allowed = ensemble.precision == FLOAT32 and not scoring.loops
        self._float32 = allowed and rule.allows_float32 and isinstance(self._learner, HasFloat32)

    def shares(self, queries: Queries) -> Float[Array, "K n"]:
        """Each class's share of the rule's evidence at each row."""
        return self.rule.probabilities(self._evidence(queries), self.admitted.sum())

    def probabilities(self, queries: Queries) -> Float[Array, "K n"]:
        """Each class's probability at each row. That of the class chosen is the largest."""
        return won_by(*self._probabilities_and_choices(queries))

    def log_probabilities(self, queries: Queries) -> Float[Array, "K n"]:
        """Their logarithms, which under the built-in rules survive where they underflow."""
        source = self._posterior() if self.rule.counts_votes else self
        if isinstance(source.rule, HasLogTerm):
            sums, _ = source._add_up(source.rule.log_term, queries, fold=summing.LOG_SUM)
            logarithms = jax.nn.log_softmax(sums, axis=0)
        else:
            logarithms = self.rule.log_probabilities(self._evidence(queries), self.admitted.sum())
        own = barrier(jnp.exp(logarithms))
        moved = won_by(own, self.choices(queries))
        return jnp.where(moved == own, logarithms, jnp.log(moved))

    def choices(self, queries: Queries) -> Int[Array, " n"]:
        """The class chosen at each row."""
        if self._screens(queries):
            return choose(self._screened(queries, rank=True), self.rule.tie)
        sums, _ = self._add_up(self._decision.term, queries)
        return self._decision.choices(sums, queries)

    def stages(
        self, queries: Queries, observe: Callable[[Int[Array, " n"]], Array]
    ) -> tuple[Int[Array, " n"], Array]:
        """``choices``, and ``observe`` of those of the first 1, 2, … B members, stacked."""
        sums, observed = self._add_up(
            self._decision.term,
            queries,
            lambda sums: observe(self._decision.choices(sums, queries)),
        )
        return self._decision.choices(sums, queries), observed

    def out_of_bag(self, queries: Queries, in_bag: UInt8[Array, "B n/8"]) -> OutOfBag:
        """The rule over those members alone whose bit for a row is 0."""
        shares, choices, n_members = self._left_out(queries, in_bag)
        own = self._posterior()._left_out(queries, in_bag)[0] if self.rule.counts_votes else shares
        return OutOfBag(won_by(own, choices).T, shares.T, choices, n_members)

    def _left_out(self, queries: Queries, in_bag: Array) -> tuple[Array, Array, Array]:
        """The shares, choices and number of the members that did not draw each row."""

        def term(learner: Learner, constants: Any, queries: Queries, bits: Array) -> Array:
            evidence = self.rule.evidence(self.rule.term(learner, constants, queries), queries)
            counted = jnp.concatenate([evidence, jnp.ones_like(evidence[:1])])
            return jnp.where(jnp.unpackbits(bits) == 0, counted, 0.0)

        sums, _ = self._add_up(term, queries, extra=(in_bag,))
        evidence, n_members = sums[:-1], sums[-1].astype(int)
        shares = self.rule.probabilities(evidence, n_members)
        return shares, choose(evidence, self.rule.tie), n_members

    def _probabilities_and_choices(self, queries: Queries) -> tuple[Array, Array]:
        if self.rule.counts_votes:
            return self._posterior().shares(queries), self.choices(queries)
        evidence = self._evidence(queries)
        shares = self.rule.probabilities(evidence, self.admitted.sum())
        return shares, choose(evidence, self.rule.tie)

    def _posterior(self) -> "Aggregator":
        """The same members, under the mean posterior."""
        other = self._under(Posterior())
        other.admitted = self.admitted
        return other

    def _under(self, rule: Rule) -> "Aggregator":
        return Aggregator(rule, self.ensemble._replace(constants=None), self._present)

    def _constants(self, models: Model) -> Any:
        return constants_of(self.rule, self._learner, models)

    def _evidence(self, queries: Queries) -> Float[Array, "K n"]:
        if self._screens(queries):
            return self._screened(queries, rank=False)
        return self.rule.evidence(self._add_up(self.rule.term, queries)[0], queries)

    def _screens(self, queries: Queries) -> bool:
        enough = queries.Z.shape[1] >= screening.FEWEST_ROWS
        return self._costly and enough and isinstance(self.rule, HasCeiling)

    def _screened(self, queries: Queries, rank: bool) -> Float[Array, "K n"]:
        rule = cast(HasCeiling, self.rule)
        bound = self._under(rule.ceiling())
        return screening.screened(self._of_part, bound._of_part, rule.is_exact, queries, rank)

    def _of_part(self, queries: Queries, part: summing.Part) -> Float[Array, "K n"]:
        return self._add_up(self.rule.term, queries, part=part)[0]

    def _add_up(
        self,
        term: Callable[..., Array],
        queries: Queries,
        observe: summing.Observer | None = None,
        fold: summing.Fold = summing.SUM,
        extra: tuple[Array, ...] = (),
        part: summing.Part | None = None,
    ) -> tuple[Array, Any]:
        """The sum of the admitted members' terms, and what was observed of each partial sum."""

        def add_up(rounded: Callable[[Any], Any]) -> tuple[Array, Any]:
            members, rows = (self._members, self.admitted, *extra), rounded(queries)

            def prepare(some: Any) -> Any:
                return some if self._prepared else rounded((self._constants(some[0]), *some[1:]))

            def term_of(member: Any) -> Array:
                constants, admitted, *rest = member
                return jnp.where(admitted, term(self._learner, constants, rows, *rest), fold.start)

            members = rounded(members) if self._prepared else members
            terms = summing.Terms(members, prepare, term_of, self._loops, self._size)
            return summing.add_up(terms, rows.Z, fold, observe, part, self.ensemble.device)

        if not self._float32:
            return add_up(lambda tree: tree)
        allowed = jax.vmap(cast(HasFloat32, self._learner).allows_float32)(self.ensemble.models)
        return in_float32_unless((self.admitted & ~allowed).any(), add_up)


def constants_of(rule: Rule, learner: Learner, models: Model) -> Any:
    """The rule's constants for each of these stacked models."""
    return jax.vmap(lambda model: rule.constants(learner, model))(models)
