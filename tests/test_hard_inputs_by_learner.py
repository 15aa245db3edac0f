"""The hard inputs for QDA, logistic regression and trees, alone and in a bag.

Most have two features, the second constant where it is not needed, so that they share compilations.
"""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from jaxbag import QDA, Bagging, FailedMembersWarning, Logistic, Status, Tree
from tests.problems import A, gaussian, resamples

pytestmark = pytest.mark.slow
X6, Y6 = A[0][:, 0], A[1]
OVERLAPPING = np.array([0, 0, 1, 0, 1, 1])
LEARNERS = pytest.mark.parametrize("learner", [QDA(), Logistic(), Tree()], ids=repr)
QUIET = pytest.mark.filterwarnings(
    "ignore::jaxbag.FailedMembersWarning", "ignore::sklearn.exceptions.ConvergenceWarning"
)


def table(first, second=0.1):
    return np.column_stack(np.broadcast_arrays(np.atleast_1d(first), second)).astype(float)


@pytest.fixture(params=["single", "bagged"])
def fitted(request):
    """Fits one model, or a bag whose members all hold the whole sample and so must say the same."""

    def fit(learner, X, y):
        if request.param == "single":
            return clone(learner).fit(X, y)
        rows = np.arange(len(X))
        return Bagging(learner, rule="posterior").fit(X, y, indices=[rows, rows[::-1]])

    return fit


CHANGES = {
    "plain": table,
    "small units": lambda x: table(x * 1e-13),
    "large units": lambda x: table(x * 1e20),
    "units at the limit": lambda x: table(x * 1e-99, 1e99),
    "mixed units": lambda x: table(x * 1e-9, 1e9 - x),
    "offset": lambda x: table(x + 1e9),
    "float32": lambda x: np.float32(table(x + 1e6)),
    "duplicate": lambda x: table(x, 2 * x),
    "another constant in the query": lambda x: table(x, 0.1 if len(x) == 6 else 0.2),
    "constant but for rounding": lambda x: table(x, np.where(x > 3, 0.1 + 0.2, 0.3)),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_known_answers_in_any_units(fitted, change):
    X, Z = change(X6), change(np.array([3, 3.5, 6]))
    # Both classes have the variance 1, so QDA's log odds are 4 (z − 3).
    for covariance, slope in ("unbiased", 4), ("mle", 6):
        shares = fitted(QDA(covariance=covariance), X, Y6).predict_proba(Z)[:, 1]
        np.testing.assert_allclose(shares, expit(slope * np.array([0, 0.5, 3])), atol=1e-12)
    shares = fitted(Logistic(), X, OVERLAPPING).predict_proba(Z)[:, 1]
    np.testing.assert_allclose(shares, [0.5, expit(0.732488 / 2), 0.900021], atol=5e-7)
    assert fitted(Tree(), X, Y6).predict_proba(Z)[:, 1].tolist() == [0, 1, 1]


@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1, 1e4), (1e-6, 0)])
def test_logistic_convergence(unit, offset):
    model = Logistic().fit(table(X6 * unit + offset), OVERLAPPING)
    assert model.coef_[0].tolist() == [pytest.approx(0.732488 / unit, rel=1e-6), 0]
    assert (model.converged_, model.separated_) == (True, False)


@pytest.mark.parametrize("far", [1e4, 1e9, -1e9, 1e20])
def test_an_outlier_on_its_own_side_is_no_separation(fitted, far):
    model = fitted(Logistic(), table([*X6, far]), [*OVERLAPPING, far > 0])
    assert model.predict_proba(table(6))[0, 1] == pytest.approx(0.900021, abs=5e-7)


@pytest.mark.parametrize(
    ("X", "y"),
    [
        pytest.param(table(X6), Y6, id="complete"),
        pytest.param(table([0, 1, 3, 3, 5, 6]), Y6, id="but for rows on the boundary"),
        pytest.param(table([*X6, 1], [0] * 6 + [1]), [*OVERLAPPING, 1], id="by a rare level"),
    ],
)
def test_separation_gives_finite_output_a_flag_and_one_warning(fitted, X, y):
    with pytest.warns(ConvergenceWarning, match="separates perfectly.*ridge") as seen:
        model = fitted(Logistic(), X, y)
    assert len(seen) == 1
    assert np.all(model.separated_)
    assert not np.any(model.converged_)
    assert np.isfinite(model.predict_log_proba(X)).all()
    assert model.predict_proba(X)[-1, 1] > 1 - 1e-6


@QUIET
@LEARNERS
@pytest.mark.parametrize("X", [table([2, 2, 2, 5, 5, 5]), table([9, 0, 4, 1, 8, 3], Y6)])
def test_separation_without_spread_decides(fitted, learner, X):
    np.testing.assert_allclose(fitted(learner, X, Y6).predict_proba(X), np.eye(2)[Y6], atol=1e-6)
    bag = Bagging(learner, domain=None).fit(X, Y6, indices=[range(6)])
    np.testing.assert_array_equal(bag.shares(X), np.eye(2)[Y6])


@LEARNERS
def test_equal_classes_give_the_priors_and_have_no_boundary(fitted, learner):
    X, Z = table([0.1, 0.2, 0.3, 0.3, 0.2, 0.1]), table([-50, 0.17, 70])
    np.testing.assert_allclose(fitted(learner, X, Y6).predict_proba(Z), 0.5, rtol=1e-9)
    assert not fitted(learner, X, Y6).predict(Z).any()
    # Without a domain, such a member weighs nothing beside one that has a boundary.
    X, y = np.r_[X, table(X6)], np.r_[Y6, OVERLAPPING]
    bag = Bagging(learner, domain=None).fit(X, y, indices=np.arange(12).reshape(2, 6))
    assert bag.shares(table(6)).tolist() == [[0, 1]]


def test_qda_with_priors_tails_and_several_classes(fitted):
    X, y = table([0, 2, 3, 5, 7, 9]), [0, 0, 1, 1, 1, 1]
    pooled = fitted(QDA([0.5, 0.5], pooling=1), X, y)
    assert pooled.predict_proba(table(5))[0, 1] == pytest.approx(0.796350, abs=5e-7)
    assert fitted(QDA([0, 1]), X, y).predict_proba(table(1)).tolist() == [[0, 1]]
    logarithms = fitted(QDA(), table(X6), Y6).predict_log_proba(table([13, 1003]))
    np.testing.assert_allclose(logarithms[:, 0], [-40, -4000])
    X, query = np.pad(table([*X6, 8, 9, 10]), [(0, 0), (0, 1)]), [[4, 0.1, 0]]
    shares = fitted(QDA(), X, np.arange(9) // 3).predict_proba(query)
    np.testing.assert_allclose(shares, [softmax([-4.5, -0.5, -12.5])])


def test_logistic_tails_keep_their_logarithm(fitted):
    logarithms = fitted(Logistic(), table(X6), OVERLAPPING).predict_log_proba(table(10_003))
    assert logarithms[0, 0] == pytest.approx(-7324.88, abs=0.01)


def test_one_row_in_a_class(fitted):
    X, y = table([0, 1, 2, 5]), ["many", "many", "many", "lone"]
    with pytest.raises(ValueError, match=r"class 'lone' \(1 row\) is singular.*shrinkage"):
        QDA().fit(X, y)
    with pytest.raises(ValueError, match=r"1 held a class with a singular covariance.*shrinkage"):
        Bagging(QDA()).fit(X, y, indices=[range(4)])
    share = fitted(QDA(pooling=1), X, y).predict_proba(table(3.5))[0, 0]
    assert share == pytest.approx(0.711235, abs=5e-7)
    for learner in QDA(shrinkage=1e-9), QDA(pooling=0.1), Logistic(ridge=0.1), Tree():
        assert fitted(learner, X, y).score(X, y) == 1


@QUIET
def test_more_features_than_rows():
    X, y = [[0, 1, 0, 2, 1], [1, 0, 2, 1, 3], [3, 4, 1, 0, 2], [4, 2, 2, 3, 0]], [0, 0, 1, 1]
    share = QDA(pooling=1).fit(X, y).predict_proba([[2, 2, 1, 1, 1]])[0, 1]
    assert share == pytest.approx(0.452, abs=5e-4)
    for learner in QDA(shrinkage=1e-6), Logistic(), Tree():
        assert learner.fit(X, y).score(X, y) == 1


@LEARNERS
def test_whole_weights_repeat_a_row_and_zero_removes_it(learner):
    X, y, Z, _ = gaussian(120, 2, 2)
    weights = np.random.default_rng(0).integers(3, size=120)
    repeated = clone(learner).fit(X.repeat(weights, 0), y.repeat(weights)).predict_proba(Z)
    np.testing.assert_allclose(learner.fit(X, y, weights).predict_proba(Z), repeated, atol=1e-12)


@QUIET
@LEARNERS
def test_a_class_absent_from_resamples(learner):
    X, y = np.pad(table([*range(11), 20]), [(0, 0), (0, 1)]), np.repeat([0, 1, 2], [6, 5, 1])
    learner = QDA([0.2, 0.3, 0.5], pooling=0.1) if isinstance(learner, QDA) else learner
    bag = Bagging(learner, rule="posterior", oob_score=True, random_state=0).fit(X, y)
    np.testing.assert_allclose(bag.predict_proba(X) @ np.ones(3), 1)
    assert bag.predict(X[[0, 9, 11]]).tolist() == [0, 1, 2]
    assert 0.7 < bag.oob_score_ < 1
    assert bag.oob_decision_function_[11, 2] == 0


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@LEARNERS
def test_degenerate_resamples_are_left_out_counted_and_named(learner, recwarn):
    bag = Bagging(learner, random_state=2).fit(table(X6), Y6)
    rows = bag.estimators_samples_
    distinct = np.array([[len(set(own[Y6[own] == k])) for k in (0, 1)] for own in rows])
    expected = np.full(50, Status.OK)
    if isinstance(learner, QDA):  # with no spread in either class, the floor serves both
        expected[(distinct.min(1) == 1) & (distinct.max(1) > 1)] = Status.SINGULAR_CLASS
    if not isinstance(learner, Tree):
        expected[distinct.min(1) == 0] = Status.ONE_CLASS
    assert distinct.min() == 0
    np.testing.assert_array_equal(bag.status_, expected)
    assert sum(seen.category is FailedMembersWarning for seen in recwarn) == expected.any()
    assert bag.predict(table([1, 5])).tolist() == [0, 1]


@QUIET
@LEARNERS
def test_out_of_bag_is_honest(learner):
    bag = Bagging(learner, 2, rule="posterior", oob_score=True, random_state=0)
    bag.fit(table(np.r_[0:6, 20:26]), np.arange(12) // 6)
    assert (bag.oob_score_, bag.oob_coverage_ < 1) == (1, True)
    rng = np.random.default_rng(0)
    X, scores = rng.normal(size=(200, 2)), []
    for _ in range(10):
        scores.append(bag.set_params(n_estimators=25).fit(X, rng.integers(2, size=200)).oob_score_)
    assert abs(np.mean(scores) - 0.5) < 0.04


@LEARNERS
def test_labels_columns_and_missing_values(fitted, learner):
    X, y, _, _ = gaussian(40, 2, 2)
    frame = pd.DataFrame(X, columns=["age", "dose"])
    model = fitted(learner, frame, y + 2**40)
    assert set(model.predict(frame).tolist()) == {2**40, 2**40 + 1}
    for bad, message in (frame[["dose", "age"]], "same order"), (frame * [1, np.nan], "'dose'"):
        with pytest.raises(ValueError, match=message):
            model.predict(bad)


@pytest.mark.parametrize("learner", [QDA(), Logistic()], ids=repr)
def test_as_many_rows_as_classes(fitted, learner):
    with pytest.raises(ValueError, match="more rows than classes"):
        fitted(learner, table([0, 1]), [0, 1])


@QUIET
@LEARNERS
@pytest.mark.parametrize("seed", range(3))
def test_offsets_row_order_class_names_and_a_common_unit_change_nothing(learner, seed):
    X, y, Z, _ = gaussian(120, 3, 3, seed)
    X, Z = (np.round(rows * 2**16) / 2**16 for rows in (X, Z))  # so that offsets do not round
    rng, indices = np.random.default_rng(seed), resamples(120, 9, 120, seed)
    order, names = rng.permutation(120), np.roll(np.arange(3), 1)
    offsets, unit = rng.integers(2**12, size=3), 2.0 ** rng.integers(-90, 90)
    # A tree's leaf may hold a tie, which goes to whichever class is first.
    bag = Bagging(learner, rule="posterior" if isinstance(learner, Tree) else "distance")
    expected = bag.fit(X, y, indices=indices).shares(Z)
    bag.fit((X[order] + offsets) * unit, names[y[order]], indices=order.argsort()[indices])
    np.testing.assert_allclose(bag.shares((Z + offsets) * unit)[:, names], expected, atol=1e-9)
