"""A study file's [data] table, as a design."""

import codecs
import inspect
from pathlib import Path
from typing import Any

from jaxbag import datasets
from jaxbag.core.checks import check_name
from jaxbag.files import dataset
from jaxbag.files.dataset import Columns
from jaxbag.files.tables import setting, table, text
from jaxbag.populations import Gaussian, Mixture
from jaxbag.study.designs.base import Design
from jaxbag.study.designs.cross_validation import CrossValidation
from jaxbag.study.designs.holdout import Holdout
from jaxbag.study.designs.simulation import Simulation, as_population
from jaxbag.study.store.folder import home

_SIMULATION = "n_train", "n_test", "stratify_train"
_KEYS = {
    "train": ("test", "n_train", "folds", *Columns._fields),
    "dataset": ("n_train", "folds"),
    "population": (*_SIMULATION, "d"),
}
"""For each key that can name the data, those that may stand beside it."""


def design(given: Any, grid: dict[str, Any], folder: Path) -> tuple[Design, list[str]]:
    """The design, and what was done to the data in reading it."""
    data = table(given, "[data]", dict.fromkeys([*_KEYS, *sum(_KEYS.values(), ())]))
    if not data.keys() & _KEYS and isinstance(grid.get("population"), list) and grid["population"]:
        data["population"] = grid["population"][0]
    data |= {
        key: setting(key, data[key])
        for key in (*_SIMULATION, "d", "folds", "dataset")
        if key in data
    }
    kinds = [key for key in _KEYS if key in data]
    if len(kinds) != 1:
        raise ValueError(
            '[data] needs just one of train = "FILE.csv", dataset = "ripley" and '
            f'population = "twonorm", and it has {" and ".join(kinds) or "none"}.'
        )
    for key in data.keys() - {kinds[0], *_KEYS[kinds[0]]}:
        raise ValueError(f"In [data], {key} does not go with {kinds[0]}. Remove it.")

    notes: list[str] = []
    if "population" in data:
        sized = {key: data[key] for key in _SIMULATION if key in data}
        own = as_population(population(data["population"]))
        return Simulation(
            own.with_settings(**{k: data[k] for k in ["d"] if k in data}), **sized
        ), []
    if "dataset" in data:
        check_name("dataset", data["dataset"], ["ripley"])
        arrays = list(datasets.ripley()[: 2 if "folds" in data else 4])
    else:
        names = [text(data[key], key) for key in ("train", "test") if key in data]
        arrays, notes = dataset.read([folder / home(n) for n in names], _columns(data))
    return _of_arrays(arrays, data), notes


def population(given: Any) -> Mixture | str:
    """A preset's name, or the mixture that a table describes."""
    if isinstance(given, str):
        return given.strip().lower()
    own = table(given, "the population", inspect.signature(Mixture).parameters)
    if not isinstance(own.get("classes"), list):
        raise ValueError("The population needs classes, such as [{mean = 0}, {mean = 2}].")
    classes = [
        list(map(_gaussian, one if isinstance(one, list) else [one])) for one in own["classes"]
    ]
    return Mixture(classes, own.get("priors"), text(own["name"], "name") if "name" in own else None)


def _gaussian(given: Any) -> Gaussian:
    own = table(given, "a class of the population", inspect.signature(Gaussian).parameters)
    if "mean" not in own:
        raise ValueError(f"Each class of the population needs a mean, and {given} has none.")
    return Gaussian(**own)


def _of_arrays(arrays: list[Any], data: dict[str, Any]) -> Design:
    if len(arrays) == 4:
        if "folds" in data:
            raise ValueError("[data] has a test file, and folds for cross-validation. Remove one.")
        X, y, X_test, y_test = arrays
        return Holdout(X, y, X_test, y_test, data.get("n_train"))
    if "n_train" in data:
        raise ValueError("In [data], n_train needs a test set. Cross-validation takes folds.")
    return CrossValidation(*arrays, **{key: data[key] for key in ["folds"] if key in data})


def _columns(data: dict[str, Any]) -> Columns:
    if "target" not in data:
        raise ValueError('[data] needs target = "NAME", the column that holds the classes.')
    own = {key: data[key] for key in Columns._fields if key in data}
    for key, value in own.items():
        if key in ("features", "drop", "categorical"):
            own[key] = [text(name, key) for name in (value if isinstance(value, list) else [value])]
        else:
            text(value, key)
    for key, known in ("missing", ["refuse", "drop"]), ("decimal", [".", ","]):
        check_name(f"value of {key}:", own.get(key, known[0]), known)
    try:
        "".encode(own.get("encoding", "utf-8"))
    except LookupError:
        raise ValueError(
            f'Unknown encoding {own["encoding"]!r}. Try "cp1252" or "utf-16".'
        ) from None
    if codecs.lookup(own.get("encoding", "utf-8")).name == "utf-8":
        own.pop("encoding", None)  # the default also takes a byte-order mark
    return Columns(**own)
