"""The ``jaxbag`` command: arguments in, exit status out."""

import argparse
import gc
import importlib
import io
import os
import signal
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from jaxbag import __version__

_INTERRUPTED = 130
_REPETITIONS = {"ripley": 10_000, "ripley-trees": 1000}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    options = _parser().parse_args(arguments)
    previous = signal.signal(signal.SIGINT, _interrupt)
    try:
        _run(options)
    except (ValueError, OSError) as error:
        print(f"jaxbag: error: {error}", file=sys.stderr)
        return 2 if isinstance(error, ValueError) else 1
    finally:
        signal.signal(signal.SIGINT, previous)
    return 0


def _interrupt(*_: object) -> None:
    # JAX's garbage collection hook can swallow a KeyboardInterrupt, and an orderly exit would
    # wait for any compilation under way.
    os.write(2, b"\njaxbag: interrupted\n")
    os._exit(_INTERRUPTED)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("jaxbag", description="Bagged discriminant analysis on JAX.")
    parser.add_argument("--version", action="version", version=f"jaxbag {__version__}")
    run = parser.add_subparsers(dest="command", required=True).add_parser(
        "run",
        help="run a study",
        description="Run a study, print its table, and write summary.csv and a figure.",
    )
    run.add_argument(
        "study",
        choices=_REPETITIONS,
        help="ripley: the chapter's comparison of rules for LDA; ripley-trees: the same for trees",
    )
    defaults = ", ".join(f"{count} for {name}" for name, count in _REPETITIONS.items())
    run.add_argument("--repetitions", type=int, metavar="N", help=f"default: {defaults}")
    run.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")
    run.add_argument(
        "--out",
        type=Path,
        metavar="FOLDER",
        help="default: results/STUDY, with -N and -seedN added where those options are not default",
    )
    return parser


def _run(options: argparse.Namespace) -> None:
    # The imports make many objects that all stay, so searching them for garbage only costs time.
    gc.disable()
    report = importlib.import_module(f"jaxbag.report.{options.study.replace('-', '_')}")
    gc.freeze()
    gc.enable()

    if options.repetitions is None:
        options.repetitions = _REPETITIONS[options.study]
    study = report.study(options.repetitions, options.seed)
    folder = options.out or _default_folder(options)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise OSError(
            f"cannot write to the folder {folder}: {error.strerror}. Choose another with --out."
        ) from None

    result = study.run(progress=sys.stderr.isatty())
    print(report.table(result), flush=True)
    picture = io.BytesIO()
    report.figure(result).savefig(picture, format="png", dpi=130)
    _write(folder / "summary.csv", result.summary().to_csv(index=False).encode())
    _write(folder / report.FIGURE, picture.getvalue())
    print(f"\nWrote summary.csv and {report.FIGURE} to {folder}")


def _default_folder(options: argparse.Namespace) -> Path:
    """One folder for each set of options, so that a quick trial never replaces a long run."""
    repetitions = (
        f"-{options.repetitions}" if options.repetitions != _REPETITIONS[options.study] else ""
    )
    seed = f"-seed{options.seed}" if options.seed else ""
    return Path("results", f"{options.study}{repetitions}{seed}")


def _write(path: Path, content: bytes) -> None:
    """Replace a file whole or not at all."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
