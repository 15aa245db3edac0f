"""Plots draw what the estimators and results hold, and the report keeps users' names as text."""

import base64
import io
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import jaxbag
from jaxbag import LDA, Bagging, plots, populations, reference
from jaxbag.cli import main
from jaxbag.report import many_variables
from jaxbag.study.records import Chunk, Record, Scale
from jaxbag.study.result import Result
from tests import small_study

ODD = "_<b>$\\nosuch$ &amp;"


@pytest.fixture
def ax():
    yield Figure().subplots()
    pyplot.close("all")


def legend_of(owner):
    owner.figure.savefig(io.BytesIO())  # text that matplotlib took for mathematics would fail here
    return [text.get_text().replace("\\$", "$") for text in owner.get_legend().get_texts()]


def test_boundaries_lie_where_the_classifiers_change(ripley, ax):
    X, y = pd.DataFrame(ripley[0], columns=[ODD, "b"]), ripley[1]
    lda, bag = LDA().fit(X, y), Bagging(random_state=0).fit(X, y)
    assert (
        plots.boundaries({ODD: lda, "Bayes": populations.ripley()}, X, y, members=bag, ax=ax) is ax
    )
    assert legend_of(ax) == ["class 0", "class 1", "members", ODD, "Bayes"]
    *members, ours, bayes = (lines.get_paths()[0].vertices for lines in ax.collections[2:])
    assert len(members) == 50
    np.testing.assert_allclose(ours @ lda.coef_[0] + lda.intercept_, 0, atol=1e-3)
    np.testing.assert_allclose(
        members[7] @ bag.estimators_coef_[7, 0], -bag.estimators_intercept_[7, 0], atol=0.05
    )
    np.testing.assert_allclose(populations.ripley().predict_proba(bayes), 0.5, atol=1e-3)
    with pytest.raises(ValueError, match="3 features"):
        plots.boundaries(lda, np.eye(3), [0, 1, 1])


def test_boundaries_between_three_classes_are_whole_where_shares_jump(ax):
    class Stripes:
        def predict_proba(self, X):
            shares = np.array([[0.6, 0.1, 0.3], [0.1, 0.6, 0.3], [0.3, 0.1, 0.6]])
            return shares[np.digitize(X[:, 0], [1, 2])]

    plots.boundaries(Stripes(), [[0, 0], [3, 1]], [0, 1], ax=ax)
    drawn = [lines.get_paths()[0].vertices for lines in ax.collections[2:]]
    np.testing.assert_allclose(
        [[own[:, 0].mean(), np.ptp(own[:, 1])] for own in drawn], [[1, 1.12], [2, 1.12]], atol=0.01
    )


def test_a_line_has_each_boundary_once_and_densities_that_add_up(ax):
    line = populations.three_classes_1d()
    plots.boundaries(line, *line.sample(2000), ax=ax.figure.add_subplot())
    places = np.array([drawn.get_xdata()[0] for drawn in ax.figure.axes[1].lines])
    assert len(places) == len(set(places.round(2))) == 4
    assert (line.predict(places - 0.01) != line.predict(places + 0.01)).all()
    areas = [np.trapezoid(*drawn.get_data()[::-1]) for drawn in plots.densities(line, ax=ax).lines]
    np.testing.assert_allclose(areas, line.priors, atol=2e-3)


def test_weights_are_the_references(ripley, ax):
    X, y, Z, _ = ripley
    bag = Bagging(rule="vote", random_state=0).fit(X, y)
    members, box = reference.fit_members(X, y, bag.estimators_samples_), reference.bounding_box(X)
    weights, choices = bag.distance_weights(Z), bag.estimators_choices(Z)
    inside = np.flatnonzero(weights.sum(0))[:20]
    shares = (weights * choices).sum(0)[inside] / weights.sum(0)[inside]
    expected = reference.shares(members, Z[inside], "distance", None, box)[:, 1]
    np.testing.assert_allclose(shares, expected, atol=1e-9)
    shades = plots.weights(bag, X, y, member=3, ax=ax).collections[-1]
    assert shades.zmax == pytest.approx(weights[3].max(), rel=0.1)


def test_result_plots_draw_the_tables(ax):
    result = small_study.run()
    summary, one = result.summary(), result.select(max_samples=60)
    assert result.plot(ax) is ax
    assert ax.get_xlabel() == "max_samples"
    np.testing.assert_allclose(
        ax.lines[0].get_xydata(), summary.loc[::2, ["max_samples", "error"]] * [1, 100]
    )
    np.testing.assert_allclose(one.plot().lines[1].get_ydata(), 100 * one.curves().error[5:])
    row, drawn = one.compare("distance", "vote").iloc[0], plots.differences(one)
    np.testing.assert_allclose(
        drawn.lines[0].get_xdata(), [100 * row.total_low, 100 * row.total_high]
    )
    titles = [panel.get_title() for panel in plots.panels(plots.curves, result).axes]
    assert titles == ["max_samples = 30", "max_samples = 60"]
    assert f"{summary.error[0]:.4g}" in result._repr_html_()


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text.append(data)


def test_a_report_stands_alone_and_keeps_names_as_text(tmp_path, capsys):
    study = small_study.study(sizes=(3, 60))
    study.methods[ODD] = study.methods.pop("distance")
    study.about["title"] = "<script>alert(1)</script>"
    with pytest.warns(jaxbag.FailedMembersWarning):
        result = study.run(tmp_path, block_size=small_study.BLOCK)
    assert main(["report", str(tmp_path)]) == 0
    page = Page(tmp_path / "report.html")
    assert not page.tags & {"script", "b"}
    assert {study.about["title"], ODD, f"{100 * result.summary().error[3]:.3f}"} <= set(page.text)
    assert str(result.failures().failed_members[0]) in page.text
    assert any("held only one class" in text for text in page.text)
    assert any(f"jaxbag {jaxbag.__version__}" in text for text in page.text)
    assert len(page.links) == 3
    for link in page.links:
        picture = base64.b64decode(link.removeprefix("data:image/svg+xml;base64,"))
        assert any(ODD in text for text in ElementTree.fromstring(picture).itertext())

    for block in tmp_path.glob("blocks/*"):
        block.unlink()
    assert main(["report", str(tmp_path)]) == 0
    assert any("not finished" in text for text in Page(tmp_path / "report.html").text)
    assert main(["report", str(tmp_path / "blocks")]) == 2
    assert "not a result folder" in capsys.readouterr().err


def test_many_variables_pairs_its_cells_before_it_takes_the_spread():
    study, noise = jaxbag.read_study("many-variables"), np.arange(10)[:, None] % 2 * 20
    records = []
    for _ in range(np.prod([len(values) for values in study.grid.values()])):
        for name in study.methods:
            records.append(Record(False, Scale(1000), 10))
            records[-1].enter(Chunk(0, 100 + noise * (name == "distance"), {}))
    text = many_variables.table(Result(study.grid, list(study.methods), records))
    # Ten differences of 0 or 2 points, the same in every cell: t(9) × 1/3 = 0.75.
    lines = re.findall(r"^distance − vote +(.*)$", text, re.MULTILINE)
    assert " ".join(lines).split() == ["+1.00", "±", "0.75"] * 10
