"""Adding to a result folder, as its only writer."""

import contextlib
import importlib.metadata
import os
import platform
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import filelock

import jaxbag
from jaxbag.study.records import Piece, Record
from jaxbag.study.store import atomic, blocks, folder
from jaxbag.study.store.definition import differences
from jaxbag.study.store.pending import Pending

_LIBRARIES = "jax", "jaxlib", "numpy", "scipy", "optax"


class Writer:
    """A folder that this process alone may add to, while it is entered."""

    def __init__(self, path: str | os.PathLike[str], definition: dict[str, Any]) -> None:
        self._path, self.definition = folder.checked_path(path), definition
        self._keys = [record["key"] for record in definition["records"]]
        self._pending = Pending()
        self._ceilings: dict[str, int] = {}

    def __enter__(self) -> Self:
        folder.read_definition(self._path)  # so that another program's folder is left untouched
        # The system lifts this lock when its process ends, however that happens.
        self._lock = filelock.FileLock(self._path / ".lock", blocking=False)
        try:
            (self._path / blocks.FOLDER).mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
        except filelock.Timeout:
            raise ValueError(
                f"Another run is writing to {self._path}. Wait for it, or choose another folder."
            ) from None
        except OSError as error:
            reason = f"Cannot write to the folder {self._path}: {error.strerror}. Choose another."
            raise atomic.WriteError(error.errno, reason) from None
        try:
            self._adopt()
        except BaseException:
            self._lock.release()
            raise
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            # After an error or Ctrl-C too, but then a failure here must not hide that one.
            with contextlib.nullcontext() if kind is None else contextlib.suppress(OSError):
                self._flush()
        finally:
            self._lock.release()

    def records(self, repetitions: int) -> list[Record]:
        """What the folder has of the first so many repetitions, which it now expects."""
        self._flush()
        expected = repetitions
        records, self._ceilings = folder.empty_records(self.definition, repetitions), {}
        for key, piece in folder.pieces(self._path, _set_aside):
            if key in records and not records[key].enter(piece) and piece.stop > repetitions:
                expected = max(expected, piece.stop)
                # Its sums cannot be cut short. The part wanted is run again, but not stored twice.
                self._ceilings[key] = min(piece.start, self._ceilings.get(key, piece.start))
        self.definition = self.definition | {"repetitions": expected}
        folder.write_definition(self._path, self.definition)
        return list(records.values())

    def keep(self, pieces: Mapping[int, Piece]) -> None:
        """Store new pieces of the records at these positions, soon."""
        for position, piece in pieces.items():
            if piece.stop <= self._ceilings.get(self._keys[position], piece.stop):
                self._pending.add(self._keys[position], piece)
        if self._pending.is_due():
            self._flush()

    def _flush(self) -> None:
        if pieces := self._pending.pieces():
            blocks.write(self._path, pieces)
        self._pending.clear()

    def _adopt(self) -> None:
        """Take the folder over, unless it holds a different study."""
        if (stored := folder.read_definition(self._path)) is not None:
            reason = next(differences(stored, self.definition), None)
        else:
            found = {key for path in blocks.files(self._path) for key, _ in blocks.read(path) or ()}
            reason = None if found <= set(self._keys) else "its blocks belong to another"
            stored = {"versions": []}
        if reason:
            raise ValueError(
                f"{self._path} holds a different study: {reason}. Choose another folder. "
                "A stored study can only gain repetitions, methods and grid values."
            )
        versions = stored["versions"] + [_versions()] * (_versions() not in stored["versions"])
        head = {"format": folder.FORMAT, "versions": versions}
        self.definition = head | self.definition
        for place in self._path, self._path / blocks.FOLDER:
            atomic.remove_unfinished(place)


def _versions() -> dict[str, str]:
    libraries = {name: importlib.metadata.version(name) for name in _LIBRARIES}
    return {"jaxbag": jaxbag.__version__, "python": platform.python_version()} | libraries


def _set_aside(path: Path) -> str:
    path.replace(path.with_suffix(".damaged"))
    return "It is set aside, and its repetitions are run again."
