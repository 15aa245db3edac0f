"""Data that ships with jaxbag."""

from importlib import resources

import numpy as np


def ripley() -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Ripley's synthetic two-class data, as ``X, y, X_test, y_test``.

    There are 250 training and 1,000 test rows, with two features and the labels 0 and 1. From
    B. D. Ripley, *Pattern Recognition and Neural Networks* (1996), as distributed in R's MASS.

    Returns:
        The training rows, their labels, the test rows and their labels.

    Examples:
        >>> from jaxbag import datasets
        >>> X, y, X_test, y_test = datasets.ripley()
        >>> X.shape, X_test.shape
        ((250, 2), (1000, 2))
    """
    return *_read("synth_tr.csv"), *_read("synth_te.csv")


def _read(name: str) -> tuple[np.ndarray, np.ndarray]:
    with resources.files(__name__).joinpath(name).open(encoding="utf-8") as file:
        table = np.loadtxt(file, delimiter=",", skiprows=1)
    return table[:, :2].copy(), table[:, 2].astype(int)
