"""Bootstrap resamples, addressed by (seed, repetition, member, position).

No draw depends on how many others are made, so more repetitions, members or rows extend a run and
leave what came before as it was.
"""

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Int

from jaxbag.core import splitmix


def draw(
    seed: ArrayLike, repetition: ArrayLike, members: Int[Array, " B"], n: ArrayLike, m: int
) -> Int[Array, "B m"]:
    """For each member, m rows out of n, with replacement."""
    # Seeds are mixed first, so that no pattern among them can make their streams overlap.
    key = splitmix.bits(splitmix.bits(seed, 0), repetition)
    member_keys = splitmix.bits(key, members)
    return splitmix.below(splitmix.bits(member_keys[:, None], jnp.arange(m)), n)
