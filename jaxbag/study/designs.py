"""Where each repetition's data comes from."""

from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np

from jaxbag.estimators import labels, validation
from jaxbag.study.kernel import Source, Split


class Holdout:
    """One training set and one test set. Repetitions differ in their resamples alone."""

    def __init__(self, X: Any, y: Any, X_test: Any, y_test: Any) -> None:
        training = validation.training_set(X, y)
        test = validation.features(X_test, "X_test")
        _check_same_features(X, X_test, training.X.shape[1], test.shape[1])
        truth = labels.checked(y_test, len(test), "y_test", "X_test")
        # Copies, so that what was checked is what runs.
        self.training = training._replace(X=training.X.copy())
        self._test = test.copy(), _class_numbers(truth, training.classes)

    @property
    def n_test(self) -> int:
        """The number of test rows."""
        return len(self._test[0])

    def source(self) -> Source:
        """The data in the form that the compiled study reads."""
        arrays: Any = self.training.X, self.training.y, *self._test
        return _Fixed(Split(*arrays), len(self.training.classes))

    def __repr__(self) -> str:
        (n, d), n_classes = self.training.X.shape, len(self.training.classes)
        return f"Holdout({n=}, n_test={self.n_test}, {d=}, {n_classes=})"


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class _Fixed:
    data: Split
    n_classes: int = field(metadata={"static": True})

    def split(self, seed: jax.Array, repetition: jax.Array) -> Split:
        return self.data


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
    numbers = labels.positions(truth, classes)
    for label in truth[numbers < 0][:1].tolist():
        raise ValueError(
            f"y_test holds the label {label!r}, which y lacks. y has {classes.tolist()}."
        )
    return numbers
