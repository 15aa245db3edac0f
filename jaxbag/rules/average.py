"""Averaged coefficients, the chapter's Algorithm 2 and E6: c(z) = ((1/B) Σ_b c_b)(z)."""

from dataclasses import dataclass
from typing import ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxbag.core import linear
from jaxbag.core.domain import Queries
from jaxbag.core.protocols import HasLines, Model, Rule


@dataclass(frozen=True)
class Average(Rule):
    needs: ClassVar[type] = HasLines

    def admits(self, models: Model) -> Bool[Array, "*B"]:
        # A member has no coefficients for a class that it never saw.
        return super().admits(models) & (models.counts > 0).all(-1)

    def constants(self, learner: HasLines, model: Model) -> Float[Array, "K d+1"]:
        coef, intercept = learner.lines(model)
        return jnp.column_stack([coef - coef[0] if len(coef) == 2 else coef, intercept])

    def term(
        self, learner: HasLines, constants: Float[Array, "K d+1"], queries: Queries
    ) -> Float[Array, "K d+1"]:
        return constants

    def line(self, learner: HasLines, model: Model) -> Float[Array, " d+1"]:
        first, second = self.constants(learner, model)
        return second - first

    def evidence(self, sums: Float[Array, "K d+1"], queries: Queries) -> Float[Array, "K n"]:
        return linear.scores(linear.Lines(sums[:, :-1], sums[:, -1]), queries.Z)

    def probabilities(
        self, evidence: Float[Array, "K n"], n_members: Int[Array, "*n"]
    ) -> Float[Array, "K n"]:
        return jax.nn.softmax(evidence / n_members, axis=0)

    def log_probabilities(
        self, evidence: Float[Array, "K n"], n_members: Int[Array, "*n"]
    ) -> Float[Array, "K n"]:
        return jax.nn.log_softmax(evidence / n_members, axis=0)
