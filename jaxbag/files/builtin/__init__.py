"""The built-in studies, which are study files like any other."""

from pathlib import Path

STUDIES = {
    path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"), key=lambda p: p.stem)
}


def title(name: str) -> str:
    """The comment in the file's first line."""
    return STUDIES[name].read_text(encoding="utf-8").splitlines()[0].removeprefix("# ")
