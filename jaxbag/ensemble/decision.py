"""Bagging's second step, the chapter's E8: add up a term for each member, and choose by the sum.

c(z) = argmax_k Σ_b term_b(z)[k]    or, with two classes, the sign of Σ_b signed_margin_b(z)
"""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Int

from jaxbag.core.domain import Queries
from jaxbag.core.protocols import Rule
from jaxbag.numerics.classes import choose


class Decision(NamedTuple):
    """How a rule chooses a class."""

    rule: Rule
    by_sign: bool
    """Whether one running sum of signed margins stands for the sums of two classes."""

    @property
    def term(self) -> Callable[..., Array]:
        return self.rule.signed_margin if self.by_sign else self.rule.term

    def choices(self, sums: Array, queries: Queries) -> Int[Array, " n"]:
        """The class at each row, from the sum of ``term`` over members."""
        if self.by_sign:
            sums = jnp.stack([jnp.zeros_like(sums), sums])  # the second class wins above 0
        return choose(self.rule.evidence(sums, queries), self.rule.tie)
