"""Keeping LAPACK to one thread while blocks of members already fill the cores.

Its own threads spin between the many small factorisations, which can double the time of a fit.
"""

import threading
from typing import Any

import scipy.linalg  # noqa: F401  # jaxlib calls SciPy's LAPACK, which must be loaded to be found
from threadpoolctl import ThreadpoolController


class _Limit:
    """The limit is the whole process's, so the last of several threads to leave lifts it."""

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0
        self._libraries: Any = None

    def __enter__(self) -> None:
        with self._lock:
            if self._libraries is None:
                self._libraries = ThreadpoolController().select(user_api="blas")
            if not self._users:
                self._limit = self._libraries.limit(limits=1)
            self._users += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


one_thread_a_call = _Limit()
