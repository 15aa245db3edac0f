"""The negative log likelihood and its derivatives, a tile of rows at a time.

Parameters are C lines of d slopes and an intercept. Two classes have one line, the log odds of the
second, and more have one each.
"""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from jaxbag.core.sample import Sample
from jaxbag.numerics.arithmetic import (
    MIDDLING_AXIS,
    barrier,
    greatest,
    indicators,
    product,
    sum_over,
    triangle_positions,
)
from jaxbag.numerics.tiles import gather, power_of_two_below

Parameters = Float[Array, "C d+1"]
_TILE, _FEWEST_ROWS, _MOST_ROWS = 2**18, 128, 1024


def n_lines(n_classes: int) -> int:
    return 1 if n_classes == 2 else n_classes


def rows_a_tile(width: int) -> int:
    """How many rows to take at a time, if each makes so many numbers."""
    return min(max(power_of_two_below(_TILE // width), _FEWEST_ROWS), _MOST_ROWS)


@dataclass(frozen=True)
class Likelihood:
    sample: Sample
    present: Bool[Array, " K"]
    shared: bool = False
    """Whether all members have the same rows, and differ in their weights alone."""
    used: Any = None
    """Where the padding starts, if at the same row for all members."""

    def with_gradient(self, parameters: Parameters) -> tuple[Array, Parameters]:
        def of_tile(tile: Sample) -> tuple[Array, Array]:
            loss, residuals, _ = self._terms(tile, parameters)
            return loss, _by_column(residuals, tile.X)

        return self._add_up(of_tile, 2 * parameters.shape[1])

    def with_hessian(self, parameters: Parameters) -> tuple[Array, Parameters, Float[Array, "P P"]]:
        C, width = parameters.shape
        pairs = np.triu_indices(C)

        def of_tile(tile: Sample) -> tuple[Array, Array, Array]:
            loss, residuals, (shares, curvatures) = self._terms(tile, parameters)
            if C > 1:
                mixed = -gather(shares * tile.weights, pairs[0]) * gather(shares, pairs[1])
                own = gather(curvatures, pairs[0])
                curvatures = jnp.where((pairs[0] == pairs[1])[:, None], own, mixed)
            return loss, _by_column(residuals, tile.X), self._products(tile, curvatures)

        loss, gradient, products = self._add_up(of_tile, self._width(C))
        lines, columns = triangle_positions(C), self._columns(C)
        hessian = gather(products, (lines[:, None, :, None], columns[:, None]))
        return loss, gradient, hessian.reshape(C * width, C * width)

    def curvature_moments(self, parameters: Parameters) -> tuple[Array, Array]:
        """For each line, the sums of the curvature times each column, and times its square."""

        def of_tile(tile: Sample) -> tuple[Array, Array]:
            curvatures = self._terms(tile, parameters)[2][1]
            return _by_column(curvatures, tile.X), _by_column(curvatures, tile.X**2)

        return self._add_up(of_tile, parameters.shape[1] // 4)

    def widest_log_odds(self, parameters: Parameters) -> Float[Array, ""]:
        """The most by which one class leads another, in any row."""
        scores = parameters[:, :-1] @ self.sample.X.T + parameters[:, -1:]
        scores = jnp.where(self.present[-len(scores) :, None], scores, jnp.nan)
        leads = (
            jnp.abs(scores[0])
            if len(scores) == 1
            else jnp.nanmax(scores, 0) - jnp.nanmin(scores, 0)
        )
        return jnp.where(self.sample.weights > 0, leads, 0.0).max()

    def moments(self) -> tuple[Float[Array, " d"], Float[Array, "d d"]]:
        """The features' means and covariance."""
        products = self._add_up(
            lambda tile: self._products(tile, tile.weights[None]), self._width(1)
        )
        moments = gather(products[0], self._columns(1))
        moments /= moments[-1, -1]
        return moments[-1, :-1], moments[:-1, :-1] - moments[-1, :-1] * moments[:-1, -1:]

    def _terms(self, rows: Sample, parameters: Parameters) -> tuple[Array, Array, Any]:
        """The loss, w (p − y), and p with w p (1 − p). None of them cancels where p is near 1."""
        scores = product(parameters[:, :-1], rows.X.T) + parameters[:, -1:]
        if len(parameters) == 1:
            signs = 2.0 * rows.y - 1
            margins = signs * scores
            rest = jnp.exp(-jnp.abs(margins))
            larger, wrong = 1 / (1 + rest), margins < 0
            losses = jnp.log1p(rest) - jnp.where(wrong, margins, 0.0)
            residuals = -signs * jnp.where(wrong, larger, rest * larger)
            shares, variances = None, rest * larger**2
        else:
            scores = barrier(jnp.where(self.present[:, None], scores, -jnp.inf))
            scores -= barrier(greatest(scores, written_out=MIDDLING_AXIS))
            odds, own = barrier(jnp.exp(scores)), indicators(rows.y, len(scores))
            # All but one of the classes that have the best odds, which are 1.
            rest = sum_over(lambda odds: jnp.where(odds < 1, odds, 0.0), odds)
            rest = barrier(rest + (sum_over(lambda odds: jnp.where(odds < 1, 0.0, 1.0), odds) - 1))
            shares = odds / (1 + rest)
            complements = jnp.where(odds < 1, 1 - shares, rest / (1 + rest))
            of_own = sum_over(lambda own, score: jnp.where(own, score, 0.0), own, scores)
            losses = jnp.log1p(rest) - jnp.where(rows.weights > 0, of_own, 0.0)
            residuals, variances = jnp.where(own, -complements, shares), shares * complements
        weights = rows.weights
        return (weights * losses).sum(), weights * residuals, (shares, weights * variances)

    def _products(self, rows: Sample, weights: Float[Array, "a n"]) -> Float[Array, "a b"]:
        """For each line of weights, the products of columns, where ``_columns`` finds them."""
        design = jnp.pad(rows.X, [(0, 0), (0, 1)], constant_values=1.0)
        if not self._has_table(len(weights)):
            return (barrier(design.T * weights) @ barrier(design)).reshape(1, -1)
        first, second = np.triu_indices(design.shape[1])
        return weights @ (gather(design.T, first) * gather(design.T, second)).T

    def _has_table(self, n_lines: int) -> bool:
        return self.shared or n_lines > 1

    def _columns(self, n_lines: int) -> np.ndarray:
        width = self.sample.X.shape[1] + 1
        return (
            triangle_positions(width)
            if self._has_table(n_lines)
            else np.arange(width**2).reshape(-1, width)
        )

    def _width(self, n_lines: int) -> int:
        width = self.sample.X.shape[1] + 1
        return width * (width + 1) // 2 if self._has_table(n_lines) else width // 4

    def _add_up(self, term: Any, width: int) -> Any:
        return self.sample.add_up(term, rows_a_tile(max(width, 1)), self.used)


def _by_column(values: Float[Array, "C n"], X: Float[Array, "n d"]) -> Parameters:
    """The sums of the values times each feature, and times the intercept's column of ones."""
    return jnp.concatenate([values @ X, values.sum(1, keepdims=True)], 1)
