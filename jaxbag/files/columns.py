"""Which of a column's text is numbers, missing values or neither."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxbag.core.checks import LARGEST_VALUE

_MISSING = {
    *("na", "n/a", "<na>", "nan", "null", "?", ".", "-"),
    *("#n/a", "#value!", "#div/0!", "#ref!", "#name?", "#num!"),
}
_NUMBER = re.compile(r"[+−-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+−-]?\d+)?")
_NOT_THOUSANDS = r"(?m)^(?![+−-]?[1-9]\d{{0,2}}{0}\d{{3}}$).*{0}"


class Column(NamedTuple):
    path: Path
    name: str
    text: np.ndarray
    lines: np.ndarray
    literal: bool
    """Whether its values are categories, just as they are written."""

    def holds(self, row: int | np.intp) -> str:
        """The start of a message about one cell."""
        return f"{self.path}, line {self.lines[row]}, column {self.name!r} holds {self.text[row]!r}"

    def first(self, value: str) -> str:
        """The same for the first cell with this value."""
        return self.holds(np.argmax(self.text == value))

    def numbers(self) -> np.ndarray | None:
        """Its values if all are numbers, with either decimal mark. NaN is one."""
        text = "\0".join(self.text).replace(",", ".").replace("−", "-")
        try:
            values = np.array(text.split("\0"), object).astype(float)
        except ValueError:
            return None
        return values if "_" not in text and len(values) == len(self.text) else None

    def missing(self) -> np.ndarray:
        """Whether each cell is empty, or stands for a missing value."""
        if (numbers := self.numbers()) is not None:
            return np.isnan(numbers)
        values = set(self.text)
        words = {value for value in values if value.lower() in _MISSING}
        if "+" in values or (self.literal and not all(map(is_number, values - words - {""}))):
            words -= values if self.literal else {"-"}
        return np.fromiter((not value or value in words for value in self.text), bool)


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def complete_rows(columns: Sequence[Column], drop: bool) -> np.ndarray:
    """Which rows have no missing value. Unless the others may be dropped, a ``ValueError``."""
    missing: Any = np.array([column.missing() for column in columns])
    lacking = missing.any(0)
    if not lacking.any() or (drop and not lacking.all()):
        return ~lacking
    empty = missing.all(1)
    which = int(np.argmax(empty if empty.any() else missing[:, lacking.argmax()]))
    column, row = columns[which], missing[which].argmax()
    remedies = ['missing = "drop", which leaves those rows out'] * (not empty.any())
    remedies += [f'drop = ["{column.name}"]'] * (which < len(columns) - 1)
    if column.text[row] and not any(map(is_number, column.text)):
        remedies += [f'categorical = ["{column.name}"] if that is a category']
    otherwise = f", or write under [data] {'; or '.join(remedies)}" * bool(remedies)
    raise ValueError(
        f"{column.holds(row)}, a missing value, and {lacking.sum():,} of {len(lacking):,} rows "
        f"have one. Fill them in{otherwise}."
    )


def checked_numbers(columns: Sequence[Column], decimal: str | None) -> list[np.ndarray | None]:
    """The values of each column of one file, or None for text."""
    values = [None if column.literal else column.numbers() for column in columns]
    numeric = [(c, own) for c, own in zip(columns, values, strict=True) if own is not None]
    _check_decimal_marks([column for column, _ in numeric], decimal)
    for column, own in numeric:
        for row in np.flatnonzero(np.abs(own) > LARGEST_VALUE):
            raise ValueError(
                f"{column.holds(row)}, and the limit is ±{LARGEST_VALUE:g}. Correct it, or remove "
                "the row."
            )
    return values


def _check_decimal_marks(columns: Sequence[Column], decimal: str | None) -> None:
    """A file has one mark. Unless it is stated, that must not be one to separate thousands."""
    texts = ["\n".join(column.text) for column in columns]

    examples = {}
    for mark, (column, text) in itertools.product(",.", zip(columns, texts, strict=True)):
        if mark not in examples and mark in text:
            examples[mark] = column.holds(text.count("\n", 0, text.index(mark)))
    for mark, place in examples.items():
        if len(examples) > 1 or decimal not in (None, mark):
            other = examples.get("." if mark == "," else ",", f'[data] has decimal = "{decimal}"')
            raise ValueError(
                f"{place}, but {other}. Write all numbers with one decimal mark, and no separator "
                "of thousands."
            )
        marked = [text for text in texts if mark in text]
        if decimal or any(re.search(_NOT_THOUSANDS.format(re.escape(mark)), t) for t in marked):
            return
        # Three decimals throughout are common with a point. Thousands would mix with whole numbers.
        if mark == "," or any(re.search(r"(?m)^[+-]?\d{3}$", text) for text in marked):
            raise ValueError(
                f"{place}. If its {mark!r} separates thousands, remove it. If it is the decimal "
                f'mark, write decimal = "{mark}" under [data].'
            )
