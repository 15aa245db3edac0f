"""Any study's results as text for a terminal, and as CSV for a spreadsheet."""

from typing import Any

import pandas as pd

from jaxbag.study.result import Result

_PERCENTAGES = {
    *("error", "mcse", "bayes_error", "difference", "total_se", "total_low", "total_high"),
    *("bias", "variance", "instability", "bias_mcse", "variance_mcse", "instability_mcse"),
}
_FORMULA_STARTS = "=", "+", "-", "@", "\t", "\r"


def text(result: Result, baseline: str, fixed_data: bool, bias_variance: bool) -> str:
    """The summary, each method against the baseline, and any bias and variance."""
    summary = result.summary().drop(columns="bayes_mcse", errors="ignore")
    sections = {"Test error in %, with its Monte Carlo standard error (mcse)": summary}
    if others := [name for name in result.methods if name != baseline]:
        paired = pd.concat(result.compare(name, baseline).assign(method=name) for name in others)
        keys = list(summary.columns[: summary.columns.get_loc("method") + 1])
        figures = ["difference", "mcse", *["total_se"] * fixed_data, "total_low", "total_high"]
        title = f"Error less that of {baseline!r}, in points, with a 95% interval"
        title += " that allows for having only these data" * fixed_data
        sections[title] = paired.sort_index(kind="stable")[keys + figures]
    if bias_variance:
        parts = result.bias_variance().drop(columns="bayes_mcse")
        sections["Error in % as Bayes error + bias + variance"] = parts
    return "\n\n".join(f"{title}\n{_aligned(table)}" for title, table in sections.items())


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
