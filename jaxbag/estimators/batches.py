"""Applying an ensemble to any number of rows: NumPy in and out, through a few batch sizes."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxbag.ensemble import sizes
from jaxbag.ensemble.combine import Ensemble
from jaxbag.ensemble.dispatch import n_threads, on_device, run_all
from jaxbag.estimators import memory

_BATCHES = (16, 128, 1024, 8192, 65536)
_LARGE_BATCH = 1024
_LINEAR_TILE = 2**18
_FEWER_ROWS = "Pass fewer rows at a time"


def on_rows(
    function: Callable[..., Any],
    ensemble: Ensemble,
    X: np.ndarray,
    budget: int,
    result_bytes: int,
    bits: np.ndarray | None = None,
) -> Any:
    """A kernel ``function(ensemble, X)``, whose result takes ``result_bytes`` for each row.

    ``bits`` has a packed column for each row, and is passed on as a third argument.
    """
    size, threads = _batches(ensemble, len(X), budget, result_bytes, bits is not None)
    if len(X) > size:
        ensemble = on_device(ensemble)

    def on_batch(start: int) -> tuple[int, Any]:
        arguments = [_filled(X[start : start + size], (size, X.shape[1]))]
        if bits is not None:
            columns = bits[:, start // 8 : (start + size) // 8]
            arguments.append(_filled(columns, (len(bits), size // 8)))
        return start, jax.tree.map(np.asarray, function(ensemble, *arguments))

    results = None
    for start, batch in run_all(on_batch, range(0, len(X), size), threads):
        if results is None:
            results = jax.tree.map(lambda a: np.empty((len(X), *a.shape[1:]), a.dtype), batch)
        for whole, part in zip(*map(jax.tree.leaves, (results, batch)), strict=True):
            whole[start : start + size] = part[: len(X) - start]
    return results


def linear_map(
    X: np.ndarray, origin: Any, coef: np.ndarray, at_origin: np.ndarray, budget: int
) -> np.ndarray:
    """``(X - origin) @ coef.T + at_origin``, without a second copy of X."""
    (n, d), width = X.shape, len(coef)
    size = max(_LINEAR_TILE // (d + width), 1)
    needed = memory.NUMBER * (n * width + min(n, size) * (d + 2 * width))
    memory.spare(budget, needed, f"Scoring {n:,} rows", _FEWER_ROWS)
    result = np.empty((n, width))
    for start in range(0, n, size):
        result[start : start + size] = (X[start : start + size] - origin) @ coef.T + at_origin
    return result


def _batches(
    ensemble: Ensemble, n: int, budget: int, result_bytes: int, one_tile: bool
) -> tuple[int, int]:
    """The rows in a batch, and how many batches may be under way at once."""
    d, (n_models, K), device = (
        len(ensemble.origin),
        ensemble.models.counts.shape,
        sizes.device_sizes(),
    )
    model_bytes = memory.NUMBER * sizes.to_store(d, K)
    a_call = min(2 * n_models * model_bytes, memory.NUMBER * device.cache + 40 * model_bytes)
    a_row = memory.NUMBER * 2 * sizes.to_combine(d, K) + 6 * result_bytes
    least = a_call + _BATCHES[0] * a_row
    held = n_models * model_bytes + n * result_bytes
    job = f"Classifying {n:,} rows"
    room = least + memory.spare(budget, held + least, job, _FEWER_ROWS)

    threads = min(n_threads(), room // least)
    largest = min(
        (room // threads - a_call) // a_row,
        device.rows,
        device.memory * memory.NUMBER // (memory.NUMBER * d + result_bytes),
        ensemble.rows_a_tile() if one_tile else device.rows,
    )
    size = _BATCHES[0]
    for larger in _BATCHES[1:]:
        # Padding a large batch to over twice its rows costs more than a few further calls.
        if size >= n or larger > largest or (size >= _LARGE_BATCH and larger > 2 * n):
            break
        size = larger
    return size, threads


def _filled(array: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    if array.shape == shape:
        return array
    filled = np.zeros(shape, array.dtype)
    filled[: array.shape[0], : array.shape[1]] = array
    return filled
