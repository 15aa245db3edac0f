"""A linear discriminant in the forms that users know: scikit-learn's lines, and Fisher's axes."""

from typing import NamedTuple

import numpy as np

from jaxbag.learners.lda import LDAModel

_FLAT_AXIS = 1e-12
"""An axis with less than this share of the first one's variance between classes is rounding."""


class Coefficients(NamedTuple):
    """Lines about the sample's origin: one for each class, or the log odds of the second of two."""

    coef: np.ndarray
    at_origin: np.ndarray

    def intercept(self, origin: np.ndarray) -> np.ndarray:
        return self.at_origin - self.coef @ origin


def about_grand_mean(models: LDAModel, priors: np.ndarray | None) -> Coefficients:
    """The lines of one model or of stacked ones, NaN for a class that a model never saw.

    The engine scores against one class, and scikit-learn against the grand mean.
    """
    counts, means, coef = map(np.asarray, (models.counts, models.means, models.lines.coef))
    with np.errstate(divide="ignore", invalid="ignore"):
        shares = (counts / counts.sum(-1, keepdims=True))[..., None, :]
        weights = counts if priors is None else np.where(counts > 0, priors, 0.0)
        log_priors = np.log(weights / weights.sum(-1, keepdims=True))
        coef = np.where(counts[..., None] > 0, coef - shares @ coef, np.nan)
        at_origin = log_priors - (coef * (means + shares @ means)).sum(-1) / 2
        if counts.shape[-1] == 2:
            return Coefficients(np.diff(coef, axis=-2), np.diff(at_origin))
    return Coefficients(coef, at_origin)


def fishers_axes(model: LDAModel, priors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (d, r) directions that best separate the classes, and the variance between them on each.

    Along each, the pooled variance is 1, and the first class off the centre lies below it.
    """
    means, coef = np.asarray(model.means), np.asarray(model.lines.coef)
    means, coef = ((rows - priors @ rows) * np.sqrt(priors)[:, None] for rows in (means, coef))
    # With coef = means S⁻¹, this K × K matrix has the eigenvalues of Fisher's d × d problem.
    variances, vectors = np.linalg.eigh(coef @ means.T)
    variances, vectors = variances[:0:-1], vectors[:, :0:-1]
    count = min(int(np.sum(variances > _FLAT_AXIS * max(variances[0], 0))), int(model.rank))
    if not count:
        return np.zeros((means.shape[1], 1)), np.zeros(1)
    variances, vectors = variances[:count], vectors[:, :count]
    leading = vectors[(np.abs(vectors) > 1e-6).argmax(0), np.arange(count)]
    return coef.T @ (vectors * -np.sign(leading) / np.sqrt(variances)), variances
