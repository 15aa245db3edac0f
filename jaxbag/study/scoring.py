"""Scoring one repetition's ensemble under each rule: on test rows, or in closed form."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jaxbag.core.arithmetic import stored
from jaxbag.core.domain import Box
from jaxbag.core.gaps import ABREAST
from jaxbag.core.protocols import Rule
from jaxbag.core.tiles import even_tiles, map_tiles, round_up, tiled
from jaxbag.ensemble.combine import Committee, Ensemble
from jaxbag.populations.components import Components
from jaxbag.study.source import PADDING, Rows

_EXACT_BITS = 32
"""An exact error keeps this many, so that rounding, which varies by device, seldom shows."""


class Judge(NamedTuple):
    """A rule at work on an ensemble."""

    rule: Rule
    committee: Committee
    domain: Box | None
    fallback: Int[Array, ""] | int
    """The training set's commonest class, which is chosen as long as no member is usable."""

    def or_fallback(self, choices: Int[Array, " n"]) -> Int[Array, " n"]:
        return jnp.where(self.committee.admitted.any(), choices, self.fallback)

    def has_started(self) -> Bool[Array, " B"]:
        """Whether any of the first 1, 2, … B members is usable."""
        return self.committee.admitted.cumsum() > 0


def count_errors(
    ensemble: Ensemble,
    judges: Sequence[Judge],
    test: Callable[[Array], Rows],
    n_test: int,
    curves: bool,
) -> tuple[Int[Array, "rules stages"], list[Float[Array, " n_test"]]]:
    """Errors with all members or, for curves, with the first 1, 2, … B; and 1 at each wrong row."""

    def in_tile(positions: Array) -> tuple[Array, list[Array]]:
        X, truth, _ = test(positions)

        def wrong(choice: Array | int) -> Array:
            # XLA sums float32 fastest, and it is exact for as many rows as a tile has.
            return ((choice != truth) & (truth != PADDING)).astype(jnp.float32)

        counts, misses = [], []
        for judge in judges:
            committee, rows = judge.committee, ensemble.queries(X, judge.domain)
            if curves:
                choice, count = committee.stages(rows, lambda choice: wrong(choice).sum())
                count = jnp.where(judge.has_started(), count, wrong(judge.fallback).sum())
                misses.append(wrong(judge.or_fallback(choice)))
            else:
                misses.append(stored(wrong(judge.or_fallback(committee.choices(rows)))))
                count = misses[-1].sum()[None]
            counts.append(count.astype(int))
        return jnp.stack(counts), misses

    n_tiles, size = even_tiles(n_test, ensemble.scoring().rows_a_tile)
    size = round_up(size, ABREAST)
    errors, misses = map_tiles(in_tile, jnp.arange(n_tiles * size), size)
    return errors.sum(0), [miss.ravel()[:n_test] for miss in misses]


def exact_errors(
    ensemble: Ensemble, judge: Judge, population: Components, curves: bool
) -> Float[Array, " stages"]:
    """The chance of an error with all members or, for curves, with the first 1, 2, … B."""
    rule: Any = judge.rule
    lines = jax.vmap(lambda model: rule.line(ensemble.learner, model))(ensemble.models)
    lines = jnp.where(judge.committee.admitted[:, None], lines, 0.0)
    lines = lines.cumsum(0) if curves else lines.sum(0)[None]
    coef, intercept = lines[:, :-1], lines[:, -1]
    intercept = jnp.where(coef.any(1), intercept, jnp.where(intercept > rule.tie, 1.0, -1.0))
    started = judge.has_started()[-len(lines) :]
    intercept = jnp.where(started, intercept, 2.0 * judge.fallback - 1)
    shifted = population._replace(means=population.means - ensemble.origin)
    return lax.reduce_precision(jax.vmap(shifted.linear_error)(coef, intercept), 11, _EXACT_BITS)


def choices(ensemble: Ensemble, judge: Judge, X: Float[Array, "n d"]) -> Int[Array, " n"]:
    """The class chosen at each row."""

    def in_tile(rows: Array) -> Array:
        chosen = judge.committee.choices(ensemble.queries(rows, judge.domain))
        return judge.or_fallback(chosen).astype(jnp.int16)

    return tiled(in_tile, X, ensemble.scoring().rows_a_tile)
