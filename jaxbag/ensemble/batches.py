"""Applying an ensemble to any number of rows: NumPy in and out, through a few batch sizes."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxbag.core.checks import LARGEST_VALUE
from jaxbag.core.protocols import HasLines, Model, Rule
from jaxbag.core.sample import Box
from jaxbag.ensemble.combine import Ensemble, constants_of
from jaxbag.numerics.tiles import even_tiles, round_up
from jaxbag.runtime.compilation import kernel, on_device
from jaxbag.runtime.device import FEWER_ROWS, NUMBER, spare_bytes
from jaxbag.runtime.plan.scoring import QueryRows, plan_batches
from jaxbag.runtime.threads import run_all, with_block

_HOST_TILE, _NEAR_ORIGIN = 2**18, 64


def on_rows(
    function: Callable[..., Any],
    rule: Rule | None,
    ensemble: Ensemble,
    domain: Box | None,
    queries: QueryRows,
    result_bytes: int,
    bits: np.ndarray | None = None,
) -> Any:
    """Apply a function from ``predict.py``, whose result takes ``result_bytes`` for each row.

    ``bits`` has a packed column for each row, and is passed on as a last argument.
    """
    X, scoring, n_models = queries.X, ensemble.scoring(rule), len(ensemble.models.counts)
    size, threads = plan_batches(scoring, n_models, queries, result_bytes, bits is not None)
    if len(X) > size:
        ensemble = on_device(ensemble)
    stride = size
    if len(X) > size and scoring.costly:
        # Screening skips the padding, so equal shares make the threads finish together.
        stride = round_up(even_tiles(len(X), size * threads)[1], 8 * threads) // threads

    def on_batch(start: int) -> tuple[slice, Any]:
        rows = X[start : start + stride]
        # Outside any domain, padding needs no distances.
        arguments = [_filled(rows.astype(float, copy=False), (size, X.shape[1]), LARGEST_VALUE)]
        if bits is not None:
            columns = bits[:, start // 8 : (start + stride) // 8]
            arguments.append(_filled(columns, (len(bits), size // 8), 0))
        batch = (_of_members if rule else _of_single)(function, rule, ensemble, domain, *arguments)
        where = slice(start, start + stride)
        return where, jax.tree.map(lambda a: np.asarray(a)[: len(rows)], batch)

    results = None
    for where, batch in run_all(on_batch, range(0, len(X), stride), threads):
        results = with_block(results, len(X), where, batch)
    return results


def prepared(rule: Rule, ensemble: Ensemble, budget: int, kept: list[tuple[Rule, Any]]) -> Ensemble:
    """The ensemble with the rule's constants, if they are worth being ``kept`` between calls."""
    scoring, n_models = ensemble.scoring(rule), len(ensemble.models.counts)
    affordable = 4 * NUMBER * n_models * scoring.a_member < budget
    if not (scoring.a_member > scoring.stored and scoring.prepares(n_models) and affordable):
        return ensemble
    constants = next((constants for own, constants in kept if own == rule), None)
    if constants is None:
        constants = jax.device_get(_constants(rule, ensemble.learner, ensemble.models))
        kept.append((rule, constants))
    return ensemble._replace(constants=constants)


@kernel()
def lines(learner: HasLines, models: Model) -> Any:
    """The coefficients and intercepts of stacked models."""
    return jax.vmap(learner.lines)(models)


def _apply(function: Callable[..., Any], rule: Rule | None, *arguments: Any) -> Any:
    return function(rule, *arguments)


_constants = kernel("rule")(constants_of)
_of_members = kernel("function", "rule", one_core=True)(_apply)
_of_single = kernel("function", "rule")(_apply)


def in_numpy(
    function: Callable[[np.ndarray], Any], rows: QueryRows, width: int, dtype: Any = float
) -> Any:
    """A NumPy ``function`` that gives ``width`` numbers for each row, a tile at a time."""
    X = rows.X
    (n, d), size = X.shape, max(_HOST_TILE // (X.shape[1] + width), 1)
    needed = NUMBER * (n * width + min(n, size) * (d + 2 * width))
    spare_bytes(rows.budget, rows.copied + needed, f"Scoring {n:,} rows", FEWER_ROWS)
    result = np.empty((n, width), dtype)
    for start in range(0, n, size):
        result[start : start + size] = function(X[start : start + size])
    return result


def linear_map(rows: QueryRows, origin: Any, coef: np.ndarray, at_origin: np.ndarray) -> np.ndarray:
    """``(X - origin) @ coef.T + at_origin``."""
    # Taking the origin from each row costs more than the product, and matters only if it is far.
    near = (np.abs(coef) @ np.abs(origin)).max(initial=0) < _NEAR_ORIGIN
    at_origin = at_origin - coef @ origin if near else at_origin
    return in_numpy(lambda X: (X if near else X - origin) @ coef.T + at_origin, rows, len(coef))


def _filled(array: np.ndarray, shape: tuple[int, int], value: float) -> np.ndarray:
    if array.shape == shape:
        return array
    filled = np.full(shape, value, array.dtype)
    filled[: array.shape[0], : array.shape[1]] = array
    return filled
