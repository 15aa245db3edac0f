"""The lock that gives a result folder one writer at a time."""

import errno
import sys
from pathlib import Path

import filelock

from jaxbag.study.store.atomic import WriteError

_NO_LOCKS = errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP


def acquire(folder: Path) -> filelock.BaseFileLock:
    """The folder's lock, held. The system lifts it when its process ends, however that happens."""
    path = folder / ".lock"
    lock = filelock.FileLock(path, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        if _has_locks(path):
            message = f"Another run is writing to {folder}. Wait for it, or choose another folder."
        else:
            message = (
                f"The file system of {folder} has no locks, so {path} marks a run that is writing, "
                "and stays if that run is killed. If none is, remove that file and run again."
            )
        raise ValueError(message) from None
    except OSError as error:
        cause = "its file system has no locks" if error.errno in _NO_LOCKS else error.strerror
        message = f"Cannot lock the folder {folder}: {cause}. Choose another."
        raise WriteError(error.errno, message) from None
    return lock


def _has_locks(path: Path) -> bool:
    """Without them, filelock takes the file's being there for the lock."""
    if sys.platform == "win32":
        return True
    import fcntl

    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return error.errno not in _NO_LOCKS
    return True
