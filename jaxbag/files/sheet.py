"""A CSV file as a table of numbers and text, indexed by the lines of the file."""

import csv
import itertools
import re
import warnings
from pathlib import Path
from typing import NamedTuple, TextIO

import pandas as pd

from jaxbag.core.checks import suggestion

LARGEST_FILE = 2**32
_LINES_FOR_TITLES, _MOST_NAMED = 50, 12
_PANDAS = tuple(map(int, pd.__version__.split(".")[:2]))
_EVERY_DIGIT = {"float_precision": "round_trip"} if _PANDAS < (3, 1) else {}
_SEPARATOR = r"[,;\t|]"
_UNNAMED = re.compile(r"|Unnamed: [\d.]+|\.\.\.\d+|row\.names")
"""What pandas, R and readr call row numbers, also after reading and writing them again."""


class Sheet(NamedTuple):
    path: Path
    cells: pd.DataFrame
    """Empty cells are NaN."""
    notes: list[str]

    def place(self, line: int, column: str) -> str:
        return f"{self.path}, line {line}, column {column!r}"

    def column(self, name: str, role: str) -> str:
        """The file's own spelling of a name, whose letter case may differ."""
        if name in self.cells:
            return name
        alike = [own for own in self.cells if own.casefold() == name.strip().casefold()]
        if len(alike) != 1:
            raise ValueError(_no_column(self.path, name, role, list(self.cells)))
        return alike[0]


def read(path: Path, target: str, encoding: str) -> Sheet:
    """The rows under the header, which is the first line that names the target."""
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise ValueError(f"{path} is over {LARGEST_FILE >> 30} GiB. Pass it as arrays instead.")
        with path.open(encoding=encoding) as file:
            line, names, separator = _header(file, path, target)
            start = file.tell()
            quoted = file.readline().startswith('"')
            file.seek(start)
            cells = _body(file, path, line, len(names), separator)
    except OSError as error:
        raise ValueError(
            f"Cannot read {path}: {error.strerror}. A path is relative to the study file."
        ) from None
    except UnicodeError:
        raise ValueError(
            f"{path} is not text in the encoding {encoding}. Save it as CSV in UTF-8, or name its "
            'encoding under [data], as in encoding = "cp1252" or encoding = "utf-16".'
        ) from None
    if len(longer := cells[len(names)].dropna()):
        # R's write.table has no title for its quoted row names. Decimal commas add cells too.
        if len(longer) < len(cells) or not cells[0].is_unique or (separator == "," and not quoted):
            raise _too_long(path, longer.index[0], line, len(names))
        names = ["", *names]
    return _named(path, cells, names, line)


def _header(file: TextIO, path: Path, target: str) -> tuple[int, list[str], str]:
    """Its line and names, and the separator, which is whichever stands beside the target."""
    name = f' *"? *{re.escape(target.strip())} *"? *'
    beside = re.compile(f"(?:^|{_SEPARATOR}){name}({_SEPARATOR})|({_SEPARATOR}){name}$", re.I)
    seen = []
    for number, text in enumerate(itertools.islice(iter(file.readline, ""), _LINES_FOR_TITLES), 1):
        if match := beside.search(text):
            separator = match[1] or match[2]
            names = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
            if sum(bool(name.strip()) for name in names) > 1:
                return number, [name.strip() for name in names], separator
        seen.append([name for part in re.split(_SEPARATOR, text) if (name := part.strip('" \n'))])
    widest = max(seen, key=len, default=[])
    if len(widest) < 2:
        raise ValueError(
            f"{path} has no table in its first {_LINES_FOR_TITLES} lines. It needs a header of "
            "column names, and commas, semicolons or tabs between the columns."
        )
    header = next(names for names in seen if len(names) >= max(len(widest) - 1, 2))
    raise ValueError(_no_column(path, target, "the target", header, seen.index(header) + 1))


def _body(file: TextIO, path: Path, line: int, width: int, separator: str) -> pd.DataFrame:
    """The rows that are not empty, with room for one column more than the header has."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", pd.errors.ParserWarning)  # or it would drop those cells
            cells = pd.read_csv(
                file,
                sep=separator,
                names=range(width + 1),
                index_col=False,
                skipinitialspace=True,
                skip_blank_lines=False,
                keep_default_na=False,
                na_values=[""],
                low_memory=False,
                **_EVERY_DIGIT,
            )
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        if match := re.search(r"EOF inside string starting at row (\d+)", str(error)):
            place = f"{path}, line {line + 1 + int(match[1])}"
            raise ValueError(f"{place} opens a quote that never closes. Close it.") from None
        match = re.search(r"in line (\d+)", str(error))
        raise _too_long(path, line + int(match[1] if match else 1), line, width) from None
    cells.index += line + 1
    for number in cells.select_dtypes(exclude="number"):
        text = cells[number].astype(str).str.strip()
        cells[number] = text.where(cells[number].notna() & (text != "")).astype(object)
    return cells.dropna(how="all")


def _named(path: Path, cells: pd.DataFrame, names: list[str], line: int) -> Sheet:
    """The cells under their names, without row numbers and empty columns."""
    if cells.empty:
        raise ValueError(f"{path} has no rows under its header, in line {line}.")
    kept, notes = {}, []
    for number, name in enumerate(names):
        if name in kept:
            raise ValueError(f"{path}, line {line} has two columns named {name!r}. Rename one.")
        if not _UNNAMED.fullmatch(name):
            kept[name] = number
        elif cells[number].notna().any():
            if kept:
                raise ValueError(
                    f"{path}, line {line} has no name for column {number + 1}. Name or remove it."
                )
            notes.append(
                f"{path}: the unnamed column {number + 1} labels the rows, and is left out."
            )
    table = cells[list(kept.values())].set_axis(list(kept), axis=1)
    return Sheet(path, table.dropna(how="all"), notes)


def _too_long(path: Path, line: int, header: int, width: int) -> ValueError:
    return ValueError(
        f"{path}, line {line} has more cells than the {width} of the header, in line {header}. "
        "Name every column, quote text that holds the separator, and write numbers with a point."
    )


def _no_column(path: Path, name: str, role: str, names: list[str], line: int | None = None) -> str:
    listed = ", ".join(map(repr, names[:_MOST_NAMED])) + ", …" * (len(names) > _MOST_NAMED)
    return (
        f"{path} has no column {name!r}, which is {role}.{suggestion(name, names)} "
        f"Its header{f', in line {line},' if line else ''} has {listed}. Name one of those."
    )
