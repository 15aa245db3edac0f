"""The majority vote, the chapter's Algorithm 1: c(z) = argmax_k Σ_b I[c_b(z) = k]."""

from dataclasses import dataclass

from jaxtyping import Array, Float

from jaxbag.core.classes import ballot, choose, signed
from jaxbag.core.domain import Queries
from jaxbag.core.protocols import Learner, Model, Rule


@dataclass(frozen=True)
class Vote(Rule):
    def term(self, learner: Learner, constants: Model, queries: Queries) -> Float[Array, "K n"]:
        scores = learner.scores(constants, queries.Z)
        return ballot(choose(scores), 1.0, len(scores))

    def lead(self, learner: Learner, constants: Model, queries: Queries) -> Float[Array, " n"]:
        return signed(choose(learner.scores(constants, queries.Z)), 1.0)
