"""A study as plain JSON, and how one such definition differs from another."""

import dataclasses
import hashlib
import inspect
import json
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from jaxbag.estimators.bagging import Bagging
from jaxbag.populations import Mixture
from jaxbag.study import grid as grids
from jaxbag.study.designs.base import Design
from jaxbag.study.designs.simulation import population_digest
from jaxbag.study.records import Scale

if TYPE_CHECKING:
    from jaxbag.study.study import Study

_WITHOUT_EFFECT = {*grids.UNUSED, "max_memory", "n_components"}


def of_study(
    study: "Study", entries: Sequence[grids.Entry], scales: Sequence[Scale], probes: int
) -> dict[str, Any]:
    """What the study is, and a key for each record that changes with all that its numbers do."""
    options = {"seed": int(study.seed), "curves": bool(study.curves), "bias_variance": probes}
    # Hashed once: a grid changes a design's settings or its population, but never its rows.
    data = study.data.digest()
    designs = {design: _design(design, data) for design in {entry.design for entry in entries}}
    grid = {key: list(map(_shown, values)) for key, values in grids.shown(study.grid).items()}
    places = ((cell, name) for cell in grids.cells(grid) for name in study.methods)
    records, seen = [], Counter[str]()
    for (cell, name), entry in zip(places, entries, strict=True):
        settings = digest([options, designs[entry.design], name, plain(entry.method), cell])
        seen[settings] += 1  # a grid may hold a value twice
        records.append({"key": digest([settings, seen[settings]])[:24], "constant": entry.constant})
    return options | {
        "design": _design(study.data, data),
        "methods": {name: plain(method) for name, method in study.methods.items()},
        "grid": grid,
        "cells": [scale._asdict() for scale in scales],
        "records": records,
    }


def differences(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> Iterator[str]:
    """Why the wanted study is not the stored one or more of it, in words."""
    if {r["key"] for r in stored["records"]} <= {r["key"] for r in wanted["records"]}:
        return
    if stored["design"].get("data") != wanted["design"].get("data"):
        yield "it has other data"
    pairs = [(key, stored[key], wanted[key]) for key in ("seed", "curves", "bias_variance")]
    pairs += [(key, own, wanted["design"].get(key)) for key, own in stored["design"].items()]
    for name, own in stored["methods"].items():
        pairs.append((f"the method {name!r}", own, wanted["methods"].get(name, "missing")))
    pairs.append(("the grid's keys", sorted(stored["grid"]), sorted(wanted["grid"])))
    for what, theirs, ours in pairs:
        if digest(theirs) != digest(ours):
            yield f"{what} is {json.dumps(theirs)} there, and {json.dumps(ours)} here"
    for key, values in stored["grid"].items():
        ours = set(map(digest, wanted["grid"][key]))
        yield from (f"its grid also has {key} = {v!r}" for v in values if digest(v) not in ours)
    yield "its cells have other settings"


def digest(value: Any) -> str:
    """SHA-256 of a JSON value. Unlike ``==``, it tells the count 1 from the fraction 1.0."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def plain(value: Any) -> Any:
    """A setting as JSON. Parameters at their defaults are left out, so that more can be added."""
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
        return {"name": repr(value), "digest": population_digest(value)}
    if isinstance(value, BaseEstimator):
        return {"class": type(value).__name__} | _changed_parameters(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {"class": type(value).__name__} | plain(vars(value))
    text = getattr(value, "__qualname__", repr(value))
    if " at 0x" in text or "<lambda>" in text:
        raise ValueError(
            f"A result folder cannot record the setting {value!r}, and so could not tell it from "
            "another. Use numbers, text, lists, dataclasses or named functions."
        )
    return text


def _changed_parameters(estimator: BaseEstimator) -> dict[str, Any]:
    given, defaults = (
        estimator.get_params(deep=False),
        inspect.signature(type(estimator)).parameters,
    )
    if isinstance(estimator, Bagging):
        given["estimator"] = estimator.member_estimator()
    described = {key: plain(value) for key, value in given.items() if key not in _WITHOUT_EFFECT}
    return {key: own for key, own in described.items() if repr(own) != repr(defaults[key].default)}


def _design(design: Design, data: str) -> dict[str, Any]:
    settings = plain(design.settings())
    rows = {} if "population" in settings else {"data": data}
    return {"design": type(design).__name__} | rows | settings


def _shown(value: Any) -> Any:
    """A grid's value as a stored table shows it."""
    described = plain(value)
    return repr(value) if isinstance(described, dict) and "class" in described else described
