"""CSV files as people save them."""

import re

import numpy as np
import pytest

from jaxbag.files.dataset import Columns, read

CLEAN = """size,history,age,ill
0.51,Present,31,yes
-1.25,Absent,45,no
2.125,Absent,52,no
3.0,Present,28,yes
0.1,Unsure,60,no
7.5,Present,33,no
"""
LINES = CLEAN.splitlines()
FEATURES = {
    "size": [0.51, -1.25, 2.125, 3, 0.1, 7.5],
    "history=Present": [1, 0, 0, 1, 0, 1],
    "history=Unsure": [0, 0, 0, 0, 1, 0],
    "age": [31, 45, 52, 28, 60, 33],
}


def numbered(first, separator=","):
    rows = [f'"{number}",{line}' for number, line in enumerate(LINES[1:], 1)]
    return "\n".join([first + LINES[0], *rows]).replace(",", separator)


@pytest.fixture
def load(tmp_path):
    def write_and_read(*texts, **settings):
        paths = [tmp_path / name for name in ("train.csv", "test.csv")[: len(texts)]]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read(paths, Columns(**{"target": "ill"} | settings))

    return write_and_read


SAVED = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "mark and Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "empty rows": "\n,,,\n" + CLEAN.replace("yes\n", "yes\n\n , ,,\n") + "\n\n",
    "title": "Patients, by ill health\nill,,,\n\n" + CLEAN,
    "spaces": CLEAN.replace(",", " , "),
    "quotes": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "empty last columns": CLEAN.replace("\n", ",,\n"),
    "separators at the rows' ends": LINES[0] + "\n" + ",\n".join(LINES[1:]) + ",",
    "R's write.csv": numbered('"",'),
    "R's write.table": numbered("", "\t"),
    "R's write.table with commas": numbered(""),
    "pandas twice": numbered("Unnamed: 0,"),
    "a title that names the target": "Heart data, ill\n" + CLEAN,
    "a wide empty row": CLEAN.replace("no\n", "no\n,,,,,,,,\n"),
    "capitals": CLEAN.replace("ill", "ILL"),
    "columns in another order": re.sub(r"(.*),(.*)", r"\2,\1", CLEAN),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_saved_files_give_the_clean_result(load, text):
    (X, y, X_test, y_test), notes = load(text, text)
    assert X.to_dict("list") == X_test.to_dict("list") == FEATURES
    assert y.tolist() == y_test.tolist() == ["yes", "no", "no", "yes", "no", "no"]
    assert any("'history' becomes indicators of 'Present', 'Unsure'" in note for note in notes)


def test_test_columns_are_matched_by_name(load):
    (_, _, X_test, y_test), notes = load(CLEAN, "Ill;note;AGE;History;size\nYES;x;9;unsure;0,5")
    assert X_test.to_numpy().tolist() == [[0.5, 0, 1, 9]]
    assert y_test.tolist() == ["yes"]
    assert "lacks 'note'" in notes[0]


def test_settings_choose_and_mend(load):
    text = CLEAN.replace("45", "NA").replace("Present", "Présent").encode("cp1252")
    (X, y), notes = load(text, encoding="cp1252", missing="drop", features=["age", "history"])
    assert (list(X), len(y)) == (["age", "history=Présent", "history=Unsure"], 5)
    assert "1 of 6 rows" in notes[0]
    (X, y), _ = load("a;b;ill\n1,500;3+;1\n2,250;1;10\n3;1;2", decimal=",", categorical=["b"])
    assert (X.to_numpy().tolist(), y.tolist()) == ([[1.5, 1], [2.25, 0], [3, 0]], [1, 10, 2])
    (X, _), notes = load("id,x,ill\n" + "".join(f"{i},{i % 3},{i % 2}\n" for i in range(12)))
    assert "'id' counts the rows" in notes[0]


def test_text_that_could_be_taken_for_something_else(load):
    (X, y), _ = load('"Blood\npressure";sign;ill\n1e-04;+;ill\n3,5;-;well\n0;-;ill')
    assert X.to_dict("list") == {"Blood pressure": [1e-4, 3.5, 0], "sign=-": [0, 1, 1]}
    assert y.tolist() == ["ill", "well", "ill"]
    assert load("x,ill\n1,é\n2,e\u0301\n3,b")[0][1].tolist() == ["é", "é", "b"]
    text = "code,area,ill,,x,x\n1.1,NA,TRUE,aside\n1.10,EU,FALSE\nNA,EU,TRUE"
    names = ["code", "area"]
    (X, y), _ = load(text, features=names, categorical=names, missing="drop")
    assert X.to_dict("list") == {"code=1.10": [0, 1], "area=NA": [1, 0]}
    assert y.tolist() == ["TRUE", "FALSE"]


def test_every_digit_is_read(load):
    values = np.random.default_rng(0).normal(size=200) * 1e-7
    (X, _), _ = load("x,ill\n" + "".join(f"{x},{x > 0}\n" for x in values))
    np.testing.assert_array_equal(X.x, values)


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (
            [CLEAN.replace("45", "")],
            "train.csv, line 3, column 'age' holds '', a missing value.*drop",
        ),
        (
            [CLEAN.replace("Unsure", "NA")],
            "line 6, column 'history' holds 'NA', a missing.*categorical",
        ),
        ([CLEAN.replace(",no\n2", "\n2")], "line 3, column 'ill' holds '', a missing value"),
        (["\n\n" + CLEAN.replace("52", "old")], "line 6, column 'age' holds 'old'.*categorical"),
        ([CLEAN, CLEAN.replace("52", "old")], "test.csv, line 4, column 'age' holds 'old'"),
        ([re.sub(r"(\d\d),([yn])", r"\1 y,\2", CLEAN)], "column 'age' holds '31 y'"),
        ([CLEAN.replace("0.1", '"0,1"')], "line 6, column 'size' holds '0,1', but"),
        (["a;ill\n1,500;0\n2,250;1"], "line 2, column 'a' holds .*decimal = \",\""),
        ([CLEAN.replace(".", ",")], "line 2 has more cells than the 4 of the header"),
        ([CLEAN.replace("60", "6,0,0")], "line 6 has more cells"),
        ([CLEAN.replace("31", "3,1,1")], "line 2 has more cells"),
        ([CLEAN.replace("Unsure", '"Unsure')], "line 6 opens a quote"),
        ([CLEAN.replace("60", "inf")], "line 6, column 'age' holds 'inf'"),
        (
            [CLEAN.replace("Unsure", "absent")],
            "line 6.* 'absent', and an earlier line has 'Absent'",
        ),
        ([CLEAN, CLEAN.replace("Unsure", "Other")], "test.csv, line 6.*'Other', which .* never"),
        ([CLEAN, CLEAN.replace("yes", "maybe")], "test.csv, line 2, column 'ill' holds 'maybe'"),
        ([CLEAN, CLEAN.replace("age", "ages")], "test.csv has no column 'age'.*mean 'ages'"),
        (["Title\n" + CLEAN.replace("ill", "ills")], "line 2, has no column 'ill'.*mean 'ills'"),
        ([CLEAN.replace("age", "size")], "2 columns named 'size'"),
        ([CLEAN.replace("age", "")], "no name for the column after 'history'"),
        ([CLEAN.replace("yes", "no")], "holds 'no', as does every line"),
        (["x,ill\n1,0.5\n2,1"], "line 2, column 'ill' holds '0.5', but a target"),
        (["x,ill\n1,0\n2,1\n3,unsure"], "line 4, column 'ill' holds 'unsure'"),
        (["x,ill\nAnn,0\nBo,1\nCy,1"], "3 different texts in 3 rows.*drop"),
        ([CLEAN.replace(",ill", ",y").replace("yes", "ill")], "line 1, has no column 'ill'"),
        (["a;b;ill\n1;7;0;ok\n2;8;1;ok"], "line 2 has more cells than the 3"),
        (["a;b;ill\n1.000;3,5;A\n950;4,1;B"], "'3,5', but .* holds '1.000'"),
        (["a;ill\n1.500;A\n950;B"], "If its '.' separates thousands"),
        ([CLEAN.replace("Unsure", "Absent.")], "an earlier line has 'Absent'"),
        ([CLEAN.replace("33,no", "33,#VALUE!")], "line 7, column 'ill' holds '#VALUE!', a missing"),
        ([CLEAN + CLEAN], "line 8 repeats the header"),
        (["x,X,ill\n1,2,A\n3,4,B", "x,ill\n1,A"], "one column for 'x', 'X'"),
        (['x,note,ill\n1,"two\nlines",A\n,b,B'], "line 4, column 'x'"),
        ([LINES[0]], "no rows under its header"),
        ([""], "no table"),
        ([CLEAN.encode("utf-16")], "not text in utf-8"),
    ],
)
def test_faults_name_the_file_the_place_and_the_remedy(load, texts, message):
    with pytest.raises(ValueError, match=message):
        load(*texts)
