"""A block of repetitions as one compiled call: draw, fit, combine by each rule, count errors."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from jaxbag.core.domain import Box, bounding_box
from jaxbag.core.protocols import HasEndings, Learner, Rule
from jaxbag.core.sample import sample_for
from jaxbag.core.status import Ending, Status
from jaxbag.core.tiles import map_tiles, tiled
from jaxbag.ensemble import fit
from jaxbag.ensemble.combine import Committee, Ensemble
from jaxbag.ensemble.dispatch import kernel
from jaxbag.ensemble.resample import Scheme, draw, fill_urn


class Split(NamedTuple):
    """The data of one repetition, with classes numbered from 0."""

    X: Float[Array, "n d"]
    y: Int[Array, " n"]
    X_test: Float[Array, "n_test d"]
    y_test: Int[Array, " n_test"]


class Source(Protocol):
    """A pytree that gives each repetition its data, on the device."""

    @property
    def n_classes(self) -> int: ...

    def split(self, seed: Array, repetition: Array) -> Split: ...


@dataclass(frozen=True)
class Shape:
    """Everything about a block that is fixed at compilation."""

    n_members: int
    rules: tuple[Rule, ...]
    data_domains: tuple[bool, ...]
    """For each rule, whether its domain is the training set's box."""
    curves: bool
    block: int
    tile: int
    """How many repetitions are batched together."""
    refit: bool = False
    """Whether to compile the careful fit too. Most studies never need it."""


class Curve(NamedTuple):
    """For 1, 2, … B members, sums over the repetitions in which one of them took part."""

    repetitions: Int[Array, "*rules B"]
    errors: Int[Array, "*rules B"]
    squared_errors: Int[Array, "*rules B"]


class Block(NamedTuple):
    errors: Int[Array, "R rules"]
    """Misclassified test rows."""
    members: Int[Array, "R rules"]
    """Members that took part."""
    curves: Curve | None
    statuses: Int[Array, " S"]
    """How many members had each ``Status``. If any is ``UNSURE``, run again with ``refit``."""
    endings: Int[Array, " E"] | None
    """How many that were fitted had each ``Ending``, if the learner iterates."""


@kernel("shape")
def run_block(
    shape: Shape,
    source: Source,
    learner: Learner,
    boxes: tuple[Box | None, ...],
    scheme: Scheme | None,
    seed: Array,
    start: Array,
    stop: Array,
) -> Block:
    """Repetitions ``start`` to ``start + shape.block``. Curves count those before ``stop``.

    Without a scheme, each fits one model to the training set itself.
    """

    def one(repetition: Array) -> tuple[Array, Array, Array, Array | None]:
        split = source.split(seed, repetition)
        sample = sample_for(learner, split.X, split.y, source.n_classes)
        if scheme is None:
            models = fit.fit_whole(learner, sample)
        else:
            urn, d = fill_urn(split.y, source.n_classes, scheme.stratify), split.X.shape[1]
            resamples = draw(scheme, urn, d, seed, repetition, jnp.arange(shape.n_members))
            models = fit.attempt(learner, sample, resamples, scheme.layout)
            if shape.refit:
                models = fit.refit_unsure(learner, sample, resamples, scheme.layout, models)

        ensemble = Ensemble(learner, models, sample.origin, bounding_box(split.X))
        errors, admitted = [], []
        for rule, from_data, box in zip(shape.rules, shape.data_domains, boxes, strict=True):
            committee = Committee(rule, ensemble)
            domain = ensemble.bounds if from_data else box
            errors.append(_count_errors(ensemble, committee, domain, split, shape.curves))
            count = jnp.cumsum if shape.curves else jnp.sum
            admitted.append(count(committee.admitted).reshape(-1))
        endings = None
        if isinstance(learner, HasEndings):
            endings = jnp.where(models.status == Status.OK, learner.endings(models), -1)
        return jnp.stack(errors), jnp.stack(admitted), models.status, endings

    repetitions = start + jnp.arange(shape.block)
    errors, members, statuses, endings = tiled(jax.vmap(one), repetitions, shape.tile)
    curves = None
    if shape.curves:
        counted = (members > 0) & (repetitions < stop)[:, None, None]
        curves = Curve(*(jnp.where(counted, errors**power, 0).sum(0) for power in range(3)))
    errors, members = (counts[..., -1].astype(jnp.int32) for counts in (errors, members))
    wanted = repetitions < stop
    endings = None if endings is None else _tally(endings, wanted, Ending)
    return Block(errors, members, curves, _tally(statuses, wanted, Status), endings)


def _tally(codes: Int[Array, "R B"], wanted: Array, kind: type[IntEnum]) -> Int[Array, " codes"]:
    """How often each code occurs in the wanted repetitions. Mostly all are 0."""
    known = jnp.arange(len(kind))
    return lax.cond(
        codes.any(),
        lambda: ((codes == known[:, None, None]) & wanted[:, None]).sum((1, 2)),
        lambda: (known == 0) * wanted.sum() * codes.shape[1],
    )


def _count_errors(
    ensemble: Ensemble, committee: Committee, domain: Box | None, split: Split, curves: bool
) -> Int[Array, " stages"]:
    """Test errors with all members or, for curves, with the first 1, 2, … B."""

    def correct_in(tile: tuple[Array, Array]) -> Array:
        rows, truth = ensemble.queries(tile[0], domain), tile[1] - 1

        def count(choice: Array) -> Array:
            # XLA sums float32 fastest, and it is exact for as many rows as a tile has.
            return (choice == truth).astype(jnp.float32).sum()

        return committee.stages(rows, count) if curves else count(committee.choices(rows))[None]

    # Classes are shifted by 1, so that the zeros that pad the last tile stand for no class.
    rows = split.X_test, split.y_test + 1
    correct = map_tiles(correct_in, rows, ensemble.scoring().rows_a_tile)
    return len(split.y_test) - correct.astype(int).sum(0)
