"""From recipes to jobs: which methods share members, and which jobs share a compilation."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from jaxbag.core.protocols import HasBoundary, Task
from jaxbag.covariance.moments import LINES_A_STEP
from jaxbag.ensemble.refit import modes_to_compile
from jaxbag.numerics.arithmetic import SHORT_AXIS
from jaxbag.numerics.tiles import round_up
from jaxbag.runtime.device import Device, budget_for
from jaxbag.runtime.plan.fitting import enlarged
from jaxbag.runtime.plan.repetitions import Repetition, plan_repetitions
from jaxbag.study.code import Programs
from jaxbag.study.grid import Entry, fingerprint
from jaxbag.study.kernel import Recording, Shape
from jaxbag.study.measures import error_measure
from jaxbag.study.methods import Compiled, Settings

_COMPILATION = 2**35
"""About as many operations as take the time of one compilation."""


class Job(NamedTuple):
    """One set of members for each repetition, and the rules that combine them."""

    shape: Shape
    source: Any
    settings: Settings
    columns: dict[int, int]
    """For the position of each entry that it serves, the position of that entry's rule."""
    constant: bool
    budget: int | None
    """The least ``max_memory`` of its methods, in bytes."""

    def with_method(self, **changes: Any) -> Self:
        method = replace(self.shape.method, **changes)
        return self._replace(shape=replace(self.shape, method=method))


def plan(entries: Mapping[int, Entry], repetitions: int, recording: Recording) -> list[Job]:
    """The fewest jobs that serve all entries."""
    groups: dict[Hashable, dict[int, Entry]] = defaultdict(dict)
    for position, entry in entries.items():
        learner, n_members, scheme, _, _ = entry.recipe
        groups[entry.design, fingerprint((learner, n_members, scheme))][position] = entry
    sources = {design: design.source() for design in {entry.design for entry in entries.values()}}
    jobs = _padded([_job(group, sources, recording) for group in groups.values()], repetitions)
    programs = Programs()
    return [job.with_method(program=program_of(job, programs)) for job in jobs]


def program_of(job: Job, programs: Programs) -> str:
    """A digest of what the user's own code computes in the job, as this process has that code."""
    learner, shape = job.settings.learner, job.shape
    return "".join(programs.digest(learner, rule, shape.dimensions) for rule in shape.method.rules)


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
    method = Compiled(n_members, rules, from_data)
    measure = error_measure(design.dimensions, recording.curves)
    limits = (entry.method.max_memory for entry in entries.values())
    return Job(
        Shape(design.dimensions, method, measure, recording, design.fixed == "test rows"),
        sources[design],
        Settings(learner, boxes, scheme),
        {position: list(distinct).index(key) for position, key in keys.items()},
        first.constant,
        min((budget_for(limit) for limit in limits if limit is not None), default=None),
    )


def _padded(jobs: Sequence[Job], repetitions: int) -> list[Job]:
    """Pad training sets and resamples to larger ones, wherever that costs less than compiling."""
    keys = [(_kind(job), _rows(job)) for job in jobs]
    examples, counts = dict(zip(keys, jobs, strict=True)), Counter(keys)
    compiled: dict[Hashable, list[tuple[int, int]]] = defaultdict(list)
    capacities = {}
    for key in sorted(examples, key=lambda key: key[1], reverse=True):
        (kind, rows), job = key, examples[key]
        affordable = _operations(job, rows) + _COMPILATION / (counts[key] * repetitions)
        roomy = (room for room in compiled[kind][::-1] if room[1] >= rows[1])
        capacities[key] = next((one for one in roomy if _operations(job, one) <= affordable), rows)
        compiled[kind] += [rows] * (capacities[key] == rows)
    return [_resized(job, *capacities[key]) for job, key in zip(jobs, keys, strict=True)]


def _kind(job: Job) -> Hashable:
    """What must be equal for two jobs to share a compilation, once their sizes are."""
    shape, source, settings, *_ = _resized(job, 2, 2)
    leaves, structure = jax.tree.flatten((source, settings))
    return shape, structure, tuple(map(np.shape, leaves))


def _rows(job: Job) -> tuple[int, int]:
    scheme = job.settings.scheme
    return job.shape.dimensions.n, 0 if scheme is None else scheme.layout.rows


def _resized(job: Job, n: int, m: int) -> Job:
    shape, scheme = job.shape, job.settings.scheme
    if shape.dimensions.d <= SHORT_AXIS < m:
        m = round_up(m, LINES_A_STEP)  # whole steps of the sum, and whole registers of draws
    if scheme is not None:
        scheme = replace(scheme, layout=enlarged(scheme.layout, n, m, scheme.bootstrap))
    shape = replace(shape, dimensions=shape.dimensions._replace(n=n))
    return job._replace(shape=shape, settings=job.settings._replace(scheme=scheme))


def task_of(job: Job) -> Task:
    (n, d, K, _, _), scheme = job.shape.dimensions, job.settings.scheme
    return Task.whole(n, d, K) if scheme is None else Task(n, d, K, scheme.layout)


def _repetition(job: Job) -> Repetition:
    (_, _, _, n_test, folds), method = job.shape.dimensions, job.shape.method
    own_rows = job.source.size(0) is not None
    boundary = any(rule.needs is HasBoundary for rule in method.rules)
    sizes = method.n_members, folds, n_test, job.shape.recording.probes
    return Repetition(job.settings.learner, task_of(job), *sizes, own_rows, boundary)


def _operations(job: Job, rows: tuple[int, int]) -> int:
    return _repetition(_resized(job, *rows)).operations()


def in_blocks(job: Job, block_size: int | None, device: Device) -> Shape:
    """The job's shape for this device, within its methods' budget."""
    device = device.within(job.budget)
    modes = modes_to_compile(job.settings.learner, task_of(job), can_retry=True)
    block, tile = (1, 1) if job.constant else plan_repetitions(_repetition(job), block_size, device)
    return replace(job.with_method(modes=modes, device=device).shape, block=block, tile=tile)
