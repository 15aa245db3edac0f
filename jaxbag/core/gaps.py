"""Each row's smallest gap to the domain's edge, when each member has its own units."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_batching import custom_vmap
from jaxtyping import Array, Bool, Float

from jaxbag.core.arithmetic import SHORT_AXIS, slices, smaller, stored
from jaxbag.core.tiles import anywhere, even_tiles

ABREAST = 8
"""The rows in one register. A multiple of this is classified without a copy."""
_CPU_PASS, _GPU_PASS = 50, 16
"""So many gaps are compared in one pass over the rows. A reduction over all features is slower on
a CPU, and a GPU's autotuner can take minutes over it."""


class _Rows(NamedTuple):
    gaps: Float[Array, "d n"]
    inside: Bool[Array, " n"]


def smallest(
    gaps: Float[Array, "d n"], inside: Bool[Array, " n"], units: Float[Array, " d"], plus: float
) -> Float[Array, " n"]:
    """``plus`` and the least of gaps times units. A row that is not ``inside`` has a gap of 0."""
    if len(units) <= SHORT_AXIS:
        return _least_product(gaps, units, plus)
    return plus + _nearest(_Rows(gaps, inside), units)


@custom_vmap
def _nearest(rows: _Rows, units: Float[Array, " d"]) -> Float[Array, " n"]:
    return _nearest_for_each(rows, units[None])[0]


@_nearest.def_vmap
def _nearest_of_batch(size: int, batched: Any, rows: _Rows, units: Array) -> tuple[Array, bool]:
    if not any(batched[0]):
        return _nearest_for_each(rows, units), True
    axes = jax.tree.map(lambda mapped: 0 if mapped else None, tuple(batched))
    return jax.vmap(_nearest.fun, axes)(rows, units), True


def _nearest_for_each(rows: _Rows, units: Float[Array, "B d"]) -> Float[Array, "B n"]:
    return lax.platform_dependent(
        cpu=lambda: _nearest_in_passes(rows, units, _CPU_PASS, ABREAST),
        default=lambda: _nearest_in_passes(rows, units, _GPU_PASS, len(rows.inside)),
    )


def _nearest_in_passes(rows: _Rows, units: Array, largest: int, abreast: int) -> Array:
    """All members in turn take a few rows abreast, whose gaps are then read from memory once."""
    (d, n), B = rows.gaps.shape, len(units)
    n_tiles, size = even_tiles(d, largest)

    def in_pass(gaps: Array, tile: Array | int) -> Array:
        # The last tile may overlap the one before it, which does a minimum no harm.
        some, scales = (
            lax.dynamic_slice_in_dim(a, tile * size, size, allow_negative_indices=False)
            for a in (gaps.reshape(d, -1, 1, abreast), units.T[..., None])
        )
        return _least_product(some, scales)

    def measure() -> Array:
        gaps = stored(jnp.pad(rows.gaps, [(0, 0), (0, -n % abreast)]))
        if n_tiles == 1:
            nearest = stored(in_pass(gaps, 0))
        else:
            start = jnp.full((gaps.shape[1] // abreast, B, abreast), jnp.inf, units.dtype)
            nearest = lax.fori_loop(0, n_tiles, lambda i, a: smaller(a, in_pass(gaps, i)), start)
        return nearest.swapaxes(0, 1).reshape(B, -1)[:, :n]

    # With many features, often no row is inside the box, and there is nothing to compare.
    return lax.cond(anywhere(rows.inside), measure, lambda: jnp.zeros((B, n), units.dtype))


def _least_product(gaps: Float[Array, "d ..."], units: Array, plus: float = 0) -> Array:
    # Added to each product, it costs no instruction of its own.
    terms = (gap * unit + plus for gap, unit in zip(slices(gaps), slices(units), strict=True))
    return functools.reduce(smaller, terms)
