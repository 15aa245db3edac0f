"""Users' features and labels, turned into float64 arrays and class numbers."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from jaxbag.core import checks

MOST_CLASSES = 1_000


class TrainingSet(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    """Each row's position in ``classes``."""
    classes: np.ndarray


def features(X: Any, name: str = "X") -> np.ndarray:
    """A 2-D float64 array with at least one row and column, and no missing values."""
    columns = getattr(X, "columns", None)
    if isinstance(X, pd.DataFrame) and not all(map(pd.api.types.is_numeric_dtype, X.dtypes)):
        X = np.column_stack([_numbers(column, name) for _, column in X.items()])
    if np.ma.isMaskedArray(X):
        X = np.ma.filled(X.astype(float), np.nan)
    X = check_array(X, dtype=np.float64, ensure_all_finite=False, input_name=name)
    checks.check_values(name, X, columns)
    return X


def _numbers(column: pd.Series, name: str) -> np.ndarray:
    values = column if pd.api.types.is_numeric_dtype(column) else column.astype(object)
    kind = pd.api.types.infer_dtype(values)
    if kind not in {"floating", "integer", "mixed-integer-float", "boolean", "decimal", "empty"}:
        raise ValueError(
            f"{name} holds {'text' if kind == 'string' else f'{kind} values'} in column "
            f"{column.name!r}. Convert it to numbers, or to indicators with pandas.get_dummies."
        )
    return values.to_numpy(float, na_value=np.nan)


def labels(y: Any, n: int, name: str = "y", rows_of: str = "X") -> np.ndarray:
    """One label for each of n rows, none of them missing."""
    if y is None:
        raise ValueError(f"This requires {name} to be passed, but the target {name} is None.")
    # In a list with strings, NumPy would turn NaN into "nan" and 1 into "1".
    as_given = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    masked = np.ma.getmaskarray(y) if np.ma.isMaskedArray(y) else False
    # Given pandas' nullable integers or booleans, scikit-learn would make floats of them.
    y = column_or_1d(as_given if isinstance(y, pd.Series) else y, warn=True)
    if len(y) != n:
        raise ValueError(f"{rows_of} has {n} rows, but {name} has {len(y)} labels.")
    missing = (pd.isna(as_given) | masked).ravel()
    if y.dtype.kind == "f":
        missing |= np.isinf(y)
    for row in np.flatnonzero(missing):
        raise ValueError(
            f"{name} holds a missing value (NaN) or infinity in row {row}. Drop such rows first."
        )
    if as_given.dtype == object and len({isinstance(label, str) for label in as_given.flat}) > 1:
        raise ValueError(f"{name} mixes labels that are text with others. Use one type.")
    return y


def training_set(X: Any, y: Any) -> TrainingSet:
    """Features and class numbers that a classifier can be fitted to."""
    columns = getattr(X, "columns", None)
    X = features(X)
    y = labels(y, len(X))
    checks.check_ranges("X", X, columns)
    try:
        classes, numbers = np.unique(y, return_inverse=True)
    except TypeError as error:
        raise ValueError(f"y mixes labels that cannot be sorted ({error}). Use one type.") from None
    if classes.dtype.kind in "fO" and type_of_target(np.array(classes.tolist())) == "continuous":
        raise ValueError("Unknown label type: y is continuous, and a classifier needs classes.")
    if len(classes) < 2:
        raise ValueError(
            f"y holds only one class, {classes.tolist()[0]!r}. A classifier needs two or more."
        )
    if len(classes) > MOST_CLASSES:
        raise ValueError(f"y holds {len(classes):,} classes. The limit is {MOST_CLASSES:,}.")
    return TrainingSet(X, numbers.astype(np.int32), classes)


def record_features(estimator: BaseEstimator, X: Any) -> None:
    """Set ``n_features_in_`` and ``feature_names_in_``."""
    validate_data(estimator, X if hasattr(X, "shape") else np.asarray(X), skip_check_array=True)


def features_as_fitted(estimator: BaseEstimator, X: Any) -> np.ndarray:
    """``features``, which must have the number, names and order that ``fit`` saw."""
    array = features(X)
    named = hasattr(X, "columns")
    validate_data(estimator, X if named else array, reset=False, skip_check_array=True)
    return array
