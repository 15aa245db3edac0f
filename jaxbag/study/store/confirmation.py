"""Running stored repetitions again after a change of code, so that no folder mixes two answers."""

from collections.abc import Callable, Mapping

from jaxbag.study.cells import cells
from jaxbag.study.records import Chunk, Record
from jaxbag.study.store.writer import Writer

Keep = Callable[[dict[int, Chunk]], None]


def confirm(writer: Writer, fill: Callable[[Mapping[int, Record], Keep], None]) -> None:
    """Raise a ``ValueError`` unless today's code gives every number that other code has stored."""
    stored = writer.unconfirmed()
    again = {position: record.to_run_again() for position, record in stored.items()}

    def compare(chunks: dict[int, Chunk]) -> None:
        for position, chunk in chunks.items():
            if (repetition := stored[position].first_difference(chunk)) is not None:
                what = f"another error in repetition {repetition}"
                raise _refusal(writer, position, what, stored[position].failed > 0)

    fill(again, compare)
    for position, record in stored.items():
        if not record.has_same_sums(again[position]):
            what = "the same errors, but other curves or counts"
            raise _refusal(writer, position, what, record.failed_members > 0)


def _refusal(writer: Writer, position: int, what: str, had_failures: bool) -> ValueError:
    wanted, before = writer.definition, writer.stored_on_failure
    cell, method = divmod(position, len(wanted["methods"]))
    where = "".join(f" at {key} = {value!r}" for key, value in cells(wanted["grid"])[cell].items())
    why = "The code of its learner, of its rule or of jaxbag has changed since."
    if had_failures and before != wanted["on_failure"]:
        other = "omit" if wanted["on_failure"] == "fallback" else "fallback"
        why = (
            f"It has failures, and this study treats them by on_failure = "
            f"{wanted['on_failure']!r}. To go on as the folder did, set on_failure = {other!r}."
        )
    return ValueError(
        f"{writer.path} holds results that this run would not give: the method "
        f"{list(wanted['methods'])[method]!r}{where} now has {what}. {why} Choose another folder "
        "for new results. This one is unchanged."
    )
