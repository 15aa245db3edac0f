"""``jaxbag report``."""

import argparse

from jaxbag.cli import own_files
from jaxbag.report import outputs
from jaxbag.study.store.folder import home, load


def run(options: argparse.Namespace) -> None:
    """Write the report of a result folder, from what it holds."""
    folder = home(options.folder)
    own_files.write(folder, outputs.REPORT, outputs.report(load(folder)))
    print(f"Wrote {folder / outputs.REPORT}")
