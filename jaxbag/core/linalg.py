"""Solving with a covariance matrix: quickly where it is regular, carefully where it may not be."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import lax
from jax.custom_batching import sequential_vmap
from jaxtyping import Array, Float, Int

from jaxbag.core.arithmetic import SHORT_AXIS, product, slices

RANK_TOLERANCE = 1e-8
"""Eigenvalues of a correlation matrix up to this count as 0. R's MASS draws the same line."""


def solve_regular(
    matrix: Float[Array, "d d"], targets: Float[Array, "K d"]
) -> tuple[Float[Array, "K d"], Float[Array, " d"]]:
    """``targets @ inverse``, and the inverse's diagonal, for a positive definite matrix.

    Nothing is checked here. A singular matrix shows as a diagonal that is huge in size, or NaN.
    """
    d = len(matrix)
    if d <= SHORT_AXIS:
        inverse = _invert_by_sweeps(matrix)
        return product(targets, inverse), jnp.stack([inverse[j, j] for j in range(d)])
    whitening = _lapack(_inverse_cholesky, matrix)
    return targets @ whitening.T @ whitening, (whitening**2).sum(0)


def _lapack(function: Callable[[Array], Any], matrix: Float[Array, "d d"]) -> Any:
    """``function(matrix)``, which a CPU computes one matrix at a time under ``vmap``.

    Given a batch, jaxlib blocks one of its pool's threads until the others have done the work.
    As many calls at once as there are cores then wait for each other for ever.
    """
    return lax.platform_dependent(matrix, cpu=sequential_vmap(function), default=function)


def _inverse_cholesky(matrix: Float[Array, "d d"]) -> Float[Array, "d d"]:
    factor = lax.linalg.cholesky(matrix, symmetrize_input=False)
    return lax.linalg.triangular_solve(factor, jnp.eye(len(matrix)), left_side=True, lower=True)


def _eigh(matrix: Float[Array, "d d"]) -> tuple[Float[Array, "d d"], Float[Array, " d"]]:
    return lax.linalg.eigh(matrix, symmetrize_input=False)


def _invert_by_sweeps(matrix: Float[Array, "d d"]) -> Float[Array, "d d"]:
    """Gauss–Jordan sweeps: at this size a LAPACK call a matrix costs far more than the sums."""
    for j in range(len(matrix)):
        on_pivot = jnp.arange(len(matrix)) == j
        row = slices(matrix)[j]
        per_pivot = 1 / row[j]
        row = jnp.where(on_pivot, -1.0, row)
        kept = jnp.where(on_pivot | on_pivot[:, None], 0.0, matrix)
        matrix = kept - row[:, None] * row * per_pivot
    return -matrix


def pseudo_solver(
    root: Float[Array, "n d"],
) -> tuple[Callable[[Float[Array, "K d"]], Float[Array, "K d"]], Int[Array, ""]]:
    """The map to ``targets @ pinv(C)``, and the rank, of the correlation matrix C = root′ root.

    With more features than rows it works from the n × n Gram matrix, which has C's eigenvalues.
    """
    wide = root.shape[1] > root.shape[0]
    vectors, values = _lapack(_eigh, root @ root.T if wide else root.T @ root)
    kept = values > RANK_TOLERANCE
    inverses = jnp.where(kept, 1 / values, 0.0)

    def solve(targets: Float[Array, "K d"]) -> Float[Array, "K d"]:
        if wide:
            return (targets @ root.T @ vectors * inverses**2) @ vectors.T @ root
        return (targets @ vectors * inverses) @ vectors.T

    return solve, kept.sum()
