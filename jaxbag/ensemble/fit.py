"""Bagging's first step: fit one member to each of B resamples, all at once."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array

from jaxbag.core.protocols import Mode, Model, Task
from jaxbag.core.sample import Layout, Resample, Sample
from jaxbag.numerics.tiles import tiled
from jaxbag.runtime.device import Device
from jaxbag.runtime.plan.fitting import members_a_tile


class Resampling(NamedTuple):
    """The resamples of a sample, and where they are to be fitted."""

    resamples: Resample
    layout: Layout
    device: Device


def fit_members(learner: Any, sample: Sample, resampling: Resampling, mode: Mode) -> Model:
    """The members' models, stacked. Unless the mode is stable, some may need a refit."""
    resamples, layout, device = resampling
    task = Task.of(sample, layout).in_mode(mode)

    def stable_fit(resample: Resample) -> Model:
        return learner.fit(sample.take(resample))

    fit = stable_fit if mode == Mode.STABLE else learner.fast_fit(sample, task.layout)

    def fit_member(drawn: tuple[Array, Array | None]) -> Model:
        # In order, so that a tie between features goes as it would with all of them.
        rows, features = drawn[0], jax.tree.map(jnp.sort, drawn[1])
        model = fit(Resample(rows, resamples.size, features))
        return model if features is None else learner.embed(model, features, task.d)

    # As many members at a time as the device's working memory holds.
    tile = members_a_tile(learner, task, device)
    return tiled(jax.vmap(fit_member), (resamples.rows, resamples.features), tile)


def fit_single(learner: Any, sample: Sample, mode: Mode) -> Model:
    """The model of the sample itself, as an ensemble of one."""
    model = learner.fit(sample) if mode == Mode.STABLE else learner.fast_single_fit(sample)
    return jax.tree.map(lambda leaf: jnp.asarray(leaf)[None], model)
