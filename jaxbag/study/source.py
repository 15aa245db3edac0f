"""What the compiled study asks of a design."""

from typing import Any, NamedTuple, Protocol

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

PADDING = -1
"""The class of a test row that is not there."""
_FOLDS_APART = 2**40


class Dimensions(NamedTuple):
    n: int
    """Rows in the largest training set."""
    d: int
    n_classes: int
    n_test: int
    """Rows in the largest test set, and 0 where errors have a closed form."""
    folds: int = 1


class Address(NamedTuple):
    """Which training and test set are meant."""

    seed: Any
    repetition: Any
    fold: Any

    @property
    def counter(self) -> Any:
        """The repetition as resamples count it: each fold has its own."""
        return self.repetition + self.fold * _FOLDS_APART


class LabelledRows(NamedTuple):
    X: Float[Array, "n d"]
    y: Int[Array, " n"]
    numbers: Int[Array, " n"] | None = None
    """Where they stand in the user's data."""


class Source(Protocol):
    """A pytree that gives each repetition its data, on the device."""

    def size(self, fold: Array) -> Array | None:
        """The rows in a training set. None stands for the user's own set, as it is."""

    def training(self, address: Address, n: int) -> LabelledRows:
        """The training set, with its rows repeated as far as needed to make n."""

    def test(self, address: Address, positions: Int[Array, " n"]) -> LabelledRows:
        """Some of the test rows. Those past the end have the class ``PADDING``."""


def repeating(size: Array, n: int) -> Int[Array, " n"]:
    """Positions that pad with real rows, which move no bounding box."""
    return jnp.arange(n) % size


def rows_of(X: Any, y: Any, numbers: Int[Array, " n"], real: Any = True) -> LabelledRows:
    """Rows of the user's data."""
    X, y = (jnp.asarray(values).at[numbers].get(mode="clip") for values in (X, y))
    return LabelledRows(X, jnp.where(real, y, PADDING), numbers)
