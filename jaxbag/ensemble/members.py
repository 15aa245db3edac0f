"""Fitting from the host: NumPy in and out, padded to a few shapes, in blocks on all cores."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxbag.core.protocols import Learner, Mode, Model, Task
from jaxbag.core.sample import Resample, Sample, has_inner_values, sample_for
from jaxbag.ensemble.combine import Ensemble
from jaxbag.ensemble.fit import Resampling, fit_members, fit_single
from jaxbag.ensemble.refit import modes_for, needs_refit
from jaxbag.ensemble.resample import Draws, Scheme
from jaxbag.runtime.compilation import aligned_empty, kernel, on_device
from jaxbag.runtime.device import Device
from jaxbag.runtime.plan.fitting import Pass, Plan, Request, padded_task, plan_members, plan_single
from jaxbag.runtime.threads import one_thread_a_call, run_all, with_block


def plan_bag(request: Request, scheme: Scheme) -> Plan:
    """The plan of ``fit_bag``, or a ``ValueError`` if it would pass the budget."""
    learner, data, *_ = request
    task = Task(len(data.X), data.X.shape[1], len(data.classes), scheme.layout)
    task = padded_task(learner, task, scheme.bootstrap)
    return plan_members(request, task, modes_for(learner, task))


def fit_bag(request: Request, draws: Draws) -> tuple[Ensemble, np.ndarray | None]:
    """A model for each member and, if it is wanted, a bit for each row that the member drew."""
    (learner, _, _, device, n_members, oob), plan = request, plan_bag(request, draws.scheme)
    sample = _sample(request, None, plan.task.n)
    origin, sample, draws = sample.origin, on_device(sample), draws.padded(plan.task)

    def fit_block(one_pass: Pass, some: np.ndarray) -> tuple[np.ndarray, Any]:
        block = np.resize(some, one_pass.block)
        fitted = _fit_block(
            learner, sample, draws.of_members(block), block, one_pass.mode, oob, device
        )
        return some, jax.tree.map(lambda leaf: np.asarray(leaf)[: len(some)], fitted)

    members = np.arange(n_members)
    results: Any = None
    with one_thread_a_call():
        for one_pass in plan.passes:
            blocks = [
                members[i : i + one_pass.block] for i in range(0, len(members), one_pass.block)
            ]
            for some, fitted in run_all(partial(fit_block, one_pass), blocks, one_pass.threads):
                results = with_block(results, plan.capacity, some, fitted)
            models, in_bag = results
            members = np.flatnonzero(needs_refit(models))
    ensemble = _ensemble(request, models, origin)
    return ensemble._replace(size=n_members, precision=draws.scheme.layout.precision), in_bag


def fit_alone(request: Request) -> tuple[Ensemble, Sample]:
    """One model of the whole training set, and the weighted sample that it saw."""
    learner, sample = request.learner, _sample(request, request.data.weights, plan_single(request))
    for mode in modes_for(learner, Task.whole(len(sample.X), len(sample.origin), sample.n_classes)):
        models = jax.tree.map(np.asarray, _fit_single(learner, sample, mode))
        if not needs_refit(models)[0]:
            break
    return _ensemble(request, models, sample.origin), sample


def drawn_again(draws: Draws, part: str, n_members: int, device: Device) -> np.ndarray:
    """The ``"rows"`` or ``"features"`` of the first members, a line for each."""
    layout, length = (
        draws.scheme.layout,
        draws.scheme.m if part == "rows" else draws.scheme.n_features,
    )
    block = min(max(device.cache // (layout.rows + (layout.features or 0)), 1), 256)
    drawn = np.empty((n_members, length), np.int32)
    for start in range(0, n_members, block):
        numbers = np.asarray(_draw(draws._replace(given=None), start + np.arange(block), part))
        drawn[start : start + block] = numbers[: n_members - start]
    return drawn


def _sample(request: Request, weights: Any, rows: int) -> Sample:
    learner, data, *_ = request
    weights = np.ones(len(data.X)) if weights is None else weights
    room = aligned_empty(rows, data.X.shape[1])
    return sample_for(learner, data.X, data.y, len(data.classes), weights, room)


def _ensemble(request: Request, models: Model, origin: Any) -> Ensemble:
    learner, data, _, device, *_ = request
    has_edge = has_inner_values(data.X, data.bounds)
    return Ensemble(learner, models, origin, data.bounds, has_edge, device)


_fit_single = kernel("mode")(fit_single)


@kernel("mode", "oob")
def _fit_block(
    learner: Learner,
    sample: Sample,
    draws: Draws,
    members: Any,
    mode: Mode,
    oob: bool,
    device: Device,
) -> tuple[Model, Any]:
    def in_bag(rows: Array) -> Array:
        return jnp.packbits(Resample(rows, resamples.size).counts(len(sample.X)) > 0)

    resamples = draws.resamples(members)
    models = fit_members(learner, sample, Resampling(resamples, draws.scheme.layout, device), mode)
    return models, jax.vmap(in_bag)(resamples.rows) if oob else None


@kernel("part")
def _draw(draws: Draws, members: Any, part: str) -> Any:
    return getattr(draws.resamples(members), part)
