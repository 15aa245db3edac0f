"""Blocks on a Dask cluster. Dask places them, and computes again what a lost worker held."""

import contextlib
import importlib
import logging
import pickle
import time
import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

from jaxbag.study import code
from jaxbag.study.engine import Engine, RepetitionRange
from jaxbag.study.jobs import program_of
from jaxbag.study.records import Chunk
from jaxbag.version import __version__

_MOST_CALLS_A_TASK = 16
"""A call takes tens of milliseconds, and Dask's handling of a task takes several."""
_TASKS_A_THREAD = 4
_SECONDS_TO_CONNECT, _SECONDS_BETWEEN_COUNTS = 10, 1


def connect(address: str) -> Any:
    """A client of the scheduler at this address."""
    try:
        return _distributed().Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConnectionError(
            f"No Dask scheduler answers at {address!r} ({error}). Start one with `dask scheduler`, "
            "and give the address that it prints."
        ) from None


def check_client(client: Any) -> None:
    """Raise an error unless this is None or an open Dask client."""
    if client is not None and not isinstance(client, _distributed().Client):
        raise ValueError(f"client must be a dask.distributed.Client, not {client!r}.")
    if client is not None and client.status in ("closing", "closed"):
        raise ConnectionError("The Dask client is closed. Run again with a new Client.")


class Cluster:
    """An engine on a client's workers."""

    def __init__(self, client: Any, engine: Engine) -> None:
        import cloudpickle

        self._client, self._threads, self._counted = client, 0, -float("inf")
        with _explained(self._client), warnings.catch_warnings():
            # As a task, the data outlives any worker. Scattered, as Dask advises, it would not.
            warnings.filterwarnings("ignore", "Sending large graph")
            self._engine = client.submit(_unpack, cloudpickle.dumps(engine), _release(), pure=False)

    def task_lengths(self, repetitions: int) -> list[int]:
        """Repetitions in a task of each job: whole calls on the workers' kind of device."""
        with _explained(self._client):
            calls = self._result(self._client.submit(Engine.calls, self._engine, pure=False))
            share = repetitions * len(calls) // self._window()
        return [call * min(max(share // call, 1), _MOST_CALLS_A_TASK) for call in calls]

    def compute(
        self, ranges: Iterable[RepetitionRange]
    ) -> Iterator[tuple[RepetitionRange, list[Chunk]]]:
        """Their chunks, in order, with enough tasks ahead to keep every worker busy."""
        pending: deque[Any] = deque()
        with _explained(self._client):
            for span in ranges:
                task = _compute, self._engine, _release(), *span
                pending.append(self._client.submit(*task, pure=False))
                while len(pending) > self._window():
                    yield self._result(pending.popleft())
            while pending:
                yield self._result(pending.popleft())

    def _result(self, future: Any) -> Any:
        """Waits for it, and says so whenever that is for want of any worker."""
        said = False
        while True:
            try:
                return future.result(timeout=_SECONDS_BETWEEN_COUNTS)
            except TimeoutError:
                if future.done():
                    return future.result()
            deserted = not self._client.nthreads()
            if deserted and not said:
                logging.getLogger("jaxbag").warning(
                    "The Dask cluster has no worker. Waiting for one to join."
                )
            said = deserted

    def _window(self) -> int:
        if time.monotonic() > self._counted + _SECONDS_BETWEEN_COUNTS:  # workers come and go
            self._threads, self._counted = sum(self._client.nthreads().values()), time.monotonic()
        return _TASKS_A_THREAD * max(self._threads, 1)


def _unpack(packed: bytes, release: str) -> Engine:
    _check_release(release)
    return pickle.loads(packed)


def _compute(engine: Engine, release: str, *span: int) -> tuple[RepetitionRange, list[Chunk]]:
    _check_release(release)
    job = engine.jobs[span[0]]
    program = job.shape.method.program
    if code.UNKNOWN not in program and program_of(job, engine.programs) != program:
        raise ValueError(
            "A Dask worker has other code for your learner or rule than this process, or another "
            "release of JAX. Install the same on both, and restart the workers."
        )
    return RepetitionRange(*span), engine.compute(RepetitionRange(*span))


def _release() -> str:
    return f"{__version__} ({code.SOURCE[:8]})"


def _check_release(release: str) -> None:
    if release != _release():
        raise ValueError(
            f"A Dask worker has jaxbag {_release()}, and this process has {release}. "
            "Install the same release on both, and restart the workers."
        )


@contextlib.contextmanager
def _explained(client: Any) -> Iterator[None]:
    """Dask's errors about the cluster itself, as one that says what to do."""
    from concurrent.futures import CancelledError

    from distributed import KilledWorker

    try:
        yield
    except Exception as error:
        # Once a client is closed, each of its methods fails in another way.
        check_client(client)
        if not isinstance(error, KilledWorker | CancelledError | OSError | ModuleNotFoundError):
            raise
        cause = str(error).rstrip(".") or type(error).__name__
        raise ConnectionError(
            f"The Dask cluster could not finish: {cause}. Check that it is up, and that its "
            "workers have jaxbag and enough memory. Run again to resume from a result folder."
        ) from error


def _distributed() -> Any:
    try:
        return importlib.import_module("distributed")
    except ImportError:
        raise ValueError("A cluster needs Dask. Install jaxbag with its extra, [dask].") from None
