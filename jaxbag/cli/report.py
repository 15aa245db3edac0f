"""``jaxbag report``."""

import argparse

from jaxbag.report import outputs
from jaxbag.study.store import atomic
from jaxbag.study.store.folder import home, load


def run(options: argparse.Namespace) -> None:
    """Write the report of a result folder, from what it holds."""
    folder = home(options.folder)
    atomic.write(folder / outputs.REPORT, outputs.report(load(folder)))
    print(f"Wrote {folder / outputs.REPORT}")
