"""A study file's [methods] and [grid] tables, as estimators and their settings."""

from collections.abc import Mapping
from typing import Any

from jaxbag.core.checks import check_name
from jaxbag.estimators.bagging import Bagging
from jaxbag.estimators.base import SingleEstimator
from jaxbag.estimators.lda import LDA
from jaxbag.estimators.logistic import Logistic
from jaxbag.estimators.qda import QDA
from jaxbag.estimators.tree import Tree
from jaxbag.files.data_table import population
from jaxbag.files.tables import TOP_LEVEL, setting, table
from jaxbag.study.grid import UNUSED, Method

LEARNERS: dict[str, Any] = {"lda": LDA, "qda": QDA, "logistic": Logistic, "tree": Tree}
_OF_BAGS = [key for key in Bagging().get_params() if key not in {*UNUSED, "estimator"}]


def methods(given: Any, grid: Mapping[str, Any], classes: list[Any]) -> dict[str, Method]:
    """An estimator for each table under [methods]."""
    tables = table(given, "[methods]")
    if not tables:
        raise ValueError('The file needs a method, such as [methods.plain] with learner = "lda".')
    return {name: _method(own, f"[methods.{name}]", grid, classes) for name, own in tables.items()}


def grid(given: Any, classes: list[Any]) -> dict[str, Any]:
    """The grid's values as ``Study`` takes them. It checks the keys."""

    def converted(key: str, value: Any) -> Any:
        if key in ("learner", "estimator"):
            own = {"learner": value} if isinstance(value, str) else value
            return _learner(table(own, f"a {key} in [grid]"), f"a {key} in [grid]", [], classes)
        return population(value) if key == "population" else _value(key, value, classes)

    own = table(given, "[grid]")
    table({key: own[key] for key in TOP_LEVEL if key in own}, "[grid]", ())
    return {
        key: [converted(key, value) for value in values] if isinstance(values, list) else values
        for key, values in own.items()
    }


def _method(given: Any, title: str, grid: Mapping[str, Any], classes: list[Any]) -> Method:
    own = table(given, title)
    for key in own.keys() - {"priors"}:
        if isinstance(own[key], Mapping):
            name = f"{title.removeprefix('[methods.')[:-1]}.{key}"
            raise ValueError(f'A name with a dot needs quotes, as in [methods."{name}"].')
    learner = _learner(own, title, _OF_BAGS, classes)
    of_bag = {key: _value(key, own[key], classes) for key in _OF_BAGS if key in own}
    if "learner" in grid and (lost := [key for key in own if key not in of_bag]):
        raise ValueError(
            f"[grid] sets the learner, so {lost[0]} in {title} would be lost. Remove it."
        )
    if "rule" in own or ("rule" in grid and of_bag.keys() - {"max_memory"}):
        return Bagging(learner, **of_bag)
    for key in of_bag.keys() - {"max_memory"}:
        raise ValueError(
            f'{title} has {key}, which is for bagging. Add a rule, as in rule = "vote".'
        )
    return learner


def _learner(
    own: dict[str, Any], title: str, others: list[str], classes: list[Any]
) -> SingleEstimator:
    name = setting("learner", own.get("learner", "lda"))
    check_name(f"learner in {title}:", name, LEARNERS)
    keys = [key for key in LEARNERS[name]().get_params() if key != "n_components"]
    for key in own.keys() - {*keys, *others}:
        if owners := [other for other, kind in LEARNERS.items() if key in kind().get_params()]:
            raise ValueError(f"{title} has {key}, a setting of {owners[0]!r} and not of {name!r}.")
    table(own, title, dict.fromkeys(["learner", *keys, *others]))
    return LEARNERS[name](**{key: _value(key, own[key], classes) for key in keys if key in own})


def _value(key: str, value: Any, classes: list[Any]) -> Any:
    if key.endswith("priors") and isinstance(value, Mapping):
        labels = {str(label): label for label in classes}  # TOML's keys are all text
        return {labels.get(name, name): share for name, share in value.items()}
    return setting(key, value)
