"""Refusing to compute in a process forked after JAX had started, where it would hang for ever."""

import os
import sys

_jax_is_lost = False


def watch() -> None:
    """Take note of every fork from now on."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_after_fork)


def check() -> None:
    """Raise a ``RuntimeError`` if JAX's threads stayed behind in the parent process."""
    if _jax_is_lost:
        raise RuntimeError(
            "JAX cannot run in a process that was forked after JAX had started. Start workers with "
            "multiprocessing.get_context('spawn'), or with joblib. jaxbag already uses all cores."
        )


def _after_fork() -> None:
    global _jax_is_lost
    # No public function says whether JAX has started without starting it.
    backends = sys.modules.get("jax._src.xla_bridge")
    _jax_is_lost = bool(getattr(backends, "_backends", None))
