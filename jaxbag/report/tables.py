"""Any study's results as text for a terminal, and as CSV for a spreadsheet."""

import itertools
from collections.abc import Mapping
from typing import Any

import pandas as pd

from jaxbag.study.designs.simulation import Simulation
from jaxbag.study.result import Result
from jaxbag.study.study import Study

_FILES = "summary.csv", "comparisons.csv", "curves.csv", "bias_variance.csv"
_PERCENTAGES = {
    *("error", "mcse", "bayes_error", "difference", "total_se", "total_low", "total_high"),
    *("bias", "variance", "instability", "bias_mcse", "variance_mcse", "instability_mcse"),
}
_FORMULA_STARTS = "=", "+", "-", "@", "\t", "\r"


def file_names(study: Study) -> list[str]:
    """Those of the tables that the study has."""
    has = True, len(study.methods) > 1, study.curves, study.bias_variance
    return list(itertools.compress(_FILES, has))


def of_study(study: Study, result: Result, baseline: str) -> dict[str, pd.DataFrame]:
    """Those tables, by the names of their files."""
    makers = result.summary, lambda: _paired(result, baseline), result.curves, result.bias_variance
    return {name: makers[_FILES.index(name)]() for name in file_names(study)}


def text(study: Study, tables: Mapping[str, pd.DataFrame], baseline: str) -> str:
    """The summary, each method against the baseline, and any bias and variance."""
    fixed_data = not isinstance(study.data, Simulation)
    titles = {
        "summary.csv": "Test error in %, with its Monte Carlo standard error (mcse)",
        "comparisons.csv": f"Error less that of {baseline!r}, in points, with a 95% interval"
        + " that allows for having only these data" * fixed_data,
        "bias_variance.csv": "Error in % as Bayes error + bias + variance",
    }
    hidden = ["bayes_mcse", "baseline", "low", "high", *["total_se"] * (not fixed_data)]
    return "\n\n".join(
        f"{title}\n{_aligned(tables[name].drop(columns=hidden, errors='ignore'))}"
        for name, title in titles.items()
        if name in tables
    )


def _paired(result: Result, baseline: str) -> pd.DataFrame:
    others = {name: result.compare(name, baseline) for name in result.methods if name != baseline}
    for name, table in others.items():
        for title, value in ("method", name), ("baseline", baseline):
            table.insert(table.columns.get_loc("difference"), title, value)
    return pd.concat(others.values()).sort_index(kind="stable")


def as_csv(table: pd.DataFrame) -> bytes:
    """With an apostrophe before any name that a spreadsheet would run as a formula."""

    def as_text(value: Any) -> str:
        return "'" * (isinstance(value, str) and value.startswith(_FORMULA_STARTS)) + _spelt(value)

    texts = {
        name: list(map(as_text, table[name])) for name in table.select_dtypes(exclude="number")
    }
    return table.assign(**texts).to_csv(index=False).encode()


def percent(fraction: float, form: str = ".3") -> str:
    return "" if pd.isna(fraction) else f"{100 * fraction:{form}f}"


def _spelt(value: Any) -> str:
    return "none" if value is None else str(value)


def _aligned(table: pd.DataFrame) -> str:
    def column(name: str) -> list[str]:
        form = ".4" if name.endswith("mcse") else ".3"
        return [percent(v, form) if name in _PERCENTAGES else _spelt(v) for v in table[name]]

    return pd.DataFrame({name: column(name) for name in table}).to_string(index=False)
