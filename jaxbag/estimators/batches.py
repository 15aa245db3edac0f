"""Applying an ensemble to any number of rows: NumPy in and out, through a few batch sizes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxbag.core.checks import LARGEST_VALUE
from jaxbag.core.protocols import Rule
from jaxbag.core.tiles import even_tiles, round_up
from jaxbag.ensemble import sizes
from jaxbag.ensemble.combine import Ensemble
from jaxbag.ensemble.dispatch import on_device
from jaxbag.ensemble.threads import entered, n_threads, run_all
from jaxbag.estimators import memory

_BATCHES = (16, 128, 1024, 4096, 65536)
_LARGE_BATCH, _LIGHT_ROW = 1024, 2**14
_HOST_TILE, _NEAR_ORIGIN = 2**18, 64


class Rows(NamedTuple):
    """Checked rows to classify, of any real type, and the memory to do it in."""

    X: np.ndarray
    budget: int
    copied: int = 0
    """The bytes of the budget that X itself took."""


def on_rows(
    function: Callable[..., Any],
    ensemble: Ensemble,
    queries: Rows,
    result_bytes: int,
    rule: Rule | None = None,
    bits: np.ndarray | None = None,
) -> Any:
    """A kernel ``function(ensemble, X)``, whose result takes ``result_bytes`` for each row.

    ``bits`` has a packed column for each row, and is passed on as a third argument.
    """
    X = queries.X
    size, threads = _batches(ensemble, rule, queries, result_bytes, bits is not None)
    if len(X) > size:
        ensemble = on_device(ensemble)
    stride = size
    if len(X) > size and ensemble.scoring(rule).costly:
        # Screening skips the padding, so equal shares make the threads finish together.
        stride = round_up(even_tiles(len(X), size * threads)[1], 8 * threads) // threads

    def on_batch(start: int) -> tuple[slice, Any]:
        rows = X[start : start + stride]
        # Outside any domain, padding needs no distances.
        arguments = [_filled(rows.astype(float, copy=False), (size, X.shape[1]), LARGEST_VALUE)]
        if bits is not None:
            columns = bits[:, start // 8 : (start + stride) // 8]
            arguments.append(_filled(columns, (len(bits), size // 8), 0))
        batch = function(ensemble, *arguments)
        where = slice(start, start + stride)
        return where, jax.tree.map(lambda a: np.asarray(a)[: len(rows)], batch)

    results = None
    for where, batch in run_all(on_batch, range(0, len(X), stride), threads):
        results = entered(results, len(X), where, batch)
    return results


def in_numpy(
    function: Callable[[np.ndarray], Any], rows: Rows, width: int, dtype: Any = float
) -> Any:
    """A NumPy ``function`` that gives ``width`` numbers for each row, a tile at a time."""
    X = rows.X
    (n, d), size = X.shape, max(_HOST_TILE // (X.shape[1] + width), 1)
    needed = memory.NUMBER * (n * width + min(n, size) * (d + 2 * width))
    memory.spare(rows.budget, rows.copied + needed, f"Scoring {n:,} rows", memory.FEWER_ROWS)
    result = np.empty((n, width), dtype)
    for start in range(0, n, size):
        result[start : start + size] = function(X[start : start + size])
    return result


def linear_map(rows: Rows, origin: Any, coef: np.ndarray, at_origin: np.ndarray) -> np.ndarray:
    """``(X - origin) @ coef.T + at_origin``."""
    # Taking the origin from each row costs more than the product, and matters only if it is far.
    near = (np.abs(coef) @ np.abs(origin)).max(initial=0) < _NEAR_ORIGIN
    at_origin = at_origin - coef @ origin if near else at_origin
    return in_numpy(lambda X: (X if near else X - origin) @ coef.T + at_origin, rows, len(coef))


def _batches(
    ensemble: Ensemble, rule: Rule | None, queries: Rows, result_bytes: int, one_tile: bool
) -> tuple[int, int]:
    """The rows in a batch, and how many batches may be under way at once."""
    d, n_models, device = len(ensemble.origin), len(ensemble.models.counts), sizes.device_sizes()
    scoring = ensemble.scoring(rule)
    model_bytes = memory.NUMBER * scoring.stored
    # Unless all members are prepared at once, a few steps' worth are.
    prepared = 2 * n_models if scoring.prepares(n_models) else min(2 * n_models, 40)
    a_call = memory.NUMBER * prepared * scoring.a_member
    a_row = memory.NUMBER * 2 * scoring.a_row + 6 * result_bytes
    least = a_call + _BATCHES[0] * a_row
    n = len(queries.X)
    held = queries.copied + n_models * model_bytes + n * result_bytes
    job = f"Classifying {n:,} rows"
    remedy = "Lower n_estimators" if scoring.a_member < 2 * scoring.stored else "Use another rule"
    remedy = remedy if a_call > held - n_models * model_bytes else memory.FEWER_ROWS
    room = least + memory.spare(queries.budget, held + least, job, remedy)

    threads = min(n_threads(), room // least)
    largest = min(
        (room // threads - a_call) // a_row,
        device.rows,
        max(device.cache // (2 * d), _BATCHES[1]),  # a batch is copied, and best stays in the cache
        device.memory * memory.NUMBER // (memory.NUMBER * d + result_bytes),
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


def _filled(array: np.ndarray, shape: tuple[int, int], value: float) -> np.ndarray:
    if array.shape == shape:
        return array
    filled = np.full(shape, value, array.dtype)
    filled[: array.shape[0], : array.shape[1]] = array
    return filled
