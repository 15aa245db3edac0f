"""The least work that a job could take, and the rates at which this machine can do work.

The counts are those of the best method known to us, with nothing for checks, calls or iterations
beyond the fewest usual. Run as a script, it prints the rates.
"""

import json
import platform
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.timing import CORES, timed

_A_DRAW, _A_NORMAL_DRAW, _AN_EXPONENTIAL, _A_SPLIT, _GRADIENTS = 12, 60, 20, 10, 10


class Work(NamedTuple):
    operations: float
    bytes: float

    def __add__(self, other):
        return Work(*np.add(self, other))

    def seconds(self, machine):
        return max(self.operations / machine["operations"], self.bytes / machine["bytes"])


def to_fit(method, n, d, K):
    name, settings = method.learner
    m, lines = method.rows(n), 1 if K == 2 else K
    f = int(d * method.settings.get("max_features", 1.0))
    rows = min(n, m)
    side = min(rows, f)
    if name == "Tree":
        each = settings["max_depth"] * rows * f * _A_SPLIT
    elif name == "Logistic":
        each = _GRADIENTS * rows * lines * (4 * f + 2 * _AN_EXPONENTIAL)
    else:
        each = rows * f * (side + 3) + (K if name == "QDA" else 1) * side**3 / 3 + 2 * K * f * side
    if method.B is None:
        return Work(each, 8 * n * d)
    work = Work(method.B * (each + _A_DRAW * m), 8 * (n * d + method.B * K * f))
    return work + to_classify(method, n / np.e, d, K) if "oob_score" in method.settings else work


def to_classify(method, rows, d, K, rules=None):
    """Of a distance, only that to the edge and to straight boundaries is counted."""
    name, settings = method.learner
    B, lines = method.B or 1, 1 if K == 2 else K
    scores = {"Tree": 3 * settings.get("max_depth", 0), "QDA": K * d * (d + 3)}
    scores = scores.get(name, 2 * lines * d)
    rules = rules or [method.settings.get("rule", "distance" if method.B else "vote")]
    each = {"vote": 2 * lines, "posterior": _AN_EXPONENTIAL * lines, "distance": 2 * d + 4 * lines}
    members = scores * (list(rules) != ["average"]) + sum(each.get(rule, 0) for rule in rules)
    return Work(rows * (B * members + scores * ("average" in rules)), 8 * rows * (d + 1))


def to_simulate(rows, d):
    return Work(_A_NORMAL_DRAW * rows * d, 0)


def machine():
    """The best rates of a float64 matrix product and of a pass over memory, in JAX or NumPy."""
    import jax

    def best(call):
        return min(timed(lambda: jax.block_until_ready(call()))[0] for _ in range(5))

    with jax.enable_x64(True):
        device = jax.devices()[0]
        side = 1536 if device.platform == "cpu" else 8192
        square, tall = np.ones((side, side)), np.ones((16 * side, side))
        products, passes = [], []
        for place in [jax.device_put] + [np.asarray] * (device.platform == "cpu"):
            a, b, vector = place(square), place(tall), place(square[0])
            products.append(best(lambda a=a: a @ a))
            passes.append(best(lambda b=b, vector=vector: b @ vector))
    return {
        "operations": 2 * side**3 / min(products),
        "bytes": tall.nbytes / min(passes),
        "device": f"{CORES} cores of {_processor()}"
        + f" and {device.device_kind}" * (device.platform != "cpu"),
        "software": f"Python {platform.python_version()}, "
        + ", ".join(f"{name} {version(name)}" for name in ("jax", "scikit-learn", "numba")),
    }


def _processor():
    details = Path("/proc/cpuinfo")
    lines = details.read_text().splitlines() if details.exists() else []
    names = (line.split(": ")[1] for line in lines if line.startswith("model name"))
    return next(names, platform.processor())


if __name__ == "__main__":
    print(json.dumps(machine()))
