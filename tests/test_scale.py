"""The same errors on several devices, and on a Dask cluster that loses a worker."""

import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest
from distributed import Client, LocalCluster

import jaxbag
from jaxbag.cli import main
from jaxbag.study import cluster
from jaxbag.study.records import Record
from jaxbag.study.store import blocks
from tests.problems import STUDY_FILE
from tests.small_study import BLOCK, assert_same, run

pytestmark = pytest.mark.slow


def test_four_devices_give_the_errors_of_one(tmp_path, child_environment):
    four = child_environment | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "4"}
    command = sys.executable, "-m", "tests.small_study", tmp_path, "350"
    subprocess.run(command, cwd=Path(__file__).parents[1], env=four, check=True)
    assert len(blocks.files(tmp_path)) == 2 * -(-350 // (4 * BLOCK))
    assert_same(jaxbag.load(tmp_path), run(repetitions=350))


def test_two_workers_give_the_same_errors_though_one_is_killed(
    tmp_path, child_environment, monkeypatch
):
    expected, enter, entered = run(repetitions=6000), Record.enter, []
    options = {"host": "127.0.0.1", "dashboard_address": None, "env": child_environment}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as local,
        Client(local) as client,
    ):
        workers = client.run(lambda: psutil.Process().pid)
        assert len(set(workers.values())) == 2

        def kill_midway(record, chunk):
            entered.append(chunk)
            if len(entered) == 20:
                # The one that was first to get the data, if the other has not got it yet.
                address = max(workers, key=lambda address: len(client.has_what()[address]))
                psutil.Process(workers[address]).kill()
            return enter(record, chunk)

        with monkeypatch.context() as patch:
            patch.setattr(Record, "enter", kill_midway)
            assert_same(run(tmp_path / "killed", client, repetitions=6000), expected)
        assert len(entered) > 40
        assert_same(jaxbag.load(tmp_path / "killed"), expected)

        (tmp_path / "study.toml").write_text(STUDY_FILE)
        expected, arguments = run(repetitions=20), ["run", str(tmp_path / "study.toml"), "--out"]
        monkeypatch.setattr("jaxbag.study.runner.in_threads", None)  # nothing may run here
        monkeypatch.setattr("jaxbag.study.study.Engine", small_blocks)
        assert (
            main([*arguments, str(tmp_path / "cli"), "--scheduler", local.scheduler_address]) == 0
        )
        assert_same(jaxbag.load(tmp_path / "cli"), expected)

        monkeypatch.setattr(cluster, "__version__", "0.0")
        with pytest.raises(ValueError, match="Install the same release"):
            run(client=client)

    monkeypatch.setattr(cluster, "_SECONDS_TO_CONNECT", 0.2)
    with pytest.raises(ConnectionError, match="No Dask scheduler answers"):
        cluster.connect(local.scheduler_address)


def test_a_cluster_that_loses_its_last_worker_or_its_client_says_so(caplog, monkeypatch):
    expected, compute, lost = run(), cluster._compute, threading.Event()
    monkeypatch.setattr(cluster, "_SECONDS_BETWEEN_COUNTS", 0.05)
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "processes": False,
        "protocol": "tcp",
    }
    with LocalCluster(n_workers=1, threads_per_worker=1, **options) as local:

        def rescue():
            lost.wait(60)
            local.scale(0)
            for _ in range(400):
                time.sleep(0.05)
                if "has no worker" in caplog.text:
                    break
            local.scale(1)

        def submit_once_deserted(function, *arguments, **options):
            if function is compute and not lost.is_set():
                lost.set()
                while client.nthreads():
                    time.sleep(0.01)
            return submit(function, *arguments, **options)

        with Client(local) as client:
            submit, rescuer = client.submit, threading.Thread(target=rescue)
            monkeypatch.setattr(client, "submit", submit_once_deserted)
            rescuer.start()
            assert_same(run(client=client), expected)
            rescuer.join()
            assert caplog.text.count("The Dask cluster has no worker") == 1

            monkeypatch.setattr(Record, "enter", lambda *_: client.close())
            for _ in "during the run", "before it":
                with pytest.raises(ConnectionError, match="The Dask client is closed"):
                    run(client=client, repetitions=6000)


def small_blocks(jobs, seed, block_size):
    """So that the workers need not compile again."""
    return cluster.Engine(jobs, seed, BLOCK)
