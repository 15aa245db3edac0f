"""The policy for refitting: members take the fastest mode in which their digits are accurate.

Where the host is at hand, it compiles the next mode only once a member needs it. Compiled code
holds one fast mode and, if it may be needed, the stable one.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxbag.core.protocols import HasFastFit, HasFastSingleFit, Learner, Mode, Model, Task
from jaxbag.core.sample import Resample, Sample
from jaxbag.core.status import Status
from jaxbag.ensemble.fit import Resampling, fit_members, fit_single
from jaxbag.numerics.tiles import anywhere
from jaxbag.runtime.plan.fitting import costs_of

Modes = tuple[Mode, ...]
_ROWS_A_FEATURE = 8
_NEARLY_ALL = 0.9
_STEPS, _OPERATIONS_A_STEP = 16, 2**21
"""A step refits at most this share and this much work, so that a few members cost little."""


def modes_for(learner: Learner, task: Task) -> Modes:
    """The modes to try in turn. A task that is stable from the start is a single model's."""
    if not isinstance(learner, HasFastSingleFit if task.stable else HasFastFit):
        return (Mode.STABLE,)
    # With few rows, or with nothing to share, the stable fit of collinear features is as quick.
    if costs_of(learner, task).shared and task.rows >= _ROWS_A_FEATURE * task.d:
        return Mode.FAST, Mode.COLLINEAR, Mode.STABLE
    return Mode.FAST, Mode.STABLE


def modes_to_compile(learner: Learner, task: Task, can_retry: bool) -> Modes:
    """The modes of a kernel that fits and goes on, with no word from the host in between."""
    first = modes_for(learner, task)[0]
    if first == Mode.STABLE or (can_retry and not costs_of(learner, task).often_needs_refit):
        return (first,)
    return first, Mode.STABLE


def modes_to_retry(learner: Learner, task: Task, tried: Modes, share_left: float) -> Modes:
    """The modes to compile for a retry, once this share of the members still needed a refit."""
    # The collinear mode is in float64, so in float32 a result would depend on when it began.
    suits = Mode.COLLINEAR in modes_for(learner, task) and not task.layout.float32
    if suits and tried == (Mode.FAST,) and share_left > _NEARLY_ALL:
        return (Mode.COLLINEAR,)
    return *tried, Mode.STABLE


def needs_refit(models: Model) -> Any:
    """Whether each member does. NumPy or JAX."""
    return models.status == int(Status.NEEDS_REFIT)


def refit_members(learner: Learner, sample: Sample, resampling: Resampling, models: Model) -> Model:
    """The models, with the stable fit of each that needs it.

    It is a loop because, under ``vmap``, a ``cond`` would run the stable fit for every member.
    """
    resamples, layout, _ = resampling
    n_members, task = len(resamples.rows), Task.of(sample, layout).in_mode(Mode.STABLE)
    worth_a_step = _OPERATIONS_A_STEP // costs_of(learner, task).operations
    step = max(min(n_members // _STEPS, worth_a_step), 1)

    def refit_some(models: Model) -> Model:
        (some,) = jnp.nonzero(needs_refit(models), size=step, fill_value=n_members)
        rows, features = jax.tree.map(
            lambda leaf: leaf.at[some].get(mode="clip"), (resamples.rows, resamples.features)
        )
        own = resampling._replace(resamples=Resample(rows, resamples.size, features))
        refitted = fit_members(learner, sample, own, Mode.STABLE)
        return jax.tree.map(lambda old, new: old.at[some].set(new, mode="drop"), models, refitted)

    return lax.while_loop(lambda models: needs_refit(models).any(), refit_some, models)


def refit_single(learner: Learner, sample: Sample, models: Model) -> Model:
    """The same for an ensemble of one."""
    (needed,) = needs_refit(models)

    def refitted() -> Model:
        stable = fit_single(learner, sample, Mode.STABLE)
        return jax.tree.map(partial(jnp.where, needed), stable, models)

    return lax.cond(anywhere(needed), refitted, lambda: models)
