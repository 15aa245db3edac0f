"""A block of repetitions as one compiled call, which fuses a design, a method and a measure."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.sharding import Mesh, PartitionSpec
from jaxtyping import Array, Bool, Float, Int

from jaxbag.core.protocols import HasEndings
from jaxbag.core.status import Ending, Status
from jaxbag.numerics.tiles import joined, map_tiles, tiled
from jaxbag.runtime.compilation import kernel
from jaxbag.study.measures import Measure
from jaxbag.study.methods import Compiled, Settings
from jaxbag.study.records import FAILED, GROUPS, SCORED_FAILURE
from jaxbag.study.source import Address, Dimensions


class Recording(NamedTuple):
    """What a study records beside its errors, and how it records a failure."""

    curves: bool = False
    probes: int = 0
    """At how many fixed rows of a population to count the classes chosen."""
    omits_failures: bool = False
    """Whether a fit with no usable member is left out, and not scored by its fallback."""


@dataclass(frozen=True)
class Shape:
    """Everything about a block that is fixed at compilation."""

    dimensions: Dimensions
    method: Compiled
    measure: Measure
    recording: Recording
    by_row: bool
    """Whether to count the errors of each test row too."""
    block: int = 1
    tile: int = 1
    """How many repetitions are batched together."""


class Inputs(NamedTuple):
    """What may change between the calls of one compilation."""

    source: Any
    settings: Settings


class Block(NamedTuple):
    errors: Array
    """(rules, R, folds): misclassified test rows, an exact error, or a code for a failure."""
    by_rule: dict[str, Array]
    shared: dict[str, Array]
    """The sums of a ``Record``. If any status is ``NEEDS_REFIT``, run again in further modes."""


class _Outcome(NamedTuple):
    errors: Array
    members: Int[Array, "rules stages"]
    """Those that took part."""
    statuses: Int[Array, " B"]
    endings: Int[Array, " B"] | None
    choices: Int[Array, "rules probes"] | None


@kernel("shape", "mesh", one_core=True)
def run_block(
    shape: Shape, mesh: Mesh | None, inputs: Inputs, seed: Array, starts: Array, stop: Array
) -> Block:
    """A block from each of ``starts`` on each device, stacked. Sums count those before ``stop``."""

    def on_one_device(own: Array, *shared: Any) -> Block:
        return jax.tree.map(lambda leaf: leaf[None], _block(shape, own[0], *shared))

    if mesh is None:
        return on_one_device(starts, inputs, seed, stop)
    each, same = PartitionSpec(*mesh.axis_names), PartitionSpec()
    return jax.shard_map(
        on_one_device, mesh=mesh, in_specs=(each, same, same, same), out_specs=each, check_vma=False
    )(starts, inputs, seed, stop)


def _block(shape: Shape, start: Array, inputs: Inputs, seed: Array, stop: Array) -> Block:
    repetitions = start + jnp.arange(shape.block)
    wanted = repetitions < stop
    curves, n_probes, omits_failures = shape.recording
    probes = inputs.source.probes(seed, n_probes) if n_probes else None

    def is_scored(members: Array) -> Array:
        return (members > 0) | (not omits_failures)

    def of_fold(fold: Array) -> tuple[_Outcome, Array | None]:
        def of_tile(tile: tuple[Array, Array]) -> tuple[_Outcome, Array | None]:
            outcomes, wrong = jax.vmap(
                lambda repetition: _repeat(shape, inputs, Address(seed, repetition, fold), probes)
            )(tile[0])
            if not shape.by_row:
                return outcomes, None
            counted = (is_scored(outcomes.members[..., -1].T) & tile[1]).astype(jnp.float32)
            return outcomes, jnp.stack(list(map(jnp.matmul, counted, wrong))).astype(jnp.int32)

        outcomes, rows = map_tiles(of_tile, (repetitions, wanted), shape.tile, stop - start)
        return joined(outcomes, shape.block), None if rows is None else rows.sum(0)

    outcomes, rows = map_tiles(
        lambda fold: of_fold(fold[0]), jnp.arange(shape.dimensions.folds), largest=1
    )
    errors, members = outcomes.errors[..., -1], outcomes.members[..., -1]
    by_rule = {"failed_members": ((shape.method.n_members - members) * wanted[:, None]).sum((0, 1))}
    shared = {"statuses": _tally(outcomes.statuses, wanted, Status)}
    counted = is_scored(outcomes.members).all(0) & wanted[:, None, None]
    if outcomes.endings is not None:
        shared["endings"] = _tally(outcomes.endings, wanted, Ending)
    if rows is not None:
        by_rule["rows"] = rows[0]
    if curves:
        totals = outcomes.errors.sum(0)
        sums = [jnp.where(counted, totals**power, 0).sum(0) for power in range(3)]
        by_rule["curve"] = jnp.stack(sums, 1).astype(float)
    if outcomes.choices is not None:
        K = shape.dimensions.n_classes
        by_rule["votes"] = _votes(outcomes.choices[0], counted[..., -1], repetitions, K)
        posteriors = jnp.exp(inputs.source.components.log_posteriors(probes))
        shared["posteriors"] = wanted.sum() * posteriors.T
    errors = errors.astype(jnp.int32) if shape.dimensions.n_test else errors
    failures = FAILED if omits_failures else SCORED_FAILURE - errors
    return Block(jnp.where(members > 0, errors, failures).T, by_rule, shared)


def _repeat(
    shape: Shape, inputs: Inputs, address: Address, probes: Array | None
) -> tuple[_Outcome, list[Float[Array, " n_test"]]]:
    """One training set's outcome, and for each rule the test rows that it got wrong."""
    learner, source = inputs.settings.learner, inputs.source
    scorers = shape.method.fit(inputs.settings, source, address, shape.dimensions)
    errors, wrong = shape.measure(scorers, source, address)

    ensemble, count = scorers[0].ensemble, jnp.cumsum if shape.recording.curves else jnp.sum
    members = jnp.stack([count(scorer.aggregator.admitted).reshape(-1) for scorer in scorers])
    statuses, endings, choices = ensemble.models.status, None, None
    if isinstance(learner, HasEndings):
        endings = jnp.where(statuses == Status.OK, learner.endings(ensemble.models), -1)
    if probes is not None:
        tile = ensemble.scoring().rows_a_tile
        choices = jnp.stack([tiled(one.choices, probes, tile) for one in scorers], dtype=jnp.int16)
    return _Outcome(errors, members, statuses, endings, choices), wrong


def _tally(
    codes: Int[Array, "folds R B"], wanted: Bool[Array, " R"], kind: type[IntEnum]
) -> Int[Array, " codes"]:
    """How often each code occurs in the wanted repetitions."""
    return ((codes == jnp.arange(len(kind))[:, None, None, None]) & wanted[:, None]).sum((1, 2, 3))


def _votes(
    choices: Int[Array, "R rules probes"], counted: Bool[Array, "R rules"], repetitions: Any, K: int
) -> Int[Array, "rules groups K probes"]:
    """How often each group of repetitions chose each class at each probe."""
    _, rules, probes = jnp.indices(choices.shape, sparse=True)
    places = rules, (repetitions % GROUPS)[:, None, None], choices, probes
    votes = jnp.zeros((rules.size, GROUPS, K, probes.size), jnp.int32)
    return votes.at[places].add(counted[..., None].astype(jnp.int32))
