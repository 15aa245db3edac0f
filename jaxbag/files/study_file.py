"""A study file: a ``Study`` written in TOML."""

import os
import tomllib
import warnings
from pathlib import Path
from typing import Any

from jaxbag.core.checks import check_flag, check_integer, check_name, suggestion
from jaxbag.files import builtin, data_table, method_tables
from jaxbag.files.builtin import STUDIES
from jaxbag.files.tables import TOP_LEVEL, setting, table
from jaxbag.study.store.folder import home
from jaxbag.study.study import Study

FORMAT = 1
_TABLES = "data", "methods", "grid"


def read_study(path: str | os.PathLike[str]) -> Study:
    """The study in a TOML file, or the built-in one of that name.

    What was done to its CSV files, such as turning text into indicators, comes as a warning.

    Args:
        path: The file, or a built-in study's name, such as ``"ripley"``.

    Returns:
        The study, not yet run.

    Examples:
        >>> from jaxbag import read_study
        >>> study = read_study("ripley")
        >>> study.repetitions, list(study.grid)
        (10000, ['max_samples'])
    """
    study = read(path)
    del study.about["study"], study.about["text"]  # a program may change it, and then they mislead
    if changes := study.about["notes"][:-1]:  # the last only lists the classes
        warnings.warn("\n".join(changes), stacklevel=2)
    return study


def read(name: str | os.PathLike[str]) -> Study:
    """All that the file says, or a ``ValueError`` that names it and the fault."""
    path = STUDIES.get(name) if isinstance(name, str) else None
    path = path or home(name)
    try:
        text = path.read_text(encoding="utf-8-sig")
        content = tomllib.loads(text)
    except OSError as error:
        beside = [str(other) for other in path.parent.glob("*.toml")]
        hint = suggestion(name, STUDIES) or suggestion(f"{path.parent / path.stem}.toml", beside)
        raise ValueError(
            f"Cannot read the study file {path}: {error.strerror}.{hint} "
            f"The built-in studies are {', '.join(STUDIES)}."
        ) from None
    except UnicodeError:
        raise ValueError(f"{path} is not text in UTF-8, as TOML must be. Save it so.") from None
    except tomllib.TOMLDecodeError as error:
        raise ValueError(
            f"{path} is not valid TOML: {error}. Text goes in quotes, a path's backslashes in "
            "single ones, and true and false in lower case."
        ) from None
    try:
        study = _study(content, path.parent)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    title = builtin.title(str(name)) if name in STUDIES else path.stem
    study.about |= {"title": title, "study": os.fspath(name), "text": text}
    return study


def _study(content: dict[str, Any], folder: Path) -> Study:
    if check_integer("format", content.pop("format", FORMAT), 1, 2**31) > FORMAT:
        raise ValueError(f"Its format is newer than {FORMAT}. Upgrade jaxbag.")
    options = table(content, "the file", [*TOP_LEVEL, *_TABLES])
    data, methods, grid = (options.pop(title, {}) for title in _TABLES)
    design, notes = data_table.design(data, table(grid, "[grid]"), folder)
    grid = method_tables.grid(grid, design.classes.tolist())
    methods = method_tables.methods(methods, grid, design.classes.tolist())
    baseline = options.pop("baseline", next(iter(methods)))
    check_name("baseline", baseline, methods)
    options = {key: setting(key, value) for key, value in options.items()}
    check_flag("curves", options.get("curves", False))
    study = Study(design, methods, grid, deep_grid=True, **options)
    study.about |= {"baseline": baseline, "notes": notes}
    return study
