"""The engine as estimators call it: NumPy in and out, in blocks of members or of rows."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxbag.core.domain import Box, bounding_box
from jaxbag.core.protocols import Learner, Model
from jaxbag.core.sample import Sample, centred
from jaxbag.core.tiles import even_tiles
from jaxbag.ensemble import fit, resample
from jaxbag.ensemble.combine import Ensemble
from jaxbag.ensemble.dispatch import engine_settings, in_threads, kernel, n_threads
from jaxbag.ensemble.sizes import device_sizes
from jaxbag.estimators.validation import TrainingSet

_SMALLEST_BATCH, _BATCH_GROWTH, _LARGE_BATCH = 16, 8, 1024
"""Rows to classify go in batches of 16, 128, 1024 …, so that few sizes are compiled."""
_WORTH_THREADS = 10**7
"""Above so many operations in factorisations, which use one core, members are shared out."""

draw = kernel("m")(resample.draw)
_attempt = kernel()(fit.attempt)
_refit_unsure = kernel()(fit.refit_unsure)
_fit_whole = kernel()(fit.fit_whole)


@kernel("n_classes")
def _prepare(X: Any, y: Any, n_classes: int) -> tuple[Sample, Box]:
    return centred(X, y, n_classes), bounding_box(X)


def fit_single(learner: Learner, data: TrainingSet) -> Ensemble:
    """One model of the whole training set."""
    sample, bounds = _prepare(data.X, data.y, n_classes=len(data.classes))
    return jax.device_get(Ensemble(learner, _fit_whole(learner, sample), sample.origin, bounds))


def fit_members(
    learner: Learner,
    data: TrainingSet,
    resamples: Callable[[np.ndarray], Any],
    n_members: int,
    m: int,
) -> Ensemble:
    """A model for each member. ``resamples`` gives the m rows of each of some members."""
    sample, bounds = _prepare(data.X, data.y, n_classes=len(data.classes))
    d = data.X.shape[1]
    threads = n_threads() if n_members * d * min(d, m) ** 2 > _WORTH_THREADS else 1
    _, size = even_tiles(n_members, min(device_sizes().memory // m, -(-n_members // threads)))

    def fit_block(start: int) -> Model:
        indices = resamples(np.minimum(start + np.arange(size), n_members - 1))
        models = jax.device_get(_attempt(learner, sample, indices, m))
        if fit.any_unsure(models):
            models = jax.device_get(_refit_unsure(learner, sample, indices, m, models))
        return models

    models = _in_blocks(fit_block, n_members, size)
    return jax.device_get(Ensemble(learner, models, sample.origin, bounds))


def on_rows(function: Callable[[Any, Any], Any], ensemble: Ensemble, X: np.ndarray) -> np.ndarray:
    """A kernel ``function(ensemble, X)`` for any number of rows, through a few batch sizes."""
    size, largest = _SMALLEST_BATCH, min(device_sizes().rows, device_sizes().memory // X.shape[1])
    while size < len(X) and size * _BATCH_GROWTH <= largest:
        # Padding a large batch to over twice its rows costs more than a few further calls.
        if size >= _LARGE_BATCH and size * _BATCH_GROWTH > 2 * len(X):
            break
        size *= _BATCH_GROWTH
    if len(X) > size:
        with engine_settings():
            ensemble = jax.device_put(ensemble)

    def on_block(start: int) -> np.ndarray:
        rows = X[start : start + size]
        if len(rows) < size:
            rows = np.concatenate([rows, np.zeros((size - len(rows), X.shape[1]))])
        return np.asarray(function(ensemble, rows))

    return _in_blocks(on_block, len(X), size)


def _in_blocks(function: Callable[[int], Any], length: int, size: int) -> Any:
    starts = range(0, length, size)
    blocks = in_threads(function, starts) if len(starts) > 1 else [function(0)]
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:length], *blocks)
