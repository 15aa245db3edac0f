"""Times the chapter's study for jaxbag and each peer, one process after another."""

import argparse
import contextlib
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time

import psutil

from benchmarks.workload import CORES, MEMBERS, ROWS

NAMES = {
    "jaxbag": "jaxbag",
    "numba": "Numba kernel",
    "numpy": "batched NumPy",
    "sklearn": "scikit-learn",
}


def python(*arguments):
    """The output, seconds and peak MiB of a fresh interpreter, its worker processes included."""
    with tempfile.TemporaryFile("w+") as output:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen([sys.executable, "-m", *arguments], stdout=output)
        # Looking for workers takes the contestants' cores too, so it is done seldom.
        for look in itertools.count():
            with contextlib.suppress(psutil.NoSuchProcess):
                if look % 20 == 0:
                    family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            if process.poll() is not None:
                break
            time.sleep(0.05)
        seconds = time.perf_counter() - start
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, process.args)
        output.seek(0)
        return output.read(), seconds, peak / 2**20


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


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--seconds", type=float, default=2, help="length of a round (default: 2)")
    figures = warm_study(parser.parse_args().seconds)
    whole_commands()

    # Imported last, so that this process holds no GPU memory while the others are timed.
    from benchmarks.agreement import disagreements

    if faults := list(disagreements(figures)):
        sys.exit("\n".join(["The contestants disagree:", *faults]))
    print(
        "\nOn the same resamples, NumPy and Numba give jaxbag's errors exactly."
        "\nEvery peer's mean errors agree with jaxbag's within Monte Carlo error."
    )


if __name__ == "__main__":
    main()
