"""What one method did in one cell, put together from runs of consecutive repetitions."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from jaxbag.core.status import Ending, Status

FAILED, MISSING = -1, -2
"""In the place of an error: the fit failed and is left out, or the repetition is yet to be run."""
SCORED_FAILURE = -3
"""A fit that failed, and whose fallback had the error e, is recorded as this less e."""
GROUPS = 10
"""Repetitions fall into groups by their last digit, for the jackknife."""

Sums = dict[str, np.ndarray]
Fixed = Literal["test rows", "folded rows"] | None


def scored(recorded: Any) -> Any:
    """Recorded errors, with those of fallbacks as any others."""
    return np.where(recorded <= SCORED_FAILURE, SCORED_FAILURE - recorded, recorded)


class Scale(NamedTuple):
    """What it takes to read the errors that a design records."""

    n_test: int | None
    """The rows classified in one repetition. None where errors are exact probabilities."""
    folds: int = 1
    fixed: Fixed = None
    """The data that no number of repetitions renews."""
    bayes_error: float | None = None
    bayes_mcse: float | None = None
    fold_sizes: Sequence[int] | None = None
    """The test rows of each fold, where there are several."""


class Chunk(NamedTuple):
    """Consecutive repetitions of one record."""

    start: int
    errors: np.ndarray
    """A line for each repetition, and a column for each fold."""
    sums: Sums
    """Sums over these repetitions. docs/folders.md says what each holds."""

    @property
    def stop(self) -> int:
        return self.start + len(self.errors)

    @staticmethod
    def joining(chunks: Sequence["Chunk"]) -> "Chunk":
        """Chunks that follow each other, as one."""
        errors = np.concatenate([chunk.errors for chunk in chunks])
        return Chunk(chunks[0].start, errors, added(chunk.sums for chunk in chunks))


class Record:
    """The repetitions known so far. One that is ``constant`` draws nothing, and so needs one."""

    def __init__(self, constant: bool, scale: Scale, repetitions: int) -> None:
        self.constant, self.scale = constant, scale
        self._errors = np.empty((0, scale.folds), np.int32 if scale.n_test else float)
        self._sums: Sums = {}
        self.extend(repetitions)

    def extend(self, repetitions: int) -> None:
        """Make room for so many repetitions in all."""
        self.repetitions = repetitions
        more = (1 if self.constant else repetitions) - len(self._errors)
        if more:
            self._errors = np.pad(self._errors, [(0, more), (0, 0)], constant_values=MISSING)

    def enter(self, chunk: Chunk) -> bool:
        """Take the chunk, if there is room for it and all of it is new."""
        room = self._errors[chunk.start : chunk.stop]
        new = len(room) == len(chunk.errors) and bool((room[:, 0] == MISSING).all())
        if new:
            room[:], self._sums = chunk.errors, added([self._sums, chunk.sums])
        return new

    def missing(self) -> np.ndarray:
        """For each repetition that must be run, whether it still must."""
        return self._errors[:, 0] == MISSING

    def by_fold(self) -> np.ndarray:
        """A line of errors for each repetition."""
        return np.broadcast_to(scored(self._errors), (self.repetitions, self._errors.shape[1]))

    def totals(self) -> np.ndarray:
        """Each repetition's errors over all folds. It has ``FAILED`` if any fold has."""
        by_fold = self.by_fold()
        least = by_fold.min(1)
        return np.where(least < 0, least, by_fold.sum(1))

    @property
    def failed(self) -> int:
        """In how many repetitions some fold had no usable member, whether scored or left out."""
        failed = (self._errors.min(1) < 0) & ~self.missing()
        return int(failed.sum()) * (self.repetitions if self.constant else 1)

    @property
    def leaves_failures_out(self) -> bool:
        return bool((self._errors == FAILED).any())

    def to_run_again(self) -> "Record":
        """A record that lacks just the repetitions that this one has."""
        other = Record(self.constant, self.scale, self.repetitions)
        other._errors[self.missing()] = 0
        return other

    def first_difference(self, chunk: Chunk) -> int | None:
        """The first repetition at which the chunk has other errors than this record."""
        same = _agree(self._errors[chunk.start : chunk.stop], chunk.errors).all(1)
        return None if same.all() else chunk.start + int(same.argmin())

    def has_same_sums(self, other: "Record") -> bool:
        return all(_agree(own, other._sums.get(name, 0)).all() for name, own in self._sums.items())

    def sum(self, name: str) -> np.ndarray | None:
        """One of the sums, or None if nothing has been added to it."""
        copies = self.repetitions if self.constant else 1
        return self._sums[name] * np.int64(copies) if name in self._sums else None

    @property
    def failed_members(self) -> int:
        return int(self.sum("failed_members") or 0)

    @property
    def endings(self) -> np.ndarray:
        """How many of the members fitted had each ``Ending``, if the learner iterates."""
        endings = self.sum("endings")
        return np.zeros(len(Ending), int) if endings is None else endings

    def causes(self) -> Counter[int]:
        """How many members left out had each status. Those that are ``OK`` lacked a class."""
        statuses = self.sum("statuses")
        failed = Counter({} if statuses is None else dict(enumerate(statuses[1:].tolist(), 1)))
        return failed + Counter({int(Status.OK): self.failed_members - failed.total()})


def _agree(first: np.ndarray, second: Any) -> np.ndarray:
    """Counts must be equal. Exact errors may be rounded otherwise past their ninth digit."""
    whole = first.dtype.kind == "i" or (first % 1 == 0).all()
    return first == second if whole else np.isclose(first, second, rtol=1e-8, atol=1e-15)


def added(parts: Iterable[Sums]) -> Sums:
    """The parts' sums, name by name."""
    total: Sums = {}
    for part in parts:
        total |= {name: total[name] + part[name] if name in total else part[name] for name in part}
    return total
