"""SplitMix64, used as a counter-based generator.

Output i of the stream with key k is mix(k + (i + 1)·γ), so any draw can be computed without the
ones before it, and it is the same on every device and JAX release. From Steele, Lea and Flood,
"Fast splittable pseudorandom number generators" (2014), with Stafford's "Mix13" finaliser.
"""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int, UInt64

_GAMMA = np.uint64(0x9E3779B97F4A7C15)
_MULTIPLIERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


def bits(key: ArrayLike, position: ArrayLike) -> UInt64[Array, "..."]:
    """The output at ``position`` of the stream ``key``. It also serves as a substream's key."""
    state = jnp.asarray(key, jnp.uint64) + (jnp.asarray(position, jnp.uint64) + 1) * _GAMMA
    state = (state ^ (state >> 30)) * _MULTIPLIERS[0]
    state = (state ^ (state >> 27)) * _MULTIPLIERS[1]
    return state ^ (state >> 31)


def below(random: UInt64[Array, "..."], n: ArrayLike) -> Int[Array, "..."]:
    """⌊random · n / 2⁶⁴⌋: uniform on 0 … n − 1 to within n / 2⁶⁴, for n below 2³¹."""
    bound = jnp.asarray(n, jnp.uint64)
    high, low = (random >> 32) * bound, (random & 0xFFFFFFFF) * bound
    return ((high + (low >> 32)) >> 32).astype(jnp.int32)


def fraction(random: UInt64[Array, "..."]) -> Float[Array, "..."]:
    """Uniform between 0 and 1, and never either."""
    return ((random >> 12).astype(float) + 0.5) * 2.0**-52
