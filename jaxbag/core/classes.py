"""Operations along the class axis. Classes come first and rows last, where XLA vectorises."""

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxbag.core.arithmetic import slices

TIE = 1e-10
"""Log odds this small are a tie, so that rounding does not decide a row on a boundary."""
FEW_CLASSES = 12
"""Up to this many, classes are compared one by one, which vectorises where argmax does not."""


def choose(scores: Float[Array, "K n"], tie: float = TIE) -> Int[Array, " n"]:
    """The class with the highest score. Of scores within ``tie`` of each other, the first wins."""
    if len(scores) > FEW_CLASSES:
        return (scores - tie * jnp.arange(len(scores))[:, None]).argmax(0)
    best, *others = slices(scores)
    choice = jnp.zeros(best.shape, int)
    for k, score in enumerate(others, 1):
        better = score > best + tie
        best, choice = jnp.where(better, score, best), jnp.where(better, k, choice)
    return choice


def ballot(
    choice: Int[Array, " n"], weight: Float[Array, " n"] | float, n_classes: int
) -> Float[Array, "K n"]:
    """``weight`` for the chosen class and 0 for the others."""
    return jnp.where(indicators(choice, n_classes), weight, 0.0)


def signed(choice: Int[Array, " n"], weight: Float[Array, " n"] | float) -> Float[Array, " n"]:
    """``weight`` for the second of two classes and ``-weight`` for the first."""
    return jnp.where(choice == 1, weight, -weight)


def indicators(y: Int[Array, " n"], n_classes: int) -> Bool[Array, "K n"]:
    """Whether each row belongs to each class."""
    return jnp.arange(n_classes)[:, None] == y
