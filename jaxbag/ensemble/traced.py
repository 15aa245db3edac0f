"""Fitting and classifying inside compiled code, where nothing can raise or be asked of the host."""

from collections.abc import Callable
from dataclasses import replace

import jax
import jax.numpy as jnp
from jaxtyping import Array

from jaxbag.core import checks
from jaxbag.core.protocols import Learner, Rule, Task
from jaxbag.core.sample import Box, Resample, bounding_box, has_inner_values, sample_for
from jaxbag.core.status import Status
from jaxbag.ensemble import predict
from jaxbag.ensemble.combine import Ensemble
from jaxbag.ensemble.fit import Resampling, fit_members, fit_single
from jaxbag.ensemble.refit import Modes, modes_to_compile, refit_members, refit_single
from jaxbag.ensemble.resample import Draws
from jaxbag.numerics.precision import FLOAT32, Precision
from jaxbag.runtime.compilation import nestable_kernel
from jaxbag.runtime.device import Device
from jaxbag.runtime.plan.fitting import layout_for


def fit_ensemble(
    learner: Learner,
    X: Array,
    y: Array,
    weights: Array,
    K: int,
    on: Resampling | Device,
    modes: Modes,
) -> Ensemble:
    """A member for each resample or, given just a device, one model of all the rows."""
    sample, bounds = sample_for(learner, X, y, K, weights), bounding_box(X)
    about = sample.origin, bounds, has_inner_values(X, bounds)
    if isinstance(on, Device):
        models = fit_single(learner, sample, modes[0])
        models = refit_single(learner, sample, models) if modes[1:] else models
        return Ensemble(learner, models, *about, on)
    models = fit_members(learner, sample, on, modes[0])
    models = refit_members(learner, sample, on, models) if modes[1:] else models
    return Ensemble(learner, models, *about, on.device, precision=on.layout.precision)


draw = nestable_kernel()(Draws.resamples)


@nestable_kernel("n_classes", "precision")
def fit_guarded(
    learner: Learner,
    X: Array,
    y: Array,
    indices: Array,
    features: Array | None,
    n_classes: int,
    precision: Precision,
    device: Device,
) -> Ensemble:
    """``fit_ensemble``, where bad values give their members ``Status.BAD_INPUT``."""
    (n, d), m, bounds = X.shape, indices.shape[1], bounding_box(X)
    ranges = bounds.high - bounds.low
    unfit = checks.underflows(ranges) | (checks.beyond_float32(ranges) & (precision == FLOAT32))
    valid_data = _valid(X).all() & ~unfit.any() & ((y >= 0) & (y < n_classes)).all()
    valid = valid_data & ((indices >= 0) & (indices < n)).all(1)
    if features is not None:
        valid &= ((features >= 0) & (features < d)).all(1) & ~has_repeats(features)
    X, y = jnp.where(valid_data, X, 0.0), jnp.where(valid_data, y, 0)
    rows, features = jax.tree.map(
        lambda numbers: jnp.where(valid[:, None], numbers, 0).astype(jnp.int32), (indices, features)
    )
    layout = layout_for(n, d, n_classes, m, None if features is None else features.shape[1])
    task = Task(n, d, n_classes, replace(layout, precision=precision))
    resampling = Resampling(Resample(rows, m, features), task.layout, device)
    modes = modes_to_compile(learner, task, can_retry=False)
    ensemble = fit_ensemble(learner, X, y, jnp.ones(n), n_classes, resampling, modes)
    status = jnp.where(valid, ensemble.models.status, Status.BAD_INPUT)
    return ensemble._replace(models=ensemble.models._replace(status=status))


def has_repeats(features: Array) -> Array:
    """Whether each line names a feature twice."""
    return (jnp.diff(jnp.sort(features)) == 0).any(1)


@nestable_kernel("function", "rule")
def apply_guarded(
    function: Callable[..., Array],
    unknown: float,
    rule: Rule,
    ensemble: Ensemble,
    domain: Box | None,
    X: Array,
) -> Array:
    """Apply a function from ``predict.py``, with ``unknown`` at rows that it cannot classify."""
    known = _valid(X) & rule.admits(ensemble.models).any()
    if domain is not None:
        known &= _valid(jnp.stack(domain)).all() & (domain.low <= domain.high).all()
    return jnp.where(known, function(rule, ensemble, domain, X).T, unknown).T


def stages(rule: Rule, ensemble: Ensemble, domain: Box | None, X: Array) -> Array:
    """``predict.stages``, with −1 until a usable member has come."""
    started = rule.admits(ensemble.models).cumsum() > 0
    return jnp.where(started[None], predict.stages(rule, ensemble, domain, X), -1)


def _valid(X: Array) -> Array:
    return (jnp.abs(X) <= checks.LARGEST_VALUE).all(1)
