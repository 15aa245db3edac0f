"""A block of repetitions as one compiled call: draw, fit, combine by each rule, count errors."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.sharding import Mesh, PartitionSpec
from jaxtyping import Array, Bool, Float, Int

from jaxbag.core.arithmetic import stored
from jaxbag.core.classes import choose, indicators
from jaxbag.core.domain import Box, bounding_box, has_inner_values
from jaxbag.core.precision import FLOAT64
from jaxbag.core.protocols import HasEndings, Learner, Rule
from jaxbag.core.sample import sample_for
from jaxbag.core.status import Ending, Status
from jaxbag.core.tiles import joined, map_tiles
from jaxbag.ensemble import fit
from jaxbag.ensemble.combine import Committee, Ensemble
from jaxbag.ensemble.dispatch import kernel
from jaxbag.ensemble.resample import Scheme, draw, fill_urn
from jaxbag.study import scoring
from jaxbag.study.records import FAILED, GROUPS, SCORED_FAILURE
from jaxbag.study.source import Address, Dimensions


@dataclass(frozen=True)
class Shape:
    """Everything about a block that is fixed at compilation."""

    dimensions: Dimensions
    n_members: int
    rules: tuple[Rule, ...]
    data_domains: tuple[bool, ...]
    """For each rule, whether its domain is the training set's box."""
    curves: bool
    by_row: bool
    """Whether to count the errors of each test row too."""
    probes: int
    """At how many fixed rows of a population to count the classes chosen."""
    omits_failures: bool = False
    """Whether a fit with no usable member is left out, and not scored by its fallback."""
    program: str = ""
    """A digest of any learner or rule of the user's, so that mending one compiles anew."""
    block: int = 1
    tile: int = 1
    """How many repetitions are batched together."""
    collinear: bool = False
    """Whether the features have proved collinear, so that the plain shortcut is of no use."""
    refit: bool = False
    """Whether to compile the careful fit too. Most studies never need it."""


class Inputs(NamedTuple):
    """What may change between the calls of one compilation."""

    source: Any
    learner: Learner
    boxes: tuple[Box | None, ...]
    scheme: Scheme | None
    """With an m for each fold. Without one, a single model is fitted to the training set."""


class Block(NamedTuple):
    errors: Array
    """(rules, R, folds): misclassified test rows, an exact error, or a code for a failure."""
    by_rule: dict[str, Array]
    shared: dict[str, Array]
    """The sums of a ``Record``. If any status is ``UNSURE``, run again with ``refit``."""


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
    probes = inputs.source.probes(seed, shape.probes) if shape.probes else None

    def is_scored(members: Array) -> Array:
        return (members > 0) | (not shape.omits_failures)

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
    by_rule = {"failed_members": ((shape.n_members - members) * wanted[:, None]).sum((0, 1))}
    shared = {"statuses": _tally(outcomes.statuses, wanted, Status)}
    counted = is_scored(outcomes.members).all(0) & wanted[:, None, None]
    if outcomes.endings is not None:
        shared["endings"] = _tally(outcomes.endings, wanted, Ending)
    if rows is not None:
        by_rule["rows"] = rows[0]
    if shape.curves:
        totals = outcomes.errors.sum(0)
        sums = [jnp.where(counted, totals**power, 0).sum(0) for power in range(3)]
        by_rule["curve"] = jnp.stack(sums, 1).astype(float)
    if outcomes.choices is not None:
        K = shape.dimensions.n_classes
        by_rule["votes"] = _votes(outcomes.choices[0], counted[..., -1], repetitions, K)
        posteriors = jnp.exp(inputs.source.components.log_posteriors(probes))
        shared["posteriors"] = wanted.sum() * posteriors.T
    errors = errors.astype(jnp.int32) if shape.dimensions.n_test else errors
    failures = FAILED if shape.omits_failures else SCORED_FAILURE - errors
    return Block(jnp.where(members > 0, errors, failures).T, by_rule, shared)


def _repeat(
    shape: Shape, inputs: Inputs, address: Address, probes: Array | None
) -> tuple[_Outcome, list[Float[Array, " n_test"]]]:
    """One training set's outcome, and for each rule the test rows that it got wrong."""
    source, learner, n_test = inputs.source, inputs.learner, shape.dimensions.n_test
    ensemble, class_sizes = _fit(shape, inputs, address)
    present = None if source.size(address.fold) is None else class_sizes > 0
    fallback = choose(class_sizes[:, None], tie=0.0)[0]
    judges = [
        scoring.Judge(
            rule, Committee(rule, ensemble, present), ensemble.bounds if own else box, fallback
        )
        for rule, own, box in zip(shape.rules, shape.data_domains, inputs.boxes, strict=True)
    ]
    if n_test:
        test = partial(source.test, address)
        errors, wrong = scoring.count_errors(ensemble, judges, test, n_test, shape.curves)
    else:
        exact = partial(scoring.exact_errors, population=source.components, curves=shape.curves)
        errors, wrong = jnp.stack([exact(ensemble, judge) for judge in judges]), []

    count = jnp.cumsum if shape.curves else jnp.sum
    members = jnp.stack([count(judge.committee.admitted).reshape(-1) for judge in judges])
    statuses, endings, choices = ensemble.models.status, None, None
    if isinstance(learner, HasEndings):
        endings = jnp.where(statuses == Status.OK, learner.endings(ensemble.models), -1)
    if probes is not None:
        choices = jnp.stack([scoring.choices(ensemble, judge, probes) for judge in judges])
    return _Outcome(errors, members, statuses, endings, choices), wrong


def _fit(shape: Shape, inputs: Inputs, address: Address) -> tuple[Ensemble, Float[Array, " K"]]:
    """The members, and the rows of each class in their training set."""
    (n, d, K, _, _), (source, learner, _, scheme) = shape.dimensions, inputs
    (X, y, _), size = source.training(address, n), source.size(address.fold)
    sample = sample_for(learner, X, y, K, size)
    if scheme is None:
        models = fit.fit_whole(learner, sample, careful=False)
        if shape.refit:
            models = fit.refit_whole(learner, sample, models)
    else:
        scheme = replace(scheme, m=scheme.m[address.fold])
        urn = fill_urn(y, K, scheme.stratify, size=size)
        resamples = draw(scheme, urn, d, address.seed, address.counter, jnp.arange(shape.n_members))
        layout = replace(scheme.layout, collinear=shape.collinear)
        models = fit.attempt(learner, sample, resamples, layout)
        if shape.refit:
            models = fit.refit_unsure(learner, sample, resamples, layout, models)
    models = stored(models)
    precision = FLOAT64 if scheme is None else scheme.layout.precision
    bounds = bounding_box(X)
    ensemble = Ensemble(learner, models, sample.origin, bounds, has_inner_values(X, bounds))
    return ensemble._replace(precision=precision), (indicators(y, K) * sample.weights).sum(1)


def _tally(
    codes: Int[Array, "folds R B"], wanted: Bool[Array, " R"], kind: type[IntEnum]
) -> Int[Array, " codes"]:
    """How often each code occurs in the wanted repetitions. Mostly all are 0."""
    known = jnp.arange(len(kind))
    return lax.cond(
        codes.any(),
        lambda: ((codes == known[:, None, None, None]) & wanted[:, None]).sum((1, 2, 3)),
        lambda: (known == 0) * wanted.sum() * codes[:, 0].size,
    )


def _votes(
    choices: Int[Array, "R rules probes"], counted: Bool[Array, "R rules"], repetitions: Any, K: int
) -> Int[Array, "rules groups K probes"]:
    """How often each group of repetitions chose each class at each probe."""
    _, rules, probes = jnp.indices(choices.shape, sparse=True)
    places = rules, (repetitions % GROUPS)[:, None, None], choices, probes
    votes = jnp.zeros((rules.size, GROUPS, K, probes.size), jnp.int32)
    return votes.at[places].add(counted[..., None].astype(jnp.int32))
