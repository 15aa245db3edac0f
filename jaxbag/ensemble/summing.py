"""The running sum of one term a member, in the loop that suits the terms.

Terms are always added one after another, so that equally many equal ones give equal sums.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from jaxbag.numerics.arithmetic import SHORT_AXIS, barrier, entry, slices
from jaxbag.numerics.tiles import even_tiles, in_tiles, joined
from jaxbag.runtime.device import Device

Observer = Callable[[Array], Array]


class Fold(NamedTuple):
    start: float
    pairwise: Callable[[Array, Array], Array]


SUM = Fold(0.0, jnp.add)
LOG_SUM = Fold(-jnp.inf, jnp.logaddexp)


class Part(NamedTuple):
    """One of several equal shares of the members, and the sums to go on from."""

    number: Array
    among: int
    sums: Array | None = None


class Terms(NamedTuple):
    """``of(member)`` for each of ``prepare(members)``."""

    members: Any
    prepare: Callable[[Any], Any]
    of: Callable[[Any], Array]
    loops: bool
    """Whether a term is itself a loop."""
    size: Any
    """Where the padding starts, or None."""


def add_up(
    terms: Terms,
    rows: Float[Array, "d n"],
    fold: Fold,
    observe: Observer | None,
    part: Part | None,
    device: Device,
) -> tuple[Array, Any]:
    """The sum, and what was observed of each partial sum."""
    term_of = jax.jit(terms.of, inline=True)  # traced once, however often it is called
    n_members, *shape = jax.eval_shape(
        lambda some: jax.vmap(term_of)(terms.prepare(some)), terms.members
    ).shape
    # Elementwise terms fuse into one pass over the rows. Others share one matrix product.
    elementwise = len(shape) == 1 and len(rows) <= SHORT_AXIS
    _, step = even_tiles(n_members, device.members_a_step)

    def add(sums: Array, term: Array) -> tuple[Array, Array | None]:
        sums = fold.pairwise(sums, term)
        return sums, None if observe is None else observe(sums)

    def add_step(sums: Array, some: Any) -> tuple[Array, Array | None]:
        if elementwise or terms.loops:
            return lax.scan(lambda sums, one: add(sums, term_of(one)), sums, some, unroll=True)
        own = jax.vmap(term_of)(some)
        if observe is None:
            # Written out, the sum fuses with the terms. As a reduction it is far slower.
            return functools.reduce(fold.pairwise, slices(own), sums), None
        return lax.scan(add, sums, own)

    first: Any = 0
    last = n_members if terms.size is None else terms.size
    start = jnp.full(shape, fold.start, rows.dtype)
    if part is not None:
        length = step * -(-last // (step * part.among))
        first, last = part.number * length, jnp.minimum((part.number + 1) * length, last)
        start = start if part.sums is None else part.sums
    if terms.loops or (elementwise and observe is not None):
        step = 1
    steps = in_tiles(terms.members, step)

    def advance(sums: Array, number: Array) -> tuple[Array, Any]:
        # Fused into the loop over rows, the fetch could keep it from vectorising.
        some = barrier(terms.prepare(jax.tree.map(lambda leaf: entry(leaf, number), steps)))
        return add_step(sums, some)

    if observe is None:
        ends = first // step, -(-last // step)
        sums = lax.fori_loop(*ends, lambda i, sums: advance(sums, i)[0], start)
        return sums.astype(float), None
    sums, observed = lax.scan(advance, start, jnp.arange(-(-n_members // step)))
    return sums.astype(float), joined(observed, n_members)
