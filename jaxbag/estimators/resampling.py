"""``Bagging``'s settings for drawing members, checked, and the resamples that they give."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from sklearn.utils import check_random_state

from jaxbag.core import checks
from jaxbag.core.sample import Layout, Resample
from jaxbag.ensemble import resample
from jaxbag.ensemble.dispatch import kernel
from jaxbag.ensemble.layouts import layout_for
from jaxbag.ensemble.resample import Scheme, Urn
from jaxbag.ensemble.sizes import device_sizes
from jaxbag.estimators.validation import TrainingSet

MOST_ROWS_A_RESAMPLE = 100_000_000


def scheme_for(
    data: TrainingSet, max_samples: Any, max_features: Any, bootstrap: Any, stratify: Any
) -> Scheme:
    """The settings in the engine's terms, or a ``ValueError`` that names the wrong one."""
    (n, d), K = data.X.shape, len(data.classes)
    m = (
        n
        if max_samples is None
        else amount("max_samples", max_samples, n, MOST_ROWS_A_RESAMPLE, "rows")
    )
    f = d if max_features is None else amount("max_features", max_features, d, d, "features")
    bootstrap = checks.check_flag("bootstrap", bootstrap)
    stratify = checks.check_flag("stratify", stratify)
    resample.check_rows("max_samples", m, n, bootstrap, K if stratify else None)
    if not bootstrap and data.weights is not None:
        _check_weights_can_act(data, m, stratify)
    subset = f if f < d else None
    return Scheme(m, subset, layout_for(n, d, K, m, subset, bootstrap), bootstrap, stratify)


def seed_for(random_state: Any) -> np.uint64:
    """The setting ``random_state`` as a seed. A generator is advanced."""
    if random_state is None:
        random_state = check_random_state(None)
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        return np.uint64(int.from_bytes(random_state.bytes(8), "little"))
    return np.uint64(checks.check_integer("random_state", random_state, 0, checks.LARGEST_SEED))


class Resampler(NamedTuple):
    """Gives any members' resamples, so that they need not be stored."""

    scheme: Scheme
    urn: Urn
    d: int
    seed: np.uint64
    given: np.ndarray | None
    """Rows to use in the place of drawn ones."""

    @classmethod
    def of(cls, scheme: Scheme, data: TrainingSet, seed: np.uint64, given: Any) -> Self:
        urn = resample.fill_urn(data.y, len(data.classes), scheme.stratify, data.weights)
        return cls(scheme, urn, data.X.shape[1], seed, given)

    def padded(self, n: int, layout: Layout) -> Self:
        """The same draws, from arrays that hold n rows and into the larger layout."""
        rows, chances = jax.tree.map(
            lambda column: np.pad(column, (0, n - len(column))), (self.urn.rows, self.urn.chances)
        )
        urn = self.urn._replace(rows=rows, chances=chances)
        return self._replace(scheme=replace(self.scheme, layout=layout), urn=urn)

    def for_kernel(self, members: np.ndarray, layout: Layout) -> Self:
        """What a kernel needs to call ``draw`` for these members, in a layout of the same size."""
        padding = (0, 0), (0, layout.rows - self.scheme.m)
        given = None if self.given is None else np.pad(self.given[members], padding)
        return self._replace(scheme=replace(self.scheme, layout=layout), given=given)

    def draw(self, members: Any) -> Resample:
        """The members' resamples, inside a kernel."""
        drawn = resample.draw(self.scheme, self.urn, self.d, self.seed, 0, members)
        given: Any = self.given
        return drawn if given is None else drawn._replace(rows=given)

    def rows(self, n_members: int) -> np.ndarray:
        """A (B, m) array of row numbers."""
        if self.given is not None:
            return self.given.copy()
        return self._redraw("rows", n_members, self.scheme.m)

    def features(self, n_members: int) -> np.ndarray:
        """A (B, f) array of feature numbers, in ascending order."""
        if self.scheme.n_features is None:
            return np.tile(np.arange(self.d), (n_members, 1))
        return np.sort(self._redraw("features", n_members, self.scheme.n_features))

    def _redraw(self, part: str, n_members: int, length: int) -> np.ndarray:
        layout, drawn = self.scheme.layout, np.empty((n_members, length), np.int32)
        block = min(max(device_sizes().cache // (layout.rows + (layout.features or 0)), 1), 256)
        for start in range(0, n_members, block):
            numbers = np.asarray(_draw(self._replace(given=None), start + np.arange(block), part))
            drawn[start : start + block] = numbers[: n_members - start, :length]
        return drawn


@kernel("part")
def _draw(resampler: Resampler, members: Any, part: str) -> Any:
    return getattr(resampler.draw(members), part)


def amount(name: str, value: Any, whole: int, most: int, what: str) -> int:
    """A setting that is a count up to ``most``, or a fraction of ``whole``, as a count."""
    if checks.is_integer(value):
        return checks.check_integer(name, value, 1, most)
    if not checks.is_number(value) or not 0 < value <= 1:
        raise ValueError(
            f"{name} must be a whole number of {what}, or a fraction above 0 and up to 1.0, "
            f"not {value!r}."
        )
    return max(int(value * whole), 1)


def _check_weights_can_act(data: TrainingSet, m: int, stratify: bool) -> None:
    if m == len(data.y) and len(np.unique(np.asarray(data.weights))) > 1:
        raise ValueError(
            "sample_weight gives the chances of being drawn, but without replacement every member "
            "draws every row. Lower max_samples, or set bootstrap=True."
        )
    if not stratify:
        return
    totals, sizes = np.bincount(data.y, data.weights), np.bincount(data.y)
    quotas = resample.quotas(totals / totals.sum(), m)
    for k in np.flatnonzero(quotas > sizes + 1e-7):
        raise ValueError(
            f"By its share of sample_weight, class {data.classes.tolist()[k]!r} should fill "
            f"{quotas[k]:.1f} rows of each resample, but it has only {sizes[k]}. "
            "Lower max_samples, or set bootstrap=True."
        )
