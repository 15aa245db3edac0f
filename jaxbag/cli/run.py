"""``jaxbag run``."""

import argparse
import contextlib
import io
import logging
import sys
from pathlib import Path
from typing import Any

import pandas as pd

from jaxbag.files import study_file
from jaxbag.report import ripley, ripley_trees, tables
from jaxbag.study import cluster
from jaxbag.study.result import Result
from jaxbag.study.store import atomic
from jaxbag.study.store.folder import DEFINITION, home
from jaxbag.study.study import Study

_SUMMARY = "summary.csv"
_OWN_REPORTS: dict[str, Any] = {"ripley": ripley, "ripley-trees": ripley_trees}


def run(options: argparse.Namespace) -> None:
    """Run or resume the study, print its tables, and write its summary and any figure."""
    study, baseline, notes = study_file.read(options.study)
    folder = home(options.out or _default_folder(options, study))
    for key in "repetitions", "seed":
        if getattr(options, key) is not None:
            setattr(study, key, getattr(options, key))
    report = _OWN_REPORTS.get(options.study)
    names = [_SUMMARY, report.FIGURE] if report else tables.file_names(study)
    _protect(folder, names, by_name=report is not None)
    if report is None:
        varied = f", varying {', '.join(study.grid)}" * bool(study.grid)
        print(*notes, f"{study.data!r}{varied}, with seed {study.seed}\n", sep="\n", flush=True)

    with _client(options.scheduler) as client:
        result = study.run(folder, client=client, progress=sys.stderr.isatty())

    if report is None:
        named = tables.of_study(study, result, baseline)
        text, files = tables.text(study, named, baseline), list(map(tables.as_csv, named.values()))
    else:
        text, picture = report.table(result), io.BytesIO()
        report.figure(result).savefig(picture, format="png", dpi=130)
        files = [tables.as_csv(result.summary()), picture.getvalue()]
    if _sums_up_more(folder / _SUMMARY, result):
        print(f"{text}\n\n{folder} keeps the files of a run with more repetitions.")
        return
    try:
        for name, content in zip(names, files, strict=True):
            atomic.write(folder / name, content)
    finally:
        print(text, flush=True)
    print(f"\nWrote {', '.join(names)} to {folder}")


def _client(address: str | None) -> Any:
    if address is None:
        return contextlib.nullcontext()
    client = cluster.connect(address)
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # its tracebacks say no more
    return client


def _default_folder(options: argparse.Namespace, study: Study) -> Path:
    """One folder for each set of options, so that a quick trial never mixes with a long run."""
    repetitions = f"-{options.repetitions}" * (options.repetitions not in (None, study.repetitions))
    seed = f"-seed{options.seed}" * (options.seed not in (None, study.seed))
    return Path("results", f"{Path(options.study).stem}{repetitions}{seed}")


def _protect(folder: Path, names: list[str], by_name: bool) -> None:
    """Refuse to replace files of unknown origin. A built-in study knows its own by sight."""
    if (folder / DEFINITION).exists():
        return
    summary = folder / _SUMMARY
    if by_name and summary.is_file() and summary.read_bytes().startswith(b"max_samples,"):
        return
    for path in filter(Path.exists, (folder / name for name in names)):
        raise ValueError(
            f"{path} is not from this study, and would be replaced. Move it, or choose another "
            "folder with --out."
        )


def _sums_up_more(summary: Path, result: Result) -> bool:
    """Whether the file has the same lines as the result, from more repetitions."""
    with contextlib.suppress(OSError, ValueError, KeyError):
        earlier = pd.read_csv(summary)
        more = (earlier["repetitions"] + earlier["failed"]).max() > result.repetitions
        return more and len(earlier) == len(result.summary())
    return False
