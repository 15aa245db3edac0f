"""Warnings about the members that a study left out, or whose fits did not converge."""

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from jaxbag.core.status import Ending
from jaxbag.ensemble.failures import explained, report
from jaxbag.study.grid import Entry
from jaxbag.study.records import Record
from jaxbag.study.result import LEFT_OUT, SCORED


def report_on_study(
    methods: Sequence[str], entries: Sequence[Entry], records: Sequence[Record]
) -> None:
    """``report`` which methods had each kind of trouble."""

    def named(concerned: Iterable[Any]) -> str:
        names = dict.fromkeys(itertools.compress(itertools.cycle(methods), concerned))
        return ", ".join(map(repr, names))

    findings = []
    for bagged in True, False:
        concerned = [
            record.failed_members and bagged == (entry.recipe.scheme is not None)
            for entry, record in zip(entries, records, strict=True)
        ]
        if names := named(concerned):
            causes = sum(map(Record.causes, itertools.compress(records, concerned)), Counter[int]())
            what = f"Members of {names} were left out" if bagged else f"{names} could not be fitted"
            findings += [f"{what}, and summary() counts them.", explained(causes, bagged)]
    if any(record.leaves_failures_out for record in records):
        findings.append(LEFT_OUT)
    elif any(record.failed for record in records):
        findings.append(SCORED)
    unconverged = [record.endings[Ending.CONVERGED] < record.endings.sum() for record in records]
    endings = np.array(unconverged) @ np.array([record.endings for record in records])
    report(findings, endings, f"fits of {named(unconverged)}")
