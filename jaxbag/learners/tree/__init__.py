"""Classification trees: CART of Breiman, Friedman, Olshen and Stone (1984), to a limited depth.

A leaf's posteriors are the class shares of its rows. Depth 1 is the chapter's stump.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxbag.core import checks
from jaxbag.core.protocols import Costs, QueryCosts, Task
from jaxbag.core.sample import Layout, Resample, Sample
from jaxbag.core.status import Status
from jaxbag.covariance.moments import is_sparse
from jaxbag.learners.tree import boxes, growing, splits
from jaxbag.learners.tree.heap import SHALLOW, TreeModel, leaf_of
from jaxbag.numerics.tiles import gather

DEEPEST = 16
LARGEST_LEAF = 2**31 - 1
_CAPACITIES = (1, 4, 7, 10, 13, DEEPEST)
"""The depths that heaps are made for, so that a search over depths compiles a few times only."""


@jax.tree_util.register_pytree_node_class
@dataclass(frozen=True)
class DecisionTree:
    """The learner behind ``jaxbag.Tree``. ``min_samples_leaf`` may be traced.

    Args:
        max_depth: From 1, a stump, to 16.
        min_samples_leaf: The fewest rows in a leaf. A row counts as often as it is drawn.
        capacity: The most that a traced ``max_depth`` can be. Any other needs none.

    Examples:
        >>> from jaxbag import functional
        >>> learner = functional.DecisionTree(max_depth=3)  # for functional.fit
    """

    max_depth: Any = 4
    min_samples_leaf: Any = 1
    capacity: int | None = None
    """The depth that the heap has room for. Given one, ``max_depth`` may be traced too."""
    metrics: ClassVar[tuple[str, ...]] = ("manhattan", "euclidean")
    sorts_values: ClassVar[bool] = True

    def tree_flatten(self) -> tuple[tuple[Any, Any], int]:
        return (self.max_depth, self.min_samples_leaf), self._levels

    @classmethod
    def tree_unflatten(cls, capacity: int, numbers: tuple[Any, Any]) -> Self:
        return cls(*numbers, capacity)

    def check(self, n_classes: int) -> None:
        deepest = DEEPEST if self.capacity is None else self._levels
        for name, high in (
            ("max_depth", deepest),
            ("min_samples_leaf", LARGEST_LEAF),
        ):
            value = getattr(self, name)
            if isinstance(value, jax.Array):
                checks.check_number(name, value, 1, high)
            else:
                checks.check_integer(name, value, 1, high)

    def fit(self, sample: Sample) -> TreeModel:
        return self._grow(sample, splits.ranked(sample), None, len(sample.X))

    def fast_fit(self, sample: Sample, layout: Layout) -> Callable[[Resample], TreeModel]:
        """All members take their order of rows from the sample's, and hold each row once."""
        n = len(sample.X)
        if sample.order is None or is_sparse(n, layout.rows):
            return lambda resample: self.fit(sample.take(resample))
        entries, most_rows = splits.ranked(sample), min(n, layout.rows)
        return lambda resample: self._grow(
            sample.reweighted(resample), entries, resample.features, layout.distinct, most_rows
        )

    def costs(self, task: Task) -> Costs:
        f, K, levels = task.features, task.n_classes, self._levels
        passed = task.rows if task.stable or is_sparse(task.n, task.layout.rows) else task.n
        leaves = min(2**levels, task.rows)
        stored = 3 * 2**levels + leaves * (K + 1) + K + 2
        working = passed * (6 * f + 20) + splits.working_memory(task.rows, f, K) + 3 * stored
        return Costs(
            levels * task.rows * (f + 2) * 500 + 40 * stored,
            working,
            stored,
            query=self._to_classify(K, leaves),
        )

    def query_costs(self, models: TreeModel) -> QueryCosts:
        return self._to_classify(*models.log_shares.shape[-2:])

    def embed(self, model: TreeModel, features: Int[Array, " f"], d: int) -> TreeModel:
        return model._replace(features=gather(features, model.features).astype(jnp.int32))

    def scores(self, model: TreeModel, Z: Float[Array, "d n"]) -> Float[Array, "K n"]:
        return gather(model.log_shares.T, leaf_of(model, Z)).T

    def boundary(self, model: TreeModel, metric: str) -> boxes.Boxes:
        return boxes.of_leaves(model, squares=metric == "euclidean")

    def distance(
        self, boundary: boxes.Boxes, Z: Float[Array, "d n"]
    ) -> tuple[Int[Array, " n"], Float[Array, " n"]]:
        return boxes.distance(boundary, Z)

    @functools.cached_property
    def _levels(self) -> int:
        if self.capacity is not None:
            return checks.check_integer("capacity", self.capacity, 1, DEEPEST)
        if checks.is_traced(self.max_depth):
            raise ValueError("A traced max_depth needs a capacity: the most that it can be.")
        self.check(2)
        return next(depth for depth in _CAPACITIES if depth >= self.max_depth)

    def _to_classify(self, n_classes: int, leaves: int) -> QueryCosts:
        deep = self._levels > SHALLOW
        return QueryCosts(2 * n_classes + 4, 2 * leaves * deep, self._levels > 1, costly=deep)

    def _grow(
        self,
        sample: Sample,
        entries: Array,
        features: Array | None,
        room: int,
        most_rows: int | None = None,
    ) -> TreeModel:
        d = sample.X.shape[1]
        seen = jnp.arange(d)
        if features is not None:
            # Padding repeats the first feature, which wins every tie with it.
            seen = jnp.where(features < d, features, features[0])
            entries = gather(entries, seen)
        rows = splits.Rows(sample.X, seen, sample.y, splits.exactly_summable(sample.weights))
        limits = growing.Limits(self.max_depth, self.min_samples_leaf, self._levels)
        model = growing.grow(rows, entries, room, sample.n_classes, limits, most_rows or room)

        status = jnp.where((rows.weights > 0).sum() <= room, Status.OK, Status.NEEDS_REFIT)
        valid = checks.in_range(self.max_depth, 1, self._levels) & (self.min_samples_leaf >= 1)
        return model._replace(status=jnp.where(valid, status, Status.BAD_INPUT))
