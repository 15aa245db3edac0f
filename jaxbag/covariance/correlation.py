"""Solving with a shrunk correlation matrix (1 − γ) C + γ I, where C = root′ root.

Every column of ``root`` has length 1, or is 0 for a feature that does not vary. With more features
than rows, the Gram matrix G = root root′ stands in for C, so that nothing d × d is ever formed:

    pinv(C) = root′ pinv(G)² root,    ((1 − γ) C + γ I)⁻¹ = (I − (1 − γ) root′ M⁻¹ root) / γ

with M = (1 − γ) G + γ I.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxbag.core.sample import ROUNDING, Sample
from jaxbag.covariance.spread import COPIES_OF_A_CATEGORY
from jaxbag.numerics import linalg
from jaxbag.numerics.arithmetic import reciprocal
from jaxbag.numerics.linalg import Solve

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
    accurate: Bool[Array, ""] | bool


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
    products: Float[Array, "a a"], varies: Bool[Array, " d"], shrinkage: Array, gram: bool = False
) -> tuple[Solve, Int[Array, ""]]:
    """The inverse of shrunk C or G, and C's rank. Without shrinkage it is the pseudo-inverse."""
    shrinks = shrinkage >= LEAST_SHRINKAGE
    vectors, values = linalg.eigen(products)
    kept = values > RANK_TOLERANCE
    shrunk = (1 - shrinkage) * jnp.maximum(values, 0) + shrinkage
    # What G lacks adds nothing to the solution but rounding, which a tiny γ would magnify.
    real = values > ROUNDING * len(values) * values.max() if gram else True
    inverses = jnp.where(kept | (shrinks & real), 1 / shrunk, 0.0)
    rank = jnp.where(shrinks, varies.sum(), kept.sum())
    return lambda targets: (targets @ vectors * inverses) @ vectors.T, rank


@dataclass(frozen=True)
class Correlation:
    """The correlation of a sample's residuals, held as C or, given a root, as G."""

    sample: Sample
    varies: Bool[Array, " d"]
    products: Float[Array, "a a"]
    fourth_powers: Float[Array, ""]
    root: Root | None = None

    @classmethod
    def of_rows(cls, sample: Sample, varies: Bool[Array, " d"], root: Root) -> Self:
        fourth_powers = (root.gram.diagonal() ** 2 * reciprocal(sample.weights)).sum()
        return cls(sample, varies, root.gram, fourth_powers, root)

    def ledoit_wolf(self) -> Float[Array, ""]:
        """The automatic shrinkage for this sample."""
        return ledoit_wolf(
            self.products, self.fourth_powers, self.sample.weights.sum(), self.varies
        )

    def stable_solver(self, shrinkage: Float[Array, ""]) -> Solver:
        """By eigenvalues, whatever the rank."""
        solve, rank = by_eigenvalues(self.products, self.varies, shrinkage, self.root is not None)
        return Solver(self._for_features(solve, shrinkage, refine=True), rank, True)

    def fast_solver(self, shrinkage: Float[Array, ""], other: Self | None = None) -> Solver:
        """By a direct inverse. It is accurate only where the rank is as high as the shape allows.

        If this is G and C is given as ``other``, it inverts whichever of the two is not singular.
        """
        matrix, spanned = self._filled(shrinkage)
        if other is not None:
            square, varying = other._filled(shrinkage)
            d, extra, regular = len(square), len(matrix) - len(square), spanned >= varying
            square = jnp.pad(square, (0, extra)) + np.diag(np.arange(len(matrix)) >= d)
            matrix, spanned = jnp.where(regular, square, matrix), jnp.minimum(spanned, varying)
        direct, inverse_diagonal = linalg.invert(matrix)
        through_root = self._for_features(direct, shrinkage, refine=False)

        def solve(targets: Array) -> Array:
            if other is None:
                return through_root(targets)
            padded = jnp.pad(targets, [(0, 0), (0, extra)])
            return jnp.where(regular, direct(padded)[:, :d], through_root(targets))

        amplification = jnp.maximum(matrix.diagonal(), 1) @ jnp.abs(inverse_diagonal)
        rank = jnp.where(shrinkage >= LEAST_SHRINKAGE, self.varies.sum(), spanned)
        accurate = amplification < MOST_AMPLIFICATION
        if self.root is not None:
            accurate &= (rank == self.varies.sum()) | ~self._may_be_categories()
        return Solver(solve, rank, accurate)

    def _may_be_categories(self) -> Bool[Array, ""]:
        """Whether few distinct rows recur so often that their lack of spread could be real."""
        weights = self.sample.weights
        enough = jnp.maximum(COPIES_OF_A_CATEGORY * (weights > 0).sum(), self.varies.sum() + 2)
        return weights.sum() >= enough

    def _filled(self, shrinkage: Array) -> tuple[Float[Array, "a a"], Int[Array, ""]]:
        """The shrunk matrix with its known null space filled in, and its highest possible rank."""
        shrunk = (1 - shrinkage) * self.products + shrinkage * jnp.eye(len(self.products))
        null_space = self._null_rows() if self.root else jnp.diag(~self.varies).astype(float)
        # Targets have nothing in the null space, so filling it in changes no solution.
        return shrunk + null_space, len(shrunk) - jnp.rint(null_space.trace()).astype(int)

    def _for_features(self, solve_products: Solve, shrinkage: Array, refine: bool) -> Solve:
        root, shrinks = self.root, shrinkage >= LEAST_SHRINKAGE
        if root is None:
            return solve_products

        def outside_span(targets: Array) -> Array:
            return targets - (1 - shrinkage) * root.to_features(
                solve_products(root.to_rows(targets))
            )

        def solve(targets: Array) -> Array:
            once = solve_products(root.to_rows(targets))
            if not refine:
                spanned = root.to_features(jnp.where(shrinks, once, solve_products(once)))
                return jnp.where(
                    shrinks, (targets - (1 - shrinkage) * spanned) / shrinkage, spanned
                )
            # A tiny γ would magnify the rounding of targets that lie in the span. So their part
            # there is solved by itself, and only the rest is divided by γ.
            inside = root.to_features(solve_products(once))
            rest = outside_span(outside_span(targets)) / shrinkage
            return jnp.where(shrinks, (1 - shrinkage) * inside + rest, inside)

        return solve

    def _null_rows(self) -> Float[Array, "n n"]:
        """Projects on what G always lacks: rows without weight, and the sum over each class."""
        y, weights = self.sample.y, self.sample.weights
        same_class = y[:, None] == y
        unit = jnp.sqrt(weights * reciprocal(jnp.where(same_class, weights, 0).sum(1)))
        return jnp.where(same_class, unit[:, None] * unit, 0) + jnp.diag(weights == 0)
