"""The cores and memory that this process may use, within any limits of SLURM or a container."""

import functools
import math
import os
from collections.abc import Iterator
from pathlib import Path

import psutil

_OWN_GROUPS, _ALL_GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def cores() -> int:
    """Those that it may run on, or fewer if its share of their time is limited."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([count or 1, *_cpu_quotas()])


@functools.cache
def memory() -> int:
    """In bytes."""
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
