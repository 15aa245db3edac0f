"""Times jaxbag beside its peers, each in a process of its own, one after another."""

import argparse
import sys
from functools import partial

from benchmarks import designs, estimators, growth, other_studies, study

PARTS = {
    "study": study.report,
    "other-studies": other_studies.report,
    "designs": designs.report,
    "long-studies": designs.report_long,
    "estimators": estimators.report,
    "other-estimators": partial(estimators.report, of_lda=False),
    "growth": growth.report,
}


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--seconds", type=float, default=2, help="length of a round (default: 2)")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}")
    faults = []
    for part in arguments.parts or PARTS:
        faults += PARTS[part](arguments.seconds)
        print()
    if faults:
        sys.exit("\n".join(["The contestants disagree:", *faults]))


if __name__ == "__main__":
    main()
