"""``jaxbag run``."""

import argparse
import contextlib
import io
import sys
from pathlib import Path
from typing import Any

from jaxbag.files import study_file
from jaxbag.report import ripley, ripley_trees, tables
from jaxbag.study import cluster
from jaxbag.study.designs.simulation import Simulation
from jaxbag.study.store import atomic
from jaxbag.study.store.folder import DEFINITION
from jaxbag.study.study import Study

_SUMMARY = "summary.csv"
_OWN_REPORTS: dict[str, Any] = {"ripley": ripley, "ripley-trees": ripley_trees}


def run(options: argparse.Namespace) -> None:
    """Run or resume the study, print its tables, and write its summary and any figure."""
    study, baseline, notes = study_file.read(options.study)
    folder = (options.out or _default_folder(options, study)).expanduser()
    for key in "repetitions", "seed":
        if getattr(options, key) is not None:
            setattr(study, key, getattr(options, key))
    report = _OWN_REPORTS.get(options.study)
    _protect_summary(folder, by_name=report is not None)
    if report is None:
        varied = f", varying {', '.join(study.grid)}" * bool(study.grid)
        print(*notes, f"{study.data!r}{varied}, with seed {study.seed}\n", sep="\n", flush=True)

    connection = cluster.connect(options.scheduler) if options.scheduler is not None else None
    with connection or contextlib.nullcontext() as client:
        result = study.run(folder, client=client, progress=sys.stderr.isatty())

    files = {_SUMMARY: tables.as_csv(result.summary())}
    if report is None:
        fixed_data = not isinstance(study.data, Simulation)
        text = tables.text(result, baseline, fixed_data, bool(study.bias_variance))
    else:
        text, picture = report.table(result), io.BytesIO()
        report.figure(result).savefig(picture, format="png", dpi=130)
        files[report.FIGURE] = picture.getvalue()

    stored = (result.stored or {})["repetitions"]
    if stored > result.repetitions and (folder / _SUMMARY).exists():
        print(f"{text}\n\n{folder} is of a run of {stored:,} repetitions, and keeps its {_SUMMARY}")
        return
    try:
        for name, content in files.items():
            atomic.write(folder / name, content)
    finally:
        print(text, flush=True)
    print(f"\nWrote {' and '.join(files)} to {folder}")


def _default_folder(options: argparse.Namespace, study: Study) -> Path:
    """One folder for each set of options, so that a quick trial never mixes with a long run."""
    repetitions = f"-{options.repetitions}" * (options.repetitions not in (None, study.repetitions))
    seed = f"-seed{options.seed}" * (options.seed not in (None, study.seed))
    return Path("results", f"{Path(options.study).stem}{repetitions}{seed}")


def _protect_summary(folder: Path, by_name: bool) -> None:
    """Refuse to replace a summary of unknown origin. A built-in study knows its own by sight."""
    summary = folder / _SUMMARY
    if (folder / DEFINITION).exists() or not summary.exists():
        return
    if not (by_name and summary.read_bytes().startswith(b"max_samples,")):
        raise ValueError(
            f"{summary} is not from this study, and would be replaced. Move it, or choose another "
            "folder with --out."
        )
