"""Orthonormal coordinates, which a ridge cannot tell from the features, but a solver prefers."""

import jax.numpy as jnp
from jaxtyping import Array

from jaxbag.core.sample import Sample
from jaxbag.learners.logistic import newton
from jaxbag.learners.logistic.descent import Penalty
from jaxbag.numerics import linalg
from jaxbag.numerics.arithmetic import barrier

_MOST_ROTATED, _ALIKE = 1024, 1e8


def to_span(penalty: Penalty, n: int, d: int, n_classes: int) -> bool:
    """Whether to work in the span of the rows, where a ridge alone keeps the slopes."""
    return _is_ridge(penalty) and n < d and newton.is_quickest(n // 2, n_classes)


def to_axes(penalty: Penalty, n: int, d: int, n_classes: int) -> bool:
    """Whether to work on the principal axes, which L-BFGS's own scaling then whitens."""
    affordable = d <= min(n, _MOST_ROTATED)
    return _is_ridge(penalty) and affordable and not newton.is_quickest(d, n_classes)


def basis(
    penalty: Penalty, sample: Sample, varies: Array, shared: bool
) -> tuple[Array | None, Array]:
    """The coordinates in rows, or None for the features themselves; and which of them vary."""
    X, (n, d), K = sample.X, sample.X.shape, sample.n_classes
    if to_span(penalty, n, d, K):
        return linalg.basis(X), jnp.ones(len(X), bool)
    if not (shared and to_axes(penalty, n, d, K)):
        return None, varies
    products = barrier(X.T) @ X
    squares = products.diagonal()
    # Mixed with far larger features, the small ones would lose their digits.
    alike = squares.max() < _ALIKE * squares.min(where=squares > 0, initial=jnp.inf)
    safe = alike & (penalty.ridge > 0)
    return jnp.where(safe, linalg.eigen(products)[0].T, jnp.eye(len(squares))), varies | safe


def _is_ridge(penalty: Penalty) -> bool:
    return penalty.ridge is not None and penalty.lasso is None
