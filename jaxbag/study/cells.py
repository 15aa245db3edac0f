"""A grid's cells: all of them, as tables show them, and the one that a user means."""

import itertools
import math
from typing import Any

import numpy as np

from jaxbag.core.checks import COUNT_OR_FRACTION, check_name, is_number
from jaxbag.populations import Mixture

Grid = dict[str, list[Any]]


def cells(grid: Grid) -> list[dict[str, Any]]:
    """Every combination of values, with the last key varying fastest."""
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]


def shown(grid: Grid) -> Grid:
    """The grid with each population and each ``learner`` as its name."""
    return {key: [_name(grid, key, value) for value in values] for key, values in grid.items()}


def positions(grid: Grid, key: str, given: Any) -> list[int]:
    """Those of the key's values that the given one stands for, or a ``ValueError``."""
    check_name("grid key", key, grid)
    values, wanted = [_spelling(grid, key, own) for own in grid[key]], _spelling(grid, key, given)
    found = [i for i, own in enumerate(values) if own == wanted]
    if not found and is_number(given) and not (given == 1 and key in COUNT_OR_FRACTION):
        numbers = ((i, own) for i, own in enumerate(grid[key]) if is_number(own))
        found = [i for i, own in numbers if math.isclose(own, given)]
    if not found:
        raise ValueError(f"The grid has no cell with {key}={wanted}. {choices(grid, key)}")
    return found


def choices(grid: Grid, key: str) -> str:
    """A sentence that lists a key's values."""
    return f"Its {key} is one of {', '.join(_spelling(grid, key, own) for own in grid[key])}."


def _name(grid: Grid, key: str, value: Any) -> Any:
    if isinstance(value, Mixture):
        return value.label(without=grid)
    return str(value) if key == "learner" else value


def _spelling(grid: Grid, key: str, value: Any) -> str:
    """It is the same once the value has been stored."""
    as_list = isinstance(value, tuple | np.ndarray | np.generic)
    return str(np.asarray(value).tolist() if as_list else _name(grid, key, value))
