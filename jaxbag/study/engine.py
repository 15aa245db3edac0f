"""Computing ranges of a job's repetitions in this process, on all of its devices."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxbag.core.protocols import Mode
from jaxbag.core.status import Status
from jaxbag.ensemble.failures import far_groups_error
from jaxbag.ensemble.refit import modes_to_retry
from jaxbag.numerics.tiles import round_up
from jaxbag.runtime.compilation import on_device
from jaxbag.runtime.device import default_device
from jaxbag.runtime.threads import one_thread_a_call
from jaxbag.study.code import Programs
from jaxbag.study.jobs import Job, in_blocks, task_of
from jaxbag.study.kernel import Inputs, Shape, run_block
from jaxbag.study.limits import LARGEST_BLOCK
from jaxbag.study.records import Chunk


class RepetitionRange(NamedTuple):
    job: int
    start: int
    stop: int


class Engine:
    """The jobs of a study, ready to run. Sent to another machine, it suits itself to that one."""

    def __init__(self, jobs: Sequence[Job], seed: int, block_size: int | None) -> None:
        self.jobs, self._seed, self._block_size = jobs, seed, block_size
        self._placed: dict[Any, Any] = {}
        self.programs = Programs()

    def __reduce__(self) -> tuple[Any, ...]:
        return Engine, (self.jobs, self._seed, self._block_size)

    def calls(self, most: int = LARGEST_BLOCK) -> list[int]:
        """How many repetitions of each job a call computes. One device stops at about ``most``."""
        if self._mesh is not None:
            return [self._mesh.size * shape.block for shape in self._shapes]
        return [min(shape.block, max(round_up(most, shape.tile), 1)) for shape in self._shapes]

    def compute(self, span: RepetitionRange) -> list[Chunk]:
        """A chunk for each of the job's rules."""
        index, start, stop = span
        mesh = None if self.jobs[index].constant else self._mesh
        step = self._shapes[index].block * (1 if mesh is None else mesh.size)
        with one_thread_a_call():
            calls = [
                self._call(index, mesh, first, min(first + step, stop))
                for first in range(start, stop, step)
            ]
        return [Chunk.joining(chunks) for chunks in zip(*calls, strict=True)]

    def _call(self, index: int, mesh: Mesh | None, start: int, stop: int) -> list[Chunk]:
        shape = self._shapes[index]
        starts = start + shape.block * np.arange(1 if mesh is None else mesh.size)
        arguments = self._inputs(index, mesh), np.uint64(self._seed), starts, stop
        errors, by_rule, shared = jax.device_get(run_block(shape, mesh, *arguments))
        job, statuses, tried = self.jobs[index], shared["statuses"].sum(0), shape.method.modes
        if statuses[Status.NEEDS_REFIT] and Mode.STABLE not in tried:
            left = statuses[Status.NEEDS_REFIT] / statuses.sum()
            modes = modes_to_retry(job.settings.learner, task_of(job), tried, left)
            self._shapes[index] = replace(shape, method=replace(shape.method, modes=modes))
            return self._call(index, mesh, start, stop)
        if statuses[Status.CLASSES_TOO_FAR]:
            raise far_groups_error()

        by_rule, shared = jax.tree.map(lambda sums: sums.sum(0, sums.dtype), (by_rule, shared))
        return [
            Chunk(
                start,
                np.concatenate(errors[:, rule])[: stop - start],
                {name: sums[rule] for name, sums in by_rule.items()} | shared,
            )
            for rule in range(len(shape.method.rules))
        ]

    def _inputs(self, index: int, mesh: Mesh | None) -> Inputs:
        job = self.jobs[index]

        def placed(leaf: Any) -> Any:
            key = id(leaf), mesh  # jobs share their data, and so one copy on each device
            if key not in self._placed:
                self._placed[key] = on_device(leaf, mesh and NamedSharding(mesh, PartitionSpec()))
            return self._placed[key]

        return Inputs(jax.tree.map(placed, job.source), job.settings)

    @cached_property
    def _shapes(self) -> list[Shape]:
        return [in_blocks(job, self._block_size, default_device()) for job in self.jobs]

    @cached_property
    def _mesh(self) -> Mesh | None:
        """All local devices, unless there is one or ``jax.default_device`` names one."""
        chosen = jax.config.jax_default_device  # type: ignore[attr-defined]
        if chosen is not None and not isinstance(chosen, str):
            return None
        devices = jax.local_devices(backend=chosen)
        return Mesh(np.array(devices), ("blocks",)) if len(devices) > 1 else None
