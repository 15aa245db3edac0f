"""The plan for classifying: tiles of rows inside a kernel, and batches of them from the host."""

from typing import NamedTuple, Self

import numpy as np

from jaxbag.core.protocols import QueryCosts
from jaxbag.runtime.device import FEWER_ROWS, NUMBER, Device, spare_bytes

_BATCHES = (16, 128, 1024, 4096, 65536)
_LARGE_BATCH, _LIGHT_ROW = 1024, 2**14


class QueryRows(NamedTuple):
    """Checked rows to classify, of any real type, and the memory to do it in."""

    X: np.ndarray
    budget: int
    copied: int = 0
    """The bytes of the budget that X itself took."""


class Scoring(NamedTuple):
    """The memory that classifying takes on a device."""

    device: Device
    a_row: int
    a_member: int
    """What a rule makes of one model, before it sees any row."""
    stored: int
    loops: bool
    costly: bool

    @classmethod
    def of(
        cls, d: int, K: int, stored: int, costs: QueryCosts | None, boundary: bool, device: Device
    ) -> Self:
        """For models of ``stored`` numbers, under a rule that may need their boundary."""
        a_row, of_boundary, loops, costly = costs or QueryCosts(2 * K)
        a_row, a_member = 2 * d + device.members_a_step * a_row, stored + boundary * of_boundary
        return cls(device, a_row, a_member, stored, boundary and loops, boundary and costly)

    def prepares(self, n_members: int) -> bool:
        """Whether to compute all members' constants at once. Large ones are slow to compute."""
        limit = self.device.memory if self.a_member > self.stored else self.device.cache
        return n_members * self.a_member <= limit

    @property
    def rows_a_tile(self) -> int:
        return max(self.device.cache // self.a_row, 128)


def plan_batches(
    scoring: Scoring, n_models: int, queries: QueryRows, result_bytes: int, one_tile: bool
) -> tuple[int, int]:
    """The rows in a batch, and how many batches may be under way at once."""
    (n, d), device = queries.X.shape, scoring.device
    model_bytes = NUMBER * scoring.stored
    # Unless all members are prepared at once, a few steps' worth are.
    prepared = 2 * n_models if scoring.prepares(n_models) else min(2 * n_models, 40)
    a_call = NUMBER * prepared * scoring.a_member
    a_row = NUMBER * 2 * scoring.a_row + 6 * result_bytes
    least = a_call + _BATCHES[0] * a_row
    held = queries.copied + n_models * model_bytes + n * result_bytes
    job = f"Classifying {n:,} rows"
    remedy = "Lower n_estimators" if scoring.a_member < 2 * scoring.stored else "Use another rule"
    remedy = remedy if a_call > held - n_models * model_bytes else FEWER_ROWS
    room = least + spare_bytes(queries.budget, held + least, job, remedy)

    threads = min(device.threads, room // least)
    largest = min(
        (room // threads - a_call) // a_row,
        device.rows,
        max(device.cache // (2 * d), _BATCHES[1]),  # a batch is copied, and best stays in the cache
        device.memory * NUMBER // (NUMBER * d + result_bytes),
        scoring.rows_a_tile if one_tile else device.rows,
    )
    # The smallest size is worth a compilation of its own only where a row is costly.
    wanted = n if n_models * scoring.stored > _LIGHT_ROW else max(n, _BATCHES[1])
    size = _BATCHES[0]
    for larger in _BATCHES[1:]:
        # Padding a large batch to over twice its rows costs more than a few further calls.
        if size >= wanted or larger > largest or (size >= _LARGE_BATCH and larger > 2 * n):
            break
        size = larger
    return size, threads
