"""A study's results, as tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from jaxbag.core.checks import check_name
from jaxbag.study.runner import Record


class Result:
    """What ``Study.run`` returns. Errors are fractions of the test rows.

    Every table starts with a column for each grid key. ``mcse`` is the Monte Carlo standard error:
    it measures the noise of the resampling, not that of the data.
    """

    def __init__(
        self,
        cells: Sequence[Mapping[str, Any]],
        methods: Sequence[str],
        records: Sequence[Record],
        n_test: int,
    ) -> None:
        self._cells = pd.DataFrame(
            {key: _column([c[key] for c in cells]) for key in cells[0]}, index=range(len(cells))
        )
        self._methods, self._records, self._n_test = list(methods), list(records), n_test

    def summary(self) -> pd.DataFrame:
        """A line for each cell and method.

        ``error`` and ``mcse`` come from the ``repetitions`` in which some member could be used;
        ``failed`` counts the others. ``failed_members`` counts the members left out in all of them.
        """
        scored = [record.errors[record.errors >= 0] for record in self._records]
        error, mcse = self._mean_and_mcse(*np.transpose([_sums(counts) for counts in scored]))
        return self._table(
            1,
            error=error,
            mcse=mcse,
            repetitions=[len(counts) for counts in scored],
            failed=[int(np.sum(record.errors < 0)) for record in self._records],
            failed_members=[record.failed_members for record in self._records],
        )

    def compare(self, method: str, baseline: str) -> pd.DataFrame:
        """For each cell, the error of ``method`` minus that of ``baseline``, paired by repetition.

        ``low`` and ``high`` are the ends of Student's 95% interval.
        """
        pair = []
        for name in method, baseline:
            check_name("method", name, self._methods)
            pair.append(self._records[self._methods.index(name) :: len(self._methods)])
        sums = [
            _sums((a.errors - b.errors)[(a.errors >= 0) & (b.errors >= 0)])
            for a, b in zip(*pair, strict=True)
        ]
        count, total, squares = np.transpose(sums)
        difference, mcse = self._mean_and_mcse(count, total, squares)
        margin = stdtrit(count - 1, 0.975) * mcse
        return self._cells.assign(
            difference=difference, mcse=mcse, low=difference - margin, high=difference + margin
        )

    def errors(self) -> pd.DataFrame:
        """A line for each cell, method and repetition. A failed repetition's error is NaN."""
        counts = np.array([record.errors for record in self._records])
        n_records, repetitions = counts.shape
        return self._table(
            repetitions,
            repetition=np.tile(np.arange(repetitions), n_records),
            error=np.where(counts >= 0, counts / self._n_test, np.nan).ravel(),
        )

    def curves(self) -> pd.DataFrame:
        """The error with the first 1, 2, … B members, for each cell and method.

        A method that is not bagged has one line. Where the grid ranges over ``n_estimators``, its
        own column is named ``grid_n_estimators``.
        """
        curves = [record.curve for record in self._records if record.curve is not None]
        if not curves:
            raise ValueError("This study recorded no curves. Make it with Study(..., curves=True).")
        error, mcse = self._mean_and_mcse(*np.concatenate(curves, axis=1))
        lengths = [curve.shape[1] for curve in curves]
        table = self._table(lengths).rename(columns={"n_estimators": "grid_n_estimators"})
        stages = np.concatenate([np.arange(1, length + 1) for length in lengths])
        return table.assign(n_estimators=stages, error=error, mcse=mcse)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _table(self, lines: int | list[int], **columns: Any) -> pd.DataFrame:
        """The grid and method of each record, on so many lines each, beside the columns."""
        cell, method = np.divmod(
            np.repeat(np.arange(len(self._records)), lines), len(self._methods)
        )
        names = pd.Series(self._methods).take(method).array
        return self._cells.take(cell).reset_index(drop=True).assign(method=names, **columns)

    def _mean_and_mcse(
        self, count: np.ndarray, total: np.ndarray, squares: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        # Sums of whole numbers are exact, so equal errors give a standard error of exactly 0.
        with np.errstate(divide="ignore", invalid="ignore"):
            mean = total / count
            variance = np.maximum(squares - total * mean, 0) / (count - 1)
            return mean / self._n_test, np.sqrt(variance / count) / self._n_test


def _sums(counts: np.ndarray) -> tuple[float, float, float]:
    values = counts.astype(float)
    return len(values), values.sum(), np.square(values).sum()


def _column(values: list[Any]) -> pd.Series:
    # pandas would turn None into NaN, and the count 1 beside the fraction 0.5 into 1.0.
    mixed = len({type(value) for value in values}) > 1
    return pd.Series(values, dtype=object if mixed else None)
