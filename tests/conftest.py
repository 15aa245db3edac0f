import gc
import os
from pathlib import Path

import jax
import pandas as pd
import pytest

from jaxbag import datasets
from jaxbag.runtime import compilation
from jaxbag.study import engine
from jaxbag.study.store import pending
from tests.paths import Paths

# Otherwise the first test process takes most of a GPU's memory, and the others find none.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
# Splitting a compilation between cores only adds a tenth to its work where all are busy.
os.environ.setdefault("XLA_FLAGS", "--xla_cpu_parallel_codegen_split_count=1")
# The command must leave the user's own cache alone.
os.environ["JAXBAG_CACHE"] = ""
# Tracing makes millions of objects, and searching them for garbage took a twentieth of the time.
gc.set_threshold(100_000, 20, 20)


@pytest.fixture(scope="session", autouse=True)
def shared_compilations(tmp_path_factory, worker_id):
    """Compiling takes most of the suite's time, so the workers of one run share what they make."""
    folder = tmp_path_factory.getbasetemp()
    folder = folder if worker_id == "master" else folder.parent
    if not jax.config.jax_compilation_cache_dir:  # one that outlasts the run makes the next quick
        jax.config.update("jax_compilation_cache_dir", str(folder / "compiled"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


@pytest.fixture
def child_environment():
    """That of a process which shares those compilations too."""
    return os.environ | {
        "JAX_COMPILATION_CACHE_DIR": jax.config.jax_compilation_cache_dir,
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }


@pytest.fixture(scope="session")
def ripley():
    return datasets.ripley()


@pytest.fixture(scope="session")
def published():
    """Reads a public data set, or R's answer for one, from the folder JAXBAG_TEST_DATA."""
    folder = os.environ.get("JAXBAG_TEST_DATA")
    if not folder:
        pytest.skip("JAXBAG_TEST_DATA does not name a folder with the public data sets")
    return lambda name: pd.read_csv(Path(folder, f"{name}.csv"))


@pytest.fixture
def float64():
    with jax.enable_x64(True):
        yield


@pytest.fixture
def compilations():
    """The names of the functions that the test compiles, or loads from the shared folder."""
    names = []

    def listen(event, duration, **details):
        if event == "/jax/core/compile/backend_compile_duration":
            names.append(details.get("fun_name"))

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield names
    jax.monitoring.unregister_event_duration_listener(listen)


@pytest.fixture
def kernels(monkeypatch):
    """The kernels that the test calls, whether or not they had to be compiled."""
    called, compiled = [], compilation.compiled
    monkeypatch.setattr(compilation, "compiled", lambda *a: called.append(a[0]) or compiled(*a))
    return called


@pytest.fixture
def paths(monkeypatch):
    """Which of the paths that shape selects the test's kernels take."""
    taken = Paths()
    monkeypatch.setattr(compilation, "compiled", taken.watching(compilation.compiled))
    return taken


@pytest.fixture
def computed(monkeypatch):
    """The repetitions of each range that is computed. Each is stored as a block of its own."""
    lengths, compute = [], engine.Engine.compute
    monkeypatch.setattr(pending.Pending, "is_due", lambda self: True)
    monkeypatch.setattr(
        engine.Engine,
        "compute",
        lambda self, one: lengths.append(one.stop - one.start) or compute(self, one),
    )
    return lengths
