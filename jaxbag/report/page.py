"""A stored study as one HTML page that needs no other file."""

import base64
import html
import shlex
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from jaxbag.estimators.bagging import Bagging
from jaxbag.report import figures, tables
from jaxbag.study.result import Result

_MOST_LINES = 2000
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #111; background: #fff; max-width: 64rem;
  margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #ccc }
.scroll { overflow: auto; max-height: 36rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; overflow-wrap: normal }
th, td { padding: .15rem .6rem; text-align: left; vertical-align: top }
.scroll th, .scroll td { text-align: right; white-space: nowrap; font-size: 14px }
thead th { position: sticky; top: 0; background: #fff; box-shadow: 0 1px #888 }
.scroll tbody tr:nth-child(even) { background: #f3f3f3 }
td { overflow-wrap: anywhere }
pre { background: #f6f6f6; padding: .8rem; overflow-x: auto; font-size: 14px }
figure { margin: 1.5rem 0 } img { max-width: 100% } figcaption { color: #444 }
.warning { border-left: 4px solid #D55E00; padding-left: .8rem }
@media print { .scroll { max-height: none } figure { break-inside: avoid } }
"""


def render(result: Result, findings: str | None, own_figure: bytes | None) -> bytes:
    """The page, with a built-in study's own findings and figure if it has them."""
    stored: Any = result.stored
    title, baseline = stored["about"].get("title", "A jaxbag study"), tables.baseline(result)
    drawn = [_figure("", "png", own_figure)] if own_figure else []
    for caption, one in figures.of(result, baseline) if result.summary().repetitions.any() else ():
        drawn.append(
            _figure(caption, "svg+xml", figures.as_svg(one)) if one else _tag("p", caption)
        )
    body = [
        _tag("h1", title),
        _tag("p", "This study is not finished. Run it again to resume.", "warning")
        * (not result.finished),
        _tag("p", result.note_on_failures, "warning") * result.leaves_failures_out,
        *([_tag("h2", "Findings"), _tag("pre", findings)] if findings else []),
        _tag("h2", "What was run"),
        _pairs(_what_was_run(result, stored)),
        *(_tag("p", note) for note in stored["about"].get("notes", ())),
        _tag("h2", "Tables"),
        *(_tag("h3", name) + _table(table) for name, table in tables.for_reading(result).items()),
        _tag("h2", "Figures"),
        *drawn,
        _tag("h2", "Failures"),
        _failures(result),
        _tag("h2", "To repeat it"),
        *_to_repeat(result, stored),
    ]
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
    head += f"{_tag('title', title)}<style>{_STYLE}</style>"
    lines = '<!DOCTYPE html>\n<html lang="en">', f"<head>{head}</head>", "<body>", *body
    return "\n".join([*lines, "</body></html>\n"]).encode(errors="replace")


def _what_was_run(result: Result, stored: Mapping[str, Any]) -> Iterable[tuple[str, str]]:
    yield "Design" + ", but for the grid" * bool(result.grid), stored["design"]["shown"]
    for name, settings in stored["methods"].items():
        bagged = {"rule": Bagging().rule, "n_estimators": Bagging().n_estimators}
        yield f"Method {name}", _call(bagged | settings if "estimator" in settings else settings)
    for key, values in result.grid.items():
        yield f"Grid over {key}", ", ".join(map(tables.spelt, values))
    target = f", for a standard error of {stored['target_mcse']}" * bool(stored["target_mcse"])
    yield "Repetitions", f"{result.repetitions:,}{target}"


def _failures(result: Result) -> str:
    failures = result.failures()
    if failures.empty:
        return _tag("p", "None: every member of every repetition was fitted, and used.")
    meaning = (
        f"A repetition fails if it has no usable member. {result.note_on_failures} Failed members "
        "were left out. Separated and stopped logistic fits were used as they were."
    )
    return _tag("p", meaning) + _table(failures)


def _to_repeat(result: Result, stored: Mapping[str, Any]) -> Iterable[str]:
    about, design = stored["about"], stored["design"]
    facts = [("Seed", str(stored["seed"]))]
    if "text" in about:
        asked = about.get("repetitions") if stored["target_mcse"] else result.repetitions
        options = f"--repetitions {asked} --seed {stored['seed']}"
        facts.append(("Command", f"jaxbag run {shlex.quote(about['study'])} {options}"))
    facts.append(("SHA-256 of the data", design.get("data") or design["population"]))
    for versions in stored["versions"]:
        facts.append(("Run with", ", ".join(f"{name} {own}" for name, own in versions.items())))
    yield _pairs(facts)
    if "text" in about:
        yield _tag("pre", about["text"])


def _call(settings: Any) -> str:
    if not isinstance(settings, dict) or "class" not in settings:
        return repr(settings)
    own = (f"{key}={_call(value)}" for key, value in settings.items() if key != "class")
    return f"{settings['class']}({', '.join(own)})"


def _tag(name: str, text: object, kind: str = "") -> str:
    attribute = f' class="{kind}"' * bool(kind)
    return f"<{name}{attribute}>{html.escape(str(text))}</{name}>"


def _pairs(pairs: Iterable[tuple[str, str]]) -> str:
    rows = (f"<tr>{_tag('th', name)}{_tag('td', value)}</tr>" for name, value in pairs)
    return f"<table>{''.join(rows)}</table>"


def _table(table: pd.DataFrame) -> str:
    cut = _tag("p", f"The first {_MOST_LINES:,} of {len(table):,} lines.") * (
        len(table) > _MOST_LINES
    )
    shown = tables.formatted(table.head(_MOST_LINES)).to_html(index=False, border=0, escape=True)
    return f'<div class="scroll">{shown}</div>{cut}'


def _figure(caption: str, kind: str, picture: bytes) -> str:
    source = f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"
    image = f'<img src="{source}" alt="{html.escape(caption or "Findings")}">'
    return f"<figure>{image}{_tag('figcaption', caption)}</figure>"
