"""How much to take on at a time. Sizes count float64 numbers and depend on shapes alone."""

from typing import NamedTuple

import jax

from jaxbag.core.classes import FEW_CLASSES


class DeviceSizes(NamedTuple):
    cache: int
    """The working set that runs fastest: a CPU wants it in cache, and a GPU wants to be filled."""
    memory: int
    """The working set not to exceed."""
    block: int
    """Roughly the numbers to touch in one call, which cannot be interrupted."""
    repetitions: int
    """The most repetitions in one call. A shorter study pays for as many."""
    rows: int
    """The most rows to classify in one call."""
    members_a_step: int
    """How many members' terms one pass over the rows adds up."""


_CPU = DeviceSizes(
    cache=2**21, memory=2**24, block=2**27, repetitions=2**11, rows=2**13, members_a_step=10
)
_ACCELERATOR = DeviceSizes(
    cache=2**30, memory=2**28, block=2**33, repetitions=2**16, rows=2**16, members_a_step=10
)


def device_sizes() -> DeviceSizes:
    """The sizes for the device that JAX computes on by default."""
    return _CPU if platform() == "cpu" else _ACCELERATOR


def platform() -> str:
    """``"cpu"``, ``"gpu"`` or ``"tpu"``, honouring ``jax.default_device``."""
    device = jax.config.jax_default_device or jax.default_backend()  # type: ignore[attr-defined]
    return device if isinstance(device, str) else device.platform


def to_fit(n: int, d: int, K: int, m: int, copies_rows: bool) -> int:
    """The working memory of one member's fit to m rows."""
    rows = m * (d + K) if copies_rows else (n + m) // 2
    return rows + 2 * d * min(d, m) + K * (K + d * min(K, FEW_CLASSES))


def to_combine(d: int, n_classes: int) -> int:
    """The working memory of classifying one row."""
    return 2 * d + 2 * device_sizes().members_a_step * n_classes


def rows_a_tile(d: int, n_classes: int) -> int:
    """How many rows to classify at a time."""
    return max(device_sizes().cache // to_combine(d, n_classes), 256)
