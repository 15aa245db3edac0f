"""The chapter's claim for trees, on Ripley's data: that Manhattan weights beat the vote."""

import pandas as pd
from matplotlib.figure import Figure

from jaxbag.plots import style
from jaxbag.report.tables import percent
from jaxbag.study.result import Result

FIGURE = "trees.png"
_DEPTH = "estimator__max_depth"


def table(result: Result) -> str:
    """The comparison as text, with the cells in which either rule is clearly ahead."""
    cells, repetitions = _cells(result), result.summary().repetitions.max()
    lines = [
        "Bagged trees on Ripley's data: test error in %, with the paired difference",
        f"50 members, {repetitions:,} repetitions",
        "",
        _line("m", "depth", "vote", "distance", "difference", "s.e."),
    ]
    for (m, depth), cell in cells.iterrows():
        lines += [""] * int(depth == cells.index[0][1])
        errors = map(percent, (cell["vote"], cell["distance"]))
        lines.append(_line(m, depth, *errors, percent(cell.difference, "+.3"), percent(cell.mcse)))
    better, worse = (cells.high < 0).sum(), (cells.low > 0).sum()
    verdict = (
        f"By its 95% interval, distance is better in {better} of {len(cells)} cells, "
        f"and worse in {worse}.\nThat interval covers the resampling alone, not other data."
    )
    return "\n".join([*lines, "", verdict])


def figure(result: Result) -> Figure:
    """The paired difference against the depth, with a line for each resample size."""
    cells, picture = 100 * _cells(result), Figure(figsize=(7, 4.4), layout="constrained")
    panel = picture.subplots()
    for number, m in enumerate(cells.index.unique(0)):
        own, look = cells.loc[m], style.line(number) | style.marker(number)
        panel.errorbar(
            own.index,
            own.difference,
            own.high - own.difference,
            capsize=3,
            label=f"m = {m}",
            **look,
        )
    panel.axhline(0, **style.REFERENCE)
    panel.set_xticks(cells.index.unique(1))
    panel.set(xlabel="depth", ylabel="error of distance − vote (percentage points)")
    panel.set_title("Bagged trees on Ripley's data: below 0, distance wins (95% intervals)")
    panel.legend(frameon=False)
    return picture


def _cells(result: Result) -> pd.DataFrame:
    keys = ["max_samples", _DEPTH]
    errors = result.summary().pivot(index=keys, columns="method", values="error")
    return errors.join(result.compare("distance", "vote").set_index(keys))


def _line(*cells: object) -> str:
    widths = 4, 7, 9, 10, 12, 8
    return "".join(f"{cell:>{width}}" for cell, width in zip(cells, widths, strict=True)).rstrip()
