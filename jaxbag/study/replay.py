"""One repetition over again, with ordinary estimators."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from sklearn.base import clone

from jaxbag.core.protocols import Rule
from jaxbag.ensemble.combine import Aggregator, Ensemble
from jaxbag.estimators import validation
from jaxbag.estimators.bagging import Bagging
from jaxbag.estimators.lda import LDA
from jaxbag.numerics import splitmix
from jaxbag.runtime.compilation import kernel
from jaxbag.study.designs.base import Design
from jaxbag.study.grid import Entry, Method
from jaxbag.study.measures import ExactError
from jaxbag.study.methods import Scorer
from jaxbag.study.source import PADDING, Address, Dimensions, LabelledRows


class Split(NamedTuple):
    """A training set, its test set, and the methods fitted to it.

    Where errors are exact there are no test rows. ``rows`` and ``test_rows`` are positions in the
    data that the design was given, and None in a simulation. A method that could not be fitted is
    not among ``estimators``, and ``failures`` says why.
    """

    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray
    rows: np.ndarray | None
    test_rows: np.ndarray | None
    estimators: dict[str, Method]
    failures: dict[str, str]


class Replay:
    """What ``Study.replay`` returns. Unless it has folds, it has the fields of its one ``Split``.

    Attributes:
        splits: One for each fold.
        errors: Each method's error, worked out from its estimators. Where one failed, it is
            that of the commonest training class, or NaN if the study omits failures.

    Examples:
        >>> from jaxbag import Bagging, Holdout, Study, datasets
        >>> methods = {"vote": Bagging(rule="vote"), "distance": Bagging(rule="distance")}
        >>> study = Study(Holdout(*datasets.ripley()), methods, {"max_samples": [75, 200]}, 100)
        >>> replay = study.replay(7, max_samples=75)
        >>> replay.errors["vote"], replay.estimators["vote"].score(replay.X_test, replay.y_test)
        (0.104, 0.896)
    """

    def __init__(
        self, entries: Mapping[str, Entry], seed: int, repetition: int, omits_failures: bool
    ) -> None:
        design = next(iter(entries.values())).design
        addresses = (Address(seed, repetition, fold) for fold in range(design.dimensions.folds))
        self.splits = [_split(design, entries, address) for address in addresses]
        self.errors = {
            name: self._error(name, entry, omits_failures) for name, entry in entries.items()
        }

    def __getattr__(self, name: str) -> Any:
        if name not in Split._fields:
            raise AttributeError(f"'Replay' object has no attribute {name!r}")
        if len(self.splits) > 1:
            raise AttributeError(f"Each fold has its own {name}: use splits[fold].{name}.")
        return getattr(self.splits[0], name)

    def __repr__(self) -> str:
        return f"Replay({len(self.splits)} split(s), errors={self.errors})"

    def _error(self, name: str, entry: Entry, omits_failures: bool) -> float:
        if omits_failures and any(name in split.failures for split in self.splits):
            return np.nan
        if entry.design.dimensions.n_test:
            wrong = [_predictions(split, name) != split.y_test for split in self.splits]
            return float(np.concatenate(wrong).mean())
        source: Any = entry.design.source()
        if name in self.failures:
            return float(1 - source.components.priors[_commonest(self.y)])
        return float(_exact_error(entry.recipe.rule, self.estimators[name]._fitted(), source))


def _predictions(split: Split, name: str) -> Any:
    failed = name in split.failures
    return _commonest(split.y) if failed else split.estimators[name].predict(split.X_test)


def _commonest(y: np.ndarray) -> Any:
    classes, numbers = validation.numbered_labels(y)
    return classes[np.bincount(numbers).argmax()]


def _split(design: Design, entries: Mapping[str, Entry], address: Address) -> Split:
    on_device = address._replace(seed=np.uint64(address.seed))
    training, test = jax.device_get(_data(design.dimensions, design.source(), on_device))
    X, y, rows = _as_given(design, training, slice(design.training_sizes()[address.fold]))
    X_test, y_test, test_rows = _as_given(design, test, test.y != PADDING)
    estimators, failures = {}, {}
    for name, entry in entries.items():
        try:
            estimators[name] = _seeded(entry.method, design, y, address).fit(X, y)
        except ValueError as error:
            failures[name] = str(error)
    return Split(X, y, X_test, y_test, rows, test_rows, estimators, failures)


def _as_given(design: Design, padded: LabelledRows, real: Any) -> tuple[Any, np.ndarray, Any]:
    X, y, numbers = jax.tree.map(lambda values: np.array(values[real]), padded)
    named = design.columns is not None
    return pd.DataFrame(X, columns=design.columns) if named else X, design.classes[y], numbers


def _seeded(method: Method, design: Design, y: np.ndarray, address: Address) -> Method:
    """A copy that draws as the study did."""
    method = clone(method)
    if isinstance(method, Bagging):
        seed = splitmix.skipping(address.seed, address.counter)
        method.set_params(random_state=seed, oob_score=False)
    if len(set(y.tolist())) < len(design.classes):
        _allow_fewer_classes(method.estimator if isinstance(method, Bagging) else method, design)
    return method


def _allow_fewer_classes(estimator: Any, design: Design) -> None:
    # Only priors that are labelled may name a class that the rows lack.
    if isinstance(getattr(estimator, "priors", None), list | tuple | np.ndarray):
        estimator.priors = dict(zip(design.classes.tolist(), estimator.priors, strict=True))
    if type(estimator) is LDA:
        estimator.n_components = None


@kernel("dimensions")
def _data(
    dimensions: Dimensions, source: Any, address: Address
) -> tuple[LabelledRows, LabelledRows]:
    test = source.test(address, jnp.arange(dimensions.n_test))
    return source.training(address, dimensions.n), test


@kernel("rule")
def _exact_error(rule: Rule, ensemble: Ensemble, source: Any) -> Any:
    scorer = Scorer(Aggregator(rule, ensemble), None, fallback=0)
    return ExactError(curves=False)([scorer], source, Address(0, 0, 0)).values[0, 0]
