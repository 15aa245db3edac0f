"""Adding to a result folder, as its only writer."""

import contextlib
import importlib.metadata
import os
import platform
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from jaxbag.study.records import Chunk, Record
from jaxbag.study.store import atomic, blocks, folder, lock
from jaxbag.study.store.definition import differences
from jaxbag.study.store.pending import Pending
from jaxbag.version import __version__

_LIBRARIES = "jax", "jaxlib", "numpy", "scipy", "optax"


class Writer:
    """A folder that this process alone may add to, while it is entered."""

    def __init__(self, path: str | os.PathLike[str], definition: dict[str, Any]) -> None:
        self.path, self.definition = folder.checked_path(path), definition
        self._keys = [record["key"] for record in definition["records"]]
        self._pending = Pending()
        self._ceilings: dict[str, int] = {}

    def __enter__(self) -> Self:
        folder.read_definition(self.path)  # so that another program's folder is left untouched
        try:
            (self.path / blocks.FOLDER).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            reason = f"Cannot write to the folder {self.path}: {error.strerror}. Choose another."
            raise atomic.WriteError(error.errno, reason) from None
        self._lock = lock.acquire(self.path)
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

    def unconfirmed(self) -> dict[int, Record]:
        """By position, all that the folder holds of each record that other code may have made."""
        known = {record["key"]: record.get("code") for record in self._before["records"]}
        doubtful = {
            r["key"] for r in self.definition["records"] if known.get(r["key"]) != r["code"]
        }
        if not doubtful & self._stored_keys:
            return {}
        records = folder.empty_records(self.definition, 0)
        for key, chunk in folder.chunks(self.path, _set_aside):
            if key in doubtful:
                records[key].extend(max(chunk.stop, records[key].repetitions))
                records[key].enter(chunk)
        stored = {i: own for i, own in enumerate(records.values()) if own.repetitions}
        longest = max((record.repetitions for record in stored.values()), default=0)
        for record in stored.values():
            record.extend(longest)
        return stored

    @property
    def stored_on_failure(self) -> str | None:
        """How the folder's study has treated failures so far, if it says."""
        return self._before.get("on_failure")

    def records(self, repetitions: int) -> list[Record]:
        """What the folder has of the first so many repetitions, which it now expects."""
        self._flush()
        expected = repetitions
        records, self._ceilings = folder.empty_records(self.definition, repetitions), {}
        for key, chunk in folder.chunks(self.path, _set_aside):
            if key in records and not records[key].enter(chunk) and chunk.stop > repetitions:
                expected = max(expected, chunk.stop)
                # Its sums cannot be cut short. The part wanted is run again, but not stored twice.
                self._ceilings[key] = min(chunk.start, self._ceilings.get(key, chunk.start))
        self.definition = self.definition | {"repetitions": expected}
        folder.write_definition(self.path, self.definition)
        return list(records.values())

    def keep(self, chunks: Mapping[int, Chunk]) -> None:
        """Store new chunks of the records at these positions, soon."""
        for position, chunk in chunks.items():
            if chunk.stop <= self._ceilings.get(self._keys[position], chunk.stop):
                self._pending.add(self._keys[position], chunk)
        if self._pending.is_due():
            self._flush()

    def _flush(self) -> None:
        if chunks := self._pending.chunks():
            blocks.write(self.path, chunks)
        self._pending.clear()

    def _adopt(self) -> None:
        """Take the folder over, unless it holds a different study."""
        if (stored := folder.read_definition(self.path)) is not None:
            reason = next(differences(stored, self.definition), None)
            found = {record["key"] for record in stored["records"]}
        else:
            found = {key for path in blocks.files(self.path) for key, _ in blocks.read(path) or ()}
            reason = None if found <= set(self._keys) else "its blocks belong to another"
            stored = {"versions": [], "records": []}
        if reason:
            raise ValueError(
                f"{self.path} holds a different study: {reason}. Choose another folder. "
                "A stored study can only gain repetitions, methods and grid values."
            )
        self._before, self._stored_keys = stored, found
        versions = stored["versions"] + [_versions()] * (_versions() not in stored["versions"])
        head = {"format": folder.FORMAT, "versions": versions}
        self.definition = head | self.definition
        for place in self.path, self.path / blocks.FOLDER:
            atomic.remove_unfinished(place)


def _versions() -> dict[str, str]:
    libraries = {name: importlib.metadata.version(name) for name in _LIBRARIES}
    return {"jaxbag": __version__, "python": platform.python_version()} | libraries


def _set_aside(path: Path) -> str:
    path.replace(path.with_suffix(".damaged"))
    return "It is set aside, and its repetitions are run again."
