"""From recipes to jobs: which methods share members, and which jobs share a compilation."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxbag.core.arithmetic import SHORT_AXIS
from jaxbag.core.costs import Task
from jaxbag.core.moments import LINES_A_STEP
from jaxbag.core.protocols import HasBoundary
from jaxbag.core.tiles import even_tiles, round_up
from jaxbag.ensemble import layouts, sizes
from jaxbag.study.code import Programs
from jaxbag.study.designs.holdout import Holdout
from jaxbag.study.grid import Entry, fingerprint
from jaxbag.study.kernel import Inputs, Shape

_COMPILATION = 2**35
"""About as many operations as take the time of one compilation."""
_A_DRAWN_NUMBER = 200
_LOOP_PASSES = 10
_COPIES_OF_TEST_ROWS = 24
"""Rows that a repetition has to itself count so many times, to keep them in a core's cache."""


class Job(NamedTuple):
    """One set of members for each repetition, and the rules that combine them."""

    shape: Shape
    inputs: Inputs
    columns: dict[int, int]
    """For the position of each entry that it serves, the position of that entry's rule."""
    constant: bool


class Recording(NamedTuple):
    """What a study records beside its errors, and how it records a failure."""

    curves: bool = False
    probes: int = 0
    omits_failures: bool = False


def plan(entries: Mapping[int, Entry], repetitions: int, recording: Recording) -> list[Job]:
    """The fewest jobs that serve all entries."""
    groups: dict[Hashable, dict[int, Entry]] = defaultdict(dict)
    for position, entry in entries.items():
        learner, n_members, scheme, _, _ = entry.recipe
        groups[entry.design, fingerprint((learner, n_members, scheme))][position] = entry
    sources = {design: design.source() for design in {entry.design for entry in entries.values()}}
    jobs = _padded([_job(group, sources, recording) for group in groups.values()], repetitions)
    programs = Programs()
    return [
        job._replace(shape=replace(job.shape, program=program_of(job, programs))) for job in jobs
    ]


def program_of(job: Job, programs: Programs) -> str:
    """A digest of what the user's own code computes in the job, as this process has that code."""
    learner, shape = job.inputs.learner, job.shape
    return "".join(programs.digest(learner, rule, shape.dimensions) for rule in shape.rules)


def _job(entries: dict[int, Entry], sources: Mapping[Any, Any], recording: Recording) -> Job:
    keys = {
        i: (entry.recipe.rule, fingerprint(entry.recipe.domain)) for i, entry in entries.items()
    }
    distinct = {key: entries[i].recipe for i, key in keys.items()}
    rules, domains = zip(*((r.rule, r.domain) for r in distinct.values()), strict=True)
    first = next(iter(entries.values()))
    design, (learner, n_members, scheme, _, _) = first.design, first.recipe
    from_data = tuple(isinstance(domain, str) for domain in domains)
    boxes = tuple(None if isinstance(domain, str) else domain for domain in domains)
    by_row, (curves, probes, omits) = isinstance(design, Holdout), recording
    return Job(
        Shape(design.dimensions, n_members, rules, from_data, curves, by_row, probes, omits),
        Inputs(sources[design], learner, boxes, scheme),
        {position: list(distinct).index(key) for position, key in keys.items()},
        first.constant,
    )


def _padded(jobs: Sequence[Job], repetitions: int) -> list[Job]:
    """Pad training sets and resamples to larger ones, wherever that costs less than compiling."""
    keys = [(_kind(job), _rows(job)) for job in jobs]
    examples, counts = dict(zip(keys, jobs, strict=True)), Counter(keys)
    compiled: dict[Hashable, list[tuple[int, int]]] = defaultdict(list)
    capacities = {}
    for key in sorted(examples, key=lambda key: key[1], reverse=True):
        (kind, rows), job = key, examples[key]
        affordable = _operations(job) + _COMPILATION / (counts[key] * repetitions)
        roomy = (room for room in compiled[kind][::-1] if room[1] >= rows[1])
        capacities[key] = next(
            (room for room in roomy if _operations(_resized(job, *room)) <= affordable), rows
        )
        compiled[kind] += [rows] * (capacities[key] == rows)
    return [_resized(job, *capacities[key]) for job, key in zip(jobs, keys, strict=True)]


def _kind(job: Job) -> Hashable:
    """What must be equal for two jobs to share a compilation, once their sizes are."""
    shape, inputs, _, _ = _resized(job, 2, 2)
    leaves, structure = jax.tree.flatten(inputs)
    return shape, structure, tuple(map(np.shape, leaves))


def _rows(job: Job) -> tuple[int, int]:
    scheme = job.inputs.scheme
    return job.shape.dimensions.n, 0 if scheme is None else scheme.layout.rows


def _resized(job: Job, n: int, m: int) -> Job:
    shape, scheme = job.shape, job.inputs.scheme
    if shape.dimensions.d <= SHORT_AXIS < m:
        m = round_up(m, LINES_A_STEP)  # whole steps of the sum, and whole registers of draws
    return job._replace(
        shape=replace(shape, dimensions=shape.dimensions._replace(n=n)),
        inputs=job.inputs._replace(scheme=scheme and scheme.resized(n, m, scheme.n_features)),
    )


def task_of(job: Job) -> Task:
    (n, d, K, _, _), scheme = job.shape.dimensions, job.inputs.scheme
    return layouts.whole(n, d, K) if scheme is None else Task(n, d, K, scheme.layout)


def _operations(job: Job) -> int:
    """Roughly those of drawing and fitting in one repetition."""
    n, d, _, _, folds = job.shape.dimensions
    fitting = job.shape.n_members * sizes.to_fit(job.inputs.learner, task_of(job)).operations
    return folds * (fitting + _A_DRAWN_NUMBER * n * d)


def in_blocks(job: Job, block_size: int | None) -> Shape:
    """The job's shape with blocks and tiles for this machine's device, however long the study."""
    if job.constant:
        return job.shape
    task, device = task_of(job), sizes.device_sizes()
    shape = replace(job.shape, refit=sizes.to_fit(job.inputs.learner, task).often_unsure)
    (n, d, K, n_test, folds), n_members = shape.dimensions, shape.n_members
    # Any member may need the careful fit. About a quarter of its memory is in use at one moment.
    costs = sizes.to_fit(job.inputs.learner, task._replace(careful=True))
    fitting = n_members * (costs.working // 4)
    boundary = any(rule.needs is HasBoundary for rule in shape.rules)
    classifying = sizes.to_classify(d, K, costs.stored, costs.query, boundary)
    rows = n_test + shape.probes
    tested = min(rows, classifying.rows_a_tile)
    scoring = tested * classifying.a_row
    own_data = (
        0 if job.inputs.source.size(0) is None else (3 * n + _COPIES_OF_TEST_ROWS * tested) * d
    )
    tile = min(max(device.cache // (fitting + scoring + own_data), 1), device.repetitions)
    if block_size is not None:
        return replace(shape, block=block_size, tile=even_tiles(block_size, tile)[1])

    work = max(fitting * min(d, task.layout.rows), n_members * costs.operations // 30)
    work += n_members * rows * (d + K) * (1 + _LOOP_PASSES * classifying.loops)
    work += (n + n_test) * d * _A_DRAWN_NUMBER // 10 * bool(own_data)
    most = min(device.block // (work * folds), device.repetitions)
    tile = min(tile, max(most, tile // folds, 1))
    return replace(shape, block=tile * max(most // tile, 1), tile=tile)
