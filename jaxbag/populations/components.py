"""A population as arrays, with pure functions for use inside ``jit`` and ``vmap``.

p(x | k) = Σ_c w_kc N(x; μ_c, Σ_c),    P(k | x) ∝ π_k p(x | k)
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy.special import ndtr
from jaxtyping import Array, ArrayLike, Float, Int

from jaxbag.numerics import splitmix
from jaxbag.numerics.arithmetic import SHORT_AXIS, barrier, indicators, product
from jaxbag.numerics.classes import TIE, choose
from jaxbag.numerics.tiles import gather
from jaxbag.populations import normal

_FURTHEST, _MARGIN = 1e300, 1e-10


class Components(NamedTuple):
    """C Gaussians, in the order of their classes."""

    priors: Float[Array, " K"]
    classes: Int[Array, " C"]
    weights: Float[Array, " C"]
    """They add up to 1 in each class."""
    means: Float[Array, "C d"]
    roots: Float[Array, "C d d"] | Float[Array, "C d"]
    """Lower triangular with L L′ = Σ or, if every Σ is diagonal, the standard deviations."""
    whitenings: Float[Array, "C d d"] | Float[Array, "C d"]
    """Their inverses."""

    def draw(
        self,
        seed: ArrayLike,
        repetition: ArrayLike,
        rows: Int[Array, " n"],
        stream: ArrayLike = 0,
        stratified_of: Any = None,
    ) -> tuple[Float[Array, "n d"], Int[Array, " n"]]:
        """The rows with these numbers, and their classes. No row depends on which others are drawn.

        With ``stratified_of`` n, the first n rows hold the classes in the priors' shares.
        """
        key = splitmix.bits(splitmix.bits(seed, splitmix.Stream.SIMULATED_ROWS), repetition)
        keys = splitmix.bits(splitmix.bits(key, stream), rows)
        for_class, for_component = (splitmix.fraction(splitmix.bits(keys, i)) for i in (0, 1))
        if stratified_of is not None:
            for_class = (rows + 0.5) / stratified_of
        y = _pick(self.priors, for_class)
        # Class k's weights run from k to k + 1. The margin keeps rounding from crossing over.
        component = _pick(self.weights, y + for_component.clip(_MARGIN, 1 - _MARGIN))

        # Rows run along the last axis, where XLA vectorises.
        features = jnp.arange(self.means.shape[1])[:, None]
        noise = normal.quantile(splitmix.fraction(splitmix.bits(keys, 2 + features)))
        means, roots = _of_rows(self.means, component), jnp.asarray(self.roots)
        if roots.ndim == 2:
            return barrier(means + noise * _of_rows(roots, component)).T, y

        def fill(c: Array, spread: Array) -> Array:
            return jnp.where(component == c, product(gather(roots, c), noise), spread)

        return (means + lax.fori_loop(0, len(roots), fill, noise)).T, y

    def log_densities(self, X: Float[Array, "n d"]) -> Float[Array, "n K"]:
        """log p(x | k)."""

        def add(sums: Array, component: tuple) -> tuple[Array, None]:
            k, weight, mean, whitening = component
            diagonal = whitening.ndim == 1
            whitened = (X - mean) * whitening if diagonal else product(X - mean, whitening.T)
            scales = whitening if diagonal else whitening.diagonal()
            peak = jnp.log(weight) + jnp.log(scales / math.sqrt(2 * math.pi)).sum()
            own = peak - jnp.minimum((whitened**2).sum(1), _FURTHEST) / 2
            return sums.at[k].set(jnp.logaddexp(sums[k], own)), None

        start = jnp.full((len(self.priors), len(X)), -jnp.inf)
        return lax.scan(add, start, (self.classes, self.weights, self.means, self.whitenings))[0].T

    def log_posteriors(self, X: Float[Array, "n d"]) -> Float[Array, "n K"]:
        """log P(k | x)."""
        return jax.nn.log_softmax(self.log_densities(X) + jnp.log(self.priors))

    def classify(self, X: Float[Array, "n d"]) -> Int[Array, " n"]:
        """The Bayes classifier. A tie goes to the first class, and a row with NaN gets −1."""
        choices = choose((self.log_densities(X) + jnp.log(self.priors)).T)
        return jnp.where(jnp.isnan(X).any(1), -1, choices)

    def linear_error(self, coef: Float[Array, " d"], intercept: Array) -> Float[Array, ""]:
        """The error of choosing the second of two classes where coef · x + intercept > 0."""
        size = jnp.abs(coef).max()
        unit = jnp.where(size > 0, coef / size, 0.0)  # so that no square leaves float64
        along = self.roots * unit if self.roots.ndim == 2 else unit @ self.roots
        scores = (self.means @ unit + intercept / size) / jnp.linalg.norm(along, axis=1)
        scores = jnp.where(size > 0, scores, jnp.where(intercept > TIE, jnp.inf, -jnp.inf))
        wrong = ndtr(jnp.where(self.classes == 1, -scores, scores))
        error = self.priors @ (indicators(self.classes, 2) @ (self.weights * wrong))
        return jnp.where(jnp.isnan(coef).any() | jnp.isnan(intercept), jnp.nan, error)


def _of_rows(table: Float[Array, "C d"], component: Int[Array, " n"]) -> Float[Array, "d n"]:
    """Each row's line of the table."""
    if len(table) > SHORT_AXIS:
        return gather(jnp.asarray(table), component).T
    values = table[0][:, None]
    for c in range(1, len(table)):
        values = jnp.where(component == c, table[c][:, None], values)
    return values


def _pick(chances: Float[Array, " C"], places: Float[Array, " n"]) -> Int[Array, " n"]:
    """The entry whose stretch of the running total holds each place. One of length 0 holds none."""
    method = "compare_all" if len(chances) <= 16 else "scan"
    picks = jnp.searchsorted(chances.cumsum(), places, side="right", method=method)
    return jnp.minimum(picks, jnp.where(chances > 0, jnp.arange(len(chances)), 0).max()).astype(int)
