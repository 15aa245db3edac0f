"""A population as users write it, checked and turned into arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from jaxbag.core import checks
from jaxbag.core.checks import LARGEST_VALUE
from jaxbag.estimators import validation
from jaxbag.estimators.validation import MOST_CLASSES
from jaxbag.numerics.digest import digest_of
from jaxbag.populations.components import Components

MOST_NUMBERS = 2**27
"""The limit on components × features, or × features² with any full covariance."""
_SYMMETRY, _LEAST_EIGENVALUE = 1e-6, 1e-12


@dataclass(frozen=True, eq=False)
class Gaussian:
    """One component of a class.

    Args:
        mean: d numbers, or one where d is 1.
        covariance: One variance for every feature, d variances, or a d × d matrix.
        weight: Its share of its class. Without weights, a class's components have equal shares.

    Examples:
        >>> from jaxbag.populations import Gaussian, Mixture
        >>> two_humps = [Gaussian([2, 0], 0.5, weight=0.8), Gaussian([-2, 1], [1, 0.1], weight=0.2)]
        >>> Mixture([Gaussian([0, 0], [[1, 0.7], [0.7, 1]]), two_humps])
        Mixture(d=2, priors=[0.5, 0.5], n_components=3)
    """

    mean: Any
    covariance: Any = 1.0
    weight: float | None = None


def components(classes: Any, priors: Any) -> Components:
    """The arrays, or a ``ValueError`` that names the class, the component and the fault."""
    if not isinstance(classes, Sequence) or not 2 <= len(classes) <= MOST_CLASSES:
        raise ValueError(
            f"classes must be a list of 2 to {MOST_CLASSES:,} classes, each a Gaussian or a list "
            f"of them, not {classes!r}."
        )
    priors = validation.by_label("priors", priors, list(range(len(classes))), "classes")
    shares = _shares(priors, len(classes), "priors", "classes")
    numbers, weights, roots = [], [], []
    means: list[np.ndarray] = []
    for k, given in enumerate(classes):
        parts = [given] if isinstance(given, Gaussian) else given
        if not isinstance(parts, Sequence) or {type(part) for part in parts} != {Gaussian}:
            raise ValueError(f"Class {k} must be a Gaussian or a list of them, not {given!r}.")
        stated = [part.weight for part in parts]
        unstated = all(weight is None for weight in stated)
        name = f"The weights of class {k}"
        weights += list(_shares(None if unstated else stated, len(parts), name, "components"))
        for c, part in enumerate(parts):
            owner = f"class {k}" + f", component {c}," * (len(parts) > 1)
            means.append(_mean(part.mean, owner, len(means[0]) if means else None))
            roots.append(_root(part.covariance, owner, len(means[0])))
            numbers.append(k)

    d, full = len(means[0]), any(root.ndim == 2 for root in roots)
    if len(roots) * d ** (1 + full) > MOST_NUMBERS:
        raise ValueError(
            f"{len(roots):,} components of {d:,} features would hold over {MOST_NUMBERS:,} numbers."
        )
    if full:
        roots = [root if root.ndim == 2 else np.diag(root) for root in roots]
    inverses = [
        solve_triangular(root, np.eye(d), lower=True) if full else 1 / root for root in roots
    ]
    arrays: list[Any] = [np.array(a) for a in (shares, numbers, weights, means, roots, inverses)]
    for array in arrays:
        array.flags.writeable = False
    return Components(*arrays)


def digest(classes: Any, own: Components) -> str:
    """Of the covariances as they were given: machines round a Cholesky factor differently."""
    parts = (part for one in classes for part in ([one] if isinstance(one, Gaussian) else one))
    return digest_of(*own[:4], *(part.covariance for part in parts))


def _shares(given: Any, count: int, name: str, what: str) -> np.ndarray:
    given = checks.spelt_out(given, count)
    checks.check_priors(given, count, name, what)
    shares = np.ones(count) if given is None else np.asarray(given, float)
    return shares / shares.sum()


def _numbers(values: Any, name: str, largest: float) -> np.ndarray:
    try:
        array = np.asarray(values).astype(float, casting="same_kind")
    except (TypeError, ValueError):
        raise ValueError(f"{name} must hold real numbers, not {values!r}.") from None
    if not (np.abs(array) <= largest).all():
        raise ValueError(f"{name} holds NaN, infinity or a number beyond ±{largest:g}.")
    return array


def _mean(values: Any, owner: str, d: int | None) -> np.ndarray:
    mean = np.atleast_1d(_numbers(values, f"The mean of {owner}", LARGEST_VALUE))
    if mean.ndim > 1 or not mean.size or d not in (None, len(mean)):
        wanted = "a list of numbers" if d is None else f"{d} number(s), like the first"
        raise ValueError(f"The mean of {owner} must be {wanted}, but its shape is {mean.shape}.")
    return mean


def _root(values: Any, owner: str, d: int) -> np.ndarray:
    """The standard deviations of a diagonal covariance, or else its Cholesky factor."""
    name = f"The covariance of {owner}"
    covariance = _numbers(values, name, LARGEST_VALUE**2)
    if covariance.shape not in ((), (d,), (d, d)):
        raise ValueError(
            f"{name} must be one variance, {d} of them or a {d} × {d} matrix, "
            f"but its shape is {covariance.shape}."
        )
    variances = covariance.diagonal() if covariance.ndim == 2 else np.broadcast_to(covariance, d)
    for j in np.flatnonzero(variances < LARGEST_VALUE**-2):
        raise ValueError(
            f"{name} gives feature {j} the variance {variances[j]:g}. "
            f"It must be at least {LARGEST_VALUE**-2:g}."
        )
    units = np.sqrt(variances)
    if covariance.ndim < 2 or np.count_nonzero(covariance) == d:
        return units
    correlation = covariance / units / units[:, None]
    for i, j in np.argwhere(np.abs(correlation - correlation.T) > _SYMMETRY):
        raise ValueError(
            f"{name} is not symmetric: it has {covariance[i, j]:g} at ({i}, {j}), "
            f"but {covariance[j, i]:g} at ({j}, {i})."
        )
    correlation = (correlation + correlation.T) / 2
    if (least := np.linalg.eigvalsh(correlation)[0]) <= _LEAST_EIGENVALUE:
        raise ValueError(
            f"{name} is not positive definite: its correlation matrix has the eigenvalue "
            f"{least:.3g}. Weaken the correlations, or drop a redundant feature."
        )
    return units[:, None] * np.linalg.cholesky(correlation)
