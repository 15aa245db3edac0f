import os
from pathlib import Path

import jax
import pandas as pd
import pytest

from jaxbag import datasets

# Otherwise the first test process takes most of a GPU's memory, and the others find none.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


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
    """The names of the functions compiled during the test, none of them found in a cache."""
    names = []

    def listen(event, duration, **details):
        if event == "/jax/core/compile/backend_compile_duration":
            names.append(details.get("fun_name"))

    jax.clear_caches()
    jax.monitoring.register_event_duration_secs_listener(listen)
    yield names
    jax.monitoring.unregister_event_duration_listener(listen)
