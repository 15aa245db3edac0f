"""What all plots share. Series differ in dashes and markers too, so that none rests on colour."""

import re
from collections.abc import Iterable
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

_COLOURS = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#000000", "#E69F00", "#56B4E9", "#882255"
"""Okabe and Ito's, with a dark red in the place of the yellow."""
_DASHES = "-", "--", "-.", (0, (1, 1)), (0, (3, 1, 1, 1, 1, 1)), (0, (7, 2))
_MARKERS = "os^Dv<>PX"
_LONGEST_NAME, _LONGEST_LINE = 48, 42
REFERENCE: dict[str, Any] = {"color": "0.5", "linewidth": 1, "zorder": 0.5}


def colour(number: int) -> str:
    return _COLOURS[number % len(_COLOURS)]


def line(number: int) -> dict[str, Any]:
    return {"color": colour(number), "linestyle": _DASHES[number % len(_DASHES)]}


def marker(number: int) -> dict[str, Any]:
    return {"color": colour(number), "marker": _MARKERS[number % len(_MARKERS)]}


def new_figure(width: float, height: float) -> Figure:
    """One that a notebook or ``pyplot.show`` displays."""
    from matplotlib import pyplot

    return pyplot.figure(figsize=(width, height), layout="constrained")


def axes(ax: Axes | None, width: float = 7.5, height: float = 4.5) -> Axes:
    return new_figure(width, height).subplots() if ax is None else ax


def literal(name: object) -> str:
    """A user's name as plain text, which matplotlib will neither typeset nor let fill the plot."""
    text = "".join(filter(str.isprintable, " ".join(str(name).split())))
    half = _LONGEST_NAME // 2
    text = text if len(text) <= _LONGEST_NAME else f"{text[:half]}…{text[-half:]}"
    return text.replace("$", r"\$")


def wrapped(text: str) -> str:
    """On several lines if it is long, broken at commas that are not within brackets."""
    lines: list[str] = []
    for part in re.split(r", (?![^\[(]*[\])])", text):
        fits = bool(lines) and len(lines[-1]) + len(part) <= _LONGEST_LINE
        lines.append(f"{lines.pop()}, {part}" if fits else part)
    return ",\n".join(lines)


def sized_for_rows(ax: Axes) -> Figure:
    """The figure of a plot with a named row for each value, with room for those names."""
    names = [label.get_text().split("\n") for label in ax.get_yticklabels()]
    width = 6 + 0.09 * max(len(line) for name in names for line in name)
    height = 1.5 + len(names) * (0.12 + 0.17 * max(map(len, names)))
    figure: Any = ax.figure
    figure.set(size_inches=(width, height), layout_engine="constrained")
    return figure


def legend(owner: Axes | Figure, entries: Iterable[tuple[Any, str]], **place: Any) -> None:
    """Beside the plot, where it hides nothing. It also shows names that start with _."""
    handles, names = zip(*entries, strict=True)
    place = place or {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "borderaxespad": 0}
    box = owner.legend(handles, ["name"] * len(names), frameon=False, handlelength=3, **place)
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set_text(name)
