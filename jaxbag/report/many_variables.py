"""The results of the built-in study ``many-variables``: what helps LDA, at which n / d."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from jaxbag import plots
from jaxbag.numerics.intervals import half_interval
from jaxbag.report.tables import percent
from jaxbag.study.result import Result

FIGURE = "many-variables.png"
_REGIMES = {"n < d": 0.99, "n = d": 1, "d < n ≤ 2d": 2, "2d < n ≤ 5d": 5, "n > 5d": np.inf}
"""By the largest n / d in each."""
_PAIRS = [
    *((bagged, "lda") for bagged in ("vote", "shrunk")),
    *((rule, "vote") for rule in ("average", "posterior", "distance", "distance-free", "shrunk")),
    ("shrunk-bagged", "shrunk"),
]
_DRAWN = ["lda", "vote", "average", "distance", "distance-free", "shrunk", "shrunk-bagged"]


def table(result: Result) -> str:
    """Mean errors and paired differences, over the cells of each regime."""
    lines = [
        f"LDA with many variables: {result.repetitions:,} repetitions of each cell.",
        "Each figure is a mean over the populations and the cells with such n and d.",
    ]
    for m in result.grid["max_samples"]:
        errors = _errors(result.select(max_samples=m))
        means = (
            errors.groupby("regime", observed=True)[result.methods].mean().T.map(percent, form=".2")
        )
        paired = pd.DataFrame({f"{a} − {b}": _paired(errors, a, b) for a, b in _PAIRS}).T
        for title, figures in (
            ("error in %", means),
            ("difference in points, ± 95% interval", paired),
        ):
            text = figures.rename_axis(index=None, columns=None).to_string(col_space=14)
            lines += ["", f"Resamples of {m:g} n rows: {title}", text]
    return "\n".join([*lines, "", *_by_dimension(result), "", *_winners(result)])


def figure(result: Result) -> Figure:
    """Error against n, for each population and d, with resamples of n rows."""
    picture = plots.panels(
        plots.errors, result.select(_DRAWN, max_samples=1.0), "n_train", figure=Figure()
    )
    picture.suptitle("Single, bagged and shrunk LDA, with resamples of n rows (95% intervals)")
    return picture


def _errors(result: Result) -> pd.DataFrame:
    """A line for each cell and repetition, and a column for each method."""
    keys = ["population", "d", "n_train", "repetition"]
    errors = result.errors().pivot(index=keys, columns="method", values="error").reset_index()
    return errors.assign(
        regime=pd.cut(errors.n_train / errors.d, [0, *_REGIMES.values()], labels=_REGIMES)
    )


def _paired(errors: pd.DataFrame, first: str, second: str) -> pd.Series:
    # The cells of a repetition share their draws, so they are averaged before the spread is taken.
    each = (errors[first] - errors[second]).groupby(
        [errors.regime, errors.repetition], observed=True
    )
    by_regime = each.mean().groupby("regime", observed=True)
    margin = half_interval(by_regime.sem(), by_regime.count())
    return (
        by_regime.mean().map(lambda x: percent(x, "+.2"))
        + " ± "
        + margin.map(lambda x: percent(x, ".2"))
    )


def _by_dimension(result: Result) -> list[str]:
    lines = ["Repetitions in which distance has just the vote's error, with resamples of n rows:"]
    errors = _errors(result.select(max_samples=1.0))
    same = (errors["distance"] == errors["vote"]).groupby([errors.d, errors.n_train]).mean()
    return [*lines, same.unstack().map("{:.0%}".format).to_string()]


def _winners(result: Result) -> list[str]:
    """In how many cells plain shrinkage is clearly ahead of every unshrunk bag, and behind some."""
    lines, bags = [], [name for name in result.methods if name != "lda" and "shrunk" not in name]
    for population in result.grid["population"]:
        own = result.select(population=population)
        paired = [own.compare("shrunk", bag) for bag in bags]
        ahead = np.all([one.high < 0 for one in paired], 0)
        behind = np.any([one.low > 0 for one in paired], 0)
        worst = max(one.difference.max() for one in paired)
        lines.append(
            f"{population}: shrunk beats every unshrunk bag in {ahead.sum()} of {len(ahead)} "
            f"cells, and loses to one in {behind.sum()}, by up to {100 * max(worst, 0):.2f} points."
        )
    return lines
