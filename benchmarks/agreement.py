"""Checks that the contestants compute the same thing."""

import json
import sys

import jax
import numpy as np

from benchmarks import peer_jaxbag, peer_numba, peer_numpy
from benchmarks.workload import MEMBERS, ROWS, RULES, X
from jaxbag import functional

REPETITIONS = 200


def disagreements(figures):
    """What differs: exactly on the same resamples, or in the mean by four standard errors."""
    errors = peer_jaxbag.run(REPETITIONS).errors().error.to_numpy().reshape(len(RULES), -1).T
    with jax.enable_x64(True):
        drawn = [
            np.asarray(functional.draw(0, len(X), MEMBERS, ROWS, r)) for r in range(REPETITIONS)
        ]
    for name, peer in ("numpy", peer_numpy), ("numba", peer_numba):
        if not np.allclose(errors, [peer.errors_for(indices) for indices in drawn], rtol=1e-12):
            yield f"{name} differs from jaxbag on the same resamples"

    posterior = peer_jaxbag.run(10_000, ["posterior"]).summary()[["error", "mcse"]].to_numpy()
    for name in "numba", "numpy", "sklearn":
        ours = posterior if name == "sklearn" else np.array(figures["jaxbag"]["errors"])
        theirs = np.array(figures[name]["errors"])
        if np.any(abs(ours[:, 0] - theirs[:, 0]) > 4 * np.hypot(ours[:, 1], theirs[:, 1])):
            yield f"{name} has mean errors {theirs[:, 0]}, and jaxbag {ours[:, 0]}"


if __name__ == "__main__":
    for fault in disagreements(json.loads(sys.argv[1])):
        print(fault)
