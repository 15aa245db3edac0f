"""A study's results, as tables."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from jaxbag.core.checks import check_name
from jaxbag.ensemble.failures import cause
from jaxbag.study import decomposition, uncertainty
from jaxbag.study.cells import Grid, cells, positions
from jaxbag.study.records import MISSING, Record, Scale

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SCORED = "Fits that failed are scored as if they chose the training set's commonest class."
LEFT_OUT = "The means leave failed repetitions out, which can flatter the methods that had any."


class Result:
    """What ``Study.run`` and ``jaxbag.load`` return. Errors are fractions.

    Every table starts with a column for each grid key. ``mcse`` is the Monte Carlo standard error:
    it measures the noise of the simulation, and more repetitions make it as small as you like.

    Attributes:
        methods: Their names.
        grid: The values of each key, as the tables show them.
        repetitions: How many the study asks for.
        stored: What a result folder says of its study, or None.

    Examples:
        >>> from jaxbag import Bagging, Holdout, Study, datasets
        >>> methods = {"vote": Bagging(rule="vote"), "distance": Bagging(rule="distance")}
        >>> study = Study(Holdout(*datasets.ripley()), methods, {"max_samples": [75, 200]}, 100)
        >>> result = study.run()
        >>> result.select(max_samples=75).summary()[["method", "error", "mcse"]].round(4)
             method   error    mcse
        0      vote  0.1069  0.0002
        1  distance  0.1072  0.0002
        >>> result.compare("distance", "vote")[["max_samples", "difference", "mcse"]].round(4)
           max_samples  difference    mcse
        0           75      0.0003  0.0002
        1          200      0.0004  0.0001
        >>> len(result.errors("vote", max_samples=75)), len(result.failures())
        (100, 0)
        >>> ax = result.plot()
    """

    def __init__(
        self,
        grid: Grid,
        methods: Sequence[str],
        records: Sequence[Record],
        stored: dict[str, Any] | None = None,
    ) -> None:
        """There is a record for each cell, and within it for each method."""
        all_cells = cells(grid)
        self._cells = pd.DataFrame(
            {key: _column([cell[key] for cell in all_cells]) for key in grid},
            index=range(len(all_cells)),
        )
        self.methods, self.repetitions, self.stored = list(methods), records[0].repetitions, stored
        self.grid, self._records = grid, list(records)
        self._scales = [record.scale for record in records]

    @property
    def finished(self) -> bool:
        """Whether every repetition is there. Those of a folder may not be, yet."""
        return not any(record.missing().any() for record in self._records)

    @property
    def leaves_failures_out(self) -> bool:
        """Whether some repetitions failed, and are in no mean."""
        return any(record.leaves_failures_out for record in self._records)

    @property
    def note_on_failures(self) -> str:
        """A sentence on how failed repetitions were treated, or nothing if there were none."""
        scored = SCORED * any(record.failed for record in self._records)
        return LEFT_OUT if self.leaves_failures_out else scored

    @property
    def allows_for(self) -> str | None:
        """In words, what ``total_se`` adds to ``mcse``. In a simulation it adds nothing."""
        return uncertainty.ALLOWS_FOR.get(self._scales[0].fixed or "")

    def select(self, methods: Sequence[str] | None = None, **cell: Any) -> "Result":
        """The part with these methods, and with these values of some grid keys.

        Args:
            methods: A list of names. None is all.
            **cell: One value for each grid key to fix, as in ``max_samples=75``.

        Returns:
            That part, as a result of its own.
        """
        methods = self.methods if methods is None else methods
        if isinstance(methods, str) or not len(methods):
            raise ValueError(f"methods must be a list of one or more names, not {methods!r}.")
        columns = [self._positions(method)[0] for method in methods]
        kept = {key: list(range(len(values))) for key, values in self.grid.items()}
        kept |= {key: positions(self.grid, key, value)[:1] for key, value in cell.items()}
        numbers = np.arange(len(self._records)).reshape(*map(len, self.grid.values()), -1)
        records = [self._records[i] for i in numbers[np.ix_(*kept.values(), columns)].flat]
        grid = {key: [self.grid[key][i] for i in own] for key, own in kept.items()}
        return Result(grid, methods, records, self.stored)

    def summary(self) -> pd.DataFrame:
        """A line for each cell and method.

        ``error`` and ``mcse`` come from so many ``repetitions``. ``failed`` counts those in which
        no member could be used: they are among them unless the study omits failures.
        ``failed_members`` counts the members left out over all repetitions.
        A simulation also has its ``bayes_error``, and that figure's own ``bayes_mcse``.

        Returns:
            The grid keys, ``method``, and those columns.
        """
        lines = []
        for record, scale in zip(self._records, self._scales, strict=True):
            totals = record.totals()
            sums = uncertainty.power_sums(totals[totals >= 0])
            error, mcse = uncertainty.mean_and_mcse(sums, scale)
            lines.append(
                {"error": error, "mcse": mcse, "repetitions": int(sums[0])}
                | {"failed": record.failed, "failed_members": record.failed_members}
                | _bayes(scale)
            )
        return self._table(1, **pd.DataFrame(lines))

    def compare(self, method: str, baseline: str) -> pd.DataFrame:
        """For each cell, the error of ``method`` minus that of ``baseline``, paired by repetition.

        ``low`` and ``high`` are the ends of Student's 95% interval from ``mcse``. ``total_se``,
        ``total_low`` and ``total_high`` allow for more. In a ``Holdout`` that is other test rows,
        but not other training rows. In a ``CrossValidation`` it is other data, approximately.
        ``pairs`` counts the repetitions in which both methods have an error.

        Args:
            method: A method's name.
            baseline: That of the one to subtract.

        Returns:
            The grid keys, ``difference``, and those columns. Below 0, ``method`` is the better.
        """
        lines = [
            uncertainty.difference(self._records[a], self._records[b])
            for a, b in zip(self._positions(method), self._positions(baseline), strict=True)
        ]
        return self._cells.assign(**pd.DataFrame(lines))

    def errors(self, method: str | None = None, **cell: Any) -> pd.DataFrame:
        """A line for each cell, method and repetition. An omitted failure's error is NaN.

        Args:
            method: The one whose lines to give. None is all.
            **cell: Grid values that select fewer lines, as in ``errors("vote", max_samples=75)``.

        Returns:
            The grid keys, ``method``, ``repetition`` and ``error``.
        """
        if method is not None or cell:
            return self.select(None if method is None else [method], **cell).errors()
        lengths, repetitions, errors = np.zeros(len(self._records), int), [], []
        for position in range(len(self._records)):
            totals = self._records[position].totals()
            done = np.flatnonzero(totals != MISSING)
            lengths[position], n_test = len(done), self._scales[position].n_test or 1
            repetitions.append(done)
            errors.append(np.where(totals >= 0, totals / n_test, np.nan)[done])
        return self._table(
            lengths, repetition=np.concatenate(repetitions), error=np.concatenate(errors)
        )

    def curves(self) -> pd.DataFrame:
        """The error with the first 1, 2, … B members, for each cell and method.

        A method that is not bagged has one line. Where the grid ranges over ``n_estimators``, its
        own column is named ``grid_n_estimators``.

        Returns:
            The grid keys, ``method``, ``n_estimators``, ``error`` and ``mcse``.

        Examples:
            >>> from jaxbag import Bagging, Holdout, Study, datasets
            >>> methods = {"vote": Bagging(rule="vote"), "distance": Bagging(rule="distance")}
            >>> study = Study(Holdout(*datasets.ripley()), methods, repetitions=100, curves=True)
            >>> study.run().curves().head(2).round(4)
              method  n_estimators   error    mcse
            0   vote             1  0.1104  0.0004
            1   vote             2  0.1096  0.0004
        """
        self._require("curve", "curves")
        sums = [record.sum("curve") for record in self._records]
        curves = [np.zeros((3, 0)) if curve is None else curve for curve in sums]
        error, mcse = np.hstack(list(map(uncertainty.mean_and_mcse, curves, self._scales)))
        lengths = [curve.shape[1] for curve in curves]
        table = self._table(lengths).rename(columns={"n_estimators": "grid_n_estimators"})
        stages = np.concatenate([np.arange(1, length + 1) for length in lengths])
        return table.assign(n_estimators=stages, error=error, mcse=mcse)

    def bias_variance(self, baseline: str | None = None) -> pd.DataFrame:
        """A simulation's errors as ``bayes_error`` + ``bias`` + ``variance``, with standard errors.

        ``instability`` is how often a method departs from its usual choice.

        Args:
            baseline: A method's name. Each method's parts are then given less its, and paired.

        Returns:
            The grid keys, ``method``, and each of those parts with its standard error.

        Examples:
            >>> from jaxbag import LDA, Simulation, Study
            >>> design = Simulation("ripley")
            >>> study = Study(design, {"lda": LDA()}, repetitions=100, bias_variance=True)
            >>> study.run().bias_variance()[["method", "bayes_error", "bias", "variance"]].round(3)
              method  bayes_error   bias  variance
            0    lda        0.089  0.027     0.005
        """
        self._require("votes", "bias_variance")
        others: list[Any] = [None] * len(self._records)
        if baseline is not None:
            others = [self._records[i] for i in self._positions(baseline) for _ in self.methods]
        parts = pd.DataFrame(
            map(decomposition.estimates, self._records, others),
            columns=[f"{part}{ending}" for part in decomposition.PARTS for ending in ("", "_mcse")],
        )
        return self._table(1, **pd.DataFrame(map(_bayes, self._scales)), **parts)

    def failures(self) -> pd.DataFrame:
        """A line for each cell and method that had trouble, with the ``causes`` of its failures.

        ``separated`` and ``stopped`` count the logistic fits that did not converge, but were used.

        Returns:
            The grid keys, ``method``, ``failed``, ``failed_members``, and those columns.
        """
        counts = pd.DataFrame(
            [own.failed, own.failed_members, *own.endings[1:]] for own in self._records
        ).set_axis(["failed", "failed_members", "separated", "stopped"], axis=1)
        causes = ["; ".join(map(cause, record.causes())) for record in self._records]
        return self._table(1, **counts, causes=causes)[counts.any(axis=1)].reset_index(drop=True)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Errors over the grid if there is one; else any curves; else the paired differences.

        Args:
            ax: The axes to draw in. None makes a figure, with panels for any further grid keys.

        Returns:
            The axes, or the first panel.
        """
        from jaxbag import plots

        varying = sum(len(values) > 1 for values in self.grid.values())
        if varying > 1 and ax is None:
            return plots.panels(plots.errors, self).axes[0]
        if not varying and any(record.sum("curve") is not None for record in self._records):
            return plots.curves(self, ax=ax)
        if not varying and len(self.methods) > 1:
            return plots.differences(self, ax=ax)
        return plots.errors(self, ax=ax)

    def _repr_html_(self) -> str:
        state = f"{self.repetitions:,} repetitions" + ", not finished" * (not self.finished)
        table = self.summary().to_html(index=False, max_rows=60, float_format="{:.4g}".format)
        return f"{table}<p>{state}. Errors are fractions. {self.note_on_failures}</p>"

    def __repr__(self) -> str:
        notes = self.note_on_failures, "The study is not finished." * (not self.finished)
        return "\n".join([repr(self.summary()), *filter(None, notes)])

    def _require(self, name: str, setting: str) -> None:
        asked = self.stored is not None and self.stored[setting]
        if not asked and all(record.sum(name) is None for record in self._records):
            raise ValueError(
                f"This study recorded no {setting}. Make it with Study(..., {setting}=True)."
            )

    def _positions(self, method: str) -> range:
        """Those of a method's records, cell by cell."""
        check_name("method", method, self.methods)
        return range(self.methods.index(method), len(self._records), len(self.methods))

    def _table(self, lines: Any, **columns: Any) -> pd.DataFrame:
        """The grid and method of each record, on so many lines each, beside the columns."""
        cell, method = np.divmod(np.repeat(np.arange(len(self._records)), lines), len(self.methods))
        names = pd.Series(self.methods).take(method).array
        return self._cells.take(cell).reset_index(drop=True).assign(method=names, **columns)


def _bayes(scale: Scale) -> dict[str, Any]:
    known = scale.bayes_error is not None
    return {"bayes_error": scale.bayes_error, "bayes_mcse": scale.bayes_mcse} if known else {}


def _column(values: list[Any]) -> pd.Series:
    # pandas would turn None into NaN, and the count 1 beside the fraction 0.5 into 1.0.
    mixed = len({type(value) for value in values}) > 1
    return pd.Series(values, dtype=object if mixed else None)
