"""Chunks that wait to be written as one block."""

import time

from jaxbag.study.records import Chunk, added

_SHORTEST_WAIT, _LONGEST_WAIT, _SHARE_AT_RISK = 0.5, 30, 0.02
"""Seconds between blocks: a share of the time so far, so that a long study makes few files."""
_LARGEST_BLOCK = 2**26


class Pending:
    def __init__(self) -> None:
        self._began = time.monotonic()
        self.clear()

    def clear(self) -> None:
        self._runs: dict[str, list[list[Chunk]]] = {}
        self._bytes, self._cleared = 0, time.monotonic()

    def add(self, key: str, chunk: Chunk) -> None:
        runs = self._runs.setdefault(key, [])
        if runs and (last := runs[-1][-1]).stop == chunk.start:
            # Sums are added up at once: those of each test row can far outweigh the errors.
            runs[-1][-1:] = (
                last._replace(sums={}),
                chunk._replace(sums=added([last.sums, chunk.sums])),
            )
        else:
            runs.append([chunk])
            self._bytes += sum(sums.nbytes for sums in chunk.sums.values())
        self._bytes += chunk.errors.nbytes

    def is_due(self) -> bool:
        now = time.monotonic()
        wait = min(max(_SHARE_AT_RISK * (now - self._began), _SHORTEST_WAIT), _LONGEST_WAIT)
        return now - self._cleared >= wait or self._bytes > _LARGEST_BLOCK

    def chunks(self) -> list[tuple[str, Chunk]]:
        """Those of each key, joined where they follow each other."""
        return [(key, Chunk.joining(run)) for key, runs in self._runs.items() for run in runs]
