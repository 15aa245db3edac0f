"""The mean posterior, from the chapter's section 3.1: c(z) = argmax_k Σ_b P_b(k | z)."""

from dataclasses import dataclass
from typing import ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxbag.core.domain import Queries
from jaxbag.core.protocols import Learner, Model, Rule
from jaxbag.numerics.arithmetic import slices


@dataclass(frozen=True)
class Posterior(Rule):
    # Where members are all but certain, differences far below the usual tie still mean something.
    tie: ClassVar[float] = 1e-13
    allows_float32: ClassVar[bool] = True

    def term(self, learner: Learner, constants: Model, queries: Queries) -> Float[Array, "K n"]:
        return jax.nn.softmax(learner.scores(constants, queries.Z), axis=0)

    def log_term(self, learner: Learner, constants: Model, queries: Queries) -> Float[Array, "K n"]:
        return jax.nn.log_softmax(learner.scores(constants, queries.Z), axis=0)

    def signed_margin(
        self, learner: Learner, constants: Model, queries: Queries
    ) -> Float[Array, " n"]:
        first, second = slices(learner.scores(constants, queries.Z))
        return jnp.tanh((second - first) / 2)
