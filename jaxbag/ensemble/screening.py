"""Adding up costly terms only at the rows where they can still change the answer.

Members come in a few parts. A cheap ceiling on each part's terms is known beforehand, so after each
part some rows are settled, whatever the others add. The rest are packed into tiles for the next.
"""

from collections.abc import Callable

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

from jaxbag.core.domain import Queries
from jaxbag.ensemble.summing import Part
from jaxbag.numerics.arithmetic import entry, greatest, indicators, packed, total
from jaxbag.numerics.classes import choose
from jaxbag.numerics.tiles import gather, most_anywhere, round_up

_PARTS = 5
FEWEST_ROWS = 256
"""With fewer, the tiles would be too small to gain anything."""
_TILES = 8
_SAFELY = 1 + 1e-9

Sums = Float[Array, "K n"]
OfPart = Callable[[Queries, Part], Sums]


def screened(
    terms: OfPart, ceilings: OfPart, is_exact: Callable[[Sums], Array], queries: Queries, rank: bool
) -> Sums:
    """Sums with the same shares as those of all terms or, with ``rank``, the same leader."""
    n = queries.Z.shape[1]
    size = round_up(n, 16 * _TILES) // _TILES
    by_part = lax.map(lambda part: ceilings(queries, Part(part, _PARTS)), jnp.arange(_PARTS))
    to_come = jnp.tensordot(jnp.triu(jnp.ones((_PARTS + 1, _PARTS))), by_part, 1)
    needed = ~is_exact(to_come[0]) & (total((to_come[0] > 0).astype(int)) > 1)

    def add_part(part: Array, state: tuple[Sums, Sums, Array]) -> tuple[Sums, Sums, Array]:
        known, most, unsettled = state
        rows, counts = packed(unsettled, size * _TILES)

        def fill(tile: Array, sums: Sums) -> Sums:
            some = lax.dynamic_slice_in_dim(rows, tile * size, size).clip(max=n - 1)
            own = terms(queries.take(some), Part(part, _PARTS, gather(known, (..., some))))
            return lax.dynamic_update_slice_in_dim(sums, own, tile * size, 1)

        start = jnp.zeros((len(known), size * _TILES))
        sums = lax.fori_loop(0, -(-most_anywhere(counts) // size), fill, start)
        known = jnp.where(unsettled, gather(sums, (..., jnp.maximum(counts - 1, 0))), known)
        most = jnp.where(unsettled, known + entry(to_come, part + 1), most)
        return known, most, unsettled & _is_open(known, most) if rank else unsettled

    return lax.fori_loop(0, _PARTS, add_part, (jnp.zeros_like(to_come[0]), to_come[0], needed))[1]


def _is_open(known: Sums, most: Sums) -> Bool[Array, " n"]:
    """Whether another class could yet overtake the one with the best prospects."""
    leader = indicators(choose(most, tie=0.0), len(most))
    return total(jnp.where(leader, known, 0.0)) <= _SAFELY * greatest(jnp.where(leader, 0.0, most))
