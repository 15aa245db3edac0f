"""Repeated stratified cross-validation.

The rows stand class by class, each class in a random order, and are dealt out to the folds in turn.
So folds differ by at most one row, in all and in each class.
"""

from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxbag.core.checks import check_integer
from jaxbag.ensemble.resample import SamplingFrame, sampling_frame
from jaxbag.numerics import splitmix
from jaxbag.numerics.digest import digest_of
from jaxbag.numerics.splitmix import shuffled
from jaxbag.numerics.tiles import gather
from jaxbag.study.designs.base import OfOwnData
from jaxbag.study.records import Scale
from jaxbag.study.source import Address, Dimensions, LabelledRows, Source, repeating, rows_of


class CrossValidation(OfOwnData):
    """Stratified folds, dealt anew for each repetition, which so classifies every row once.

    Args:
        X: The (n, d) rows, as an array or a frame.
        y: Their labels.
        folds: From 2 to the number of rows, which leaves one out.

    Examples:
        >>> from jaxbag import CrossValidation, datasets
        >>> X, y, X_test, y_test = datasets.ripley()
        >>> CrossValidation(X, y, folds=10)  # the first argument of a Study
        CrossValidation(n=250, d=2, n_classes=2, folds=10)
    """

    fixed = "folded rows"

    def __init__(self, X: Any, y: Any, folds: int = 5) -> None:
        super().__init__(X, y)
        self._set(folds=folds)

    def settings(self) -> dict[str, Any]:
        """A grid can set ``folds``."""
        return {"folds": self.dimensions.folds}

    def _set(self, **settings: Any) -> None:
        n, d = self.training.X.shape
        folds = check_integer("folds", settings["folds"], 2, n)
        self.dimensions = Dimensions(n - n // folds, d, len(self.classes), -(-n // folds), folds)

    def training_sizes(self) -> np.ndarray:
        """The rows outside each fold."""
        n, folds = len(self.training.X), self.dimensions.folds
        return n - _fold_size(n, folds, np.arange(folds))

    def source(self) -> Source:
        """The rows, and the means to deal them out on the device."""
        X, y = self.training.X, self.training.y
        return _Source(
            X, y, sampling_frame(y, len(self.classes), stratify=True), self.dimensions.folds
        )

    def scale(self) -> Scale:
        """Errors count all rows, fold by fold."""
        n = len(self.training.X)
        sizes = (n - self.training_sizes()).tolist()
        return Scale(n, len(sizes), self.fixed, fold_sizes=sizes)

    def digest(self) -> str:
        """A digest of the rows and their classes."""
        return digest_of(self.training.X, self.training.y)

    def __repr__(self) -> str:
        n, (_, d, n_classes, _, folds) = len(self.training.X), self.dimensions
        return f"CrossValidation({n=}, {d=}, {n_classes=}, {folds=})"


def _fold_size(n: int, folds: int, fold: Any) -> Any:
    """The test rows of a fold."""
    return (n - fold + folds - 1) // folds


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class _Source:
    X: Any
    y: Any
    frame: SamplingFrame
    folds: int = field(metadata={"static": True})

    def size(self, fold: Array) -> Array:
        return len(self.y) - _fold_size(len(self.y), self.folds, fold)

    def training(self, address: Address, n: int) -> LabelledRows:
        turn, other = jnp.divmod(repeating(self.size(address.fold), n), self.folds - 1)
        return self._at(address, turn * self.folds + other + (other >= address.fold))

    def test(self, address: Address, positions: Array) -> LabelledRows:
        return self._at(address, positions * self.folds + address.fold)

    def _at(self, address: Address, places: Array) -> LabelledRows:
        """The rows at these places in the repetition's order."""
        sizes, rows = jnp.asarray(self.frame.sizes), jnp.asarray(self.frame.rows)
        real, places = places < len(rows), jnp.minimum(places, len(rows) - 1)
        classes = gather(jnp.asarray(self.y), gather(rows, places))
        start, size = gather(sizes.cumsum() - sizes, classes), gather(sizes, classes)
        key = splitmix.bits(splitmix.bits(address.seed, splitmix.Stream.FOLDS), address.repetition)
        ranks = shuffled(splitmix.bits(key, classes), places - start, size)
        return rows_of(self.X, self.y, gather(rows, start + ranks), real)
