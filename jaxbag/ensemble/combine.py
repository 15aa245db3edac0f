"""Combining fitted members by a rule, as a running sum over a few members at a time."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jaxbag.core.arithmetic import SHORT_AXIS, entry
from jaxbag.core.classes import choose
from jaxbag.core.domain import Box, Queries, queries
from jaxbag.core.protocols import Learner, Model, Rule
from jaxbag.core.tiles import even_tiles, in_tiles, joined
from jaxbag.ensemble.sizes import device_sizes, rows_a_tile


class Ensemble(NamedTuple):
    """Fitted members, with what they keep of the training set."""

    learner: Learner
    models: Model
    """The learner's model, with a first axis over members, relative to ``origin``."""
    origin: Float[Array, " d"]
    bounds: Box
    """The training set's bounding box."""

    def queries(self, X: Float[Array, "n d"], domain: Box | None) -> Queries:
        return queries(X, self.origin, self.bounds, domain)

    def rows_a_tile(self) -> int:
        return rows_a_tile(len(self.origin), self.models.counts.shape[1])


class Committee:
    """An ensemble as one rule sees it. It lives inside a traced function."""

    def __init__(self, rule: Rule, ensemble: Ensemble) -> None:
        learner, models = ensemble.learner, ensemble.models
        self.admitted: Bool[Array, " B"] = jax.vmap(rule.admits)(models)
        self._rule, self._learner = rule, learner
        self._constants = jax.vmap(lambda model: rule.constants(learner, model))(models)
        self._two_classes = models.counts.shape[1] == 2

    def probabilities(self, queries: Queries) -> Float[Array, "K n"]:
        """Each class's probability at each row."""
        sums, _ = self._add_up(self._rule.term, queries)
        return self._rule.probabilities(self._rule.evidence(sums, queries), self.admitted.sum())

    def choices(self, queries: Queries) -> Int[Array, " n"]:
        """The class chosen at each row."""
        sums, _ = self._add_up(self._deciding_term, queries)
        return self._choose(sums, queries)

    def stages(self, queries: Queries, observe: Callable[[Int[Array, " n"]], Array]) -> Array:
        """``observe`` of the choices of the first 1, 2, … B members, stacked."""
        return self._add_up(
            self._deciding_term, queries, lambda sums: observe(self._choose(sums, queries))
        )[1]

    @property
    def _deciding_term(self) -> Callable[..., Array]:
        return self._rule.lead if self._two_classes else self._rule.term

    def _choose(self, sums: Array, queries: Queries) -> Int[Array, " n"]:
        if self._two_classes:
            sums = jnp.stack([jnp.zeros_like(sums), sums])
        return choose(self._rule.evidence(sums, queries), self._rule.tie)

    def _add_up(
        self,
        term: Callable[..., Array],
        queries: Queries,
        observe: Callable[[Array], Array] | None = None,
    ) -> tuple[Array, Any]:
        """The sum of the admitted members' terms, and what was observed of each partial sum."""
        members, n_members = (self._constants, self.admitted), len(self.admitted)

        def term_of(member: Any) -> Array:
            constants, admitted = member
            return jnp.where(admitted, term(self._learner, constants, queries), 0.0)

        zeros = jnp.zeros(jax.eval_shape(jax.vmap(term_of), members).shape[1:])
        # Elementwise terms fuse into one pass over the rows. Others share one matrix product.
        elementwise = zeros.ndim == 1 and len(queries.Z) <= SHORT_AXIS
        _, step = even_tiles(n_members, device_sizes().members_a_step)

        def add(sums: Array, term: Array) -> tuple[Array, Array | None]:
            sums = sums + term
            return sums, None if observe is None else observe(sums)

        def add_step(sums: Array, some: Any) -> tuple[Array, Array | None]:
            if elementwise:
                return lax.scan(lambda sums, one: add(sums, term_of(one)), sums, some, unroll=True)
            terms = jax.vmap(term_of)(some)
            return add(sums, terms.sum(0)) if observe is None else lax.scan(add, sums, terms)

        if elementwise and observe is not None:
            step = 1
        sums, observed = _scan(add_step, zeros, in_tiles(members, step))
        return sums, joined(observed, n_members)


def _scan(function: Callable[[Array, Any], tuple[Array, Any]], sums: Array, steps: Any) -> Any:
    """``lax.scan``, with each step's input fetched one step ahead.

    Fetched in its own step, it is fused into the loop over rows, which then may not vectorise.
    """
    n_steps = len(jax.tree.leaves(steps)[0])

    def fetch(step: Array | int) -> Any:
        return jax.tree.map(lambda leaf: entry(leaf, step), steps)

    def advance(state: tuple[Array, Any], following: Array) -> tuple[tuple[Array, Any], Any]:
        sums, output = function(*state)
        return (sums, fetch(following)), output

    (sums, _), outputs = lax.scan(advance, (sums, fetch(0)), jnp.arange(1, n_steps + 1) % n_steps)
    return sums, outputs
