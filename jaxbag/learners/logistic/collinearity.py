"""Features that are collinear, or nearly so, in a fit without a penalty.

Sums of squares cannot tell a direction of no spread from one of 10⁻⁸, such as a cubic in calendar
years has. So the thin directions are stretched, and then measured again.
"""

from dataclasses import replace
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float

from jaxbag.core.sample import ROUNDING
from jaxbag.learners.logistic.likelihood import Likelihood, Parameters
from jaxbag.numerics import linalg
from jaxbag.numerics.arithmetic import reciprocal, total

_THIN, _THINNEST, _NONE = 1e-6, 1e-13, 1e-9
"""Eigenvalues of the correlation: those to stretch, the least to go by, and 0 after stretching."""
_MOST_INFLATION = 1e8


class Basis(NamedTuple):
    """The features ``X @ columns − offsets``, in which only exact collinearity is left."""

    columns: Float[Array, "d d"]
    offsets: Float[Array, " d"]
    null: Float[Array, "d d"]
    """Projects on the slopes that change no score."""

    def of(self, likelihood: Likelihood) -> Likelihood:
        sample = likelihood.sample
        return replace(likelihood, sample=replace(sample, X=sample.X @ self.columns - self.offsets))

    def restore(self, parameters: Parameters) -> Parameters:
        """For the features themselves: of equally good slopes, the shortest in standard units."""
        slopes, intercepts = parameters[:, :-1], parameters[:, -1]
        return jnp.column_stack([slopes @ self.columns.T, intercepts - slopes @ self.offsets])


def is_absent(likelihood: Likelihood, varies: Bool[Array, " d"]) -> Bool[Array, ""]:
    return total(jnp.abs(linalg.invert(_correlation(likelihood, varies)[0])[1])) < _MOST_INFLATION


def identity(d: int) -> Basis:
    return Basis(jnp.eye(d), jnp.zeros(d), jnp.zeros((d, d)))


def basis(likelihood: Likelihood, varies: Bool[Array, " d"]) -> Basis:
    correlation, means, scales = _correlation(likelihood, varies)
    vectors, values = linalg.eigen(correlation)
    gains = jnp.where(values < _THIN, lax.rsqrt(jnp.maximum(values, _THINNEST)) - 1, 0.0)
    stretch = jnp.eye(len(varies)) + vectors * gains @ vectors.T

    def by(matrix: Array, null: Array) -> Basis:
        # What is stretched is centred too. The rest keeps its origin, which outliers do not move.
        return Basis(
            scales[:, None] * matrix, means * scales @ (matrix - np.eye(len(matrix))), null
        )

    stretched = by(stretch, jnp.zeros_like(stretch))
    vectors, values = linalg.eigen(stretched.of(likelihood).moments()[1] + jnp.diag(~varies))
    rounding = ROUNDING * jnp.abs(likelihood.sample.origin + means) * scales
    directions = stretch @ vectors
    empty = values <= _NONE + rounding**2 @ directions**2
    vectors, directions = vectors * empty, directions * empty / jnp.linalg.norm(directions, axis=0)
    # Stretching costs digits, so it is kept only where some thin direction is real.
    needed = (gains > 0).sum() > empty.sum()
    stretch = jnp.where(needed, stretch, np.eye(len(stretch)))
    vectors = jnp.where(needed, vectors, directions)
    return by(stretch - directions @ (directions.T @ stretch), vectors @ vectors.T)


def _correlation(likelihood: Likelihood, varies: Bool[Array, " d"]) -> tuple[Array, Array, Array]:
    """With the means, and 1 over the standard deviations."""
    means, covariance = likelihood.moments()
    scales = jnp.where(varies, reciprocal(jnp.sqrt(covariance.diagonal())), 0.0)
    return covariance * scales * scales[:, None] + jnp.diag(~varies), means, scales
