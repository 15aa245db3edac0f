"""Modified bagging, the chapter's Algorithm 3, E7 and E8.

    D_b(z) = min(distance to member b's boundary, distance to the edge of the domain)
    c(z) = argmax_k Σ_b D_b(z) I[c_b(z) = k]

Where every weight vanishes, the plain vote decides.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, cast

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxbag.core import linear
from jaxbag.core.arithmetic import every, greatest, larger, least, smaller
from jaxbag.core.classes import ballot, choose, shares, signed
from jaxbag.core.domain import FAR, Edges, Queries, far
from jaxbag.core.linear import LinearLearner
from jaxbag.core.protocols import HasBoundary, HasSpread, Model, Rule

_LEAST_WEIGHT = 2.0**-900
"""Every member weighs this much more. Any real weight swamps it, and where there is none, the sums
are an exact multiple of the votes: the fallback needs no second pass over the members."""
_LEAST_IN_FLOAT32 = 2.0**-120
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
    counts_votes: ClassVar[bool] = True
    bears_float32: ClassVar[bool] = True

    def constants(self, learner: HasBoundary, model: Model) -> _Member:
        per_spread = _per_spread(learner, model, self.metric)
        return _Member(learner.boundary(model, self.metric), per_spread, model.counts)

    def term(
        self, learner: HasBoundary, constants: _Member, queries: Queries
    ) -> Float[Array, "K n"]:
        choice, weight = _weigh(learner, constants, queries)
        return ballot(choice, weight + _least(queries), len(constants.counts))

    def lead(
        self, learner: HasBoundary, constants: _Member, queries: Queries
    ) -> Float[Array, " n"]:
        edges, per_spread = queries.edges, constants.per_spread
        if edges is None or not isinstance(constants.boundary, linear.Boundary):
            choice, weight = _weigh(learner, constants, queries)
            return signed(choice, weight + _least(queries))
        # The same in two thirds of the instructions: the signed distance, held within the cap.
        coef, intercept = constants.boundary.lines
        only_a_vote = jnp.isinf(intercept) & ~_reaches(edges, per_spread)
        lines = linear.Lines(
            coef, jnp.where(only_a_vote, jnp.sign(intercept) * _least(queries), intercept)
        )
        lead = _relative(linear.signed_distance(lines, queries.Z), edges, per_spread)
        cap = _cap(edges, per_spread, _least(queries))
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
        return jnp.where(nearest < FAR, weight * nearest, weight)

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
        return model, _per_spread(learner, model, self.metric)

    def term(self, learner: Any, constants: Any, queries: Queries) -> Float[Array, "K n"]:
        model, per_spread = constants
        scores = learner.scores(model, queries.Z)
        cap = FAR if queries.edges is None else _cap(queries.edges, per_spread, _LEAST_WEIGHT)
        return ballot(choose(scores), cap, len(scores))


def _least(queries: Queries) -> float:
    return _LEAST_WEIGHT if queries.Z.dtype == jnp.float64 else _LEAST_IN_FLOAT32


def _per_spread(learner: HasBoundary, model: Model, metric: str) -> Float[Array, " d"] | None:
    if metric != "mahalanobis":
        return None
    spread = cast(HasSpread, learner).spread(model)
    # An ignored feature's edge is out of reach. If all are ignored, the weight is 0.
    return jnp.where(spread > 0, 1 / spread, FAR * (greatest(spread) > 0))


def _reaches(edges: Edges, per_spread: Array | None) -> Bool[Array, ""]:
    """Whether any edge caps the member's weight."""
    if per_spread is None:
        return ~every(~edges.has_edge)
    return ~every(~edges.has_edge | (per_spread >= far(per_spread)))


def _cap(edges: Edges, per_spread: Array | None, plus: float) -> Float[Array, " n"]:
    """``plus`` and the distance to the edge, in the units of ``_relative``."""
    if per_spread is None:
        return jnp.where(_reaches(edges, None), jnp.sign(edges.per_nearest), far(edges.gaps)) + plus
    return edges.nearest(per_spread, plus)


def _relative(distance: Array, edges: Edges, per_spread: Array | None) -> Float[Array, " n"]:
    """Where all members are equally far from the edge, that distance is the unit.

    Those that it caps then weigh exactly 1, so that rounding cannot break a tie between them.
    """
    if per_spread is None:
        return distance * jnp.where(edges.per_nearest > 0, edges.per_nearest, 1.0)
    return distance


def _weigh(
    learner: HasBoundary, member: _Member, queries: Queries
) -> tuple[Int[Array, " n"], Float[Array, " n"]]:
    """The member's choice at each row, and D_b up to a factor that all members share."""
    choice, to_boundary = learner.distance(member.boundary, queries.Z)
    if queries.edges is None:
        return choice, jnp.where(to_boundary < jnp.inf, to_boundary, 0.0)
    measure = queries.edges, member.per_spread
    to_boundary = jnp.where((to_boundary < jnp.inf) | _reaches(*measure), to_boundary, 0.0)
    return choice, smaller(_relative(to_boundary, *measure), _cap(*measure, 0))
