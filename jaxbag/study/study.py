"""The ``Study``: what to compare, on which data, and how often."""

import itertools
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from jaxbag.core.checks import LARGEST_SEED, check_integer
from jaxbag.core.status import Ending
from jaxbag.estimators.bagging import Recipe
from jaxbag.estimators.failures import FailedMembersWarning, remedy, warn_of_counted_endings
from jaxbag.study import grid as grids
from jaxbag.study.designs import Holdout
from jaxbag.study.plan import Dimensions, plan
from jaxbag.study.result import Result
from jaxbag.study.runner import Record, run_jobs

MOST_ERRORS = 2**30
"""The limit on repetitions × cells × methods. Each takes 4 bytes."""
MOST_DRAWS = 2**29
"""The limit on the members × rows that one repetition draws."""
LARGEST_BLOCK = 2**20


class Study:
    """A Monte Carlo comparison of classifiers.

    Args:
        data: The design, a ``Holdout``.
        methods: Estimators by name. Those that differ only in how they combine share their members.
        grid: Values for parameters of the methods. Every combination is run.
        repetitions: How often to draw new resamples.
        seed: Decides every draw. The methods' own ``random_state`` is not used.
        curves: Whether to record the error against the number of members too.
    """

    def __init__(
        self,
        data: Holdout,
        methods: Mapping[str, grids.Method],
        grid: Mapping[str, Iterable[Any]] | None = None,
        repetitions: int = 1000,
        seed: int = 0,
        curves: bool = False,
    ) -> None:
        self.data = data
        self.methods = grids.checked_methods(methods)
        self.grid = grids.checked_grid(grid, self.methods)
        self.repetitions, self.seed, self.curves = repetitions, seed, curves
        self._recipes()

    def run(self, *, progress: bool = True, block_size: int | None = None) -> Result:
        """Run every repetition.

        Args:
            progress: Whether to show a bar on standard error, once half a second has passed.
            block_size: Repetitions in one compiled call. None suits the device. It changes no draw.
        """
        recipes, repetitions = self._recipes(), int(self.repetitions)
        if block_size is not None:
            block_size = min(check_integer("block_size", block_size, 1, LARGEST_BLOCK), repetitions)
        X, classes = self.data.training.X, self.data.training.classes
        dimensions = Dimensions(len(X), X.shape[1], len(classes), self.data.n_test)
        jobs = plan(recipes, dimensions, repetitions, bool(self.curves), block_size)
        records = run_jobs(jobs, self.data.source(), int(self.seed), repetitions, progress)
        self._warn_of_failures(records)
        return Result(grids.cells(self.grid), list(self.methods), records, self.data.n_test)

    def _recipes(self) -> list[Recipe]:
        """Check every setting, and give each cell's recipe for each method."""
        if not isinstance(self.data, Holdout):
            raise ValueError(
                f"data must be a design, such as Holdout(X, y, X_test, y_test), "
                f"not a {type(self.data).__name__}."
            )
        check_integer("seed", self.seed, 0, LARGEST_SEED)
        recipes = [
            grids.recipe(name, method, cell, self.data.training)
            for cell in grids.cells(self.grid)
            for name, method in self.methods.items()
        ]
        check_integer("repetitions", self.repetitions, 1, MOST_ERRORS // len(recipes))
        draws = max((r.n_members * r.scheme.m for r in recipes if r.scheme is not None), default=0)
        if draws > MOST_DRAWS:
            raise ValueError(
                f"One repetition would draw {draws:,} rows, and the limit is {MOST_DRAWS:,}. "
                "Lower n_estimators or max_samples."
            )
        return recipes

    def _warn_of_failures(self, records: list[Record]) -> None:
        def named(concerned: Iterable[Any]) -> str:
            names = dict.fromkeys(itertools.compress(itertools.cycle(self.methods), concerned))
            return ", ".join(map(repr, names))

        if names := named(record.failed_members for record in records):
            statuses = {s for r in records for s in r.causes()}
            warnings.warn(
                f"Members of {names} were left out, because their resamples lacked classes, rows "
                f"or spread. summary() counts them. {remedy(statuses)}",
                FailedMembersWarning,
                stacklevel=3,
            )
        unconverged = [
            record.endings[Ending.CONVERGED] < record.endings.sum() for record in records
        ]
        if names := named(unconverged):
            endings = np.sum([r.endings for r in itertools.compress(records, unconverged)], axis=0)
            warn_of_counted_endings(endings, f"fits of {names}", stacklevel=4)
