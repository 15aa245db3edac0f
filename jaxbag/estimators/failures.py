"""Status codes, turned into messages with a cause and a remedy."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from jaxbag.core.protocols import Rule
from jaxbag.core.status import Ending, Status
from jaxbag.ensemble.combine import Ensemble
from jaxbag.ensemble.resample import Scheme
from jaxbag.learners.lda import FURTHEST_GROUP

_CAUSES = {
    Status.OK: "lacked a class, and this rule needs every class",
    Status.ONE_CLASS: "held only one class",
    Status.NO_DEGREES_OF_FREEDOM: "held no more rows than classes",
    Status.ZERO_PRIORS: "held only classes with a prior of 0",
    Status.SINGULAR_CLASS: "held a class with a singular covariance",
}
_MOST_NAMED = 8
_REMEDY = "Raise max_samples, set stratify=True, or add rows to the smallest classes."
_STRATIFIED_REMEDY = "Raise max_samples above the number of classes."
_SINGULAR_REMEDY = "Set QDA's shrinkage or pooling above 0, such as QDA(shrinkage=0.1)."
_ENDINGS = {
    Ending.SEPARATED: (
        "had classes that a boundary separates perfectly, so that the coefficients have no finite "
        "estimate and their size means nothing (see separated_)"
    ),
    Ending.STOPPED: "stopped short of the optimum (see converged_)",
}


class FailedMembersWarning(UserWarning):
    """Some members could not be used, and were left out."""


def far_groups_error() -> ValueError:
    """For any fit that ends as ``CLASSES_TOO_FAR``: the fault is the data's, not a resample's."""
    return ValueError(
        f"Groups of classes lie over {FURTHEST_GROUP:,.0f} standard deviations apart, too far "
        "for float64 to separate the classes within each. Look for a code such as -999999999 "
        "in a feature, or fit each group by itself."
    )


def of_single_model(ensemble: Ensemble) -> ValueError:
    """Why the one model could not be fitted."""
    status = ensemble.models.status[0]
    if status == Status.CLASSES_TOO_FAR:
        return far_groups_error()
    return ValueError(f"The model cannot be fitted: the training set {cause(status)}.")


def remedy(statuses: Any, stratified: bool = False) -> str:
    """What would mend members that ended with these statuses."""
    kinds, for_rows = set(map(int, statuses)), _STRATIFIED_REMEDY if stratified else _REMEDY
    singular = int(Status.SINGULAR_CLASS)
    return " ".join(
        [for_rows] * bool(kinds - {singular}) + [_SINGULAR_REMEDY] * (singular in kinds)
    )


def usable_members(rule: Rule, ensemble: Ensemble, scheme: Scheme) -> np.ndarray:
    """Whether the rule uses each member, or a ``ValueError`` if it can use none."""
    used = np.asarray(rule.admits(ensemble.models))[: ensemble.size]
    if used.all():
        return used
    if (ensemble.models.status == int(Status.CLASSES_TOO_FAR)).any():
        raise far_groups_error()
    if not used.any():
        why = _why(ensemble, used, scheme.stratify)
        raise ValueError(f"None of the {len(used)} members can be used. {why}")
    return used


def warn_of_failures(ensemble: Ensemble, used: np.ndarray) -> None:
    """Tell the caller's caller which members are left out, and why, if any are."""
    failed = np.flatnonzero(~used)
    if len(failed):
        numbers = ", ".join(map(str, failed[:_MOST_NAMED])) + ", …" * (len(failed) > _MOST_NAMED)
        warnings.warn(
            f"{len(failed)} of {len(used)} members are left out ({numbers}; see status_). "
            f"{_why(ensemble, used)}",
            FailedMembersWarning,
            stacklevel=3,
        )


def warn_of_endings(ensemble: Ensemble) -> None:
    """Tell the caller's caller, once, of any fits that did not converge."""
    learner: Any = ensemble.learner
    if hasattr(learner, "endings"):
        fitted = ensemble.models.status[: ensemble.size] == int(Status.OK)
        endings = np.asarray(learner.endings(ensemble.models))[: ensemble.size][fitted]
        counts = np.bincount(endings, minlength=len(Ending))
        warn_of_counted_endings(counts, None if ensemble.size is None else "members", stacklevel=4)


def warn_of_counted_endings(counts: np.ndarray, what: str | None, stacklevel: int) -> None:
    """The same, given how many of ``what`` had each ``Ending``. None is a single model."""
    findings = [
        f"{'The fit' if what is None else f'{counts[ending]:,} of {counts.sum():,} {what}'} {text}."
        for ending, text in _ENDINGS.items()
        if counts[ending]
    ]
    if findings:
        advice = "Add a penalty or raise it, such as Logistic(ridge=0.1)."
        if counts[Ending.STOPPED]:
            advice += " Look for wild outliers, and decorrelate the features."
        used = [] if what is None else ["They are used as they are."]
        warnings.warn(
            " ".join([*findings, *used, advice]), ConvergenceWarning, stacklevel=stacklevel
        )


def _why(ensemble: Ensemble, used: np.ndarray, stratified: bool = False) -> str:
    statuses, counts = np.unique(ensemble.models.status[: len(used)][~used], return_counts=True)
    causes = [f"{count} {cause(status)}" for status, count in zip(statuses, counts, strict=True)]
    return f"Of their resamples, {' and '.join(causes)}. {remedy(statuses, stratified)}"


def cause(status: Any) -> str:
    """What was wrong with a sample whose fit ended so."""
    return _CAUSES.get(status, f"gave the status {status}")
