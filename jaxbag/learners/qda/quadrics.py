"""The exact distance to QDA's boundary: the least distance to a quadric between two classes.

In units of the metric, and on the axes of the pair's quadric, a step δ changes the margin f of the
chosen class to f + 2 g′δ + Σ λ_i δ_i². ``secular.nearest_zero`` finds the shortest that ends it.
"""

import operator
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from jaxbag.core.protocols import QueryCosts
from jaxbag.learners.qda import secular
from jaxbag.learners.qda.model import QDAModel, coordinates, images, scores
from jaxbag.numerics import linalg
from jaxbag.numerics.arithmetic import (
    barrier,
    greatest,
    indicators,
    packed,
    product,
    reciprocal,
    slices,
    sum_over,
)
from jaxbag.numerics.classes import choose
from jaxbag.numerics.tiles import anywhere, gather, tiled

SAME = 1e-10
"""Covariances that differ by this share coincide, and so do means that differ by so many units."""
STRAIGHT = 1e-14
"""A curvature of this share of the classes' own is rounding."""
MOST_UNLIKE = 1e6
"""Euclidean curvatures differ by the square of the features' units, so these may by this much."""
_PAIRS_AT_ONCE = 2**16


class Quadrics(NamedTuple):
    """For each of the P pairs c < k, that of score_c − score_k."""

    model: QDAModel
    slopes: Float[Array, "K r r"]
    """Map a point less a class's centre to half the downward gradient of its score."""
    axes: Float[Array, "P r r"]
    """In columns. One along which nothing changes is 0, so that rounding makes no boundary."""
    curvatures: Float[Array, "P r"]
    """In ascending order."""


def costs(n_classes: int, r: int) -> QueryCosts:
    pairs = n_classes * (n_classes - 1) // 2
    a_row, boundary = n_classes * (r + 2) + 2 * r, (pairs + n_classes) * (r + 1) * r
    return QueryCosts(a_row, boundary, loops=True, costly=True)


def between_classes(model: QDAModel, metric: str) -> Quadrics:
    """The part of the distance that does not depend on the rows."""
    (K, r), projection = model.centres.shape, model.projection
    if metric == "mahalanobis":
        steps = model.factors @ model.axes @ _root(model.pooled)
    else:
        steps = model.factors @ _root(
            jnp.eye(r) if projection is None else projection @ projection.T
        )
    # A floor's curvature is alike in all classes, and so large that it would drown the others.
    curved = jnp.where(model.fixed[:, None], 0.0, steps)
    halves, slopes = curved.mT @ curved / 2, steps.mT @ model.factors / 2
    steepest = (steps**2).sum(1).max(1) / 2

    def of_pair(pair: Int[Array, " 2"]) -> tuple[Array, Array]:
        first, second = slices(gather(halves, pair))
        axes, curvatures = linalg.eigen(second - first)
        size = jnp.maximum(first.max(), second.max())
        straight = jnp.abs(curvatures) <= STRAIGHT * size
        straight |= jnp.abs(curvatures).max() <= SAME * size
        gradient = slopes[pair[1]] @ (model.centres[pair[0]] - model.centres[pair[1]])
        level = straight & (
            jnp.abs(gradient @ axes) <= SAME * jnp.sqrt(gather(steepest, pair).max())
        )
        return jnp.where(level, 0.0, axes), jnp.where(straight, 0.0, curvatures)

    pairs = jnp.transpose(jnp.array(jnp.triu_indices(K, 1)))
    quadrics = tiled(jax.vmap(of_pair), pairs, _PAIRS_AT_ONCE // r**2)
    return Quadrics(model, slopes, *quadrics)


def distance(
    quadrics: Quadrics, Z: Float[Array, "d n"]
) -> tuple[Int[Array, " n"], Float[Array, " n"]]:
    """The class chosen at each row, and how far the nearest other class is: ∞ if there is none."""
    model = quadrics.model
    points = coordinates(model, Z)
    values = barrier(scores(model, points))
    choice = barrier(choose(values))
    measure = _nearest_rival if len(values) > 2 else _only_rival
    return choice, measure(quadrics, points, values, choice)


def _only_rival(
    quadrics: Quadrics, points: Float[Array, "r n"], values: Float[Array, "2 n"], choice: Array
) -> Float[Array, " n"]:
    maps, centres = quadrics.axes[0].T @ quadrics.slopes, quadrics.model.centres
    slopes = product(maps[1] - maps[0], points)
    slopes -= (maps[1] @ centres[1] - maps[0] @ centres[0])[:, None]
    margin = jnp.abs(values[1] - values[0])
    return secular.nearest_zero(margin, slopes**2, quadrics.curvatures.T, 1.0 - 2 * choice)


def _nearest_rival(
    quadrics: Quadrics, points: Float[Array, "r n"], values: Float[Array, "K n"], choice: Array
) -> Float[Array, " n"]:
    """Rivals are solved some at a time, while a bound says that they could be the nearest."""
    (K, n), chosen = values.shape, indicators(choice, len(values))
    downward, at_centres = images(quadrics.slopes, quadrics.model.centres, points)
    own_downward = sum_over(
        lambda a, b, own: jnp.where(own, a - b, 0.0), downward, at_centres, chosen[:, None]
    )
    slopes = sum_over(
        lambda a, b, own: (a - b - own) ** 2, downward, at_centres, own_downward[None], axis=1
    )
    leads, rivals = jnp.abs(greatest(values) - values), jnp.arange(K)[:, None]
    pairs = _pair(rivals, choice, K)
    lowest, highest = (gather(quadrics.curvatures[:, end], pairs) for end in (0, -1))
    bounds = secular.lower_bound(leads, slopes, jnp.where(rivals < choice, -highest, lowest))
    bounds = jnp.where(chosen | (leads == jnp.inf), jnp.inf, bounds)

    at_once = -(-n // 2)

    def solve(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        nearest, bounds, wanted = state
        tasks, counts = packed(wanted.ravel(), at_once)
        real, (rival, row) = tasks < K * n, jnp.divmod(tasks % (K * n), n)
        own = gather(choice, row)
        pair, gradient = _pair(rival, own, K), gather(downward, (rival, slice(None), row))
        gradient -= gather(at_centres[..., 0], rival) + gather(own_downward.T, row)
        gradient = sum_over(operator.mul, gather(quadrics.axes, pair), gradient[..., None], axis=1)
        found = secular.nearest_zero(
            jnp.where(real, gather(leads, (rival, row)), jnp.inf),
            gradient.T**2,
            gather(quadrics.curvatures, pair).T,
            jnp.where(rival < own, -1.0, 1.0),
        )
        nearest = nearest.at[row].min(found, mode="promise_in_bounds")
        solved = wanted & (counts.reshape(K, n) <= at_once)
        bounds, left = jnp.where(solved, jnp.inf, bounds), wanted & ~solved
        return nearest, bounds, jnp.where(left.any(), left, bounds < nearest)

    likeliest = indicators(choose(-bounds, tie=0.0), K) & (bounds < jnp.inf)
    start = jnp.full(n, jnp.inf), bounds, likeliest
    return lax.while_loop(lambda state: anywhere(state[2]), solve, start)[0]


def _pair(a: Array, b: Array, n_classes: int) -> Array:
    """The place of two classes among the pairs. That of a class and itself is of no use."""
    first, second = jnp.minimum(a, b), jnp.maximum(a, b)
    return jnp.maximum(first * (2 * n_classes - first - 3) // 2 + second - 1, 0)


def _root(covariance: Float[Array, "r r"]) -> Float[Array, "r r"]:
    """A matrix R with R R′ equal to it. It maps a step of length 1 in the metric to coordinates."""
    units = jnp.sqrt(covariance.diagonal())
    vectors, values = linalg.eigen(covariance * reciprocal(units) * reciprocal(units)[:, None])
    return units[:, None] * vectors * jnp.sqrt(jnp.maximum(values, 0))
