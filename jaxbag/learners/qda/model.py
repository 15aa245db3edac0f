"""A fitted QDA. It works in r coordinates: the features, or fewer where they outnumber the rows."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxbag.numerics.arithmetic import SHORT_AXIS, inner, product, slices, smaller, sum_over, total
from jaxbag.numerics.tiles import gather

_FURTHEST = 1e300
"""A squared distance is cut off here, so that no difference of scores is ∞ − ∞."""


class QDAModel(NamedTuple):
    """One fitted QDA, relative to the sample's origin."""

    features: Int[Array, " f"] | None
    """The subset that it saw. None is all."""
    projection: Float[Array, "r f"] | None
    """From those to coordinates. None is the identity."""
    factors: Float[Array, "K r r"]
    """Each A_k, where A_k′ A_k = Σ_k⁻¹."""
    centres: Float[Array, "K r"]
    offsets: Float[Array, " K"]
    """Each class's score at its centre, and −∞ for one that is never chosen."""
    pooled: Float[Array, "r r"]
    """S, after shrinkage, in the basis of ``axes``."""
    axes: Float[Array, "r r"]
    """In columns, the steps that are the units of ``pooled``."""
    fixed: Bool[Array, " r"]
    """The rows of the factors along which no class has spread, and which are alike in all."""
    counts: Float[Array, " K"]
    means: Float[Array, "K f"]
    spread: Float[Array, " d"]
    singular: Bool[Array, " K"]
    status: Int[Array, ""]


def coordinates(model: QDAModel, Z: Float[Array, "d n"]) -> Float[Array, "r n"]:
    Z = Z if model.features is None else gather(Z, model.features)
    return Z if model.projection is None else product(model.projection, Z)


def images(
    maps: Float[Array, "K r r"], centres: Float[Array, "K r"], points: Float[Array, "r n"]
) -> tuple[Float[Array, "K r n"], Float[Array, "K r 1"]]:
    """Each class's map of the points, and of its centre."""
    K, r = centres.shape
    of_points = product(maps.reshape(K * r, r), points).reshape(K, r, -1)
    return of_points, total(maps * centres[:, None], 2)[..., None]


def scores(model: QDAModel, points: Float[Array, "r n"]) -> Float[Array, "K n"]:
    if len(points) <= SHORT_AXIS and len(model.offsets) <= SHORT_AXIS:
        # Class by class and feature by feature, it all fuses into one pass over the rows.
        def length(factor: Array, centre: Array) -> Array:
            gaps = [x - c for x, c in zip(slices(points), slices(centre), strict=True)]
            whitened = [inner(slices(row), gaps) for row in slices(factor)]
            return inner(whitened, whitened)

        squares = jnp.stack(list(map(length, slices(model.factors), slices(model.centres))))
    else:
        squares = sum_over(
            lambda image, centre: (image - centre) ** 2,
            *images(model.factors, model.centres, points),
            axis=1,
        )
    return (
        model.offsets[:, None]
        - smaller(squares, min(_FURTHEST, float(jnp.finfo(squares.dtype).max) / 8)) / 2
    )
