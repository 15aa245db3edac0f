"""One test set, and one training set or subsets of it."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxbag.core.sample import Layout, TrainingSet
from jaxbag.ensemble.resample import Draws, SamplingFrame, Scheme, sampling_frame
from jaxbag.estimators import validation
from jaxbag.estimators.recipe import amount
from jaxbag.numerics import splitmix
from jaxbag.numerics.digest import digest_of
from jaxbag.study.designs.base import OfOwnData
from jaxbag.study.records import Scale
from jaxbag.study.source import Address, Dimensions, LabelledRows, Source, repeating, rows_of


class Holdout(OfOwnData):
    """One training set and one test set.

    Args:
        X: The (n, d) training rows, as an array or a frame.
        y: Their labels.
        X_test: The test rows, with the same columns.
        y_test: Their labels, each of which occurs in ``y``.
        n_train: A count or a fraction of the training rows, which each repetition draws anew,
            without replacement and in the classes' shares. None takes them all, as they are.

    Examples:
        >>> from jaxbag import Holdout, datasets
        >>> Holdout(*datasets.ripley(), n_train=0.2)  # the first argument of a Study
        Holdout(n=250, n_train=50, n_test=1000, d=2, n_classes=2)
    """

    fixed = "test rows"

    def __init__(
        self, X: Any, y: Any, X_test: Any, y_test: Any, n_train: float | None = None
    ) -> None:
        super().__init__(X, y)
        test = validation.features(X_test, "X_test")
        _check_same_features(X, X_test, self.training.X.shape[1], test.shape[1])
        truth = validation.checked_labels(y_test, len(test), "y_test", "X_test")
        self._test = test.copy(), _class_numbers(truth, self.classes)
        self._set(n_train=n_train)

    def settings(self) -> dict[str, Any]:
        """A grid can set ``n_train``."""
        return {"n_train": self._n_train}

    def _set(self, **settings: Any) -> None:
        (n, d), K, self._n_train = self.training.X.shape, len(self.classes), settings["n_train"]
        if self.varies and (n := amount("n_train", self._n_train, n, n, "rows")) <= K:
            raise ValueError(f"n_train gives {n} rows, and it must give more than the {K} classes.")
        self.dimensions = Dimensions(n, d, K, len(self._test[0]))

    @property
    def varies(self) -> bool:
        """Whether each repetition draws a subset of the training rows."""
        return self._n_train is not None

    def example(self, n: int) -> TrainingSet:
        """The training set itself, unless subsets of it are drawn."""
        return super().example(n) if self.varies else self.training

    def source(self) -> Source:
        """Both sets, and the means to draw training subsets on the device."""
        X, y = self.training.X, self.training.y
        frame = sampling_frame(y, len(self.classes), stratify=True) if self.varies else None
        return _Source(X, y, *self._test, frame, self.dimensions.n if self.varies else None)

    def scale(self) -> Scale:
        """Errors count the fixed test rows."""
        return Scale(self.dimensions.n_test, fixed=self.fixed)

    def digest(self) -> str:
        """A digest of the training and test sets."""
        return digest_of(self.training.X, self.training.y, *self._test)

    def __repr__(self) -> str:
        n_train, d, n_classes, n_test, _ = self.dimensions
        n, subset = len(self.training.X), f", {n_train=}" * self.varies
        return f"Holdout({n=}{subset}, {n_test=}, {d=}, {n_classes=})"


class _Source(NamedTuple):
    X: Any
    y: Any
    X_test: Any
    y_test: Any
    frame: SamplingFrame | None
    n_train: Any

    def size(self, fold: Array) -> Array | None:
        return self.n_train

    def training(self, address: Address, n: int) -> LabelledRows:
        if self.frame is None:
            return LabelledRows(self.X, self.y, jnp.arange(n))
        scheme = Scheme(self.n_train, None, Layout(n, None), bootstrap=False, stratify=True)
        seed = splitmix.bits(address.seed, splitmix.Stream.TRAINING_SUBSETS)
        (rows,) = (
            Draws(scheme, self.frame, 0, seed, address.repetition).resamples(jnp.arange(1)).rows
        )
        return rows_of(self.X, self.y, rows[repeating(self.n_train, n)])

    def test(self, address: Address, positions: Array) -> LabelledRows:
        return rows_of(self.X_test, self.y_test, positions, positions < len(self.y_test))


def _check_same_features(X: Any, X_test: Any, d: int, d_test: int) -> None:
    if d != d_test:
        raise ValueError(f"X has {d} features, but X_test has {d_test}.")
    if hasattr(X, "columns") and hasattr(X_test, "columns"):
        for position, (name, test_name) in enumerate(zip(X.columns, X_test.columns, strict=True)):
            if name != test_name:
                raise ValueError(
                    f"Column {position} is {name!r} in X but {test_name!r} in X_test. "
                    "Give both the same columns in the same order."
                )


def _class_numbers(truth: np.ndarray, classes: np.ndarray) -> np.ndarray:
    numbers = validation.class_numbers(truth, classes)
    for label in truth[numbers < 0][:1].tolist():
        raise ValueError(
            f"y_test holds the label {label!r}, which y lacks. y has {classes.tolist()}."
        )
    return numbers
