"""Fitting as estimators do it: NumPy in and out, padded to a few shapes, in blocks of members."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxbag.core.protocols import HasShortcut, Learner, Model
from jaxbag.core.sample import Layout, Resample, Sample, origin_for
from jaxbag.core.status import Status
from jaxbag.ensemble import fit, padding, sizes
from jaxbag.ensemble.blas import one_thread_a_call
from jaxbag.ensemble.combine import Ensemble
from jaxbag.ensemble.dispatch import aligned_zeros, kernel, n_threads, on_device, run_all
from jaxbag.ensemble.resample import Scheme
from jaxbag.estimators import memory
from jaxbag.estimators.resampling import Resampler
from jaxbag.estimators.validation import TrainingSet

_ROWS_A_FEATURE = 8
"""With fewer rows than this, collinear members may as well have the careful fit."""


class Pass(NamedTuple):
    """One way to fit members, and how many at a time. The next takes those left ``UNSURE``."""

    layout: Layout
    careful: bool
    block: int
    threads: int


class Plan(NamedTuple):
    """The padded shapes of an ensemble's fit, and passes that keep it within the budget."""

    n: int
    capacity: int
    passes: list[Pass]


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
    d, K = data.X.shape[1], len(data.classes)
    n, layout = padding.padded_problem(len(data.X), d, K, scheme)
    capacity = padding.padded_members(n_members, d, K)
    shared = learner.shared_memory(n, d, K, layout) if isinstance(learner, HasShortcut) else 0
    ways = [(layout, False, shared), (sizes.careful(n, d, layout), True, 0)]
    if shared and min(n, layout.rows) >= _ROWS_A_FEATURE * d:
        ways.insert(1, (replace(layout, collinear=True), False, shared))
    needs = [_Needs.of(n, d, K, layout, shared, oob) for layout, _, shared in ways]

    # The sample and the models each exist on the host and on the device.
    held = 2 * (n * (d + 4) + capacity * sizes.to_store(d, K)) + oob * n * (d + capacity // 32)
    least = max(need.for_block(1) for need in needs)
    job = (
        f"Fitting {n_members:,} members to {scheme.m:,} of {len(data.X):,} rows, "
        f"with {d:,} features and {K} classes,"
    )
    remedy = "Lower n_estimators, max_samples or max_features"
    room = (
        least + memory.spare(budget, memory.NUMBER * (held + least), job, remedy) // memory.NUMBER
    )

    passes = []
    for (layout, careful, shared), need in zip(ways, needs, strict=True):
        threads = min(n_threads(), room // need.for_block(1))
        most = need.largest_block(room // threads)
        rows, wide = layout.distinct or min(n, layout.rows), layout.distinct is not None
        cost = padding.operations(rows, layout.features or d, K, wide)
        block = padding.members_a_block(n_members, cost, shared > 0, most, threads)
        passes.append(Pass(layout, careful, block, threads))
    return Plan(n, capacity, passes)


def fit_members(
    learner: Learner, data: TrainingSet, resampler: Resampler, n_members: int, plan: Plan, oob: bool
) -> tuple[Ensemble, np.ndarray | None]:
    """A model for each member and, with ``oob``, a bit for each row that it drew."""
    sample = _sample(data, np.ones(len(data.X)), plan.n)
    origin, sample = sample.origin, on_device(sample)

    def fit_block(way: Pass, some: np.ndarray) -> tuple[np.ndarray, Any]:
        block = np.resize(some, way.block)
        drawer = resampler.for_kernel(block, way.layout)
        fitted = _fit_block(learner, sample, drawer, block, way.careful, oob)
        return some, jax.tree.map(lambda leaf: np.asarray(leaf)[: len(some)], fitted)

    def empty(leaf: np.ndarray) -> np.ndarray:
        return np.zeros((plan.capacity, *leaf.shape[1:]), leaf.dtype)

    members, results = np.arange(n_members), None
    with one_thread_a_call:
        for way in plan.passes:
            blocks = [members[i : i + way.block] for i in range(0, len(members), way.block)]
            for some, fitted in run_all(partial(fit_block, way), blocks, way.threads):
                models, in_bag = results = results or jax.tree.map(empty, fitted)
                for whole, part in zip(*map(jax.tree.leaves, (results, fitted)), strict=True):
                    whole[some] = part
            members = np.flatnonzero(models.status == int(Status.UNSURE))
    return Ensemble(learner, models, origin, data.bounds, n_members), in_bag


class _Needs(NamedTuple):
    """The working memory of one call, in numbers."""

    shared: int
    a_member: int
    """What each member of the block holds throughout: its resample and its results."""
    a_fit: int
    tile: int
    """How many members of the block are being fitted at any moment."""

    @classmethod
    def of(cls, n: int, d: int, K: int, layout: Layout, shared: int, oob: bool) -> Self:
        return cls(
            shared,
            layout.rows + 2 * sizes.to_store(d, K) + oob * n,
            sizes.to_fit(n, d, K, layout, not shared),
            sizes.members_a_tile(n, d, K, layout, not shared),
        )

    def for_block(self, size: int) -> int:
        return self.shared + size * self.a_member + min(size, self.tile) * self.a_fit

    def largest_block(self, room: int) -> int:
        if self.shared or self.for_block(self.tile) > room:
            return min((room - self.shared) // (self.a_member + self.a_fit), self.tile)
        outside_fits = min(room - self.tile * self.a_fit, sizes.device_sizes().memory)
        return max(outside_fits // self.a_member, 1)


def _sample(data: TrainingSet, weights: np.ndarray, capacity: int) -> Sample:
    """The centred sample, with rows that weigh nothing appended."""
    (n, d), origin = data.X.shape, origin_for(data.X)
    arrays: Any = aligned_zeros(capacity, d), np.zeros(capacity, np.int32), np.zeros(capacity)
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
