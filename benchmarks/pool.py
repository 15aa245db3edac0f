"""Spreading repetitions over all cores, one process each."""

import numpy as np
from joblib import Parallel, delayed

from benchmarks.workload import CORES


def spread(function, repetitions):
    """``function(seed, count)`` on each core, with the results joined."""
    counts = [len(share) for share in np.array_split(range(repetitions), CORES) if len(share)]
    jobs = (delayed(function)(seed, count) for seed, count in enumerate(counts))
    return np.concatenate(Parallel(CORES)(jobs))
