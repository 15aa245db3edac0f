"""Calling compiled code from the host: in float64, and with the options that suit the device."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import jax
import numpy as np

from jaxbag import forks
from jaxbag.core.arithmetic import Tree
from jaxbag.core.checks import is_traced
from jaxbag.ensemble.compiling import Turn
from jaxbag.ensemble.sizes import platform

Outcome = TypeVar("Outcome")

_ALIGNMENT = 64
_WORTH_PLACING = 2**20
"""A call copies fewer bytes than this sooner than ``device_put`` returns."""
_TURN = Turn()
_SKIPPED = ["cse_barrier_expander"] if jax.__version_info__ < (0, 11) else []
"""In JAX 0.10 this pass drops optimisation barriers before the fusion that they are for. Without
it, 0.12.0 aborts the interpreter."""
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
# XLA's older emitters take three fifths of the time. From JAX 0.11 a kernel cannot choose them.
_HASTE = {"xla_cpu_use_fusion_emitters": False} if jax.__version_info__ < (0, 11) else {}


@contextlib.contextmanager
def engine_settings() -> Iterator[None]:
    """The JAX settings that the kernels are written for, on this thread alone."""
    forks.check()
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
    Called with ``brief=True``, it is compiled in haste, as suits a call of under a millisecond.
    """

    def decorate(function: Callable[..., Outcome]) -> Callable[..., Outcome]:
        @functools.wraps(function)
        def call(*args: Any, brief: bool = False, **kwargs: Any) -> Outcome:
            tuning = (_ONE_CORE if one_core else {}) | (_HASTE if brief else {})
            try:
                with engine_settings():
                    return compiled(function, static, platform(), **tuning)(*args, **kwargs)
            finally:
                _TURN.end()

        return call

    return decorate


@functools.cache
def compiled(
    function: Callable[..., Any], static: tuple[str, ...], platform: str, **on_a_cpu: Any
) -> Any:
    """A kernel's ``jit`` for one kind of device."""

    @functools.wraps(function)
    def trace(*args: Any, **kwargs: Any) -> Any:
        _TURN.take()
        return function(*args, **kwargs)

    options = _COMPILER_OPTIONS.get(platform, {}) | (on_a_cpu if platform == "cpu" else {})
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
