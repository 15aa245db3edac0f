"""Operations along the class axis. Classes come first and rows last, where XLA vectorises."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from jaxbag.numerics.arithmetic import (
    SHORT_AXIS,
    barrier,
    entry,
    indicators,
    larger,
    slices,
    smaller,
    total,
)
from jaxbag.numerics.tiles import anywhere

_Leader = tuple[Array, Array]

TIE = 1e-10
"""Log odds this small are a tie, so that rounding does not decide a row on a boundary."""
_LEAD = 1e-14
"""The share by which a class that is raised ends above the others. It survives a logarithm."""


def choose(scores: Float[Array, "K n"], tie: float = TIE) -> Int[Array, " n"]:
    """The class with the highest score. Of scores within ``tie`` of each other, the first wins."""

    def challenge(leader: _Leader, k: Array | int, score: Array) -> _Leader:
        best, choice = leader
        better = score > best + tie
        return jnp.where(better, score, best), jnp.where(better, k, choice)

    def step(k: Array, leader: _Leader) -> _Leader:
        return challenge(leader, k, entry(scores, k))

    leader = scores[0], jnp.zeros(scores.shape[1], int)
    if len(scores) > SHORT_AXIS:
        # A loop vectorises where argmax does not. Written out, XLA would repeat it for each class.
        return lax.fori_loop(1, len(scores), step, leader)[1]
    for k, score in enumerate(slices(scores)[1:], 1):
        leader = challenge(leader, k, score)
    return leader[1]


def ballot(
    choice: Int[Array, " n"], weight: Float[Array, " n"] | float, n_classes: int
) -> Float[Array, "K n"]:
    """``weight`` for the chosen class and 0 for the others."""
    return jnp.where(indicators(choice, n_classes), weight, 0.0)


def signed(choice: Int[Array, " n"], weight: Float[Array, " n"] | float) -> Float[Array, " n"]:
    """``weight`` for the second of two classes and ``-weight`` for the first."""
    return jnp.where(choice == 1, weight, -weight)


def shares(weights: Float[Array, "K n"]) -> Float[Array, "K n"]:
    """Each column divided by its sum."""
    # Given one divisor a column, XLA multiplies by its reciprocal, and 49 of 49 votes make 0.999….
    return weights / jnp.where(weights > 0, total(weights), 1.0)


def won_by(probabilities: Float[Array, "K n"], choice: Int[Array, " n"]) -> Float[Array, "K n"]:
    """The nearest probabilities, by least squares, of which the chosen class's is the largest.

    The classes above it come down to a common level, and it gains what they lose.
    """
    probabilities = barrier(probabilities)
    chosen = indicators(choice, len(probabilities))

    def level_above(level: Array) -> Array:
        pooled = chosen | (probabilities > level)
        return total(jnp.where(pooled, probabilities, 0.0)) / total(pooled.astype(float))

    level = level_above(total(jnp.where(chosen, probabilities, 0.0)))
    if len(probabilities) > 2:
        level = lax.while_loop(
            lambda levels: anywhere(levels[1] > levels[0]),
            lambda levels: (levels[1], larger(level_above(levels[1]), levels[1])),
            (jnp.zeros_like(level), level),
        )[1]
    lowered = smaller(probabilities, level * (1 - _LEAD))
    moved = jnp.where(chosen, lowered + total(probabilities - lowered), lowered)
    return jnp.where(choose(probabilities, tie=0.0) == choice, probabilities, moved)


def with_exact_ties(scores: Float[Array, "K n"]) -> Float[Array, "K n"]:
    """The scores with those that tie with the chosen class's made equal to it."""
    scores = barrier(scores)
    return smaller(scores, total(jnp.where(indicators(choose(scores), len(scores)), scores, 0.0)))
