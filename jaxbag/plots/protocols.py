"""What plots ask of a study's ``Result``, which lies above them and plots itself."""

from collections.abc import Sequence
from typing import Any, Protocol

import pandas as pd


class Result(Protocol):
    """See ``jaxbag.Result``."""

    methods: list[str]
    grid: dict[str, list[Any]]
    repetitions: int

    @property
    def allows_for(self) -> str | None: ...

    @property
    def leaves_failures_out(self) -> bool: ...

    def select(self, methods: Sequence[str] | None = None, **cell: Any) -> "Result": ...

    def summary(self) -> pd.DataFrame: ...

    def compare(self, method: str, baseline: str) -> pd.DataFrame: ...

    def curves(self) -> pd.DataFrame: ...

    def bias_variance(self, baseline: str | None = None) -> pd.DataFrame: ...
