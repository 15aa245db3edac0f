"""Times one contestant in this process, and prints its figures as JSON."""

import importlib
import json
import sys

import numpy as np

from benchmarks.processes import timed
from benchmarks.workload import CORES

ROUNDS = 3


def measure(run, seconds_a_round):
    first, _ = timed(run, CORES)
    again, _ = timed(run, CORES)
    repetitions, seconds = CORES, again
    while seconds < seconds_a_round / 8:
        repetitions *= 4
        seconds, _ = timed(run, repetitions)
    repetitions = CORES * max(round(repetitions * seconds_a_round / seconds / CORES), 20)
    rounds = [timed(run, repetitions) for _ in range(ROUNDS)]
    return {
        "first_call": first - again,
        "seconds": [seconds / repetitions for seconds, _ in rounds],
        "errors": _summary(rounds[0][1]),
    }


def _summary(result):
    if hasattr(result, "summary"):
        return result.summary()[["error", "mcse"]].to_numpy().tolist()
    return np.transpose([result.mean(0), result.std(0, ddof=1) / np.sqrt(len(result))]).tolist()


if __name__ == "__main__":
    peer = importlib.import_module(f"benchmarks.peer_{sys.argv[1]}")
    device = {"device": getattr(peer, "DEVICE", None)}
    print(json.dumps(measure(peer.run, float(sys.argv[2])) | device))
