"""Factorisations of small symmetric matrices, in the forms that are quick and safe under vmap.

A CPU takes them one matrix at a time. Given a batch, jaxlib blocks one of its pool's threads until
the others have done the work, and as many calls at once as there are cores then wait for ever.
"""

from collections.abc import Callable

import jax.numpy as jnp
from jax import lax
from jax.scipy.linalg import cho_solve
from jaxtyping import Array, Float

from jaxbag.numerics.arithmetic import SHORT_AXIS, barrier, product, slices
from jaxbag.numerics.tiles import one_at_a_time

Solve = Callable[[Float[Array, "K d"]], Float[Array, "K d"]]


def invert(matrix: Float[Array, "d d"]) -> tuple[Solve, Float[Array, " d"]]:
    """The map to ``targets @ inverse``, and the inverse's diagonal, if positive definite.

    Nothing is checked here. A singular matrix shows as a diagonal that is huge in size, or NaN.
    """
    d = len(matrix)
    if d <= SHORT_AXIS:
        inverse = barrier(_invert_by_sweeps(matrix))
        diagonal = jnp.stack([inverse[j, j] for j in range(d)])
        return lambda targets: product(targets, inverse), diagonal
    factor = whitening(matrix)
    return lambda targets: targets @ factor.T @ factor, (factor**2).sum(0)


def solve(matrix: Float[Array, "d d"], target: Float[Array, "*a d"]) -> Float[Array, "*a d"]:
    """The solution for a target or two, if positive definite. It costs a third of the inverse."""
    if len(matrix) <= SHORT_AXIS:
        return product(jnp.atleast_2d(target), _invert_by_sweeps(matrix)).reshape(target.shape)
    return one_at_a_time(_solve_by_cholesky, matrix, target)


def whitening(matrix: Float[Array, "d d"]) -> Float[Array, "d d"]:
    """The lower triangular W with W′W = inverse, if positive definite. Otherwise huge, or NaN."""
    if len(matrix) > SHORT_AXIS:
        return one_at_a_time(_inverse_cholesky, matrix)
    factor = jnp.eye(len(matrix))
    for j in range(len(matrix)):
        pivots, positions = slices(matrix)[j], jnp.arange(len(matrix))
        multiples = jnp.where(positions > j, pivots / pivots[j], 0.0)[:, None]
        factor, matrix = factor - multiples * slices(factor)[j], matrix - multiples * pivots
        factor = jnp.where(positions[:, None] == j, factor / jnp.sqrt(pivots[j]), factor)
    return factor


def basis(rows: Float[Array, "r d"]) -> Float[Array, "r d"]:
    """Orthonormal rows whose span holds these, for r up to d."""
    # Largest first, the features keep their own digits, however their sizes differ.
    order = jnp.argsort(-jnp.abs(rows).max(0))
    columns = one_at_a_time(lambda columns: jnp.linalg.qr(columns)[0], rows.T[order])
    return jnp.zeros_like(columns).at[order].set(columns).T


def eigen(matrix: Float[Array, "d d"]) -> tuple[Float[Array, "d d"], Float[Array, " d"]]:
    """Eigenvectors, in columns, and eigenvalues."""
    return one_at_a_time(lambda matrix: lax.linalg.eigh(matrix, symmetrize_input=False), matrix)


def _solve_by_cholesky(matrix: Float[Array, "d d"], target: Float[Array, "*a d"]) -> Array:
    return cho_solve((lax.linalg.cholesky(matrix, symmetrize_input=False), True), target.T).T


def _inverse_cholesky(matrix: Float[Array, "d d"]) -> Float[Array, "d d"]:
    factor = lax.linalg.cholesky(matrix, symmetrize_input=False)
    return lax.linalg.triangular_solve(factor, jnp.eye(len(matrix)), left_side=True, lower=True)


def _invert_by_sweeps(matrix: Float[Array, "d d"]) -> Float[Array, "d d"]:
    """Gauss–Jordan sweeps: at this size a LAPACK call a matrix costs far more than the sums."""
    for j in range(len(matrix)):
        on_pivot = jnp.arange(len(matrix)) == j
        row = slices(matrix)[j]
        per_pivot = 1 / row[j]
        row = jnp.where(on_pivot, -1.0, row)
        kept = jnp.where(on_pivot | on_pivot[:, None], 0.0, matrix)
        matrix = kept - row[:, None] * (row * per_pivot)  # in this order, nothing overflows
    return -matrix
