"""A random permutation of which any one entry can be computed without the others.

This is the swap-or-not shuffle of Hoang, Morris and Rogaway, "An enciphering scheme based on a card
shuffle" (2012). Each round pairs x with pivot − x modulo n, and a coin decides whether the pair
changes places. So m draws without replacement cost time in proportion to m, and need no sort.
"""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Int, UInt64

from jaxbag.core import splitmix

ROUNDS = 48
"""Each round about halves what is left of the starting order."""
_ROUNDS_A_PASS = 4


def shuffled(key: UInt64[Array, "..."], position: ArrayLike, n: ArrayLike) -> Int[Array, "..."]:
    """The entry at ``position``, which is below n, in the key's permutation of 0 … n − 1."""
    size = jnp.asarray(n, jnp.int32)

    def swap_or_not(step: Array, x: Array) -> Array:
        round_key = splitmix.bits(key, step)
        partner = splitmix.below(round_key, size) - x
        partner = jnp.where(partner < 0, partner + size, partner)
        heads = splitmix.bits(round_key, jnp.maximum(x, partner)) >> 63
        return jnp.where(heads == 1, partner, x)

    shape = jnp.broadcast_shapes(key.shape, jnp.shape(position), size.shape)
    start = jnp.broadcast_to(jnp.asarray(position, jnp.int32), shape)
    return lax.fori_loop(0, ROUNDS, swap_or_not, start, unroll=_ROUNDS_A_PASS)
