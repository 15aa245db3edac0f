"""From recipes to jobs: which methods share members, and which jobs share a compilation."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxbag.core.costs import Task
from jaxbag.core.domain import Box
from jaxbag.core.protocols import Learner
from jaxbag.core.tiles import even_tiles
from jaxbag.ensemble import sizes
from jaxbag.ensemble.resample import Scheme
from jaxbag.estimators.bagging import Recipe
from jaxbag.study.kernel import Shape

_NUMBERS_A_COMPILATION = 2**29
"""About as many numbers as can be gathered in the time that one compilation takes."""


class Dimensions(NamedTuple):
    n: int
    d: int
    n_classes: int
    n_test: int


class Job(NamedTuple):
    """One set of members for each repetition, and the rules that combine them."""

    shape: Shape
    learner: Learner
    scheme: Scheme | None
    boxes: tuple[Box | None, ...]
    repetitions: int
    """How many must be computed: 1 where nothing is random."""
    columns: dict[int, int]
    """For the position of each recipe that it serves, the position of that recipe's rule."""


def plan(
    recipes: Sequence[Recipe],
    dimensions: Dimensions,
    repetitions: int,
    curves: bool,
    block_size: int | None,
) -> list[Job]:
    """The fewest jobs that serve all recipes."""
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for position, recipe in enumerate(recipes):
        groups[_fingerprint(recipe.learner), recipe.n_members, _fingerprint(recipe.scheme)].append(
            position
        )
    capacities = _capacities(recipes, dimensions.d, repetitions)

    jobs = []
    for positions in groups.values():
        keys = [(recipes[i].rule, _fingerprint(recipes[i].domain)) for i in positions]
        distinct = {key: recipes[i] for key, i in zip(keys, positions, strict=True)}
        rules, domains = zip(*((r.rule, r.domain) for r in distinct.values()), strict=True)
        learner, n_members, scheme, _, _ = recipes[positions[0]]
        block, tile = 1, 1
        if scheme is not None:
            capacity = capacities[scheme.m, scheme.layout.wide]
            scheme = scheme.resized(dimensions.n, capacity, scheme.n_features)
            task = Task(*dimensions[:3], scheme.layout)
            block, tile = _block_and_tile(learner, task, n_members, dimensions.n_test, block_size)
        from_data = tuple(isinstance(domain, str) for domain in domains)
        job = Job(
            Shape(n_members, rules, from_data, curves, block, tile),
            learner,
            scheme,
            tuple(None if isinstance(domain, str) else domain for domain in domains),
            1 if scheme is None else repetitions,
            {i: list(distinct).index(key) for key, i in zip(keys, positions, strict=True)},
        )
        jobs.append(job)
    return jobs


def _fingerprint(settings: Any) -> Hashable:
    leaves, structure = jax.tree.flatten(settings)
    return structure, tuple(np.asarray(leaf).tobytes() for leaf in leaves)


def _capacities(recipes: Sequence[Recipe], d: int, repetitions: int) -> dict[tuple[int, bool], int]:
    """Pad a resample to a larger one's size wherever that costs less than compiling for it."""
    members = repetitions * max(recipe.n_members for recipe in recipes)
    schemes = [recipe.scheme for recipe in recipes if recipe.scheme is not None]
    capacities: dict[tuple[int, bool], int] = {}
    largest: dict[bool, int] = {}
    kinds = {(scheme.m, scheme.layout.wide) for scheme in schemes}
    for m, wide in sorted(kinds, reverse=True):
        capacity = largest.setdefault(wide, m)
        if members * (capacity - m) * d * min(d, capacity) > _NUMBERS_A_COMPILATION:
            largest[wide] = m
        capacities[m, wide] = largest[wide]
    return capacities


def _block_and_tile(
    learner: Learner, task: Task, n_members: int, n_test: int, block_size: int | None
) -> tuple[int, int]:
    """Repetitions in one call, and in one batch within it. Neither depends on a study's length."""
    device, d, K = sizes.device_sizes(), task.d, task.n_classes
    # Any member may need the careful fit. About a quarter of its memory is in use at one moment.
    costs = sizes.to_fit(learner, task._replace(careful=True))
    fitting = n_members * (costs.working // 4)
    classifying = sizes.to_classify(learner, d, K, costs.stored, boundary=True)
    scoring = min(n_test, classifying.rows_a_tile) * classifying.a_row
    tile = min(max(device.cache // (fitting + scoring), 1), device.repetitions)
    if block_size is not None:
        return block_size, even_tiles(block_size, tile)[1]
    work = max(fitting * min(d, task.layout.rows), n_members * costs.operations // 200)
    work += n_members * n_test * (d + K)
    return tile * max(min(device.block // work, device.repetitions) // tile, 1), tile
