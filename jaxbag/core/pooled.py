"""The pooled scatter of many resamples of one sample, ready to solve with, from shared tables.

Sharing takes sums of squares before the class means are known, which can cancel digits. So each
result says whether it is sure of them.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from jaxbag.core import gram, linalg, moments
from jaxbag.core.arithmetic import every, reciprocal, total
from jaxbag.core.correlation import (
    LEAST_SHRINKAGE,
    MOST_AMPLIFICATION,
    Correlation,
    Solver,
    by_eigenvalues,
    ledoit_wolf,
)
from jaxbag.core.costs import Task
from jaxbag.core.directions import Redundancy
from jaxbag.core.sample import Layout, Resample, Sample
from jaxbag.core.spread import Spread, degrees_of_freedom

_MOST_CANCELLATION = 1000
"""A scatter cancelled from sums at most this much larger is nearly as good as one from rows."""
_CAREFUL_CANCELLATION = 30
"""The same for fourth powers, which cancel twice the digits, and where nothing bounds the rest."""


class Pooled(NamedTuple):
    counts: Float[Array, " K"]
    means: Float[Array, "K d"]
    within: Float[Array, " d"]
    """The scatter's diagonal."""
    varies: Bool[Array, " d"]
    shrinkage: Float[Array, ""]
    solver: Solver
    """For the shrunk scatter."""


def shared_memory(task: Task, automatic: bool) -> int:
    """The numbers that members share at this size, or 0 if each does better with its own rows."""
    (n, d, n_classes, layout, careful), m = task, task.layout.rows
    if careful or layout.features is not None:
        return 0
    if layout.wide:
        return gram.table_memory(n, d) if gram.is_worthwhile(n, d, m) else 0
    own_rows = moments.takes_own_rows(n, d, n_classes, m) or (automatic and moments.is_sparse(n, m))
    return 0 if own_rows else moments.table_memory(n, d, n_classes)


def of_resamples(sample: Sample, layout: Layout, shrinkage: Any) -> Callable[[Resample], Pooled]:
    """A function to be mapped over members. A shrinkage of None is Ledoit and Wolf's."""
    if layout.wide:
        rows = gram.Gram(sample)
        return lambda resample: _from_gram(rows, sample, resample, shrinkage)
    narrow = layout.narrow and shrinkage is not None
    table = moments.Resampled(sample, layout.rows, narrow=narrow)
    redundancy = Redundancy(sample) if layout.collinear else None
    return lambda resample: _from_table(table, resample, shrinkage, redundancy)


def _from_table(
    table: moments.Resampled, resample: Resample, shrinkage: Any, redundancy: Redundancy | None
) -> Pooled:
    counts, means, scatter, squares = table.moments(resample)
    within, varies = scatter.diagonal(), squares > 0
    scales = reciprocal(jnp.sqrt(within))
    correlation, sure = scatter * scales * scales[:, None], jnp.asarray(True)
    if redundancy is not None or shrinkage is None:
        sure = every(squares <= _CAREFUL_CANCELLATION * within)
    if shrinkage is None:
        fourth = table.fourth_powers(resample, means, scales)
        shrinkage = ledoit_wolf(correlation, fourth, counts.sum(), varies)

    if redundancy is not None:
        spread = Spread(jnp.sqrt(within * reciprocal(degrees_of_freedom(counts))), ~varies)
        sure &= (shrinkage >= LEAST_SHRINKAGE) | redundancy.explains(correlation, spread)
        solver = _unscaled(Solver(*by_eigenvalues(correlation, varies, shrinkage), sure), scales)
    else:
        diagonal = np.eye(len(within), dtype=bool)
        shrunk = jnp.where(diagonal, scatter + ~varies, (1 - shrinkage) * scatter)
        solve, inverse_diagonal = linalg.invert(shrunk)
        # One number bounds both the cancellation in the scatter and its condition.
        sure &= total(squares * jnp.abs(inverse_diagonal)) < MOST_AMPLIFICATION
        solver = Solver(solve, total(varies.astype(int)), sure)
    return Pooled(counts, means, within, varies, shrinkage, solver)


def _from_gram(rows: gram.Gram, sample: Sample, resample: Resample, shrinkage: Any) -> Pooled:
    weighted = sample.reweighted(resample)
    counts, means, within, squares = rows.moments(weighted)
    varies, scales = squares > 0, reciprocal(jnp.sqrt(within))
    correlation = Correlation.of_rows(weighted, varies, rows.root(weighted, scales))
    shrinkage = correlation.ledoit_wolf() if shrinkage is None else shrinkage
    solve, rank, sure = correlation.quick_solver(shrinkage)
    solver = Solver(solve, rank, sure & (squares <= _MOST_CANCELLATION * within).all())
    return Pooled(counts, means, within, varies, shrinkage, _unscaled(solver, scales))


def _unscaled(solver: Solver, scales: Float[Array, " d"]) -> Solver:
    """From the correlation matrix's solver, the scatter's."""
    return solver._replace(solve=lambda targets: solver.solve(targets * scales) * scales)
