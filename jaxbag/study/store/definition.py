"""A study as plain JSON, and how one such definition differs from another."""

import hashlib
import inspect
import itertools
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol

import jax

from jaxbag.core.checks import check_name
from jaxbag.study import code
from jaxbag.study.cells import Grid, shown
from jaxbag.study.designs.base import Design
from jaxbag.study.grid import Entry
from jaxbag.study.records import Scale
from jaxbag.study.store.settings import described, plain


class StudySettings(Protocol):
    """What a folder keeps of a ``Study``."""

    data: Design
    methods: dict[str, Any]
    grid: Grid
    seed: int
    curves: bool
    on_failure: str
    target_mcse: float | None
    max_repetitions: int
    about: dict[str, Any]


def of_study(
    study: StudySettings, entries: Sequence[Entry], scales: Sequence[Scale], probes: int
) -> dict[str, Any]:
    """What the study is, and a key for each record that changes with all of its settings."""
    options = {"seed": int(study.seed), "curves": bool(study.curves), "bias_variance": probes}
    # Hashed once: a grid changes a design's settings or its population, but never its rows.
    data = {"data": rows} if (rows := study.data.digest()) else {}
    designs = {design: _design(design) | data for design in {entry.design for entry in entries}}
    records, seen, programs = [], Counter[str](), code.Programs()
    for name, entry in zip(itertools.cycle(study.methods), entries):
        settings = digest([options, designs[entry.design], name, plain(entry.method)])
        seen[settings] += 1  # a method may be the same in several cells
        key, made_by = digest([settings, seen[settings]]), _code(entry, study.on_failure, programs)
        records.append({"key": key[:24], "constant": entry.constant, "code": made_by[:24]})
    return options | {
        "on_failure": study.on_failure,
        "about": _about(study),
        "target_mcse": plain(study.target_mcse),
        "max_repetitions": int(study.max_repetitions),
        "design": _design(study.data) | data | {"shown": repr(study.data)},
        "methods": {name: plain(method) for name, method in study.methods.items()},
        "grid": {key: list(map(_stored, own)) for key, own in shown(study.grid).items()},
        "cells": [scale._asdict() for scale in scales],
        "records": records,
    }


def differences(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> Iterator[str]:
    """Why the wanted study is not the stored one or more of it, in words."""
    if {r["key"] for r in stored["records"]} <= {r["key"] for r in wanted["records"]}:
        return
    if stored["design"].get("data") != wanted["design"].get("data"):
        yield "it has other data"
    pairs: list[Any] = [
        (key, stored[key], wanted[key]) for key in ("seed", "curves", "bias_variance")
    ]
    pairs.append(("the design", stored["design"]["shown"], wanted["design"]["shown"]))
    pairs.append(("the population", *(one["design"].get("population") for one in (stored, wanted))))
    for name, own in stored["methods"].items():
        pairs.append((f"the method {name!r}", own, wanted["methods"].get(name, "missing")))
    pairs.append(("the grid's keys", sorted(stored["grid"]), sorted(wanted["grid"])))
    for what, theirs, ours in pairs:
        if digest(theirs) != digest(ours):
            yield f"{what} is {json.dumps(theirs)} there, and {json.dumps(ours)} here"
    for key, values in stored["grid"].items():
        ours = set(map(digest, wanted["grid"][key]))
        yield from (f"its grid also has {key} = {v!r}" for v in values if digest(v) not in ours)
    yield "its cells have other settings"


def digest(value: Any) -> str:
    """SHA-256 of a JSON value. Unlike ``==``, it tells the count 1 from the fraction 1.0."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _code(entry: Entry, on_failure: str, programs: code.Programs) -> str:
    """A digest of all that could change a record's numbers while its key stays the same."""
    learner, _, _, rule, _ = entry.recipe
    leaves, structure = jax.tree.flatten(learner)
    program = programs.digest(learner, rule, entry.design.dimensions) or str(structure)
    return digest([code.SOURCE, on_failure, program, plain(leaves)])


def _about(study: StudySettings) -> dict[str, Any]:
    about = plain(study.about)
    if "baseline" in about:
        check_name("baseline", about["baseline"], study.methods)
    return about | ({"notes": [about["notes"]]} if isinstance(about.get("notes"), str) else {})


def _design(design: Design) -> dict[str, Any]:
    """A population counts by its digest, whatever family and arguments made it."""
    own = inspect.signature(type(design)).parameters
    return described(design, {key: value for key, value in design.settings().items() if key in own})


def _stored(value: Any) -> Any:
    """A grid's value as a stored table shows it."""
    own = plain(value)
    return repr(value) if isinstance(own, dict) and "class" in own else own
