"""Bagged discriminant analysis on JAX."""

import importlib
from typing import TYPE_CHECKING, Any

from jaxbag.runtime import forks
from jaxbag.version import __version__ as __version__

if TYPE_CHECKING:
    from jaxbag import datasets, extend, functional, plots, populations, reference
    from jaxbag.core.status import Status
    from jaxbag.ensemble.failures import FailedMembersWarning
    from jaxbag.estimators.bagging import Bagging
    from jaxbag.estimators.lda import LDA
    from jaxbag.estimators.logistic import Logistic
    from jaxbag.estimators.qda import QDA
    from jaxbag.estimators.tree import Tree
    from jaxbag.files.study_file import read_study
    from jaxbag.study.designs.cross_validation import CrossValidation
    from jaxbag.study.designs.holdout import Holdout
    from jaxbag.study.designs.simulation import Simulation
    from jaxbag.study.replay import Replay
    from jaxbag.study.result import Result
    from jaxbag.study.store.folder import load
    from jaxbag.study.study import Study

# Names load on first use, so that `jaxbag --help` and `jaxbag.reference` do without JAX.
_HOMES = {
    "Bagging": "estimators.bagging",
    "CrossValidation": "study.designs.cross_validation",
    "FailedMembersWarning": "ensemble.failures",
    "Holdout": "study.designs.holdout",
    "LDA": "estimators.lda",
    "Logistic": "estimators.logistic",
    "QDA": "estimators.qda",
    "Replay": "study.replay",
    "Result": "study.result",
    "Simulation": "study.designs.simulation",
    "Status": "core.status",
    "Study": "study.study",
    "Tree": "estimators.tree",
    "load": "study.store.folder",
    "read_study": "files.study_file",
}
_MODULES = ["datasets", "extend", "functional", "plots", "populations", "reference"]
__all__ = [*_HOMES, *_MODULES]


forks.watch()


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'jaxbag' has no attribute {name!r}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"jaxbag.{_HOMES[name]}"), name)
    return importlib.import_module(f"jaxbag.{name}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
