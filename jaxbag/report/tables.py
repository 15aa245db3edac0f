"""A stored study's tables: for reading, and as CSV for a spreadsheet."""

import itertools
from collections.abc import Collection
from typing import Any

import pandas as pd

from jaxbag.study.result import Result

_FILES = "summary.csv", "comparisons.csv", "curves.csv", "bias_variance.csv"
_PERCENTAGES = {
    *("error", "mcse", "bayes_error", "difference", "total_se", "total_low", "total_high"),
    *("bias", "variance", "instability", "bias_mcse", "variance_mcse", "instability_mcse"),
}
_FORMULA_STARTS = "=", "+", "-", "@", "\t", "\r"


def file_names(methods: Collection[str], curves: bool, bias_variance: int) -> list[str]:
    """Those of the tables that such a study has."""
    return list(itertools.compress(_FILES, [True, len(methods) > 1, curves, bias_variance]))


def by_file(result: Result) -> dict[str, pd.DataFrame]:
    """Those tables, by the names of their files."""
    stored: Any = result.stored
    makers = result.summary, lambda: _paired(result), result.curves, result.bias_variance
    names = file_names(result.methods, stored["curves"], stored["bias_variance"])
    return {name: makers[_FILES.index(name)]() for name in names}


def baseline(result: Result) -> str:
    """The method that the others are compared with."""
    return (result.stored or {})["about"].get("baseline", result.methods[0])


def for_reading(result: Result) -> dict[str, pd.DataFrame]:
    """The summary, each method against the baseline, and any bias and variance, by their titles."""
    fixed_data, tables = bool(result.allows_for), by_file(result)
    titles = {
        "summary.csv": "Test error in %, with its Monte Carlo standard error (mcse)",
        "comparisons.csv": f"Error less that of {baseline(result)!r}, in points, with a 95% "
        + "interval"
        + f" that allows for {result.allows_for}" * fixed_data,
        "bias_variance.csv": "Error in % as Bayes error + bias + variance",
    }
    hidden = ["bayes_mcse", "baseline", "low", "high", *["total_se"] * (not fixed_data)]
    return {
        title: tables[name].drop(columns=hidden, errors="ignore")
        for name, title in titles.items()
        if name in tables
    }


def text(result: Result) -> str:
    """Those for a terminal."""
    return "\n\n".join(
        f"{title}\n{formatted(table).to_string(index=False)}"
        for title, table in for_reading(result).items()
    )


def formatted(table: pd.DataFrame) -> pd.DataFrame:
    """With every cell as text, and errors in per cent."""

    def column(name: str) -> list[str]:
        form = ".4" if name.endswith("mcse") else ".3"
        return [percent(v, form) if name in _PERCENTAGES else spelt(v) for v in table[name]]

    return pd.DataFrame({name: column(name) for name in table})


def as_csv(table: pd.DataFrame) -> bytes:
    """With an apostrophe before any name that a spreadsheet would run as a formula."""

    def as_text(value: Any) -> str:
        return "'" * (isinstance(value, str) and value.startswith(_FORMULA_STARTS)) + spelt(value)

    texts = {
        name: list(map(as_text, table[name])) for name in table.select_dtypes(exclude="number")
    }
    return table.assign(**texts).to_csv(index=False).encode()


def percent(fraction: float, form: str = ".3") -> str:
    return "" if pd.isna(fraction) else f"{100 * fraction:{form}f}"


def spelt(value: Any) -> str:
    """A grid's value as a study file has it."""
    return "none" if value is None else str(value)


def _paired(result: Result) -> pd.DataFrame:
    first = baseline(result)
    others = {name: result.compare(name, first) for name in result.methods if name != first}
    for name, table in others.items():
        for title, value in ("method", name), ("baseline", first):
            table.insert(table.columns.get_loc("difference"), title, value)
    return pd.concat(others.values()).sort_index(kind="stable")
