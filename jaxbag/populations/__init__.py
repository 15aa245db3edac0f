"""Populations of Gaussian mixtures, whose Bayes classifier is known."""

from jaxbag.populations.bayes_error import BayesError
from jaxbag.populations.definition import Gaussian
from jaxbag.populations.mixture import Mixture, family
from jaxbag.populations.presets import (
    duin,
    figure_2,
    figure_3,
    ringnorm,
    ripley,
    three_classes_1d,
    three_classes_2d,
    threenorm,
    twonorm,
)

__all__ = [
    "BayesError",
    "Gaussian",
    "Mixture",
    "duin",
    "family",
    "figure_2",
    "figure_3",
    "ringnorm",
    "ripley",
    "three_classes_1d",
    "three_classes_2d",
    "threenorm",
    "twonorm",
]
