"""Solving with a shrunk correlation matrix (1 − γ) C + γ I, where C = root′ root.

Every column of ``root`` has length 1, or is 0 for a feature that does not vary. With more features
than rows, the Gram matrix G = root root′ stands in for C, so that nothing d × d is ever formed:

    pinv(C) = root′ pinv(G)² root,    ((1 − γ) C + γ I)⁻¹ = (I − (1 − γ) root′ M⁻¹ root) / γ

with M = (1 − γ) G + γ I.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxbag.core import linalg
from jaxbag.core.arithmetic import reciprocal
from jaxbag.core.linalg import Solve
from jaxbag.core.sample import Sample

RANK_TOLERANCE = 1e-8
"""Eigenvalues of a correlation matrix up to this count as 0. R's MASS draws the same line."""
LEAST_SHRINKAGE = 1e-12
"""Less than this would be lost in the rounding of the eigenvalues, and counts as none."""
MOST_AMPLIFICATION = 1e6
"""How far a direct inverse may amplify rounding. It also keeps clear of the rank tolerance."""


class Solver(NamedTuple):
    solve: Solve
    """For targets that are 0 in the features that do not vary."""
    rank: Int[Array, ""]
    sure: Bool[Array, ""] | bool


class Root(NamedTuple):
    """A wide root, by what is needed of it."""

    gram: Float[Array, "n n"]
    to_rows: Callable[[Float[Array, "K d"]], Float[Array, "K n"]]
    to_features: Callable[[Float[Array, "K n"]], Float[Array, "K d"]]

    @classmethod
    def of(cls, root: Float[Array, "n d"]) -> Self:
        return cls(root @ root.T, lambda targets: targets @ root.T, lambda rows: rows @ root)


def ledoit_wolf(
    products: Float[Array, "a a"], fourth: Array, n: Array, varies: Bool[Array, " d"]
) -> Float[Array, ""]:
    """The shrinkage of Ledoit and Wolf (2004): C's sampling error over its distance from I.

    ``products`` is C or G, and ``fourth`` sums the fourth powers of the lengths of root's n rows.
    """
    squared_norm = (products**2).sum()
    error, distance = fourth - squared_norm / n, squared_norm - varies.sum()
    least = LEAST_SHRINKAGE * squared_norm
    return jnp.where((error > least) & (distance > least), jnp.minimum(error / distance, 1), 0)


def by_eigenvalues(
    products: Float[Array, "a a"], varies: Bool[Array, " d"], shrinkage: Float[Array, ""]
) -> tuple[Solve, Int[Array, ""]]:
    """The inverse of shrunk C or G, and C's rank. Without shrinkage it is the pseudo-inverse."""
    shrinks = shrinkage >= LEAST_SHRINKAGE
    vectors, values = linalg.eigen(products)
    kept = values > RANK_TOLERANCE
    shrunk = (1 - shrinkage) * jnp.maximum(values, 0) + shrinkage
    inverses = jnp.where(kept | shrinks, 1 / shrunk, 0.0)
    rank = jnp.where(shrinks, varies.sum(), kept.sum())
    return lambda targets: (targets @ vectors * inverses) @ vectors.T, rank


class Correlation:
    """The correlation of a sample's residuals about its class means. A ``Root`` selects G."""

    def __init__(
        self, sample: Sample, root: Float[Array, "n d"] | Root, varies: Bool[Array, " d"]
    ) -> None:
        self._sample, self._varies = sample, varies
        self._wide = root if isinstance(root, Root) else None
        if isinstance(root, Root):
            self._products, self._lengths = root.gram, root.gram.diagonal()
        else:
            self._products, self._lengths = root.T @ root, (root**2).sum(1)

    def ledoit_wolf(self) -> Float[Array, ""]:
        """The automatic shrinkage for this sample."""
        weights = self._sample.weights
        fourth = (self._lengths**2 * reciprocal(weights)).sum()
        return ledoit_wolf(self._products, fourth, weights.sum(), self._varies)

    def careful_solver(self, shrinkage: Float[Array, ""]) -> Solver:
        """By eigenvalues, whatever the rank."""
        solve, rank = by_eigenvalues(self._products, self._varies, shrinkage)
        return Solver(self._for_features(solve, shrinkage), rank, True)

    def quick_solver(self, shrinkage: Float[Array, ""]) -> Solver:
        """By a direct inverse. It is sure only where the rank is as high as the shape allows."""
        shrunk = (1 - shrinkage) * self._products + shrinkage * jnp.eye(len(self._products))
        null_space = self._null_rows() if self._wide else jnp.diag(~self._varies).astype(float)
        # Targets have nothing in the null space, so filling it in changes no solution.
        matrix = shrunk + null_space
        solve, inverse_diagonal = linalg.invert(matrix)
        amplification = jnp.maximum(matrix.diagonal(), 1) @ jnp.abs(inverse_diagonal)
        spanned = len(matrix) - jnp.rint(null_space.trace()).astype(int)
        return Solver(
            self._for_features(solve, shrinkage),
            jnp.where(shrinkage >= LEAST_SHRINKAGE, self._varies.sum(), spanned),
            amplification < MOST_AMPLIFICATION,
        )

    def _for_features(self, solve_products: Solve, shrinkage: Float[Array, ""]) -> Solve:
        root, shrinks = self._wide, shrinkage >= LEAST_SHRINKAGE
        if root is None:
            return solve_products

        def solve(targets: Array) -> Array:
            once = solve_products(root.to_rows(targets))
            spanned = root.to_features(jnp.where(shrinks, once, solve_products(once)))
            return jnp.where(shrinks, (targets - (1 - shrinkage) * spanned) / shrinkage, spanned)

        return solve

    def _null_rows(self) -> Float[Array, "n n"]:
        """Projects on what G always lacks: rows without weight, and the sum over each class."""
        y, weights = self._sample.y, self._sample.weights
        same_class = y[:, None] == y
        unit = jnp.sqrt(weights * reciprocal(jnp.where(same_class, weights, 0).sum(1)))
        return jnp.where(same_class, unit[:, None] * unit, 0) + jnp.diag(weights == 0)
