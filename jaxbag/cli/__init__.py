"""The ``jaxbag`` command: arguments in, exit status out. JAX is imported only if needed."""

import argparse
import gc
import importlib
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from jaxbag.files import builtin
from jaxbag.version import __version__

_INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    options = _parser().parse_args(arguments)
    previous = signal.signal(signal.SIGINT, _interrupt), warnings.showwarning
    warnings.showwarning = lambda message, *_, **__: _say("warning", message)
    try:
        options.command(options)
    except (ValueError, OSError) as error:
        _say("error", error)
        return 2 if isinstance(error, ValueError) else 1
    finally:
        signal.signal(signal.SIGINT, previous[0])
        warnings.showwarning = previous[1]
    return 0


def _say(kind: str, message: object) -> None:
    print(f"jaxbag: {kind}: {message}", file=sys.stderr)


def _interrupt(*_: object) -> None:
    # JAX's garbage collection hook can swallow a KeyboardInterrupt, and an orderly exit would
    # wait for any compilation under way.
    os.write(2, b"\njaxbag: interrupted\n")
    os._exit(_INTERRUPTED)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("jaxbag", description="Bagged discriminant analysis on JAX.")
    parser.add_argument("--version", action="version", version=f"jaxbag {__version__}")
    commands = parser.add_subparsers(required=True, title="commands", metavar="COMMAND")

    run = commands.add_parser(
        "run",
        help="run or resume a study",
        description="Run a study, print its tables, and store its results, summary.csv and "
        "report.html in a folder. Running it again resumes or extends it.",
    )
    run.add_argument("study", help=f"a study file in TOML, or one of {', '.join(builtin.STUDIES)}")
    run.add_argument("--repetitions", type=int, metavar="N", help="default: the study's own")
    run.add_argument("--seed", type=int, metavar="N", help="default: the study's own")
    run.add_argument(
        "--out",
        type=Path,
        metavar="FOLDER",
        help="default: results/STUDY, with -N and -seedN added where those differ from the study's",
    )
    run.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask scheduler's workers")
    run.set_defaults(command=partial(_heavy, "run"))

    report = commands.add_parser("report", help="write a result folder's report.html again")
    report.add_argument("folder", type=Path)
    report.set_defaults(command=partial(_heavy, "report"))

    commands.add_parser("list", help="list the built-in studies").set_defaults(command=_list)

    copy = commands.add_parser(
        "copy", help="copy a built-in study's file, to make your own from it"
    )
    copy.add_argument("study", choices=builtin.STUDIES)
    copy.add_argument("file", nargs="?", type=Path, help="default: STUDY.toml")
    copy.set_defaults(command=_copy)
    return parser


def _heavy(name: str, options: argparse.Namespace) -> None:
    # On some processors XLA logs a false alarm for each compilation that it loads from disk.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # Figures only go to files. A notebook's back end may not even be installed here.
    os.environ.pop("MPLBACKEND", None)
    # The imports make many objects that all stay. Searching them for garbage adds a fifth to a run.
    gc.disable()
    command = importlib.import_module(f"jaxbag.cli.{name}")
    gc.freeze()
    gc.enable()
    import matplotlib

    # LaTeX may be missing, and would take users' names for commands.
    with matplotlib.rc_context({"text.usetex": False}):
        command.run(options)


def _list(options: argparse.Namespace) -> None:
    for name in builtin.STUDIES:
        print(f"{name:{max(map(len, builtin.STUDIES))}}  {builtin.title(name)}")


def _copy(options: argparse.Namespace) -> None:
    source = builtin.STUDIES[options.study]
    path = options.file or Path()
    path = path / source.name if path.is_dir() else path
    try:
        with path.open("xb") as file:
            file.write(source.read_bytes())
    except OSError as error:
        raise OSError(f"Cannot write {path}: {error.strerror}. Give another name.") from None
    print(f"Wrote {path}")
