"""One combining rule a file, and the names that users know them by."""

from jaxbag.core.checks import check_name
from jaxbag.core.protocols import HasBoundary, HasLines, Learner, Rule
from jaxbag.rules.average import Average
from jaxbag.rules.distance import Distance
from jaxbag.rules.posterior import Posterior
from jaxbag.rules.vote import Vote

_NEEDS: dict[str, type] = {
    "vote": object,
    "average": HasLines,
    "posterior": object,
    "distance": HasBoundary,
}
RULES = tuple(_NEEDS)
METRICS = ("mahalanobis", "manhattan", "euclidean")


def rule_for(learner: Learner, name: str, metric: str | None = None) -> Rule:
    """The rule called ``name``, or a ``ValueError`` if it cannot combine this learner's models."""
    check_name("rule", name, RULES)
    if metric is not None:
        check_name("metric", metric, METRICS)
    possible = [rule for rule, capability in _NEEDS.items() if isinstance(learner, capability)]
    if name not in possible:
        raise _impossible(learner, "rule", name, possible)
    if name == "distance" and isinstance(learner, HasBoundary):
        if metric is not None and metric not in learner.metrics:
            raise _impossible(learner, "metric", metric, list(learner.metrics))
        return Distance(metric or learner.metrics[0])
    return {"vote": Vote(), "average": Average(), "posterior": Posterior()}[name]


def _impossible(learner: Learner, what: str, name: str, possible: list[str]) -> ValueError:
    return ValueError(
        f"The {what} {name!r} does not work with {type(learner).__name__}. "
        f"Choose from {', '.join(map(repr, possible))}."
    )
