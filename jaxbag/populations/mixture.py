"""The ``Mixture``: a population with NumPy in and out."""

import copy
import functools
import inspect
from collections.abc import Callable, Collection, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import logsumexp

from jaxbag.core import checks
from jaxbag.core.sample import Box
from jaxbag.estimators import validation
from jaxbag.numerics.tiles import power_of_two_below
from jaxbag.populations import definition
from jaxbag.populations.bayes_error import BayesError, closed_form
from jaxbag.populations.components import Components
from jaxbag.populations.definition import Gaussian
from jaxbag.runtime.compilation import kernel, on_device
from jaxbag.runtime.device import NUMBER, budget_for, default_device, spare_bytes
from jaxbag.runtime.threads import run_all, with_block

MOST_ROWS = 2**40
_BATCH, _FEW_ROWS = 2**18, 256


class Mixture:
    """Classes 0 … K − 1, each with a prior and a mixture of Gaussians.

    Args:
        classes: For each class, a ``Gaussian`` or a list of them.
        priors: Their probabilities. None makes them equal.
        name: What a study's tables call it.

    Attributes:
        settings: The arguments that a ``family`` made it from, over which a grid can range.
        components: The population as a pytree, whose methods work inside ``jax.jit``.

    Examples:
        >>> from jaxbag.populations import Gaussian, Mixture
        >>> population = Mixture([Gaussian([0, 0]), Gaussian([2, 0])], priors=[0.4, 0.6])
        >>> X, y = population.sample(100, seed=0)
        >>> X.shape
        (100, 2)
        >>> population.predict_proba([[1, 0]]).round(3)
        array([[0.4, 0.6]])
        >>> print(f"{population.bayes_error().error:.4f}")
        0.1538
        >>> round(population.linear_error(coef=[1, 0], intercept=-1), 4)
        0.1587
    """

    def __init__(
        self,
        classes: Sequence[Gaussian | Sequence[Gaussian]],
        priors: Any = None,
        name: str | None = None,
    ) -> None:
        self.components: Components = definition.components(classes, priors)
        self.name, self.digest = name, definition.digest(classes, self.components)
        self.settings: dict[str, Any] = {}
        self._family: Callable[..., Mixture] | None = None

    def with_settings(self, **changes: Any) -> "Mixture":
        """The population of the same ``family``, with some of its arguments changed.

        Args:
            **changes: New values for some of ``settings``.

        Returns:
            The new population, or this one if there are no changes.
        """
        for key in changes:
            checks.check_name(f"setting of {self!r}:", key, self.settings)
        return self._family(**self.settings | changes) if changes and self._family else self

    @property
    def priors(self) -> np.ndarray:
        """Each class's probability."""
        return np.asarray(self.components.priors)

    @property
    def d(self) -> int:
        """The number of features."""
        return self.components.means.shape[1]

    def bounds(self) -> Box:
        """The box that reaches three standard deviations past every mean.

        Returns:
            Its ``low`` and ``high`` ends, d numbers each.
        """
        _, _, _, means, roots, _ = self.components
        reach = 3 * (roots if roots.ndim == 2 else np.linalg.norm(roots, axis=2))
        return Box((means - reach).min(0), (means + reach).max(0))

    def sample(
        self, n: int, seed: int = 0, *, repetition: int = 0, stream: int = 0, stratify: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """n rows and their classes. Another ``seed``, ``repetition`` or ``stream`` gives others.

        Args:
            n: The number of rows. Without ``stratify``, a larger n extends a sample.
            seed: An integer from 0 to 2⁶⁴ − 1.
            repetition: A number that picks one of the seed's independent samples.
            stream: A second such number.
            stratify: Whether classes come in order and in their priors' shares, to the nearest row.

        Returns:
            The (n, d) rows, and their class numbers.
        """
        n = checks.check_integer("n", n, 1, MOST_ROWS)
        address = _address(seed, repetition, stream)
        stratified_of = n if checks.check_flag("stratify", stratify) else None
        return self._in_batches(
            lambda own, rows: _draw(own, address, rows, stratified_of), n, self.d + 1
        )

    def log_densities(self, X: Any) -> np.ndarray:
        """log p(x | k), a column for each class.

        Args:
            X: The (n, d) rows.

        Returns:
            An (n, K) array.
        """
        return self._at(Components.log_densities, X)

    def densities(self, X: Any) -> np.ndarray:
        """p(x | k), a column for each class.

        Args:
            X: The (n, d) rows.

        Returns:
            An (n, K) array.
        """
        return np.exp(self.log_densities(X))

    def density(self, X: Any) -> np.ndarray:
        """p(x), that of all classes together.

        Args:
            X: The (n, d) rows.

        Returns:
            n densities.
        """
        return np.exp(logsumexp(self.log_densities(X), axis=1, b=self.priors))

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Log posteriors, exact also where the probability underflows.

        Args:
            X: The (n, d) rows to classify.

        Returns:
            An (n, K) array.
        """
        return self._at(Components.log_posteriors, X)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The posteriors P(k | x), a column for each class.

        Args:
            X: The (n, d) rows to classify.

        Returns:
            An (n, K) array whose lines sum to 1.
        """
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        """The Bayes classifier: each row's most probable class. A tie goes to the first.

        Args:
            X: The (n, d) rows to classify.

        Returns:
            n class numbers.
        """
        return self._at(Components.classify, X)

    def bayes_error(self, n: int = 1_000_000, seed: int = 0) -> BayesError:
        """The least error that any classifier can have: in closed form, or else from n rows.

        Args:
            n: The rows to simulate where there is no closed form.
            seed: Decides those rows.

        Returns:
            The ``error``, and its standard error ``se``.
        """
        n, address = checks.check_integer("n", n, 2, MOST_ROWS), _address(seed)
        if (exact := closed_form(self.components)) is not None:
            return BayesError(exact, 0.0)
        own, size = on_device(self.components), self._batch(n)

        def sums_from(start: int) -> np.ndarray:
            risks = np.asarray(_risks(own, address, start + np.arange(size)))[: n - start]
            return np.array([risks.sum(), np.square(risks).sum()])

        first, second = (
            np.sum(list(run_all(sums_from, range(0, n, size), default_device().threads)), 0) / n
        )
        return BayesError(float(first), float(np.sqrt(max(second - first**2, 0) / (n - 1))))

    def linear_error(self, coef: Any, intercept: Any) -> Any:
        """The exact error of choosing the second of two classes where coef · x + intercept > 0.

        Args:
            coef: An estimator's ``coef_``, or a bag's ``estimators_coef_``.
            intercept: Its ``intercept_``, or ``estimators_intercept_``.

        Returns:
            A number for one line, or an array with one for each member.
        """
        if len(self.priors) != 2:
            raise ValueError(
                f"Only two classes have an exact error, and this population has "
                f"{len(self.priors)}. Score the rule on a large sample instead."
            )
        coef, intercept = np.asarray(coef, float), np.asarray(intercept, float)
        one_line = coef.ndim <= 2 and coef.size == self.d
        if (
            coef.shape[-1:] not in ((), (self.d,))
            or coef.size != self.d * intercept.size
            or not coef.size
        ):
            raise ValueError(
                f"coef must hold {self.d} number(s) for each intercept, but their shapes are "
                f"{coef.shape} and {intercept.shape}."
            )
        lines = coef.reshape(-1, self.d), intercept.ravel()
        errors = self._in_batches(
            lambda own, rows: _linear_errors(own, *(a.take(rows, 0, mode="clip") for a in lines)),
            intercept.size,
            1,
        )
        return float(errors[0]) if one_line else errors

    def label(self, without: Collection[str] = ()) -> str:
        """Its name with its settings, less those named.

        Args:
            without: The settings to leave out.

        Returns:
            Text such as ``"twonorm(d=20)"``.
        """
        if self.name is None:
            priors, n_components = self.priors.round(4).tolist(), len(self.components.means)
            return f"Mixture(d={self.d}, {priors=}, {n_components=})"
        shown = [f"{key}={value}" for key, value in self.settings.items() if key not in without]
        return f"{self.name}({', '.join(shown)})" if shown else str(self.name)

    def __repr__(self) -> str:
        return self.label()

    def _at(self, function: Callable[..., Any], X: Any) -> np.ndarray:
        rows = validation.features(np.reshape(X, (-1, 1)) if self.d == 1 and np.ndim(X) < 2 else X)
        if rows.shape[1] != self.d:
            raise ValueError(f"X has {rows.shape[1]} features, but the population has {self.d}.")
        return self._in_batches(
            lambda own, some: _apply(function, own, rows.take(some, 0, mode="clip")),
            len(rows),
            len(self.priors),
        )

    def _batch(self, n: int) -> int:
        large = max(power_of_two_below(_BATCH // (self.d + len(self.priors))), 16)
        return min(_FEW_ROWS, large) if n <= 4 * _FEW_ROWS else large

    def _in_batches(self, function: Callable[[Components, Any], Any], n: int, width: int) -> Any:
        """``function`` of the row numbers below n, in batches of two sizes that compile once."""
        spare_bytes(budget_for(None), NUMBER * n * width, f"{n:,} rows", "Take fewer")
        own, size = on_device(self.components), self._batch(n)

        def batch_from(start: int) -> tuple[slice, Any]:
            batch = function(own, start + np.arange(size))
            return slice(start, start + size), jax.tree.map(
                lambda a: np.asarray(a)[: n - start], batch
            )

        results = None
        for where, batch in run_all(batch_from, range(0, n, size), default_device().threads):
            results = with_block(results, n, where, batch)
        return results


def family(function: Callable[..., Mixture]) -> Callable[..., Mixture]:
    """Decorate a function that makes a population, so that a grid can range over its arguments.

    Args:
        function: One that returns a ``Mixture``.

    Returns:
        The same function, whose populations now bear its name and keep its arguments.

    Examples:
        >>> from jaxbag.populations import Gaussian, Mixture, family
        >>> @family
        ... def shifted(distance=2.0):
        ...     return Mixture([Gaussian(0), Gaussian(distance)])
        >>> shifted().with_settings(distance=3)
        shifted(distance=3)
    """

    @functools.wraps(function)
    def make(*args: Any, **kwargs: Any) -> Mixture:
        population = copy.copy(function(*args, **kwargs))
        if not isinstance(population, Mixture):
            raise ValueError(f"{function.__name__} must return a Mixture, not {population!r}.")
        given = inspect.signature(function).bind(*args, **kwargs)
        given.apply_defaults()
        population.name, population.settings = function.__name__, dict(given.arguments)
        population._family = make
        return population

    return make


def _address(seed: Any, repetition: Any = 0, stream: Any = 0) -> list[np.uint64]:
    counters = {"seed": seed, "repetition": repetition, "stream": stream}
    return [
        np.uint64(checks.check_integer(name, value, 0, checks.LARGEST_SEED))
        for name, value in counters.items()
    ]


@kernel()
def _draw(own: Components, address: Any, rows: Any, stratified_of: Any) -> Any:
    seed, repetition, stream = address
    return own.draw(seed, repetition, rows, stream, stratified_of)


@kernel("function")
def _apply(function: Callable[..., Any], own: Components, X: Any) -> Any:
    return function(own, X)


@kernel()
def _risks(own: Components, address: Any, rows: Any) -> Any:
    """Each row's chance of being misclassified, whose mean varies less than that of the errors."""
    seed, repetition, stream = address
    return -jnp.expm1(own.log_posteriors(own.draw(seed, repetition, rows, stream)[0]).max(1))


_linear_errors = kernel()(jax.vmap(Components.linear_error, (None, 0, 0)))
