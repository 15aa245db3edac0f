"""Fresh data from a population for each repetition."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxbag.core import checks
from jaxbag.core.sample import Box
from jaxbag.populations import BayesError, Mixture
from jaxbag.populations.components import Components
from jaxbag.populations.presets import PRESETS
from jaxbag.study.designs.base import Design
from jaxbag.study.records import Scale
from jaxbag.study.source import PADDING, Address, Dimensions, LabelledRows, repeating

MOST_ROWS = 100_000_000
_TRAINING, _TEST, _PROBES = range(3)
_SHARED_COMPONENTS = 4
"""The populations of a grid are padded to so many components, and then share compilations."""
_FROM_COMPONENTS = (
    "sample",
    "log_densities",
    "densities",
    "predict_log_proba",
    "predict_proba",
    "predict",
    "linear_error",
)
_BAYES_NUMBERS, _BAYES_ROWS = 2**25, (2**12, 1_000_000)


class Simulation(Design):
    """Training and test rows that each repetition draws anew.

    Args:
        population: A ``populations.Mixture``, or the name of a preset.
        n_train: The training rows, of all classes together.
        n_test: The test rows, or ``"exact"`` for the closed form that two-class linear rules have.
        stratify_train: Whether each training set holds the classes in their priors' shares.

    Examples:
        >>> from jaxbag import Simulation, populations
        >>> Simulation(populations.twonorm(d=10), n_train=50)  # the first argument of a Study
        Simulation(twonorm(d=10), n_train=50, n_test=2000)
    """

    knows_posteriors = True

    def __init__(
        self,
        population: Mixture | str,
        n_train: int = 100,
        n_test: int | Literal["exact"] = 2000,
        stratify_train: bool = False,
    ) -> None:
        self._bayes_errors: dict[str, BayesError] = {}  # which a grid's copies share
        self._room = 0
        self._set(
            population=population, n_train=n_train, n_test=n_test, stratify_train=stratify_train
        )

    def settings(self) -> dict[str, Any]:
        """A grid can set the sizes, the population, and the population's own arguments."""
        return self.population.settings | {
            "population": self.population,
            "n_train": self.dimensions.n,
            "n_test": self.dimensions.n_test or "exact",
            "stratify_train": self._stratify,
        }

    def with_settings(self, cell: Mapping[str, Any]) -> Self:
        """The design once the cell has set its own keys and its population's."""
        population = as_population(cell.get("population", self.population))
        changes = {key: cell[key] for key in population.settings if key in cell}
        other = super().with_settings({**cell, "population": population.with_settings(**changes)})
        other._room = _SHARED_COMPONENTS * ("population" in cell)
        return other

    def _set(self, **settings: Any) -> None:
        self.population = as_population(settings["population"])
        K, n_test = len(self.population.priors), settings["n_test"]
        n = checks.check_integer("n_train", settings["n_train"], K + 1, MOST_ROWS)
        if not isinstance(n_test, str):
            n_test = checks.check_integer("n_test", n_test, 1, MOST_ROWS)
        else:
            checks.check_name("n_test, if not a number of rows:", n_test, ["exact"])
            if K != 2:
                raise ValueError(
                    f"n_test='exact' needs two classes, and {self.population!r} has {K}. "
                    "Give a number of test rows."
                )
            n_test = 0
        self._stratify = checks.check_flag("stratify_train", settings["stratify_train"])
        self.classes, self.dimensions = np.arange(K), Dimensions(n, self.population.d, K, n_test)

    def source(self) -> "Population":
        """The population, in the form that draws rows on the device."""
        n, _, _, n_test, _ = self.dimensions
        return Population(
            _padded(self.population.components, self._room), n, n_test, self._stratify
        )

    def scale(self) -> Scale:
        """Errors count fresh test rows, or are exact, and the Bayes error is known."""
        population, known = self.population, self._bayes_errors
        if population.digest not in known:
            rows = int(np.clip(_BAYES_NUMBERS // population.d, *_BAYES_ROWS))
            known[population.digest] = population.bayes_error(rows)
        return Scale(self.dimensions.n_test or None, 1, None, *known[population.digest])

    def bounds(self) -> Box:
        """A box that holds most of the population."""
        return self.population.bounds()

    def __repr__(self) -> str:
        n_train, n_test = self.dimensions.n, self.settings()["n_test"]
        stratified = ", stratify_train=True" * self._stratify
        return f"Simulation({self.population!r}, {n_train=}, {n_test=}{stratified})"


def as_population(given: Any) -> Mixture:
    """A population, or the preset of that name."""
    if isinstance(given, Mixture):
        checks.refuse_overrides(
            given,
            _FROM_COMPONENTS,
            "a simulation knows a population only by its Gaussians. Describe it by those: "
            "flipped labels, say, are components of the other class.",
        )
        return given
    if not isinstance(given, str):
        raise ValueError(
            f"population must be a Mixture, such as populations.twonorm(d=20), not {given!r}."
        )
    checks.check_name("population", given, PRESETS)
    return PRESETS[given]()


def _padded(own: Components, count: int) -> Components:
    """With copies of the last component that weigh nothing, if those are cheap."""
    more = max(count - len(own.weights), 0) * (own.roots.ndim == 2)
    arrays: Any = [np.concatenate([array, *[array[-1:]] * more]) for array in own[1:]]
    weights: Any = np.pad(own.weights, (0, more))
    return Components(own.priors, *arrays)._replace(weights=weights) if more else own


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Population:
    """The source of a simulation."""

    components: Components
    n_train: Any
    n_test: Any
    stratify: bool = field(metadata={"static": True})

    def size(self, fold: Array) -> Array:
        return self.n_train

    def training(self, address: Address, n: int) -> LabelledRows:
        rows, shared_out = repeating(self.n_train, n), self.n_train if self.stratify else None
        return LabelledRows(*self.components.draw(*address[:2], rows, _TRAINING, shared_out))

    def test(self, address: Address, positions: Array) -> LabelledRows:
        X, y = self.components.draw(*address[:2], positions, _TEST)
        return LabelledRows(X, jnp.where(positions < self.n_test, y, PADDING))

    def probes(self, seed: Array, count: int) -> Array:
        """Rows that are the same in every repetition."""
        return self.components.draw(seed, 0, jnp.arange(count), _PROBES)[0]
