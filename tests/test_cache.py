"""The command line's compilations on disk."""

import os
import subprocess
import sys
import warnings
from pathlib import Path
from types import SimpleNamespace

import pytest
from jax._src.lru_cache import LRUCache

from jaxbag.cli import cache

STUDY = """
repetitions = 5
[data]
population = "twonorm"
n_test = "exact"
[methods.plain]
learner = "lda"
"""
COUNTING = """
import sys, jax
from jaxbag.cli import main
events = []
jax.monitoring.register_event_listener(lambda event, **_: events.append(event.split("/")[-1]))
assert main(sys.argv[1:]) == 0
print(events.count("cache_misses"), events.count("cache_hits"))
"""


@pytest.mark.slow
def test_a_second_run_compiles_nothing_and_a_damaged_cache_mends_itself(tmp_path):
    (tmp_path / "study.toml").write_text(STUDY)
    environment = os.environ | {"JAXBAG_CACHE": str(tmp_path / "cache")}
    environment.pop("JAX_COMPILATION_CACHE_DIR", None)  # the command would defer to it

    def run(out):
        command = [sys.executable, "-c", COUNTING, "run", "study.toml", "--out", out]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True
        )
        assert not done.stderr
        misses, hits = map(int, done.stdout.split()[-2:])
        return misses, hits, (tmp_path / out / "summary.csv").read_bytes()

    compiled, hits, summary = run("first")
    assert compiled > hits == 0
    assert run("second") == (0, compiled, summary)
    (entry,) = (tmp_path / "cache").glob("*/jit_run_block*-cache")
    entry.write_bytes(entry.read_bytes()[:100])
    assert run("third")[2] == summary
    assert next(entry.parent.glob("jit_run_block*-cache")).stat().st_size > 100


@pytest.fixture
def settings(monkeypatch):
    """What ``turn_on`` tells a JAX that has no cache yet."""
    told = {}
    config = SimpleNamespace(jax_compilation_cache_dir=None, update=told.__setitem__)
    monkeypatch.setattr(cache, "jax", SimpleNamespace(config=config))

    def with_folder(name):
        monkeypatch.setenv(cache.VARIABLE, str(name))
        cache.turn_on()
        return told

    return with_folder


@pytest.mark.skipif(sys.platform == "win32", reason="permissions are POSIX's")
def test_the_folder_is_private_or_unused(settings, tmp_path):
    folder = Path(settings(tmp_path).pop("jax_compilation_cache_dir"))
    assert folder.parent == tmp_path
    assert folder.stat().st_mode & 0o077 == 0
    folder.chmod(0o775)
    with pytest.warns(UserWarning, match="Others can write"):
        assert "jax_compilation_cache_dir" not in settings(tmp_path)


@pytest.mark.skipif(sys.platform == "win32", reason="permissions are POSIX's")
def test_a_named_folder_that_others_can_write_to_is_unused(settings, tmp_path):
    tmp_path.chmod(0o777)
    with pytest.warns(UserWarning, match="Others can write"):
        assert not settings(tmp_path)


def test_an_entry_without_its_date_stops_no_other_from_being_kept(settings, tmp_path):
    folder = Path(settings(tmp_path)["jax_compilation_cache_dir"])
    (folder / "jit_killed-cache").write_bytes(b"code")
    settings(tmp_path)
    kept = LRUCache(str(folder), max_size=1000)
    kept.put("jit_next", b"code")
    assert kept.get("jit_next") == b"code"


@pytest.mark.parametrize(
    ("error", "left"),
    [
        ("Timeout: The file lock could not be acquired.", ["jit_draw-1-cache", "jit_fit-2-cache"]),
        ("OSError: Stale file handle", ["jit_draw-1-cache", "jit_fit-2-cache"]),
        ("error: incomplete or truncated stream", ["jit_draw-1-cache"]),
    ],
)
def test_only_a_damaged_kernel_is_removed(settings, tmp_path, error, left):
    with warnings.catch_warnings(action="always"):
        folder = Path(settings(tmp_path)["jax_compilation_cache_dir"])
        for name in "jit_draw-1-cache", "jit_fit-2-cache":
            (folder / name).touch()
        unread = f"Error reading persistent compilation cache entry for 'jit_fit': {error}"
        warnings.showwarning(unread, UserWarning, "compiler.py", 1)
    assert sorted(path.name for path in folder.iterdir()) == left


def test_no_folder_and_one_that_cannot_be_made(settings, tmp_path):
    (tmp_path / "file").touch()
    assert not settings("")
    assert not settings(tmp_path / "file")
