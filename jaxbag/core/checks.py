"""Checks of settings and arrays on the host, before anything is compiled."""

import difflib
import numbers
from collections.abc import Collection, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxbag.core.sample import Box
from jaxbag.numerics.precision import FLOAT32, FLOAT64, Precision

LARGEST_VALUE = 1e100
"""Features stay within this and its reciprocal in scale, so that no square leaves float64."""
_FLOAT32_RANGE = 1e12
_ONE_THREAD = 8192
LARGEST_SEED = 2**64 - 1
COUNT_OR_FRACTION = {"max_samples", "max_features", "n_train"}
"""The settings for which 1 and 1.0 differ."""
_SUM_TOLERANCE = 1e-5


def check_name(what: str, name: object, known: Collection[str]) -> None:
    """Raise a ``ValueError`` that lists the known names, unless ``name`` is one of them."""
    if isinstance(name, str) and name in known:
        return
    choices = f"Choose from {', '.join(map(repr, known))}." if known else "There is none to choose."
    raise ValueError(f"Unknown {what} {name!r}.{suggestion(name, known)} {choices}")


def suggestion(name: object, known: Collection[str]) -> str:
    """A sentence to append that names the likeliest of the known names, if any is close."""
    spellings = {own.lower(): own for own in known}
    close = difflib.get_close_matches(str(name).lower(), spellings, n=1)
    return f" Did you mean {spellings[close[0]]!r}?" if close else ""


def is_integer(value: object) -> bool:
    """Whether this is a Python or NumPy integer, and no boolean."""
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def is_number(value: object) -> bool:
    """Whether this is one real number, and no boolean."""
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def is_traced(tree: Any) -> bool:
    """Whether any of these values is unknown until compiled code runs."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def is_ours(definition: Any) -> bool:
    """Whether jaxbag defines this class or function."""
    return getattr(definition, "__module__", "").startswith("jaxbag.")


def refuse_overrides(owner: object, names: Sequence[str], why: str) -> None:
    """Raise a ``ValueError`` if the user has replaced one of these methods, which go uncalled."""
    for name in names:
        if hasattr(owner, name) and not is_ours(getattr(owner, name)):
            raise ValueError(f"{type(owner).__name__} has a {name} of its own, but {why}")


def check_flag(name: str, value: Any) -> bool:
    """``value`` as a ``bool``, or a ``ValueError``: the text "False" would count as true."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def check_integer(name: str, value: Any, low: int, high: int) -> int:
    """``value`` as an ``int``, or a ``ValueError`` unless it is a whole number in the range."""
    if not is_integer(value) or not low <= int(value) <= high:
        raise ValueError(f"{name} must be an integer from {low} to {high:,}, not {value!r}.")
    return int(value)


def refuse_times(name: str, values: Any) -> None:
    """NumPy would read dates and durations as counts of whatever unit each array is in."""
    array = np.asarray(values)
    kinds = set(map(type, array.flat)) if array.dtype == object else {array.dtype.type}
    if kinds & {np.datetime64, np.timedelta64}:
        raise ValueError(
            f"{name} holds dates or durations. Convert them to numbers in one unit, as in "
            "(dates - start) / np.timedelta64(1, 'D')."
        )


def check_values(name: str, X: np.ndarray, columns: Sequence[Any] | None = None) -> None:
    """Refuse missing, infinite and enormous values, naming the column."""
    # One pass of BLAS clears nearly all data.
    if X.dtype == float and X.flags.forc and _sum_of_squares(X.ravel("K")) < LARGEST_VALUE**2:
        return
    if not X.size or (float(X.min()) >= -LARGEST_VALUE and float(X.max()) <= LARGEST_VALUE):
        return
    row, column = np.argwhere(~(np.abs(X) <= np.float64(LARGEST_VALUE)))[0]
    value = X[row, column]
    if np.isnan(value):
        fault, remedy = "a missing value (NaN)", "Drop or impute missing values first."
    elif np.isinf(value):
        fault, remedy = "infinity", "Drop or replace infinite values first."
    else:
        fault, remedy = f"{value:g}", f"Rescale it: the limit is ±{LARGEST_VALUE:g}."
    raise ValueError(f"{name} holds {fault} in {_column(column, columns)}, row {row}. {remedy}")


def _sum_of_squares(values: np.ndarray) -> float:
    # Given longer lines, BLAS wakes threads, which then spin on the cores that the kernel needs.
    whole = len(values) - len(values) % _ONE_THREAD
    lines, rest = values[:whole].reshape(-1, _ONE_THREAD), values[whole:]
    with np.errstate(over="ignore", invalid="ignore"):
        return np.vecdot(lines, lines).sum() + rest @ rest


def underflows(ranges: Any) -> Any:
    """Whether each feature's range is too small for its variance. It may be traced."""
    return (ranges > 0) & (ranges < 1 / LARGEST_VALUE)


def check_ranges(name: str, bounds: Box, columns: Sequence[Any] | None = None) -> None:
    """Refuse a training feature so small that its variance would underflow."""
    ranges = bounds.high - bounds.low
    for column in np.flatnonzero(underflows(ranges)):
        raise ValueError(
            f"{name} varies by only {ranges[column]:g} in {_column(column, columns)}. "
            f"Rescale it: the limit is {1 / LARGEST_VALUE:g}."
        )


def beyond_float32(ranges: Any) -> Any:
    """Whether each feature's squares would leave float32. It may be traced."""
    return (ranges > _FLOAT32_RANGE) | ((ranges > 0) & (ranges < 1 / _FLOAT32_RANGE))


def check_precision(
    name: Any, bounds: Box | None, columns: Sequence[Any] | None = None
) -> Precision:
    """The setting, or a ``ValueError`` if it is unknown or cannot hold data with these bounds."""
    check_name("precision", name, [FLOAT64.name, FLOAT32.name])
    if Precision(name) == FLOAT32 and bounds is not None:
        ranges = np.asarray(bounds.high) - np.asarray(bounds.low)
        for column in np.flatnonzero(beyond_float32(ranges)):
            raise ValueError(
                f"X varies by {ranges[column]:g} in {_column(column, columns)}, and float32 needs "
                f"{1 / _FLOAT32_RANGE:g} to {_FLOAT32_RANGE:g}. Rescale it, or use 'float64'."
            )
    return Precision(str(name))


def _column(index: Any, columns: Sequence[Any] | None) -> str:
    return f"column {index}" if columns is None else f"column {str(columns[index])!r}"


def check_indices(indices: Any, n: int, name: str = "indices", what: str = "rows") -> np.ndarray:
    """A (B, m) array of numbers below n."""
    expected = f"{name} must be a 2-D array with the numbers of one member's {what} in each line"
    try:
        indices = np.asarray(indices)
    except ValueError:
        raise ValueError(f"{expected}, but its lines differ in length.") from None
    if indices.ndim != 2 or not indices.size:
        raise ValueError(f"{expected}, but its shape is {indices.shape}.")
    if indices.dtype.kind not in "iu":
        raise ValueError(f"{name} must be integers, not {indices.dtype}.")
    if indices.min() < 0 or indices.max() >= n:
        member, position = np.argwhere((indices < 0) | (indices >= n))[0]
        raise ValueError(
            f"{name}[{member}, {position}] is {indices[member, position]}, which is out of range: "
            f"the {what} of X are numbered 0 to {n - 1}."
        )
    return indices.astype(np.int32)


def check_domain(domain: Any, d: int) -> Any:
    """``"data"``, None, or a ``Box`` from a pair (low, high) of numbers or of d numbers each."""
    if domain is None or (isinstance(domain, str) and domain == "data"):
        return domain
    for end in domain if np.iterable(domain) else ():
        refuse_times("domain", end)
    try:
        pair = () if isinstance(domain, str) else domain
        low, high = (np.broadcast_to(np.asarray(end, float), d).copy() for end in pair)
    except (TypeError, ValueError):
        raise ValueError(
            f"Unknown domain {domain!r}. Choose 'data', None, or a pair (low, high) "
            f"with one number or {d} numbers at each end."
        ) from None
    if np.isinf([low, high]).any():
        raise ValueError("domain must have finite ends. For the whole space, use domain=None.")
    check_values("domain", np.stack([low, high]))
    for column in np.flatnonzero(low >= high):
        raise ValueError(
            f"domain is empty in column {column}: it runs from {low[column]:g} to "
            f"{high[column]:g}. Give it as (low, high), with every feature's lower end first."
        )
    ends: Any = low, high
    return Box(*ends)


def check_number(name: str, value: Any, low: float, high: float, also: str = "") -> None:
    """Raise a ``ValueError`` unless this is one number in the range, or a traced one."""
    if isinstance(value, jax.Array | np.ndarray):
        valid = not value.shape and (is_traced(value) or low <= value.item() <= high)
    else:
        valid = is_number(value) and low <= value <= high
    if not valid:
        raise ValueError(f"{name} must be a number from {low:g} to {high:g}{also}, not {value!r}.")


def in_range(value: Any, low: float, high: float) -> Any:
    """Whether a checked, possibly traced, number is in range."""
    return (value >= low) & (value <= high)


def spelt_out(priors: Any, count: int) -> Any:
    """``"uniform"`` as so many equal priors. Anything but text is returned unchanged."""
    if not isinstance(priors, str):
        return priors
    check_name("priors, if not a number for each class:", priors, ["uniform"])
    return np.full(count, 1 / count)


def check_priors(priors: Any, count: int, name: str = "priors", what: str = "classes") -> None:
    """Raise a ``ValueError`` that names the fault, unless these are None or probabilities."""
    if priors is None:
        return
    if not isinstance(priors, jax.Array | np.ndarray | list | tuple):
        raise ValueError(
            f"{name} has the wrong length or type: give {count} numbers, not {priors!r}."
        )
    traced = is_traced(priors)
    values = jnp.asarray(priors) if traced else np.asarray(priors, dtype=object)
    if values.shape != (count,):
        raise ValueError(
            f"{name} has the wrong length: it must hold one number for each of the {count} "
            f"{what}, but it is {priors!r}."
        )
    if traced:
        return
    values = np.asarray(priors)
    if values.dtype.kind not in "fiu":
        raise ValueError(f"{name} must be numbers, not {priors!r}.")
    if not np.isfinite(values).all():
        raise ValueError(f"{name} must be finite, but they hold NaN or infinity: {priors!r}.")
    if values.min() < 0:
        raise ValueError(f"{name} must not be negative, but one is {values.min():g}.")
    if abs(values.sum() - 1) > _SUM_TOLERANCE:
        raise ValueError(f"{name} must sum to 1, not {values.sum():g}. Divide them by their sum.")


def valid_priors(priors: Any) -> Any:
    """Whether checked, possibly traced, priors are probabilities."""
    if priors is None:
        return True
    values = jnp.asarray(priors)
    return (values >= 0).all() & (jnp.abs(values.sum() - 1) <= _SUM_TOLERANCE)
