"""The engine against the NumPy reference, on the same resamples."""

from dataclasses import replace

import numpy as np
import pytest

from jaxbag import LDA, Bagging, reference
from jaxbag.runtime import device
from tests.problems import COMBINATIONS, assert_equals_twin, gaussian, resamples

pytestmark = pytest.mark.filterwarnings("ignore::jaxbag.FailedMembersWarning")


def assert_equals_reference(
    X, y, Z, indices, combinations=COMBINATIONS, domain="data", max_features=1.0, **settings
):
    assert_equals_twin(LDA(**settings), X, y, Z, indices, combinations, domain, max_features)


def shapes(*cases):
    """Each case is n, d, the classes and m, and then the paths that these must select."""
    parameters = [pytest.param(*case[:4], case[4:], id=", ".join(case[4:])) for case in cases]
    return pytest.mark.parametrize(("n", "d", "n_classes", "m", "expected"), parameters)


@shapes(
    (80, 2, 2, 43, "table lines", "sweeps", "no loop over classes"),
    (90, 3, 3, 61, "table lines", "no edges in passes", "no loop over pairs"),
    (120, 7, 2, 90, "table product", "Cholesky", "edges in passes"),
    (90, 9, 11, 30, "loop over classes", "no loop over pairs"),
    (170, 2, 17, 170, "own rows", "loop over pairs", "no class sums row by row"),
)
def test_every_rule_and_metric(n, d, n_classes, m, expected, paths):
    X, y, Z, _ = gaussian(n, d, n_classes, seed=d)
    assert_equals_reference(X, y, Z, resamples(n, 23, m))
    paths.assert_took(*expected)


@shapes(
    (60, 1, 2, 25, "table lines", "sweeps"),
    (120, 6, 2, 90, "sweeps", "no Cholesky", "no edges in passes"),
    (60, 7, 2, 10, "own Gram matrix", "edges in passes", "no edges in several passes"),
    (40, 50, 3, 30, "own Gram matrix", "edges in passes"),
    (300, 101, 2, 300, "edges in several passes"),
)
@pytest.mark.slow
def test_other_paths_to_the_distance(n, d, n_classes, m, expected, paths):
    X, y, Z, _ = gaussian(n, d, n_classes, seed=d)
    assert_equals_reference(X, y, Z, resamples(n, 23, m), COMBINATIONS[2:4])
    paths.assert_took(*expected)


@shapes(
    (80, 2, 2, 43, "table lines"),
    (90, 9, 4, 14, "own Gram matrix"),
    (40, 50, 3, 30, "own Gram matrix", "no shared Gram table"),
    (15, 128, 3, 15, "shared Gram table", "no shared Gram table in tiles"),
)
@pytest.mark.parametrize(
    "settings",
    [
        {"shrinkage": 0.3, "covariance": "mle", "priors": True},
        {"shrinkage": "auto"},
        {"max_features": 0.5},
    ],
    ids=str,
)
@pytest.mark.slow
def test_settings(n, d, n_classes, m, expected, settings, paths):
    X, y, Z, _ = gaussian(n, d, n_classes, seed=d)
    if "priors" in settings:
        settings = settings | {"priors": np.random.default_rng(0).dirichlet(np.ones(n_classes))}
    combinations = COMBINATIONS[2:5] if d == 9 else COMBINATIONS[2:3]
    assert_equals_reference(X, y, Z, resamples(n, 23, m), combinations, **settings)
    paths.assert_took(*["own rows"] if "max_features" in settings else expected)


@shapes(
    (80, 2, 2, 5000, "table product", "no table lines", "no table in tiles"),
    (2100, 9, 4, 50, "own rows", "no table product"),
    (700, 50, 3, 600, "table in tiles"),
    (40, 50, 3, 200, "distinct rows"),
    (60, 300, 2, 60, "shared Gram table in tiles"),
    (1100, 50, 3, 14, "distinct rows", "own Gram matrix"),
    (700, 260, 2, 700, "own rows", "no own Gram matrix"),
    (400, 3, 40, 400, "class sums row by row"),
)
@pytest.mark.slow
def test_other_paths_to_the_fit(n, d, n_classes, m, expected, paths):
    X, y, Z, _ = gaussian(n, d, n_classes, n_test=10)
    assert_equals_reference(X, y, Z, resamples(n, 4, m), COMBINATIONS[2:3])
    paths.assert_took(*expected)


@pytest.mark.parametrize("shrinkage", [0, 0.1])
@pytest.mark.slow
def test_resamples_on_both_sides_of_full_rank_need_no_refit(shrinkage, paths):
    X, y, Z, _ = gaussian(34, 20, 2)
    indices = resamples(34, 23, 34)
    ranks = np.array([len(set(rows)) - 2 for rows in indices])
    assert {19, 20, 21} <= set(ranks)
    assert_equals_reference(X, y, Z, indices[ranks != 20], COMBINATIONS[2:3], shrinkage=shrinkage)
    paths.assert_took("own Gram matrix", "no eigenvalues")
    # With just enough rows, some are ill-conditioned by chance.
    assert_equals_reference(X, y, Z, indices, COMBINATIONS[2:3], shrinkage=shrinkage)


@pytest.mark.parametrize("shrinkage", [0, 0.1])
@pytest.mark.slow
def test_wide_resamples_that_the_fast_fit_cannot_take(shrinkage, paths):
    X, y, Z, _ = gaussian(64, 70, 2)
    X[1], y[1] = X[0], y[0]
    every_row, twin_rows = np.arange(64), np.arange(64) % 20
    assert_equals_reference(X, y, Z, [every_row, twin_rows], COMBINATIONS[2:3], shrinkage=shrinkage)
    paths.assert_took("eigenvalues")


@pytest.mark.parametrize("shrinkage", [0, "auto"])
@pytest.mark.parametrize(("n", "d"), [(1500, 50), (15, 50)], ids=["tall", "wide"])
@pytest.mark.slow
def test_indicators_sparse_features_and_a_far_class(n, d, shrinkage, paths):
    X, y, _, _ = gaussian(n + 20, d, 3)
    X[:, :4], X[:, 4:9] = np.eye(4)[np.arange(n + 20) % 4], X[:, 4:9] > 6
    X[y == 1, 9] += 100
    indices = resamples(n, 6, n)
    assert_equals_reference(X[:n], y[:n], X[n:], indices, COMBINATIONS[2:3], shrinkage=shrinkage)
    paths.assert_took("table in tiles" if n > d else "own Gram matrix")


def test_constant_and_rare_features_need_no_second_kernel(paths):
    X, y, Z, _ = gaussian(200, 9, 2)
    X[:, 0], X[:, 1] = 0.1, np.arange(200) < 2
    assert_equals_reference(X, y, Z, resamples(200, 30, 200), COMBINATIONS[3:4])
    paths.assert_took("table product", "no eigenvalues")


@pytest.mark.parametrize(("d", "n_classes"), [(2, 2), (9, 4)])
@pytest.mark.parametrize("box", [False, True])
@pytest.mark.slow
def test_other_domains(d, n_classes, box):
    X, y, Z, _ = gaussian(100, d, n_classes)
    domain = (X.min(0) - 2, X.max(0) + np.arange(d)) if box else None
    assert_equals_reference(X, y, Z, resamples(100, 12, 60), COMBINATIONS[3:], domain)


def awkward(kind, X, y, rng):
    X = X.copy()
    if kind == "duplicate":
        X[:, 2] = 2 * X[:, 0]
    elif kind == "constant":
        X[:, 2] = 0.1
    elif kind == "rare value":
        X[:, 2] = np.where(rng.random(len(X)) < 0.04, 1.0, 0.0)
    elif kind == "outlier":
        X[5, 2] = 1e9
    elif kind == "far classes":
        X[:, 2] += 1e8 * y
    elif kind == "label":
        X[:, 2] = y
    elif kind == "units":
        X *= [1e-13, 1e20, 1]
    elif kind == "offset":
        X += 1e9
    return X


@pytest.mark.parametrize(
    "kind",
    ["duplicate", "constant", "rare value", "outlier", "far classes", "label", "units", "offset"],
)
@pytest.mark.slow
def test_awkward_columns(kind):
    X, y, _, _ = gaussian(120, 3, 2)
    X = awkward(kind, X, y, np.random.default_rng(1))
    assert_equals_reference(X[:80], y[:80], X[80:], resamples(80, 30, 24))


def test_tiny_resamples_with_failed_members():
    X, y, Z, _ = gaussian(30, 2, 2)
    indices = resamples(30, 40, 4)
    assert len(reference.fit_members(X, y, indices)) < 40
    assert_equals_reference(X, y, Z, indices)


@pytest.mark.parametrize("domain", ["data", None])
@pytest.mark.slow
def test_members_without_a_boundary(domain):
    X = np.array([[0.1], [0.2], [0.3], [0.3], [0.2], [0.1], [0.9], [0.7], [0.2]])
    y = np.array([0, 0, 0, 1, 1, 1, 1, 1, 0])
    equal_means, all_constant = [0, 1, 2, 3, 4, 5, 4], [1, 4, 8, 1, 8, 4, 1]
    indices = np.array([equal_means, all_constant, [0, 1, 2, 3, 6, 7, 8]])
    Z = np.linspace(0.013, 1, 30)[:, None]
    assert_equals_reference(X, y, Z, indices, domain=domain)


@pytest.mark.slow
def test_two_of_three_classes_with_equal_means():
    X, y, Z, _ = gaussian(60, 2, 2)
    X, y = np.vstack([X, X[y == 1][::-1]]), np.append(y, np.full(np.sum(y == 1), 2))
    rest = np.flatnonzero(y > 0)
    # The last class holds each row twice, so it always beats its twin and they have no boundary.
    rest = np.append(rest, np.flatnonzero(y == 2))
    indices = [np.append(rest, np.flatnonzero(y == 0)[b : b + 15]) for b in range(5)]
    assert_equals_reference(X, y, Z, np.array(indices))


@pytest.mark.parametrize("far_class", range(3))
@pytest.mark.parametrize("kind", ["code", "flag"])
def test_one_far_class_costs_the_others_no_digits(kind, far_class):
    X, y, _, _ = gaussian(160, 3, 3)
    far = y == far_class
    X[:, 0] = np.where(far, -999_999_999, X[:, 0]) if kind == "code" else far
    assert_equals_reference(X[:120], y[:120], X[120:], resamples(120, 9, 90))
    expected = reference.predict_proba([reference.fit_lda(X, y, 3)], X, "posterior")
    np.testing.assert_allclose(LDA().fit(X, y).predict_proba(X), expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.slow
def test_rows_on_a_boundary_go_to_the_first_class(n_classes):
    rng = np.random.default_rng(0)
    X, y = rng.integers(3, size=(60, 1)) * 0.7, np.arange(60) % n_classes
    Z, indices = np.arange(-2, 7)[:, None] * 0.35, resamples(60, 200, 12)
    members = reference.fit_members(X, y, indices)
    gaps = [np.diff(np.sort(member.scores(z))[-2:]).item() for member in members for z in Z]
    assert np.sum(np.array(gaps) < 1e-12) > 10
    assert_equals_reference(X, y, Z, indices)


def test_tiles_and_blocks_change_nothing(monkeypatch):
    small = replace(device.default_device(), cache=1, memory=2100, rows=1024, members_a_step=4)
    monkeypatch.setattr(device, "_described", lambda *_: small)
    X, y, Z, _ = gaussian(70, 2, 3, n_test=1100)
    assert_equals_reference(X, y, Z, resamples(70, 7, 400), COMBINATIONS[1:4:2])


@pytest.mark.parametrize(("d", "n_classes"), [(2, 2), (8, 2), (3, 4)])
@pytest.mark.slow
def test_stages_are_smaller_ensembles(d, n_classes):
    X, y, Z, _ = gaussian(100, d, n_classes)
    indices = resamples(100, 13, 50)
    bag, members = Bagging().fit(X, y, indices=indices), reference.fit_members(X, y, indices)
    for rule, metric in COMBINATIONS[:5]:
        expected = [
            reference.predict(members[:size], Z, rule, metric, reference.bounding_box(X))
            for size in range(1, 14)
        ]
        np.testing.assert_array_equal(list(bag.with_rule(rule, metric).staged_predict(Z)), expected)


@pytest.mark.parametrize(
    ("n", "d", "n_classes", "path"),
    [
        (50, 1, 2, "no rows in tiles"),
        (2500, 50, 11, "rows in tiles"),
        (20, 270, 3, "own Gram matrix"),
    ],
)
@pytest.mark.parametrize("singular", [False, True])
@pytest.mark.slow
def test_single_lda(n, d, n_classes, path, singular, paths):
    X, y, Z, _ = gaussian(n, d, n_classes)
    if singular:
        X, y = np.r_[X, X[:1]], np.r_[y, y[0]]
        X, Z = np.c_[X, X[:, 0]], np.c_[Z, Z[:, 0]]
    expected = reference.predict_proba([reference.fit_lda(X, y, n_classes)], Z, "posterior")
    np.testing.assert_allclose(LDA().fit(X, y).predict_proba(Z), expected, rtol=0, atol=1e-9)
    paths.assert_took(path, "eigenvalues" if singular else "no eigenvalues")
