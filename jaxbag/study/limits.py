"""The sizes past which a study is refused."""

from collections.abc import Sequence

from jaxbag.study.grid import Entry
from jaxbag.study.records import GROUPS

MOST_ERRORS = 2**30
"""The limit on repetitions × folds × cells × methods. Each takes 4 bytes, or 8 if it is exact."""
MOST_DRAWS = 2**29
"""The limit on the members × rows that one training set draws."""
MOST_TALLIES = 2**30
"""The limit on the counts kept by test row or by probe, of 4 bytes each."""
LARGEST_BLOCK = 2**20


def most_repetitions(entries: Sequence[Entry]) -> int:
    return MOST_ERRORS // sum(entry.design.dimensions.folds for entry in entries)


def check(entries: Sequence[Entry], probes: int) -> None:
    """Raise a ``ValueError`` if the study is too large, however few its repetitions."""
    bagged = (entry.recipe for entry in entries if entry.recipe.scheme is not None)
    draws = max((recipe.n_members * recipe.scheme.layout.rows for recipe in bagged), default=0)
    if draws > MOST_DRAWS:
        raise ValueError(
            f"One repetition would draw {draws:,} rows, and the limit is {MOST_DRAWS:,}. "
            "Lower n_estimators or max_samples."
        )
    tallies = sum(
        design.dimensions.n_test * (design.fixed == "test rows")
        + (GROUPS + 2) * design.dimensions.n_classes * probes
        for design, _, _ in entries
    )
    if tallies > MOST_TALLIES:
        raise ValueError(
            f"The study would keep {tallies:,} counts by row, and the limit is {MOST_TALLIES:,}. "
            f"Use fewer cells, methods or {'rows for bias_variance' if probes else 'test rows'}."
        )
