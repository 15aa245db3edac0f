"""Users' CSV files as features and labels. Text becomes indicators, and spoilt numbers never do."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxbag.estimators import memory
from jaxbag.files import numbers
from jaxbag.files import sheet as sheets
from jaxbag.files.sheet import Sheet

MOST_LEVELS = 100
_STARTS_AS_A_NUMBER = r"\W*\d"
_MOST_NAMED, _FEW = 8, 10


class Columns(NamedTuple):
    """What a study file says of its data's columns."""

    target: str
    features: Sequence[str] | None = None
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    missing: str = "refuse"
    decimal: str | None = None
    encoding: str = "utf-8-sig"


def read(paths: Sequence[Path], columns: Columns) -> tuple[list[Any], list[str]]:
    """X and y of the training file, and then of the test file if any; and what was done to them."""
    files = [sheets.read(path, columns.target, columns.encoding) for path in paths]
    target, features, literal = _chosen(files[0], columns)
    files = [
        _cleaned(one, target, features, literal, columns, is_test=one is not files[0])
        for one in files
    ]
    notes = [note for one in files for note in one.notes]

    parts: list[dict[str, Any]] = [{} for _ in files]
    for name in features:
        if name not in literal and not any(_is_text(one.cells[name]) for one in files):
            own = [{name: one.cells[name].to_numpy(float)} for one in files]
            notes += _if_row_numbers(files[0], name)
        else:
            own = _indicators(files, name, name in literal, notes)
        for part, more in zip(parts, own, strict=True):
            part |= more
    if not parts[0]:
        raise ValueError(f"{paths[0]} has no feature beside its target, {target!r}.")
    labels = _labels(files, target, target in literal, notes)
    return [
        a for part, y in zip(parts, labels, strict=True) for a in (pd.DataFrame(part), y)
    ], notes


def _chosen(train: Sheet, columns: Columns) -> tuple[str, list[str], set[str]]:
    """The target, the features and the categorical columns, as the training file spells them."""
    target = train.column(columns.target, "the target")
    features, dropped, literal = (
        [train.column(name, f"listed under {key}") for name in getattr(columns, key) or ()]
        for key in ("features", "drop", "categorical")
    )
    if target in features:
        raise ValueError(f"The target, {target!r}, is listed under features. Remove it there.")
    left_out, named = {target, *dropped}, train.cells if columns.features is None else features
    return target, [name for name in dict.fromkeys(named) if name not in left_out], set(literal)


def _cleaned(
    sheet: Sheet,
    target: str,
    features: list[str],
    literal: set[str],
    columns: Columns,
    is_test: bool,
) -> Sheet:
    """The wanted columns, matched by name, with nothing missing and their numbers converted."""
    names = [*features, target]
    own = [sheet.column(name, "in the training file") for name in names]
    notes, known = sheet.notes, {*own, *columns.drop}
    if (
        is_test
        and columns.features is None
        and (extra := [c for c in sheet.cells if c not in known])
    ):
        notes = [*notes, f"{sheet.path}: the training file lacks {_listed(extra)}, left out here."]
    sheet = Sheet(sheet.path, sheet.cells[own].set_axis(names, axis=1), notes)
    sheet = numbers.complete_rows(sheet, literal, drop=columns.missing == "drop")
    return numbers.with_numbers(sheet, literal, columns.decimal)


def _indicators(
    files: Sequence[Sheet], name: str, literal: bool, notes: list[str]
) -> list[dict[str, np.ndarray]]:
    """For each file, a column for every value but the first, which the others would determine."""
    levels, codes = _levels(files, name, literal, is_target=False)
    rows = len(codes[0])
    if not literal and len(levels) > min(MOST_LEVELS, max(rows // 2, _FEW), max(rows - 1, 2)):
        raise ValueError(
            f"{files[0].path}, column {name!r} holds {len(levels):,} different texts in {rows:,} "
            f'rows, such as {levels[0]!r}. If they name the rows, write drop = ["{name}"] under '
            f'[data], and if they are categories, categorical = ["{name}"].'
        )
    size, job = 4 * memory.NUMBER * rows * len(levels), f"The indicators of {name!r}"
    memory.spare(memory.budget(None), size, job, "Merge its rare values")
    titles = [f"{name}={level}" for level in levels]
    notes.append(
        f"The feature {name!r} becomes indicators of {_listed(levels[1:])}, against {levels[0]!r}."
        if len(levels) > 1
        else f"The feature {name!r} is always {levels[0]!r}, and is left out."
    )
    return [{titles[k]: (own == k) * 1.0 for k in range(1, len(levels))} for own in codes]


def _labels(files: Sequence[Sheet], name: str, literal: bool, notes: list[str]) -> list[Any]:
    train = files[0]
    for one in files:
        if not literal and not _is_text(values := one.cells[name]):
            for line, value in values[values % 1 > 0].items():
                raise ValueError(
                    f"{one.place(line, name)} holds {value}, but a target must hold classes: "
                    "whole numbers or text. Name another column, or round this one."
                )
    levels, codes = _levels(files, name, literal, is_target=True)
    if len(levels) < 2:
        raise ValueError(
            f"{train.path}, column {name!r} holds only {levels[0]!r}. A target needs two classes."
        )
    sizes = [
        f"{level} ({size:,})" for level, size in zip(levels, np.bincount(codes[0]), strict=True)
    ]
    notes.append(f"The classes in {name!r}, with their rows, are {_listed(sizes, str)}.")
    whole = all(level.removeprefix("-").isdecimal() and len(level) < 19 for level in levels)
    distinct = whole and len(set(map(int, levels))) == len(levels)
    return [np.array(list(map(int, levels)) if distinct else levels)[own] for own in codes]


def _levels(
    files: Sequence[Sheet], name: str, literal: bool, is_target: bool
) -> tuple[list[str], list[np.ndarray]]:
    """The training file's values of a column, sorted, and each file's as positions among them."""
    texts = [_as_text(one.cells[name]) for one in files]
    distinct = [text.drop_duplicates() for text in texts]
    if not literal:
        _refuse_spoilt_numbers(files, distinct, name, is_target)
    # The two files may differ in letter case. Within one, Aa and AA may well be two values.
    keys = [own if literal else own.str.casefold() for own in distinct]
    for one, own, key in zip(files, distinct, keys, strict=True):
        for line, value in own[key.duplicated()].items():
            raise ValueError(
                f"{one.place(line, name)} holds {value!r}, and an earlier line has "
                f"{own[key == key[line]].iloc[0]!r}. Spell them alike or, if they differ, write "
                f'categorical = ["{name}"] under [data].'
            )
    order = sorted(zip(keys[0], distinct[0], strict=True))
    levels, position = [level for _, level in order], {key: k for k, (key, _) in enumerate(order)}
    for one, own, key in zip(files, distinct, keys, strict=True):
        for line, value in own[~key.isin(position)].items():
            raise ValueError(
                f"{one.place(line, name)} holds {value!r}, which {files[0].path} never has: it has "
                f"{_listed(levels)}. Correct the value, or remove the row."
            )
    codes = (
        dict(zip(own, key.map(position), strict=True))
        for own, key in zip(distinct, keys, strict=True)
    )
    return levels, [text.map(code).to_numpy(int) for text, code in zip(texts, codes, strict=True)]


def _refuse_spoilt_numbers(
    files: Sequence[Sheet], distinct: Sequence[pd.Series], name: str, is_target: bool
) -> None:
    """Refuse numbers beside text and, in a feature, text that starts as a number does."""
    plain = [numbers.is_number(own) for own in distinct]
    some_numbers = any(own.any() for own in plain)
    for one, own, is_plain in zip(files, distinct, plain, strict=True):
        numeric = own.str.match(_STARTS_AS_A_NUMBER).astype(bool)
        words = own[~numeric]
        if some_numbers or (numeric.any() and not is_target):
            commas = numbers.is_number(own.str.replace(",", "."))
            spoilt = (words, own[~commas], own[~is_plain])
            for line, value in pd.concat(spoilt).items():
                raise ValueError(
                    f"{one.place(line, name)} holds {value!r}, which is not a number, in a column "
                    "that looks numeric. Write plain numbers or, if these are categories, "
                    f'categorical = ["{name}"] under [data].'
                )


def _if_row_numbers(train: Sheet, name: str) -> list[str]:
    values = train.cells[name].to_numpy()
    counts_up = len(values) >= _FEW and (np.diff(values) == 1).all()
    return [
        f'The feature {name!r} counts the rows. Unless that is meant, write drop = ["{name}"].'
    ] * bool(counts_up)


def _is_text(values: pd.Series) -> bool:
    return not pd.api.types.is_numeric_dtype(values)


def _as_text(values: pd.Series) -> pd.Series:
    if _is_text(values):
        return values
    return values.map({value: str(value).removesuffix(".0") for value in values.unique()}).astype(
        object
    )


def _listed(values: Sequence[str], form: Any = repr) -> str:
    return ", ".join(map(form, values[:_MOST_NAMED])) + ", …" * (len(values) > _MOST_NAMED)
