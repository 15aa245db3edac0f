"""A grid's keys, and the design and each method's settings within each of its cells."""

import itertools
import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import numpy as np
from sklearn.base import clone

from jaxbag.core.checks import check_name
from jaxbag.core.linear import LinearLearner
from jaxbag.core.protocols import HasCombinedLine, HasLines
from jaxbag.core.sample import TrainingSet
from jaxbag.ensemble.members import plan_bag
from jaxbag.estimators.bagging import Bagging
from jaxbag.estimators.base import SingleEstimator
from jaxbag.estimators.recipe import Recipe, checked_learner, refuse_own_methods
from jaxbag.rules import rule_for
from jaxbag.rules.average import Average
from jaxbag.rules.distance import Distance
from jaxbag.runtime.device import budget_for, default_device
from jaxbag.runtime.plan.fitting import Request, plan_single
from jaxbag.study.cells import Grid, cells, shown
from jaxbag.study.designs.base import Design

Method = Bagging | SingleEstimator
MOST_CELLS = 100_000
UNUSED = {"random_state": "the study's seed draws all", "oob_score": "a study scores test rows"}


class Entry(NamedTuple):
    """One method in one cell."""

    design: Design
    method: Method
    recipe: Recipe
    """Its scheme has an m for each fold."""

    @property
    def constant(self) -> bool:
        """Whether every repetition is the same."""
        return self.recipe.scheme is None and not self.design.varies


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


def checked_grid(grid: Any, design: Design, methods: Mapping[str, Method], deep: bool) -> Grid:
    """The values of each key, every one of which sets something."""
    if grid is None:
        return {}
    if not isinstance(grid, Mapping):
        raise ValueError("grid must be a dict of lists, such as {'max_samples': [75, 100]}.")
    for key in UNUSED.keys() & grid.keys():
        raise ValueError(f"A grid over {key} would set nothing: {UNUSED[key]}.")
    checked = {}
    for key, values in grid.items():
        is_list = isinstance(values, Iterable) and not isinstance(values, str | Mapping)
        is_list = is_list and getattr(values, "shape", None) != ()
        checked[key] = list(itertools.islice(values, MOST_CELLS + 1)) if is_list else []
        if len(checked[key]) > MOST_CELLS:
            raise ValueError(f"grid[{key!r}] alone passes the limit of {MOST_CELLS:,} cells.")
        if not checked[key]:
            raise ValueError(f"grid[{key!r}] must be a list of one or more values, not {values!r}.")
    n_cells = math.prod(map(len, checked.values()))
    if n_cells > MOST_CELLS:
        raise ValueError(f"The grid has {n_cells:,} cells. The limit is {MOST_CELLS:,}.")

    # Which further keys there are depends on the learner and on the population.
    known = {"learner": None}
    for cell in cells({key: checked[key] for key in ("learner", "estimator") if key in checked}):
        for method in methods.values():
            known |= dict.fromkeys(_parameters(in_cell(method, cell, deep), deep))
    for cell in cells({key: checked[key] for key in ["population"] if key in checked}):
        known |= dict.fromkeys(design.with_settings(cell).settings())
    for key in checked:
        check_name("grid key", key, [name for name in known if name not in UNUSED])
    names = shown(checked).get("population", [])
    for name in (name for name in names if names.count(name) > 1):
        raise ValueError(f"Two populations in the grid are called {name}. Give each its own name.")
    return checked


def entries(design: Design, methods: Mapping[str, Method], grid: Grid, deep: bool) -> list[Entry]:
    """Each method in each cell. Cells that do not differ in their design share one."""
    keys = set(design.settings())
    for population in grid.get("population", []):
        keys |= set(design.with_settings({"population": population}).settings())
    designs: dict[Any, tuple[Design, dict[int, TrainingSet]]] = {}
    found = []
    for cell in cells(grid):
        which = tuple(id(cell[key]) for key in cell if key in keys)
        if which not in designs:
            own = design.with_settings(cell)
            designs[which] = own, {n: own.example(n) for n in set(own.training_sizes().tolist())}
        for name, method in methods.items():
            try:
                found.append(_entry(*designs[which], in_cell(method, cell, deep)))
            except ValueError as error:
                raise ValueError(f"Method {name!r}: {error}") from None
    return found


def in_cell(method: Method, cell: Mapping[str, Any], deep: bool) -> Method:
    """A copy of the method, once the cell has set those of its keys that the method has."""
    if isinstance(method, Bagging):
        learner = cell.get("estimator", cell.get("learner", method.estimator))
        method = clone(method).set_params(estimator=learner and _learner(learner))
        method.estimator = method.member_estimator()
    else:
        method = _learner(cell.get("learner", method))
    own = _parameters(method, deep)
    return method.set_params(**{own[key]: cell[key] for key in cell if own.get(key)})


def _learner(given: Any) -> SingleEstimator:
    if not isinstance(given, SingleEstimator):
        raise ValueError(
            f"estimator must be a jaxbag learner, such as jaxbag.LDA(), not {given!r}."
        )
    return clone(given)


def _parameters(method: Method, deep: bool) -> dict[str, str]:
    """The parameter that each grid key sets. There is none for the learner, which is set first."""
    names = {name: name for name in method.get_params()}
    short = {name.removeprefix("estimator__"): name for name in names if deep}
    return short | names | ({"estimator": ""} if isinstance(method, Bagging) else {})


def _entry(design: Design, examples: Mapping[int, TrainingSet], method: Method) -> Entry:
    recipes = {n: _recipe(method, data) for n, data in examples.items()}
    recipe = recipes[max(recipes)]
    if design.varies:
        _check_blind_to_values(method, examples[max(examples)], recipe)
    if recipe.scheme is not None:
        rows = np.array([recipes[n].scheme.m for n in design.training_sizes()])
        recipe = recipe._replace(scheme=replace(recipe.scheme, m=rows))
    return Entry(design, method, recipe if design.dimensions.n_test else _linear(recipe, method))


def _check_blind_to_values(method: Method, example: TrainingSet, recipe: Recipe) -> None:
    """One learner serves all training sets, so another of the same shape must give the same."""
    other = example._replace(
        X=np.broadcast_to(np.arange(len(example.y), dtype=float)[:, None], example.X.shape),
        y=np.minimum(np.arange(len(example.y)), len(example.classes) - 1),
    )
    estimator = method.member_estimator() if isinstance(method, Bagging) else method
    if fingerprint(estimator.learner(other)) != fingerprint(recipe.learner):
        raise ValueError(
            "its learner(data) depends on the values of X or y, and this design varies them. "
            "Work that out in the learner's fit, from its sample."
        )


def fingerprint(settings: Any) -> Hashable:
    """Equal for pytrees that are equal."""
    leaves, structure = jax.tree.flatten(settings)
    return structure, tuple(np.asarray(leaf).tobytes() for leaf in leaves)


def _recipe(method: Method, data: TrainingSet) -> Recipe:
    refuse_own_methods(method, "a study")
    means = data, budget_for(method.max_memory), default_device()
    if isinstance(method, Bagging):
        bagged = method.recipe(data)
        plan_bag(Request(bagged.learner, *means, bagged.n_members), bagged.scheme)
        return bagged
    learner = checked_learner(method, data)
    plan_single(Request(learner, *means))
    return Recipe(learner, 1, None, rule_for(learner, "vote"), None)


def _linear(recipe: Recipe, method: Method) -> Recipe:
    """The recipe with a rule that has a line, or a ``ValueError`` that names what is not linear."""
    learner, _, scheme, rule, domain = recipe
    by_distance = isinstance(rule, Distance)
    if not isinstance(learner, LinearLearner if by_distance else HasLines):
        fault = type(getattr(method, "estimator", method)).__name__
    elif scheme is None:
        return recipe._replace(rule=Average())
    elif by_distance and domain is not None:
        fault = "the rule 'distance' with a domain"
    elif not isinstance(rule, HasCombinedLine):
        fault = f"the rule {getattr(method, 'rule', None)!r}"
    else:
        return recipe
    raise ValueError(
        f"n_test='exact' needs a linear classifier, and {fault} does not give one. LDA and "
        "Logistic do: alone, by 'average', or by 'distance' without a domain. Otherwise give a "
        "number of test rows."
    )
