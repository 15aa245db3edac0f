"""Users' features, labels and weights, checked and turned into a training set."""

import enum
from collections.abc import Hashable, Mapping
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from jaxbag.core import checks
from jaxbag.core.sample import TrainingSet, bounding_box
from jaxbag.runtime.device import LESS_DATA, budget_for, bytes_to_convert

LARGEST_WEIGHT = 1e50
"""A weight stays below this, and counts as 0 if another is so many times larger."""
MOST_CLASSES = 1_000


class BadTypeError(ValueError, TypeError):
    """Bad input of the kind for which scikit-learn raises a ``TypeError``."""


def features(X: Any, name: str = "X") -> np.ndarray:
    """A 2-D float64 array with at least one row and column, and no missing values."""
    return _checked(X, name).astype(float, copy=False)


def is_real_array(X: Any) -> bool:
    """Whether X can be read as it is, a batch at a time."""
    return type(X) is np.ndarray and X.dtype.kind in "fiub" and X.itemsize <= 8


def training_set(X: Any, y: Any, sample_weight: Any = None, max_memory: Any = None) -> TrainingSet:
    """Features and class numbers that a classifier can be fitted to."""
    columns, as_it_is = _columns(X), is_real_array(X) and X.dtype == float
    copied = bytes_to_convert(X, budget_for(max_memory), as_it_is, LESS_DATA)
    X = _as_array(X, "X").astype(float, copy=False)
    bounds = bounding_box(X)
    if not (np.abs(bounds) <= checks.LARGEST_VALUE).all():
        checks.check_values("X", X, columns)
    if columns is not None and len({isinstance(name, str) for name in columns}) > 1:
        raise BadTypeError(
            "X mixes column names that are text with others. Use X.columns = X.columns.astype(str)."
        )
    y, weights, kept = checked_labels(y, len(X)), row_weights(sample_weight, len(X)), None
    if weights is not None and not weights.all():
        kept = weights > 0
        X, y, weights = X[kept], y[kept], weights[kept]
        bounds, copied = bounding_box(X), X.nbytes
    if weights is not None:
        # Weights count rows, but fewer than one a row can only be meant as proportions.
        # Weighting this mean too leaves it unmoved by rows that weigh next to nothing.
        relative = weights / weights.max()
        weights = weights / min(np.average(weights, weights=relative), 1)
    classes, numbers = numbered_labels(y)
    if len(classes) < 2:
        among = "" if kept is None else " with a positive sample_weight"
        raise ValueError(
            f"y holds only one class{among}, {classes.tolist()[0]!r}. "
            "A classifier needs two or more."
        )
    checks.check_ranges("X", bounds, columns)
    return TrainingSet(X, numbers, classes, bounds, weights, kept, columns, copied)


def check_more_rows_than_classes(name: str, data: TrainingSet) -> None:
    """Raise a ``ValueError`` unless the rows say something about the spread within classes."""
    if np.bincount(data.y, data.weights).max() < 1 + 1e-9:
        weighed = "" if data.weights is None else ", none of which weighs more than one row"
        raise ValueError(
            f"{name} needs more rows than classes to estimate a covariance, "
            f"but it has {len(data.X)} rows in {len(data.classes)} classes{weighed}."
        )


def row_weights(sample_weight: Any, n: int) -> np.ndarray | None:
    """None, or a weight for each of n rows: none negative, and not all zero."""
    if sample_weight is None:
        return None
    try:
        checks.refuse_times("it", sample_weight)
        given = sample_weight if np.ma.isMaskedArray(sample_weight) else np.asarray(sample_weight)
        weights = np.ma.filled(given.astype(float, casting=_casting(given)), np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"sample_weight must hold numbers: {error}") from None
    if weights.shape not in ((), (n,)):
        raise ValueError(f"X has {n} rows, but sample_weight has the shape {weights.shape}.")
    weights = np.broadcast_to(weights, n)
    for row in np.flatnonzero(~((weights >= 0) & (weights <= LARGEST_WEIGHT))):
        raise ValueError(
            f"sample_weight holds {weights[row]:g} in row {row}. A weight must not be negative "
            f"or missing (NaN), nor above {LARGEST_WEIGHT:g}."
        )
    if not weights.any():
        raise ValueError("Every sample_weight is zero. Give some rows a positive weight.")
    return np.where(weights * LARGEST_WEIGHT > weights.max(), weights, 0.0)


def record_features(estimator: BaseEstimator, X: Any) -> None:
    """Set ``n_features_in_`` and ``feature_names_in_``."""
    if is_real_array(X) and estimator.__dict__.get("_columns") is None:
        estimator.n_features_in_ = X.shape[1]  # asking for names takes a tenth of a small fit
    else:
        validate_data(estimator, X if hasattr(X, "shape") else np.asarray(X), skip_check_array=True)
    estimator._columns = _columns(X)


def features_as_fitted(estimator: BaseEstimator, X: Any) -> np.ndarray:
    """An array of real numbers, with the features that ``fit`` saw, in the same order."""
    columns, fitted = _columns(X), estimator._columns
    if columns is not None:
        _as_fitted(estimator, X)
    array = _checked(X, "X")
    if columns is None and (fitted is not None or array.shape[1] != estimator.n_features_in_):
        _as_fitted(estimator, array)
    # scikit-learn compares only names that are text.
    numbered = columns is not None and fitted is not None and not isinstance(fitted[0], str)
    if numbered and columns != fitted and set(columns or ()) == set(fitted):
        raise ValueError("The columns of X must be in the same order as they were in fit.")
    return array


def by_label(name: str, values: Any, known: list[Any], what: str) -> Any:
    """A dict or Series as a list in the order of ``known``. Anything else is as it was."""
    if not isinstance(values, Mapping | pd.Series):
        return values
    labelled = dict(values.items())
    if len(labelled) == len(values) and labelled.keys() >= set(known):
        return [labelled[label] for label in known]
    if isinstance(values, pd.Series) and values.index.equals(pd.RangeIndex(len(values))):
        return values.to_numpy()
    raise ValueError(f"{name} has the labels {list(labelled)}, but the {what} are {known}.")


def priors(given: Any, classes: np.ndarray) -> np.ndarray | None:
    """Checked priors in the order of the classes. ``value_counts`` would sort them by size."""
    if given is None:
        return None
    given = checks.spelt_out(given, len(classes))
    values = np.asarray(by_label("priors", given, classes.tolist(), "classes"))
    # Labelled priors may name a class that these rows lack, as a fold can.
    labelled = isinstance(given, Mapping | pd.Series) and len(values) == len(classes)
    everything = list(dict(given).values()) if labelled else values
    checks.check_priors(everything, len(everything) if labelled else len(classes))
    if not values.any():
        raise ValueError(f"priors give none of the classes {classes.tolist()} a chance.")
    return values.astype(float) / values.sum(dtype=float)


def domain(value: Any, d: int, columns: list[Any] | None) -> Any:
    """``check_domain``, with ends that are labelled matched to the columns by name."""
    if columns is not None and isinstance(value, tuple | list):
        value = [by_label("domain", end, columns, "columns") for end in value]
    elif columns is not None and isinstance(value, pd.DataFrame):
        return domain([end for _, end in value.iterrows()], d, columns)
    return checks.check_domain(value, d)


def _checked(X: Any, name: str) -> np.ndarray:
    array = _as_array(X, name)
    checks.check_values(name, array, _columns(X))
    return array


def _as_fitted(estimator: BaseEstimator, X: Any) -> None:
    try:
        validate_data(estimator, X, reset=False, skip_check_array=True)
    except TypeError as error:
        raise BadTypeError(str(error)) from None


def _casting(values: np.ndarray) -> Any:
    return "unsafe" if values.dtype == object else "same_kind"


def _columns(X: Any) -> list[Any] | None:
    """The column names of a pandas or polars frame, or of an Arrow table."""
    if not hasattr(X, "shape"):
        return None
    names = getattr(type(X), "column_names", None) and X.column_names
    names = names or getattr(X, "columns", None)
    return None if names is None else list(names)


def _as_array(X: Any, name: str) -> np.ndarray:
    if is_real_array(X) and X.ndim == 2 and X.size:
        return X
    if isinstance(X, pd.DataFrame):
        dtypes = set(X.dtypes)
        if not all(pd.api.types.is_numeric_dtype(kind) for kind in dtypes) or any(
            isinstance(kind, pd.SparseDtype) for kind in dtypes
        ):
            X = np.column_stack([_numbers(column, name) for _, column in X.items()])
    elif columns := _columns(X):
        # Converted whole, dates among the columns would silently become numbers.
        X = np.column_stack([_of_column(np.asarray(X[title]), title, name) for title in columns])
    if not isinstance(X, pd.DataFrame) and not sparse.issparse(X):
        checks.refuse_times(name, X)
    if np.ma.isMaskedArray(X):
        X = np.ma.filled(X.astype(float), np.nan)
    try:
        return check_array(X, dtype=np.float64, ensure_all_finite=False, input_name=name)
    except TypeError as error:
        raise BadTypeError(str(error)) from None


def _of_column(values: np.ndarray, title: Any, name: str) -> np.ndarray:
    return values if values.dtype.kind in "fiub" else _numbers(pd.Series(values, name=title), name)


def _numbers(column: pd.Series, name: str) -> np.ndarray:
    values = column if pd.api.types.is_numeric_dtype(column) else column.astype(object)
    kind = pd.api.types.infer_dtype(values)
    if kind not in {"floating", "integer", "mixed-integer-float", "boolean", "decimal", "empty"}:
        raise ValueError(
            f"{name} holds {'text' if kind == 'string' else f'{kind} values'} in column "
            f"{column.name!r}. Convert it to numbers, or to indicators with pandas.get_dummies."
        )
    return values.to_numpy(float, na_value=np.nan)


def checked_labels(y: Any, n: int, name: str = "y", rows_of: str = "X") -> np.ndarray:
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


def numbered_labels(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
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


def class_numbers(y: np.ndarray, classes: np.ndarray) -> np.ndarray:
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
