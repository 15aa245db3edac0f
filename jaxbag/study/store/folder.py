"""A result folder's layout, and reading it."""

import contextlib
import json
import os
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from jaxbag.study.records import Chunk, Record, Scale
from jaxbag.study.result import LEFT_OUT, Result
from jaxbag.study.store import atomic, blocks
from jaxbag.study.store.definition import digest
from jaxbag.version import __version__

FORMAT = 2
DEFINITION = "study.json"


def load(folder: str | os.PathLike[str]) -> Result:
    """The results that a folder holds, whether its study is finished, stopped or still running.

    Args:
        folder: One that ``Study.run`` or ``jaxbag run`` wrote to.

    Returns:
        The repetitions that are there. ``finished`` says whether they are all.

    Examples:
        >>> from jaxbag import Bagging, Holdout, Study, datasets, load
        >>> methods = {"vote": Bagging(rule="vote"), "distance": Bagging(rule="distance")}
        >>> study = Study(Holdout(*datasets.ripley()), methods, {"max_samples": [75, 200]}, 100)
        >>> result = study.run(out="results/rules")
        >>> load("results/rules").summary().equals(result.summary())
        True
    """
    folder = checked_path(folder)
    stored = read_definition(folder)
    if stored is None:
        raise ValueError(f"{folder} is not a result folder: there is no {folder / DEFINITION}.")
    records = empty_records(stored, stored["repetitions"])
    for key, chunk in chunks(folder, lambda _: "Run the study again to replace it."):
        if key in records:
            records[key].enter(chunk)
    result = Result(stored["grid"], list(stored["methods"]), list(records.values()), stored)
    if result.leaves_failures_out:
        warnings.warn(f"{folder}: {LEFT_OUT}", stacklevel=2)
    return result


def checked_path(folder: Any) -> Path:
    if not isinstance(folder, str | os.PathLike) or folder == "":
        raise ValueError(f"A result folder must be given as a path, not as {folder!r}.")
    return home(folder)


def home(path: str | os.PathLike[str]) -> Path:
    """The path with a leading ~ expanded, if that names a user."""
    try:
        return Path(path).expanduser()
    except RuntimeError:
        return Path(path)


def read_definition(folder: Path) -> dict[str, Any] | None:
    """What the folder says of its study, or None if it has none."""
    path = folder / DEFINITION
    if not path.is_file():
        return None
    with contextlib.suppress(json.JSONDecodeError, UnicodeError, LookupError, TypeError):
        stored = json.loads(path.read_bytes())
        if stored["format"] > FORMAT:
            raise ValueError(
                f"{folder} has the format {stored['format']}, and jaxbag {__version__} "
                f"reads up to {FORMAT}. Upgrade jaxbag."
            )
        if stored.pop("checksum") == _checksum(stored):
            return _from_format_1(stored) if stored["format"] == 1 else stored
    raise ValueError(
        f"{path} is damaged, or not jaxbag's. Choose another folder. If it was jaxbag's, you "
        "can also remove it and run the same study again, which keeps its blocks."
    )


def _from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    """That format left failures out, and its folds were always dealt out in turn."""
    for cell in stored["cells"]:
        rows, folds = range(cell["n_test"] or 0), cell["folds"]
        cell["fold_sizes"] = [len(rows[k::folds]) for k in range(folds)] if folds > 1 else None
    return stored | {"on_failure": "omit"}


def write_definition(folder: Path, definition: dict[str, Any]) -> None:
    """Record the study, unless the folder says just that already."""
    path = folder / DEFINITION
    content = json.dumps(definition | {"checksum": _checksum(definition)}, indent=1).encode()
    if not path.is_file() or path.read_bytes() != content:
        atomic.write(path, content)


def empty_records(definition: dict[str, Any], repetitions: int) -> dict[str, Record]:
    """By key, in the order of the cells and methods."""
    records, cells = {}, (cell for cell in definition["cells"] for _ in definition["methods"])
    for about, cell in zip(definition["records"], cells, strict=True):
        records[about["key"]] = Record(about["constant"], Scale(**cell), repetitions)
    return records


def chunks(folder: Path, remedy: Callable[[Path], str]) -> Iterator[tuple[str, Chunk]]:
    """Those of every sound block, with a warning for each of the others."""
    for path in blocks.files(folder):
        if (sound := blocks.read(path)) is None:
            warnings.warn(f"The block {path} is damaged. {remedy(path)}", stacklevel=3)
        yield from sound or ()


def _checksum(definition: dict[str, Any]) -> str:
    return digest(json.dumps(definition))  # as text, since the order of methods and keys counts
