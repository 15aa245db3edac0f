"""Writing a file whole or not at all."""

import os
from pathlib import Path

_UNFINISHED = ".jaxbag-partial"


def write(path: Path, content: bytes) -> None:
    """Put the file in place once it is all on the disk, or raise an ``OSError`` that names it."""
    partial = path.with_name(f".{path.name}.{os.getpid()}{_UNFINISHED}")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        message = (
            f"Cannot write {path}: {error.strerror}. What the folder held before is whole. "
            "Make room or mend the cause, and run again to resume."
        )
        raise WriteError(error.errno, message) from None
    finally:
        partial.unlink(missing_ok=True)


def remove_unfinished(folder: Path) -> None:
    """Remove what writers that were killed left behind."""
    for partial in folder.glob(f".*{_UNFINISHED}"):
        partial.unlink(missing_ok=True)


class WriteError(OSError):
    """It keeps the cause's ``errno``, but shows only the message."""

    def __str__(self) -> str:
        return str(self.strerror)
