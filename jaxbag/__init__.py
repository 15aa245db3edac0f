"""Bagged discriminant analysis on JAX."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxbag import datasets, extend, functional, populations, reference
    from jaxbag.core.status import Status
    from jaxbag.estimators.bagging import Bagging
    from jaxbag.estimators.failures import FailedMembersWarning
    from jaxbag.estimators.lda import LDA
    from jaxbag.estimators.logistic import Logistic
    from jaxbag.estimators.qda import QDA
    from jaxbag.estimators.tree import Tree
    from jaxbag.study.designs import Holdout
    from jaxbag.study.result import Result
    from jaxbag.study.study import Study

__version__ = "0.2.0"
__all__ = [
    "LDA",
    "QDA",
    "Bagging",
    "FailedMembersWarning",
    "Holdout",
    "Logistic",
    "Result",
    "Status",
    "Study",
    "Tree",
    "datasets",
    "extend",
    "functional",
    "populations",
    "reference",
]

# Names load on first use, so that `jaxbag --help` and `jaxbag.reference` do without JAX.
_HOMES = {
    "Bagging": "estimators.bagging",
    "FailedMembersWarning": "estimators.failures",
    "Holdout": "study.designs",
    "LDA": "estimators.lda",
    "Logistic": "estimators.logistic",
    "QDA": "estimators.qda",
    "Result": "study.result",
    "Status": "core.status",
    "Study": "study.study",
    "Tree": "estimators.tree",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'jaxbag' has no attribute {name!r}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"jaxbag.{_HOMES[name]}"), name)
    return importlib.import_module(f"jaxbag.{name}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
