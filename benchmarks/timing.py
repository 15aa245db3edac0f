"""Timing calls, studies and whole processes."""

import contextlib
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time

import numpy as np
import psutil
from joblib import Parallel, delayed

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def warm(call, seconds):
    """The median seconds of as many calls as fill ``seconds``: three at least, unless slow."""
    times = []
    while sum(times) < (seconds if len(times) >= 3 else 2 * seconds):
        times.append(timed(call)[0])
    return statistics.median(times)


def per_repetition(run, seconds):
    """The median seconds a repetition in three rounds of ``run(count)``, and a round's result."""
    count, fixed = CORES, timed(run, CORES)[0]
    # Long enough to swamp what a run costs however short it is.
    while (spent := timed(run, count)[0]) < min(max(seconds / 8, 4 * fixed), seconds):
        count *= 4
    count = CORES * max(round(count * max(seconds / 2 / spent, 1) / CORES), 1)
    rounds = [timed(run, count) for _ in range(3)]
    return statistics.median(spent for spent, _ in rounds) / count, rounds[0][1]


def spread(function, repetitions):
    """``function(seed, count)`` in one process a core, with the results joined."""
    counts = [len(share) for share in np.array_split(range(repetitions), CORES) if len(share)]
    jobs = (delayed(function)(seed, count) for seed, count in enumerate(counts))
    return np.concatenate(Parallel(CORES)(jobs))


def python(*arguments, **environment):
    """The output, seconds and peak MiB of ``python -m``, its worker processes included."""
    with tempfile.TemporaryFile("w+") as output:
        start, peak = time.perf_counter(), 0
        command = [sys.executable, "-m", *map(str, arguments)]
        process = psutil.Popen(command, stdout=output, env=os.environ | environment)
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
