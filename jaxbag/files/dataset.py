"""Users' CSV files as features and labels. Text becomes indicators, and spoilt numbers never do."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxbag.files import levels, sheet
from jaxbag.files.columns import Column, checked_numbers, complete_rows
from jaxbag.files.sheet import Sheet, listed
from jaxbag.runtime.device import NUMBER, budget_for, spare_bytes

MOST_LEVELS = 100
_FEW = 10


class Columns(NamedTuple):
    """What a study file says of its data's columns."""

    target: str
    features: Sequence[str] | None = None
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    missing: str = "refuse"
    decimal: str | None = None
    encoding: str = "utf-8-sig"


def read(paths: Sequence[Path], settings: Columns) -> tuple[list[Any], list[str]]:
    """X and y of the training file, and then of any test file; and what was done to them."""
    sheets = [sheet.read(path, settings.target, settings.encoding) for path in paths]
    notes = [note for one in sheets for note in one.notes]
    wanted = _wanted(sheets[0], settings)
    for test in sheets[1:] * (settings.features is None):
        known = {name.casefold() for name in sheets[0].names}
        if extra := [name for name in test.names if name.casefold() not in known]:
            notes.append(f"{test.path}: the training file lacks {listed(extra)}, left out here.")
    files = [_columns(one, wanted, settings.missing == "drop", notes) for one in sheets]
    numbers = [checked_numbers(columns, settings.decimal) for columns in files]

    *features, target = zip(zip(*files, strict=True), zip(*numbers, strict=True), strict=True)
    encoded = [_encoded(*feature, notes) for feature in features]
    names = [name for own, _ in encoded for name in own]
    if not names:
        raise ValueError(f"{paths[0]} has no feature beside its target, {settings.target!r}.")
    arrays = []
    for file, y in enumerate(_labels(*target, notes)):
        X = np.column_stack([values[file] for _, values in encoded])
        arrays += [pd.DataFrame(X, columns=names, copy=False), y]
    return arrays, notes


def _wanted(train: Sheet, settings: Columns) -> dict[str, bool]:
    """The features and then the target, as the file spells them, and which are categorical."""
    target = train.names[train.position(settings.target, "the target")]
    features, dropped, literal = (
        [train.names[train.position(name, f"listed under {key}")] for name in names or ()]
        for key, names in zip(settings._fields[1:4], settings[1:4], strict=True)
    )
    if target in features:
        raise ValueError(f"The target, {target!r}, is listed under features. Remove it there.")
    left_out = {target, *dropped}
    if settings.features is None:
        features = [name for name in train.names if name not in left_out]
        for name in filter(sheet.is_unnamed, features):
            raise ValueError(
                f"{train.path} has no name for the column after "
                f"{train.names[train.names.index(name) - 1]!r}. Name it, remove it, or list the "
                "features under [data]."
            )
    return {name: name in literal for name in [*(f for f in features if f not in left_out), target]}


def _columns(one: Sheet, wanted: dict[str, bool], drop: bool, notes: list[str]) -> list[Column]:
    """The wanted columns, matched by name, in the rows that have all of them."""
    positions = [one.position(name, "in the training file") for name in wanted]
    if len(set(positions)) < len(positions):
        twice = [name for name, i in zip(wanted, positions, strict=True) if positions.count(i) > 1]
        raise ValueError(f"{one.path} has one column for {listed(twice)}. Add the other.")
    columns = [
        Column(one.path, name, one.cells[:, position], one.lines, literal)
        for (name, literal), position in zip(wanted.items(), positions, strict=True)
    ]
    if (kept := complete_rows(columns, drop)).all():
        return columns
    notes.append(
        f"{one.path}: {np.sum(~kept):,} of {len(kept):,} rows lack values, and are left out."
    )
    return [column._replace(text=column.text[kept], lines=one.lines[kept]) for column in columns]


def _encoded(
    columns: Sequence[Column], numbers: Sequence[Any], notes: list[str]
) -> tuple[list[str], Sequence[np.ndarray]]:
    """A feature's names and each file's values. The first level has no indicator: others fix it."""
    name, rows = columns[0].name, len(columns[0].text)
    if all(own is not None for own in numbers):
        if rows >= _FEW and (np.diff(numbers[0]) == 1).all():
            notes.append(
                f'The feature {name!r} counts the rows. Unless meant, write drop = ["{name}"].'
            )
        return [name], numbers
    count = len(set(columns[0].text))
    if not columns[0].literal:
        levels.refuse_spoilt_numbers(columns, is_target=False)
        if count > min(MOST_LEVELS, max(rows // 2, _FEW), max(rows - 1, 2)):
            raise ValueError(
                f"{columns[0].holds(0)}, one of {count:,} different texts in {rows:,} rows. If "
                f'they name the rows, write drop = ["{name}"] under [data], and if they are '
                f'categories, categorical = ["{name}"].'
            )
    (first, *others), codes = levels.of(columns)
    size, job = 4 * NUMBER * rows * count, f"The indicators of {name!r}"
    spare_bytes(budget_for(None), size, job, "Merge its rare values")
    notes.append(
        f"The feature {name!r} becomes indicators of {listed(others)}, against {first!r}."
        if others
        else f"The feature {name!r} is always {first!r}, and is left out."
    )
    indicators = [1.0 * (own[:, None] == np.arange(1, count)) for own in codes]
    return [f"{name}={level}" for level in others], indicators


def _labels(columns: Sequence[Column], numbers: Sequence[Any], notes: list[str]) -> list[Any]:
    """Each file's classes: whole numbers if all are, and otherwise text."""
    train, numeric = columns[0], all(own is not None for own in numbers)
    if numeric:
        for column, own in zip(columns, numbers, strict=True):
            for row in np.flatnonzero((own % 1 > 0) | (np.abs(own) > 2**53)):
                raise ValueError(
                    f"{column.holds(row)}, but a target must hold classes: whole numbers or text. "
                    f'Name another column or, for codes, write categorical = ["{column.name}"].'
                )
        columns = [
            column._replace(text=own.astype(int).astype(str).astype(object), literal=True)
            for column, own in zip(columns, numbers, strict=True)
        ]
    elif not train.literal:
        levels.refuse_spoilt_numbers(columns, is_target=True)
    classes, codes = levels.of(columns)
    if len(classes) < 2:
        raise ValueError(f"{train.holds(0)}, as does every line. A target needs two classes.")
    sizes = np.bincount(codes[0])
    rows = [f"{label} ({size:,})" for label, size in zip(classes, sizes, strict=True)]
    notes.append(
        f"The {len(rows):,} classes in {train.name!r}, with their rows, are {listed(rows, str)}."
    )
    return [np.array(classes).astype(int if numeric else str)[own] for own in codes]
