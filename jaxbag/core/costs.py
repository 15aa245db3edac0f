"""What a learner's work takes, roughly. It sizes tiles, padding and the memory budget.

Memory counts float64 numbers, and time counts the operations of a matrix product.
"""

from typing import NamedTuple, Self

from jaxbag.core import residuals
from jaxbag.core.classes import FEW_CLASSES
from jaxbag.core.sample import Layout, Sample


class Task(NamedTuple):
    """Fitting resamples of a sample of n rows and d features."""

    n: int
    d: int
    n_classes: int
    layout: Layout
    careful: bool = False
    """Whether by the learner's own ``fit``, and not by its shortcut."""

    @classmethod
    def of(cls, sample: Sample, layout: Layout) -> Self:
        return cls(len(sample.X), len(sample.origin), sample.n_classes, layout)

    @property
    def rows(self) -> int:
        """Those in a resample's own copy."""
        return min(self.n, self.layout.rows)

    @property
    def features(self) -> int:
        return self.layout.features or self.d


class QueryCosts(NamedTuple):
    """The memory that one member needs to classify."""

    a_row: int
    boundary: int = 0
    """What its boundary holds beyond the size of a model."""
    loops: bool = False
    """Whether its distance is a loop, which members had better take one after another."""
    costly: bool = False
    """Whether its distance costs several times its scores, and is best spared where it can be."""


class Costs(NamedTuple):
    """Those of fitting one member."""

    operations: int
    working: int
    stored: int
    shared: int = 0
    """The memory that all members share, or 0 if they gain nothing from being fitted together."""
    query: QueryCosts | None = None
    """Those of classifying with its model. None stands for a linear one's."""
    often_unsure: bool = False
    """Whether its shortcut is bound to leave some members, so that a study plans for that."""


def covariance_costs(task: Task, shared: int = 0) -> Costs:
    """Those of solving with one pooled covariance. They also stand in for a learner's own."""
    (n, d, K, layout, careful), f = task, task.features
    held = layout.distinct if layout.wide else task.rows
    side = held if layout.wide else f
    factorising = side**3 * (30 if careful else 1)
    operations = held * (f * (side + 40) + 200) + factorising + K**2 * (f + 200)

    at_once = held if layout.wide else min(held, residuals.rows_a_tile(f))
    rows = held * (f + 6) + at_once * (4 * f + 2 * min(K, residuals.DENSE_CLASSES))
    rows += 2 * layout.rows
    if shared:
        rows, side = n + layout.rows, min(n, f) if layout.wide else f
    stored = K * (2 * d + K + 2) + d + 3
    working = rows + 5 * side**2 + K * (4 * K + f * (8 + min(K, FEW_CLASSES))) + stored
    return Costs(operations, working, stored, shared)
