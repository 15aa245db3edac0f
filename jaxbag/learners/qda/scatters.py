"""Each class's scatter about its mean, in pooled standard deviations.

With more features than rows, all classes have the same mean and covariance outside the span of the
rows. Coordinates within that span are then all that is needed, and nothing d × d is formed.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.ops import segment_sum
from jax.scipy.linalg import block_diag
from jaxtyping import Array, Bool, Float

from jaxbag.core.protocols import Task
from jaxbag.core.sample import Sample
from jaxbag.covariance import directions, moments
from jaxbag.covariance.correlation import RANK_TOLERANCE
from jaxbag.covariance.spread import (
    Residuals,
    Spread,
    contrasts,
    floored,
    for_distances,
    rounding_noise,
)
from jaxbag.numerics import linalg
from jaxbag.numerics.arithmetic import every, reciprocal, total
from jaxbag.numerics.tiles import anywhere, gather, power_of_two_below, sum_tiles

Divisor = Callable[[Float[Array, " K"]], Float[Array, ""]]
_TILE = 2**17
_UNSORTED_CLASSES = 3
"""Up to this many, a pass over all rows for each is quicker than sorting them by class."""
_MOST_CLASS_PRODUCTS = 2**14
"""A table multiplies every row into every class, and so pays only up to this width."""


class Scatters(NamedTuple):
    counts: Float[Array, " K"]
    means: Float[Array, "K d"]
    spread: Float[Array, " d"]
    projection: Float[Array, "r d"] | None
    centres: Float[Array, "K r"]
    units: Float[Array, " r"]
    """The standard unit of each coordinate, and 0 for one to ignore."""
    scatters: Float[Array, "K r r"]
    fixed: Bool[Array, " r"]
    """Where no class has any spread, so that all are given the unit."""
    noise: Float[Array, " r"]
    axes: Float[Array, "r r"]
    """In columns, the steps in the coordinates that are units of Mahalanobis distance."""
    whitening: Float[Array, "r r"] | None = None
    """The combinations of standard units that the scatters are of. None is the identity."""
    squares: Float[Array, "K r"] | None = None
    """The sums that the scatters were cancelled from, if they were."""
    accurate: Bool[Array, ""] | bool = True


def n_coordinates(n: int, d: int, n_classes: int) -> int:
    return min(d, n + 2 * n_classes)


def shared_memory(task: Task) -> int:
    """The numbers that members share, or 0 if each does better with its own rows."""
    n, d, K, layout, stable = task
    if stable or layout.features is not None or n_coordinates(task.rows, d, K) < d:
        return 0
    if K * d * d > _MOST_CLASS_PRODUCTS or (moments.is_sparse(n, layout.rows) and d > 2):
        return 0
    return moments.table_memory(n, d, K, by_class=True)


def working_memory(n: int, d: int, n_classes: int) -> int:
    r = n_coordinates(n, d, n_classes)
    return n * (d + 12) + (6 * r * d if r < d else 3 * min(2 * n * d, _TILE + 1024 * d))


def of_moments(sample: Sample, sums: moments.Moments, divisor: Divisor) -> Scatters:
    """From sums that members share, but which may cancel digits."""
    counts, means, scatters, squares = sums
    within = jnp.stack([total(scatters[:, j, j]) for j in range(means.shape[1])])
    spread, varies = jnp.sqrt(within * reciprocal(divisor(counts))), total(squares) > 0
    above_noise = spread > 2 * rounding_noise(sample, counts, means)
    accurate = every(jnp.where(varies, above_noise, every(contrasts(counts, means) == 0)))
    data = _standardised(sample, counts, means, scatters, Spread(spread, ~varies), spread)
    return data._replace(squares=squares * reciprocal(spread) ** 2, accurate=accurate)


def of_rows(sample: Sample, divisor: Divisor, shrinkage: Any = None) -> Scatters:
    """From the rows. Given the ``shrinkage``, it also looks for thin directions."""
    (n, d), K, residuals = sample.X.shape, sample.n_classes, Residuals(sample)
    if n_coordinates(n, d, K) < d:
        return _in_span_of_rows(sample, residuals, divisor)

    def by_class(columns: Array | None = None) -> Float[Array, "K d d"]:
        if K <= _UNSORTED_CLASSES:
            return residuals.scatters(columns)
        return _by_class(sample, lambda rows: residuals.root(sample.rows(rows), columns), d)

    counts, means, scatters = residuals.counts, residuals.means, by_class()
    spread = _spread(sample, residuals, scatters.sum(0).diagonal(), divisor)
    units = for_distances(sample, counts, means, spread)
    data = _standardised(sample, counts, means, scatters, spread, units)
    if shrinkage is None:
        return data

    correlation = total(data.scatters) * reciprocal(divisor(counts))
    thin = directions.find(sample, residuals, spread, correlation, shrinkage)
    columns = thin.whitening * jnp.where(spread.flat, 0.0, reciprocal(spread.values))[:, None]
    again = lax.cond(anywhere(thin.found), lambda: by_class(columns), lambda: data.scatters)
    return data._replace(
        scatters=jnp.where(thin.found, again * thin.kept * thin.kept[:, None], data.scatters),
        fixed=jnp.where(thin.found, ~thin.kept, data.fixed),
        noise=jnp.where(thin.found, data.noise @ jnp.abs(thin.whitening) * thin.kept, data.noise),
        axes=jnp.where(thin.found, units[:, None] * thin.axes, data.axes),
        whitening=jnp.where(thin.found, thin.whitening, np.eye(d)),
    )


def _in_span_of_rows(sample: Sample, residuals: Residuals, divisor: Divisor) -> Scatters:
    n, K, counts, means = len(sample.X), sample.n_classes, residuals.counts, residuals.means
    root, differences = residuals.root(sample), contrasts(counts, means)
    spread = _spread(sample, residuals, (root**2).sum(0), divisor)
    # Features with and without spread differ in their covariance, so their axes must not mix.
    parts = (jnp.concatenate([root, differences]), ~spread.flat), (differences, spread.flat)
    varying, fixed = (
        linalg.basis(rows * (scales := jnp.where(own, reciprocal(spread.values), 0.0))) * scales
        for rows, own in parts
    )
    projection, is_fixed = jnp.concatenate([varying, fixed]), jnp.arange(n + 2 * K) >= n + K
    root = jnp.where(is_fixed, 0.0, root @ projection.T)
    scatters = _by_class(sample, lambda rows: gather(root, rows), n + 2 * K)

    units = for_distances(sample, counts, means, spread)
    axes = block_diag(jnp.eye(n + K), fixed * units @ linalg.basis(fixed * units).T)
    ones, centres = jnp.ones(n + 2 * K), means @ projection.T
    noise = ones * RANK_TOLERANCE**0.5
    return Scatters(
        counts, means, units, projection, centres, ones, scatters, is_fixed, noise, axes
    )


def _spread(sample: Sample, residuals: Residuals, squares: Array, divisor: Divisor) -> Spread:
    within = jnp.sqrt(squares * reciprocal(divisor(residuals.counts)))
    return floored(sample, residuals.counts, residuals.means, within)


def _standardised(
    sample: Sample, counts: Array, means: Array, scatters: Array, spread: Spread, of_metric: Array
) -> Scatters:
    units, flat = spread
    scales = jnp.where(flat, 0.0, reciprocal(units))
    scatters, noise = scatters * scales * scales[:, None], rounding_noise(sample, counts, means)
    axes = jnp.eye(len(units)) * of_metric
    return Scatters(
        counts, means, of_metric, None, means, units, scatters, flat, noise * scales, axes
    )


def _by_class(sample: Sample, root: Callable[[Array], Array], r: int) -> Float[Array, "K r r"]:
    """Each class's root′ root. Rows go in runs of one class, so that K adds no work."""
    n, K = len(sample.y), sample.n_classes
    length = min(max(power_of_two_below(n // (4 * K)), 8), 1024)
    order, sizes = jnp.argsort(sample.y), jnp.bincount(sample.y, length=K)
    n_runs, ends = -(-sizes // length), sizes.cumsum()
    run = jnp.arange(n // length + K)
    classes = jnp.searchsorted(n_runs.cumsum(), run, side="right").clip(max=K - 1)
    starts = gather(ends - sizes - length * (n_runs.cumsum() - n_runs), classes) + length * run

    def of_runs(runs: tuple[Array, Array, Array]) -> Array:
        classes, starts, ends = runs
        positions = starts[:, None] + jnp.arange(length)
        rows = root(gather(order, positions.clip(max=n - 1).ravel())).reshape(-1, length, r)
        rows = jnp.where((positions < ends[:, None])[..., None], rows, 0.0)
        return segment_sum(rows.mT @ rows, classes, K)

    at_once = max(_TILE // (r * max(length, r)), K // 2)
    return sum_tiles(of_runs, (classes, starts, gather(ends, classes)), at_once)
