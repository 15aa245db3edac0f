"""The settings that linear and quadratic discriminant analysis share."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxbag.core import checks
from jaxbag.core.status import Status
from jaxbag.covariance.spread import degrees_of_freedom, pooled_status
from jaxbag.numerics.arithmetic import total


class Discriminant:
    """A learner that gives each class a prior and a Gaussian."""

    priors: Any
    covariance: str

    def check(self, n_classes: int) -> None:
        checks.check_name("covariance", self.covariance, ("unbiased", "mle"))
        checks.check_priors(self.priors, n_classes)

    def _divisor(self, counts: Float[Array, " K"]) -> Float[Array, ""]:
        return total(counts) if self.covariance == "mle" else degrees_of_freedom(counts)

    def _chances(self, counts: Float[Array, " K"]) -> Float[Array, " K"]:
        """In proportion to the priors, and 0 for a class that the sample lacks."""
        return counts if self.priors is None else jnp.where(counts > 0, jnp.asarray(self.priors), 0)

    def _log_priors(self, counts: Float[Array, " K"]) -> Float[Array, " K"]:
        chances = self._chances(counts)
        return jnp.log(chances / total(chances))

    def _status(self, counts: Float[Array, " K"], otherwise: Array, valid: Any) -> Int[Array, ""]:
        status = jnp.where(total(self._chances(counts)) > 0, otherwise, Status.ZERO_PRIORS)
        return pooled_status(counts, status, valid & checks.valid_priors(self.priors))
