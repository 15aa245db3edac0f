"""Modified bagging, the chapter's Algorithm 3, E7 and E8.

    D_b(z) = min(distance to member b's boundary, distance to the edge of the domain)
    c(z) = argmax_k Σ_b D_b(z) I[c_b(z) = k]

Where every weight vanishes, the plain vote decides.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, cast

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxbag.core import linear
from jaxbag.core.arithmetic import greatest, larger, least, smaller
from jaxbag.core.classes import ballot, shares, signed
from jaxbag.core.domain import FAR, Queries
from jaxbag.core.linear import LinearLearner
from jaxbag.core.protocols import HasBoundary, HasSpread, Model, Rule

_LEAST_WEIGHT = 2.0**-900
"""Every member weighs this much more. Any real weight swamps it, and where there is none, the sums
are an exact multiple of the votes: the fallback needs no second pass over the members."""
_REAL_WEIGHT = 2.0**-800


class _Member(NamedTuple):
    boundary: Any
    per_spread: Float[Array, " d"] | None
    """What turns each feature's gap to the edge into a Mahalanobis distance."""
    counts: Float[Array, " K"]
    """Kept for its length, the number of classes."""


@dataclass(frozen=True)
class Distance(Rule):
    metric: str
    tie: ClassVar[float] = 0.0
    needs: ClassVar[type] = HasBoundary

    def constants(self, learner: HasBoundary, model: Model) -> _Member:
        per_spread = None
        if self.metric == "mahalanobis":
            spread = cast(HasSpread, learner).spread(model)
            # An ignored feature's edge is out of reach. If all are ignored, the weight is 0.
            per_spread = jnp.where(spread > 0, 1 / spread, FAR * (greatest(spread) > 0))
        return _Member(learner.boundary(model, self.metric), per_spread, model.counts)

    def term(
        self, learner: HasBoundary, constants: _Member, queries: Queries
    ) -> Float[Array, "K n"]:
        choice, weight = _weigh(learner, constants, queries)
        return ballot(choice, weight + _LEAST_WEIGHT, len(constants.counts))

    def lead(
        self, learner: HasBoundary, constants: _Member, queries: Queries
    ) -> Float[Array, " n"]:
        edges, per_spread = queries.edges, constants.per_spread
        if edges is None or not isinstance(constants.boundary, linear.Boundary):
            choice, weight = _weigh(learner, constants, queries)
            return signed(choice, weight + _LEAST_WEIGHT)
        # The same in two thirds of the instructions: the signed distance, held within the cap.
        lead = linear.signed_distance(constants.boundary, queries.Z)
        if per_spread is not None:
            cap = edges.nearest(per_spread, _LEAST_WEIGHT)
        else:
            lead *= jnp.where(edges.per_nearest > 0, edges.per_nearest, 1.0)
            cap = jnp.sign(edges.per_nearest) + _LEAST_WEIGHT
        return larger(smaller(lead, cap), -cap)

    def line(self, learner: LinearLearner, model: Model) -> Float[Array, " d+1"]:
        coef, intercept = learner.boundary(model, self.metric).lines
        only_a_vote = jnp.append(0 * coef[1], jnp.sign(intercept[1]) * _LEAST_WEIGHT)
        return jnp.where(jnp.isinf(intercept[1]), only_a_vote, jnp.append(coef[1], intercept[1]))

    def weights(self, learner: HasBoundary, model: Model, queries: Queries) -> Float[Array, " n"]:
        """One member's D_b, in the units of the metric."""
        member = self.constants(learner, model)
        _, weight = _weigh(learner, member, queries)
        if queries.edges is None or member.per_spread is not None:
            return weight
        nearest = least(queries.edges.gaps)
        return jnp.where(nearest < FAR, weight * nearest, 0.0)

    def probabilities(
        self, evidence: Float[Array, "K n"], n_members: Int[Array, "*n"]
    ) -> Float[Array, "K n"]:
        real = evidence > _REAL_WEIGHT
        return shares(jnp.where(real | ~real.any(0), evidence, 0.0))


def _weigh(
    learner: HasBoundary, member: _Member, queries: Queries
) -> tuple[Int[Array, " n"], Float[Array, " n"]]:
    """The member's choice at each row, and D_b up to a factor that all members share."""
    choice, to_boundary = learner.distance(member.boundary, queries.Z)
    if queries.edges is None:
        return choice, jnp.where(to_boundary < jnp.inf, to_boundary, 0.0)
    if member.per_spread is not None:
        return choice, smaller(to_boundary, queries.edges.nearest(member.per_spread, 0))
    # All members are equally far from the edge. In units of that distance, those that it caps
    # weigh exactly 1, so that rounding cannot break a tie between them.
    per_nearest = queries.edges.per_nearest
    return choice, smaller(to_boundary * per_nearest, jnp.sign(per_nearest))
