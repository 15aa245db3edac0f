"""What a study asks of a design on the host."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np

from jaxbag.core.sample import Box, TrainingSet
from jaxbag.estimators import validation
from jaxbag.study.records import Fixed, Scale
from jaxbag.study.source import Dimensions, Source


class Design(ABC):
    """A way to give each repetition its training and test data."""

    classes: np.ndarray
    columns: list[Any] | None = None
    dimensions: Dimensions
    fixed: ClassVar[Fixed] = None
    """The data that no number of repetitions renews."""
    knows_posteriors: ClassVar[bool] = False
    """Whether its source has probes, and the true posteriors there."""

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """Those that a grid can set."""

    @abstractmethod
    def _set(self, **settings: Any) -> None:
        """Check and take all of ``settings``."""

    @abstractmethod
    def source(self) -> Source:
        """The data in the form that the compiled study reads."""

    @abstractmethod
    def scale(self) -> Scale:
        """What it takes to read its errors."""

    @abstractmethod
    def bounds(self) -> Box:
        """Roughly those of a training set."""

    def digest(self) -> str | None:
        """A digest of any rows that the user gave."""
        return None

    @property
    def varies(self) -> bool:
        """Whether repetitions have different data."""
        return True

    def training_sizes(self) -> np.ndarray:
        """The rows in each fold's training set."""
        return np.array([self.dimensions.n])

    def example(self, n: int) -> TrainingSet:
        """A training set to check settings against. Its values are made up, and cannot leak."""
        X = np.broadcast_to(0.0, (n, self.dimensions.d))
        y = np.arange(n, dtype=np.int32) % len(self.classes)
        return TrainingSet(X, y, self.classes, self.bounds(), None, None, self.columns, 0)

    def with_settings(self, cell: Mapping[str, Any]) -> Self:
        """The design once the cell has set those of its keys that the design has."""
        other = copy.copy(self)
        other._set(**{key: cell.get(key, value) for key, value in self.settings().items()})
        return other


class OfOwnData(Design):
    """A design that takes its training rows from the user's."""

    def __init__(self, X: Any, y: Any) -> None:
        training = validation.training_set(X, y)
        # A copy, so that what was checked is what runs.
        self.training = training._replace(X=training.X.copy())
        self.classes, self.columns = training.classes, training.columns

    def bounds(self) -> Box:
        """The bounding box of the user's training rows."""
        return self.training.bounds
