"""Keeping the command's compilations on disk, so that a second run skips them."""

import builtins
import glob
import hashlib
import os
import platform
import re
import stat
import warnings
from pathlib import Path

import jax
import numpy as np
import platformdirs

VARIABLE = "JAXBAG_CACHE"
_MOST_BYTES = 2**29
_UNREAD = re.compile(
    r"Error reading persistent compilation cache entry for '(?P<kernel>.+?)': (?P<error>\w+)"
)


def turn_on() -> None:
    """Use the user's private cache folder, unless JAX has been given one or the user wants none."""
    name = os.environ.get(VARIABLE, platformdirs.user_cache_dir("jaxbag", appauthor=False))
    if not name or jax.config.jax_compilation_cache_dir:  # type: ignore[attr-defined]
        return
    folder = Path(name, f"compiled-{_processor()}").expanduser()
    try:
        if VARIABLE not in os.environ and folder.parent.is_dir():
            folder.parent.chmod(0o700)  # jaxbag's own, which a lax umask may have left open
        if not (_make_private(folder.parent) and _make_private(folder)):
            return
        _date_undated_entries(folder)
    except OSError:
        return  # as in a read-only home, where compiling again is all that is lost
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_compilation_cache_max_size", _MOST_BYTES)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    warnings.filterwarnings("ignore", "Error writing persistent compilation cache entry")
    _remove_when_damaged(folder)


def _processor() -> str:
    """Machines may share a home folder, and must not run code that needs another's instructions."""
    features = platform.machine(), np.show_config("dicts").get("SIMD Extensions")
    return hashlib.sha256(repr(features).encode()).hexdigest()[:8]


def _make_private(folder: Path) -> bool:
    """Whether the folder, made if need be, is the user's alone. Others could plant code in it."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if not (private := _is_private(folder)):
        warnings.warn(
            f"Others can write to {folder}, so no compilation is kept there or taken from it. "
            f"Run chmod go-w on it, or name another folder in {VARIABLE}.",
            stacklevel=1,
        )
    return private


def _is_private(folder: Path) -> bool:
    if not hasattr(os, "getuid"):
        return True  # Windows keeps a user's profile private by other means
    details = folder.stat()
    return details.st_uid == os.getuid() and not details.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _date_undated_entries(folder: Path) -> None:
    """A killed run can leave an entry without its time of use, and JAX then writes no other."""
    for entry in folder.glob("*-cache"):
        if not (date := entry.with_name(f"{entry.name.removesuffix('-cache')}-atime")).exists():
            date.touch()


def _remove_when_damaged(folder: Path) -> None:
    """A killed run can leave half an entry, of which JAX would warn for ever and never replace."""
    show = warnings.showwarning

    def show_or_mend(message: Warning | str, *details: object, **more: object) -> None:
        if not (unread := _UNREAD.match(str(message))):
            return show(message, *details, **more)  # type: ignore[arg-type]
        # A lock that another run holds, or a file that cannot be reached, damages nothing.
        cause = getattr(builtins, unread["error"], Exception)
        if unread["error"] != "Timeout" and not issubclass(cause, OSError):
            for entry in folder.glob(f"{glob.escape(unread['kernel'])}*"):
                entry.unlink(missing_ok=True)

    warnings.showwarning = show_or_mend
