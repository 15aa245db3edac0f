"""The results of the built-in study ``ripley``, beside those that the chapter published."""

from matplotlib.figure import Figure

from jaxbag import plots
from jaxbag.report.tables import percent
from jaxbag.study.result import Result

FIGURE = "figure5.png"
SIZES = (75, 100, 200)
_PUBLISHED_LDA = 0.108
_PUBLISHED = {(75, "vote"): 0.106, (75, "average"): 0.106, (75, "distance"): 0.103}
"""The mean errors that the chapter's section 4.1 states, by resample size and method."""
_RULES = "vote", "average", "posterior", "distance", "distance-manhattan"


def table(result: Result) -> str:
    """The comparison as text, with what it means for the chapter's claim."""
    summary = result.summary().set_index(["max_samples", "method"])
    against_vote = {name: result.compare(name, "vote").set_index("max_samples") for name in _RULES}
    lines = [
        "Ripley's data: test error in %, with Monte Carlo standard errors",
        f"50 members, {summary.repetitions.max():,} repetitions (the chapter had 50)",
        "",
        _line("m", "method", "error", "s.e.", "minus vote", "s.e.", "chapter"),
        _line(
            "",
            "lda",
            percent(summary.error[SIZES[0], "lda"]),
            "",
            "",
            "",
            f"{100 * _PUBLISHED_LDA:.1f}",
        ),
    ]
    for m in SIZES:
        lines.append("")
        for name in _RULES:
            ours, paired = summary.loc[m].loc[name], against_vote[name].loc[m]
            difference = [percent(paired["difference"], "+.3"), percent(paired["mcse"], ".4")]
            lines.append(
                _line(
                    str(m),
                    name,
                    percent(ours["error"]),
                    percent(ours["mcse"], ".4"),
                    *(["", ""] if name == "vote" else difference),
                    f"{100 * _PUBLISHED[m, name]:.1f}" if (m, name) in _PUBLISHED else "",
                )
            )
    return "\n".join([*lines, "", _verdict(result)])


def _line(m: str, method: str, *figures: str) -> str:
    cells = (f"{figure:>{width}}" for figure, width in zip(figures, (7, 8, 13, 8, 10), strict=True))
    return f"{m:>4}  {method:<19}{''.join(cells)}".rstrip()


def _verdict(result: Result) -> str:
    """Whether the published figure for modified bagging is compatible with this run's mean."""
    claimed, ours = _PUBLISHED[75, "distance"], result.errors("distance", max_samples=75).error
    # With a handful of repetitions, the standard error is too uncertain to judge by.
    refuted = len(ours) >= 10 and abs(ours.mean() - claimed) > 4 * ours.sem()
    finding = "does not hold as a mean" if refuted else "cannot be judged from so few repetitions"
    return (
        f"The chapter's {claimed:.1%} for modified bagging at m = 75 {finding}.\n"
        f"The mean here is {ours.mean():.2%}, and {(ours <= claimed + 1e-12).mean():.1%} of single "
        f"repetitions reach {claimed:.1%} or less."
    )


def figure(result: Result) -> Figure:
    """The chapter's Figure 5, error against the number of members, with a panel for each size."""
    picture = plots.panels(plots.curves, result, figure=Figure())
    picture.set_figheight(4.6)
    # One or two members do so much worse that the rules' differences would vanish beside them.
    curves = result.curves()
    shown = 100 * curves.error[(curves.n_estimators >= 5) | (curves.method == "lda")]
    picture.axes[0].set_ylim(shown.min() - 0.02, shown.max() + 0.02)
    picture.suptitle(
        f"Bagged LDA on Ripley's data: {result.repetitions:,} repetitions, with 95% bands. "
        "The first few members lie above the frame."
    )
    return picture
