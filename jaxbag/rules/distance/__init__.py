"""Modified bagging, the chapter's Algorithm 3 and E8: a vote in which member b weighs D_b(z).

    c(z) = argmax_k Σ_b D_b(z) I[c_b(z) = k]

With two classes, coded c_b(z) = ±1, that is the sign of Σ_b D_b(z) c_b(z). ``term`` and
``signed_margin`` are the terms of these two sums. Where every weight is 0, the plain vote decides.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxbag.core import linear
from jaxbag.core.domain import FAR, Queries
from jaxbag.core.linear import LinearLearner
from jaxbag.core.protocols import HasBoundary, Model, Rule
from jaxbag.numerics.arithmetic import greatest, least
from jaxbag.numerics.classes import ballot, choose, shares, signed
from jaxbag.rules.distance import weight

_LEAST_WEIGHT = 2.0**-900
"""Every member weighs this much more. Any real weight swamps it, and where there is none, the sums
are an exact multiple of the votes: the fallback needs no second pass over the members."""
_LEAST_IN_FLOAT32 = 2.0**-120
_REAL_WEIGHT = 2.0**-800


@dataclass(frozen=True)
class Distance(Rule):
    metric: str
    tie: ClassVar[float] = 0.0
    needs: ClassVar[type] = HasBoundary
    counts_votes: ClassVar[bool] = True
    allows_float32: ClassVar[bool] = True

    def constants(self, learner: HasBoundary, model: Model) -> weight.Member:
        per_spread = weight.per_spread_of(learner, model, self.metric)
        return weight.Member(learner.boundary(model, self.metric), per_spread, model.counts)

    def term(
        self, learner: HasBoundary, constants: weight.Member, queries: Queries
    ) -> Float[Array, "K n"]:
        choice, own = weight.choice_and_weight(learner, constants, queries)
        return ballot(choice, own + _least(queries), len(constants.counts))

    def signed_margin(
        self, learner: HasBoundary, constants: weight.Member, queries: Queries
    ) -> Float[Array, " n"]:
        if queries.edges is not None and isinstance(constants.boundary, linear.Boundary):
            return weight.signed_weight(constants, queries.Z, queries.edges, _least(queries))
        choice, own = weight.choice_and_weight(learner, constants, queries)
        return signed(choice, own + _least(queries))

    def line(self, learner: LinearLearner, model: Model) -> Float[Array, " d+1"]:
        coef, intercept = learner.boundary(model, self.metric).lines
        only_a_vote = jnp.append(0 * coef[1], jnp.sign(intercept[1]) * _LEAST_WEIGHT)
        return jnp.where(jnp.isinf(intercept[1]), only_a_vote, jnp.append(coef[1], intercept[1]))

    def weights(self, learner: HasBoundary, model: Model, queries: Queries) -> Float[Array, " n"]:
        """One member's D_b, in the units of the metric."""
        member = self.constants(learner, model)
        _, own = weight.choice_and_weight(learner, member, queries)
        if queries.edges is None or member.per_spread is not None:
            return own
        nearest = least(queries.edges.distances)
        return jnp.where(nearest < FAR, own * nearest, own)

    def ceiling(self) -> Rule:
        return _ToTheEdge(self.metric)

    def is_exact(self, ceilings: Float[Array, "K n"]) -> Bool[Array, " n"]:
        return greatest(ceilings) < _REAL_WEIGHT

    def probabilities(
        self, evidence: Float[Array, "K n"], n_members: Int[Array, "*n"]
    ) -> Float[Array, "K n"]:
        real = evidence > _REAL_WEIGHT
        return shares(jnp.where(real | ~real.any(0), evidence, 0.0))


@dataclass(frozen=True)
class _ToTheEdge(Rule):
    """The weights as they would be if no boundary were nearer than the edge."""

    metric: str

    def constants(self, learner: Any, model: Model) -> tuple[Model, Array | None]:
        return model, weight.per_spread_of(learner, model, self.metric)

    def term(self, learner: Any, constants: Any, queries: Queries) -> Float[Array, "K n"]:
        model, per_spread = constants
        scores = learner.scores(model, queries.Z)
        edges = queries.edges
        cap = FAR if edges is None else weight.to_edge(edges, per_spread, _LEAST_WEIGHT)
        return ballot(choose(scores), cap, len(scores))


def _least(queries: Queries) -> float:
    return _LEAST_WEIGHT if queries.Z.dtype == jnp.float64 else _LEAST_IN_FLOAT32
