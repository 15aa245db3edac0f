"""The manual's Python examples run as they are printed."""

import re
from pathlib import Path

import pytest

PROJECT = Path(__file__).parent.parent
EXAMPLES = {
    page.name: blocks
    for page in [PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md"))]
    if (blocks := re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))
}


@pytest.mark.parametrize("page", EXAMPLES)
def test_examples_print_what_they_promise(page, capsys):
    code = "\n".join(EXAMPLES[page])
    exec(code, {})
    promised = re.findall(r"^ *print\(.*  # (.*)$", code, re.MULTILINE)
    assert promised
    assert set(promised) <= set(capsys.readouterr().out.splitlines())
