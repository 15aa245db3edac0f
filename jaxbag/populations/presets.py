"""Populations from the literature."""

from typing import Any

import numpy as np

from jaxbag.core.checks import check_integer
from jaxbag.populations.definition import Gaussian
from jaxbag.populations.mixture import Mixture, family

MOST_FEATURES = 1_000_000


@family
def ripley() -> Mixture:
    """The population of ``datasets.ripley``: two Gaussians a class, in two features.

    Returns:
        The population.

    Examples:
        >>> from jaxbag import populations
        >>> X, y = populations.ripley().sample(100)
        >>> X.shape
        (100, 2)
    """
    means = [(-0.7, 0.3), (0.3, 0.3)], [(-0.3, 0.7), (0.4, 0.7)]
    return Mixture([[Gaussian(mean, 0.03) for mean in of_class] for of_class in means])


@family
def figure_2() -> Mixture:
    """That of the chapter's Figure 2: means of −2 and 2, with a standard deviation of 1.2.

    Returns:
        The population.

    Examples:
        >>> from jaxbag import populations
        >>> print(f"{populations.figure_2().bayes_error().error:.4f}")
        0.0478
    """
    return Mixture([Gaussian(-2, 1.2**2), Gaussian(2, 1.2**2)])


@family
def figure_3() -> Mixture:
    """That of the chapter's Figure 3: means of 4 and 9, with a standard deviation of 1.5.

    Returns:
        The population.

    Examples:
        >>> from jaxbag import populations
        >>> print(f"{populations.figure_3().bayes_error().error:.4f}")
        0.0478
    """
    return Mixture([Gaussian(4, 1.5**2), Gaussian(9, 1.5**2)])


@family
def three_classes_1d() -> Mixture:
    """Three classes on a line, with unequal priors and variances.

    Returns:
        The population.

    Examples:
        >>> from jaxbag import populations
        >>> populations.three_classes_1d().priors
        array([0.2, 0.3, 0.5])
    """
    return Mixture([Gaussian(0, 1), Gaussian(-3, 0.5**2), Gaussian(2, 2**2)], [0.2, 0.3, 0.5])


@family
def three_classes_2d() -> Mixture:
    """Three classes in the plane: a round one, a correlated one and a tight one.

    Returns:
        The population.

    Examples:
        >>> from jaxbag import populations
        >>> populations.three_classes_2d().priors
        array([0.4, 0.3, 0.3])
    """
    classes = Gaussian([0, 0]), Gaussian([-1, -1], [[1, 0.7], [0.7, 1]]), Gaussian([1, 1], 0.25)
    return Mixture(classes, [0.4, 0.3, 0.3])


@family
def twonorm(d: int = 20) -> Mixture:
    """Breiman's N(a, I) against N(−a, I), with every aⱼ = 2 / √d.

    Args:
        d: The number of features.

    Returns:
        The population.

    Examples:
        >>> from jaxbag import populations
        >>> print(f"{populations.twonorm(d=10).bayes_error().error:.4f}")
        0.0228
    """
    a = 2 * _diagonal(d)
    return Mixture([Gaussian(a), Gaussian(-a)])


@family
def threenorm(d: int = 20) -> Mixture:
    """Breiman's equal mix of the two classes of ``twonorm``, against N((a, −a, a, …), I).

    Args:
        d: The number of features.

    Returns:
        The population.

    Examples:
        >>> from jaxbag import populations
        >>> populations.threenorm(d=10).d
        10
    """
    a = 2 * _diagonal(d)
    return Mixture([[Gaussian(a), Gaussian(-a)], Gaussian(a * (-1) ** np.arange(len(a)))])


@family
def ringnorm(d: int = 20) -> Mixture:
    """Breiman's N(0, 4I) against N(c, I), with every cⱼ = 1 / √d, as in R's mlbench.

    Args:
        d: The number of features.

    Returns:
        The population.

    Examples:
        >>> from jaxbag import populations
        >>> print(f"{populations.ringnorm().bayes_error().error:.4f}")
        0.0150
    """
    c = _diagonal(d)
    return Mixture([Gaussian(0 * c, 4), Gaussian(c)])


@family
def duin(d: int = 30) -> Mixture:
    """Duin's: means that differ by (3, 3, 0, …), and variances of (1, 40, 1, …).

    Args:
        d: The number of features, 2 or more.

    Returns:
        The population.

    Examples:
        >>> from jaxbag import populations
        >>> print(f"{populations.duin().bayes_error().error:.4f}")
        0.0644
    """
    features = np.arange(check_integer("d", d, 2, MOST_FEATURES))
    mean, variances = 3.0 * (features < 2), np.where(features == 1, 40, 1)
    return Mixture([Gaussian(0 * mean, variances), Gaussian(mean, variances)])


PRESETS = {
    preset.__name__: preset
    for preset in (
        *(ripley, figure_2, figure_3, three_classes_1d, three_classes_2d),
        *(twonorm, threenorm, ringnorm, duin),
    )
}


def _diagonal(d: Any) -> np.ndarray:
    """The vector of length 1 with equal entries."""
    d = check_integer("d", d, 1, MOST_FEATURES)
    return np.full(d, d**-0.5)
