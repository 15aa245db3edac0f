"""The few sizes that estimators compile for. Rows, features and members are padded up to them.

A compilation takes about a second, so the cheaper a job is, the more padding it can afford.
"""

from collections.abc import Callable

from jaxbag.core.sample import Layout
from jaxbag.ensemble import sizes
from jaxbag.ensemble.resample import Scheme

_USUAL_BLOCK, _LARGE_BLOCK = 50, 1000
_SMALL_BLOCKS = (1, 2, 5, 10, 25)
"""Round numbers, since users' ensembles come in them."""
_TINY, _LIGHT, _HEAVY = 2**25, 2**29, 2**35
"""Operations that take about a millisecond, ten milliseconds and a second."""


def padded(size: int, cost: Callable[[int], int]) -> int:
    """The next power of 4, of 2, or half or eighth step between powers of 2, as cost allows."""
    bits = max((size - 1).bit_length(), 4)
    for step, limit in (1 << bits + bits % 2, _TINY), (1 << bits, _LIGHT), (1 << bits - 2, _HEAVY):
        if cost(_round_up(size, step)) <= limit:
            return _round_up(size, step)
    return _round_up(size, 1 << bits - 4)


def operations(rows: int, features: int, n_classes: int, wide: bool, careful: bool = False) -> int:
    """Roughly what one member's fit costs, in a matrix product's operations."""
    side = rows if wide else features
    factorising = side**3 * (30 if careful else 1)
    return rows * (features * (side + 40) + 200) + factorising + n_classes**2 * (features + 200)


def padded_rows(rows: int, features: int, n_classes: int, wide: bool, n_members: int) -> int:
    """The capacity for a sample or resample of so many rows."""
    return padded(rows, lambda rows: n_members * operations(rows, features, n_classes, wide))


def padded_problem(n: int, d: int, n_classes: int, scheme: Scheme) -> tuple[int, Layout]:
    """The capacity of a bagged sample, and the layout that holds its resamples."""
    m, f, wide = scheme.m, scheme.n_features, scheme.layout.wide
    if f is not None:
        f = min(padded(f, lambda f: _USUAL_BLOCK * operations(m, f, n_classes, wide)), d)
    n, m = (padded_rows(rows, f or d, n_classes, wide, _USUAL_BLOCK) for rows in (n, m))
    return n, scheme.resized(n, m, f).layout


def padded_members(n_members: int, d: int, n_classes: int) -> int:
    """The capacity of an ensemble: whole steps of the loop that combines it."""
    capacity = padded(max(n_members, 65 if d < 1000 else 1), _to_copy(d, n_classes))
    return _round_up(capacity, sizes.device_sizes().members_a_step)


def members_a_block(n_members: int, cost: int, shares_work: bool, most: int, threads: int) -> int:
    """How many members, of ``cost`` operations each, to fit in a call. Seldom does B decide it."""
    call = sizes.device_sizes().call
    if min(2 * n_members, most) >= _LARGE_BLOCK and _LARGE_BLOCK * cost <= 4 * call:
        return _LARGE_BLOCK
    # Each call first touches its working memory, which takes as long as a member or two.
    enough = (size for size in (10, 25) if size * cost >= 2 * call and not shares_work)
    wanted = next(enough, _USUAL_BLOCK)
    if wanted * cost > 64 * call:
        wanted = min(wanted, n_members if shares_work else -(-n_members // threads))
    return max(size for size in (*_SMALL_BLOCKS, _USUAL_BLOCK) if size <= min(wanted, most))


def _to_copy(d: int, n_classes: int) -> Callable[[int], int]:
    # Each prediction copies the models, which takes as long as many operations a number.
    return lambda n_members: 2**10 * n_members * sizes.to_store(d, n_classes)


def _round_up(size: int, step: int) -> int:
    return size + -size % step
