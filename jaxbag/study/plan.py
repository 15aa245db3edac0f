"""From recipes to jobs: which methods share members, and which jobs share a compilation."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxbag.core.costs import Task
from jaxbag.core.domain import Box
from jaxbag.core.protocols import HasBoundary, Learner
from jaxbag.core.tiles import even_tiles
from jaxbag.ensemble import sizes
from jaxbag.ensemble.resample import Scheme
from jaxbag.estimators.bagging import Recipe
from jaxbag.study.kernel import Shape

_COMPILATION = 2**35
"""About as many operations as take the time of one compilation."""
_LOOP_PASSES = 10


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
    capacities = _capacities(recipes, dimensions, repetitions)

    jobs = []
    for positions in groups.values():
        keys = [(recipes[i].rule, _fingerprint(recipes[i].domain)) for i in positions]
        distinct = {key: recipes[i] for key, i in zip(keys, positions, strict=True)}
        rules, domains = zip(*((r.rule, r.domain) for r in distinct.values()), strict=True)
        learner, n_members, scheme, _, _ = recipes[positions[0]]
        block, tile = 1, 1
        if scheme is not None:
            capacity = capacities[positions[0]]
            scheme = scheme.resized(dimensions.n, capacity, scheme.n_features)
            task = Task(*dimensions[:3], scheme.layout)
            scored = dimensions.n_test, any(rule.needs is HasBoundary for rule in rules)
            block, tile = _block_and_tile(learner, task, n_members, *scored, block_size)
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


def _capacities(
    recipes: Sequence[Recipe], dimensions: Dimensions, repetitions: int
) -> dict[int, int]:
    """Pad a resample to a larger one's size wherever that costs less than compiling for it."""

    def operations(recipe: Recipe, rows: int) -> int:
        layout = recipe.scheme.resized(dimensions.n, rows, recipe.scheme.n_features).layout
        costs = sizes.to_fit(recipe.learner, Task(*dimensions[:3], layout))
        return repetitions * recipe.n_members * costs.operations

    bagged = [position for position, recipe in enumerate(recipes) if recipe.scheme is not None]
    capacities: dict[int, int] = {}
    largest: dict[Hashable, int] = {}
    for position in sorted(bagged, key=lambda position: -recipes[position].scheme.m):
        recipe, m = recipes[position], recipes[position].scheme.m
        kind = jax.tree.structure(recipe.learner), recipe.scheme.layout.wide, recipe.n_members
        if operations(recipe, largest.setdefault(kind, m)) - operations(recipe, m) > _COMPILATION:
            largest[kind] = m
        capacities[position] = largest[kind]
    return capacities


def _block_and_tile(
    learner: Learner,
    task: Task,
    n_members: int,
    n_test: int,
    boundary: bool,
    block_size: int | None,
) -> tuple[int, int]:
    """Repetitions in one call, and in one batch within it. Neither depends on a study's length."""
    device, d, K = sizes.device_sizes(), task.d, task.n_classes
    # Any member may need the careful fit. About a quarter of its memory is in use at one moment.
    costs = sizes.to_fit(learner, task._replace(careful=True))
    fitting = n_members * (costs.working // 4)
    classifying = sizes.to_classify(d, K, costs.stored, costs.query, boundary)
    scoring = min(n_test, classifying.rows_a_tile) * classifying.a_row
    tile = min(max(device.cache // (fitting + scoring), 1), device.repetitions)
    if block_size is not None:
        return block_size, even_tiles(block_size, tile)[1]
    work = max(fitting * min(d, task.layout.rows), n_members * costs.operations // 30)
    work += n_members * n_test * (d + K) * (1 + _LOOP_PASSES * classifying.loops)
    return tile * max(min(device.block // work, device.repetitions) // tile, 1), tile
