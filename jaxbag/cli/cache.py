"""Keeping the command's compilations on disk, so that a second run skips them."""

import hashlib
import os
import platform
import stat
import warnings
from pathlib import Path

import jax
import numpy as np
import platformdirs

VARIABLE = "JAXBAG_CACHE"
_MOST_BYTES = 2**29
_DAMAGED = "Error reading persistent compilation cache entry"


def turn_on() -> None:
    """Use the user's private cache folder, unless JAX has been given one or the user wants none."""
    name = os.environ.get(VARIABLE, platformdirs.user_cache_dir("jaxbag", appauthor=False))
    if not name or jax.config.jax_compilation_cache_dir:  # type: ignore[attr-defined]
        return
    folder = Path(name, f"compiled-{_processor()}").expanduser()
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
    except OSError:
        return  # as in a read-only home, where compiling again is all that is lost
    if not _is_private(folder):
        # Whoever can write there can run code as this user.
        warnings.warn(
            f"Others can write to {folder}, so no compilation is kept there or taken from it. "
            f"Remove it, or name another folder in {VARIABLE}.",
            stacklevel=1,
        )
        return
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_compilation_cache_max_size", _MOST_BYTES)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    warnings.filterwarnings("ignore", "Error writing persistent compilation cache entry")
    _empty_when_damaged(folder)


def _processor() -> str:
    """Machines may share a home folder, and must not run code that needs another's instructions."""
    features = platform.machine(), np.show_config("dicts").get("SIMD Extensions")
    return hashlib.sha256(repr(features).encode()).hexdigest()[:8]


def _is_private(folder: Path) -> bool:
    if not hasattr(os, "getuid"):
        return True  # Windows keeps a user's profile private by other means
    details = folder.stat()
    return details.st_uid == os.getuid() and not details.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _empty_when_damaged(folder: Path) -> None:
    """A killed run can leave half an entry, of which JAX would warn for ever and never replace."""
    show = warnings.showwarning

    def show_or_mend(message: Warning | str, *details: object, **more: object) -> None:
        if not str(message).startswith(_DAMAGED):
            return show(message, *details, **more)  # type: ignore[arg-type]
        for entry in folder.glob("jit_*"):
            entry.unlink(missing_ok=True)

    warnings.showwarning = show_or_mend
