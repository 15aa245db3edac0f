"""Linear classifiers: their scores, and the exact distance to their boundary.

The region of the chosen class c is an intersection of half-spaces, so the distance to its boundary
is the least (score_c − score_k) / ‖w_c − w_k‖, where ‖·‖ is the dual norm of the metric.
"""

from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxbag.numerics.arithmetic import (
    FEW_CLASSES,
    between_classes,
    greatest,
    least,
    product,
    reciprocal,
    slices,
    total,
)
from jaxbag.numerics.classes import TIE, choose

_APART_IN_FLOAT32, _CANCELLATION_IN_FLOAT32 = 30, 1000


class Lines(NamedTuple):
    """score_k(z) = coef_k · z + intercept_k. Only differences between classes matter."""

    coef: Float[Array, "K d"]
    intercept: Float[Array, " K"]
    """−∞ for a class that is never chosen."""


class Boundary(NamedTuple):
    """Lines with what turns differences of scores into distances."""

    lines: Lines
    per_norm: Float[Array, "K K"]
    """1 / ‖w_k − w_l‖, and 0 where classes k and l have no boundary between them."""


def scores(lines: Lines, Z: Float[Array, "d n"]) -> Float[Array, "K n"]:
    """Each class's score at each row. Of two classes, ``coef[0]`` is taken as 0."""
    if len(lines.coef) > 2:
        return product(lines.coef, Z, lines.intercept[:, None])
    second = product(lines.coef[1:], Z, lines.intercept[1])[0]
    return jnp.stack([jnp.full_like(second, lines.intercept[0]), second])


def dual_norms(coef: Float[Array, "K d"], metric: str) -> Float[Array, "K K"]:
    """‖w_k − w_l‖ for ``"manhattan"`` (the largest entry) or ``"euclidean"``."""
    if metric == "manhattan":
        return between_classes(lambda w: greatest(jnp.abs(w), axis=1), coef)
    return between_classes(lambda w: jnp.sqrt(total(w**2, axis=1)), coef)


def boundary(lines: Lines, norms: Float[Array, "K K"]) -> Boundary:
    """What ``distance`` needs, computed once a member."""
    per_norm = reciprocal(norms)
    if len(norms) > 2:
        return Boundary(lines, per_norm)
    # Two classes: scale the one line so that its value is the signed distance. The first
    # class's score becomes the distance within which they tie.
    scale, margin = per_norm[0, 1], lines.intercept[1] - lines.intercept[0]
    offset = jnp.where(scale > 0, margin * scale, jnp.where(margin > TIE, jnp.inf, -jnp.inf))
    return Boundary(Lines(lines.coef * scale, jnp.stack([TIE * scale, offset])), per_norm)


def distance(
    boundary: Boundary, Z: Float[Array, "d n"]
) -> tuple[Int[Array, " n"], Float[Array, " n"]]:
    """The class chosen at each row, and how far the nearest other class is: ∞ if there is none."""
    values = scores(boundary.lines, Z)
    if len(values) == 2:
        return choose(values, tie=0.0), jnp.abs(slices(values)[1])
    choice = choose(values)
    gaps = jnp.abs(greatest(values) - values)
    if len(values) > FEW_CLASSES:
        per_norm = boundary.per_norm.at[:, choice].get(mode="promise_in_bounds")
    else:
        per_norm = jnp.zeros_like(values)
        for k, from_k in enumerate(slices(boundary.per_norm)):
            per_norm = jnp.where(choice == k, from_k[:, None], per_norm)
    return choice, least(jnp.where(per_norm > 0, gaps * per_norm, jnp.inf))


def signed_distance(lines: Lines, Z: Float[Array, "d n"]) -> Float[Array, " n"]:
    """For a two-class ``Boundary``'s lines: how far each row lies on the second's side of a tie."""
    coef, (tie, offset) = lines.coef, slices(lines.intercept)
    return product(coef[1:], Z, offset - tie)[0]


class LinearLearner:
    """A learner whose models have ``lines``, each feature's pooled ``spread``, and for each pair of
    classes ``norms``: √(w′Sw), or 0 if they have no boundary."""

    metrics: ClassVar[tuple[str, ...]] = ("mahalanobis", "manhattan", "euclidean")

    def scores(self, model: Any, Z: Float[Array, "d n"]) -> Float[Array, "K n"]:
        return scores(model.lines, Z)

    def allows_float32(self, model: Any) -> Array:
        # A third class Δ away puts Δ²/2 into the scores of two that may be close.
        near = (model.norms.max() < _APART_IN_FLOAT32) | (len(model.counts) == 2)
        # Along a thin direction, a score is a small difference of large terms.
        terms = total(jnp.abs(model.lines.coef) * model.spread, axis=1).max()
        return near & (terms < _CANCELLATION_IN_FLOAT32 * jnp.maximum(model.norms.max(), 1))

    def lines(self, model: Any) -> Lines:
        return model.lines

    def boundary(self, model: Any, metric: str) -> Boundary:
        norms = model.norms
        if metric != "mahalanobis":
            norms = jnp.where(norms > 0, dual_norms(model.lines.coef, metric), 0.0)
        return boundary(model.lines, norms)

    def distance(
        self, boundary: Boundary, Z: Float[Array, "d n"]
    ) -> tuple[Int[Array, " n"], Float[Array, " n"]]:
        return distance(boundary, Z)

    def spread(self, model: Any) -> Float[Array, " d"]:
        return model.spread
