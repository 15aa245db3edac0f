"""Public docstrings give parameters, returns and an example, and the examples run as printed."""

import doctest
import inspect
import re

import jax
import matplotlib
import pytest
from matplotlib import pyplot

import jaxbag
from jaxbag import datasets, functional, plots, populations, reference

PUBLIC = {"jaxbag.datasets.ripley": datasets.ripley} | {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (jaxbag, functional, plots, populations, reference)
    for name in module.__all__
    if not inspect.ismodule(getattr(module, name))
}
MADE_BY_JAXBAG = {
    *(jaxbag.Result, jaxbag.Replay, jaxbag.Status, jaxbag.FailedMembersWarning),
    *(functional.Ensemble, functional.Ending, populations.BayesError),
    *(reference.LDA, reference.QDA, reference.Logistic, reference.Tree),
}
"""Users get these and never construct them, so their parameters are no part of the API."""
WITH_METHODS = (
    *(jaxbag.LDA, jaxbag.QDA, jaxbag.Logistic, jaxbag.Tree, jaxbag.Bagging),
    *(jaxbag.Study, jaxbag.Result, populations.Mixture),
)
FOR_THE_ENGINE = {"learner", "coefficients", "recipe", "member_estimator"}
METHODS = {
    method.__qualname__: method
    for owner in WITH_METHODS
    for name, method in inspect.getmembers(owner, inspect.isfunction)
    if method.__module__.startswith("jaxbag") and name[0] != "_" and name not in FOR_THE_ENGINE
}
EVERYTHING = PUBLIC | METHODS


def section(value, title):
    found = re.search(rf"^{title}:\n((?: .*\n|\n)+)", inspect.getdoc(value) + "\n", re.MULTILINE)
    return found[1] if found else ""


@pytest.mark.parametrize("name", [n for n in EVERYTHING if EVERYTHING[n] not in MADE_BY_JAXBAG])
def test_args_are_the_parameters(name):
    value = EVERYTHING[name]
    entries = re.findall(r"^    \**(\w[\w, ]*): \S", section(value, "Args"), re.MULTILINE)
    named = [parameter for entry in entries for parameter in entry.split(", ")]
    assert sorted(named) == sorted(inspect.signature(value).parameters.keys() - {"self"})


@pytest.mark.parametrize("name", [n for n in EVERYTHING if not inspect.isclass(EVERYTHING[n])])
def test_functions_say_what_they_return(name):
    assert section(EVERYTHING[name], "Returns")


@pytest.mark.parametrize("name", PUBLIC)
def test_functions_and_classes_have_an_example(name):
    assert ">>> " in section(PUBLIC[name], "Examples")


@pytest.fixture
def sandbox(tmp_path, monkeypatch):
    """Examples write files, open figures and turn float64 on."""
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    x64 = jax.config.jax_enable_x64
    yield
    jax.config.update("jax_enable_x64", x64)
    pyplot.close("all")


@pytest.mark.parametrize("name", [n for n in EVERYTHING if section(EVERYTHING[n], "Examples")])
def test_examples_print_what_they_show(name, sandbox):
    value, report = EVERYTHING[name], []
    text = inspect.getdoc(value)
    if value.__module__ == functional.__name__:  # these go on from the module's own
        text = f"{functional.__doc__}\n{text}"
    examples = doctest.DocTestParser().get_doctest(text, {}, name, None, None)
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE)
    assert not runner.run(examples, out=report.append).failed, "".join(report)
