"""The shortest δ with f + 2 g′δ + Σ λ_i δ_i² = 0, for f ≥ 0.

By Lagrange duality, which is exact for one quadratic constraint, its squared length is the peak of

    D(s) = (f − Σ g_i² / (s + λ_i)) / s,    s > max(0, −min λ).

D has one peak, so an error in s enters only squared, and a peak at the end of the range needs no
case of its own. Each step takes the peak of the one-term sum with the same two derivatives.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

from jaxbag.numerics.arithmetic import barrier, smaller, sum_over
from jaxbag.numerics.tiles import anywhere

_CLOSE_ENOUGH = 1e-13
_MOST_STEPS = 100
_LEAST_MARGIN = 1e-100


class _Search(NamedTuple):
    """Positions are σ = s − max(0, −min λ), which keeps its digits beside the pole."""

    steps: Array
    at: Float[Array, " n"]
    low: Float[Array, " n"]
    """Negated until it has been tried."""
    high: Float[Array, " n"]
    peak: Float[Array, " n"]
    done: Bool[Array, " n"]


def lower_bound(margin: Array, slope: Array, curvature: Array) -> Array:
    """The length if every curvature were this, the least one. ``slope`` is ‖g‖²."""
    room = slope - margin * curvature
    return jnp.where(room > 0, margin / (jnp.sqrt(slope) + jnp.sqrt(room)), jnp.inf)


def nearest_zero(
    margin: Float[Array, " n"],
    slopes: Float[Array, "r n"],
    curvatures: Float[Array, "r #n"],
    signs: Float[Array, " n"],
) -> Float[Array, " n"]:
    """The length of δ, or ∞. ``slopes`` are the g_i², and λ is ``signs`` times ascending ones."""
    f = jnp.where(margin > _LEAST_MARGIN, margin, _LEAST_MARGIN)
    lowest, its_slope = (
        jnp.where(signs > 0, first, last)
        for first, last in ((curvatures[0], -curvatures[-1]), (slopes[0], slopes[-1]))
    )
    pole, gap = jnp.where(lowest < 0, -lowest, 0.0), jnp.where(lowest > 0, lowest, 0.0)
    high = _peak_of_one(f, sum_over(lambda g: g, slopes), lowest) - gap
    never = (margin == jnp.inf) | ((pole == 0) & ~(high > 0))
    floor = jnp.where(pole > 0, 1e-15 * pole, 1e-30 * high)
    low, high = (
        jnp.where(end > floor, end, floor)
        for end in (_peak_of_one(f, its_slope, lowest) - gap, high)
    )

    def step(search: _Search) -> _Search:
        at, s = search.at, search.at + pole

        per_gap = barrier(1 / (at + (signs * curvatures + pole)))
        e1, e2, e3 = barrier(
            [sum_over(lambda g, r, p=p: g * r**p, slopes, per_gap) for p in (1, 2, 3)]
        )
        value, excess = (f - e1) / s, e1 + s * e2 - f
        low = jnp.where(excess > 0, at, search.low)
        high = jnp.where(excess > 0, search.high, at)

        to_pole = e2 / e3
        move = barrier(_peak_of_one(f - e1 + e2 * to_pole, e2 * to_pole**2, to_pole - s) - to_pole)
        inside = (at + move > jnp.abs(low)) & (at + move < high)
        fallback = jnp.where(low < 0, -low, jnp.sqrt(low) * jnp.sqrt(high))
        reach = smaller(jnp.abs(move), high - jnp.abs(low))
        close = jnp.abs(excess) * reach <= _CLOSE_ENOUGH * value * s * s
        peak = jnp.where(search.done | (search.peak > value), search.peak, value)
        # Still rising at the end of the range, with no pole there: the margin never comes to 0.
        peak = jnp.where((pole == 0) & (high <= floor), jnp.inf, peak)
        at = jnp.where(search.done, at, jnp.where(inside, at + move, fallback))
        close &= (pole > 0) | inside | (low > 0) | (high <= -low) | (reach < 1e-6 * s)
        return _Search(search.steps + 1, at, low, high, peak, search.done | close)

    def unfinished(search: _Search) -> Array:
        return anywhere(~search.done) & (search.steps < _MOST_STEPS)

    start = _Search(jnp.int32(0), high, -low, high, jnp.zeros_like(f), never)
    return jnp.where(never, jnp.inf, jnp.sqrt(lax.while_loop(unfinished, step, start).peak))


def _peak_of_one(f: Array, slope: Array, curvature: Array) -> Array:
    """s + λ at the peak, where the sum has one term. NaN or negative if there is none."""
    return (slope + jnp.sqrt(slope) * jnp.sqrt(slope - f * curvature)) / f
