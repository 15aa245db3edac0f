"""How much to take on at a time. Sizes count float64 numbers and depend on shapes alone."""

from typing import NamedTuple

import jax

from jaxbag.core.classes import FEW_CLASSES
from jaxbag.core.moments import DENSE_CLASSES
from jaxbag.core.sample import Layout


class DeviceSizes(NamedTuple):
    cache: int
    """The working set that runs fastest: a CPU wants it in cache, and a GPU wants to be filled."""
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
    memory=2**24,
    block=2**27,
    call=2**26,
    repetitions=2**11,
    rows=2**13,
    members_a_step=10,
)
_ACCELERATOR = DeviceSizes(
    cache=2**30,
    memory=2**28,
    block=2**33,
    call=2**36,
    repetitions=2**16,
    rows=2**16,
    members_a_step=10,
)


def device_sizes() -> DeviceSizes:
    """The sizes for the device that JAX computes on by default."""
    return _CPU if platform() == "cpu" else _ACCELERATOR


def platform() -> str:
    """``"cpu"``, ``"gpu"`` or ``"tpu"``, honouring ``jax.default_device``."""
    device = jax.config.jax_default_device or jax.default_backend()  # type: ignore[attr-defined]
    return device if isinstance(device, str) else device.platform


def layout_for(n: int, d: int, K: int, m: int, f: int | None, bootstrap: bool = True) -> Layout:
    """The layout of resamples of exactly m of n rows, and f of d features."""
    distinct = n * (1 - (1 - 1 / n) ** m) if bootstrap else m
    classes = K * (1 - (1 - 1 / K) ** m)
    # With very many classes the rank is low too, but the features still give the smaller matrix.
    return Layout(m, f, wide=distinct - classes < (f or d) and min(n, m) <= 2 * (f or d) + 4)


def to_store(d: int, K: int) -> int:
    """The size of one member's model."""
    return K * (2 * d + K + 2) + d + 3


def to_fit(n: int, d: int, K: int, layout: Layout, copies_rows: bool) -> int:
    """The working memory of one member's fit."""
    m, f = layout.rows, layout.features or d
    side = min(n, m) if layout.wide else f
    rows = m * (3 * f + 2 * min(K, DENSE_CLASSES) + 6) if copies_rows else n + m
    return rows + 5 * side**2 + K * (4 * K + f * (8 + min(K, FEW_CLASSES))) + to_store(d, K)


def members_a_tile(n: int, d: int, K: int, layout: Layout, copies_rows: bool) -> int:
    """How many members to fit at a time."""
    device = device_sizes()
    # Members that share work must not get fewer as the rows grow, or time would outgrow the rows.
    room = min(device.cache, device.memory) if copies_rows else max(device.memory, 8 * n * d)
    return max(room // to_fit(n, d, K, layout, copies_rows), 1)


def to_combine(d: int, n_classes: int) -> int:
    """The working memory of classifying one row."""
    return 3 * d + 3 * device_sizes().members_a_step * n_classes


def rows_a_tile(d: int, n_classes: int) -> int:
    """How many rows to classify at a time."""
    return max(device_sizes().cache // to_combine(d, n_classes), 128)
