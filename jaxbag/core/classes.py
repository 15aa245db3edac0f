"""Operations along the class axis. Classes come first and rows last, where XLA vectorises."""

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxbag.core.arithmetic import greatest, least, slices


def choose(scores: Float[Array, "K n"]) -> Int[Array, " n"]:
    """The class with the highest score. A tie goes to the first."""
    if len(scores) == 2:
        first, second = slices(scores)
        return (second > first).astype(int)
    # Two plain reductions vectorise, where argmax does not.
    classes = jnp.arange(len(scores))[:, None]
    return least(jnp.where(scores == greatest(scores), classes, len(scores) - 1))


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
