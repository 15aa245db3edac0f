"""The few sizes that estimators compile for. Rows, features and members are padded up to them.

A compilation takes about a second, so the cheaper a job is, the more padding it can afford.
"""

from collections.abc import Callable
from dataclasses import replace

from jaxbag.core.costs import Task
from jaxbag.core.protocols import Learner
from jaxbag.core.sample import Layout
from jaxbag.core.tiles import round_up
from jaxbag.ensemble import sizes
from jaxbag.ensemble.resample import Scheme

_USUAL_BLOCK, _LARGE_BLOCK = 50, 1000
_SMALL_BLOCKS = (1, 2, 5, 10, 25)
"""Round numbers, since users' ensembles come in them."""
_LARGE_MODEL = 2**15
_FEW_ROWS = (256, 64)
"""Smaller samples all take the first of these sizes that costs next to nothing."""
_TINY, _LIGHT, _HEAVY = 2**25, 2**29, 2**35
"""Operations that take about a millisecond, ten milliseconds and a second."""


def padded(size: int, cost: Callable[[int], int]) -> int:
    """The next power of 4, of 2, or half or eighth step between powers of 2, as cost allows."""
    bits = max((size - 1).bit_length(), 4)
    for step, limit in (1 << bits + bits % 2, _TINY), (1 << bits, _LIGHT), (1 << bits - 2, _HEAVY):
        if cost(round_up(size, step)) <= limit:
            return round_up(size, step)
    return round_up(size, 1 << bits - 4)


def padded_rows(learner: Learner, task: Task, rows: int, n_members: int) -> int:
    """The capacity for a sample or resample of so many rows."""

    def cost(rows: int) -> int:
        return n_members * _operations(learner, task, rows, task.features)

    return next((few for few in _FEW_ROWS if rows <= few and cost(few) <= _TINY), 0) or padded(
        rows, cost
    )


def padded_problem(learner: Learner, n: int, d: int, n_classes: int, scheme: Scheme) -> Task:
    """The task with the capacity of a bagged sample, and a layout that holds its resamples."""
    m, f, task = scheme.m, scheme.n_features, Task(n, d, n_classes, scheme.layout)
    if f is not None:
        f = min(padded(f, lambda f: _USUAL_BLOCK * _operations(learner, task, m, f)), d)
        task = task._replace(layout=replace(task.layout, features=f))
    n, m = (padded_rows(learner, task, rows, _USUAL_BLOCK) for rows in (n, m))
    return Task(n, d, n_classes, scheme.resized(n, m, f).layout)


def padded_members(n_members: int, d: int, stored: int) -> int:
    """The capacity of an ensemble: whole steps of the loop that combines it."""
    least = 65 if d < 1000 and stored < _LARGE_MODEL else 1
    # Each prediction copies the models, which takes as long as many operations a number.
    capacity = padded(max(n_members, least), lambda n_members: 2**10 * n_members * stored)
    return round_up(capacity, sizes.device_sizes().members_a_step)


def members_a_block(n_members: int, cost: int, shares_work: bool, most: int, threads: int) -> int:
    """How many members, of ``cost`` operations each, to fit in a call. Seldom does B decide it."""
    call = sizes.device_sizes().call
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
    return sizes.to_fit(learner, Task(rows, features, task.n_classes, layout)).operations
