"""Calling compiled code from the host: in float64, on all cores, and open to Ctrl-C."""

import contextlib
import functools
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

import jax
import numpy as np

from jaxbag.core.checks import is_traced
from jaxbag.ensemble.compiling import Turn
from jaxbag.ensemble.sizes import platform

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_MOST_THREADS = 32
_ALIGNMENT = 64
_WORTH_PLACING = 2**20
"""A call copies fewer bytes than this sooner than ``device_put`` returns."""
_TURN = Turn()
_COMPILER_OPTIONS: dict[str, dict[str, Any]] = {
    "cpu": {
        # By default XLA uses half of an AVX-512 register.
        "xla_cpu_prefer_vector_width": 512,
        # In JAX 0.10 this pass drops optimisation barriers before the fusion that they are for.
        "xla_disable_hlo_passes": "cse_barrier_expander",
    },
    # Autotuning can take minutes, and which kernel wins it changes the rounding between runs.
    "gpu": {"xla_gpu_autotune_level": 0},
}


@contextlib.contextmanager
def engine_settings() -> Iterator[None]:
    """The JAX settings that the kernels are written for, on this thread alone."""
    with (
        jax.enable_x64(True),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
        jax.default_matmul_precision("highest"),  # a GPU would round float32 factors to 11 bits
        jax.debug_nans(False),
        jax.debug_infs(False),
    ):
        yield


def kernel(*static: str) -> Callable[[Callable[..., Outcome]], Callable[..., Outcome]]:
    """``jax.jit`` for functions that the host calls, whatever the user's JAX settings are."""

    def decorate(function: Callable[..., Outcome]) -> Callable[..., Outcome]:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Outcome:
            try:
                with engine_settings():
                    return compiled(function, static, platform())(*args, **kwargs)
            finally:
                _TURN.end()

        return call

    return decorate


@functools.cache
def compiled(function: Callable[..., Any], static: tuple[str, ...], platform: str) -> Any:
    """A kernel's ``jit`` for one kind of device."""

    @functools.wraps(function)
    def trace(*args: Any, **kwargs: Any) -> Any:
        _TURN.take()
        return function(*args, **kwargs)

    return jax.jit(trace, static_argnames=static, compiler_options=_COMPILER_OPTIONS.get(platform))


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


def n_threads() -> int:
    """How many calls to keep in flight. XLA leaves cores idle while it runs one small kernel."""
    if platform() != "cpu":
        return 2
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_THREADS)


def aligned_zeros(rows: int, columns: int) -> np.ndarray:
    """A matrix that XLA on a CPU can read in place. It copies one that is not aligned."""
    memory = np.zeros(rows * columns + _ALIGNMENT // 8)
    start = -memory.ctypes.data % _ALIGNMENT // 8
    return memory[start : start + rows * columns].reshape(rows, columns)


def on_device(tree: Item, sharding: Any = None) -> Item:
    """The tree with its large arrays on the device, so that several calls share one copy."""

    def place(leaf: Any) -> Any:
        large = getattr(leaf, "nbytes", 0) > _WORTH_PLACING
        return jax.device_put(leaf, sharding) if large else leaf

    with engine_settings():
        return jax.tree.map(place, tree)


def run_all(
    function: Callable[[Item], Outcome], items: Sequence[Item], threads: int
) -> Iterable[Outcome]:
    """``in_threads``, unless there is nothing to share out."""
    return in_threads(function, items, threads) if len(items) > 1 else map(function, items)


def entered(results: Any, length: int, where: Any, block: Item) -> Item:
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
