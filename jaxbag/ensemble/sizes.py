"""How much to take on at a time. Sizes count float64 numbers and depend on shapes alone."""

import math
from dataclasses import replace
from typing import NamedTuple

import jax

from jaxbag.core import residuals
from jaxbag.core.classes import FEW_CLASSES
from jaxbag.core.sample import Layout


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
    block=2**27,
    call=2**26,
    repetitions=2**11,
    rows=2**13,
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


def device_sizes() -> DeviceSizes:
    """The sizes for the device that JAX computes on by default."""
    return _CPU if platform() == "cpu" else _ACCELERATOR


def platform() -> str:
    """``"cpu"``, ``"gpu"`` or ``"tpu"``, honouring ``jax.default_device``."""
    device = jax.config.jax_default_device or jax.default_backend()  # type: ignore[attr-defined]
    return device if isinstance(device, str) else device.platform


def layout_for(n: int, d: int, K: int, m: int, f: int | None, bootstrap: bool = True) -> Layout:
    """The layout of resamples of exactly m of n rows, and f of d features."""
    distinct = _distinct_rows(n, m)[0] if bootstrap else m
    classes = _distinct_rows(K, m)[0]
    # With very many classes the rank is low too, but the features still give the smaller matrix.
    wide = distinct - classes < (f or d) and min(n, m) <= 2 * (f or d) + 4
    return Layout(m, f, rows_when_merged(n, m, bootstrap) if wide else None)


def careful(n: int, d: int, layout: Layout) -> Layout:
    """The layout as a learner's own ``fit`` sees it, which has room for any resample."""
    rows = min(n, layout.rows)
    return replace(layout, distinct=rows if (layout.features or d) > rows else None)


def rows_when_merged(n: int, m: int, bootstrap: bool) -> int:
    """Room for the distinct rows of all but about one resample in 100,000."""
    mean, deviation = _distinct_rows(n, m)
    return min(n, m, math.ceil(mean + 4.3 * deviation) if bootstrap else m)


def _distinct_rows(n: int, m: int) -> tuple[float, float]:
    """The mean and, roughly, the standard deviation of how many of n rows m draws reach."""
    missed = (1 - 1 / n) ** m
    return n * (1 - missed), math.sqrt(max(n * missed * (1 - (1 + m / n) * missed), 0) + 0.25)


def to_store(d: int, K: int) -> int:
    """The size of one member's model."""
    return K * (2 * d + K + 2) + d + 3


def to_fit(n: int, d: int, K: int, layout: Layout, copies_rows: bool) -> int:
    """The working memory of one member's fit."""
    m, f = layout.rows, layout.features or d
    side, held = layout.distinct or f, layout.distinct or min(n, m)
    at_once = held if layout.wide else min(held, residuals.rows_a_tile(f))
    rows = held * (f + 6) + at_once * (4 * f + 2 * min(K, residuals.DENSE_CLASSES)) + 2 * m
    if not copies_rows:
        rows, side = n + m, min(n, f) if layout.wide else f
    return rows + 5 * side**2 + K * (4 * K + f * (8 + min(K, FEW_CLASSES))) + to_store(d, K)


def members_a_tile(n: int, d: int, K: int, layout: Layout, copies_rows: bool) -> int:
    """How many members to fit at a time."""
    device = device_sizes()
    # Members that share work must not get fewer as the rows grow, or time would outgrow the rows.
    room = min(device.core, device.memory) if copies_rows else max(device.memory, 8 * n * d)
    return max(room // to_fit(n, d, K, layout, copies_rows), 1)


def to_combine(d: int, n_classes: int) -> int:
    """The working memory of classifying one row."""
    return 2 * d + 2 * device_sizes().members_a_step * n_classes


def rows_a_tile(d: int, n_classes: int) -> int:
    """How many rows to classify at a time."""
    return max(device_sizes().cache // to_combine(d, n_classes), 128)
