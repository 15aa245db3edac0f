"""A study's results: errors over a grid or the number of members, and paired differences."""

import itertools
import math
import textwrap
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from jaxbag.core.checks import check_name
from jaxbag.numerics.intervals import half_interval
from jaxbag.plots import grids, style
from jaxbag.plots.protocols import Result

MOST_SERIES, MOST_PANELS, MOST_DIFFERENCES = 18, 24, 60
_ERROR = "mean test error (%)"


def errors(result: Result, over: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Each method's error against a grid key, with 95% Monte Carlo intervals.

    Args:
        result: A study's.
        over: The key. None is the one with the most values. Without any, the methods are compared.
        ax: The axes to draw in. None makes a figure.

    Returns:
        The axes.

    Examples:
        >>> from jaxbag import Bagging, Holdout, Study, datasets, plots
        >>> methods = {"vote": Bagging(rule="vote"), "distance": Bagging(rule="distance")}
        >>> study = Study(Holdout(*datasets.ripley()), methods, {"max_samples": [75, 200]}, 100)
        >>> ax = plots.errors(study.run(), over="max_samples")
    """
    over = over or grids.longest_key(result)
    if over is None:
        return _in_rows(partial(_errors_by_method, result), ax)
    check_name("grid key", over, result.grid)
    parts = grids.parts(result, but=over, most=MOST_SERIES // len(result.methods))
    ax = style.axes(ax)
    entries: list[Any] = []
    failing: list[tuple[float, float]] = []
    x, continuous = grids.place_values(ax, over, result.grid[over])
    alone = len(ax.figure.axes) == 1  # panels share one legend
    order, count = np.argsort(x), len(parts) * len(result.methods)
    for title, part in parts:
        summary = part.summary()
        for method in result.methods:
            own, number = summary[summary.method == method].iloc[order], len(entries)
            look: Any = style.line(number) | style.marker(number) | {"markersize": 4, "capsize": 2}
            shift = 0 if continuous else 0.6 * ((number + 0.5) / count - 0.5)
            look["linestyle"] = look["linestyle"] if continuous else "none"
            bars = ax.errorbar(x[order] + shift, 100 * own.error, _margin(own), **look)
            entries.append((bars.lines[0], _joined(method, title) + _if_lacking(own.error) * alone))
            failing += zip(
                (x[order] + shift)[own.failed > 0], own.error[own.failed > 0], strict=True
            )
    if "bayes_error" in summary and len(parts) == 1:
        lowest = 100 * summary.bayes_error.to_numpy()[:: len(result.methods)][order]
        look = style.REFERENCE if continuous else {"color": "0.5", "marker": "_", "ms": 30, "lw": 0}
        entries.append((*ax.plot(x[order], lowest, **look), "Bayes error"))
    ax.set_ylabel(_ERROR)
    style.legend(ax, entries + _ring(ax, failing, result))
    return ax


def curves(result: Result, *, ax: Axes | None = None) -> Axes:
    """Each method's error against its number of members, with 95% Monte Carlo bands.

    A method that is not bagged is a level line.

    Args:
        result: That of a study with ``curves=True``.
        ax: The axes to draw in. None makes a figure.

    Returns:
        The axes.

    Examples:
        >>> from jaxbag import Bagging, Holdout, Study, datasets, plots
        >>> methods = {"vote": Bagging(rule="vote"), "distance": Bagging(rule="distance")}
        >>> study = Study(Holdout(*datasets.ripley()), methods, repetitions=100, curves=True)
        >>> ax = plots.curves(study.run())
    """
    parts = [
        (title, part.curves(), part.summary().set_index("method").failed)
        for title, part in grids.parts(result, None, MOST_SERIES // len(result.methods))
    ]
    ax = style.axes(ax)
    entries: list[Any] = []
    longest = max(table.n_estimators.max() for _, table, _ in parts)
    failing = []
    for (title, table, failed), method in itertools.product(parts, result.methods):
        own, look = table[table.method == method], style.line(len(entries))
        members = own.n_estimators
        if len(own) == 1:
            own, members = own.iloc[[0, 0]], [1, max(longest, 2)]
        error, margin = 100 * own.error, _margin(own.assign(repetitions=result.repetitions))
        ax.fill_between(
            members, error - margin, error + margin, color=look["color"], alpha=0.15, lw=0
        )
        entries.append((*ax.plot(members, error, linewidth=1.4, **look), _joined(method, title)))
        if failed[method]:
            failing.append((max(members), own.error.iloc[-1]))
    ax.set(xlabel="number of members", ylabel=_ERROR)
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    style.legend(ax, entries + _ring(ax, failing, result))
    return ax


def differences(result: Result, baseline: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Each method's error less a baseline's, by default the first method's, with 95% intervals.

    The thick bar is the Monte Carlo interval. The thin one is that of ``total_se``.

    Args:
        result: That of a study of two or more methods.
        baseline: The name of the method to subtract. None is the first.
        ax: The axes to draw in. None makes a figure.

    Returns:
        The axes.

    Examples:
        >>> from jaxbag import Bagging, Holdout, Study, datasets, plots
        >>> methods = {"vote": Bagging(rule="vote"), "distance": Bagging(rule="distance")}
        >>> study = Study(Holdout(*datasets.ripley()), methods, {"max_samples": [75, 200]}, 100)
        >>> plots.differences(study.run(), baseline="vote").get_xlabel()
        'error of distance less that of vote (points)'
    """
    baseline = result.methods[0] if baseline is None else baseline
    check_name("method", baseline, result.methods)
    others = [name for name in result.methods if name != baseline]
    if not others:
        raise ValueError("Differences need a study of two or more methods.")

    return _in_rows(partial(_differences, result, others, baseline), ax)


def panels(
    plot: Callable[..., Axes],
    result: Result,
    over: str | None = None,
    *,
    figure: Figure | None = None,
) -> Figure:
    """``errors`` or ``curves`` in a panel for each combination of the other keys, with one legend.

    Args:
        plot: ``plots.errors`` or ``plots.curves``.
        result: A study's.
        over: For ``errors``, the key within each panel. None is the one with the most values.
        figure: An empty one to draw in, which is resized. None makes one.

    Returns:
        The figure.

    Examples:
        >>> from jaxbag import Bagging, Holdout, Study, datasets, plots
        >>> methods = {"vote": Bagging(rule="vote"), "distance": Bagging(rule="distance")}
        >>> grid = {"max_samples": [75, 200], "estimator__shrinkage": [0.0, 0.5]}
        >>> result = Study(Holdout(*datasets.ripley()), methods, grid, repetitions=100).run()
        >>> len(plots.panels(plots.errors, result, over="max_samples").axes)
        2
    """
    over = (over or grids.longest_key(result)) if plot is errors else None
    parts = grids.parts(result, over, MOST_PANELS)
    last = [len(values) for key, values in result.grid.items() if key != over and len(values) > 1]
    columns = last[-1] if last and last[-1] <= 4 else min(len(parts), 3)
    columns *= 2 if columns == 2 and len(parts) > 4 else 1
    rows = math.ceil(len(parts) / columns)
    size = max(3.6 * columns, 7), (3 if len(parts) > 1 else 4) * rows + 0.8
    figure = figure or style.new_figure(*size)
    figure.set(size_inches=size, layout_engine="constrained")
    grid = figure.subplots(rows, columns, squeeze=False, sharey="row")
    entries: dict[str, Any] = {}
    for ax, named in itertools.zip_longest(grid.flat, parts):
        if named is None:
            ax.remove()
            continue
        plot(named[1], *[over] * (over is not None), ax=ax)
        ax.set_title(style.wrapped(named[0]), fontsize="medium")
        ax.set_ylabel(ax.get_ylabel() if ax in grid[:, 0] else "")
        if (box := ax.get_legend()) is not None:
            names = [text.get_text() for text in box.get_texts()]
            entries |= zip(names, box.legend_handles, strict=True)
            box.remove()
    slanted = [tick for tick in figure.axes[0].get_xticklabels() if tick.get_rotation()]
    longest = max((len(tick.get_text()) for tick in slanted), default=0)
    figure.set_figheight(size[1] + rows * 0.045 * longest)
    if entries:
        across = max(int(size[0] / (0.9 + 0.08 * max(map(len, entries)))), 1)
        style.legend(
            figure,
            zip(entries.values(), entries, strict=True),
            loc="outside lower center",
            ncols=across,
        )
    return figure


def _in_rows(draw: Callable[[Axes], Axes], ax: Axes | None) -> Axes:
    drawn = draw(style.axes(ax))
    if ax is None:
        style.sized_for_rows(drawn)
    return drawn


def _differences(result: Result, others: list[str], baseline: str, ax: Axes) -> Axes:
    names, on_fixed_data = [], False
    parts = grids.parts(result, None, MOST_DIFFERENCES // len(others))
    for height, ((title, part), name) in enumerate(itertools.product(parts, others)):
        row, look = part.compare(name, baseline).iloc[0], style.marker(result.methods.index(name))
        ax.plot([100 * row.total_low, 100 * row.total_high], [height] * 2, c=look["color"], lw=1)
        ax.hlines(height, 100 * row.low, 100 * row.high, color=look["color"], lw=5, alpha=0.5)
        ax.plot(100 * row.difference, height, markersize=5, **look)
        label = title if title and len(others) == 1 else _joined(name, title)
        summary = part.summary().set_index("method")
        failed = [
            f"{style.literal(own)}: {_share_failed(summary.failed[own], result)}"
            for own in (name, baseline)
            if summary.failed[own]
        ]
        names.append(style.wrapped(", ".join([label + _if_lacking(row.difference), *failed])))
        on_fixed_data |= row.total_se > np.nan_to_num(row.mcse)
    ax.axvline(0, **style.REFERENCE)
    ax.set_yticks(range(len(names)), names)
    whose = f" of {style.literal(others[0])}" * (len(others) == 1)
    against = f"error{whose} less that of {style.literal(baseline)} (points)"
    ax.set(xlabel=textwrap.fill(against, 65), ylim=(len(names) - 0.5, -0.5))
    entries = [(Line2D([], [], color="0.3", lw=5, alpha=0.5), "95% Monte Carlo interval")]
    if on_fixed_data:
        entries.append((Line2D([], [], color="0.3", lw=1), f"also for {result.allows_for}"))
    style.legend(ax, entries, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    return ax


def _ring(ax: Axes, points: list[tuple[float, float]], result: Result) -> list[Any]:
    """Mark the errors of methods that failed in some repetitions. Returns the legend's entry."""
    if not points:
        return []
    x, error = np.transpose(points)
    look: Any = {"marker": "o", "markersize": 11, "color": "0.2", "fillstyle": "none", "lw": 0}
    treatment = "left out" if result.leaves_failures_out else "scored as the commonest class"
    return [(*ax.plot(x, 100 * error, **look), f"some fits failed,\n{treatment}")]


def _share_failed(failed: int, result: Result) -> str:
    return f"{100 * failed / result.repetitions:.3g}% failed"


def _if_lacking(errors: Any) -> str:
    return " (no result)" * bool(np.isnan(errors).all())


def _errors_by_method(result: Result, ax: Axes) -> Axes:
    summary = result.summary()
    for number, (error, margin) in enumerate(zip(summary.error, _margin(summary), strict=True)):
        ax.errorbar(100 * error, number, xerr=margin, capsize=3, **style.marker(number))
    if "bayes_error" in summary:
        style.legend(
            ax, [(ax.axvline(100 * summary.bayes_error[0], **style.REFERENCE), "Bayes error")]
        )
    ax.set_yticks(
        range(len(summary)),
        [
            style.literal(row.method)
            + _if_lacking(row.error)
            + f", {_share_failed(row.failed, result)}" * bool(row.failed)
            for row in summary.itertuples()
        ],
    )
    ax.set(xlabel=f"{_ERROR}, with 95% Monte Carlo intervals", ylim=(len(summary) - 0.5, -0.5))
    return ax


def _margin(summary: Any) -> np.ndarray:
    return np.nan_to_num(100 * half_interval(summary.mcse, summary.repetitions))


def _joined(method: str, title: str) -> str:
    return f"{style.literal(method)}, {title}" if title else style.literal(method)
