"""matplotlib plots. Each takes an ``ax``, or makes a figure of its own, and returns the axes."""

from jaxbag.plots.classifiers import boundaries, weights
from jaxbag.plots.mixtures import densities
from jaxbag.plots.results import curves, differences, errors, panels

__all__ = ["boundaries", "curves", "densities", "differences", "errors", "panels", "weights"]
