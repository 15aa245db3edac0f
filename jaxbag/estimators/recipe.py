"""An estimator's settings, checked against a training set and put in the engine's terms."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from jaxbag.core import checks
from jaxbag.core.checks import refuse_overrides
from jaxbag.core.protocols import Learner, Rule, check_learner
from jaxbag.core.sample import Box, TrainingSet
from jaxbag.ensemble import resample
from jaxbag.ensemble.resample import Scheme, scheme_for

MOST_ROWS_A_RESAMPLE = 100_000_000


class Recipe(NamedTuple):
    """A method's settings, checked against a training set and put in the engine's terms."""

    learner: Learner
    n_members: int
    scheme: Any
    """A ``Scheme``. In a study, None stands for the training set itself."""
    rule: Rule
    domain: str | Box | None


def checked_learner(estimator: Any, data: TrainingSet) -> Learner:
    """The estimator's learner, or a ``ValueError`` if the engine could not run it."""
    learner = estimator.learner(data)
    check_learner(learner, len(data.classes))
    return learner


def refuse_own_methods(estimator: object, user: str) -> None:
    """Raise a ``ValueError`` if compiled code would pass over what a subclass does on the host."""
    refuse_overrides(
        estimator,
        ("fit", "predict", "predict_proba", "predict_log_proba"),
        f"{user} would not call it. Put the change in a learner or a rule, with jaxbag.extend.",
    )


def checked_scheme(
    data: TrainingSet, rows: Any, features: Any, bootstrap: Any, stratify: Any, precision: Any
) -> Scheme:
    """The settings in the engine's terms, or a ``ValueError`` that names the wrong one."""
    (n, d), K = data.X.shape, len(data.classes)
    m = amount("max_samples", 1.0 if rows is None else rows, n, MOST_ROWS_A_RESAMPLE, "rows")
    f = amount("max_features", 1.0 if features is None else features, d, d, "features")
    bootstrap = checks.check_flag("bootstrap", bootstrap)
    stratify = checks.check_flag("stratify", stratify)
    scheme = scheme_for(n, d, K, m, f if f < d else None, bootstrap, stratify, "max_samples")
    if not bootstrap and data.weights is not None:
        _check_weights_can_act(data, m, stratify)
    allowed = checks.check_precision(precision, data.bounds, data.columns)
    return replace(scheme, layout=replace(scheme.layout, precision=allowed))


def seed_for(random_state: Any) -> np.uint64:
    """The setting ``random_state`` as a seed. A generator is advanced."""
    if random_state is None:
        random_state = check_random_state(None)
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        return np.uint64(int.from_bytes(random_state.bytes(8), "little"))
    return np.uint64(checks.check_integer("random_state", random_state, 0, checks.LARGEST_SEED))


def amount(name: str, value: Any, whole: int, most: int, what: str) -> int:
    """A setting that is a count up to ``most``, or a fraction of ``whole``, as a count."""
    if checks.is_integer(value):
        return checks.check_integer(name, value, 1, most)
    if not checks.is_number(value) or not 0 < value <= 1:
        raise ValueError(
            f"{name} must be a whole number of {what}, or a fraction above 0 and up to 1.0, "
            f"not {value!r}."
        )
    return max(int(value * whole), 1)


def _check_weights_can_act(data: TrainingSet, m: int, stratify: bool) -> None:
    if m == len(data.y) and len(np.unique(np.asarray(data.weights))) > 1:
        raise ValueError(
            "sample_weight gives the chances of being drawn, but without replacement every member "
            "draws every row. Lower max_samples, or set bootstrap=True."
        )
    if not stratify:
        return
    totals, sizes = np.bincount(data.y, data.weights), np.bincount(data.y)
    quotas = resample.quotas(totals / totals.sum(), m)
    for k in np.flatnonzero(quotas > sizes + 1e-7):
        raise ValueError(
            f"By its share of sample_weight, class {data.classes.tolist()[k]!r} should fill "
            f"{quotas[k]:.1f} rows of each resample, but it has only {sizes[k]}. "
            "Lower max_samples, or set bootstrap=True."
        )
