"""Standard errors of a study's means: the simulation's noise, and what fixed data adds to it."""

from typing import Any, NamedTuple

import numpy as np

from jaxbag.numerics.intervals import half_interval
from jaxbag.study.records import Record, Scale

ALLOWS_FOR = {
    "test rows": "other test rows, given these training rows",
    "folded rows": "other data, approximately",
}
"""What ``total_se`` adds to the simulation's noise, by the data that a design holds fixed."""


class Difference(NamedTuple):
    difference: float
    mcse: float
    low: float
    high: float
    total_se: float
    total_low: float
    total_high: float
    pairs: int


def mean_and_mcse(sums: np.ndarray, scale: Scale) -> tuple[Any, Any]:
    """As fractions, from the sums of the powers 0, 1 and 2 of repetitions' errors."""
    count, total, squares = sums
    # Sums of whole numbers are exact, so equal errors give a standard error of exactly 0.
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = total / count
        variance = np.maximum(squares - total * mean, 0) / (count - 1)
        return mean / (scale.n_test or 1), np.sqrt(variance / count) / (scale.n_test or 1)


def power_sums(errors: np.ndarray) -> np.ndarray:
    """What ``mean_and_mcse`` takes."""
    values = errors.astype(float)
    return np.array([len(values), values.sum(), np.square(values).sum()])


def difference(first: Record, second: Record) -> Difference:
    """The first's error less the second's, over the repetitions in which both have one."""
    scale, totals = first.scale, (first.totals(), second.totals())
    both = (totals[0] >= 0) & (totals[1] >= 0)
    mean, mcse = mean_and_mcse(power_sums((totals[0] - totals[1])[both]), scale)
    se, margin = total = mcse, half_interval(mcse, both.sum())
    if both.any() and scale.fixed == "test rows":
        rates = [_error_by_row(first), _error_by_row(second)]
        by_rows = np.sqrt(_variance(rates[0] - rates[1]) / len(rates[0]))
        noise = np.nan_to_num([se, margin])  # of one repetition, the rows' variance holds it
        total = np.hypot(noise, [by_rows, half_interval(by_rows, len(rates[0]))])
    elif both.any() and scale.fixed == "folded rows":
        total = _nadeau_bengio(first.by_fold()[both] - second.by_fold()[both], scale)
    in_all = total[0], mean - total[1], mean + total[1]
    return Difference(mean, mcse, mean - margin, mean + margin, *in_all, int(both.sum()))


def _error_by_row(record: Record) -> np.ndarray:
    return np.asarray(record.sum("rows")) / np.sum(record.totals() >= 0)


def _nadeau_bengio(counts: np.ndarray, scale: Scale) -> tuple[float, float]:
    """se² = (1/J + n_test / n_train) s² over all J folds, since their training sets overlap.

    From Nadeau and Bengio, "Inference for the generalization error" (2003). Folds of one row
    come again in every repetition, so with those J counts only one repetition's.
    """
    rates = counts / np.array(scale.fold_sizes)
    count, variance = rates.size, _variance(rates)
    if 2 * scale.folds > (scale.n_test or 0):
        count, variance = scale.folds, rates.var(1, ddof=1).mean()
    se = np.sqrt((1 / count + 1 / (scale.folds - 1)) * variance)
    return se, half_interval(se, count)


def _variance(values: np.ndarray) -> float:
    return values.var(ddof=1) if values.size > 1 else np.nan
