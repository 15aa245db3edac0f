"""The error of the Bayes classifier, where it has a closed form."""

import itertools
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr
from scipy.stats import ncx2

_SAME = 1e-12
_MOST_NONCENTRALITY = 1e8
"""Beyond this, SciPy's noncentral χ² is slow and loses its digits."""


class BayesError(NamedTuple):
    """The least error that any classifier can have, with its Monte Carlo standard error.

    Examples:
        >>> from jaxbag import populations
        >>> error, se = populations.twonorm().bayes_error()
        >>> print(f"{error:.4f} ± {se:.4f}")
        0.0228 ± 0.0000
    """

    error: float
    se: float
    """The standard error of a simulated one, and 0 for a closed form."""


def closed_form(components: Any) -> float | None:
    """For classes of one Gaussian each: on a line, or two with proportional covariances."""
    try:
        with np.errstate(over="raise"):
            return _closed_form(components)
    except FloatingPointError:
        return None


def _closed_form(components: Any) -> float | None:
    priors, classes, _, means, roots, whitenings = components
    if np.count_nonzero(priors) == 1:
        return 0.0
    if len(classes) > len(priors):
        return None
    if means.shape[1] == 1:
        return _on_a_line(*(values.ravel()[priors > 0] for values in (priors, means, roots)))
    if len(priors) > 2:
        return None
    whiten = np.multiply if roots.ndim == 2 else np.matmul
    relative, gap = whiten(whitenings[0], roots[1]), whiten(whitenings[0], means[1] - means[0])
    ratio = relative.flat[0]
    if np.abs(relative / ratio - (1 if roots.ndim == 2 else np.eye(len(gap)))).max() > _SAME:
        return None
    if abs(ratio - 1) <= _SAME:
        return _on_a_line(priors, np.array([0, np.linalg.norm(gap)]), np.ones(2))
    return _of_spheres(priors, gap @ gap, ratio**2, len(gap))


def _on_a_line(priors: np.ndarray, means: np.ndarray, units: np.ndarray) -> float:
    """A class is chosen where it beats every other, which it does on one or two intervals each."""
    error = 0.0
    for k in range(len(priors)):
        # In this class's own standard units, each rival's lead is a t² + b t + c.
        gaps, scales = (means - means[k]) / units, units[k] / units
        a, b = (1 - scales**2) / 2, gaps * scales
        c = np.log(priors * scales / priors[k]) - gaps**2 / 2
        with np.errstate(divide="ignore", invalid="ignore"):
            q = -(b + np.copysign(np.sqrt(b**2 - 4 * a * c), b)) / 2
            crossings = np.r_[q / a, c / q]
        ends = np.unique(np.r_[-40, 40, crossings[np.abs(crossings) < 40]])
        for low, high in itertools.pairwise(ends):
            t = (low + high) / 2
            if np.argmax((a * t + b) * t + c) != k:
                mass = ndtr(high) - ndtr(low) if t < 0 else ndtr(-low) - ndtr(-high)
                error += priors[k] * mass
    return float(error)


def _of_spheres(priors: np.ndarray, gap: float, variance: float, d: int) -> float | None:
    """N(0, I) against N(μ, variance · I), with ‖μ‖² = ``gap``. The boundary is a sphere."""
    if variance < 1:
        return _of_spheres(priors[::-1], gap / variance, 1 / variance, d)
    excess = variance - 1
    if gap * variance / excess**2 > _MOST_NONCENTRALITY:
        return None
    reach = d * np.log(variance) + 2 * np.log(priors[0] / priors[1]) + gap / excess
    radius = max(reach * variance / excess, 0)  # squared, about the centre −μ / excess
    outside = ncx2.sf(radius, d, gap / excess**2)
    inside = ncx2.cdf(radius / variance, d, gap * variance / excess**2)
    return float(priors @ [outside, inside])
