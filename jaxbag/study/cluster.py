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

import jaxbag
from jaxbag.study.engine import Engine, Stretch
from jaxbag.study.records import Piece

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
    """Raise a ``ValueError`` unless this is None or a Dask client."""
    if client is not None and not isinstance(client, _distributed().Client):
        raise ValueError(f"client must be a dask.distributed.Client, not {client!r}.")


class Cluster:
    """An engine on a client's workers."""

    def __init__(self, client: Any, engine: Engine) -> None:
        import cloudpickle

        self._client, self._threads, self._counted = client, 0, -float("inf")
        with _explained(), warnings.catch_warnings():
            # As a task, the data outlives any worker. Scattered, as Dask advises, it would not.
            warnings.filterwarnings("ignore", "Sending large graph")
            self._engine = client.submit(
                _unpack, cloudpickle.dumps(engine), jaxbag.__version__, pure=False
            )

    def task_lengths(self, repetitions: int) -> list[int]:
        """Repetitions in a task of each job: whole calls on the workers' kind of device."""
        with _explained():
            if not self._client.nthreads():
                logging.getLogger("jaxbag").warning("Waiting for a Dask worker to join.")
            calls = self._client.submit(Engine.calls, self._engine, pure=False).result()
            share = repetitions * len(calls) // self._window()
        return [call * min(max(share // call, 1), _MOST_CALLS_A_TASK) for call in calls]

    def compute(self, stretches: Iterable[Stretch]) -> Iterator[tuple[Stretch, list[Piece]]]:
        """Their pieces, in order, with enough tasks ahead to keep every worker busy."""
        pending: deque[Any] = deque()
        with _explained():
            for stretch in stretches:
                task = _compute, self._engine, jaxbag.__version__, *stretch
                pending.append(self._client.submit(*task, pure=False))
                while len(pending) > self._window():
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()

    def _window(self) -> int:
        if time.monotonic() > self._counted + _SECONDS_BETWEEN_COUNTS:  # workers come and go
            self._threads, self._counted = sum(self._client.nthreads().values()), time.monotonic()
        return _TASKS_A_THREAD * max(self._threads, 1)


def _unpack(packed: bytes, version: str) -> Engine:
    _check_release(version)
    return pickle.loads(packed)


def _compute(engine: Engine, version: str, *stretch: int) -> tuple[Stretch, list[Piece]]:
    _check_release(version)
    return Stretch(*stretch), engine.compute(Stretch(*stretch))


def _check_release(version: str) -> None:
    if version != jaxbag.__version__:
        raise ValueError(
            f"A Dask worker has jaxbag {jaxbag.__version__}, and this process has {version}. "
            "Install the same release on both."
        )


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    """Dask's errors about the cluster itself, as one that says what to do."""
    from concurrent.futures import CancelledError

    distributed = _distributed()
    try:
        yield
    except (distributed.KilledWorker, CancelledError, OSError, ModuleNotFoundError) as error:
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
