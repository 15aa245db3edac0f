"""The figures that suit a result, each with its caption."""

import io
import math
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import matplotlib
from matplotlib.figure import Figure

from jaxbag import plots
from jaxbag.plots import grids, results, style
from jaxbag.study.cells import cells
from jaxbag.study.result import Result

_MOST_OF_A_KIND = 12


def of(result: Result, baseline: str) -> Iterator[tuple[str, Figure | None]]:
    """Errors, paired differences and any curves. A kind that is left out has only a caption."""
    others = [name for name in result.methods if name != baseline][: results.MOST_SERIES - 1]
    shown = result.select([name for name in result.methods if name in (baseline, *others)])
    fewer = f" {len(shown.methods)} of the methods." * (shown.methods != result.methods)
    over = grids.longest_key(shown)
    caption = f"Mean test error, with 95% Monte Carlo intervals.{fewer}"
    yield from _in_parts(partial(_errors, over), caption, shown, over, results.MOST_PANELS)
    if others:
        caption = f"Paired differences: left of 0 beats {baseline!r}.{fewer}"
        most = results.MOST_DIFFERENCES // len(others)
        yield from _in_parts(partial(_differences, baseline), caption, shown, None, most)
    if (result.stored or {})["curves"]:
        caption = f"Error against the number of members, with 95% bands.{fewer}"
        yield from _in_parts(_curves, caption, shown, None, results.MOST_PANELS)


def as_png(figure: Figure) -> bytes:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=130)
    return picture.getvalue()


def as_svg(figure: Figure) -> bytes:
    """With its text as text, which a browser can draw in scripts that matplotlib's font lacks."""
    picture = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(picture, format="svg", metadata={"Date": None})
    return picture.getvalue()


def _errors(over: str | None, result: Result) -> Figure:
    if over is not None:
        return plots.panels(plots.errors, result, over, figure=Figure())
    return style.sized_for_rows(plots.errors(result, ax=Figure().subplots()))


def _differences(baseline: str, result: Result) -> Figure:
    return style.sized_for_rows(plots.differences(result, baseline, ax=Figure().subplots()))


def _curves(result: Result) -> Figure:
    return plots.panels(plots.curves, result, figure=Figure())


def _in_parts(
    draw: Callable[[Result], Figure], caption: str, result: Result, but: str | None, most: int
) -> Iterator[tuple[str, Figure | None]]:
    """With the first keys fixed, as far as it takes to leave so many combinations of the others."""
    free, fixed = {key: values for key, values in result.grid.items() if key != but}, {}
    while math.prod(map(len, free.values())) > most:
        key = next(iter(free))
        fixed[key] = free.pop(key)
    if (count := len(cells(fixed))) > _MOST_OF_A_KIND:
        why = f"they would take {count:,} figures. jaxbag.plots draws any part of the results"
        yield f"Not shown, since {why}: {caption}", None
        return
    for cell in cells(fixed):
        where = f" At {grids.title(cell)}.".replace(r"\$", "$") * bool(cell)
        yield caption + where, draw(result.select(**cell))
