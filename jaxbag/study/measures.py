"""A measure turns the classifiers of one training set into numbers, on the design's test data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from jaxbag.numerics.arithmetic import barrier
from jaxbag.numerics.edge_distances import ABREAST
from jaxbag.numerics.tiles import even_tiles, map_tiles, round_up
from jaxbag.study.methods import Scorer
from jaxbag.study.source import PADDING, Address, Dimensions

_EXACT_BITS = 32
"""An exact error keeps this many, so that rounding, which varies by device, seldom shows."""


class Measured(NamedTuple):
    """A measure's values for each classifier."""

    values: Array
    """(classifiers, stages): with all members or, for curves, with the first 1, 2, … B."""
    by_row: list[Float[Array, " n_test"]]
    """What each test row added to the last stage."""


class Measure(Protocol):
    """A frozen dataclass, since it is fixed at compilation."""

    def __call__(self, scorers: Sequence[Scorer], source: Any, address: Address) -> Measured: ...


def error_measure(dimensions: Dimensions, curves: bool) -> Measure:
    """The error on the design's test rows or, if it has none, in closed form."""
    return ErrorCount(dimensions.n_test, curves) if dimensions.n_test else ExactError(curves)


@dataclass(frozen=True)
class ErrorCount:
    """The number of test rows that are misclassified."""

    n_test: int
    curves: bool

    def __call__(self, scorers: Sequence[Scorer], source: Any, address: Address) -> Measured:
        def in_tile(positions: Array) -> tuple[Array, list[Array]]:
            X, truth, _ = source.test(address, positions)

            def wrong(choice: Array | int) -> Array:
                # XLA sums float32 fastest, and it is exact for as many rows as a tile has.
                return ((choice != truth) & (truth != PADDING)).astype(jnp.float32)

            counts, misses = [], []
            for scorer in scorers:
                if self.curves:
                    choices, count = scorer.stages(X, lambda choice: wrong(choice).sum())
                    misses.append(wrong(choices))
                else:
                    misses.append(barrier(wrong(scorer.choices(X))))
                    count = misses[-1].sum()[None]
                counts.append(count.astype(int))
            return jnp.stack(counts), misses

        n_tiles, size = even_tiles(self.n_test, scorers[0].ensemble.scoring().rows_a_tile)
        size = round_up(size, ABREAST)
        errors, misses = map_tiles(in_tile, jnp.arange(n_tiles * size), size)
        return Measured(errors.sum(0), [miss.ravel()[: self.n_test] for miss in misses])


@dataclass(frozen=True)
class ExactError:
    """The chance that a linear classifier errs on a mixture of Gaussians."""

    curves: bool

    def __call__(self, scorers: Sequence[Scorer], source: Any, address: Address) -> Measured:
        population = source.components
        shifted = population._replace(means=population.means - scorers[0].ensemble.origin)
        errors = [jax.vmap(shifted.linear_error)(*one.lines(self.curves)) for one in scorers]
        return Measured(lax.reduce_precision(jnp.stack(errors), 11, _EXACT_BITS), [])
