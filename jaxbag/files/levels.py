"""The distinct values of a column of text, which must be the same in each file."""

import itertools
import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from jaxbag.files.columns import Column, is_number
from jaxbag.files.sheet import listed

_LIKE_A_NUMBER = re.compile(r"^\W*\d|\d[.,]\d|[$€£¥]\s*\d")
_STRAY_MARKS = re.compile(r"[\s\0.,;:]")


def of(columns: Sequence[Column]) -> tuple[list[str], list[np.ndarray]]:
    """The first file's values, sorted, and each file's as positions among them."""
    spellings = list(map(_spellings, columns))
    position = {key: k for k, key in enumerate(sorted(spellings[0]))}
    levels, codes = [spellings[0][key] for key in position], []
    for column, own in zip(columns, spellings, strict=True):
        for key in (key for key in own if key not in position):
            raise ValueError(
                f"{column.first(own[key])}, which {columns[0].path} never has: it has "
                f"{listed(levels)}. Correct the value, or remove the row."
            )
        code = {value: position[key] for key, value in own.items()}
        codes.append(np.array([code[value] for value in column.text]))
    return levels, codes


def _spellings(column: Column) -> dict[str, str]:
    """Each value, by what is left of it without case and stray marks, in which files may differ."""
    spellings: dict[str, str] = {}
    for value in dict.fromkeys(column.text):
        key = _STRAY_MARKS.sub("", unicodedata.normalize("NFKC", value).casefold())
        # Within one file, Aa and AA may be a slip or two genotypes.
        if (earlier := spellings.setdefault(value if column.literal else key, value)) != value:
            raise ValueError(
                f"{column.first(value)}, and an earlier line has {earlier!r}. Spell them alike or, "
                f'if they differ, write categorical = ["{column.name}"] under [data].'
            )
    return spellings


def refuse_spoilt_numbers(columns: Sequence[Column], is_target: bool) -> None:
    """Refuse numbers beside text and, in a feature, text that looks like a number."""
    distinct = [list(dict.fromkeys(column.text)) for column in columns]
    beside_numbers = any(is_number(value) for values in distinct for value in values)
    for column, values in zip(columns, distinct, strict=True):
        for value in itertools.filterfalse(is_number, values):
            if beside_numbers or (not is_target and _LIKE_A_NUMBER.search(value)):
                raise ValueError(
                    f"{column.first(value)}, which is not a number, in a column that looks "
                    "numeric. Write plain numbers or, if these are categories, "
                    f'categorical = ["{column.name}"] under [data].'
                )
