"""Times the chapter's study for jaxbag and each peer, one process after another."""

import json
import statistics
import tempfile

from benchmarks.processes import python
from benchmarks.workload import CORES, MEMBERS, ROWS

NAMES = {
    "jaxbag": "jaxbag",
    "numba": "Numba kernel",
    "numpy": "batched NumPy",
    "sklearn": "scikit-learn",
}


def warm_study(seconds_a_round):
    print(f"m = {ROWS}, B = {MEMBERS}, {CORES} cores. Median and range of 3 warm rounds.")
    print(f"{'':14}{'µs a repetition':>38}{'× jaxbag':>10}{'first call, s':>15}{'peak MiB':>10}")
    figures = {}
    for name, label in NAMES.items():
        output, _, peak = python("benchmarks.measure", name, str(seconds_a_round))
        figures[name] = json.loads(output)
        low, median, high = (1e6 * seconds for seconds in sorted(figures[name]["seconds"]))
        ratio = median / (1e6 * statistics.median(figures["jaxbag"]["seconds"]))
        times = f"{median:,.2f} ({low:,.2f} to {high:,.2f})"
        print(
            f"{label:14}{times:>38}{ratio:10,.1f}{figures[name]['first_call']:15.1f}{peak:10.0f}",
            flush=True,
        )
    print(f"{figures['jaxbag']['device']}. scikit-learn computes one rule, the others three.")
    return figures


def whole_commands():
    print(f"\n{'Whole commands, with start-up':52}{'seconds':>10}{'peak MiB':>10}")
    with tempfile.TemporaryDirectory() as folder:
        for label, arguments in (
            (
                "jaxbag run ripley (3 × 10,000, five rules, curves)",
                ["jaxbag", "run", "ripley", "--out", folder],
            ),
            ("plain scikit-learn script (3 × 50, one rule)", ["benchmarks.peer_sklearn"]),
        ):
            _, seconds, peak = python(*arguments)
            print(f"{label:52}{seconds:10.1f}{peak:10.0f}", flush=True)


def report(seconds_a_round):
    figures = warm_study(seconds_a_round)
    whole_commands()
    # In a process of its own, so that this one holds no GPU memory while others are timed.
    faults = python("benchmarks.agreement", json.dumps(figures))[0].splitlines()
    if not faults:
        print(
            "\nOn the same resamples, NumPy and Numba give jaxbag's errors exactly."
            "\nEvery peer's mean errors agree with jaxbag's within Monte Carlo error."
        )
    return faults
