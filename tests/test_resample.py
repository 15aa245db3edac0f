"""The generator: known answers, addressing and statistics."""

import numpy as np
import pytest
from scipy import stats

from jaxbag import Bagging, functional
from jaxbag.core import splitmix

pytestmark = pytest.mark.usefixtures("float64")


def splitmix64(state, position):
    """The generator as published: one step at a time, in Python's own integers."""
    for _ in range(position + 1):
        state = (state + 0x9E3779B97F4A7C15) % 2**64
    for shift, multiplier in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        state = (state ^ state >> shift) * multiplier % 2**64
    return state ^ state >> 31


def test_known_answers():
    assert splitmix.bits(1234567, np.arange(5)).tolist() == [
        6457827717110365317,
        3203168211198807973,
        9817491932198370423,
        4593380528125082431,
        16408922859458223821,
    ]


@pytest.mark.parametrize(("seed", "n"), [(0, 250), (2**64 - 1, 2**31 - 1), (2**63, 1)])
def test_draws_follow_their_documented_address(seed, n):
    key = splitmix64(splitmix64(seed, 0), 7)
    expected = [[splitmix64(splitmix64(key, b), i) * n >> 64 for i in range(9)] for b in range(4)]
    assert functional.draw(seed, n, 4, 9, repetition=7).tolist() == expected


def test_more_members_and_rows_extend_a_draw():
    small, large = functional.draw(5, 100, 10, 20), functional.draw(5, 100, 30, 50)
    np.testing.assert_array_equal(small, large[:10, :20])


def test_bagging_draws_repetition_zero(ripley):
    bag = Bagging(n_estimators=20, max_samples=20, random_state=5).fit(*ripley[:2])
    np.testing.assert_array_equal(bag.estimators_samples_, functional.draw(5, 250, 20, 20))


@pytest.mark.parametrize("axis", range(4), ids=["seed", "repetition", "member", "position"])
def test_neighbouring_draws_are_uniform_and_independent(axis):
    draws = np.array([[functional.draw(s, 13, 30, 30, r) for r in range(20)] for s in range(20)])
    draws = np.moveaxis(draws, axis, 0)
    pairs = np.bincount((13 * draws[0::2] + draws[1::2]).ravel(), minlength=169)
    assert 1e-4 < stats.chisquare(pairs).pvalue < 1 - 1e-4


def test_resamples_hold_the_expected_share_of_rows():
    distinct = [len(set(rows)) for rows in functional.draw(1, 250, 2000, 250).tolist()]
    expected = 250 * (1 - (1 - 1 / 250) ** 250)
    assert abs(np.mean(distinct) - expected) < 4 * stats.sem(distinct)
