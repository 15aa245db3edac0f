"""Fitting as estimators do it: NumPy in and out, padded to a few shapes, in blocks of members."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxbag.core.domain import has_inner_values
from jaxbag.core.protocols import Learner, Model
from jaxbag.core.sample import Resample, Sample, origin_for, sorts_values
from jaxbag.core.status import Status
from jaxbag.ensemble import fit
from jaxbag.ensemble.blas import one_thread_a_call
from jaxbag.ensemble.combine import Ensemble
from jaxbag.ensemble.dispatch import aligned_empty, kernel, on_device
from jaxbag.ensemble.threads import entered, run_all
from jaxbag.estimators.planning import Pass, Plan, plan_single
from jaxbag.estimators.resampling import Resampler
from jaxbag.estimators.validation import TrainingSet

_LIGHT_ROW = 1e-6
"""A row with less than this share of the largest weight may lie anywhere."""


def fit_single(learner: Learner, data: TrainingSet, budget: int) -> tuple[Ensemble, Sample]:
    """One model of the whole training set, and the weighted sample that it saw."""
    weights = np.ones(len(data.X)) if data.weights is None else data.weights
    sample = _sample(learner, data, weights, plan_single(learner, data, budget))
    for careful in False, True:
        models = jax.tree.map(np.asarray, _fit_whole(learner, sample, careful))
        if models.status[0] != Status.UNSURE:
            break
    return _ensemble(learner, models, sample.origin, data), sample


def fit_members(
    learner: Learner, data: TrainingSet, resampler: Resampler, n_members: int, plan: Plan, oob: bool
) -> tuple[Ensemble, np.ndarray | None]:
    """A model for each member and, with ``oob``, a bit for each row that it drew."""
    sample = _sample(learner, data, np.ones(len(data.X)), plan.n)
    origin, sample = sample.origin, on_device(sample)

    def fit_block(way: Pass, some: np.ndarray) -> tuple[np.ndarray, Any]:
        block = np.resize(some, way.block)
        drawer = resampler.for_kernel(block, way.layout)
        fitted = _fit_block(learner, sample, drawer, block, way.careful, oob, brief=way.brief)
        return some, jax.tree.map(lambda leaf: np.asarray(leaf)[: len(some)], fitted)

    members = np.arange(n_members)
    results: Any = None
    with one_thread_a_call():
        for way in plan.passes:
            blocks = [members[i : i + way.block] for i in range(0, len(members), way.block)]
            for some, fitted in run_all(partial(fit_block, way), blocks, way.threads):
                results = entered(results, plan.capacity, some, fitted)
            models, in_bag = results
            members = np.flatnonzero(models.status == int(Status.UNSURE))
    precision = resampler.scheme.layout.precision
    ensemble = _ensemble(learner, models, origin, data)
    return ensemble._replace(size=n_members, precision=precision), in_bag


def _ensemble(learner: Learner, models: Model, origin: Any, data: TrainingSet) -> Ensemble:
    return Ensemble(learner, models, origin, data.bounds, has_inner_values(data.X, data.bounds))


def _sample(learner: Learner, data: TrainingSet, weights: np.ndarray, capacity: int) -> Sample:
    """``sample_for`` in NumPy, with rows that weigh nothing appended."""
    n, d = data.X.shape
    order: Any = None
    origin: Any
    if sorts_values(learner):
        origin, order = np.zeros(d), np.tile(np.arange(capacity, dtype=np.int32), (d, 1))
        for j in range(d):
            order[j, :n] = data.X[:, j].argsort()
    else:
        origin = origin_for(data.X, np.flatnonzero(weights >= weights.max() * _LIGHT_ROW))
    arrays: Any = aligned_empty(capacity, d), np.zeros(capacity, np.int32), np.zeros(capacity)
    np.subtract(data.X, origin, out=arrays[0][:n])
    arrays[0][n:] = 0
    arrays[1][:n], arrays[2][:n] = data.y, weights
    return Sample(arrays[0], arrays[1], arrays[2], origin, len(data.classes), order)


_fit_whole = kernel("careful")(fit.fit_whole)


@kernel("careful", "oob")
def _fit_block(
    learner: Learner, sample: Sample, resampler: Resampler, members: Any, careful: bool, oob: bool
) -> tuple[Model, Any]:
    def in_bag(rows: jax.Array) -> jax.Array:
        return jnp.packbits(Resample(rows, resamples.size).counts(len(sample.X)) > 0)

    resamples = resampler.draw(members)
    fit_all = fit.fit_carefully if careful else fit.attempt
    models = fit_all(learner, sample, resamples, resampler.scheme.layout)
    return models, jax.vmap(in_bag)(resamples.rows) if oob else None
