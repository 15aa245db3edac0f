"""What a learner or a rule of your own is made from."""

from jaxbag.core.classes import ballot, choose, indicators
from jaxbag.core.costs import Costs, QueryCosts, Task
from jaxbag.core.domain import Queries
from jaxbag.core.linear import Lines
from jaxbag.core.protocols import (
    HasBoundary,
    HasCosts,
    HasEndings,
    HasLines,
    HasSpread,
    HasSubsets,
    Learner,
    Rule,
)
from jaxbag.core.sample import Sample
from jaxbag.core.status import Ending, Status
from jaxbag.core.tiles import one_at_a_time
from jaxbag.estimators.base import SingleEstimator

__all__ = [
    "Costs",
    "Ending",
    "HasBoundary",
    "HasCosts",
    "HasEndings",
    "HasLines",
    "HasSpread",
    "HasSubsets",
    "Learner",
    "Lines",
    "Queries",
    "QueryCosts",
    "Rule",
    "Sample",
    "SingleEstimator",
    "Status",
    "Task",
    "ballot",
    "choose",
    "indicators",
    "one_at_a_time",
]
