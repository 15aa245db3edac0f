"""Result folders: a study's definition, and its repetitions in blocks. See docs/folders.md."""
