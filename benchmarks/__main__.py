"""Times jaxbag beside its peers, on whichever device JAX has, and prints a Markdown table."""

import argparse
import json
import os
import subprocess
import sys
import warnings
from pathlib import Path

from benchmarks import report
from benchmarks.cold import Command, FirstCall
from benchmarks.figures import Figures
from benchmarks.timing import python
from benchmarks.workloads import WORKLOADS

_PARITY_TESTS = Path(__file__).parents[1] / "tests" / "test_parity.py"
_PARITY = [sys.executable, "-m", "pytest", "-q", _PARITY_TESTS]
_MOST_DISAGREEMENT = 0.05
"""Peers have other resamples and another rule, so this finds only gross faults. The parity tests
check the digits."""


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the workloads whose names hold them all")
    parser.add_argument("--parity", action="store_true", help="first run the parity tests")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="plot cost against size")
    parser.add_argument("--seconds", type=float, default=0.6, help="for each timing (default: 0.6)")
    options = parser.parse_args()
    numbers = [
        number
        for number, row in enumerate(WORKLOADS)
        if all(word in str(row.workload) for word in options.words)
    ]
    if not numbers:
        parser.error(f"no workload's name holds {' and '.join(map(repr, options.words))}")
    if options.parity and subprocess.call(_PARITY, stdout=sys.stderr):
        sys.exit("The parity tests failed, so nothing was timed.")

    warnings.simplefilter("ignore")
    os.environ["PYTHONWARNINGS"] = "ignore"
    machine = json.loads(python("benchmarks.floors")[0])
    rates = f"{machine['operations'] / 1e9:,.0f} GFLOP/s and {machine['bytes'] / 1e9:,.0f} GB/s"
    print(f"{machine['device']}, reaching {rates}. {machine['software']}.\n\n{report.HEADER}")
    outcomes = []
    for number in numbers:
        outcomes.append(_measure(number, options.seconds, machine))
        print(*outcomes[-1].lines(), sep="\n", flush=True)
    if options.plot:
        report.plot(outcomes, options.plot)
    if faults := list(_disagreements(outcomes)):
        sys.exit("\n".join(["The contestants disagree:", *faults]))


def _measure(number, seconds, machine):
    row = WORKLOADS[number]
    if isinstance(row.workload, Command | FirstCall):
        ours = row.workload.ours(seconds)
    else:
        # In a process of its own, so that the first call and the memory are its alone.
        output, _, peak = python("benchmarks.workloads", number, seconds)
        ours = Figures(*json.loads(output))._replace(peak=peak)
    work = row.workload.work()
    return report.Outcome(row, ours, row.workload.peers(seconds), work and work.seconds(machine))


def _disagreements(outcomes):
    for row, ours, peers, _ in outcomes:
        for peer in peers:
            if not abs(ours.error - peer.error) <= _MOST_DISAGREEMENT:
                yield f"{row.workload}: error {ours.error:.3f}, and {peer.name} {peer.error:.3f}"


if __name__ == "__main__":
    main()
