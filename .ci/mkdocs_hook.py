"""Lay the site out as the repository is, so that the same relative links work in both."""

import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

PROJECT = Path(__file__).resolve().parent.parent
LINK = re.compile(r"\]\(([^)#\s]+)")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Put docs/ below the README, and add the notebooks and source files that pages link to."""
    manual = [file for file in files if file.src_dir == config.docs_dir]
    for file in manual:
        files.remove(file)
    paths = {"README.md", "CHANGELOG.md", *(f"docs/{file.src_uri}" for file in manual)}
    for page in [path for path in paths if path.endswith(".md")]:
        for link in LINK.findall((PROJECT / page).read_text(encoding="utf-8")):
            target = posixpath.normpath(posixpath.join(posixpath.dirname(page), link))
            # Any other link is left for MkDocs to judge.
            if not target.startswith(("../", "/")) and (PROJECT / target).is_file():
                paths.add(target)
    for path in sorted(paths):
        files.append(File(path, str(PROJECT), config.site_dir, config.use_directory_urls))
    return files
