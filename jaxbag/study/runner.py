"""Filling records with the repetitions that they lack."""

import heapq
import itertools
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any

import numpy as np
from tqdm import tqdm

from jaxbag.runtime.device import default_device
from jaxbag.runtime.threads import in_threads, one_thread_a_call
from jaxbag.study.cluster import Cluster
from jaxbag.study.engine import Engine, RepetitionRange
from jaxbag.study.records import Chunk, Record

_JOBS_ABREAST = 32
"""So many jobs advance together, which makes an unfinished study worth a look. With more, their
compilations might not all stay in memory."""
_CALLS_A_THREAD = 4
"""A short study is cut this finely, so that all threads have work until near its end."""


def fill(
    records: Mapping[int, Record],
    engine: Engine,
    keep: Callable[[dict[int, Chunk]], None] | None,
    client: Any,
    progress: bool,
    title: str | None = None,
) -> None:
    """Run the engine's jobs, here or on a Dask cluster, and ``keep`` each record's new chunks."""
    jobs = engine.jobs
    missing = [_missing_ranges([records[position] for position in job.columns]) for job in jobs]
    total = sum(
        stop - start
        for job, own in zip(jobs, missing, strict=True)
        for start, stop in own * (not job.constant)
    )
    outcomes: Any
    if client is None:
        ranges = _ranges(
            missing, engine.calls(-(-total // (_CALLS_A_THREAD * default_device().threads)))
        )
        outcomes = in_threads(
            lambda one: (one, engine.compute(one)), ranges, default_device().threads
        )
    else:
        cluster = Cluster(client, engine)
        outcomes = cluster.compute(_ranges(missing, cluster.task_lengths(total // len(jobs))))

    hidden = not (progress and _is_watched())
    with (
        one_thread_a_call(),
        closing(outcomes),
        tqdm(
            desc=title, total=total, unit=" repetitions", leave=False, delay=0.5, disable=hidden
        ) as bar,
    ):
        for (index, start, stop), chunks in outcomes:
            own = {position: chunks[column] for position, column in jobs[index].columns.items()}
            new = {position: one for position, one in own.items() if records[position].enter(one)}
            if keep is not None:
                keep(new)
            bar.update(0 if jobs[index].constant else stop - start)


def _is_watched() -> bool:
    """Whether standard error is a terminal or a notebook. A log would keep every redrawing."""
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return in_notebook or (sys.stderr is not None and sys.stderr.isatty())


def _missing_ranges(records: Sequence[Record]) -> list[tuple[int, int]]:
    """Ranges that some record lacks, cut so that each record has all of one or none of it."""
    missing = [record.missing() for record in records]
    changes = (np.flatnonzero(np.diff(own)) + 1 for own in missing)
    ends = np.unique(np.concatenate([[0, len(missing[0])], *changes])).tolist()
    return [span for span in itertools.pairwise(ends) if any(own[span[0]] for own in missing)]


def _ranges(
    missing: Sequence[Iterable[tuple[int, int]]], lengths: Sequence[int]
) -> Iterator[RepetitionRange]:
    def of_job(job: int) -> Iterator[RepetitionRange]:
        for start, stop in missing[job]:
            for first in range(start, stop, lengths[job]):
                yield RepetitionRange(job, first, min(first + lengths[job], stop))

    for first in range(0, len(missing), _JOBS_ABREAST):
        abreast = range(len(missing))[first : first + _JOBS_ABREAST]
        yield from heapq.merge(*map(of_job, abreast), key=lambda span: span.start)
