"""Status codes, turned into messages with a cause and a remedy."""

import warnings

import jax
import numpy as np

from jaxbag.core.protocols import Model, Rule
from jaxbag.core.status import Status
from jaxbag.ensemble.dispatch import kernel
from jaxbag.learners.lda import FURTHEST_GROUP

_CAUSES = {
    Status.ONE_CLASS: "held only one class",
    Status.NO_DEGREES_OF_FREEDOM: "held no more rows than classes",
}
REMEDY = "Raise max_samples, or add rows to the smallest classes."


class FailedMembersWarning(UserWarning):
    """Some members could not be used, and were left out."""


@kernel("rule")
def _admitted(rule: Rule, models: Model) -> jax.Array:
    return jax.vmap(rule.admits)(models)


def refuse_far_groups(status: np.ndarray | jax.Array) -> None:
    """Raise if any fit ended as ``CLASSES_TOO_FAR``: the fault is the data's, not a resample's."""
    if np.any(status == Status.CLASSES_TOO_FAR):
        raise ValueError(
            f"Groups of classes lie over {FURTHEST_GROUP:,.0f} standard deviations apart, too far "
            "for float64 to separate the classes within each. Look for a code such as -999999999 "
            "in a feature, or fit each group by itself."
        )


def check_members(rule: Rule, models: Model, warn: bool) -> None:
    """Raise if the rule has no member to use. With ``warn``, say what it leaves out, and why."""
    admitted = np.asarray(_admitted(rule=rule, models=models))
    if admitted.all():
        return
    refuse_far_groups(models.status)
    causes = [
        f"{count} {_CAUSES.get(status, 'lacked a class, and this rule needs every class')}"
        for status, count in zip(
            *np.unique(models.status[~admitted], return_counts=True), strict=True
        )
    ]
    why = f"Of their resamples, {' and '.join(causes)}. {REMEDY}"
    if not admitted.any():
        raise ValueError(f"None of the {len(admitted)} members can be used. {why}")
    if warn:
        message = f"{np.sum(~admitted)} of {len(admitted)} members are left out. {why}"
        warnings.warn(message, FailedMembersWarning, stacklevel=3)
