"""The memory budget: what a job may allocate, beside the user's own arrays and JAX itself."""

import math
import re
from typing import Any

from jaxbag.core.checks import is_number
from jaxbag.ensemble import machine

NUMBER = 8
"""Bytes in a float64."""
LESS_DATA, FEWER_ROWS = "Use fewer rows or features", "Pass fewer rows at a time"
_DEFAULT_SHARE = 0.75
_UNITS = {
    f"{prefix}{ending}": base**power
    for power, prefix in enumerate("kmgt", 1)
    for ending, base in (("b", 1000), ("ib", 1024))
}


def budget(max_memory: Any) -> int:
    """The setting ``max_memory`` in bytes."""
    if max_memory is None:
        return int(_DEFAULT_SHARE * machine.memory())
    size = max_memory
    if isinstance(size, str) and (match := re.fullmatch(r"(\d+\.?\d*) *(\w+)", size.lower())):
        size = float(match[1]) * _UNITS.get(match[2], 0)
    if not is_number(size) or not 1 <= size < 2**63:
        raise ValueError(
            f"max_memory must be a number of bytes, a size such as '2 GiB', or None, "
            f"not {max_memory!r}."
        )
    return int(size)


def spare(budget: int, needed: int, job: str, remedy: str) -> int:
    """The bytes left over, or a ``ValueError`` that says what the job would need."""
    if needed > budget:
        raise ValueError(
            f"{job} would need {_readable(needed)} of memory, but the budget is "
            f"{_readable(budget)}. {remedy}, or raise max_memory."
        )
    return budget - needed


def to_convert(X: Any, budget: int, as_it_is: bool, remedy: str) -> int:
    """The bytes that X takes as a float64 array, refused before it is made if they are too many."""
    shape = getattr(X, "shape", ())
    size = 0 if as_it_is or len(shape) != 2 else NUMBER * math.prod(shape)
    spare(budget, size, "X as an array of float64 alone", remedy)
    return size


def _readable(size: int) -> str:
    for unit, power in ("TiB", 40), ("GiB", 30), ("MiB", 20), ("KiB", 10):
        if size >= 2**power:
            return f"{size / 2**power:,.2f} {unit}"
    return f"{size} bytes"
