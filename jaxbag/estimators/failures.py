"""Status codes, turned into messages with a cause and a remedy."""

import warnings

import numpy as np

from jaxbag.core.protocols import Rule
from jaxbag.core.status import Status
from jaxbag.ensemble.combine import Ensemble
from jaxbag.ensemble.resample import Scheme
from jaxbag.learners.lda import FURTHEST_GROUP

_CAUSES = {
    Status.OK: "lacked a class, and this rule needs every class",
    Status.ONE_CLASS: "held only one class",
    Status.NO_DEGREES_OF_FREEDOM: "held no more rows than classes",
    Status.ZERO_PRIORS: "held only classes with a prior of 0",
}
_MOST_NAMED = 8
REMEDY = "Raise max_samples, set stratify=True, or add rows to the smallest classes."
_STRATIFIED_REMEDY = "Raise max_samples above the number of classes."


class FailedMembersWarning(UserWarning):
    """Some members could not be used, and were left out."""


def far_groups_error() -> ValueError:
    """For any fit that ends as ``CLASSES_TOO_FAR``: the fault is the data's, not a resample's."""
    return ValueError(
        f"Groups of classes lie over {FURTHEST_GROUP:,.0f} standard deviations apart, too far "
        "for float64 to separate the classes within each. Look for a code such as -999999999 "
        "in a feature, or fit each group by itself."
    )


def usable_members(rule: Rule, ensemble: Ensemble, scheme: Scheme) -> np.ndarray:
    """Whether the rule uses each member, or a ``ValueError`` if it can use none."""
    used = np.asarray(rule.admits(ensemble.models))[: ensemble.size]
    if used.all():
        return used
    if (ensemble.models.status == int(Status.CLASSES_TOO_FAR)).any():
        raise far_groups_error()
    if not used.any():
        remedy = _STRATIFIED_REMEDY if scheme.stratify else REMEDY
        raise ValueError(
            f"None of the {len(used)} members can be used. {_why(ensemble, used)} {remedy}"
        )
    return used


def warn_of_failures(ensemble: Ensemble, used: np.ndarray) -> None:
    """Tell the caller's caller which members are left out, and why, if any are."""
    failed = np.flatnonzero(~used)
    if len(failed):
        numbers = ", ".join(map(str, failed[:_MOST_NAMED])) + ", …" * (len(failed) > _MOST_NAMED)
        warnings.warn(
            f"{len(failed)} of {len(used)} members are left out ({numbers}; see status_). "
            f"{_why(ensemble, used)} {REMEDY}",
            FailedMembersWarning,
            stacklevel=3,
        )


def _why(ensemble: Ensemble, used: np.ndarray) -> str:
    statuses, counts = np.unique(ensemble.models.status[: len(used)][~used], return_counts=True)
    causes = [f"{count} {_CAUSES[status]}" for status, count in zip(statuses, counts, strict=True)]
    return f"Of their resamples, {' and '.join(causes)}."
