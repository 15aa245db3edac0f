"""The plan of a study's calls: how many repetitions to batch in a tile, and to run in a block."""

from typing import NamedTuple

from jaxbag.core.protocols import Learner, Task
from jaxbag.numerics.tiles import even_tiles
from jaxbag.runtime.device import Device
from jaxbag.runtime.plan.fitting import costs_of
from jaxbag.runtime.plan.scoring import Scoring

_A_DRAWN_NUMBER = 200
_LOOP_PASSES = 10
_A_STATUS = 10
_COPIES_OF_TEST_ROWS = 24
"""Rows that a repetition has to itself count so many times, to keep them in a core's cache."""


class Repetition(NamedTuple):
    """The work of one repetition."""

    learner: Learner
    task: Task
    n_members: int
    folds: int
    n_test: int
    probes: int
    own_rows: bool
    """Whether it draws rows of its own."""
    boundary: bool
    """Whether any of its rules needs the members' boundaries."""

    def operations(self) -> int:
        """Roughly those of drawing and fitting."""
        fitting = self.n_members * costs_of(self.learner, self.task).operations
        return self.folds * (fitting + _A_DRAWN_NUMBER * self.task.n * self.task.d)


def plan_repetitions(one: Repetition, block_size: int | None, device: Device) -> tuple[int, int]:
    """The repetitions in a block and in a tile, however long the study is."""
    learner, task, n_members, folds, n_test, probes, own_rows, boundary = one
    n, d, K, layout, _ = task
    # Any member may need the stable fit. About a quarter of its memory is in use at one moment.
    costs = costs_of(learner, task._replace(stable=True))
    fitting = n_members * (costs.working // 4)
    scoring = Scoring.of(d, K, costs.stored, costs.query, boundary, device)
    tested = min(n_test + probes, scoring.rows_a_tile)
    data = own_rows * (3 * n + _COPIES_OF_TEST_ROWS * tested) * d
    tile = device.cache // (fitting + tested * scoring.a_row + data)
    tile = min(max(tile, 1), device.repetitions)
    if block_size is not None:
        return block_size, even_tiles(block_size, tile)[1]

    work = max(fitting * min(d, layout.rows), n_members * costs.operations // 30)
    work += n_members * (n_test + probes) * (d + K) * (1 + _LOOP_PASSES * scoring.loops)
    work += own_rows * (n + n_test) * d * _A_DRAWN_NUMBER // 10
    # Until it ends, a block keeps members' statuses, probes' classes and each tile's wrong rows.
    kept = device.memory // (folds * (_A_STATUS * n_members + n_test // tile) + probes)
    most = min(device.block // (work * folds), kept, device.repetitions)
    tile = min(tile, max(most, tile // folds, 1))
    return tile * max(most // tile, 1), tile
