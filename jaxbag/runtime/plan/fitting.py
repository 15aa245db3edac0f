"""The plan of a fit: padded shapes, and blocks of members that stay within the memory budget.

Rows, features and members are padded to a few sizes. A compilation takes about a second, so the
cheaper a job is, the more padding it can afford.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

from jaxbag.core.protocols import Costs, Learner, Mode, Task
from jaxbag.core.sample import Layout, TrainingSet, sorts_values
from jaxbag.covariance.moments import covariance_costs
from jaxbag.numerics.tiles import round_up
from jaxbag.runtime.device import LESS_DATA, NUMBER, Device, spare_bytes

_BESIDE_FEATURES = 4
"""The numbers held for each row beside its features: class, weight and place in the frame."""
_USUAL_BLOCK, _LARGE_BLOCK = 50, 1000
_SMALL_BLOCKS = (1, 2, 5, 10, 25)
"""Round numbers, since users' ensembles come in them."""
_LARGE_MODEL = 2**15
_FEW_ROWS = (256, 64)
"""Smaller samples all take the first of these sizes that costs next to nothing."""
_TINY, _LIGHT, _HEAVY = 2**25, 2**29, 2**35
"""Operations that take about a millisecond, ten milliseconds and a second."""
_ONE_IN_200 = 2.6
"""In standard deviations."""


class Request(NamedTuple):
    """A fit to be planned, and the means to do it with."""

    learner: Learner
    data: TrainingSet
    budget: int
    device: Device
    n_members: int = 1
    oob: bool = False
    """Whether to keep a bit for each row that a member drew."""


class Pass(NamedTuple):
    """One mode of fitting, the members in a call, and the calls in flight."""

    mode: Mode
    block: int
    threads: int


class Plan(NamedTuple):
    """The shapes of a bag's fit, and a pass for each mode that it may need."""

    task: Task
    """Padded."""
    capacity: int
    """The members to pad the ensemble to."""
    passes: list[Pass]


def costs_of(learner: Any, task: Task) -> Costs:
    """What one member's fit takes."""
    return learner.costs(task) if hasattr(learner, "costs") else covariance_costs(task)


def members_a_tile(learner: Learner, task: Task, device: Device) -> int:
    """How many members to fit at a time."""
    costs = costs_of(learner, task)
    # Members that share work must not get fewer as the rows grow, or time would outgrow the rows.
    shared = max(device.memory, 8 * task.n * task.d)
    return max((shared if costs.shared else min(device.core, device.memory)) // costs.working, 1)


def plan_single(request: Request) -> int:
    """The rows to pad the sample to, or a ``ValueError`` if its fit would pass the budget."""
    learner, data, budget, *_ = request
    (n, d), K = data.X.shape, len(data.classes)
    rows = _padded_rows(learner, Task.whole(n, d, K), n, n_members=1)
    # One member's memory includes its copy of the rows, which here is the sample itself.
    working = costs_of(learner, Task.whole(rows, d, K)).working
    needed = data.copied + NUMBER * (working + _to_sort(learner, rows, d))
    spare_bytes(budget, needed, f"Fitting {n:,} rows of {d:,} features in {K} classes", LESS_DATA)
    return rows


def padded_task(learner: Learner, task: Task, bootstrap: bool) -> Task:
    """The task with room for more rows in the sample, and more rows and features in a resample."""
    m, f = task.layout.rows, task.layout.features
    if f is not None:
        f = min(_padded(f, lambda f: _USUAL_BLOCK * _operations(learner, task, m, f)), task.d)
        task = task._replace(layout=replace(task.layout, features=f))
    n, m = (_padded_rows(learner, task, rows, _USUAL_BLOCK) for rows in (task.n, m))
    return task._replace(n=n, layout=enlarged(task.layout, n, m, bootstrap))


def plan_members(request: Request, task: Task, modes: Sequence[Mode]) -> Plan:
    """The plan for a padded task, or a ``ValueError`` if even one member would pass the budget."""
    (learner, data, budget, device, n_members, oob), (n, d, K, _, _) = request, task
    stored = costs_of(learner, task).stored
    # Each prediction copies the models, at the cost of about 1,024 operations a number.
    least = 65 if d < 1000 and stored < _LARGE_MODEL else 1
    capacity = _padded(max(n_members, least), lambda n_members: 2**10 * n_members * stored)
    capacity = round_up(capacity, device.members_a_step)

    # Predicting copies the models, so an ensemble is of no use unless they fit twice.
    members = capacity * (2 * stored + oob * n // 32)
    sample = n * (d + _BESIDE_FEATURES + oob * d) + data.copied // NUMBER + _to_sort(learner, n, d)
    needs = {mode: _Needs.of(learner, task.in_mode(mode), oob, device) for mode in modes}
    working = max(own.memory(1) for own in needs.values())
    job = f"Fitting {n_members:,} members to {len(data.X):,} rows of {d:,} features in {K} classes"
    _, remedy = max(
        (members, "Lower n_estimators"),
        (sample, LESS_DATA),
        (working, "Lower max_samples or max_features"),
    )
    spare = spare_bytes(budget, NUMBER * (members + sample + working), job, remedy)
    room = working + spare // NUMBER
    passes = [Pass(mode, *own.within(room, n_members, device)) for mode, own in needs.items()]
    return Plan(task, capacity, passes)


def layout_for(n: int, d: int, K: int, m: int, f: int | None, bootstrap: bool = True) -> Layout:
    """The layout of resamples of exactly m of n rows, and f of d features."""
    mean, deviation = _distinct_rows(n, m) if bootstrap else (m, 0)
    distinct, classes = mean - _ONE_IN_200 * deviation, _distinct_rows(K, m)[0]
    # With very many classes the rank is low too, but the features still give the smaller matrix.
    wide = distinct - classes < (f or d) and min(n, m) <= 2 * (f or d) + 4
    return Layout(m, f, _rows_when_merged(n, m, bootstrap), wide)


def _rows_when_merged(n: int, m: int, bootstrap: bool) -> int:
    """Room for the distinct rows of all but about one resample in 100,000."""
    mean, deviation = _distinct_rows(n, m)
    return min(n, m, math.ceil(mean + 4.3 * deviation) if bootstrap else m)


def _distinct_rows(n: int, m: int) -> tuple[float, float]:
    """The mean and, roughly, the standard deviation of how many of n rows m draws reach."""
    missed = (1 - 1 / n) ** m
    return n * (1 - missed), math.sqrt(max(n * missed * (1 - (1 + m / n) * missed), 0) + 0.25)


def enlarged(layout: Layout, n: int, rows: int, bootstrap: bool) -> Layout:
    """The layout with room for so many rows, from a sample of up to n."""
    return replace(layout, rows=rows, distinct=_rows_when_merged(n, rows, bootstrap))


def _to_sort(learner: Learner, n: int, d: int) -> int:
    return sorts_values(learner) * n * (d // 2 + 3)


class _Needs(NamedTuple):
    """The memory of a block of members in one mode."""

    costs: Costs
    a_member: int
    """What each member holds throughout: its resample and its results."""
    tile: int
    """How many members are being fitted at any moment."""

    @classmethod
    def of(cls, learner: Learner, task: Task, oob: bool, device: Device) -> Self:
        costs = costs_of(learner, task)
        a_member = task.layout.rows + 2 * costs.stored + oob * task.n
        return cls(costs, a_member, members_a_tile(learner, task, device))

    def memory(self, block: int) -> int:
        fitting = min(block, self.tile) * self.costs.working
        return self.costs.shared + block * self.a_member + fitting

    def within(self, room: int, n_members: int, device: Device) -> tuple[int, int]:
        """The members in a call, and the calls in flight."""
        threads = min(device.threads, room // self.memory(1))
        room, shared, a_fit = room // threads, self.costs.shared, self.costs.working
        if shared or self.memory(self.tile) > room:
            most = min((room - shared) // (self.a_member + a_fit), self.tile)
        else:
            most = max(min(room - self.tile * a_fit, device.memory) // self.a_member, 1)
        return _members_a_block(n_members, self.costs, most, threads, device), threads


def _padded(size: int, cost: Callable[[int], int]) -> int:
    """The next power of 4, of 2, or half or eighth step between powers of 2, as cost allows."""
    bits = max((size - 1).bit_length(), 4)
    for step, limit in (1 << bits + bits % 2, _TINY), (1 << bits, _LIGHT), (1 << bits - 2, _HEAVY):
        if cost(round_up(size, step)) <= limit:
            return round_up(size, step)
    return round_up(size, 1 << bits - 4)


def _padded_rows(learner: Learner, task: Task, rows: int, n_members: int) -> int:
    """The capacity for a sample or resample of so many rows."""

    def cost(rows: int) -> int:
        return n_members * _operations(learner, task, rows, task.features)

    return next((few for few in _FEW_ROWS if rows <= few and cost(few) <= _TINY), 0) or _padded(
        rows, cost
    )


def _members_a_block(n_members: int, costs: Costs, most: int, threads: int, device: Device) -> int:
    """How many members to fit in a call. It rarely depends on ``n_members``."""
    cost, shares_work, call = costs.operations, costs.shared > 0, device.call
    if min(2 * n_members, most) >= _LARGE_BLOCK and _LARGE_BLOCK * cost <= 4 * call:
        return _LARGE_BLOCK
    # Each call first touches its working memory, which takes as long as a member or two.
    enough = (size for size in (10, 25) if size * cost >= 2 * call and not shares_work)
    wanted = next(enough, _USUAL_BLOCK)
    if wanted * cost > 64 * call:
        wanted = min(wanted, n_members if shares_work else -(-n_members // threads))
    elif 25 * cost >= call // 4 and n_members <= _USUAL_BLOCK * threads // 2:
        wanted = min(wanted, 25)  # or cores would stand idle
    return max(size for size in (*_SMALL_BLOCKS, _USUAL_BLOCK) if size <= min(wanted, most))


def _operations(learner: Learner, task: Task, rows: int, features: int) -> int:
    layout = Layout(rows, None, rows, task.layout.wide)
    return costs_of(learner, Task(rows, features, task.n_classes, layout)).operations
