"""Fitting every member: a ``vmap`` of one learner over a (B, m) array of resamples.

Only the first ``size`` columns of the array count. If all B fits would not fit in the device's
working memory at once, the ``vmap`` takes a tile of members at a time.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Int

from jaxbag.core.protocols import HasShortcut, Learner, Model
from jaxbag.core.sample import Resample, Sample
from jaxbag.core.status import Status
from jaxbag.core.tiles import tiled
from jaxbag.ensemble import sizes

_REFIT_STEPS = 16
"""Refitting takes this share of the members a step: a few unsure ones cost a few careful fits."""


def attempt(
    learner: Learner, sample: Sample, indices: Int[Array, "B m"], size: Int[Array, ""] | int
) -> Model:
    """The members' models, stacked. Those from a learner's shortcut may be ``UNSURE``."""
    m = indices.shape[1]
    shortcut = learner.shortcut(sample, m) if isinstance(learner, HasShortcut) else None
    if shortcut is None:
        return _fit_carefully(learner, sample, indices, size)
    return _map(shortcut.fit, sample, indices, size, shortcut.copies_rows)


def refit_unsure(
    learner: Learner,
    sample: Sample,
    indices: Int[Array, "B m"],
    size: Int[Array, ""] | int,
    models: Model,
) -> Model:
    """The models with each ``UNSURE`` one replaced by the learner's careful fit.

    It is a loop because, under ``vmap``, a ``cond`` would run the careful fit for every member.
    """
    n_members = len(indices)

    def refit_some(models: Model) -> Model:
        unsure = models.status == Status.UNSURE
        (some,) = jnp.nonzero(unsure, size=-(-n_members // _REFIT_STEPS), fill_value=n_members)
        refitted = _fit_carefully(learner, sample, indices.at[some].get(mode="clip"), size)
        return jax.tree.map(lambda old, new: old.at[some].set(new, mode="drop"), models, refitted)

    return lax.while_loop(any_unsure, refit_some, models)


def fit_whole(learner: Learner, sample: Sample) -> Model:
    """The model of the sample itself, as an ensemble of one."""
    return jax.tree.map(lambda leaf: leaf[None], learner.fit(sample))


def any_unsure(models: Model) -> Array:
    return (models.status == int(Status.UNSURE)).any()


def _fit_carefully(
    learner: Learner, sample: Sample, indices: Int[Array, "B m"], size: Int[Array, ""] | int
) -> Model:
    return _map(lambda resample: learner.fit(sample.take(resample)), sample, indices, size, True)


def _map(
    fit: Callable[[Resample], Model],
    sample: Sample,
    indices: Int[Array, "B m"],
    size: Int[Array, ""] | int,
    copies_rows: bool,
) -> Model:
    n, d = sample.X.shape
    numbers = sizes.to_fit(n, d, sample.n_classes, indices.shape[1], copies_rows)
    fit_all = jax.vmap(lambda rows: fit(Resample(rows, size)))
    return tiled(fit_all, indices, sizes.device_sizes().memory // numbers)
