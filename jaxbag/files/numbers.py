"""Which of a sheet's text is numbers, missing values or neither."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from jaxbag.core.checks import LARGEST_VALUE
from jaxbag.files.sheet import Sheet

_MISSING = {"na", "n/a", "#n/a", "<na>", "nan", "null", "?", ".", "-"}
_WITH_COMMA = r"[+-]?\d*,\d+(?:[eE][+-]?\d+)?"
_COULD_BE_THOUSANDS = r"[+-]?[1-9]\d{0,2},\d{3}"
_NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?")


def complete_rows(sheet: Sheet, literal: Collection[str], drop: bool) -> Sheet:
    """The sheet without missing values. In ``literal`` columns only an empty cell is one."""
    cells, missing = sheet.cells, sheet.cells.isna()
    for name in _text_columns(cells, but=literal):
        missing[name] |= cells[name].str.lower().isin(_MISSING)
    lines = cells.index[missing.any(axis=1)]
    if not len(lines):
        return sheet
    if drop and len(lines) < len(cells):
        note = f"{sheet.path}: {len(lines):,} of {len(cells):,} rows lack values, and are left out."
        return Sheet(sheet.path, cells.drop(lines), [*sheet.notes, note])
    name = missing.all().idxmax() if missing.all().any() else missing.loc[lines[0]].idxmax()
    line = missing[name].idxmax()
    value = cells[name][line]
    raise ValueError(
        f"{sheet.place(line, name)} has a missing value{'' if pd.isna(value) else f', {value!r}'}, "
        f"and {len(lines):,} of {len(cells):,} rows have one. Fill them in, or write under [data] "
        f'drop = ["{name}"]'
        + ("." if drop else ' or missing = "drop", which leaves those rows out.')
    )


def with_numbers(sheet: Sheet, literal: Collection[str], decimal: str | None) -> Sheet:
    """The sheet with each text column that holds only numbers converted."""
    cells, commas = sheet.cells.copy(), {}
    points = [name for name in cells.select_dtypes("number") if (cells[name] % 1 > 0).any()]
    for name in _text_columns(cells, but=literal):
        text = cells[name].str.replace("−", "-")
        has_comma = text.str.fullmatch(_WITH_COMMA).astype(bool)
        if not (has_comma | is_number(text)).all():
            continue
        if has_comma.any():
            commas[name] = text[has_comma]
        if text.str.contains(".", regex=False).any():
            points.append(name)
        cells[name] = text.str.replace(",", ".").astype(float)

    _check_decimal_marks(sheet, commas, points, decimal)
    for name in cells.select_dtypes("number"):
        for line, value in cells[name][~(np.abs(cells[name]) <= LARGEST_VALUE)].items():
            raise ValueError(
                f"{sheet.place(line, name)} holds {value:g}, and the limit is ±{LARGEST_VALUE:g}. "
                "Correct it, or remove the row."
            )
    return sheet._replace(cells=cells)


def is_number(text: pd.Series) -> pd.Series:
    """Whether each text is a number, with a point if it has a fraction."""
    return text.str.fullmatch(_NUMBER).astype(bool)


def _text_columns(cells: pd.DataFrame, but: Collection[str]) -> list[str]:
    return [name for name in cells.select_dtypes(exclude="number") if name not in but]


def _check_decimal_marks(
    sheet: Sheet, commas: dict[str, pd.Series], points: list[str], decimal: str | None
) -> None:
    """Commas are decimal if the file has no points, and some could not separate thousands."""
    if decimal == "," and points:
        values = sheet.cells[points[0]]
        line = values.astype(str).str.contains(r"\.\d*[1-9]").idxmax()
        raise ValueError(
            f'{sheet.place(line, points[0])} holds {values[line]}, but [data] has decimal = ",". '
            "Write all numbers with one decimal mark, and no separator of thousands."
        )
    if not commas or decimal == ",":
        return
    name, values = next(iter(commas.items()))
    place = f"{sheet.place(values.index[0], name)} holds {values.iloc[0]!r}"
    if points:
        raise ValueError(
            f"{place}, but column {points[0]!r} has decimal points. Write all numbers with one "
            "decimal mark, and no separator of thousands."
        )
    if decimal or all(own.str.fullmatch(_COULD_BE_THOUSANDS).all() for own in commas.values()):
        raise ValueError(
            f"{place}. If its comma separates thousands, remove it. If it is a decimal comma, "
            'write decimal = "," under [data].'
        )
