"""Keeping LAPACK to one thread while blocks of members already fill the cores.

Its own threads spin between the many small factorisations, which can double the time of a fit.
"""

import contextlib
import functools
import threading
from collections.abc import Iterator

import scipy.linalg  # noqa: F401  # jaxlib calls SciPy's LAPACK, which must be loaded to be found
from threadpoolctl import ThreadpoolController

_LIMITED = threading.Lock()


@contextlib.contextmanager
def one_thread_a_call() -> Iterator[None]:
    """The limit is the whole process's, and only the thread that set it can lift it.

    So the first thread to come sets and lifts it, and the others leave it alone meanwhile.
    """
    with contextlib.ExitStack() as stack:
        if _LIMITED.acquire(blocking=False):
            stack.callback(_LIMITED.release)
            stack.enter_context(_libraries().limit(limits=1))
        yield


@functools.cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
