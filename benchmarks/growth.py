"""How the time and memory of ``Bagging`` grow with rows, features and members.

Run as a script with a size's number and seconds, it times that one.
"""

import json
import sys
from functools import partial

from benchmarks.processes import python, warm
from benchmarks.workload import correlated_classes

SIZES = [
    # training rows, features, classes, members, test rows
    (1000, 50, 2, 1000, 3000),
    (1000, 50, 2, 1000, 30_000),
    (1000, 50, 2, 10_000, 30_000),
    (10_000, 50, 2, 100, 1000),
    (100_000, 50, 2, 100, 1000),
    (1_000_000, 50, 2, 100, 1000),
    (60, 2000, 2, 100, 1000),
    (60, 20_000, 2, 100, 1000),
    (63, 2308, 4, 100, 20),  # the shape of Khan's data
    (5000, 20, 500, 50, 1000),
]


def measure(n, d, n_classes, n_members, n_test, seconds):
    from jaxbag import Bagging

    X, y = correlated_classes(n + n_test, d, n_classes)
    bag = Bagging(n_estimators=n_members, random_state=0)
    bag.fit(X[:n], y[:n]).predict(X[n:])
    calls = partial(bag.fit, X[:n], y[:n]), partial(bag.predict, X[n:])
    return [warm(call, seconds / 2) for call in calls]


def report(seconds):
    print("Medians of warm calls, in ms. Peak memory includes Python, JAX and the data.")
    names = "n", "d", "K", "B", "test rows", "fit", "predict", "peak MiB"
    print("".join(f"{name:>11}" for name in names))
    for number, size in enumerate(SIZES):
        output, _, peak = python("benchmarks.growth", str(number), str(seconds))
        times = "".join(f"{1e3 * time:11,.1f}" for time in json.loads(output))
        print("".join(f"{count:11,}" for count in size) + f"{times}{peak:11,.0f}", flush=True)
    return []


if __name__ == "__main__":
    print(json.dumps(measure(*SIZES[int(sys.argv[1])], float(sys.argv[2]))))
