"""One combining rule a file, and the names that users know them by."""

from typing import Any, cast

import numpy as np

from jaxbag.core.checks import check_name
from jaxbag.core.protocols import HasBoundary, Rule
from jaxbag.rules.average import Average
from jaxbag.rules.distance import Distance
from jaxbag.rules.posterior import Posterior
from jaxbag.rules.vote import Vote

RULES: dict[str, Any] = {
    "vote": Vote,
    "average": Average,
    "posterior": Posterior,
    "distance": Distance,
}
METRICS = ("mahalanobis", "manhattan", "euclidean")


def rule_for(learner: Any, rule: str | Rule, metric: str | None = None, bounds: Any = None) -> Rule:
    """The rule, or a ``ValueError`` if it cannot combine this learner's models of such data."""
    if not isinstance(rule, Rule):
        check_name("rule", rule, RULES)
    if metric is not None:
        check_name("metric", metric, dict.fromkeys([*METRICS, *getattr(learner, "metrics", ())]))
    kind: Any = rule if isinstance(rule, Rule) else RULES[rule]
    if not isinstance(learner, kind.needs):
        possible = [name for name, other in RULES.items() if isinstance(learner, other.needs)]
        raise _impossible(learner, "rule", rule, possible)
    if isinstance(rule, Rule):
        return _checked(rule)
    if kind is not Distance:
        return kind()
    metrics = list(cast(HasBoundary, learner).metrics)
    if metric is not None and metric not in metrics:
        raise _impossible(learner, "metric", metric, metrics)
    metric = metric or metrics[0]
    if metric == "mahalanobis" and not hasattr(learner, "spread"):
        raise ValueError(f"{type(learner).__name__} needs a method spread for {metric!r}.")
    if bounds is not None and hasattr(learner, "check_metric"):
        learner.check_metric(metric, np.asarray(bounds.high) - np.asarray(bounds.low))
    return Distance(metric)


def _checked(rule: Rule) -> Rule:
    # Compilations are found by a rule's value, so one that can change would give stale results.
    if not getattr(getattr(rule, "__dataclass_params__", None), "frozen", False):
        raise ValueError(f"{type(rule).__name__} must be a @dataclass(frozen=True) to be a rule.")
    try:
        hash(rule)
    except TypeError as error:
        raise ValueError(
            f"The fields of {rule!r} must be hashable, as tuples are: {error}."
        ) from None
    return rule


def _impossible(learner: object, what: str, name: object, possible: list[str]) -> ValueError:
    return ValueError(
        f"The {what} {name!r} does not work with {type(learner).__name__}. "
        f"Choose from {', '.join(map(repr, possible))}."
    )
