"""The figures that suit a result, each with its caption."""

import io
import math
from collections.abc import Iterator

from matplotlib.figure import Figure

from jaxbag import plots
from jaxbag.plots.results import MOST_DIFFERENCES, MOST_PANELS, MOST_SERIES, longest_key, title
from jaxbag.study.cells import cells
from jaxbag.study.result import Result

_MOST_OF_A_KIND = 6


def of(result: Result, baseline: str) -> Iterator[tuple[str, Figure]]:
    """Errors, paired differences and any curves. A large grid is shown in parts, up to a limit."""
    others = [name for name in result.methods if name != baseline][: MOST_SERIES - 1]
    shown = result.select([name for name in result.methods if name in (baseline, *others)])
    fewer = f" The first {len(shown.methods)} methods." * (shown.methods != result.methods)
    over = longest_key(shown)
    for which, part in _parts(shown, over, MOST_PANELS):
        figure = Figure(layout="constrained", figsize=(7.5, 1.2 + 0.4 * len(shown.methods)))
        if over is None:
            plots.errors(part, ax=figure.subplots())
        else:
            plots.panels(plots.errors, part, over, figure=figure)
        yield f"Mean test error, with 95% Monte Carlo intervals.{fewer}{which}", figure
    for which, part in _parts(shown, None, MOST_DIFFERENCES // len(others)) if others else ():
        height = 1.7 + 0.28 * len(others) * len(cells(part.grid))
        figure = Figure(layout="constrained", figsize=(9, height))
        plots.differences(part, baseline, ax=figure.subplots())
        yield f"Paired differences: left of 0 beats {baseline!r}.{fewer}{which}", figure
    for which, part in _parts(shown, None, MOST_PANELS) if (result.stored or {})["curves"] else ():
        figure = plots.panels(plots.curves, part, figure=Figure())
        yield f"Error against the number of members, with 95% bands.{fewer}{which}", figure


def as_png(figure: Figure) -> bytes:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=130)
    return picture.getvalue()


def _parts(result: Result, but: str | None, most: int) -> Iterator[tuple[str, Result]]:
    """The result with its first keys fixed, as far as it takes to leave so many combinations.

    There is none if they would be too many, since the first few would not speak for the rest.
    """
    free, fixed = {key: values for key, values in result.grid.items() if key != but}, {}
    while math.prod(map(len, free.values())) > most:
        key = next(iter(free))
        fixed[key] = free.pop(key)
    for cell in cells(fixed) if len(cells(fixed)) <= _MOST_OF_A_KIND else ():
        yield f" At {title(cell)}.".replace(r"\$", "$") * bool(cell), result.select(**cell)
