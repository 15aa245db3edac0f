"""The functional API inside a user's own transformations."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxbag import LDA, Status, reference
from jaxbag import functional as jb
from tests.problems import gaussian, resamples

LEARNER = jb.LinearDiscriminant()


@pytest.mark.slow
def test_jit_and_vmap_over_data_sets_and_seeds(float64):
    problems = [gaussian(40, 3, 3, seed) for seed in range(3)]
    problems[1][0][:, 2] = problems[1][0][:, 0]  # needs the careful fit, beside sets that do not

    def one(seed, X, y, Z):
        ensemble = jb.fit(LEARNER, X, y, jb.draw(seed, 40, 11, 30), 3)
        return jb.combine(ensemble, Z), jb.predict(ensemble, Z), jb.staged_predict(ensemble, Z)

    arrays = [np.stack(parts) for parts in zip(*problems, strict=True)][:3]
    shares, classes, stages = jax.jit(jax.vmap(one))(jnp.arange(3), *arrays)
    assert shares.dtype == np.float64
    np.testing.assert_array_equal(stages[:, -1], classes)
    for seed, (X, y, Z, _) in enumerate(problems):
        members = reference.fit_members(X, y, np.asarray(jb.draw(seed, 40, 11, 30)))
        expected = reference.predict_proba(members, Z, "distance", domain=reference.bounding_box(X))
        np.testing.assert_allclose(shares[seed], expected, rtol=0, atol=1e-9)
        np.testing.assert_array_equal(classes[seed], expected.argmax(1))


def test_jax_keys_draw_the_same_under_vmap(float64):
    keys = jax.random.split(jax.random.key(0), 3)
    batched = jax.vmap(lambda key: jb.draw(key, 100, 5, 20))(keys)
    np.testing.assert_array_equal(batched, [jb.draw(key, 100, 5, 20) for key in keys])
    assert not np.array_equal(batched[0], batched[1])


@pytest.mark.slow
def test_bad_traced_values_show_in_the_results(float64):
    X, y, Z, _ = gaussian(30, 2, 2)
    indices = resamples(30, 4, 20)
    indices[0, 3], indices[2, 0], Z[1, 0] = 30, -1, np.nan

    @jax.jit
    def run(X, indices, Z, high):
        ensemble = jb.fit(LEARNER, X, y, indices, 2)
        shares = jb.combine(ensemble, Z, domain=(-high, high))
        return ensemble.models.status, jb.predict(ensemble, Z), shares

    status, classes, shares = run(X, indices, Z, 50.0)
    assert status.tolist() == [Status.BAD_INPUT, Status.OK, Status.BAD_INPUT, Status.OK]
    assert np.flatnonzero(classes == -1).tolist() == [1]
    assert np.isnan(shares[1]).all()
    members, box = reference.fit_members(X, y, indices[1::2]), (np.full(2, -50), np.full(2, 50))
    expected = reference.predict_proba(members, Z[2:], "distance", domain=box)
    np.testing.assert_allclose(shares[2:], expected, rtol=0, atol=1e-9)

    for high in np.nan, -1.0:
        assert np.isnan(run(X, indices, Z, high)[2]).all()

    X[4, 1] = np.inf
    status, classes, _ = run(X, indices, Z, 50.0)
    assert set(status.tolist()) == {Status.BAD_INPUT}
    assert set(classes.tolist()) == {-1}


@pytest.mark.slow
def test_traced_settings_and_feature_subsets(float64):
    X, y, Z, _ = gaussian(40, 5, 2)
    indices, features = resamples(40, 6, 30), np.array(jb.draw_features(0, 5, 6, 3))

    @jax.jit
    @jax.vmap
    def run(shrinkage, first_prior):
        learner = jb.LinearDiscriminant([first_prior, 1 - first_prior], shrinkage, "mle")
        ensemble = jb.fit(learner, X, y, indices, 2, features)
        return ensemble.models.status, jb.combine(ensemble, Z, "posterior")

    status, shares = run(jnp.array([0.3, 1.5, 0.3]), jnp.array([0.2, 0.2, -0.1]))
    assert status[:, 0].tolist() == [Status.OK, Status.BAD_INPUT, Status.BAD_INPUT]
    settings = {"priors": [0.2, 0.8], "shrinkage": 0.3, "covariance": "mle"}
    members = reference.fit_members(X, y, indices, features, **settings)
    expected = reference.predict_proba(members, Z, "posterior")
    np.testing.assert_allclose(shares[0], expected, rtol=0, atol=1e-9)


def test_trees_of_different_depths_in_one_batch(float64):
    X, y, Z, _ = gaussian(60, 2, 2)

    def run(depth):
        ensemble = jb.fit(jb.DecisionTree(depth, capacity=3), X, y, [np.arange(60)], 2)
        return jb.combine(ensemble, Z, "posterior")

    for depth, shares in enumerate(jax.jit(jax.vmap(run))(jnp.arange(1, 4)), 1):
        twin = reference.fit_tree(X, y, 2, depth)
        np.testing.assert_allclose(shares, reference.predict_proba([twin], Z, "posterior"))


def test_narrow_index_types_do_not_wrap(float64):
    X, y, _, _ = gaussian(300, 2, 2)
    ensemble = jb.fit(LEARNER, X, y, resamples(127, 4, 20).astype(np.int8), 2)
    assert set(ensemble.models.status.tolist()) == {Status.OK}


def test_too_many_draws_are_refused(float64):
    with pytest.raises(ValueError, match="would draw 100,000,000,000,000"):
        jb.draw(0, 10, 10**6, 10**8)


def test_uniform_priors(float64):
    X, y, _, _ = gaussian(300, 2, 2)
    indices = resamples(127, 4, 20)
    uniform, equal = (
        jb.fit(jb.LinearDiscriminant(priors), X, y, indices, 2).models.lines.intercept
        for priors in ("uniform", np.array([0.5, 0.5]))
    )
    np.testing.assert_array_equal(uniform, equal)


def test_float32_is_refused_with_the_remedy():
    with pytest.raises(ValueError, match=r"jax\.enable_x64"):
        jb.draw(0, 10, 5, 10)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": np.full((30, 2), np.nan)}, "missing value"),
        ({"X": np.zeros(30)}, "2-D"),
        ({"y": np.zeros(29, int)}, "30 integers"),
        ({"y": np.arange(30)}, "from 0 to 1"),
        ({"indices": [[0, 30]]}, "out of range"),
        ({"indices": [[0.0, 1.0]]}, "integers"),
        ({"X": np.ones((30, 2)) * 1j}, "real numbers"),
        ({"X": np.ones((30, 2), "timedelta64[D]")}, "real numbers"),
        ({"X": np.arange(60).reshape(30, 2) * 1e-170}, "Rescale"),
        ({"y": ["a", "b"] * 15}, "30 integers"),
        ({"learner": LDA()}, "LinearDiscriminant"),
        ({"learner": jb.LinearDiscriminant(shrinkage=2)}, "shrinkage"),
        ({"learner": jb.LinearDiscriminant([0.5, 0.6])}, "sum to 1"),
        ({"learner": jb.DecisionTree(capacity=0)}, "capacity must be"),
        ({"features": [[0, 0]]}, "twice"),
        ({"features": [[2]]}, "columns of X are numbered 0 to 1"),
        ({"n_classes": 1}, "n_classes"),
    ],
)
def test_bad_concrete_values_raise(float64, change, message):
    X, y, _, _ = gaussian(30, 2, 2)
    with pytest.raises(ValueError, match=message):
        jb.fit(
            **{"learner": LEARNER, "X": X, "y": y, "indices": [[0, 1, 2]], "n_classes": 2, **change}
        )
