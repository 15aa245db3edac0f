"""A result's grid as a plot shows it: which key goes on the axis, and the parts that remain."""

import itertools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from jaxbag.core.checks import COUNT_OR_FRACTION, is_number
from jaxbag.plots import style
from jaxbag.plots.protocols import Result

_MOST_TICKS, _LEAST_GAP = 10, 0.06


def longest_key(result: Result) -> str | None:
    """The grid key with the most values, if any has two."""
    varying = [key for key, values in result.grid.items() if len(values) > 1]
    return max(varying, key=lambda key: len(result.grid[key]), default=None)


def parts(result: Result, but: str | None, most: int) -> list[tuple[str, Result]]:
    """The result at each combination of the keys that vary, but one, and what to call it."""
    keys = {key: values for key, values in result.grid.items() if key != but and len(values) > 1}
    if not most:
        raise ValueError("There are too many methods to tell apart. Take some by result.select.")
    if (count := math.prod(map(len, keys.values()))) > most:
        key = next(iter(keys))
        raise ValueError(
            f"{count:,} combinations of {', '.join(keys)} are too many to tell apart. Use "
            f"plots.panels, or take some, as in result.select({key}={keys[key][0]!r})."
        )
    cells = (dict(zip(keys, own, strict=True)) for own in itertools.product(*keys.values()))
    return [(title(cell), result.select(**cell)) for cell in cells]


def title(cell: Mapping[str, Any]) -> str:
    """A cell in words. A population or learner names itself."""
    return ", ".join(
        style.literal(value if key in ("population", "learner") else f"{key} = {_short(value)}")
        for key, value in cell.items()
    )


def place_values(ax: Axes, key: str, values: list[Any]) -> tuple[np.ndarray, bool]:
    """Where each value stands on the x axis, and whether that is a scale."""
    fractions = key in COUNT_OR_FRACTION and {isinstance(value, float) for value in values} == {
        True,
        False,
    }
    continuous = all(map(is_number, values)) and not fractions
    x = np.array(values, float) if continuous else np.arange(len(values))
    if continuous and x.min() == 0 and x.max() >= 100 * x[x > 0].min(initial=np.inf):
        x = x.argsort().argsort()  # a ladder of penalties, which no logarithm can start at 0
    elif (
        continuous and x.min() > 0 and x.max() >= 8 * x.min() and len(set(np.diff(x).round(9))) > 1
    ):
        ax.set_xscale("log")
        ax.xaxis.set_minor_locator(NullLocator())
    if not continuous or len(values) <= _MOST_TICKS:
        names = [style.literal(_short(value)) for value in values]
        names = _spaced(ax, x, names) if continuous else names
        slanted: Any = {"rotation": 30, "ha": "right"} if sum(map(len, names)) > 36 else {}
        ax.set_xticks(x, names, **slanted)
    ax.set_xlabel(style.literal(key))
    return x, continuous


def _spaced(ax: Axes, x: np.ndarray, names: list[str]) -> list[str]:
    """Without the names that would run into the one before."""
    places, shown, last = np.log(x) if ax.get_xscale() == "log" else x, list(names), -np.inf
    for i in np.argsort(x):
        if places[i] - last < _LEAST_GAP * np.ptp(places):
            shown[i] = ""
        else:
            last = places[i]
    return shown


def _short(value: Any) -> str:
    return str(float(f"{value:.4g}")) if isinstance(value, float) else str(value)
