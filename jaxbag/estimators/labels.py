"""Users' labels, of any one type, and the class numbers that stand for them."""

import enum
from collections.abc import Hashable
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import column_or_1d

MOST_CLASSES = 1_000


def checked(y: Any, n: int, name: str = "y", rows_of: str = "X") -> np.ndarray:
    """One label for each of n rows, none of them missing."""
    if y is None:
        raise ValueError(f"This requires {name} to be passed, but the target {name} is None.")
    # In a list with strings, NumPy would turn NaN into "nan" and 1 into "1".
    as_given = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    masked = np.ma.getmaskarray(y) if np.ma.isMaskedArray(y) else False
    # Given a frame's nullable integers or booleans, scikit-learn would make floats of them.
    y = np.asarray(y) if isinstance(y, list | tuple) and not _has_enums(y) else as_given
    if y.ndim != 1 or y.dtype.kind == "c":
        y = column_or_1d(y, warn=True)
    if len(y) != n:
        raise ValueError(f"{rows_of} has {n} rows, but {name} has {len(y)} labels.")
    missing = (pd.isna(as_given) | masked).ravel()
    if y.dtype.kind == "f":
        missing |= np.isinf(y)
    for row in np.flatnonzero(missing):
        raise ValueError(
            f"{name} holds a missing value (NaN) or infinity in row {row}. Drop such rows first."
        )
    if as_given.dtype == object:
        types = set(map(type, as_given.flat))
        if len({issubclass(kind, str) for kind in types}) > 1:
            raise ValueError(f"{name} mixes labels that are text with others. Use one type.")
        if not all(issubclass(kind, Hashable) for kind in types):
            raise ValueError(f"{name} must hold one label for each row, not lists or sets of them.")
        if types == {int} and y.dtype.kind == "f":  # past int64, where floats would merge them
            return as_given.ravel()
    return y


def numbered(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each label's position among them."""
    if y.dtype == object:
        # Sorting only the distinct labels spares a Python comparison for each row.
        codes, seen = pd.factorize(y)
        order = _order(seen)
        classes, numbers = seen[order], order.argsort()[codes]
    elif y.dtype.kind == "i" and y.min() >= 0 and y.max() < MOST_CLASSES:
        seen = np.bincount(y) > 0
        classes, numbers = np.flatnonzero(seen).astype(y.dtype), (seen.cumsum() - 1).take(y)
    else:
        classes = np.unique(y)
        numbers = classes.searchsorted(y)
    refuse_continuous(classes)
    if len(classes) > MOST_CLASSES:
        raise ValueError(f"y holds {len(classes):,} classes. The limit is {MOST_CLASSES:,}.")
    return classes, numbers.astype(np.int32)


def refuse_continuous(y: np.ndarray) -> None:
    """Raise a ``ValueError`` if any label is a number with a fraction."""
    if y.dtype == object:
        y = np.array([label for label in pd.unique(y) if isinstance(label, Number)], complex).real
    if y.dtype.kind == "f" and (y % 1).any():
        raise ValueError("Unknown label type: y is continuous, and a classifier needs classes.")


def positions(y: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Each label's position in ``classes``, and −1 for a label that is not there."""
    codes, seen = pd.factorize(y)
    if classes.dtype.kind in "mM" and y.dtype.kind == classes.dtype.kind:
        seen = seen.astype(classes.dtype)  # Python's type for a time depends on its unit
    number = {label: k for k, label in enumerate(classes.tolist())}
    return np.array([number.get(label, -1) for label in seen.tolist()], np.int32)[codes]


def _has_enums(y: Any) -> bool:
    return len(y) > 0 and isinstance(y[0], enum.Enum)


def _order(seen: np.ndarray) -> np.ndarray:
    try:
        return np.argsort(seen)
    except TypeError as error:
        if _has_enums(seen) and len(set(map(type, seen))) == 1:
            return np.argsort([list(type(label).__members__).index(label.name) for label in seen])
        raise ValueError(f"y mixes labels that cannot be sorted ({error}). Use one type.") from None
