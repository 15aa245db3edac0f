"""Fitting as estimators do it: NumPy in and out, padded to a few shapes, in blocks of members."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxbag.core.moments import table_memory
from jaxbag.core.protocols import HasShortcut, Learner, Model
from jaxbag.core.sample import Layout, Resample, Sample, origin_for
from jaxbag.core.status import Status
from jaxbag.ensemble import fit, padding, sizes
from jaxbag.ensemble.blas import one_thread_a_call
from jaxbag.ensemble.combine import Ensemble
from jaxbag.ensemble.dispatch import kernel, n_threads, on_device, run_all
from jaxbag.ensemble.resample import Scheme
from jaxbag.estimators import memory
from jaxbag.estimators.resampling import Resampler
from jaxbag.estimators.validation import TrainingSet


class Blocks(NamedTuple):
    """How one pass over members is cut up."""

    size: int
    threads: int


class Plan(NamedTuple):
    """The padded shapes of an ensemble's fit, and blocks that keep it within the budget."""

    n: int
    layout: Layout
    capacity: int
    quick: Blocks
    careful: Blocks


def plan_single(data: TrainingSet, budget: int) -> int:
    """The rows to pad the sample to, or a ``ValueError`` if its fit would pass the budget."""
    (n, d), K = data.X.shape, len(data.classes)
    rows = padding.padded_rows(n, d, K, wide=d > n, n_members=1)
    numbers = 2 * rows * d + sizes.to_fit(
        rows, d, K, sizes.careful(rows, d, Layout(rows, None)), True
    )
    job = f"Fitting {n:,} rows of {d:,} features in {K} classes"
    memory.spare(budget, memory.NUMBER * numbers, job, "Use fewer rows or features")
    return rows


def fit_single(learner: Learner, data: TrainingSet, budget: int) -> Ensemble:
    """One model of the whole training set."""
    weights = np.ones(len(data.X)) if data.weights is None else data.weights
    sample = _sample(data, weights, plan_single(data, budget))
    return Ensemble(
        learner, jax.device_get(_fit_whole(learner, sample)), sample.origin, data.bounds
    )


def plan_members(
    learner: Learner, data: TrainingSet, n_members: int, scheme: Scheme, oob: bool, budget: int
) -> Plan:
    """The plan, or a ``ValueError`` if even one member at a time would pass the budget."""
    d, K, m = data.X.shape[1], len(data.classes), scheme.m
    n, layout = padding.padded_problem(len(data.X), d, K, scheme)
    f, capacity = layout.features or d, padding.padded_members(n_members, d, K)
    # The sample and the models each exist on the host and on the device.
    held = 2 * (n * (d + 4) + capacity * sizes.to_store(d, K)) + oob * n * (d + capacity // 32)
    shares = isinstance(learner, HasShortcut) and not learner.copies_rows(n, d, K, layout)
    passes = [(layout, shares), (sizes.careful(n, d, layout), False)]
    shared = [table_memory(n, d, K) if shares else 0 for _, shares in passes]
    each = [sizes.to_fit(n, d, K, layout, not shares) + oob * n for layout, shares in passes]

    job = (
        f"Fitting {n_members:,} members to {m:,} of {len(data.X):,} rows, "
        f"with {d:,} features and {K} classes,"
    )
    least = max(map(sum, zip(shared, each, strict=True)))
    remedy = "Lower n_estimators, max_samples or max_features"
    room = (
        least + memory.spare(budget, memory.NUMBER * (held + least), job, remedy) // memory.NUMBER
    )

    blocks = []
    for (layout_of_pass, shares), common, own in zip(passes, shared, each, strict=True):
        threads = min(n_threads(), room // (common + own))
        most = (room // threads - common) // own
        if shares:
            most = min(most, sizes.members_a_tile(n, d, K, layout, copies_rows=False))
        distinct = layout_of_pass.distinct
        cost = padding.operations(distinct or min(n, layout.rows), f, K, distinct is not None)
        blocks.append(Blocks(padding.members_a_block(n_members, cost, shares, most), threads))
    return Plan(n, layout, capacity, *blocks)


def fit_members(
    learner: Learner, data: TrainingSet, resampler: Resampler, n_members: int, plan: Plan, oob: bool
) -> tuple[Ensemble, np.ndarray | None]:
    """A model for each member and, with ``oob``, a bit for each row that it drew."""
    sample = _sample(data, np.ones(len(data.X)), plan.n)
    origin = sample.origin
    if n_members > plan.quick.size:
        sample = on_device(sample)

    def fit_all(members: np.ndarray, blocks: Blocks, careful: bool, results: Any) -> Any:
        def fit_block(start: int) -> tuple[np.ndarray, Any]:
            some = members[start : start + blocks.size]
            block = np.resize(some, blocks.size)
            fitted = _fit_block(learner, sample, resampler.for_kernel(block), block, careful, oob)
            return some, jax.tree.map(np.asarray, fitted)

        for some, fitted in run_all(fit_block, range(0, len(members), blocks.size), blocks.threads):
            if results is None:
                results = jax.tree.map(
                    lambda leaf: np.zeros((plan.capacity, *leaf.shape[1:]), leaf.dtype), fitted
                )
            for whole, part in zip(*map(jax.tree.leaves, (results, fitted)), strict=True):
                whole[some] = part[: len(some)]
        return results

    with one_thread_a_call:
        models, in_bag = results = fit_all(np.arange(n_members), plan.quick, False, None)
        fit_all(np.flatnonzero(models.status == int(Status.UNSURE)), plan.careful, True, results)
    return Ensemble(learner, models, origin, data.bounds, n_members), in_bag


def _sample(data: TrainingSet, weights: np.ndarray, capacity: int) -> Sample:
    """The centred sample, with rows that weigh nothing appended."""
    (n, d), origin = data.X.shape, origin_for(data.X)
    arrays: Any = np.zeros((capacity, d)), np.zeros(capacity, np.int32), np.zeros(capacity)
    np.subtract(data.X, origin, out=arrays[0][:n])
    arrays[1][:n], arrays[2][:n] = data.y, weights
    return Sample(arrays[0], arrays[1], arrays[2], origin, len(data.classes))


_fit_whole = kernel()(fit.fit_whole)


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
