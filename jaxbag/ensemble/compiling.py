"""Keeping compilations from exhausting the process's memory, or its memory maps."""

import contextlib
import ctypes
import gc
import itertools
import sys
import threading
import time
from pathlib import Path

import jax

_MAPS, _MOST_MAPS = Path("/proc/self/maps"), Path("/proc/sys/vm/max_map_count")
_CROWDED = 0.7
_COMPILATIONS, _HARMLESS = itertools.count(1), 3
"""Counting the maps is slow, and the first few compilations are what a user waits for."""
_LONG_COMPILATION = 1
"""In seconds. A shorter one frees too little to be worth returning."""
_LOCK = threading.Lock()


class Turn(threading.local):
    """A thread's turn to compile. Each compilation takes hundreds of MiB, and several cores."""

    _taken = False

    def take(self) -> None:
        """Wait until no other thread compiles."""
        if not self._taken:
            self._taken, self._since = _LOCK.acquire(), time.monotonic()
            # Tracing makes so many objects that it would set off a search of all for garbage.
            self._collects = gc.isenabled()
            gc.disable()

    def end(self) -> None:
        """Tidy up and let the next one go, if this thread has compiled."""
        if self._taken:
            try:
                if next(_COMPILATIONS) > _HARMLESS:
                    _make_room_to_compile()
                if time.monotonic() - self._since > _LONG_COMPILATION:
                    _return_freed_memory()
            finally:
                self._taken = False
                if self._collects:
                    gc.enable()
                _LOCK.release()


def _make_room_to_compile() -> None:
    """Forget all compilations before they crash the process.

    Each takes hundreds of memory maps on a CPU, and Linux allows a process only so many.
    """
    with contextlib.suppress(FileNotFoundError, PermissionError):
        if _MAPS.read_bytes().count(b"\n") > _CROWDED * int(_MOST_MAPS.read_text()):
            jax.clear_caches()
            gc.collect()


def _return_freed_memory() -> None:
    """glibc would keep what the compilation has freed, for each thread anew."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
