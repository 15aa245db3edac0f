"""The ``Study``: what to compare, on which data, and how often."""

import contextlib
import math
import os
import warnings
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from jaxbag.core import checks
from jaxbag.study import cells, cluster, limits, runner
from jaxbag.study import grid as grids
from jaxbag.study.designs.base import Design
from jaxbag.study.engine import Engine
from jaxbag.study.failures import report_on_study
from jaxbag.study.grid import Entry
from jaxbag.study.jobs import plan
from jaxbag.study.kernel import Recording
from jaxbag.study.records import Record, Scale
from jaxbag.study.replay import Replay
from jaxbag.study.result import Result
from jaxbag.study.store import definition
from jaxbag.study.store.confirmation import confirm
from jaxbag.study.store.writer import Writer

_PROBES = 5000
_LEAST_TO_JUDGE = 100
"""With fewer repetitions, a standard error is itself too uncertain to stop by."""
_MARGIN = 1.05


class Study:
    """A Monte Carlo comparison of classifiers.

    Args:
        data: The design: a ``Holdout``, a ``Simulation`` or a ``CrossValidation``.
        methods: Estimators by name. Those that differ only in how they combine share their members.
        grid: Values for parameters of the methods, the design or its population. Every combination
            is run.
        repetitions: How often to draw anew.
        seed: Decides every draw. The methods' own ``random_state`` is not used.
        curves: Whether to record the error against the number of members too.
        bias_variance: Whether to record what a simulation's ``Result.bias_variance`` needs, or at
            how many fixed rows to do so. True is 5,000.
        target_mcse: Go on past ``repetitions`` until no error has a larger standard error.
        max_repetitions: Where to stop short of that, with a warning.
        deep_grid: Whether a learner's grid key, such as ``shrinkage``, also sets bagged learners.
        on_failure: How to score a fit that has no usable member. ``"fallback"`` chooses the
            training set's commonest class. ``"omit"`` leaves the repetition out, which flatters a
            method that fails on the hard ones. Either way it is counted.

    Attributes:
        about: What a result folder keeps for its report, such as a ``"title"``, the ``"baseline"``
            that other methods are compared with, and a list of ``"notes"``. It changes no number.

    Examples:
        >>> from jaxbag import Bagging, Holdout, Study, datasets
        >>> methods = {"vote": Bagging(rule="vote"), "distance": Bagging(rule="distance")}
        >>> grid = {"max_samples": [75, 200]}
        >>> study = Study(Holdout(*datasets.ripley()), methods, grid, repetitions=100)
        >>> study.run().summary()[["max_samples", "method", "error", "mcse"]].round(4)
           max_samples    method   error    mcse
        0           75      vote  0.1069  0.0002
        1           75  distance  0.1072  0.0002
        2          200      vote  0.1073  0.0001
        3          200  distance  0.1077  0.0001
        >>> study.replay(7, max_samples=75).errors
        {'vote': 0.104, 'distance': 0.107}
    """

    def __init__(
        self,
        data: Design,
        methods: Mapping[str, grids.Method],
        grid: Mapping[str, Iterable[Any]] | None = None,
        repetitions: int = 1000,
        seed: int = 0,
        curves: bool = False,
        *,
        bias_variance: bool | int = False,
        target_mcse: float | None = None,
        max_repetitions: int = 1_000_000,
        deep_grid: bool = False,
        on_failure: str = "fallback",
    ) -> None:
        if not isinstance(data, Design):
            raise ValueError(
                "data must be a design, such as Holdout(X, y, X_test, y_test), Simulation(...) or "
                f"CrossValidation(X, y), not a {type(data).__name__}."
            )
        self.data, self.deep_grid = data, checks.check_flag("deep_grid", deep_grid)
        self.methods = grids.checked_methods(methods)
        self.grid = grids.checked_grid(grid, data, self.methods, deep_grid)
        self.repetitions, self.seed, self.curves = repetitions, seed, curves
        self.bias_variance, self.on_failure = bias_variance, on_failure
        self.about: dict[str, Any] = {}
        self.target_mcse, self.max_repetitions = target_mcse, max_repetitions
        self._entries()

    def run(
        self,
        out: str | os.PathLike[str] | None = None,
        *,
        client: Any = None,
        progress: bool = True,
        block_size: int | None = None,
    ) -> Result:
        """Run every repetition.

        Args:
            out: A folder to store them in as they come. What it already holds is not run again,
                except once, to confirm it, after jaxbag or your own learner or rule has changed.
            client: A ``dask.distributed.Client``, on whose workers to run them.
            progress: Whether to show a bar in a terminal or notebook, after half a second.
            block_size: Repetitions in one compiled call. None suits the device. It changes no draw.

        Returns:
            The errors of every method in every cell.
        """
        entries, repetitions = self._entries(), self._first_stage()
        if block_size is not None:
            block_size = checks.check_integer("block_size", block_size, 1, limits.LARGEST_BLOCK)
            block_size = min(block_size, repetitions)
        cluster.check_client(client)
        scales = _scales(entries)
        records = [Record(e.constant, scale, 0) for e, scale in zip(entries, scales, strict=True)]
        writer = None
        if out is not None:
            of_cells = scales[:: len(self.methods)]
            writer = Writer(out, definition.of_study(self, entries, of_cells, self._probes()))

        def fill(records: Mapping[int, Record], keep: Any, title: str | None = None) -> None:
            if lacking := {i: entries[i] for i, own in records.items() if own.missing().any()}:
                longest = max(record.repetitions for record in records.values())
                engine = Engine(
                    plan(lacking, longest, self._recording()), int(self.seed), block_size
                )
                runner.fill(records, engine, keep, client, progress, title)

        with writer or contextlib.nullcontext():
            if writer:
                confirm(writer, partial(fill, title="Checking stored results against new code"))
            while repetitions:
                records = writer.records(repetitions) if writer else records
                for record in records:
                    record.extend(repetitions)
                fill(dict(enumerate(records)), writer.keep if writer else None)
                stored = writer.definition if writer else None
                result = Result(cells.shown(self.grid), list(self.methods), records, stored)
                repetitions = self._next_stage(result, limits.most_repetitions(entries))
        report_on_study(list(self.methods), entries, records)
        return result

    def replay(self, repetition: int, **cell: Any) -> Replay:
        """A repetition's data, and each method fitted to it as the study fits it.

        Args:
            repetition: Its number, from 0.
            **cell: A value for each grid key, as in ``replay(7, max_samples=75)``. A key with one
                value in the grid can be left out.

        Returns:
            The data, the fitted estimators and their errors.
        """
        self._entries()
        repetition = checks.check_integer("repetition", repetition, 0, limits.MOST_ERRORS)
        for key, values in self.grid.items():
            if key not in cell and len(values) > 1:
                raise ValueError(f"Say which cell to replay. {cells.choices(self.grid, key)}")
        places = {key: cells.positions(self.grid, key, value)[0] for key, value in cell.items()}
        chosen = {key: [values[places.get(key, 0)]] for key, values in self.grid.items()}
        entries = grids.entries(self.data, self.methods, chosen, self.deep_grid)
        by_name = dict(zip(self.methods, entries, strict=True))
        return Replay(by_name, int(self.seed), repetition, self._recording().omits_failures)

    def _entries(self) -> list[Entry]:
        """Check every setting, and give each method in each cell."""
        checks.check_integer("seed", self.seed, 0, checks.LARGEST_SEED)
        checks.check_name("on_failure", self.on_failure, ("fallback", "omit"))
        entries = grids.entries(self.data, self.methods, self.grid, self.deep_grid)
        limits.check(entries, self._probes())
        most = limits.most_repetitions(entries)
        checks.check_integer("repetitions", self.repetitions, 1, most)
        checks.check_integer("max_repetitions", self.max_repetitions, 1, limits.MOST_ERRORS)
        if self.target_mcse is not None:
            checks.check_number("target_mcse", self.target_mcse, 1e-12, 1)
        return entries

    def _recording(self) -> Recording:
        return Recording(bool(self.curves), self._probes(), self.on_failure == "omit")

    def _probes(self) -> int:
        if isinstance(self.bias_variance, bool | np.bool_):
            probes = _PROBES * bool(self.bias_variance)
        else:
            probes = checks.check_integer("bias_variance", self.bias_variance, 100, 1_000_000)
        if probes and not self.data.knows_posteriors:
            raise ValueError("bias_variance needs a Simulation, whose posteriors are known.")
        return probes

    def _first_stage(self) -> int:
        least = 1 if self.target_mcse is None else min(_LEAST_TO_JUDGE, self.max_repetitions)
        return int(max(self.repetitions, least))

    def _next_stage(self, result: Result, most: int) -> int:
        """How many repetitions should reach the target, judging by those so far. 0 to stop."""
        if (
            self.target_mcse is None
            or not (worst := result.summary().mcse.max()) > self.target_mcse
        ):
            return 0
        needed = math.ceil(_MARGIN * result.repetitions * (worst / self.target_mcse) ** 2)
        most = min(most, int(self.max_repetitions))
        if result.repetitions < most:
            return min(needed, most)
        warnings.warn(
            f"The study stopped at its limit of {result.repetitions:,} repetitions with a standard "
            f"error of {worst:.2g}. To reach {self.target_mcse:g}, max_repetitions would have to "
            f"be about {needed:,}.",
            stacklevel=3,
        )
        return 0


def _scales(entries: list[Entry]) -> list[Scale]:
    scales = {design: design.scale() for design in {entry.design for entry in entries}}
    return [scales[entry.design] for entry in entries]
