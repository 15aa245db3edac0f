"""A CSV file as named columns of text, with the line of each row."""

import csv
import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxbag.core.checks import suggestion

LARGEST_FILE = 2**30
_LINES_FOR_TITLES, _MOST_NAMED = 50, 10
_SEPARATORS = ",;\t|"
_UNNAMED = re.compile(r"|Unnamed: [\d.]+|\.\.\.\d+|row\.names")
"""What pandas, R and readr call row numbers, also after reading and writing them again."""

_Row = tuple[int, list[str]]


class Sheet(NamedTuple):
    path: Path
    names: list[str]
    cells: np.ndarray
    """Text, with a column for each name."""
    lines: np.ndarray
    notes: list[str]

    def position(self, name: str, role: str) -> int:
        """That of the one column of this name, or else of it in another letter case."""
        if self.names.count(name) == 1:
            return self.names.index(name)
        alike = [i for i, own in enumerate(self.names) if _same(own, name)]
        if not alike:
            raise _no_column(self.path, name, role, self.names)
        if len(alike) > 1:
            raise ValueError(f"{self.path} has {len(alike)} columns named {name!r}. Rename one.")
        return alike[0]


def read(path: Path, target: str, encoding: str) -> Sheet:
    """The rows under the header, which is the line that names the target."""
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise ValueError(f"{path} is over {LARGEST_FILE >> 30} GiB. Pass it as arrays instead.")
        with path.open(encoding=encoding) as file:
            head = list(itertools.islice(file, _LINES_FOR_TITLES))
            separator, above = _find_header(head, path, target)
            rows = list(_rows(itertools.chain(head, file), separator))
    except OSError as error:
        raise ValueError(
            f"Cannot read {path}: {error.strerror}. A path is relative to the study file."
        ) from None
    except UnicodeError:
        raise ValueError(
            f"{path} is not text in {encoding.removesuffix('-sig')}. Save it as CSV in UTF-8. If "
            'it is CSV already, name its encoding under [data], as in encoding = "cp1252".'
        ) from None
    except csv.Error as error:
        raise ValueError(f"{path} is not CSV ({error}). Look for a quote left open.") from None
    notes = [f"{path}: what stands above the header, in line {rows[above][0]}, is left out."]
    return _sheet(path, rows[above], rows[above + 1 :], head, separator, notes if above else [])


def listed(values: Sequence[Any], form: Any = repr) -> str:
    """The first few, for a message."""
    return ", ".join(map(form, values[:_MOST_NAMED])) + ", …" * (len(values) > _MOST_NAMED)


def _rows(lines: Iterable[str], separator: str) -> Iterator[_Row]:
    """The rows that are not empty, each with its first line, and without empty cells at its end."""
    composed = (unicodedata.normalize("NFC", text) for text in lines)
    reader, line = csv.reader(composed, delimiter=separator, skipinitialspace=True), 1
    for row in reader:
        cells = list(map(str.strip, row))
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield line, cells
        line = reader.line_num + 1


def _find_header(head: list[str], path: Path, target: str) -> tuple[str, int]:
    """The separator, and how many rows stand above the widest that has the target as a name."""
    tables = {sep: list(_rows(head, sep)) for sep in _SEPARATORS}
    headers = [
        (_width(cells), -above, separator)
        for separator, rows in tables.items()
        for above, (_, cells) in enumerate(rows)
        if _width(cells) > 1 and _names_target(rows, above, target)
    ]
    if headers:
        _, above, separator = max(headers)
        return separator, -above
    rows = max(tables.values(), key=lambda rows: sum(len(cells) > 1 for _, cells in rows))
    if (widest := max((len(cells) for _, cells in rows), default=0)) < 2:
        raise ValueError(
            f"{path} has no table in its first {_LINES_FOR_TITLES} lines. It needs a header of "
            "column names, and commas, semicolons or tabs between the columns."
        )
    line, names = next(row for row in rows if len(row[1]) >= max(widest - 1, 2))
    raise _no_column(f"{path}, line {line},", target, "the target", names)


def _names_target(rows: list[_Row], index: int, target: str) -> bool:
    """Whether the row holds the target as a column's name, and not as one of its values."""
    cells = rows[index][1]
    column = next((i for i, cell in enumerate(cells) if _same(cell, target)), None)
    if column is None:
        return False
    signs_of_data = (
        any(len(other) >= len(cells) - 1 and _width(other) > 1 for _, other in rows[:index]),
        any(other[column:][:1] == [cells[column]] for _, other in rows[index + 1 :]),
        any(re.fullmatch(r"[+-]?[\d.,]+", cell) for cell in cells),
    )
    return sum(signs_of_data) < 2


def _sheet(
    path: Path, header: _Row, rows: list[_Row], head: list[str], separator: str, notes: list[str]
) -> Sheet:
    """The rows under their names, without row numbers."""
    names = [" ".join(name.split()) for name in header[1]]
    if not rows:
        raise ValueError(f"{path} has no rows under its header, in line {header[0]}.")
    # R's write.table has no name for its row numbers, which it quotes.
    quoted = re.match(r'"\d+"', "".join(head[rows[0][0] - 1 :][:1]))
    if quoted and all(cells[0].isdecimal() and len(cells) == len(names) + 1 for _, cells in rows):
        names = ["", *names]

    for (line, cells), following in zip(rows, [line for line, _ in rows[1:]] + [0], strict=True):
        spans_lines = following != line + 1
        if spans_lines and any(
            "\n" in one and one.count(separator) >= len(names) - 1 for one in cells
        ):
            raise ValueError(
                f"{path}, line {line} opens a quote that takes in other rows. Close it."
            )
        if len(cells) > len(names):
            raise ValueError(
                f"{path}, line {line} has more cells than the {len(names)} of the header, in line "
                f"{header[0]}. Name every column (row names by a {separator!r} at the header's "
                "start), quote text that holds the separator, and write numbers with a point."
            )
        if cells == header[1]:
            raise ValueError(f"{path}, line {line} repeats the header. Remove it.")
        cells += [""] * (len(names) - len(cells))

    table, lines = (
        np.array([cells for _, cells in rows], object),
        np.array([row[0] for row in rows]),
    )
    first = len(list(itertools.takewhile(is_unnamed, names[:-1])))
    if table[:, :first].astype(bool).any():
        notes = [*notes, f"{path}: the unnamed first column labels the rows, and is left out."]
    kept = [i for i in range(first, len(names)) if names[i] or any(table[:, i])]
    filled = table[:, first:].astype(bool).any(1)
    return Sheet(path, [names[i] for i in kept], table[:, kept][filled], lines[filled], notes)


def is_unnamed(name: str) -> bool:
    """Whether a column has no name, or one that a program gave it for want of one."""
    return bool(_UNNAMED.fullmatch(name))


def _width(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _same(name: str, other: str) -> bool:
    return name.casefold().split() == other.casefold().split()


def _no_column(place: object, name: str, role: str, names: list[str]) -> ValueError:
    return ValueError(
        f"{place} has no column {name!r}, which is {role}.{suggestion(name, names)} "
        f"Its header has {listed(names)}. Name one of those."
    )
