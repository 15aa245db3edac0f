"""The weight of a member at a row z, the chapter's E7.

    D_b(z) = min(distance to member b's boundary, distance to the edge of the domain)

The learner knows the first distance, and ``Queries`` brings the second in the features' own units.
"""

from typing import Any, NamedTuple, cast

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxbag.core.domain import FAR, Edges, Queries, far
from jaxbag.core.linear import Lines, signed_distance
from jaxbag.core.protocols import HasBoundary, HasSpread, Model
from jaxbag.numerics.arithmetic import every, greatest, larger, smaller


class Member(NamedTuple):
    """What the weight needs of a model."""

    boundary: Any
    per_spread: Float[Array, " d"] | None
    """What turns each feature's distance to the edge into a Mahalanobis distance."""
    counts: Float[Array, " K"]
    """Kept for its length, the number of classes."""


def choice_and_weight(
    learner: HasBoundary, member: Member, queries: Queries
) -> tuple[Int[Array, " n"], Float[Array, " n"]]:
    """The member's choice at each row, and D_b up to a factor that all members share."""
    choice, to_boundary = learner.distance(member.boundary, queries.Z)
    if queries.edges is None:
        return choice, jnp.where(to_boundary < jnp.inf, to_boundary, 0.0)
    edges, per_spread = queries.edges, member.per_spread
    to_boundary = jnp.where((to_boundary < jnp.inf) | _is_capped(edges, per_spread), to_boundary, 0)
    to_boundary = _relative(to_boundary, edges, per_spread)
    return choice, smaller(to_boundary, to_edge(edges, per_spread, plus=0))


def signed_weight(member: Member, Z: Array, edges: Edges, least: float) -> Float[Array, " n"]:
    """D_b(z) c_b(z) for a linear member of two classes, of which each weighs at least ``least``.

    It is the signed distance to the boundary, held within that to the edge. So it takes little
    over half the time of ``choice_and_weight``.
    """
    (coef, intercept), per_spread = member.boundary.lines, member.per_spread
    only_a_vote = jnp.isinf(intercept) & ~_is_capped(edges, per_spread)
    lines = Lines(coef, jnp.where(only_a_vote, jnp.sign(intercept) * least, intercept))
    to_boundary = _relative(signed_distance(lines, Z), edges, per_spread)
    cap = to_edge(edges, per_spread, plus=least)
    return larger(smaller(to_boundary, cap), -cap)


def per_spread_of(learner: HasBoundary, model: Model, metric: str) -> Float[Array, " d"] | None:
    """1 over each feature's pooled standard deviation, if the metric needs it."""
    if metric != "mahalanobis":
        return None
    spread = cast(HasSpread, learner).spread(model)
    # An ignored feature's edge is out of reach. If all are ignored, the weight is 0.
    return jnp.where(spread > 0, 1 / spread, FAR * (greatest(spread) > 0))


def _is_capped(edges: Edges, per_spread: Array | None) -> Bool[Array, ""]:
    """Whether any edge caps the member's weight."""
    if per_spread is None:
        return ~every(~edges.has_edge)
    return ~every(~edges.has_edge | (per_spread >= far(per_spread)))


def to_edge(edges: Edges, per_spread: Array | None, plus: float) -> Float[Array, " n"]:
    """The distance to the edge, in the units of ``_relative``, with ``plus`` added."""
    if per_spread is None:
        return (
            jnp.where(_is_capped(edges, None), jnp.sign(edges.per_nearest), far(edges.distances))
            + plus
        )
    return edges.nearest(per_spread, plus)


def _relative(distance: Array, edges: Edges, per_spread: Array | None) -> Float[Array, " n"]:
    """The distance as a multiple of the row's to the edge, unless each member has its own units.

    Those that it caps then weigh exactly 1, so that rounding cannot break a tie between them.
    """
    if per_spread is None:
        return distance * jnp.where(edges.per_nearest > 0, edges.per_nearest, 1.0)
    return distance
