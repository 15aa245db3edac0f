"""The confidence interval that tables and plots share."""

from typing import Any

from scipy.special import stdtrit


def half_interval(se: Any, count: Any) -> Any:
    """Half of Student's 95% interval."""
    return stdtrit(count - 1, 0.975) * se
