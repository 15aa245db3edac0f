"""The same mathematics in plain float64 NumPy loops, to read beside the chapter and test against.

Nothing here is fast, checks its input, or shares code with the rest of jaxbag. Classes are numbered
0 … K − 1.
"""

from jaxbag.reference.bagging import (
    bounding_box,
    fit_members,
    predict,
    predict_proba,
    shares,
    weight,
)
from jaxbag.reference.lda import LDA, fit_lda
from jaxbag.reference.logistic import Logistic, fit_logistic
from jaxbag.reference.qda import QDA, fit_qda
from jaxbag.reference.tree import Tree, fit_tree

__all__ = [
    "LDA",
    "QDA",
    "Logistic",
    "Tree",
    "bounding_box",
    "fit_lda",
    "fit_logistic",
    "fit_members",
    "fit_qda",
    "fit_tree",
    "predict",
    "predict_proba",
    "shares",
    "weight",
]
