"""How a fit ended. Compiled code cannot raise, so it returns one of these codes."""

from enum import IntEnum


class Status(IntEnum):
    """The outcome of fitting one member. Only members that are ``OK`` take part in a rule.

    Examples:
        >>> from jaxbag import Bagging, Status, datasets
        >>> X, y, X_test, y_test = datasets.ripley()
        >>> Status(Bagging(random_state=0).fit(X, y).status_[0]).name
        'OK'
    """

    OK = 0
    ONE_CLASS = 1
    """The sample held fewer than two classes."""
    NO_DEGREES_OF_FREEDOM = 2
    """The sample held no more rows than classes, so it says nothing about spread."""
    CLASSES_TOO_FAR = 3
    """Groups of classes lie so far apart that float64 cannot separate the classes within each."""
    BAD_INPUT = 4
    """The functional API met a missing value, or a label or index out of range."""
    NEEDS_REFIT = 5
    """A fast fit may have lost digits. The ensemble refits such a member."""
    ZERO_PRIORS = 6
    """Every class in the sample has a prior of 0."""
    SINGULAR_CLASS = 7
    """A class's own covariance is singular where the pooled one is not."""


class Ending(IntEnum):
    """How an iterative fit ended. Its member takes part whichever it is.

    Examples:
        >>> from jaxbag import functional
        >>> functional.Ending(1).name  # as in a logistic ensemble's models.ending
        'SEPARATED'
    """

    CONVERGED = 0
    SEPARATED = 1
    """A boundary separates classes perfectly, so the likelihood has no maximum."""
    STOPPED = 2
    """It ran out of steps, or cannot confirm the optimum."""
