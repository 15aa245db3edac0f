"""Seeded data for tests."""

import jax
import numpy as np

from jaxbag import LDA, QDA, Bagging, Logistic, Status, Tree, functional, reference

COMBINATIONS = [
    ("vote", None),
    ("average", None),
    ("posterior", None),
    ("distance", "mahalanobis"),
    ("distance", "manhattan"),
    ("distance", "euclidean"),
]
RULES = "vote", "average", "posterior", "distance"
A = np.array([[0.0], [1], [2], [4], [5], [6]]), np.array([0, 0, 0, 1, 1, 1])

TWINS = {
    LDA: reference.fit_lda,
    QDA: reference.fit_qda,
    Logistic: reference.fit_logistic,
    Tree: reference.fit_tree,
}

STUDY_FILE = """
repetitions = 20
curves = true
data = {dataset = "ripley"}
methods.vote = {rule = "vote", n_estimators = 5}
methods.distance = {rule = "distance", n_estimators = 5}
grid = {max_samples = [30, 60]}
"""


def column(*values):
    return np.array(values, float)[:, None]


def assert_equals_twin(
    learner, X, y, Z, indices, combinations, domain="data", max_features=1.0, atol=1e-9
):
    """A bag of the learner against the NumPy reference on the same resamples. Returns both."""
    settings = learner.get_params()
    settings = {key: settings[key] for key in settings.keys() - {"max_memory", "n_components"}}
    bag = Bagging(learner, max_features=max_features, domain=domain, random_state=0)
    bag.fit(X, y, indices=indices)
    twin = TWINS[type(learner)]
    members = reference.fit_members(X, y, indices, bag.estimators_features_, twin, **settings)
    assert np.sum(bag.status_ == Status.OK) == len(members)
    box = reference.bounding_box(X) if isinstance(domain, str) else domain
    for rule, metric in combinations:
        expected = reference.shares(members, Z, rule, metric, box)
        combined = bag.with_rule(rule, metric)
        np.testing.assert_allclose(
            combined.shares(Z), expected, rtol=0, atol=atol, err_msg=f"{rule} {metric}"
        )
        if y.max() > 1 and rule != "distance":
            continue  # only two classes have a path of their own to the choice
        second, first = np.sort(expected)[:, -2:].T
        decided = (first - second > atol) | (rule == "vote")
        np.testing.assert_array_equal(combined.predict(Z)[decided], expected.argmax(1)[decided])
    return bag, members


def gaussian(n, d, n_classes, seed=0, n_test=40):
    """Correlated, overlapping classes in unequal units, with test rows in and out of their box."""
    rng = np.random.default_rng(seed)
    mixing = (np.eye(d) + 0.3 * rng.normal(size=(d, d)) / np.sqrt(d)) * rng.uniform(0.2, 5, d)
    means = 1.5 * rng.normal(size=(n_classes, d)) / np.sqrt(d)
    y = rng.permutation(np.arange(n + n_test) % n_classes)
    X = (means[y] + rng.normal(size=(n + n_test, d))) @ mixing
    X[n:] *= np.linspace(0.2, 2, n_test)[:, None]
    return X[:n] + 3, y[:n], X[n:] + 3, y[n:]


def resamples(n, n_members, m, seed=0):
    return np.random.default_rng(seed).integers(n, size=(n_members, m))


def drawn(seed, n, n_members, m, repetition):
    """The resamples of one repetition of a study."""
    with jax.enable_x64(True):
        return np.asarray(functional.draw(seed, n, n_members, m, repetition))


def contents(folder):
    """Those of every file in a result folder but its lock."""
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path: path.read_bytes() for path in files}
