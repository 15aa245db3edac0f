"""Calling compiled code from the host: in float64, one compilation at a time, and with the options
that suit the device."""

import contextlib
import functools
import gc
import itertools
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np

from jaxbag.core.checks import is_traced
from jaxbag.numerics.arithmetic import Tree
from jaxbag.runtime.device import default_device
from jaxbag.runtime.threads import refuse_if_forked

Outcome = TypeVar("Outcome")

_ALIGNMENT = 64
_WORTH_PLACING = 2**20
"""A call copies fewer bytes than this sooner than ``device_put`` returns."""
_SKIPPED = ["cse_barrier_expander"] if jax.__version_info__ < (0, 11) else []
"""In JAX 0.10 this pass drops optimisation barriers before the fusion that they are for. Disabling
it in JAX 0.12.0 would abort the interpreter."""
_COMPILER_OPTIONS: dict[str, dict[str, Any]] = {
    # By default XLA uses half of an AVX-512 register.
    "cpu": {"xla_cpu_prefer_vector_width": 512, "xla_disable_hlo_passes": ",".join(_SKIPPED)},
    # Autotuning can take minutes, and which kernel wins it changes the rounding between runs.
    "gpu": {"xla_gpu_autotune_level": 0},
}
_ONE_CORE = {
    "xla_disable_hlo_passes": ",".join([*_SKIPPED, "cpu-parallel-task-assigner"]),
    "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
}
_MAPS, _MOST_MAPS = Path("/proc/self/maps"), Path("/proc/sys/vm/max_map_count")
_CROWDED = 0.7
_COMPILATIONS, _HARMLESS = itertools.count(1), 3
"""Counting the maps is slow, and the first few compilations are what a user waits for."""


class _CompileLock(threading.local):
    """Held from the start of a trace to the end of its call. Compiling takes hundreds of MiB."""

    _lock = threading.Lock()
    _held = False

    def acquire(self) -> None:
        self._held = self._held or self._lock.acquire()

    def release(self) -> None:
        if self._held:
            try:
                if next(_COMPILATIONS) > _HARMLESS:
                    _make_room_to_compile()
            finally:
                self._held = False
                self._lock.release()


_COMPILE_LOCK = _CompileLock()


def _make_room_to_compile() -> None:
    """Forget all compilations before they crash the process.

    Each takes hundreds of memory maps on a CPU, and Linux allows a process only so many.
    """
    with contextlib.suppress(FileNotFoundError, PermissionError):
        if _MAPS.read_bytes().count(b"\n") > _CROWDED * int(_MOST_MAPS.read_text()):
            jax.clear_caches()
            gc.collect()


@contextlib.contextmanager
def engine_settings() -> Iterator[None]:
    """The JAX settings that the kernels are written for, on this thread alone."""
    refuse_if_forked()
    with (
        jax.enable_x64(True),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
        jax.default_matmul_precision("highest"),  # a GPU would round float32 factors to 11 bits
        jax.debug_nans(False),
        jax.debug_infs(False),
    ):
        yield


def kernel(
    *static: str, one_core: bool = False
) -> Callable[[Callable[..., Outcome]], Callable[..., Outcome]]:
    """``jax.jit`` for functions that the host calls, whatever the user's JAX settings are.

    With ``one_core`` it does not share out its loops, since other calls fill the other cores.
    """

    def decorate(function: Callable[..., Outcome]) -> Callable[..., Outcome]:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Outcome:
            platform = default_device().platform
            try:
                with engine_settings():
                    return compiled(function, static, platform, one_core)(*args, **kwargs)
            finally:
                _COMPILE_LOCK.release()

        return call

    return decorate


@functools.cache
def compiled(
    function: Callable[..., Any], static: tuple[str, ...], platform: str, one_core: bool
) -> Any:
    """A kernel's ``jit`` for one kind of device."""

    @functools.wraps(function)
    def trace(*args: Any, **kwargs: Any) -> Any:
        _COMPILE_LOCK.acquire()
        return function(*args, **kwargs)

    options = _COMPILER_OPTIONS.get(platform, {})
    if one_core and platform == "cpu":
        options = options | _ONE_CORE
    return jax.jit(trace, static_argnames=static, compiler_options=options)


def nestable_kernel(*static: str) -> Callable[[Callable[..., Outcome]], Callable[..., Outcome]]:
    """``kernel`` or, inside the user's own transformation, a ``jit``, which takes no options."""

    def decorate(function: Callable[..., Outcome]) -> Callable[..., Outcome]:
        outermost, nested = kernel(*static)(function), jax.jit(function, static_argnames=static)

        def call(*args: Any) -> Outcome:
            # Under jit, even a constant is traced once it is placed.
            if not is_traced((args, jax.device_put(0))):
                return outermost(*args)
            with jax.default_matmul_precision("highest"):
                return nested(*args)

        return call

    return decorate


def aligned_empty(rows: int, columns: int) -> np.ndarray:
    """A matrix that XLA on a CPU can read in place. It copies one that is not aligned."""
    memory = np.empty(rows * columns + _ALIGNMENT // 8)
    start = -memory.ctypes.data % _ALIGNMENT // 8
    return memory[start : start + rows * columns].reshape(rows, columns)


def on_device(tree: Tree, sharding: Any = None) -> Tree:
    """The tree with its large arrays on the device, so that several calls share one copy."""

    def place(leaf: Any) -> Any:
        large = getattr(leaf, "nbytes", 0) > _WORTH_PLACING
        return jax.device_put(leaf, sharding) if large else leaf

    with engine_settings():
        return jax.tree.map(place, tree)
