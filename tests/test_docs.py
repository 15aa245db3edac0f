"""The manual's Python examples run as they are printed, and every public name says what it is."""

import inspect
import re
from pathlib import Path

import pytest

import jaxbag

PROJECT = Path(__file__).parent.parent
EXAMPLES = {
    page.name: blocks
    for page in [PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md"))]
    if (blocks := re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))
}


@pytest.mark.parametrize("page", EXAMPLES)
@pytest.mark.slow
def test_examples_print_what_they_promise(page, capsys):
    code = "\n".join(EXAMPLES[page])
    exec(code, {})
    promised = re.findall(r"^ *print\(.*  # (.*)$", code, re.MULTILINE)
    assert promised
    assert set(promised) <= set(capsys.readouterr().out.splitlines())


def undocumented(owner, names):
    """Those that jaxbag defines without a docstring of their own."""
    for name in names:
        value = inspect.getattr_static(owner, name, None) or getattr(owner, name)
        value = getattr(value, "fget", None) or getattr(value, "__func__", value)
        if inspect.ismodule(value):
            yield from undocumented(value, getattr(value, "__all__", ()))
        elif getattr(value, "__module__", "").startswith("jaxbag") and callable(value):
            # Python writes a signature for a dataclass or named tuple that has none.
            if not value.__doc__ or value.__doc__.startswith(f"{name}("):
                yield f"{owner.__name__}.{name}"
            if inspect.isclass(value) and owner in (jaxbag, jaxbag.populations):
                yield from undocumented(value, [own for own in dir(value) if own[0] != "_"])


def test_every_public_name_has_a_docstring_of_its_own(monkeypatch):
    assert not list(undocumented(jaxbag, jaxbag.__all__))
    for inheriting in jaxbag.LDA, jaxbag.Tree.predict:
        monkeypatch.setattr(inheriting, "__doc__", None)
    assert list(undocumented(jaxbag, jaxbag.__all__)) == ["jaxbag.LDA", "Tree.predict"]
