"""The results as a Markdown table, and as a plot of cost against size."""

from collections import defaultdict
from typing import NamedTuple

from benchmarks.figures import Figures
from benchmarks.workloads import Row

HEADER = (
    "| Workload | jaxbag | Peer | Its time | Ratio | Target | × floor | First call | Peak MiB |\n"
    "| --- | --: | --- | --: | --: | --: | --: | --: | --: |"
)


class Outcome(NamedTuple):
    row: Row
    ours: Figures
    peers: list[Figures]
    floor: float | None

    def lines(self):
        """One for each peer. A ratio under its target, or under 1, is bold."""
        ours, targets = self.ours, self.row.targets or [None] * len(self.peers)
        start = [self.row.workload, duration(ours.seconds)]
        above = _number(ours.seconds / self.floor) if self.floor else ""
        end = [above, duration(ours.first_call), f"{ours.peak:,.0f}"]
        for peer, target in zip(self.peers, targets, strict=True):
            ratio = peer.seconds / ours.seconds
            shown = f"**{_number(ratio)}**" if ratio < (target or 1) else _number(ratio)
            cells = *start, peer.name, duration(peer.seconds), shown, f"{target or '':}", *end
            yield f"| {' | '.join(map(str, cells))} |"
            start, end = [""] * 2, [""] * 3


def duration(seconds):
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{_number(seconds * scale)} {unit}"


def _number(value):
    return f"{float(f'{value:.3g}'):,g}"


def plot(outcomes, path):
    """A panel for each series among the outcomes, if there is any."""
    from matplotlib.figure import Figure

    series = defaultdict(list)
    for row, ours, peers, floor in outcomes:
        if row.series:
            series[row.series[0]].append((row.series[1], peers[0].seconds, ours.seconds, floor))
    if not series:
        return
    figure = Figure(figsize=(3 * len(series), 3.4), layout="constrained")
    panels = figure.subplots(1, len(series), sharey=True, squeeze=False)[0]
    styles = {"scikit-learn": "s-", "jaxbag": "o-", "Floor": "k:"}
    for axes, (title, points) in zip(panels, series.items(), strict=True):
        sizes, *times = zip(*points, strict=True)
        for (label, style), seconds in zip(styles.items(), times, strict=True):
            axes.loglog(sizes, seconds, style, label=label)
        axes.set_xlabel(title)
        axes.tick_params(axis="x", which="minor", labelbottom=False)
        axes.grid(alpha=0.3)
    panels[0].set_ylabel("Seconds a fit or repetition")
    panels[0].legend()
    figure.savefig(path, dpi=100)
