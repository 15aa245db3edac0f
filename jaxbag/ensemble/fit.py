"""Fitting every member: a ``vmap`` of one learner over stacked resamples.

If all B fits would not fit in the device's working memory at once, the ``vmap`` takes a tile of
members at a time.
"""

from collections.abc import Callable
from functools import partial
from typing import cast

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from jaxbag.core.costs import Task
from jaxbag.core.protocols import HasQuickFit, HasShortcut, HasSubsets, Learner, Model
from jaxbag.core.sample import Layout, Resample, Sample
from jaxbag.core.status import Status
from jaxbag.core.tiles import anywhere, tiled
from jaxbag.ensemble import layouts, sizes

_REFIT_STEPS, _REFIT_OPERATIONS = 16, 2**21
"""A step refits at most this share and this much work, so that a few unsure members cost little."""


def attempt(learner: Learner, sample: Sample, resamples: Resample, layout: Layout) -> Model:
    """The members' models, stacked. Those from a learner's shortcut may be ``UNSURE``."""
    if not isinstance(learner, HasShortcut):
        return fit_carefully(learner, sample, resamples, layout)
    task = Task.of(sample, layout)
    return _map(learner, learner.shortcut(sample, layout), resamples, task)


def fit_carefully(learner: Learner, sample: Sample, resamples: Resample, layout: Layout) -> Model:
    """The members' models, stacked, each from the learner's own ``fit``."""
    task = layouts.careful(Task.of(sample, layout))
    return _map(learner, lambda resample: learner.fit(sample.take(resample)), resamples, task)


def refit_unsure(
    learner: Learner, sample: Sample, resamples: Resample, layout: Layout, models: Model
) -> Model:
    """The models with each ``UNSURE`` one replaced by the learner's careful fit.

    It is a loop because, under ``vmap``, a ``cond`` would run the careful fit for every member.
    """
    n_members, task = len(resamples.rows), layouts.careful(Task.of(sample, layout))
    worth_a_step = _REFIT_OPERATIONS // sizes.to_fit(learner, task).operations
    step = max(min(n_members // _REFIT_STEPS, worth_a_step), 1)

    def refit_some(models: Model) -> Model:
        unsure = models.status == Status.UNSURE
        (some,) = jnp.nonzero(unsure, size=step, fill_value=n_members)
        rows, features = jax.tree.map(
            lambda leaf: leaf.at[some].get(mode="clip"), (resamples.rows, resamples.features)
        )
        refitted = fit_carefully(learner, sample, Resample(rows, resamples.size, features), layout)
        return jax.tree.map(lambda old, new: old.at[some].set(new, mode="drop"), models, refitted)

    return lax.while_loop(lambda models: (models.status == Status.UNSURE).any(), refit_some, models)


def fit_whole(learner: Learner, sample: Sample, careful: bool) -> Model:
    """The sample's own model, as an ensemble of one. Unless ``careful``, it may be ``UNSURE``."""
    quick = isinstance(learner, HasQuickFit) and not careful
    model = cast(HasQuickFit, learner).quick_fit(sample) if quick else learner.fit(sample)
    return jax.tree.map(lambda leaf: jnp.asarray(leaf)[None], model)


def refit_whole(learner: Learner, sample: Sample, models: Model) -> Model:
    """That ensemble, from the careful fit if it is ``UNSURE``."""
    unsure = models.status[0] == Status.UNSURE

    def refitted() -> Model:
        return jax.tree.map(partial(jnp.where, unsure), fit_whole(learner, sample, True), models)

    return lax.cond(anywhere(unsure), refitted, lambda: models)


def _map(
    learner: Learner, fit: Callable[[Resample], Model], resamples: Resample, task: Task
) -> Model:
    def fit_one(member: tuple[Array, Array | None]) -> Model:
        # In order, so that a tie between features goes as it would with all of them.
        rows, features = member[0], jax.tree.map(jnp.sort, member[1])
        model = fit(Resample(rows, resamples.size, features))
        if features is None:
            return model
        assert isinstance(learner, HasSubsets)
        return learner.embed(model, features, task.d)

    tile = sizes.members_a_tile(task, sizes.to_fit(learner, task))
    return tiled(jax.vmap(fit_one), (resamples.rows, resamples.features), tile)
