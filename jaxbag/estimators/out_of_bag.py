"""What the members that did not draw a training row say about it."""

from typing import Any, NamedTuple

import numpy as np

from jaxbag.core.protocols import Rule
from jaxbag.core.sample import Box, TrainingSet
from jaxbag.ensemble import batches, predict
from jaxbag.ensemble.combine import Ensemble
from jaxbag.estimators.base import margins
from jaxbag.runtime.device import NUMBER
from jaxbag.runtime.plan.scoring import QueryRows

NO_ROW_LEFT_OUT = (
    "oob_score=True needs rows that are left out of resamples, but every usable member drew every "
    "row. Lower max_samples, raise n_estimators, or set bootstrap=True."
)


class Bags(NamedTuple):
    """What is kept of a fit so that any rule can be scored out of bag."""

    data: TrainingSet
    in_bag: np.ndarray
    """For each member, a packed bit for each row that it drew."""


class Estimate(NamedTuple):
    """One rule's results, with an entry for each of the user's rows."""

    probabilities: np.ndarray
    prediction: np.ndarray
    margin: np.ndarray
    n_members: np.ndarray
    score: float
    coverage: float
    combination: Any
    """What tells its rule and domain from others."""

    def is_for(self, rule: Rule, domain: Box | None) -> bool:
        return self.combination == _key(rule, domain)


def estimate(
    bags: Bags, ensemble: Ensemble, rule: Rule, domain: Box | None, budget: int
) -> Estimate:
    """The rule's results on the training rows, or a ``ValueError`` if it covers none."""
    data = bags.data
    result_bytes = NUMBER * (3 * len(data.classes) + 6)
    rows = QueryRows(data.X, budget)
    probabilities, shares, choices, n_members = batches.on_rows(
        predict.out_of_bag, rule, ensemble, domain, rows, result_bytes, bags.in_bag
    )
    covered = n_members > 0
    if not covered.any():
        raise ValueError(NO_ROW_LEFT_OUT)
    probabilities[~covered] = shares[~covered] = np.nan
    weights = covered if data.weights is None else covered * data.weights

    def in_users_rows(values: np.ndarray, missing: float) -> np.ndarray:
        if data.kept is None:
            return values
        whole = np.full((len(data.kept), *values.shape[1:]), missing, values.dtype)
        whole[data.kept] = values
        return whole

    unknown = ~in_users_rows(covered, False)
    return Estimate(
        in_users_rows(probabilities, np.nan),
        np.ma.masked_array(data.classes[in_users_rows(choices, 0)], unknown),
        in_users_rows(margins(shares, data.y), np.nan),
        in_users_rows(n_members, 0),
        float(np.average(choices == data.y, weights=weights)),
        float(covered.mean()),
        _key(rule, domain),
    )


def _key(rule: Rule, domain: Box | None) -> Any:
    return rule, None if domain is None else np.array(domain).tobytes()
