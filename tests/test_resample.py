"""The generator: known answers, addressing and statistics."""

import itertools
import math

import numpy as np
import pytest
from scipy import stats

from jaxbag import Bagging, functional
from jaxbag.numerics import splitmix
from tests.problems import A, gaussian

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("float64")]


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


def is_uniform(counts):
    return 1e-4 < stats.chisquare(counts).pvalue < 1 - 1e-4


@pytest.mark.parametrize(("n", "m"), [(2, 2), (3, 3), (6, 6), (8, 4), (100, 2)])
def test_without_replacement_every_ordered_choice_is_as_likely(n, m):
    rows = np.asarray(functional.draw(0, n, 200_000, m, bootstrap=False))
    assert (np.diff(np.sort(rows)) > 0).all()
    counts = np.unique(rows @ n ** np.arange(m), return_counts=True)[1]
    assert len(counts) == math.perm(n, m)
    assert is_uniform(counts)


def test_a_large_subsample_has_the_hypergeometric_overlap_with_any_set():
    rows = np.asarray(functional.draw(0, 1001, 20_000, 500, bootstrap=False))
    for overlap in (rows < 500).sum(1), (rows % 2).sum(1):
        law = stats.hypergeom(1001, 500, 500)
        assert overlap.mean() == pytest.approx(law.mean(), abs=4 * stats.sem(overlap))
        assert overlap.var() == pytest.approx(law.var(), rel=4 * (2 / 20_000) ** 0.5)


def test_feature_subsets():
    features = np.asarray(functional.draw_features(3, 6, 30_000, 3))
    assert (np.diff(np.sort(features)) > 0).all()
    assert is_uniform(np.unique((2**features).sum(1), return_counts=True)[1])
    bag = Bagging(max_features=0.5, random_state=3).fit(*gaussian(40, 6, 2)[:2])
    np.testing.assert_array_equal(bag.estimators_features_, np.sort(features[:50]))


@pytest.mark.parametrize("bootstrap", [True, False])
@pytest.mark.parametrize(
    ("sizes", "m", "expected"),
    [
        ((30, 10, 20), 12, (6, 2, 4)),
        ((30, 30), 5, (2.5, 2.5)),
        ((58, 1, 1), 6, (4, 1, 1)),
        ((3,) * 20, 60, (3,) * 20),
    ],
)
def test_stratified_resamples_keep_the_shares_and_every_class(sizes, m, expected, bootstrap):
    y = np.random.default_rng(0).permutation(np.repeat(range(len(sizes)), sizes))
    rows = functional.draw(0, 60, 4000, m, bootstrap=bootstrap, stratify=y, n_classes=len(sizes))
    counts = np.eye(len(sizes))[y[rows]].sum(1)
    assert (abs(counts - expected) < 1).all()
    np.testing.assert_allclose(counts.mean(0), expected, atol=0.035)
    assert (np.diff(np.sort(rows)) > 0).all() != bootstrap
    if m < 60:
        assert stats.chisquare(np.bincount(rows.ravel())[y == 0]).pvalue > 1e-4
    if m == 12:
        bag = Bagging(max_samples=m, bootstrap=bootstrap, stratify=True, random_state=0)
        np.testing.assert_array_equal(bag.fit(np.c_[:60], y).estimators_samples_, rows[:50])


@pytest.mark.filterwarnings("ignore::jaxbag.FailedMembersWarning")
@pytest.mark.parametrize("stratify", [False, True])
def test_weights_are_the_chances_of_being_drawn(stratify):
    weights = np.array([9, 1, 2, 3, 1, 0])
    bag = Bagging(n_estimators=5000, max_samples=8, stratify=stratify, random_state=0)
    rows = bag.fit(*A, weights).estimators_samples_
    assert stats.chisquare(np.bincount(rows.ravel()), weights[:5] / 16 * rows.size).pvalue > 1e-4
    assert (A[1][rows].sum(1) == 2).all() == stratify


@pytest.mark.filterwarnings("ignore::jaxbag.FailedMembersWarning")
@pytest.mark.parametrize("stratify", [False, True])
def test_weighted_draws_without_replacement_are_successive(stratify):
    weights, y = np.array([5, 1, 2, 3, 4, 1]), np.array([1, 0, 1, 0, 0, 1])
    bag = Bagging(None, 20_000, 4, bootstrap=False, stratify=stratify, random_state=0)
    rows = bag.fit(A[0], y, weights).estimators_samples_
    assert (np.diff(np.sort(rows)) > 0).all()
    chances = weights * (y == 1) if stratify else weights
    total, pairs = chances.sum(), list(itertools.permutations(np.flatnonzero(chances), 2))
    expected = [20_000 * chances[i] / total * chances[j] / (total - chances[i]) for i, j in pairs]
    drawn = rows[:, 2:] if stratify else rows[:, :2]
    observed = [(drawn == pair).all(1).sum() for pair in pairs]
    assert stats.chisquare(observed, expected).pvalue > 1e-4
