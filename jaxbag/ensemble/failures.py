"""Status codes, turned into messages with a cause and a remedy."""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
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
    """Some members could not be used, and were left out.

    Examples:
        To make it an error:

        >>> import warnings
        >>> from jaxbag import FailedMembersWarning
        >>> warnings.simplefilter("error", FailedMembersWarning)
    """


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


def usable_members(rule: Rule, ensemble: Ensemble, scheme: Scheme) -> np.ndarray:
    """Whether the rule uses each member, or a ``ValueError`` if it can use none."""
    used = np.asarray(rule.admits(ensemble.models))[: ensemble.size]
    if used.all():
        return used
    if (ensemble.models.status == int(Status.CLASSES_TOO_FAR)).any():
        raise far_groups_error()
    if not used.any():
        why = explained(_causes(ensemble, used), stratified=scheme.stratify)
        raise ValueError(f"None of the {len(used)} members can be used. {why}")
    return used


def report_on(ensemble: Ensemble, used: np.ndarray | None = None, endings: bool = True) -> None:
    """Warn of the members that are not ``used``, and of those that did not converge."""
    learner: Any = ensemble.learner
    findings, counts = [], np.zeros(len(Ending), int)
    if used is not None and len(failed := np.flatnonzero(~used)):
        numbers = ", ".join(map(str, failed[:_MOST_NAMED])) + ", …" * (len(failed) > _MOST_NAMED)
        findings = [
            f"{len(failed)} of {len(used)} members are left out ({numbers}; see status_).",
            explained(_causes(ensemble, used)),
        ]
    if endings and hasattr(learner, "endings"):
        fitted = ensemble.models.status[: ensemble.size] == int(Status.OK)
        own = np.asarray(learner.endings(ensemble.models))[: ensemble.size][fitted]
        counts = np.bincount(own, minlength=len(Ending))
    report(findings, counts, None if ensemble.size is None else "members")


def report(failures: Sequence[str], endings: np.ndarray, what: str | None) -> None:
    """Warn once of these failures, and once if any of ``what`` had not converged.

    ``endings`` counts each ``Ending``, and None is a single model. A public method's own helper
    calls this, and the warnings name that method's caller.
    """
    if failures:
        warnings.warn(" ".join(failures), FailedMembersWarning, stacklevel=4)
    total = f"of {endings.sum():,} {what}"
    findings = [
        f"{'The fit' if what is None else f'{endings[ending]:,} {total}'} {text}."
        for ending, text in _ENDINGS.items()
        if endings[ending]
    ]
    if findings:
        findings += [] if what is None else ["They are used as they are."]
        findings.append("Add a penalty or raise it, such as Logistic(ridge=0.1).")
        if endings[Ending.STOPPED]:
            findings.append("Look for wild outliers, and decorrelate the features.")
        warnings.warn(" ".join(findings), ConvergenceWarning, stacklevel=4)


def explained(causes: Mapping[int, int], bagged: bool = True, stratified: bool = False) -> str:
    """Why fits failed, and what would mend them, from how many had each status."""
    why = " and ".join(f"{causes[status]:,} {cause(status)}" for status in sorted(causes))
    sentences = [f"Of their {'resamples' if bagged else 'training sets'}, {why}."]
    if causes.keys() - {Status.SINGULAR_CLASS}:
        for_rows = _STRATIFIED_REMEDY if stratified else _REMEDY
        sentences.append(for_rows if bagged else "Train on more rows.")
    return " ".join(sentences + [_SINGULAR_REMEDY] * (Status.SINGULAR_CLASS in causes))


def _causes(ensemble: Ensemble, used: np.ndarray) -> Counter[int]:
    return Counter(ensemble.models.status[: len(used)][~used].tolist())


def cause(status: Any) -> str:
    """What was wrong with a sample whose fit ended so."""
    return _CAUSES.get(status, f"gave the status {status}")
