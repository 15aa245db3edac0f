"""Settings as plain JSON. What differs in its numbers must differ here, in every release.

Parameters at their defaults are left out, so that more can be added. A default that changes needs
a migration.
"""

import dataclasses
import inspect
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from jaxbag.core.checks import COUNT_OR_FRACTION, is_ours
from jaxbag.estimators.bagging import Bagging
from jaxbag.populations import Mixture

_WITHOUT_EFFECT = {"random_state", "oob_score", "max_memory", "n_components"}


def plain(value: Any) -> Any:
    """A setting as JSON, or a ``ValueError`` if that could not tell it from another."""
    if isinstance(value, np.generic | np.ndarray) or hasattr(value, "__array_namespace__"):
        value = np.asarray(value).tolist()
    if isinstance(value, float) and not math.isfinite(value):
        return repr(value)
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | tuple | range):
        return list(map(plain, value))
    if isinstance(value, Mapping | pd.Series | pd.DataFrame):
        return {str(key): plain(part) for key, part in value.items()}
    if isinstance(value, Mixture):
        return value.digest
    if isinstance(value, BaseEstimator):
        return described(value, _parameters(value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return described(value, {f.name: getattr(value, f.name) for f in dataclasses.fields(value)})
    text = repr(value)
    if isinstance(value, type) or (hasattr(value, "__qualname__") and not inspect.ismethod(value)):
        text = f"{value.__module__}.{value.__qualname__}"
    if any(sign in text for sign in (" at 0x", "<lambda>", "<locals>", "...")):
        raise ValueError(
            f"A result folder cannot record the setting {value!r}, and so could not tell it from "
            "another. Use numbers, text, lists, dataclasses or a module's own functions."
        )
    return text


def described(owner: object, parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Its class, and those of its parameters that are not at their defaults."""
    signature = inspect.signature(type(owner)).parameters
    ours, changed = is_ours(type(owner)), {}
    for key, value in parameters.items():
        default = signature[key].default if key in signature else inspect.Parameter.empty
        own = plain(value)
        if ours and key not in COUNT_OR_FRACTION:
            own, default = _whole(own), _whole(default)
        if repr(own) != repr(default):
            changed[key] = own
    return {"class": type(owner).__name__} | changed


def _parameters(estimator: BaseEstimator) -> dict[str, Any]:
    given = estimator.get_params(deep=False)
    if isinstance(estimator, Bagging):
        given["estimator"] = estimator.member_estimator()
    ours = is_ours(type(estimator))
    return {key: value for key, value in given.items() if not ours or key not in _WITHOUT_EFFECT}


def _whole(value: Any) -> Any:
    """With 1.0 as 1, where both mean the same."""
    if isinstance(value, list):
        return list(map(_whole, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value
