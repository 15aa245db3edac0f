"""Users' features and weights, turned into float64 arrays, and the training set that they form."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, validate_data

from jaxbag.core import checks, settings
from jaxbag.core.domain import Box, bounding_box
from jaxbag.estimators import labels, memory

LARGEST_WEIGHT = 1e50
"""A weight stays below this, and counts as 0 if another is so many times larger."""


class BadTypeError(ValueError, TypeError):
    """Bad input of the kind for which scikit-learn raises a ``TypeError``."""


class TrainingSet(NamedTuple):
    """The rows that have a positive weight."""

    X: np.ndarray
    y: np.ndarray
    """Each row's position in ``classes``."""
    classes: np.ndarray
    bounds: Box
    weights: np.ndarray | None
    """They count rows. None stands for weights of 1."""
    kept: np.ndarray | None
    """For each of the user's rows, whether it is here. None stands for all."""
    columns: list[Any] | None
    copied: int
    """The bytes that X took, where it is not the user's own array."""


def features(X: Any, name: str = "X") -> np.ndarray:
    """A 2-D float64 array with at least one row and column, and no missing values."""
    return _checked(X, name).astype(float, copy=False)


def is_real_array(X: Any) -> bool:
    """Whether X can be read as it is, a batch at a time."""
    return type(X) is np.ndarray and X.dtype.kind in "fiub" and X.itemsize <= 8


def training_set(X: Any, y: Any, sample_weight: Any = None, max_memory: Any = None) -> TrainingSet:
    """Features and class numbers that a classifier can be fitted to."""
    columns, as_it_is = _columns(X), is_real_array(X) and X.dtype == float
    copied = memory.to_convert(X, memory.budget(max_memory), as_it_is, memory.LESS_DATA)
    X = _as_array(X, "X").astype(float, copy=False)
    bounds = bounding_box(X)
    if not (np.abs(bounds) <= checks.LARGEST_VALUE).all():
        checks.check_values("X", X, columns)
    if columns is not None and len({isinstance(name, str) for name in columns}) > 1:
        raise BadTypeError(
            "X mixes column names that are text with others. Use X.columns = X.columns.astype(str)."
        )
    y, weights, kept = labels.checked(y, len(X)), row_weights(sample_weight, len(X)), None
    if weights is not None and not weights.all():
        kept = weights > 0
        X, y, weights = X[kept], y[kept], weights[kept]
        bounds, copied = bounding_box(X), X.nbytes
    if weights is not None:
        # Weights count rows, but fewer than one a row can only be meant as proportions.
        # Weighting this mean too leaves it unmoved by rows that weigh next to nothing.
        relative = weights / weights.max()
        weights = weights / min(np.average(weights, weights=relative), 1)
    classes, numbers = labels.numbered(y)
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
    given = settings.spelt_out(given, len(classes))
    values = np.asarray(by_label("priors", given, classes.tolist(), "classes"))
    # Labelled priors may name a class that these rows lack, as a fold can.
    labelled = isinstance(given, Mapping | pd.Series) and len(values) == len(classes)
    everything = list(dict(given).values()) if labelled else values
    settings.check_priors(everything, len(everything) if labelled else len(classes))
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
