"""A grid's cells, and each method's settings within a cell."""

import itertools
import math
from collections.abc import Iterable, Mapping
from typing import Any

from sklearn.base import clone

from jaxbag.core.checks import check_name
from jaxbag.estimators import memory, planning
from jaxbag.estimators.bagging import Bagging, Recipe
from jaxbag.estimators.base import SingleEstimator, checked_learner
from jaxbag.estimators.validation import TrainingSet
from jaxbag.rules import rule_for

Method = Bagging | SingleEstimator
MOST_CELLS = 100_000
_UNUSED = {"random_state": "the study's seed draws all", "oob_score": "a study scores test rows"}


def checked_methods(methods: Any) -> dict[str, Method]:
    """Unfitted copies of the methods, by name."""
    if not isinstance(methods, Mapping) or not methods:
        raise ValueError("methods must be a dict of names and estimators, such as {'lda': LDA()}.")
    for name, method in methods.items():
        if not isinstance(name, str):
            raise ValueError(f"A method's name must be a string, not {name!r}.")
        if not isinstance(method, Method):
            raise ValueError(
                f"Method {name!r} must be a jaxbag estimator, such as LDA() or Bagging(), "
                f"not {method!r}."
            )
    return {name: clone(method) for name, method in methods.items()}


def checked_grid(grid: Any, methods: Mapping[str, Method]) -> dict[str, list[Any]]:
    """The values of each key, every one of which sets a parameter of some method."""
    if grid is None:
        return {}
    if not isinstance(grid, Mapping):
        raise ValueError("grid must be a dict of lists, such as {'max_samples': [75, 100]}.")
    for key in _UNUSED.keys() & grid.keys():
        raise ValueError(f"A grid over {key} would set nothing: {_UNUSED[key]}.")
    known = {
        key: None for one in methods.values() for key in _parameters(one) if key not in _UNUSED
    }
    checked = {}
    for key, values in grid.items():
        check_name("grid key", key, known)
        is_list = isinstance(values, Iterable) and not isinstance(values, str | Mapping)
        checked[key] = list(values) if is_list and getattr(values, "shape", None) != () else []
        if not checked[key]:
            raise ValueError(f"grid[{key!r}] must be a list of one or more values, not {values!r}.")
    n_cells = math.prod(map(len, checked.values()))
    if n_cells > MOST_CELLS:
        raise ValueError(f"The grid has {n_cells:,} cells. The limit is {MOST_CELLS:,}.")
    return checked


def cells(grid: Mapping[str, list[Any]]) -> list[dict[str, Any]]:
    """Every combination of values, with the last key varying fastest."""
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]


def recipe(name: str, method: Method, cell: Mapping[str, Any], data: TrainingSet) -> Recipe:
    """What the method does once the cell has set those of its keys that the method has."""
    own = _parameters(method)
    method = clone(method).set_params(**{key: cell[key] for key in cell if key in own})
    try:
        budget = memory.budget(method.max_memory)
        if isinstance(method, Bagging):
            bagged = method.recipe(data)
            planning.plan_members(
                bagged.learner, data, bagged.n_members, bagged.scheme, False, budget
            )
            return bagged
        learner = checked_learner(method, data)
        planning.plan_single(learner, data, budget)
    except ValueError as error:
        raise ValueError(f"Method {name!r}: {error}") from None
    return Recipe(learner, 1, None, rule_for(learner, "vote"), None)


def _parameters(method: Method) -> dict[str, Any]:
    """Those of the method and of its learner, also where that is left at its default."""
    if isinstance(method, Bagging):
        method = clone(method).set_params(estimator=method.member_estimator())
    return method.get_params()
