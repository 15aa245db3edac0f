"""Telling the files that the command has written into a folder from the user's own."""

import hashlib
import itertools
import warnings
from collections.abc import Iterable
from pathlib import Path

from jaxbag.study.store import atomic

_LIST = ".written"
"""A line for each file ever written here: its SHA-256, and its name."""
_SIGNS = {
    "summary.csv": b"method,error,mcse,repetitions,failed",
    "comparisons.csv": b"method,baseline,difference,mcse",
    "curves.csv": b"method,n_estimators,error,mcse",
    "bias_variance.csv": b"method,bayes_error,bayes_mcse,bias",
    "report.html": b"<h2>What was run</h2>",
}
_SIGN_OF_A_FIGURE = b"Matplotlib"


def check(folder: Path, names: Iterable[str]) -> None:
    """Raise a ``ValueError`` if writing one of these files would replace one of the user's.

    Releases before 0.5 kept no list, so theirs are known by sight.
    """
    lines = _lines(folder)
    for name in filter(lambda name: (folder / name).exists(), names):
        content = (folder / name).read_bytes()
        listed = any(line.endswith(f"  {name}") for line in lines)
        familiar = not listed and _SIGNS.get(name, _SIGN_OF_A_FIGURE) in content
        if _line(name, content) not in lines and not familiar:
            raise ValueError(
                f"{folder / name} is not as jaxbag wrote it, and would be replaced. Move or "
                "rename it, and run again."
            )


def write(folder: Path, name: str, content: bytes) -> None:
    """Write the file. One that was only known by sight may have been edited, and is kept."""
    check(folder, [name])  # a long run leaves time to save one
    path, lines = folder / name, _lines(folder)
    if path.exists() and _line(name, path.read_bytes()) not in [*lines, _line(name, content)]:
        places = (path.with_stem(f"{path.stem}-earlier-{i}") for i in itertools.count(1))
        kept = path.rename(next(place for place in places if not place.exists()))
        warnings.warn(f"The earlier {name} is kept as {kept}.", stacklevel=1)
    if _line(name, content) not in lines:
        # Listed first, so that a kill in between leaves no file of ours unlisted.
        atomic.write(folder / _LIST, "\n".join([*lines, _line(name, content), ""]).encode())
    atomic.write(path, content)


def _lines(folder: Path) -> list[str]:
    path = folder / _LIST
    return path.read_text(errors="replace").splitlines() if path.is_file() else []


def _line(name: str, content: bytes) -> str:
    return f"{hashlib.sha256(content).hexdigest()}  {name}"
