"""``jaxbag run``."""

import argparse
import contextlib
import logging
from pathlib import Path
from typing import Any

import pandas as pd

from jaxbag.cli import cache, own_files
from jaxbag.files import study_file
from jaxbag.report import outputs
from jaxbag.study import cluster
from jaxbag.study.result import Result
from jaxbag.study.store.folder import home
from jaxbag.study.study import Study

_SUMMARY = "summary.csv"


def run(options: argparse.Namespace) -> None:
    """Run or resume the study, print its tables, and write them and its report."""
    cache.turn_on()
    study = study_file.read(options.study)
    folder = home(options.out or _default_folder(options, study))
    for key in "repetitions", "seed":
        if getattr(options, key) is not None:
            setattr(study, key, getattr(options, key))
    study.about["repetitions"] = study.repetitions
    names, built_in = outputs.names(study), options.study in outputs.OWN_FINDINGS
    own_files.check(folder, names)
    if not built_in:
        varied = f", varying {', '.join(study.grid)}" * bool(study.grid)
        design = f"{study.data!r}{varied}, with seed {study.seed}\n"
        print(*study.about["notes"], design, sep="\n", flush=True)

    with _client(options.scheduler) as client:
        result = study.run(folder, client=client)

    text = outputs.text(result)
    if _sums_up_more(folder / _SUMMARY, result):
        print(f"{text}\n\n{folder} keeps the files of a run with more repetitions.")
        return
    try:
        print(text, flush=True)
    finally:  # the files are written even if whatever reads the output has gone
        for name, content in outputs.files(result):
            own_files.write(folder, name, content)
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


def _sums_up_more(summary: Path, result: Result) -> bool:
    """Whether the file has the same lines as the result, from more repetitions."""
    with contextlib.suppress(OSError, ValueError, KeyError):
        earlier = pd.read_csv(summary)
        counted = earlier["repetitions"] + earlier["failed"] * result.leaves_failures_out
        more = counted.max() > result.repetitions
        return more and len(earlier) == len(result.summary())
    return False
