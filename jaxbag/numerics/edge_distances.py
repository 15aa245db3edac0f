"""Each row's smallest distance to the domain's edge, when each member has its own units."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_batching import custom_vmap
from jaxtyping import Array, Bool, Float

from jaxbag.numerics.arithmetic import SHORT_AXIS, barrier, slices, smaller
from jaxbag.numerics.tiles import anywhere, even_tiles

ABREAST = 8
"""The rows in one register. A multiple of this is classified without a copy."""
_CPU_PASS, _GPU_PASS = 50, 16
"""So many features are compared in one pass over the rows. A reduction over all is slower on
a CPU, and a GPU's autotuner can take minutes over it."""


class _EdgeDistances(NamedTuple):
    distances: Float[Array, "d n"]
    inside: Bool[Array, " n"]


def smallest(
    distances: Float[Array, "d n"],
    inside: Bool[Array, " n"],
    units: Float[Array, " d"],
    plus: float,
) -> Float[Array, " n"]:
    """``plus`` and the least of distances times units, which is 0 for a row not ``inside``."""
    if len(units) <= SHORT_AXIS:
        return _least_product(distances, units, plus)
    return plus + _nearest(_EdgeDistances(distances, inside), units)


@custom_vmap
def _nearest(rows: _EdgeDistances, units: Float[Array, " d"]) -> Float[Array, " n"]:
    return _nearest_for_each(rows, units[None])[0]


@_nearest.def_vmap
def _nearest_of_batch(
    size: int, batched: Any, rows: _EdgeDistances, units: Array
) -> tuple[Array, bool]:
    if not any(batched[0]):
        return _nearest_for_each(rows, units), True
    axes = jax.tree.map(lambda mapped: 0 if mapped else None, tuple(batched))
    return jax.vmap(_nearest.fun, axes)(rows, units), True


def _nearest_for_each(rows: _EdgeDistances, units: Float[Array, "B d"]) -> Float[Array, "B n"]:
    return lax.platform_dependent(
        cpu=lambda: _nearest_in_passes(rows, units, _CPU_PASS, ABREAST),
        default=lambda: _nearest_in_passes(rows, units, _GPU_PASS, len(rows.inside)),
    )


def _nearest_in_passes(rows: _EdgeDistances, units: Array, largest: int, abreast: int) -> Array:
    """All members in turn take a few rows abreast, which are then read from memory once."""
    (d, n), B = rows.distances.shape, len(units)
    n_tiles, size = even_tiles(d, largest)

    def in_pass(distances: Array, tile: Array | int) -> Array:
        # The last tile may overlap the one before it, which does a minimum no harm.
        some, scales = (
            lax.dynamic_slice_in_dim(a, tile * size, size, allow_negative_indices=False)
            for a in (distances.reshape(d, -1, 1, abreast), units.T[..., None])
        )
        return _least_product(some, scales)

    def measure() -> Array:
        distances = barrier(jnp.pad(rows.distances, [(0, 0), (0, -n % abreast)]))
        if n_tiles == 1:
            nearest = barrier(in_pass(distances, 0))
        else:
            start = jnp.full((distances.shape[1] // abreast, B, abreast), jnp.inf, units.dtype)
            nearest = lax.fori_loop(
                0, n_tiles, lambda i, a: smaller(a, in_pass(distances, i)), start
            )
        return nearest.swapaxes(0, 1).reshape(B, -1)[:, :n]

    # With many features, often no row is inside the box, and there is nothing to compare.
    return lax.cond(anywhere(rows.inside), measure, lambda: jnp.zeros((B, n), units.dtype))


def _least_product(distances: Float[Array, "d ..."], units: Array, plus: float = 0) -> Array:
    # Added to each product, it costs no instruction of its own.
    terms = (one * unit + plus for one, unit in zip(slices(distances), slices(units), strict=True))
    return functools.reduce(smaller, terms)
