"""The command line, and the package as it is installed."""

import os
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import matplotlib.image
import pandas as pd
import pytest

from jaxbag.cli import main
from jaxbag.report import ripley, ripley_trees

PROJECT = Path(__file__).parent.parent


def python(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)


def test_the_wheel_runs_the_study_outside_the_checkout(tmp_path):
    python("-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=PROJECT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    path = os.pathsep.join([str(tmp_path / "site"), os.environ.get("PYTHONPATH", "")])
    options = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": path}, "check": True}
    assert str(tmp_path) in python("-c", "import jaxbag; print(jaxbag.__file__)", **options).stdout

    output = python("-m", "jaxbag", "run", "ripley", "--repetitions", "200", **options).stdout
    folder = tmp_path / "results" / "ripley-200"
    assert sorted(file.name for file in folder.iterdir()) == ["figure5.png", "summary.csv"]
    assert matplotlib.image.imread(folder / "figure5.png").std() > 0
    summary = pd.read_csv(folder / "summary.csv")
    pd.testing.assert_frame_equal(summary, ripley.study(200, 0).run().summary())
    ours = summary.query("max_samples == 75 and method == 'distance'").error.item()
    line = next(line.split() for line in output.splitlines() if line.startswith("  75  distance "))
    assert (line[2], line[-1]) == (f"{100 * ours:.3f}", "10.3")
    assert "10.3% for modified bagging at m = 75 does not hold as a mean" in output


def test_the_figure_draws_the_recorded_curves():
    result = ripley.study(200, 0).run()
    panel = ripley.figure(result).axes[1]
    line = next(line for line in panel.lines if line.get_label().startswith("vote"))
    curve = result.curves().query("max_samples == 100 and method == 'vote'")
    assert panel.get_title() == "m = 100"
    assert list(line.get_ydata()) == (100 * curve.error).tolist()


def test_the_tree_study_reports_its_summary(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(ripley_trees, "DEPTHS", (2, 4))  # which share a compilation
    assert main(["run", "ripley-trees", "--repetitions", "20", "--out", str(tmp_path)]) == 0
    errors = pd.read_csv(tmp_path / "summary.csv").query("max_samples == 30").error[2:] * 100
    line = next(
        line for line in capsys.readouterr().out.splitlines() if line.startswith("  30      4")
    )
    vote, distance = errors
    assert line.split()[2:5] == [f"{vote:.3f}", f"{distance:.3f}", f"{distance - vote:+.3f}"]
    assert matplotlib.image.imread(tmp_path / "trees.png").std() > 0


def test_one_repetition_passes_no_verdict(tmp_path, capsys):
    assert main(["run", "ripley", "--repetitions", "1", "--out", str(tmp_path)]) == 0
    output = capsys.readouterr().out
    assert "cannot be judged" in output
    assert "nan" not in output


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--repetitions", "0"], 2, "repetitions must be an integer from 1"),
        (["--seed", "-1"], 2, "seed must be an integer from 0"),
        (["--out", __file__], 1, "cannot write to the folder"),
    ],
)
def test_mistakes_get_one_line_at_once(compilations, capsys, arguments, status, message):
    assert main(["run", "ripley", *arguments]) == status
    error = capsys.readouterr().err
    assert message in error
    assert error.count("\n") == 1
    assert not compilations


def test_ctrl_c_ends_the_command_without_a_traceback(tmp_path):
    folder = tmp_path / "out"
    command = "-m", "jaxbag", "run", "ripley", "--repetitions", "10000000", "--out", folder
    with subprocess.Popen([sys.executable, *command], stderr=subprocess.PIPE, cwd=PROJECT) as run:
        try:
            while not folder.exists() and run.poll() is None:
                time.sleep(0.05)
            run.send_signal(signal.SIGINT)
            error = run.communicate(timeout=60)[1].decode()
        finally:
            run.kill()
    assert run.returncode == 130
    assert error.endswith("jaxbag: interrupted\n")
    assert "Traceback" not in error


def test_an_unknown_study_lists_the_known_ones(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["run", "riply"])
    assert "ripley" in capsys.readouterr().err.splitlines()[-1]


def test_help_and_the_reference_do_without_jax():
    code = "import sys, jaxbag.cli, jaxbag.reference; print('jax' in sys.modules)"
    assert python("-c", code, cwd=PROJECT, check=True).stdout.strip() == "False"
