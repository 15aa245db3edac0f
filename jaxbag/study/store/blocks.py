"""A block file: chunks of records in NumPy's ``.npz`` format, named by its own digest."""

import hashlib
import io
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from jaxbag.study.records import Chunk
from jaxbag.study.store import atomic

FOLDER = "blocks"
_DIGITS = 32


def files(folder: Path) -> list[Path]:
    """The block files in a result folder."""
    return sorted(folder.glob(f"{FOLDER}/{'[0-9a-f]' * _DIGITS}.npz"))


def write(folder: Path, chunks: Iterable[tuple[str, Chunk]]) -> None:
    """Add one file that holds these chunks, each under its record's key."""
    packed: dict = {f"{key}-{chunk.start}": _packed(chunk) for key, chunk in chunks}
    content = io.BytesIO()
    np.savez(content, **packed)
    atomic.write(folder / FOLDER / _name(content.getvalue()), content.getvalue())


def read(path: Path) -> Iterator[tuple[str, Chunk]] | None:
    """A file's chunks, or None if any of its bytes has changed."""
    content = path.read_bytes()
    return _pieces(content) if _name(content) == path.name else None


def _name(content: bytes) -> str:
    return f"{hashlib.sha256(content).hexdigest()[:_DIGITS]}.npz"


def _packed(chunk: Chunk) -> np.ndarray:
    fields = {"errors": chunk.errors} | chunk.sums
    kinds = [(name, values.dtype, values.shape) for name, values in fields.items()]
    return np.array([tuple(fields.values())], kinds)


def _pieces(content: bytes) -> Iterator[tuple[str, Chunk]]:
    with np.load(io.BytesIO(content), allow_pickle=False) as archive:
        for title, packed in archive.items():
            key, start = title.split("-")
            sums = {name: packed[name][0].copy() for name in packed.dtype.names if name != "errors"}
            yield key, Chunk(int(start), packed["errors"][0], sums)
