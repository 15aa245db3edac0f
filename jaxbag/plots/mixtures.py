"""A population's densities."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from jaxbag.plots import style
from jaxbag.populations import Mixture

_SHARES_INSIDE = 0.9, 0.5
_POINTS = {1: 1000, 2: 300}


def densities(population: Mixture, *, ax: Axes | None = None) -> Axes:
    """Each class's density, in one or two features.

    On a line, each is weighted by its prior, so the Bayes classifier chooses the highest curve. In
    the plane, contours hold 50% and 90% of each class.

    Args:
        population: A ``Mixture`` of one or two features.
        ax: The axes to draw in. None makes a figure.

    Returns:
        The axes.

    Examples:
        >>> from jaxbag import plots, populations
        >>> ax = plots.densities(populations.ripley())
    """
    if not isinstance(population, Mixture) or population.d > 2:
        raise ValueError(f"A plot shows a population of 1 or 2 features, not {population!r}.")
    ax, box = style.axes(ax), population.bounds()
    entries: list[Any] = []
    ticks = np.linspace(box.low, box.high, _POINTS[population.d]).T
    values = population.densities(np.column_stack([own.ravel() for own in np.meshgrid(*ticks)]))
    for k, (own, prior) in enumerate(zip(values.T, population.priors, strict=True)):
        look = style.line(k)
        if population.d == 1:
            ax.plot(ticks[0], prior * own, **look)
        else:
            falling = np.sort(own)[::-1]
            levels = falling[np.searchsorted(falling.cumsum() / own.sum(), _SHARES_INSIDE)]
            lines: Any = {"colors": [look["color"]], "linestyles": [look["linestyle"]]}
            ax.contour(*ticks, own.reshape(len(ticks[0]), -1), np.unique(levels), **lines)
        entries.append((Line2D([], [], **look), f"class {k}, prior {prior:.2g}"))
    if population.d == 1:
        whole = ax.fill_between(ticks[0], values @ population.priors, color="0.9", zorder=0)
        entries.append((whole, "all classes"))
        ax.set(xlabel="x", ylabel="prior × density", ylim=(0, None))
    else:
        ax.set(xlabel="x₁", ylabel="x₂")
    style.legend(ax, entries)
    return ax
