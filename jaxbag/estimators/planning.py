"""A fit's padded shapes, and chunks that keep it within the memory budget. Nothing is computed."""

from dataclasses import replace
from typing import NamedTuple, Self

from jaxbag.core.costs import Task
from jaxbag.core.protocols import HasShortcut, Learner
from jaxbag.core.sample import Layout, sorts_values
from jaxbag.ensemble import layouts, padding, sizes
from jaxbag.ensemble.resample import Scheme
from jaxbag.ensemble.threads import n_threads
from jaxbag.estimators import memory
from jaxbag.estimators.validation import TrainingSet

_BESIDE_FEATURES = 4
"""The numbers held for each row beside its features: class, weight, and place in the urn."""
_BRIEF = 2**24


class Pass(NamedTuple):
    """One way to fit members, and how many at a time. The next takes those left ``UNSURE``."""

    layout: Layout
    careful: bool
    block: int
    threads: int
    brief: bool


class Plan(NamedTuple):
    n: int
    """The rows to pad the sample to."""
    capacity: int
    """The members to pad the ensemble to."""
    passes: list[Pass]


def plan_single(learner: Learner, data: TrainingSet, budget: int) -> int:
    """The rows to pad the sample to, or a ``ValueError`` if its fit would pass the budget."""
    (n, d), K = data.X.shape, len(data.classes)
    rows = padding.padded_rows(learner, layouts.whole(n, d, K), n, n_members=1)
    # One member's memory includes its copy of the rows, which here is the sample itself.
    working = sizes.to_fit(learner, layouts.whole(rows, d, K)).working
    needed = data.copied + memory.NUMBER * (working + _to_sort(learner, rows, d))
    job = f"Fitting {n:,} rows of {d:,} features in {K} classes"
    memory.spare(budget, needed, job, memory.LESS_DATA)
    return rows


def plan_members(
    learner: Learner, data: TrainingSet, n_members: int, scheme: Scheme, oob: bool, budget: int
) -> Plan:
    """The plan, or a ``ValueError`` if even one member at a time would pass the budget."""
    d, K = data.X.shape[1], len(data.classes)
    task = padding.padded_problem(learner, len(data.X), d, K, scheme)
    ways = [_Way.of(learner, layouts.careful(task), oob)]
    if isinstance(learner, HasShortcut):
        if sizes.suits_collinear(learner, task):
            collinear = task._replace(layout=replace(task.layout, collinear=True))
            ways.insert(0, _Way.of(learner, collinear, oob))
        ways.insert(0, _Way.of(learner, task, oob))
    n, stored = task.n, sizes.to_fit(learner, task).stored
    capacity = padding.padded_members(n_members, d, stored)

    # Predicting copies the models, so an ensemble is of no use unless they fit twice.
    members = capacity * (2 * stored + oob * n // 32)
    sample = n * (d + _BESIDE_FEATURES) + oob * n * d + data.copied // memory.NUMBER
    sample += _to_sort(learner, n, d)
    working = max(way.memory(1) for way in ways)
    job = (
        f"Fitting {n_members:,} members to {scheme.m:,} of {len(data.X):,} rows, "
        f"with {d:,} features and {K} classes,"
    )
    _, remedy = max(
        (members, "Lower n_estimators"),
        (sample, memory.LESS_DATA),
        (working, "Lower max_samples or max_features"),
    )
    spare = memory.spare(budget, memory.NUMBER * (members + sample + working), job, remedy)
    room = working + spare // memory.NUMBER
    return Plan(n, capacity, [way.within(room, n_members) for way in ways])


def _to_sort(learner: Learner, n: int, d: int) -> int:
    return sorts_values(learner) * n * (d // 2 + 3)


class _Way(NamedTuple):
    """A pass before its size is chosen. Memory is in numbers."""

    layout: Layout
    careful: bool
    operations: int
    shared: int
    a_member: int
    """What each member of a block holds throughout: its resample and its results."""
    a_fit: int
    tile: int
    """How many members of a block are being fitted at any moment."""

    @classmethod
    def of(cls, learner: Learner, task: Task, oob: bool) -> Self:
        costs = sizes.to_fit(learner, task)
        return cls(
            task.layout,
            task.careful,
            costs.operations,
            costs.shared,
            task.layout.rows + 2 * costs.stored + oob * task.n,
            costs.working,
            sizes.members_a_tile(task, costs),
        )

    def memory(self, block: int) -> int:
        return self.shared + block * self.a_member + min(block, self.tile) * self.a_fit

    def within(self, room: int, n_members: int) -> Pass:
        threads = min(n_threads(), room // self.memory(1))
        most = self._largest_block(room // threads)
        block = padding.members_a_block(n_members, self.operations, self.shared > 0, most, threads)
        brief = block * self.operations <= _BRIEF
        return Pass(self.layout, self.careful, block, threads, brief)

    def _largest_block(self, room: int) -> int:
        if self.shared or self.memory(self.tile) > room:
            return min((room - self.shared) // (self.a_member + self.a_fit), self.tile)
        outside_fits = min(room - self.tile * self.a_fit, sizes.device_sizes().memory)
        return max(outside_fits // self.a_member, 1)
