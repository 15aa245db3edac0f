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

import jaxbag
from jaxbag.cli import main
from jaxbag.files.builtin import STUDIES
from jaxbag.report import ripley
from tests.problems import STUDY_FILE

PROJECT = Path(__file__).parent.parent


def python(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)


def chapters_result(repetitions):
    study = jaxbag.read_study("ripley")
    study.repetitions = repetitions
    return study.run()


@pytest.mark.slow
def test_the_wheel_runs_the_study_outside_the_checkout(tmp_path, child_environment):
    python("-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=PROJECT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    path = os.pathsep.join([str(tmp_path / "site"), os.environ.get("PYTHONPATH", "")])
    options = {"cwd": tmp_path, "env": {**child_environment, "PYTHONPATH": path}, "check": True}
    assert str(tmp_path) in python("-c", "import jaxbag; print(jaxbag.__file__)", **options).stdout

    output = python("-m", "jaxbag", "run", "ripley", "--repetitions", "200", **options).stdout
    folder = tmp_path / "results" / "ripley-200"
    written = sorted(file.name for file in folder.glob("[!.]*"))
    tables = ["comparisons.csv", "curves.csv", "summary.csv"]
    assert written == sorted(["blocks", "figure5.png", "report.html", "study.json", *tables])
    assert matplotlib.image.imread(folder / "figure5.png").std() > 0
    summary = pd.read_csv(folder / "summary.csv")
    pd.testing.assert_frame_equal(summary, chapters_result(200).summary())
    ours = summary.query("max_samples == 75 and method == 'distance'").error.item()
    line = next(line.split() for line in output.splitlines() if line.startswith("  75  distance "))
    assert (line[2], line[-1]) == (f"{100 * ours:.3f}", "10.3")
    assert "10.3% for modified bagging at m = 75 does not hold as a mean" in output


def test_the_figure_draws_the_recorded_curves():
    result = chapters_result(200)
    panel = ripley.figure(result).axes[1]
    line = panel.lines[result.methods.index("vote")]
    curve = result.curves().query("max_samples == 100 and method == 'vote'")
    assert panel.get_title() == "max_samples = 100"
    assert list(line.get_ydata()) == (100 * curve.error).tolist()


@pytest.mark.slow
def test_the_tree_study_reports_its_summary(tmp_path, capsys, monkeypatch):
    fewer = tmp_path / "trees.toml"  # with depths that share a compilation
    fewer.write_text(STUDIES["ripley-trees"].read_text().replace("1, 2, 3, 4, 6", "2, 4"))
    monkeypatch.setitem(STUDIES, "ripley-trees", fewer)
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
        (["--out", __file__], 1, "Cannot write to the folder"),
    ],
)
def test_mistakes_get_one_line_at_once(kernels, capsys, arguments, status, message):
    assert main(["run", "ripley", *arguments]) == status
    error = capsys.readouterr().err
    assert message in error
    assert error.count("\n") == 1
    assert not kernels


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
    assert main(["run", "riply"]) == 2
    assert "Did you mean 'ripley'" in capsys.readouterr().err


def test_a_built_in_study_can_be_listed_copied_and_run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["list"]) == main(["copy", "ripley"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == [*STUDIES, "Wrote"]
    copied = Path("ripley.toml")
    copied.write_text(copied.read_text().replace("methods.average", 'methods."=1+1"'))
    assert main(["copy", "ripley"]) == 1
    assert main(["run", "ripley.toml", "--repetitions", "200"]) == 0
    summary = pd.read_csv("results/ripley-200/summary.csv")
    expected = chapters_result(200).summary().replace("average", "'=1+1")
    pd.testing.assert_frame_equal(summary, expected)
    assert "Error less that of 'vote'" in capsys.readouterr().out

    assert main(["run", "ripley.toml", "--repetitions", "3", "--out", "results/ripley-200"]) == 0
    pd.testing.assert_frame_equal(pd.read_csv("results/ripley-200/summary.csv"), summary)


def test_a_study_of_a_csv_file_says_what_it_did(tmp_path, capsys, ripley):
    frame = pd.DataFrame({"x": ripley[0][:, 1], "side": ripley[0][:, 0] > 0, "class": ripley[1]})
    frame.to_csv(tmp_path / "rows.csv", sep=";", decimal=",")
    study = tmp_path / "study.toml"
    study.write_text('data = {train = "rows.csv", target = "class"}\nmethods.plain.learner = "lda"')
    (tmp_path / "summary.csv").write_text("the user's own")
    assert main(["run", str(study), "--out", str(tmp_path)]) == 2
    assert (tmp_path / "summary.csv").read_text() == "the user's own"

    assert main(["run", str(study), "--out", str(tmp_path / "out")]) == 0
    output = capsys.readouterr().out
    assert "'side' becomes indicators of 'True', against 'False'" in output
    design = jaxbag.CrossValidation(frame[["x", "side"]], frame["class"])
    expected = jaxbag.Study(design, {"plain": jaxbag.LDA()}).run().summary()
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out" / "summary.csv"), expected)
    assert f"plain {100 * expected.error[0]:.3f}" in output


@pytest.fixture
def small(tmp_path):
    """The arguments that run a small study into the folder ``out``."""
    (tmp_path / "small.toml").write_text(STUDY_FILE)
    return ["run", str(tmp_path / "small.toml"), "--out", str(tmp_path / "out")]


@pytest.mark.parametrize("name", ["summary.csv", "comparisons.csv", "report.html"])
@pytest.mark.slow
def test_the_users_own_files_in_a_result_folder_are_never_lost(name, small, tmp_path, capsys):
    jaxbag.read_study(small[1]).run(small[3])
    path = tmp_path / "out" / name
    path.write_text("the user's own")
    assert main(small) == 2
    assert main(["report", small[3]]) == (2 if name == "report.html" else 0)
    assert f"{name} is not as jaxbag wrote it" in capsys.readouterr().err
    assert path.read_text() == "the user's own"

    path.unlink()
    assert main(small) == 0
    edited = path.read_bytes() + b"my remark"
    path.write_bytes(edited)
    assert main([*small, "--repetitions", "30"]) == 2
    assert path.read_bytes() == edited


def test_files_of_an_earlier_release_are_kept_beside_the_new_ones(small, tmp_path):
    assert main(small) == 0
    folder = tmp_path / "out"
    (folder / ".written").unlink()
    earlier = (folder / "summary.csv").read_bytes()
    assert main([*small, "--repetitions", "30"]) == 0
    assert (folder / "summary-earlier-1.csv").read_bytes() == earlier
    assert set(pd.read_csv(folder / "summary.csv").repetitions) == {30}


def test_the_advice_for_a_damaged_definition_works(small, tmp_path, capsys):
    assert main(small) == 0
    definition, summary = tmp_path / "out" / "study.json", tmp_path / "out" / "summary.csv"
    expected = summary.read_bytes()
    definition.write_text(definition.read_text()[:200])
    assert main(small) == 2
    assert "remove it and run the same study again" in capsys.readouterr().err
    definition.unlink()
    assert main(small) == 0
    assert summary.read_bytes() == expected


def test_the_users_matplotlib_settings_do_not_stop_the_command(small, tmp_path, child_environment):
    (tmp_path / "matplotlibrc").write_text("text.usetex: True\n")
    settings = {"MPLBACKEND": "inline-from-a-notebook", "MATPLOTLIBRC": str(tmp_path), "PATH": ""}
    done = python("-m", "jaxbag", *small, cwd=PROJECT, env=child_environment | settings)
    assert (done.returncode, done.stderr) == (0, "")


def test_help_and_the_reference_do_without_jax():
    code = "import sys, jaxbag.cli, jaxbag.reference; print('jax' in sys.modules)"
    assert python("-c", code, cwd=PROJECT, check=True).stdout.strip() == "False"
