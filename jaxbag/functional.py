"""Bagging as pure functions of arrays, for use inside your own ``jax.jit`` and ``jax.vmap``.

Call them within ``with jax.enable_x64(True):``, entered outside any ``jit``. Classes are numbered
0 … K − 1. Traced values cannot raise, so bad ones show in the results: a member with a bad index or
training row gets ``Status.BAD_INPUT``, and a row that cannot be classified gets class −1 and NaN
probabilities.

Examples:
    The functions' examples go on from this one, which turns float64 on for the whole process.

    >>> import jax
    >>> from jaxbag import datasets, functional
    >>> jax.config.update("jax_enable_x64", True)
    >>> X, y, X_test, y_test = datasets.ripley()
    >>> indices = functional.draw(0, n=250, n_estimators=50, m=75)
    >>> ensemble = functional.fit(functional.LinearDiscriminant(), X, y, indices, n_classes=2)
"""

from dataclasses import replace
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from jaxbag.core import checks
from jaxbag.core.checks import is_traced
from jaxbag.core.protocols import HasSubsets, Learner, Rule, check_learner
from jaxbag.core.sample import Box, bounding_box
from jaxbag.core.status import Ending, Status
from jaxbag.ensemble import predict as predictions
from jaxbag.ensemble import traced
from jaxbag.ensemble.combine import Ensemble
from jaxbag.ensemble.resample import Draws, SamplingFrame, sampling_frame, scheme_for
from jaxbag.learners.lda import LinearDiscriminant
from jaxbag.learners.logistic import LogisticRegression
from jaxbag.learners.qda import QuadraticDiscriminant
from jaxbag.learners.tree import DecisionTree
from jaxbag.rules import rule_for
from jaxbag.runtime.device import default_device
from jaxbag.runtime.threads import refuse_if_forked

__all__ = [
    "DecisionTree",
    "Ending",
    "Ensemble",
    "LinearDiscriminant",
    "LogisticRegression",
    "QuadraticDiscriminant",
    "Status",
    "combine",
    "distance_weights",
    "draw",
    "draw_features",
    "fit",
    "predict",
    "shares",
    "staged_predict",
]

MOST_DRAWS = 2**31


def draw(
    key: ArrayLike,
    n: int,
    n_estimators: int,
    m: int,
    repetition: ArrayLike = 0,
    *,
    bootstrap: bool = True,
    stratify: ArrayLike | None = None,
    n_classes: int | None = None,
) -> Int[Array, "B m"]:
    """``n_estimators`` resamples of m rows out of n, with replacement unless ``bootstrap=False``.

    Args:
        key: An integer seed or a ``jax.random.key``.
        n: The rows to draw from.
        n_estimators: The number of resamples, B.
        m: The rows in each.
        repetition: A seed gives the resamples of this repetition of a ``Study``, and at 0 those of
            ``Bagging(random_state=seed)``.
        bootstrap: Whether rows are drawn with replacement.
        stratify: The rows' class numbers, to keep the class shares.
        n_classes: The number of classes, which ``stratify`` needs.

    Returns:
        A (B, m) array of row numbers.

    Examples:
        >>> functional.draw(0, n=250, n_estimators=50, m=75)[0, :5].tolist()
        [32, 12, 167, 172, 73]
    """
    address = _address(key, repetition, n=n, n_estimators=n_estimators, m=m)
    bootstrap, stratified = checks.check_flag("bootstrap", bootstrap), stratify is not None
    frame, K = SamplingFrame(jnp.array([n])), 2
    if stratified:
        K = checks.check_integer("n_classes", n_classes, 2, 2**15)
        frame = sampling_frame(_classes("stratify", stratify, n, K), K, True)
    scheme = scheme_for(n, 1, K, m, None, bootstrap, stratified, "m")
    return traced.draw(Draws(scheme, frame, 1, *address), jnp.arange(n_estimators)).rows


def draw_features(
    key: ArrayLike, d: int, n_estimators: int, n_features: int, repetition: ArrayLike = 0
) -> Int[Array, "B f"]:
    """``n_estimators`` subsets of ``n_features`` out of d features, addressed as in ``draw``.

    Args:
        key, repetition: As in ``draw``.
        d: The features to draw from.
        n_estimators: The number of subsets, B.
        n_features: The features in each, f.

    Returns:
        A (B, f) array of feature numbers.

    Examples:
        >>> functional.draw_features(0, d=2, n_estimators=5, n_features=1).tolist()
        [[1], [1], [1], [0], [1]]
    """
    address = _address(key, repetition, d=d, n_estimators=n_estimators, n_features=n_features)
    checks.check_integer("n_features", n_features, 1, d)
    scheme = scheme_for(1, d, 2, 1, n_features, True, False, "m")
    draws = Draws(scheme, SamplingFrame(jnp.array([1])), d, *address)
    return cast(Array, traced.draw(draws, jnp.arange(n_estimators)).features)


def fit(
    learner: Learner,
    X: ArrayLike,
    y: ArrayLike,
    indices: ArrayLike,
    n_classes: int,
    features: ArrayLike | None = None,
    *,
    precision: str = "float64",
) -> Ensemble:
    """Fit one member to each line of ``indices``, and of ``features`` if they are given.

    Args:
        learner: Such as ``LinearDiscriminant()``, or your own.
        X: The (n, d) training rows.
        y: Their class numbers.
        indices: A (B, m) array of row numbers, as from ``draw``.
        n_classes: The number of classes, K.
        features: A (B, f) array of feature numbers, as from ``draw_features``. None is all.
        precision: ``"float64"`` or ``"float32"``, as in ``Bagging``.

    Returns:
        The members. ``models.status`` says how each fit ended.

    Examples:
        >>> functional.fit(functional.LinearDiscriminant(), X, y, indices, 2).models.status.shape
        (50,)
    """
    _check_jax()
    n_classes = checks.check_integer("n_classes", n_classes, 2, 2**15)
    if isinstance(learner, LinearDiscriminant | QuadraticDiscriminant):
        learner = replace(learner, priors=checks.spelt_out(learner.priors, n_classes))
    check_learner(learner, n_classes)
    X = _features(X)
    bounds = None if is_traced(X) else bounding_box(np.asarray(X))
    if bounds is not None:
        checks.check_ranges("X", bounds)
    allowed = checks.check_precision(precision, bounds)
    y, indices = _classes("y", y, len(X), n_classes), _indices("indices", indices, len(X), "rows")
    if features is not None:
        features = _indices("features", features, X.shape[1], "columns")
        if len(features) != len(indices) or not isinstance(learner, HasSubsets):
            raise ValueError(
                f"features needs a learner that takes subsets, and {len(indices)} lines like "
                f"indices. It has {len(features)}."
            )
        if not is_traced(features) and traced.has_repeats(features).any():
            raise ValueError("features must not name a feature twice in one line.")
    device = default_device()
    return traced.fit_guarded(learner, X, y, indices, features, n_classes, allowed, device)


def combine(
    ensemble: Ensemble,
    X: ArrayLike,
    rule: str | Rule = "distance",
    metric: str | None = None,
    domain: Any = "data",
) -> Float[Array, "n K"]:
    """Each class's probability at each row under a rule, as ``Bagging.predict_proba`` gives it.

    Args:
        ensemble: The members, from ``fit``.
        X: The (n, d) rows to classify.
        rule, metric, domain: As in ``Bagging``. The ends of a domain may be traced.

    Returns:
        An (n, K) array whose lines sum to 1.

    Examples:
        >>> print(functional.combine(ensemble, X_test)[0].round(3))
        [0.892 0.108]
    """
    return _apply(predictions.probabilities, jnp.nan, ensemble, X, rule, metric, domain)


def shares(
    ensemble: Ensemble,
    X: ArrayLike,
    rule: str | Rule = "distance",
    metric: str | None = None,
    domain: Any = "data",
) -> Float[Array, "n K"]:
    """Each class's share of the votes or weights at each row, as ``Bagging.shares`` gives it.

    Args:
        ensemble, X, rule, metric, domain: As in ``combine``.

    Returns:
        An (n, K) array whose lines sum to 1.

    Examples:
        >>> print(functional.shares(ensemble, X_test)[0].round(3))
        [1. 0.]
    """
    return _apply(predictions.shares, jnp.nan, ensemble, X, rule, metric, domain)


def predict(
    ensemble: Ensemble,
    X: ArrayLike,
    rule: str | Rule = "distance",
    metric: str | None = None,
    domain: Any = "data",
) -> Int[Array, " n"]:
    """The class that a rule chooses at each row.

    Args:
        ensemble, X, rule, metric, domain: As in ``combine``.

    Returns:
        n class numbers.

    Examples:
        >>> functional.predict(ensemble, X_test)[:3].tolist()
        [0, 0, 1]
    """
    return _apply(predictions.choices, -1, ensemble, X, rule, metric, domain)


def staged_predict(
    ensemble: Ensemble,
    X: ArrayLike,
    rule: str | Rule = "distance",
    metric: str | None = None,
    domain: Any = "data",
) -> Int[Array, "B n"]:
    """What ``predict`` gives with the first 1, 2, … B members.

    Args:
        ensemble, X, rule, metric, domain: As in ``combine``.

    Returns:
        A (B, n) array of class numbers.

    Examples:
        >>> functional.staged_predict(ensemble, X_test).shape
        (50, 1000)
    """
    return _apply(traced.stages, -1, ensemble, X, rule, metric, domain).T


def distance_weights(
    ensemble: Ensemble, X: ArrayLike, metric: str | None = None, domain: Any = "data"
) -> Float[Array, "B n"]:
    """The chapter's D_b(z) for each member and row. A failed member weighs 0.

    Args:
        ensemble, X, metric, domain: As in ``combine``.

    Returns:
        A (B, n) array of weights.

    Examples:
        >>> functional.distance_weights(ensemble, X_test).shape
        (50, 1000)
    """
    return _apply(predictions.distance_weights, jnp.nan, ensemble, X, "distance", metric, domain).T


def _apply(
    function: Any, unknown: float, ensemble: Ensemble, X: Any, rule: Any, metric: Any, domain: Any
) -> Array:
    _check_jax()
    if not isinstance(ensemble, Ensemble):
        raise ValueError(
            f"ensemble must come from functional.fit, not be a {type(ensemble).__name__}."
        )
    X, d = _features(X), len(ensemble.origin)
    if X.shape[1] != d:
        raise ValueError(f"X has {X.shape[1]} features, but the ensemble was fitted to {d}.")
    if is_traced(domain):
        box = Box(*(jnp.broadcast_to(jnp.asarray(end, float), d) for end in domain))
    else:
        box = checks.check_domain(domain, d)
    box = ensemble.bounds if isinstance(box, str) else box
    bounds = None if is_traced(ensemble.bounds) else ensemble.bounds
    rule = rule_for(ensemble.learner, rule, metric, bounds)
    here = ensemble._replace(device=default_device())
    return traced.apply_guarded(function, unknown, rule, here, box, X)


def _check_jax() -> None:
    refuse_if_forked()
    if jnp.result_type(float) != jnp.float64:
        raise ValueError(
            "jaxbag.functional computes in float64, and JAX would round its arrays to float32. "
            "Make the call inside `with jax.enable_x64(True):`, entered outside any jax.jit."
        )


def _features(X: ArrayLike) -> Array:
    X = _array(X)
    if jnp.iscomplexobj(X) or X.dtype.kind in "OSUmM":
        raise ValueError(f"X must hold real numbers, not {X.dtype}.")
    X = jnp.asarray(X, float)
    if X.ndim != 2 or not X.size:
        raise ValueError(f"X must be a 2-D array of rows and features, but its shape is {X.shape}.")
    if not is_traced(X):
        checks.check_values("X", np.asarray(X))
    return X


def _array(values: Any) -> Any:
    return jnp.asarray(values) if is_traced(values) else np.asarray(values)


def _classes(name: str, y: Any, n: int, n_classes: int) -> Array:
    y = _array(y)
    if y.shape != (n,) or not (jnp.issubdtype(y.dtype, jnp.integer) or y.dtype == bool):
        raise ValueError(
            f"{name} must hold {n} integers, one for each row of X, "
            f"but it is {y.dtype} of shape {y.shape}."
        )
    if not is_traced(y) and not 0 <= np.min(y) <= np.max(y) < n_classes:
        raise ValueError(f"{name} must hold class numbers from 0 to {n_classes - 1}.")
    return jnp.asarray(y, int)


def _indices(name: str, indices: Any, n: int, what: str) -> Array:
    if is_traced(indices):
        indices = jnp.asarray(indices)
        checks.check_indices(np.zeros(indices.shape, indices.dtype), n, name, what)  # shape only
    else:
        checks.check_indices(indices, n, name, what)
    return jnp.asarray(indices, int)


def _address(key: Any, repetition: Any, **sizes: Any) -> tuple[Any, Any]:
    _check_jax()
    _, n_estimators, length = sizes.values()
    for name, size in sizes.items():
        checks.check_integer(name, size, 1, 2**31 - 1)
    if (count := int(n_estimators) * int(length)) > MOST_DRAWS:
        raise ValueError(
            f"That would draw {count:,} numbers, and the limit is {MOST_DRAWS:,}. "
            "Lower n_estimators, or use Bagging, which does not store its resamples."
        )
    if isinstance(key, jax.Array) and jnp.issubdtype(key.dtype, jax.dtypes.prng_key):
        key = jax.random.bits(key, dtype=jnp.uint64)
    return _counter("key", key), _counter("repetition", repetition)


def _counter(name: str, value: Any) -> Any:
    if not isinstance(value, jax.Array):
        return np.uint64(checks.check_integer(name, value, 0, checks.LARGEST_SEED))
    if value.shape or not jnp.issubdtype(value.dtype, jnp.integer):
        raise ValueError(f"{name} must be one integer, not {value.dtype} of shape {value.shape}.")
    return value
