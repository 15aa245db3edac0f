"""Warnings about the members that a study left out, or whose fits did not converge."""

import itertools
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from jaxbag.core.status import Ending, Status
from jaxbag.estimators.failures import FailedMembersWarning, remedy, warn_of_counted_endings
from jaxbag.study.grid import Entry
from jaxbag.study.records import Record
from jaxbag.study.result import LEFT_OUT, SCORED


def warn_of_failures(
    methods: Sequence[str], entries: Sequence[Entry], records: Sequence[Record]
) -> None:
    """Tell the caller's caller, once for each kind of trouble, which methods had it."""

    def named(concerned: Iterable[Any]) -> str:
        names = dict.fromkeys(itertools.compress(itertools.cycle(methods), concerned))
        return ", ".join(map(repr, names))

    findings = []
    for bagged in True, False:
        concerned = [
            record.failed_members and bagged == (entry.recipe.scheme is not None)
            for entry, record in zip(entries, records, strict=True)
        ]
        statuses = {s for record in itertools.compress(records, concerned) for s in record.causes()}
        if (names := named(concerned)) and bagged:
            findings.append(
                f"Members of {names} were left out, because their resamples lacked classes, rows "
                f"or spread. summary() counts them. {remedy(statuses)}"
            )
        elif names:
            cure = remedy(statuses & {Status.SINGULAR_CLASS})
            findings.append(
                f"{names} could not be fitted to training sets that lacked classes, rows or "
                f"spread. summary() counts them. Train on more rows. {cure}".rstrip()
            )
    if any(record.leaves_failures_out for record in records):
        findings.append(LEFT_OUT)
    elif any(record.failed for record in records):
        findings.append(SCORED)
    if findings:
        warnings.warn(" ".join(findings), FailedMembersWarning, stacklevel=3)
    unconverged = [record.endings[Ending.CONVERGED] < record.endings.sum() for record in records]
    if names := named(unconverged):
        endings = np.sum([r.endings for r in itertools.compress(records, unconverged)], axis=0)
        warn_of_counted_endings(endings, f"fits of {names}", stacklevel=4)
