"""Running a contestant in a fresh interpreter, and timing calls inside it."""

import contextlib
import itertools
import statistics
import subprocess
import sys
import tempfile
import time

import psutil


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


def timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def warm(call, seconds):
    """The median seconds of as many calls as fill ``seconds``, and of three at least."""
    times = []
    while len(times) < 3 or sum(times) < seconds:
        times.append(timed(call)[0])
    return statistics.median(times)
