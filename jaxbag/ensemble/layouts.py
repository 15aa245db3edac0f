"""What resamples will be like, as far as their shapes tell: how many distinct rows, what rank."""

import math
from dataclasses import replace

from jaxbag.core.costs import Task
from jaxbag.core.sample import Layout

_ONE_IN_200 = 2.6
"""In standard deviations."""


def layout_for(n: int, d: int, K: int, m: int, f: int | None, bootstrap: bool = True) -> Layout:
    """The layout of resamples of exactly m of n rows, and f of d features."""
    mean, deviation = _distinct_rows(n, m) if bootstrap else (m, 0)
    distinct, classes = mean - _ONE_IN_200 * deviation, _distinct_rows(K, m)[0]
    # With very many classes the rank is low too, but the features still give the smaller matrix.
    wide = distinct - classes < (f or d) and min(n, m) <= 2 * (f or d) + 4
    return Layout(m, f, rows_when_merged(n, m, bootstrap), wide)


def careful(task: Task) -> Task:
    """The task as a learner's own ``fit`` sees it, which has room for any resample."""
    layout = replace(task.layout, distinct=task.rows, wide=task.features > task.rows)
    return task._replace(layout=layout, careful=True)


def whole(n: int, d: int, n_classes: int) -> Task:
    """The task of fitting a sample itself."""
    return careful(Task(n, d, n_classes, Layout(n, None)))


def rows_when_merged(n: int, m: int, bootstrap: bool) -> int:
    """Room for the distinct rows of all but about one resample in 100,000."""
    mean, deviation = _distinct_rows(n, m)
    return min(n, m, math.ceil(mean + 4.3 * deviation) if bootstrap else m)


def _distinct_rows(n: int, m: int) -> tuple[float, float]:
    """The mean and, roughly, the standard deviation of how many of n rows m draws reach."""
    missed = (1 - 1 / n) ** m
    return n * (1 - missed), math.sqrt(max(n * missed * (1 - (1 + m / n) * missed), 0) + 0.25)
