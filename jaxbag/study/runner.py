"""Running jobs block by block, and gathering what they count."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import jax
import numpy as np
from tqdm import tqdm

from jaxbag.core.status import Ending, Status
from jaxbag.ensemble.blas import one_thread_a_call
from jaxbag.ensemble.dispatch import in_threads, n_threads, on_device
from jaxbag.estimators.failures import far_groups_error
from jaxbag.study.kernel import Block, Source, run_block
from jaxbag.study.plan import Job


@dataclass
class Record:
    """What one method did in one cell."""

    n_members: int
    errors: np.ndarray
    """Misclassified test rows in each repetition, or −1 where no member could be used."""
    failed_members: int
    curve: np.ndarray | None
    """The three lines of a ``Curve``."""
    statuses: np.ndarray
    endings: np.ndarray
    """How many members had each ``Status`` and each ``Ending``."""

    def causes(self) -> list[Status]:
        """The statuses of the members left out. Those that are ``OK`` lacked a class."""
        failed = [status for status in Status if status and self.statuses[status]]
        return failed + [Status.OK] * bool(self.failed_members > self.statuses[1:].sum())


def run_jobs(
    jobs: Sequence[Job], source: Source, seed: int, repetitions: int, progress: bool
) -> list[Record]:
    """A record for each recipe, in the order of the recipes."""
    source = on_device(source)
    shapes = [job.shape for job in jobs]

    def run(task: tuple[int, int]) -> tuple[Job, int, Block]:
        index, start = task
        job = jobs[index]
        arguments = job.learner, job.boxes, job.scheme, np.uint64(seed), start, job.repetitions
        block = jax.device_get(run_block(shapes[index], source, *arguments))
        if block.statuses[Status.UNSURE]:
            shapes[index] = replace(job.shape, refit=True)
            block = jax.device_get(run_block(shapes[index], source, *arguments))
        if block.statuses[Status.CLASSES_TOO_FAR]:
            raise far_groups_error()
        return job, start, block

    records = {
        position: _empty_record(job, repetitions) for job in jobs for position in job.columns
    }
    tasks = (
        (index, start)
        for index, job in enumerate(jobs)
        for start in range(0, job.repetitions, job.shape.block)
    )
    total = sum(job.repetitions for job in jobs if job.scheme is not None)
    with (
        one_thread_a_call,
        tqdm(total=total, unit=" repetitions", leave=False, delay=0.5, disable=not progress) as bar,
    ):
        for job, start, block in in_threads(run, tasks, n_threads()):
            count = min(job.shape.block, job.repetitions - start)
            for position, column in job.columns.items():
                _enter(
                    records[position], block, column, start, count, repetitions // job.repetitions
                )
            bar.update(count if job.scheme is not None else 0)
    return [records[position] for position in sorted(records)]


def _empty_record(job: Job, repetitions: int) -> Record:
    n_members = job.shape.n_members
    curve = np.zeros((3, n_members)) if job.shape.curves else None
    tallies = np.zeros(len(Status), int), np.zeros(len(Ending), int)
    return Record(n_members, np.empty(repetitions, np.int32), 0, curve, *tallies)


def _enter(record: Record, block: Block, column: int, start: int, count: int, copies: int) -> None:
    """Add a block's first ``count`` repetitions, each of which stands for ``copies`` equal ones."""
    errors, members = block.errors[:count, column], block.members[:count, column]
    record.errors[start : start + count * copies] = np.where(members > 0, errors, -1)
    record.failed_members += copies * int(np.sum(record.n_members - members))
    record.statuses += copies * block.statuses
    if block.endings is not None:
        record.endings += copies * block.endings
    if record.curve is not None and block.curves is not None:
        record.curve += copies * np.array([sums[column] for sums in block.curves], float)
