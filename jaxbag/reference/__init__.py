"""The same mathematics in plain float64 NumPy loops, to read beside the chapter and test against.

Nothing here is fast, checks its input, or shares code with the rest of jaxbag. Classes are numbered
0 … K − 1.
"""

from jaxbag.reference.bagging import bounding_box, fit_members, predict, predict_proba, weight
from jaxbag.reference.lda import LDA, fit_lda

__all__ = ["LDA", "bounding_box", "fit_lda", "fit_members", "predict", "predict_proba", "weight"]
