"""What is measured of one contestant on one workload."""

from typing import NamedTuple


class Figures(NamedTuple):
    seconds: float
    """Warm, for a call or for a repetition."""
    error: float
    """The share of test rows misclassified, by which a wrong result shows."""
    first_call: float | None = None
    name: str = ""
    peak: float | None = None
    """In MiB."""
