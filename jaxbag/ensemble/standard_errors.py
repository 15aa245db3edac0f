"""Wald's standard errors of an unpenalised logistic regression, from the inverse Hessian."""

from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxbag.core.sample import Sample
from jaxbag.core.status import Ending
from jaxbag.ensemble.combine import Ensemble
from jaxbag.ensemble.predict import only_model
from jaxbag.learners.logistic.likelihood import Likelihood, n_lines
from jaxbag.runtime.compilation import kernel
from jaxbag.runtime.device import NUMBER

MOST_PARAMETERS = 1024
_FLAT = 1e-12
"""Less than this share of the greatest curvature is too little to measure."""
_OPEN = 1e-6
"""A coefficient with this share along a direction without curvature has no estimate."""


def of_fit(ensemble: Ensemble, sample: Sample, budget: int) -> np.ndarray | str:
    """For each line's slopes and intercept, or the reason why there are none."""
    learner: Any = ensemble.learner
    model, C = only_model(ensemble), n_lines(sample.n_classes)
    parameters = np.column_stack(model.lines)[-C:]
    width = parameters.shape[1]
    if learner.ridge or learner.lasso:
        return "A penalised fit has no standard errors."
    if model.ending != Ending.CONVERGED:
        return np.full(parameters.shape, np.nan)
    if parameters.size > MOST_PARAMETERS:
        return f"Standard errors are computed for up to {MOST_PARAMETERS:,} coefficients."
    if NUMBER * (8 * parameters.size**2 + 256 * width**2 * (C > 1)) > budget:
        return "Standard errors would pass max_memory."
    hessian = np.asarray(_hessian(sample, parameters))

    # The first of several lines is held at 0. Its share returns when the lines are centred.
    free = np.tile(np.append(model.spread > 0, True), C) & (np.arange(C * width) >= width * (C > 1))
    scales = hessian.diagonal()[free] ** -0.5
    values, vectors = np.linalg.eigh(hessian[np.ix_(free, free)] * scales * scales[:, None])
    to_raw = np.eye(width)
    to_raw[-1, :-1] = -np.asarray(ensemble.origin)
    maps = np.kron(np.eye(C) - (C > 1) / C, to_raw)[:, free] * scales @ vectors
    curved = values > _FLAT * values.max()
    errors = np.linalg.norm(maps[:, curved] / np.sqrt(values[curved]), axis=1)
    known = np.linalg.norm(maps[:, ~curved], axis=1) < _OPEN * np.linalg.norm(maps, axis=1)
    return np.where(known, errors, np.nan).reshape(C, width)


@kernel()
def _hessian(sample: Sample, parameters: Any) -> Any:
    loss = Likelihood(sample, jnp.ones(sample.n_classes, bool), used=sample.n_used())
    return loss.with_hessian(parameters)[2]
