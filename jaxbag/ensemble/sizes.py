"""How much to take on at a time. Sizes count float64 numbers and depend on shapes alone."""

import functools
from typing import Any, NamedTuple

import jax

from jaxbag.core.costs import Costs, QueryCosts, Task, covariance_costs
from jaxbag.core.tiles import power_of_two_below

_USUAL_MEMORY = 6 * 2**30
"""Taken for an accelerator that does not tell its own."""
_ROWS_A_FEATURE = 8


class DeviceSizes(NamedTuple):
    cache: int
    """The working set that runs fastest: a CPU wants it in cache, and a GPU wants to be filled."""
    core: int
    """The same for work that passes over its numbers many times: one core's own cache."""
    memory: int
    """The working set not to exceed."""
    block: int
    """Roughly the numbers to touch in one call, which cannot be interrupted."""
    call: int
    """The operations that make a call from the host worth its overhead."""
    repetitions: int
    """The most repetitions in one call. A shorter study pays for as many."""
    rows: int
    """The most rows to classify in one call."""
    members_a_step: int
    """How many members' terms one pass over the rows adds up."""


_CPU = DeviceSizes(
    cache=2**21,
    core=2**19,
    memory=2**24,
    block=2**29,
    call=2**26,
    repetitions=2**12,
    rows=2**12,
    members_a_step=10,
)
_ACCELERATOR = DeviceSizes(
    cache=2**30,
    core=2**30,
    memory=2**28,
    block=2**33,
    call=2**36,
    repetitions=2**16,
    rows=2**16,
    members_a_step=10,
)
"""For 32 GiB or more."""


def device_sizes() -> DeviceSizes:
    """The sizes for the device that JAX computes on by default."""
    if platform() == "cpu":
        return _CPU
    return accelerator_sizes(_device_memory(jax.config.jax_default_device))  # type: ignore[attr-defined]


def accelerator_sizes(memory: int | None) -> DeviceSizes:
    """For a device that lets JAX have so many bytes. Two calls in flight take up to half."""
    cache = min(power_of_two_below((memory or _USUAL_MEMORY) // 32), _ACCELERATOR.cache)
    # Smaller devices are slower too, so their calls get less work.
    scaled = "cache", "core", "memory", "block", "call"
    less = _ACCELERATOR.cache // cache
    return _ACCELERATOR._replace(**{name: getattr(_ACCELERATOR, name) // less for name in scaled})


@functools.cache
def _device_memory(chosen: Any) -> int | None:
    """That of the chosen device, or of the smallest, since a study uses all."""
    named = chosen is None or isinstance(chosen, str)
    devices = jax.local_devices(backend=chosen) if named else [chosen]
    return min((device.memory_stats() or {}).get("bytes_limit", 0) for device in devices) or None


def platform() -> str:
    """``"cpu"``, ``"gpu"`` or ``"tpu"``, honouring ``jax.default_device``."""
    device = jax.config.jax_default_device or jax.default_backend()  # type: ignore[attr-defined]
    return device if isinstance(device, str) else device.platform


def to_fit(learner: Any, task: Task) -> Costs:
    """What one member's fit takes."""
    return learner.costs(task) if hasattr(learner, "costs") else covariance_costs(task)


def suits_collinear(learner: Any, task: Task) -> bool:
    """Whether collinear members gain from a shortcut, or may as well have the careful fit."""
    return to_fit(learner, task).shared > 0 and task.rows >= _ROWS_A_FEATURE * task.d


def members_a_tile(task: Task, costs: Costs) -> int:
    """How many members to fit at a time."""
    device = device_sizes()
    # Members that share work must not get fewer as the rows grow, or time would outgrow the rows.
    shared = max(device.memory, 8 * task.n * task.d)
    return max((shared if costs.shared else min(device.core, device.memory)) // costs.working, 1)


class Scoring(NamedTuple):
    """The memory that classifying takes."""

    a_row: int
    a_member: int
    """What a rule makes of one model, before it sees any row."""
    stored: int
    loops: bool
    costly: bool

    def prepares(self, n_members: int) -> bool:
        """Whether to make that of all models at once. What outgrows a model is slow to make."""
        device = device_sizes()
        limit = device.memory if self.a_member > self.stored else device.cache
        return n_members * self.a_member <= limit

    @property
    def rows_a_tile(self) -> int:
        return max(device_sizes().cache // self.a_row, 128)


def to_classify(d: int, K: int, stored: int, costs: QueryCosts | None, boundary: bool) -> Scoring:
    """For models of ``stored`` numbers, under a rule that may need their boundary."""
    costs = costs or QueryCosts(2 * K)
    a_row = 2 * d + device_sizes().members_a_step * costs.a_row
    a_member = stored + boundary * costs.boundary
    return Scoring(a_row, a_member, stored, boundary and costs.loops, boundary and costs.costly)
