"""What a learner or a rule of your own is made from."""

from jaxbag.core.domain import Queries
from jaxbag.core.linear import Lines
from jaxbag.core.protocols import (
    Costs,
    HasBoundary,
    HasCosts,
    HasEndings,
    HasLines,
    HasSpread,
    HasSubsets,
    Learner,
    QueryCosts,
    Rule,
    Task,
)
from jaxbag.core.sample import Sample
from jaxbag.core.status import Ending, Status
from jaxbag.estimators.base import SingleEstimator
from jaxbag.numerics.arithmetic import indicators
from jaxbag.numerics.classes import ballot, choose
from jaxbag.numerics.tiles import one_at_a_time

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
