"""A linear discriminant in the forms that users know: scikit-learn's lines, and Fisher's axes."""

from typing import Any, NamedTuple, Self

import numpy as np

from jaxbag.learners.lda import LDAModel

_FLAT_AXIS = 1e-11
"""A direction with less than this share of the means' spread, or of its square, is rounding."""
_FAR_APART = 3e4
"""With classes so many standard deviations apart on average, the grand mean is near none."""


class Coefficients(NamedTuple):
    """Lines about the sample's origin: one for each class, or the log odds of the second of two."""

    coef: np.ndarray
    at_origin: np.ndarray

    @classmethod
    def of_lines(cls, lines: Any, counts: Any) -> Self:
        """From the engine's, of one model or of stacked ones. NaN for a class never seen."""
        present = np.asarray(counts) > 0
        coef = np.where(present[..., None], lines.coef, np.nan)
        return cls(coef, np.where(present, lines.intercept, np.nan)).as_log_odds()

    def as_log_odds(self) -> Self:
        """Two classes' lines as one. More stay as they are."""
        if self.coef.shape[-2] > 2:
            return self
        return type(self)(np.diff(self.coef, axis=-2), np.diff(self.at_origin))

    def intercept(self, origin: np.ndarray) -> np.ndarray:
        return self.at_origin - self.coef @ origin


def about_grand_mean(models: LDAModel, priors: np.ndarray | None) -> Coefficients:
    """The lines of one model or of stacked ones, NaN for a class that a model never saw.

    The engine scores against one class, and scikit-learn against the grand mean. Beside a far
    class that would cost the digits that tell the others apart, so there the engine's lines stay.
    """
    counts, means, coef = map(np.asarray, (models.counts, models.means, models.lines.coef))
    with np.errstate(divide="ignore", invalid="ignore"):
        shares = (counts / counts.sum(-1, keepdims=True))[..., None, :]
        weights = counts if priors is None else np.where(counts > 0, priors, 0.0)
        log_priors = np.log(weights / weights.sum(-1, keepdims=True))
        far = (shares @ _separation(coef, means) * shares).sum(-1, keepdims=True) > _FAR_APART
        centre = np.where(far, _base_mean(counts, means, coef), shares @ means)
        coef = np.where(counts[..., None] > 0, coef - np.where(far, 0.0, shares @ coef), np.nan)
        at_origin = log_priors - (coef * (means + centre)).sum(-1) / 2
        return Coefficients(coef, at_origin).as_log_odds()


def fishers_axes(model: LDAModel, priors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (d, r) directions that best separate the classes, and the variance between them on each.

    Along each, the pooled variance is 1, and the first class off the centre lies below it.
    """
    counts, means, coef = map(np.asarray, (model.counts, model.means, model.lines.coef))
    contrasts = means - _base_mean(counts, means, coef)
    # With coef = contrasts S⁻¹, these are the contrasts' inner products. Each is scaled to length 1
    # before they are factorised, so that a far class does not drown the others.
    products = coef @ contrasts.T
    lengths = np.sqrt(np.abs(products.diagonal()))
    per_length = np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 0)
    values, vectors = np.linalg.eigh(products * per_length * per_length[:, None])
    kept = np.flatnonzero(values > _FLAT_AXIS)[::-1][: int(model.rank)]
    basis = coef.T @ (vectors[:, kept] * per_length[:, None] / np.sqrt(values[kept]))
    places = vectors[:, kept] * lengths[:, None] * np.sqrt(values[kept])

    centred = (places - priors @ places) * np.sqrt(priors)[:, None]
    sides, spreads, turns = np.linalg.svd(centred, full_matrices=False)
    count = int(np.sum(spreads > _FLAT_AXIS * lengths[priors > 0].max() * np.sqrt(priors.max())))
    if not count:
        return np.zeros((means.shape[1], 1)), np.zeros(1)
    leading = sides[(np.abs(sides) > 1e-6).argmax(0), np.arange(len(spreads))]
    return (basis @ turns.T * -np.sign(leading))[:, :count], spreads[:count] ** 2


def _separation(coef: np.ndarray, means: np.ndarray) -> np.ndarray:
    """The Mahalanobis distance between each two class means, to a few digits."""
    products = coef @ means.mT
    own = products.diagonal(0, -2, -1)[..., None]
    return np.sqrt(np.abs(own + own.mT - products - products.mT))


def _base_mean(counts: np.ndarray, means: np.ndarray, coef: np.ndarray) -> np.ndarray:
    """The mean of the class that the engine scores against, whose coefficients are 0."""
    base = np.where(counts > 0, np.abs(coef).max(-1), np.inf).argmin(-1)
    return np.take_along_axis(means, base[..., None, None], axis=-2)
