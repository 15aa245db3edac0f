"""Noticing that the process was forked after JAX had started. It does without JAX itself."""

import os
import sys

jax_is_lost = False


def watch() -> None:
    """Take note of every fork from now on."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_after_fork)


def _after_fork() -> None:
    global jax_is_lost
    # No public function says whether JAX has started without starting it.
    backends = sys.modules.get("jax._src.xla_bridge")
    jax_is_lost = bool(getattr(backends, "_backends", None))
