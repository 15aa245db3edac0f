"""Sharing calls of a kernel between threads, so that all cores work and Ctrl-C is heard."""

import contextlib
import functools
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

import jax
import numpy as np
import scipy.linalg  # noqa: F401  # jaxlib calls SciPy's LAPACK, which must be loaded to be found
from threadpoolctl import ThreadpoolController

from jaxbag.runtime import forks

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_LIMITED = threading.Lock()


def refuse_if_forked() -> None:
    """Raise a ``RuntimeError`` if JAX's threads stayed behind in the parent, and so would hang."""
    if forks.jax_is_lost:
        raise RuntimeError(
            "JAX cannot run in a process that was forked after JAX had started. Start workers with "
            "multiprocessing.get_context('spawn'), or with joblib. jaxbag already uses all cores."
        )


def run_all(
    function: Callable[[Item], Outcome], items: Sequence[Item], threads: int
) -> Iterable[Outcome]:
    """``in_threads``, unless there is nothing to share out."""
    return in_threads(function, items, threads) if len(items) > 1 else map(function, items)


def with_block(results: Any, length: int, where: Any, block: Item) -> Item:
    """The results with a block's put in place. The first block, with None, allocates them all."""
    if results is None:
        results = jax.tree.map(lambda part: np.zeros((length, *part.shape[1:]), part.dtype), block)
    for whole, part in zip(jax.tree.leaves(results), jax.tree.leaves(block), strict=True):
        whole[where] = part
    return results


def in_threads(
    function: Callable[[Item], Outcome], items: Iterable[Item], threads: int
) -> Iterator[Outcome]:
    """``map`` on worker threads, in order, a few items ahead.

    The caller only waits, so Ctrl-C reaches it at once, even in the middle of a compilation.
    """
    refuse_if_forked()
    device = jax.config.jax_default_device  # type: ignore[attr-defined]

    def work(item: Item) -> Outcome:
        with jax.default_device(device):
            return function(item)

    pool = _pool(threads)
    pending: deque[Future[Outcome]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * threads:
                yield _outcome(pending.popleft())
        while pending:
            yield _outcome(pending.popleft())
    finally:
        for future in pending:
            future.cancel()


@functools.cache
def _pool(threads: int) -> ThreadPoolExecutor:
    # Starting threads anew would take as long as a small fit.
    return ThreadPoolExecutor(threads, thread_name_prefix="jaxbag")


def _outcome(future: Future[Outcome]) -> Outcome:
    # On Windows, a wait without a timeout does not see Ctrl-C.
    while not future.done():
        wait([future], timeout=0.2)
    return future.result()


@contextlib.contextmanager
def one_thread_a_call() -> Iterator[None]:
    """Keep LAPACK to one thread. More would spin between factorisations, and double a fit's time.

    The limit is the whole process's, and only the thread that set it can lift it. So the first
    thread to come sets and lifts it, and the others leave it alone meanwhile.
    """
    with contextlib.ExitStack() as stack:
        if _LIMITED.acquire(blocking=False):
            stack.callback(_LIMITED.release)
            stack.enter_context(_libraries().limit(limits=1))
        yield


@functools.cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
