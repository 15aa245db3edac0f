"""The device to compute on, and the cores and memory that the process may use beside it.

Sizes count float64 numbers, and budgets count bytes. A budget is what a job may allocate beside
the user's own arrays and JAX itself. Both honour the limits of SLURM or a container.
"""

import functools
import math
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import jax
import psutil

from jaxbag.core.checks import is_number
from jaxbag.numerics.tiles import power_of_two_below

_USUAL_MEMORY = 6 * 2**30
"""Taken for an accelerator that does not tell its own."""
_MOST_THREADS = 32
NUMBER = 8
"""Bytes in a float64."""
LESS_DATA, FEWER_ROWS = "Use fewer rows or features", "Pass fewer rows at a time"
_DEFAULT_SHARE = 0.75
_UNITS = {
    f"{prefix}{ending}": base**power
    for power, prefix in enumerate("kmgt", 1)
    for ending, base in (("b", 1000), ("ib", 1024))
}
_OWN_GROUPS, _ALL_GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


@jax.tree_util.register_static
@dataclass(frozen=True)
class Device:
    """How much work suits a device at a time. The defaults are a CPU's."""

    platform: str = "cpu"
    threads: int = 1
    """How many calls to keep in flight. XLA leaves cores idle while it runs one small kernel."""
    cache: int = 2**21
    """The working set that runs fastest: a CPU wants it in cache, and a GPU wants to be filled."""
    core: int = 2**19
    """The same for work that passes over its numbers many times: one core's own cache."""
    memory: int = 2**24
    """The working set not to exceed."""
    block: int = 2**29
    """Roughly the numbers to touch in one call, which cannot be interrupted."""
    call: int = 2**26
    """The operations that make a call from the host worth its overhead."""
    repetitions: int = 2**12
    """The most repetitions in one call. A shorter study pays for as many."""
    rows: int = 2**12
    """The most rows to classify in one call."""
    members_a_step: int = 10
    """How many members' terms one pass over the rows adds up."""

    def within(self, budget: int | None) -> "Device":
        """With working sets so small that all calls in flight stay within the budget, if any."""
        if budget is None:
            return self
        # A call holds its inputs, its results and a few temporary copies beside its working set.
        most = power_of_two_below(max(budget // (4 * NUMBER * self.threads), 1))
        cache, core, memory = (min(size, most) for size in (self.cache, self.core, self.memory))
        return replace(self, cache=cache, core=core, memory=memory)


def default_device() -> Device:
    """The one that JAX computes on, honouring ``jax.default_device``."""
    chosen = jax.config.jax_default_device or jax.default_backend()  # type: ignore[attr-defined]
    return _described(chosen, min(cores(), _MOST_THREADS))


def accelerator(platform: str, memory: int | None) -> Device:
    """One that lets JAX have so many bytes. Two calls in flight take up to half."""
    # Smaller devices are slower too, so their calls get less work.
    size = min(power_of_two_below((memory or _USUAL_MEMORY) // 32), 2**30)
    return Device(platform, 2, size, size, size // 4, 8 * size, 64 * size, 2**16, 2**16)


@functools.cache
def _described(chosen: Any, threads: int) -> Device:
    devices = jax.local_devices(backend=chosen) if isinstance(chosen, str) else [chosen]
    if devices[0].platform == "cpu":
        return Device(threads=threads)
    # A study uses all of them, so the smallest counts.
    memory = min((device.memory_stats() or {}).get("bytes_limit", 0) for device in devices)
    return accelerator(devices[0].platform, memory)


def budget_for(max_memory: Any) -> int:
    """The setting ``max_memory`` in bytes."""
    if max_memory is None:
        return int(_DEFAULT_SHARE * host_memory())
    size = max_memory
    if isinstance(size, str) and (match := re.fullmatch(r"(\d+\.?\d*) *(\w+)", size.lower())):
        size = float(match[1]) * _UNITS.get(match[2], 0)
    if not is_number(size) or not 1 <= size < 2**63:
        raise ValueError(
            f"max_memory must be a number of bytes, a size such as '2 GiB', or None, "
            f"not {max_memory!r}."
        )
    return int(size)


def spare_bytes(budget: int, needed: int, job: str, remedy: str) -> int:
    """The bytes left over, or a ``ValueError`` that says what the job would need."""
    if needed > budget:
        raise ValueError(
            f"{job} would need {_readable(needed)} of memory, but the budget is "
            f"{_readable(budget)}. {remedy}, or raise max_memory."
        )
    return budget - needed


def bytes_to_convert(X: Any, budget: int, as_it_is: bool, remedy: str) -> int:
    """The bytes that X takes as a float64 array, refused before it is made if they are too many."""
    shape = getattr(X, "shape", ())
    size = 0 if as_it_is or len(shape) != 2 else NUMBER * math.prod(shape)
    spare_bytes(budget, size, "X as an array of float64 alone", remedy)
    return size


def _readable(size: int) -> str:
    for unit, power in ("TiB", 40), ("GiB", 30), ("MiB", 20), ("KiB", 10):
        if size >= 2**power:
            return f"{size / 2**power:,.2f} {unit}"
    return f"{size} bytes"


def cores() -> int:
    """The cores that the process may run on, or fewer if its share of their time is limited."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([count or 1, *_cpu_quotas()])


@functools.cache
def host_memory() -> int:
    """The machine's, or less where the process is limited."""
    names = "memory.max", "memory.limit_in_bytes"
    limits = (size for group in _groups("memory") for size in _numbers(group, *names))
    return min([psutil.virtual_memory().total, *limits])


@functools.cache
def _cpu_quotas() -> list[int]:
    names = "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"
    settings = (_numbers(group, *names) for group in _groups("cpu"))
    # A group without a quota has only its period.
    return [math.ceil(own[0] / own[1]) for own in settings if len(own) == 2]


def _groups(controller: str) -> Iterator[Path]:
    """The folders of the process's control group and of all above it. Each may limit it."""
    for line in _text(_OWN_GROUPS).splitlines():
        _, controllers, name = line.split(":", 2)
        # Version 1 has a tree for each controller, and version 2 one tree that names none.
        if not controllers or controller in controllers.split(","):
            own = Path(name.lstrip("/"))
            yield from (_ALL_GROUPS / controllers / group for group in (own, *own.parents))


def _numbers(group: Path, *names: str) -> list[int]:
    """Those in a group's files. No limit is written as ``max`` or −1, and is left out."""
    words = (word for name in names for word in _text(group / name).split())
    return [int(word) for word in words if word.isdigit()]


def _text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
