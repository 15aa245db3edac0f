"""A user's own learner and rule. The manual's example, which runs as a test, covers the basics."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import expit

from jaxbag import Bagging, Tree, extend


class Means(NamedTuple):
    means: Any
    counts: Any
    status: Any


@dataclass(frozen=True)
class Unregistered:
    def fit(self, sample):
        weights = extend.indicators(sample.y, sample.n_classes) * sample.weights
        return Means(weights @ sample.X / weights.sum(1)[:, None], weights.sum(1), jnp.asarray(0))

    def lines(self, model):
        return extend.Lines(model.means, -(model.means**2).sum(1) / 2)

    def scores(self, model, Z):
        coef, intercept = self.lines(model)
        return coef @ Z + intercept[:, None]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Linear(Unregistered):
    pass


class Own(extend.SingleEstimator):
    def __init__(self, kind=Linear):
        self.kind = kind

    def learner(self, data):
        return self.kind()


class Mutable(extend.Rule):
    def term(self, learner, constants, queries):
        return learner.scores(constants, queries.Z)


@dataclass(frozen=True)
class Unhashable(Mutable):
    costs: list = field(default_factory=list)


@dataclass(frozen=True)
class NeedsLines(Mutable):
    needs = extend.HasLines


def test_a_line_for_each_of_two_classes_is_averaged(ripley):
    X, y, Z, _ = ripley
    bag = Bagging(Own(), rule="average").fit(X, y, indices=[range(250)])
    first, second = X[y == 0].mean(0), X[y == 1].mean(0)
    np.testing.assert_allclose(bag.coef_[0], second - first)
    expected = expit((Z - (first + second) / 2) @ (second - first))
    np.testing.assert_allclose(bag.predict_proba(Z)[:, 1], expected)


@pytest.mark.parametrize(
    ("bag", "message"),
    [
        (Bagging(Own()), "Choose from 'vote', 'average', 'posterior'"),
        (Bagging(Own(), max_features=1, rule="vote"), "needs all features"),
        (Bagging(Own(Unregistered), rule="vote"), "register_dataclass"),
        (Bagging(rule=Mutable()), "frozen=True"),
        (Bagging(rule=Unhashable()), "must be hashable"),
        (Bagging(Tree(), rule=NeedsLines()), "does not work with DecisionTree"),
    ],
)
def test_mistakes_are_named(kernels, ripley, bag, message):
    with pytest.raises(ValueError, match=message):
        bag.fit(*ripley[:2])
    assert not kernels


@pytest.mark.parametrize(
    ("function", "options"),
    [
        *((getattr(jnp.linalg, name), {}) for name in ("eigh", "svd", "pinv", "qr", "inv")),
        (jnp.linalg.svd, {"compute_uv": False}),
    ],
    ids=lambda value: getattr(value, "__name__", None) or str(value),
)
def test_factorisations_one_at_a_time(float64, function, options):
    roots = np.random.default_rng(0).normal(size=(4, 3, 3))
    matrices = roots @ roots.mT
    found = jax.jit(jax.vmap(lambda m: extend.one_at_a_time(function, m, **options)))(matrices)
    expected = getattr(np.linalg, function.__name__)(matrices, **options)
    for ours, theirs in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(abs(ours), abs(theirs), atol=1e-9)


def test_negative_terms_choose_a_class_but_give_no_shares(ripley):
    @dataclass(frozen=True)
    class Product(extend.Rule):
        def term(self, learner, model, queries):
            return jax.nn.log_softmax(learner.scores(model, queries.Z), axis=0)

    bag = Bagging(rule=Product(), random_state=0).fit(*ripley[:2])
    assert bag.score(*ripley[2:]) > 0.88
    with pytest.raises(ValueError, match="negative terms"):
        bag.predict_proba(ripley[2])
