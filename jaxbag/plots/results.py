"""A study's results: errors over a grid or the number of members, and paired differences."""

import itertools
import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, NullLocator
from scipy.special import stdtrit

from jaxbag.core.checks import check_name, is_number
from jaxbag.plots import style

if TYPE_CHECKING:
    from jaxbag.study.result import Result

MOST_SERIES, MOST_PANELS, MOST_DIFFERENCES = 18, 24, 60
_ERROR = "mean test error (%)"
_MOST_TICKS, _LEAST_GAP = 10, 0.06


def errors(result: "Result", over: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Each method's error against a grid key, with 95% Monte Carlo intervals.

    Args:
        over: The key. None is the one with the most values. Without any, the methods are compared.
    """
    over = over or longest_key(result)
    if over is None:
        return _errors_by_method(result, style.axes(ax, height=1.2 + 0.4 * len(result.methods)))
    check_name("grid key", over, result.grid)
    parts = _parts(result, but=over, most=MOST_SERIES // len(result.methods))
    ax = style.axes(ax)
    entries: list[Any] = []
    x, continuous = _place_values(ax, over, result.grid[over])
    order, count = np.argsort(x), len(parts) * len(result.methods)
    for title, part in parts:
        summary = part.summary()
        for method in result.methods:
            own, number = summary[summary.method == method].iloc[order], len(entries)
            look: Any = style.line(number) | style.marker(number) | {"markersize": 4, "capsize": 2}
            shift = 0 if continuous else 0.6 * ((number + 0.5) / count - 0.5)
            look["linestyle"] = look["linestyle"] if continuous else "none"
            bars = ax.errorbar(x[order] + shift, 100 * own.error, _margin(own), **look)
            entries.append((bars.lines[0], _joined(method, title)))
    if "bayes_error" in summary and len(parts) == 1:
        lowest = 100 * summary.bayes_error.to_numpy()[:: len(result.methods)][order]
        look = style.REFERENCE if continuous else {"color": "0.5", "marker": "_", "ms": 30, "lw": 0}
        entries.append((*ax.plot(x[order], lowest, **look), "Bayes error"))
    ax.set_ylabel(_ERROR)
    style.legend(ax, entries)
    return ax


def curves(result: "Result", *, ax: Axes | None = None) -> Axes:
    """Each method's error against its number of members, with 95% Monte Carlo bands.

    A method that is not bagged is a level line.
    """
    parts = [
        (title, part.curves())
        for title, part in _parts(result, None, MOST_SERIES // len(result.methods))
    ]
    ax = style.axes(ax)
    entries: list[Any] = []
    longest = max(table.n_estimators.max() for _, table in parts)
    for (title, table), method in itertools.product(parts, result.methods):
        own, look = table[table.method == method], style.line(len(entries))
        members = own.n_estimators
        if len(own) == 1:
            own, members = own.iloc[[0, 0]], [1, max(longest, 2)]
        error, margin = 100 * own.error, 196 * own.mcse
        ax.fill_between(
            members, error - margin, error + margin, color=look["color"], alpha=0.15, lw=0
        )
        entries.append((*ax.plot(members, error, linewidth=1.4, **look), _joined(method, title)))
    ax.set(xlabel="number of members", ylabel=_ERROR)
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    style.legend(ax, entries)
    return ax


def differences(result: "Result", baseline: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Each method's error less a baseline's, by default the first method's, with 95% intervals.

    The thick bar is the Monte Carlo interval. On fixed data, the thin one also allows for the data.
    """
    baseline = result.methods[0] if baseline is None else baseline
    check_name("method", baseline, result.methods)
    others = [name for name in result.methods if name != baseline]
    if not others:
        raise ValueError("Differences need a study of two or more methods.")

    def label(name: str, title: str) -> str:
        return title if title and len(others) == 1 else _joined(name, title)

    lines = [
        (label(name, title), result.methods.index(name), part.compare(name, baseline).iloc[0])
        for title, part in _parts(result, None, MOST_DIFFERENCES // len(others))
        for name in others
    ]
    ax = style.axes(ax, height=1.7 + 0.28 * len(lines))
    for height, (_, number, row) in enumerate(lines):
        colour = style.colour(number)
        ax.plot([100 * row.total_low, 100 * row.total_high], [height] * 2, color=colour, lw=1)
        ax.hlines(height, 100 * row.low, 100 * row.high, color=colour, lw=5, alpha=0.5)
        ax.plot(100 * row.difference, height, markersize=5, **style.marker(number))
    ax.axvline(0, **style.REFERENCE)
    ax.set_yticks(range(len(lines)), [name for name, _, _ in lines])
    ax.set_ylim(len(lines) - 0.5, -0.5)
    whose = f" of {style.literal(others[0])}" * (len(others) == 1)
    ax.set_xlabel(f"error{whose} less that of {style.literal(baseline)} (points)")
    entries = [(Line2D([], [], color="0.3", lw=5, alpha=0.5), "95% Monte Carlo interval")]
    if any(row.total_se > np.nan_to_num(row.mcse) for _, _, row in lines):
        entries.append((Line2D([], [], color="0.3", lw=1), "allowing for the data too"))
    style.legend(ax, entries, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    return ax


def panels(
    plot: Callable[..., Axes],
    result: "Result",
    over: str | None = None,
    *,
    figure: Figure | None = None,
) -> Figure:
    """``errors`` or ``curves`` in a panel for each combination of the other keys, with one legend.

    Args:
        over: For ``errors``, the key within each panel. None is the one with the most values.
        figure: An empty one to draw in, which is resized.
    """
    over = (over or longest_key(result)) if plot is errors else None
    parts = _parts(result, over, MOST_PANELS)
    last = [len(values) for key, values in result.grid.items() if key != over and len(values) > 1]
    columns = last[-1] if last and last[-1] <= 4 else min(len(parts), 3)
    columns *= 2 if columns == 2 and len(parts) > 4 else 1
    rows = math.ceil(len(parts) / columns)
    size = max(3.6 * columns, 7), (3 if len(parts) > 1 else 4) * rows + 0.8
    figure = figure or style.new_figure(*size)
    figure.set(size_inches=size, layout_engine="constrained")
    grid = figure.subplots(rows, columns, squeeze=False, sharey="row")
    for ax, named in itertools.zip_longest(grid.flat, parts):
        if named is None:
            ax.remove()
            continue
        plot(named[1], *[over] * (over is not None), ax=ax)
        ax.set_title(
            named[0].replace(", ", "\n" if len(named[0]) > 38 else ", "), fontsize="medium"
        )
        ax.set_ylabel(ax.get_ylabel() if ax in grid[:, 0] else "")
        if (box := ax.get_legend()) is not None:
            names = [text.get_text() for text in box.get_texts()]
            entries = list(zip(box.legend_handles, names, strict=True))
            box.remove()
    if box is not None:
        across = max(int(size[0] / (0.9 + 0.08 * max(map(len, names)))), 1)
        style.legend(figure, entries, loc="outside lower center", ncols=across)
    return figure


def longest_key(result: "Result") -> str | None:
    """The grid key with the most values, if any has two."""
    varying = [key for key, values in result.grid.items() if len(values) > 1]
    return max(varying, key=lambda key: len(result.grid[key]), default=None)


def _parts(result: "Result", but: str | None, most: int) -> list[tuple[str, "Result"]]:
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


def _place_values(ax: Axes, key: str, values: list[Any]) -> tuple[np.ndarray, bool]:
    """Where each value stands on the x axis, and whether that is a scale."""
    fractions = key in ("max_samples", "max_features", "n_train") and {
        isinstance(value, float) for value in values
    } == {True, False}
    continuous = all(map(is_number, values)) and not fractions
    x = np.array(values, float) if continuous else np.arange(len(values))
    if continuous and x.min() > 0 and x.max() >= 8 * x.min() and len(set(np.diff(x).round(9))) > 1:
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


def _errors_by_method(result: "Result", ax: Axes) -> Axes:
    summary = result.summary()
    for number, (error, margin) in enumerate(zip(summary.error, _margin(summary), strict=True)):
        ax.errorbar(100 * error, number, xerr=margin, capsize=3, **style.marker(number))
    if "bayes_error" in summary:
        style.legend(
            ax, [(ax.axvline(100 * summary.bayes_error[0], **style.REFERENCE), "Bayes error")]
        )
    ax.set_yticks(range(len(summary)), list(map(style.literal, summary.method)))
    ax.set(xlabel=f"{_ERROR}, with 95% Monte Carlo intervals", ylim=(len(summary) - 0.5, -0.5))
    return ax


def _margin(summary: Any) -> np.ndarray:
    return np.nan_to_num(100 * stdtrit(summary.repetitions - 1, 0.975) * summary.mcse)


def _short(value: Any) -> str:
    return str(float(f"{value:.4g}")) if isinstance(value, float) else str(value)


def _joined(method: str, title: str) -> str:
    return f"{style.literal(method)}, {title}" if title else style.literal(method)
