"""SplitMix64, used as a counter-based generator.

Output i of the stream with key k is mix(k + (i + 1)·γ), so any draw can be computed without the
ones before it, and it is the same on every device and JAX release. From Steele, Lea and Flood,
"Fast splittable pseudorandom number generators" (2014), with Stafford's "Mix13" finaliser.
"""

from enum import IntEnum
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Int, UInt64

_GAMMA = np.uint64(0x9E3779B97F4A7C15)
_MULTIPLIERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB), np.uint64(1)
_SHIFTS, _SPAN = (30, 27, 31), 2**64
ROUNDS = 48
"""Each round about halves what is left of the starting order."""
_ROUNDS_A_PASS = 4


class Stream(IntEnum):
    """What each output of a seed is the key to."""

    RESAMPLES = 0
    SIMULATED_ROWS = 1
    TRAINING_SUBSETS = 2
    FOLDS = 3


def bits(key: ArrayLike, position: ArrayLike) -> UInt64[Array, "..."]:
    """The output at ``position`` of the stream ``key``. It also serves as a substream's key."""
    state = jnp.asarray(key, jnp.uint64) + (jnp.asarray(position, jnp.uint64) + 1) * _GAMMA
    return _mix(state)


def _mix(state: Any) -> Any:
    for shift, multiplier in zip(_SHIFTS, _MULTIPLIERS, strict=True):
        state = (state ^ (state >> shift)) * multiplier
    return state


def skipping(seed: int, count: int) -> int:
    """The seed whose output 0 is the key to that of ``seed``, less its first ``count`` outputs."""
    gamma = int(_GAMMA)
    state = int(_mix(np.array([(seed + gamma) % _SPAN], np.uint64))[0]) + count * gamma
    for shift, multiplier in zip(_SHIFTS[::-1], _MULTIPLIERS[::-1], strict=True):
        state = state * pow(int(multiplier), -1, _SPAN) % _SPAN
        state ^= (state >> shift) ^ (state >> 2 * shift)
    return (state - gamma) % _SPAN


def below(random: UInt64[Array, "..."], n: ArrayLike) -> Int[Array, "..."]:
    """⌊random · n / 2⁶⁴⌋: uniform on 0 … n − 1 to within n / 2⁶⁴, for n below 2³¹."""
    bound = jnp.asarray(n, jnp.uint64)
    high, low = (random >> 32) * bound, (random & 0xFFFFFFFF) * bound
    return ((high + (low >> 32)) >> 32).astype(jnp.int32)


def fraction(random: UInt64[Array, "..."]) -> Float[Array, "..."]:
    """Uniform between 0 and 1, and never either."""
    return ((random >> 12).astype(float) + 0.5) * 2.0**-52


def shuffled(key: UInt64[Array, "..."], position: ArrayLike, n: ArrayLike) -> Int[Array, "..."]:
    """The entry at ``position``, which is below n, in the key's permutation of 0 … n − 1.

    This is the swap-or-not shuffle of Hoang, Morris and Rogaway, "An enciphering scheme based on a
    card shuffle" (2012). Each round pairs x with pivot − x modulo n, and a coin decides whether
    they change places. So m draws without replacement take time in proportion to m, and no sort.
    """
    size = jnp.asarray(n, jnp.int32)

    def swap_or_not(step: Array, x: Array) -> Array:
        round_key = bits(key, step)
        partner = below(round_key, size) - x
        partner = jnp.where(partner < 0, partner + size, partner)
        heads = bits(round_key, jnp.maximum(x, partner)) >> 63
        return jnp.where(heads == 1, partner, x)

    shape = jnp.broadcast_shapes(key.shape, jnp.shape(position), size.shape)
    start = jnp.broadcast_to(jnp.asarray(position, jnp.int32), shape)
    return lax.fori_loop(0, ROUNDS, swap_or_not, start, unroll=_ROUNDS_A_PASS)
