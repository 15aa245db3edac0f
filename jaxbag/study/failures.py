"""Warnings about the members that a study left out, or whose fits did not converge."""

import itertools
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from jaxbag.core.status import Ending
from jaxbag.estimators.failures import FailedMembersWarning, remedy, warn_of_counted_endings
from jaxbag.study.records import Record


def warn_of_failures(methods: Sequence[str], records: Sequence[Record]) -> None:
    """Tell the caller's caller, once for each kind of trouble, which methods had it."""

    def named(concerned: Iterable[Any]) -> str:
        names = dict.fromkeys(itertools.compress(itertools.cycle(methods), concerned))
        return ", ".join(map(repr, names))

    if names := named(record.failed_members for record in records):
        statuses = {status for record in records for status in record.causes()}
        warnings.warn(
            f"Members of {names} were left out, because their resamples lacked classes, rows "
            f"or spread. summary() counts them. {remedy(statuses)}",
            FailedMembersWarning,
            stacklevel=3,
        )
    unconverged = [record.endings[Ending.CONVERGED] < record.endings.sum() for record in records]
    if names := named(unconverged):
        endings = np.sum([r.endings for r in itertools.compress(records, unconverged)], axis=0)
        warn_of_counted_endings(endings, f"fits of {names}", stacklevel=4)
