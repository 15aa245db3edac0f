"""The files that are made from a stored study's results."""

from collections.abc import Iterator
from typing import Any

from jaxbag.report import figures, many_variables, page, ripley, ripley_trees, tables
from jaxbag.study.result import Result
from jaxbag.study.study import Study

REPORT = "report.html"
OWN_FINDINGS: dict[str, Any] = {
    "ripley": ripley,
    "ripley-trees": ripley_trees,
    "many-variables": many_variables,
}
"""The built-in studies that have a table and a figure of their own."""


def names(study: Study) -> list[str]:
    """Those of the files that a run of this study writes."""
    own = OWN_FINDINGS.get(study.about["study"])
    of_tables = tables.file_names(study.methods, study.curves, study.bias_variance)
    return [*of_tables, *([own.FIGURE] if own else []), REPORT]


def text(result: Result) -> str:
    """What a run prints."""
    shown = own.table(result) if (own := _own(result)) else tables.text(result)
    return f"{shown}\n\n{result.note_on_failures}".rstrip()


def files(result: Result) -> Iterator[tuple[str, bytes]]:
    """Each file's name and content, the quickest to make first."""
    for name, table in tables.by_file(result).items():
        yield name, tables.as_csv(table)
    figure = _own_figure(result)
    if figure:
        yield _own(result).FIGURE, figure
    yield REPORT, report(result, figure)


def report(result: Result, figure: bytes | None = None) -> bytes:
    """The HTML page. ``figure`` is the study's own, if that has been drawn already."""
    own = _own(result)
    return page.render(result, own and own.table(result), figure or _own_figure(result))


def _own_figure(result: Result) -> bytes | None:
    return figures.as_png(own.figure(result)) if (own := _own(result)) else None


def _own(result: Result) -> Any:
    return (
        OWN_FINDINGS.get((result.stored or {})["about"].get("study")) if result.finished else None
    )
