"""What an ensemble says about any number of rows, a tile at a time. Rows come first in results."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int, UInt8

from jaxbag.core.domain import Queries
from jaxbag.core.protocols import Model, Rule
from jaxbag.core.sample import Box
from jaxbag.core.status import Status
from jaxbag.ensemble.combine import Aggregator, Ensemble, OutOfBag
from jaxbag.numerics.classes import choose, with_exact_ties
from jaxbag.numerics.tiles import power_of_two_below, tiled


def _aggregated(
    answer: Callable[..., Array], rule: Rule, ensemble: Ensemble, domain: Box | None, X: Array
) -> Array:
    return _in_tiles(partial(answer, Aggregator(rule, ensemble)), ensemble, domain, X)


probabilities = partial(_aggregated, Aggregator.probabilities)
log_probabilities = partial(_aggregated, Aggregator.log_probabilities)
shares = partial(_aggregated, Aggregator.shares)
choices = partial(_aggregated, Aggregator.choices)


def stages(
    rule: Rule, ensemble: Ensemble, domain: Box | None, X: Float[Array, "n d"]
) -> Int[Array, "n B"]:
    """The class that the rule chooses from the first 1, 2, … B members."""
    aggregator = Aggregator(rule, ensemble)
    smallest = np.min_scalar_type(-ensemble.models.counts.shape[1])

    def in_tile(rows: Queries) -> Array:
        return aggregator.stages(rows, lambda choice: jnp.astype(choice, smallest))[1]

    return _in_tiles(in_tile, ensemble, domain, X)


def members_choices(
    rule: Rule, ensemble: Ensemble, domain: Box | None, X: Float[Array, "n d"]
) -> Int[Array, "n B"]:
    """The class that each member chooses, or −1 if it failed."""

    def of(model: Model, rows: Queries) -> Array:
        choice = choose(ensemble.learner.scores(model, rows.Z))
        return jnp.where(model.status == Status.OK, choice, -1).astype(jnp.int16)

    return _by_member(of, ensemble, None, X)


def distance_weights(
    rule: Any, ensemble: Ensemble, domain: Box | None, X: Float[Array, "n d"]
) -> Float[Array, "n B"]:
    """Each member's D_b(z) under the rule ``distance``, or 0 if it failed."""

    def of(model: Model, rows: Queries) -> Array:
        return jnp.where(rule.admits(model), rule.weights(ensemble.learner, model, rows), 0.0)

    return _by_member(of, ensemble, domain, X)


def out_of_bag(
    rule: Rule,
    ensemble: Ensemble,
    domain: Box | None,
    X: Float[Array, "n d"],
    in_bag: UInt8[Array, "B n/8"],
) -> OutOfBag:
    """The rule at one tile of training rows, over the members that did not draw each."""
    return Aggregator(rule, ensemble).out_of_bag(ensemble.queries(X, domain), in_bag)


def only_model(ensemble: Ensemble) -> Model:
    """The model of an ensemble of one."""
    return jax.tree.map(lambda leaf: leaf[0], ensemble.models)


def single_choices(rule: None, ensemble: Ensemble, domain: None, X: Array) -> Int[Array, " n"]:
    """The most probable class under an ensemble of one, which needs no rule."""
    return _of_scores(choose, ensemble, X)


def single_log_posteriors(
    rule: None, ensemble: Ensemble, domain: None, X: Array
) -> Float[Array, "n K"]:
    """Its log posteriors."""
    return _of_scores(lambda own: jax.nn.log_softmax(with_exact_ties(own), axis=0).T, ensemble, X)


def _of_scores(function: Callable[[Array], Array], ensemble: Ensemble, X: Array) -> Array:
    def in_tile(X: Array) -> Array:
        return function(ensemble.learner.scores(only_model(ensemble), ensemble.queries(X, None).Z))

    # Few rows at a time, since with one model it is fresh memory that takes the time.
    return tiled(in_tile, X, power_of_two_below(max(ensemble.scoring().rows_a_tile // 64, 128)))


def _by_member(
    function: Callable[[Model, Queries], Array], ensemble: Ensemble, domain: Box | None, X: Array
) -> Array:
    def in_tile(rows: Queries) -> Array:
        return lax.map(lambda model: function(model, rows), ensemble.models)

    return _in_tiles(in_tile, ensemble, domain, X)


def _in_tiles(
    function: Callable[[Queries], Array], ensemble: Ensemble, domain: Box | None, X: Array
) -> Array:
    return tiled(
        lambda X: function(ensemble.queries(X, domain)).T, X, ensemble.scoring().rows_a_tile
    )
