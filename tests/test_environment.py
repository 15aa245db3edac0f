"""Forks, thread limits, control groups, logs, and file systems without locks."""

import errno
import multiprocessing
import os
import signal
import sys
import threading
import time

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from jaxbag import Bagging, datasets
from jaxbag.runtime import device
from jaxbag.study import engine
from tests import small_study

POSIX = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and flock")


def fit_and_score(n_estimators):
    X, y, Z, truth = datasets.ripley()
    return Bagging(n_estimators=n_estimators, random_state=0).fit(X, y).score(Z, truth)


@POSIX
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("n_estimators", [50, 200], ids=["one call", "threads"])
def test_a_forked_process_says_at_once_to_spawn(n_estimators):
    fit_and_score(n_estimators)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        answer = pool.apply_async(fit_and_score, [n_estimators])
        with pytest.raises(RuntimeError, match="spawn"):
            answer.get(timeout=20)


def blas_threads():
    return {own["num_threads"] for own in threadpool_info() if own["user_api"] == "blas"}


def test_ctrl_c_in_a_study_gives_blas_its_threads_back(monkeypatch):
    release, seen, ended = threading.Event(), [], threading.Semaphore(0)
    compute = engine.Engine.compute

    def endless_block(*arguments):
        seen.append(blas_threads())
        if len(seen) == 1:
            os.kill(os.getpid(), signal.SIGINT)
        release.wait(60)
        raise RuntimeError("released")

    def counted(*arguments):
        try:
            return compute(*arguments)
        finally:
            ended.release()

    monkeypatch.setattr(engine, "run_block", endless_block)
    monkeypatch.setattr(engine.Engine, "compute", counted)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with threadpool_limits(2, "blas"):
        try:
            with pytest.raises(KeyboardInterrupt):
                small_study.run(repetitions=10_000)
        finally:
            release.set()
            signal.signal(signal.SIGINT, previous)
        for _ in seen:
            assert ended.acquire(timeout=60)
        assert (seen[0], blas_threads()) == ({1}, {2})


GROUPS = {
    "SLURM, version 2": (
        "0::/slurm/job_7/step_0/task_0",
        {
            "slurm/job_7/memory.max": "4000000",
            "slurm/job_7/step_0/memory.max": "max",
            "slurm/job_7/cpu.max": "100000 100000",
            "slurm/cpu.max": "max 100000",
        },
    ),
    "SLURM, version 1": (
        "4:memory:/slurm/job_7/step_0\n2:cpu,cpuacct:/slurm/job_7\n1:name=systemd:/",
        {
            "memory/slurm/job_7/memory.limit_in_bytes": "4000000",
            "memory/memory.limit_in_bytes": "9223372036854771712",
            "cpu,cpuacct/cpu.cfs_quota_us": "-1",
            "cpu,cpuacct/cpu.cfs_period_us": "100000",
            "cpu,cpuacct/slurm/job_7/cpu.cfs_quota_us": "50000",
            "cpu,cpuacct/slurm/job_7/cpu.cfs_period_us": "100000",
        },
    ),
    "a container, which sees its own group as the root": (
        "0::/docker/abc",
        {"memory.max": "4000000", "cpu.max": "70000 100000"},
    ),
}


@pytest.mark.parametrize(("own", "files"), GROUPS.values(), ids=GROUPS)
def test_the_limits_of_every_group_above_the_process_are_respected(
    own, files, tmp_path, monkeypatch
):

    for name, text in (files | {"own": own}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(device, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(device, "_ALL_GROUPS", tmp_path)
    for name in "host_memory", "_cpu_quotas":
        monkeypatch.setattr(device, name, getattr(device, name).__wrapped__)
    assert (device.budget_for(None), device.cores()) == (3_000_000, 1)


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_in_a_terminal_and_stays_out_of_a_log(terminal, capsys, monkeypatch):
    run_block = engine.run_block
    monkeypatch.setattr(engine, "run_block", lambda *a: time.sleep(0.6) or run_block(*a))
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    small_study.study(20).run(block_size=small_study.BLOCK)
    shown = capsys.readouterr().err
    assert "/40 [" in shown if terminal else not shown
    small_study.run(repetitions=20)
    assert not capsys.readouterr().err


@POSIX
@pytest.mark.filterwarnings("ignore:flock not supported")
def test_a_file_system_without_locks_names_the_marker_to_remove(tmp_path, monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))

    monkeypatch.setattr("fcntl.flock", flock)
    (tmp_path / ".lock").write_text("12345\nanother-node\n")  # as a run killed there leaves it
    with pytest.raises(ValueError, match=r"has no locks, so .*\.lock .*remove that file"):
        small_study.run(tmp_path, repetitions=20)
    (tmp_path / ".lock").unlink()
    assert small_study.run(tmp_path, repetitions=20).finished
