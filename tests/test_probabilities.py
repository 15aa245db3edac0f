"""A bag's probabilities: near the mean posterior, and never at odds with its choice."""

import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.metrics import log_loss, roc_auc_score

from jaxbag import LDA, QDA, Bagging, Logistic, Tree, functional, reference
from tests.problems import RULES, A, column, gaussian, resamples

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings(
        "ignore::jaxbag.FailedMembersWarning", "ignore::sklearn.exceptions.ConvergenceWarning"
    ),
]


def public_data(name, published, ripley):
    if name == "ripley":
        return ripley
    if name == "vowel":
        train, test = published("vowel_train"), published("vowel_test")
        return train.drop(columns="y"), train.y, test.drop(columns="y"), test.y
    table = published(name)
    if name == "default":
        X, y = np.c_[table.balance, table.student == "Yes"], table.default
    elif name == "smarket":
        X, y = np.c_[table.Lag1, table.Lag2], table.Direction
    else:
        y = table.pop("chd" if name == "saheart" else "Class")
        X = table.select_dtypes("number").to_numpy()
    return X[::2], y[::2], X[1::2], y[1::2]


@pytest.mark.parametrize("name", ["ripley", "default", "smarket", "saheart", "sonar", "vowel"])
def test_log_loss_and_auc_are_those_of_the_mean_posterior(name, request, ripley):
    published = name == "ripley" or request.getfixturevalue("published")
    X, y, Z, truth = public_data(name, published, ripley)
    bag = Bagging(random_state=0).fit(X, y)

    def measures(rule):
        p = bag.with_rule(rule).predict_proba(Z)
        scores = p[:, 1] if len(bag.classes_) == 2 else p
        return log_loss(truth, p), roc_auc_score(truth, scores, multi_class="ovo")

    assert measures("distance") == pytest.approx(measures("posterior"), abs=0.01)
    if name in ("ripley", "default"):
        assert measures("vote") == pytest.approx(measures("posterior"), abs=0.01)
        assert measures("distance")[1] == pytest.approx(0.95, abs=0.01)
        assert roc_auc_score(truth, bag.decision_function(Z)) == pytest.approx(0.95, abs=0.01)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("learner", [LDA(), QDA(pooling=0.3), Logistic(), Tree()], ids=repr)
def test_the_class_predicted_has_the_largest_probability(learner, n_classes):
    rules = [rule for rule in RULES if rule != "average" or isinstance(learner, LDA | Logistic)]
    moved = 0
    for seed in range(4):
        X, y, Z, _ = gaussian(90, n_classes, n_classes, seed, n_test=120)
        if seed % 2:  # few values, so that rows lie on boundaries and votes tie
            X, Z = np.round(X / X.std(0)) * 0.7, np.round(2 * Z / X.std(0)) * 0.35
        bag = Bagging(learner, 6, 12, random_state=seed).fit(X, y)
        for model in learner.fit(X, y), *map(bag.with_rule, rules):
            probabilities, predicted = model.predict_proba(Z), model.predict(Z)
            np.testing.assert_array_equal(probabilities.argmax(1), predicted, repr(model))
            np.testing.assert_allclose(probabilities.sum(1), 1, rtol=0, atol=1e-13)
        moved += np.sum(bag.predict(Z) != bag.with_rule("posterior").predict(Z))
    assert moved > 5


@pytest.mark.parametrize("unit", [0.1, 0.3, 0.7, 7e-9])
def test_a_tie_within_rounding_is_one_in_the_probabilities_too(unit):
    X, y, midpoint = A[0] * unit, A[1], column(3 * unit * (1 + 1e-13))
    bag = Bagging().fit(X, y, indices=[range(6)])
    for model in LDA().fit(X, y), *map(bag.with_rule, RULES):
        assert model.predict(midpoint) == model.predict_proba(midpoint).argmax()
        assert model.predict(midpoint) == model.predict_log_proba(midpoint).argmax()


@pytest.mark.parametrize("rule", ["vote", "distance"])
def test_the_mean_posterior_is_moved_as_little_as_will_do(float64, rule):
    X, y, Z, _ = gaussian(100, 9, 4, n_test=120)
    indices = resamples(100, 3, 20)
    bag = Bagging(rule=rule, domain=None).fit(X, y, indices=indices)
    moved, mean, chosen = (
        bag.predict_proba(Z),
        bag.with_rule("posterior").predict_proba(Z),
        bag.predict(Z),
    )
    above = (mean > mean[range(120), chosen, None]).sum(1)
    assert above.max() >= (2 if rule == "vote" else 1)
    np.testing.assert_allclose(moved[above == 0], mean[above == 0], rtol=0, atol=1e-15)
    for row in np.flatnonzero(above):
        constraints = [
            {"type": "ineq", "fun": lambda p, k=chosen[row]: p[k] - p},
            {"type": "eq", "fun": lambda p: p.sum() - 1},
        ]
        nearest = minimize(
            lambda p, q: np.sum((p - q) ** 2),
            np.full(4, 0.25),
            (mean[row],),
            constraints=constraints,
            tol=1e-14,
        )
        np.testing.assert_allclose(moved[row], nearest.x, atol=1e-6)

    members = reference.fit_members(X, y, indices)
    np.testing.assert_allclose(moved, reference.predict_proba(members, Z, rule), atol=1e-9)
    np.testing.assert_allclose(np.exp(bag.predict_log_proba(Z)), moved, atol=1e-14)
    np.testing.assert_array_equal(bag.predict_log_proba(Z).argmax(1), chosen)
    np.testing.assert_array_equal(bag.decision_function(Z), moved)
    if rule == "vote":
        np.testing.assert_allclose(functional.combine(bag._ensemble, Z, rule), moved, atol=1e-14)
        np.testing.assert_array_equal(functional.shares(bag._ensemble, Z, rule), bag.shares(Z))


def test_tails_keep_their_logarithm_under_the_default_rule():
    bag = Bagging().fit(*A, indices=[range(6)])
    np.testing.assert_allclose(bag.predict_log_proba([[13], [1003]])[:, 0], [-40, -4000])


def test_out_of_bag_probabilities_are_calibrated_and_margins_stay_on_the_shares(ripley):
    X, y, Z, _ = ripley
    bag = Bagging(rule="vote", oob_score=True, random_state=0).fit(X, y)
    assert log_loss(y, bag.oob_decision_function_) < 0.35
    np.testing.assert_array_equal(bag.oob_decision_function_.argmax(1), bag.oob_prediction_)
    votes = bag.estimators_choices(Z).mean(0)
    np.testing.assert_allclose(bag.shares(Z)[:, 1], votes)
    np.testing.assert_allclose(bag.margin(Z), abs(2 * votes - 1), atol=1e-15)
    np.testing.assert_array_equal(bag.decision_function(Z) > 0, bag.predict(Z))
