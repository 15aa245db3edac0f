"""The majority vote, the chapter's Algorithm 1: c(z) = argmax_k Σ_b I[c_b(z) = k]."""

from dataclasses import dataclass
from typing import Any, ClassVar

from jaxtyping import Array, Float

from jaxbag.core.domain import Queries
from jaxbag.core.protocols import Learner, Model, Rule
from jaxbag.numerics.classes import ballot, choose, signed


@dataclass(frozen=True)
class Vote(Rule):
    counts_votes: ClassVar[bool] = True
    allows_float32: ClassVar[bool] = True

    def term(self, learner: Learner, constants: Model, queries: Queries) -> Float[Array, "K n"]:
        scores = learner.scores(constants, queries.Z)
        return ballot(choose(scores), _one(queries), len(scores))

    def signed_margin(
        self, learner: Learner, constants: Model, queries: Queries
    ) -> Float[Array, " n"]:
        return signed(choose(learner.scores(constants, queries.Z)), _one(queries))


def _one(queries: Queries) -> Any:
    return queries.Z.dtype.type(1)
