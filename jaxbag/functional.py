"""Bagging as pure functions of arrays, for use inside your own ``jax.jit`` and ``jax.vmap``.

Call them within ``with jax.enable_x64(True):``, entered outside any ``jit``. Classes are numbered
0 … K − 1. Traced values cannot raise, so bad ones show in the results: a member with a bad index or
training row gets ``Status.BAD_INPUT``, and a row that cannot be classified gets class −1 and NaN
probabilities.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from jaxbag.core import checks
from jaxbag.core.domain import Box, bounding_box
from jaxbag.core.protocols import Learner, Rule
from jaxbag.core.sample import centred
from jaxbag.core.status import Status
from jaxbag.ensemble import predict as predictions
from jaxbag.ensemble import resample
from jaxbag.ensemble.combine import Ensemble
from jaxbag.ensemble.fit import attempt, refit_unsure
from jaxbag.learners.lda import LinearDiscriminant
from jaxbag.rules import rule_for

__all__ = [
    "Ensemble",
    "LinearDiscriminant",
    "Status",
    "combine",
    "distance_weights",
    "draw",
    "fit",
    "predict",
    "staged_predict",
]


def draw(
    key: ArrayLike, n: int, n_estimators: int, m: int, repetition: ArrayLike = 0
) -> Int[Array, "B m"]:
    """``n_estimators`` resamples of m rows out of n, with replacement.

    ``key`` is an integer seed or a ``jax.random.key``. A seed gives the resamples of that
    ``repetition`` of a ``Study``, and at repetition 0 those of ``Bagging(random_state=seed)``.
    """
    _require_float64()
    for name, size in ("n", n), ("n_estimators", n_estimators), ("m", m):
        checks.check_integer(name, size, 1, 2**31 - 1)
    if isinstance(key, jax.Array) and jnp.issubdtype(key.dtype, jax.dtypes.prng_key):
        key = jax.random.bits(key, dtype=jnp.uint64)
    key, repetition = _address("key", key), _address("repetition", repetition)
    return _draw(key, repetition, jnp.arange(n_estimators), n, m)


def fit(
    learner: Learner, X: ArrayLike, y: ArrayLike, indices: ArrayLike, n_classes: int
) -> Ensemble:
    """Fit one member to each line of ``indices``. ``models.status`` says how each fit ended."""
    _require_float64()
    n_classes = checks.check_integer("n_classes", n_classes, 2, 2**15)
    if jax.tree_util.all_leaves([learner]):
        raise ValueError(
            f"learner must be a pytree such as functional.LinearDiscriminant(), not {learner!r}."
        )
    X, y = _features(X), _array(y)
    if not _traced(X):
        checks.check_ranges("X", np.asarray(X))
    if y.shape != X.shape[:1] or not (jnp.issubdtype(y.dtype, jnp.integer) or y.dtype == bool):
        raise ValueError(
            f"y must hold {len(X)} integers, one for each row of X, "
            f"but it is {y.dtype} of shape {y.shape}."
        )
    if not _traced(y) and not 0 <= np.min(y) <= np.max(y) < n_classes:
        raise ValueError(f"y must hold class numbers from 0 to {n_classes - 1}.")
    if _traced(indices):
        indices = jnp.asarray(indices)
        checks.check_indices(np.zeros(indices.shape, indices.dtype), len(X))  # shape and type only
    else:
        checks.check_indices(indices, len(X))
    return _fit(learner, X, jnp.asarray(y, int), jnp.asarray(indices, int), n_classes)


def combine(
    ensemble: Ensemble,
    X: ArrayLike,
    rule: str = "distance",
    metric: str | None = None,
    domain: Any = "data",
) -> Float[Array, "n K"]:
    """Each class's probability at each row, under a rule."""
    return _apply(
        predictions.probabilities, jnp.nan, *_arguments(ensemble, X, rule, metric, domain)
    )


def predict(
    ensemble: Ensemble,
    X: ArrayLike,
    rule: str = "distance",
    metric: str | None = None,
    domain: Any = "data",
) -> Int[Array, " n"]:
    """The class that a rule chooses at each row."""
    return _apply(predictions.choices, -1, *_arguments(ensemble, X, rule, metric, domain))


def staged_predict(
    ensemble: Ensemble,
    X: ArrayLike,
    rule: str = "distance",
    metric: str | None = None,
    domain: Any = "data",
) -> Int[Array, "B n"]:
    """What ``predict`` gives with the first 1, 2, … B members."""
    return _apply(_stages, -1, *_arguments(ensemble, X, rule, metric, domain)).T


def distance_weights(
    ensemble: Ensemble, X: ArrayLike, metric: str | None = None, domain: Any = "data"
) -> Float[Array, "B n"]:
    """The chapter's D_b(z) for each member and row. A failed member weighs 0."""
    return _apply(_weights, jnp.nan, *_arguments(ensemble, X, "distance", metric, domain)).T


_draw = jax.jit(resample.draw, static_argnames="m")


@partial(jax.jit, static_argnames="n_classes")
def _fit(learner: Learner, X: Array, y: Array, indices: Array, n_classes: int) -> Ensemble:
    bounds = bounding_box(X)
    underflows = checks.underflows(bounds.high - bounds.low).any()
    sound_data = _sound(X).all() & ~underflows & ((y >= 0) & (y < n_classes)).all()
    sound = sound_data & ((indices >= 0) & (indices < len(X))).all(1)
    sample = centred(jnp.where(sound_data, X, 0.0), jnp.where(sound_data, y, 0), n_classes)
    indices, m = jnp.where(sound[:, None], indices, 0).astype(jnp.int32), indices.shape[1]
    models = refit_unsure(learner, sample, indices, m, attempt(learner, sample, indices, m))
    models = models._replace(status=jnp.where(sound, models.status, Status.BAD_INPUT))
    return Ensemble(learner, models, sample.origin, bounds)


@partial(jax.jit, static_argnames=("function", "rule"))
def _apply(
    function: Callable[..., Array],
    unknown: float,
    rule: Rule,
    ensemble: Ensemble,
    domain: Box | None,
    X: Array,
) -> Array:
    known = _sound(X) & jax.vmap(rule.admits)(ensemble.models).any()
    if domain is not None:
        known &= _sound(jnp.stack(domain)).all() & (domain.low <= domain.high).all()
    return jnp.where(known, function(rule, ensemble, domain, X).T, unknown).T


def _stages(rule: Rule, ensemble: Ensemble, domain: Box | None, X: Array) -> Array:
    started = jax.vmap(rule.admits)(ensemble.models).cumsum() > 0
    return jnp.where(started[None], predictions.stages(rule, ensemble, domain, X), -1)


def _weights(rule: Any, ensemble: Ensemble, domain: Box | None, X: Array) -> Array:
    rows = ensemble.queries(X, domain)

    def of(model: Any) -> Array:
        return jnp.where(rule.admits(model), rule.weights(ensemble.learner, model, rows), 0.0)

    return jax.vmap(of, out_axes=1)(ensemble.models)


def _arguments(
    ensemble: Ensemble, X: ArrayLike, rule: str, metric: str | None, domain: Any
) -> tuple[Rule, Ensemble, Box | None, Array]:
    _require_float64()
    if not isinstance(ensemble, Ensemble):
        raise ValueError(
            f"ensemble must come from functional.fit, not be a {type(ensemble).__name__}."
        )
    X, d = _features(X), len(ensemble.origin)
    if X.shape[1] != d:
        raise ValueError(f"X has {X.shape[1]} features, but the ensemble was fitted to {d}.")
    if _traced(domain):
        box = Box(*(jnp.broadcast_to(jnp.asarray(end, float), d) for end in domain))
    else:
        box = checks.check_domain(domain, d)
    box = ensemble.bounds if isinstance(box, str) else box
    return rule_for(ensemble.learner, rule, metric), ensemble, box, X


def _require_float64() -> None:
    if jnp.result_type(float) != jnp.float64:
        raise ValueError(
            "jaxbag.functional computes in float64, and JAX would round its arrays to float32. "
            "Make the call inside `with jax.enable_x64(True):`, entered outside any jax.jit."
        )


def _features(X: ArrayLike) -> Array:
    X = _array(X)
    if jnp.iscomplexobj(X) or X.dtype.kind in "OSU":
        raise ValueError(f"X must hold real numbers, not {X.dtype}.")
    X = jnp.asarray(X, float)
    if X.ndim != 2 or not X.size:
        raise ValueError(f"X must be a 2-D array of rows and features, but its shape is {X.shape}.")
    if not _traced(X):
        checks.check_values("X", np.asarray(X))
    return X


def _array(values: Any) -> Any:
    return jnp.asarray(values) if _traced(values) else np.asarray(values)


def _address(name: str, value: Any) -> Any:
    if not isinstance(value, jax.Array):
        return np.uint64(checks.check_integer(name, value, 0, checks.LARGEST_SEED))
    if value.shape or not jnp.issubdtype(value.dtype, jnp.integer):
        raise ValueError(f"{name} must be one integer, not {value.dtype} of shape {value.shape}.")
    return value


def _sound(X: Array) -> Array:
    return (jnp.abs(X) <= checks.LARGEST_VALUE).all(1)


def _traced(tree: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))
