"""A method turns a design's training set into classifiers: one for each of its rules."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxbag.core.protocols import Learner, Mode, Rule
from jaxbag.core.sample import Box
from jaxbag.ensemble.combine import Aggregator, Ensemble
from jaxbag.ensemble.fit import Resampling
from jaxbag.ensemble.refit import Modes
from jaxbag.ensemble.resample import Draws, Scheme, sampling_frame
from jaxbag.ensemble.traced import fit_ensemble
from jaxbag.numerics.arithmetic import barrier, indicators
from jaxbag.numerics.classes import choose
from jaxbag.runtime.device import Device
from jaxbag.study.source import Address, Dimensions, Source


@dataclass(frozen=True)
class Compiled:
    """What is fixed at compilation about a method that runs on the device."""

    n_members: int
    rules: tuple[Rule, ...]
    data_domains: tuple[bool, ...]
    """For each rule, whether its domain is the training set's box."""
    program: str = ""
    """A digest of any learner or rule of the user's, so that mending one compiles anew."""
    modes: Modes = (Mode.STABLE,)
    device: Device = field(default_factory=Device)

    def fit(
        self, settings: "Settings", source: Source, address: Address, dimensions: Dimensions
    ) -> list["Scorer"]:
        """The members of one training set, under each rule."""
        (n, d, K, _, _), (learner, boxes, scheme) = dimensions, settings
        (X, y, _), size = source.training(address, n), source.size(address.fold)
        weights = (jnp.arange(n) < (n if size is None else size)).astype(float)
        on: Resampling | Device = self.device
        if scheme is not None:
            scheme = replace(scheme, m=scheme.m[address.fold])
            frame = sampling_frame(y, K, scheme.stratify, size=size)
            draws = Draws(scheme, frame, d, address.seed, address.counter)
            on = Resampling(draws.resamples(jnp.arange(self.n_members)), scheme.layout, self.device)
        ensemble = fit_ensemble(learner, X, y, weights, K, on, self.modes)
        ensemble = ensemble._replace(models=barrier(ensemble.models))

        class_sizes = (indicators(y, K) * weights).sum(1)
        present = None if size is None else class_sizes > 0
        fallback = choose(class_sizes[:, None], tie=0.0)[0]
        return [
            Scorer(Aggregator(rule, ensemble, present), ensemble.bounds if own else box, fallback)
            for rule, own, box in zip(self.rules, self.data_domains, boxes, strict=True)
        ]


class Settings(NamedTuple):
    """What may change about that method between the calls of one compilation."""

    learner: Learner
    boxes: tuple[Box | None, ...]
    scheme: Scheme | None
    """With an m for each fold. Without one, a single model is fitted to the training set."""


class Scorer(NamedTuple):
    """A fitted classifier, as a measure sees it."""

    aggregator: Aggregator
    domain: Box | None
    fallback: Int[Array, ""] | int
    """The training set's commonest class, which is chosen as long as no member is usable."""

    @property
    def ensemble(self) -> Ensemble:
        return self.aggregator.ensemble

    def choices(self, X: Float[Array, "n d"]) -> Int[Array, " n"]:
        """The class chosen at each row."""
        return self._or_fallback(self.aggregator.choices(self.ensemble.queries(X, self.domain)))

    def stages(
        self, X: Float[Array, "n d"], observe: Callable[[Any], Array]
    ) -> tuple[Int[Array, " n"], Array]:
        """``choices``, and ``observe`` of those of the first 1, 2, … B members."""
        choices, observed = self.aggregator.stages(self.ensemble.queries(X, self.domain), observe)
        observed = jnp.where(self._has_started(), observed, observe(self.fallback))
        return self._or_fallback(choices), observed

    def lines(self, staged: bool) -> tuple[Float[Array, "stages d"], Float[Array, " stages"]]:
        """Of a linear one, the line about the origin that is positive for the second class."""
        rule, ensemble = cast(Any, self.aggregator.rule), self.ensemble
        lines = jax.vmap(lambda model: rule.line(ensemble.learner, model))(ensemble.models)
        lines = jnp.where(self.aggregator.admitted[:, None], lines, 0.0)
        lines = lines.cumsum(0) if staged else lines.sum(0)[None]
        coef, intercept = lines[:, :-1], lines[:, -1]
        intercept = jnp.where(coef.any(1), intercept, jnp.where(intercept > rule.tie, 1.0, -1.0))
        return coef, jnp.where(
            self._has_started()[-len(lines) :], intercept, 2.0 * self.fallback - 1
        )

    def _or_fallback(self, choices: Int[Array, " n"]) -> Int[Array, " n"]:
        return jnp.where(self.aggregator.admitted.any(), choices, self.fallback)

    def _has_started(self) -> Bool[Array, " B"]:
        return self.aggregator.admitted.cumsum() > 0
