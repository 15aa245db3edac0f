"""Bagging: the chapter's Algorithms 1 to 3, one member and one row at a time."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jaxbag.reference.covariance import describe
from jaxbag.reference.lda import first_best, fit_lda

Member = Any
"""A model with ``counts``, ``scores``, ``classify`` and ``distance_to_boundary``."""
Box = tuple[np.ndarray, np.ndarray]
SAME_SUM = 1e-13


def fit_members(
    X: np.ndarray,
    y: np.ndarray,
    indices: np.ndarray,
    features: np.ndarray | None = None,
    fit: Callable[..., Member] = fit_lda,
    **settings: Any,
) -> list[Member]:
    """Step 1 of every algorithm: a model for each resample. Those that fail are left out.

    Args:
        X: The (n, d) training rows.
        y: Their class numbers.
        indices: A (B, m) array of row numbers.
        features: A (B, f) array of feature numbers, or None for all. A member sees only its line:
            the others are made constant, and so ignored.
        fit: ``fit_lda``, ``fit_qda``, ``fit_logistic`` or ``fit_tree``.
        **settings: Those of ``fit``, such as ``shrinkage``.

    Returns:
        The models that could be fitted.

    Examples:
        >>> import numpy as np
        >>> from jaxbag import datasets, reference
        >>> X, y, X_test, y_test = datasets.ripley()
        >>> members = reference.fit_members(X, y, np.random.default_rng(0).choice(250, (10, 75)))
        >>> len(members)
        10
    """
    members = []
    for b, rows in enumerate(indices):
        seen = True if features is None else np.isin(np.arange(X.shape[1]), features[b])
        members.append(fit(np.where(seen, X[rows], 0.0), y[rows], y.max() + 1, **settings))
    members, whole = [member for member in members if member is not None], describe(X, y)
    for member in members:
        member.whole = whole
    return members


def bounding_box(X: np.ndarray) -> Box:
    """The domain ``"data"``.

    Args:
        X: The (n, d) training rows.

    Returns:
        Each feature's least value, and each one's greatest.

    Examples:
        >>> from jaxbag import datasets, reference
        >>> X, y, X_test, y_test = datasets.ripley()
        >>> low, high = reference.bounding_box(X)
        >>> low.round(2), high.round(2)
        (array([-1.25, -0.19]), array([0.86, 1.09]))
    """
    return X.min(0), X.max(0)


def shares(
    members: Sequence[Member],
    Z: np.ndarray,
    rule: str,
    metric: str | None = None,
    domain: Box | None = None,
) -> np.ndarray:
    """Each class's share of the votes or weights at each row of Z, or else its probability.

    Args:
        members: Those of ``fit_members``.
        Z: The (n, d) rows to classify.
        rule: ``"vote"``, ``"average"``, ``"posterior"`` or ``"distance"``.
        metric: For ``"distance"``, as in ``weight``. None is the learner's default.
        domain: For ``"distance"``: a box ``(low, high)``, or None for the whole space.

    Returns:
        An (n, K) array whose lines sum to 1.

    Examples:
        >>> import numpy as np
        >>> from jaxbag import datasets, reference
        >>> X, y, X_test, y_test = datasets.ripley()
        >>> members = reference.fit_members(X, y, np.random.default_rng(0).choice(250, (10, 75)))
        >>> reference.shares(members, np.array([[0, 0.5]]), "vote")
        array([[0.4, 0.6]])
    """
    if rule == "distance":
        return np.array([_distance(members, z, metric or members[0].metric, domain) for z in Z])
    combine = {"vote": _vote, "average": _average, "posterior": _posterior}[rule]
    return np.array([combine(members, z) for z in Z])


def predict_proba(
    members: Sequence[Member],
    Z: np.ndarray,
    rule: str,
    metric: str | None = None,
    domain: Box | None = None,
) -> np.ndarray:
    """Each class's probability at each row of Z. That of the class chosen is the largest.

    Args:
        members: Those of ``fit_members``.
        Z: The (n, d) rows to classify.
        rule: ``"vote"``, ``"average"``, ``"posterior"`` or ``"distance"``.
        metric: For ``"distance"``, as in ``weight``. None is the learner's default.
        domain: For ``"distance"``: a box ``(low, high)``, or None for the whole space.

    Returns:
        An (n, K) array whose lines sum to 1.

    Examples:
        >>> import numpy as np
        >>> from jaxbag import datasets, reference
        >>> X, y, X_test, y_test = datasets.ripley()
        >>> members = reference.fit_members(X, y, np.random.default_rng(0).choice(250, (10, 75)))
        >>> reference.predict_proba(members, X_test[:1], "posterior").round(3)
        array([[0.887, 0.113]])
    """
    probabilities = shares(members, Z, "average" if rule == "average" else "posterior")
    return np.array(list(map(_won_by, probabilities, predict(members, Z, rule, metric, domain))))


def predict(
    members: Sequence[Member],
    Z: np.ndarray,
    rule: str,
    metric: str | None = None,
    domain: Box | None = None,
) -> np.ndarray:
    """The class with the largest share at each row of Z. A tie goes to the first.

    Args:
        members: Those of ``fit_members``.
        Z: The (n, d) rows to classify.
        rule: ``"vote"``, ``"average"``, ``"posterior"`` or ``"distance"``.
        metric: For ``"distance"``, as in ``weight``. None is the learner's default.
        domain: For ``"distance"``: a box ``(low, high)``, or None for the whole space.

    Returns:
        n class numbers.

    Examples:
        >>> import numpy as np
        >>> from jaxbag import datasets, reference
        >>> X, y, X_test, y_test = datasets.ripley()
        >>> members = reference.fit_members(X, y, np.random.default_rng(0).choice(250, (10, 75)))
        >>> reference.predict(members, X_test[:3], "distance", domain=reference.bounding_box(X))
        array([0, 0, 1])
    """
    tie = SAME_SUM / len(members)
    return np.array([first_best(p, tie) for p in shares(members, Z, rule, metric, domain)])


def weight(member: Member, z: np.ndarray, metric: str, domain: Box | None) -> float:
    """D_b(z) of E7: the distance to the member's boundary or, if nearer, the domain's edge.

    Args:
        member: A fitted model.
        z: One row of d features.
        metric: ``"mahalanobis"``, ``"manhattan"`` or ``"euclidean"``, as far as the learner has it.
        domain: A box ``(low, high)``, or None for the whole space.

    Returns:
        The weight. It is 0 past an edge, and where there is neither boundary nor edge.

    Examples:
        >>> from jaxbag import datasets, reference
        >>> X, y, X_test, y_test = datasets.ripley()
        >>> model, box = reference.fit_lda(X, y, 2), reference.bounding_box(X)
        >>> print(f"{reference.weight(model, X_test[0], 'euclidean', box):.3f}")
        0.194
    """
    nearest = member.distance_to_boundary(z, metric)
    for j, (low, high) in enumerate(zip(*domain, strict=True) if domain is not None else []):
        if not member.whole.has_edge[j]:
            continue
        gap = min(z[j] - low, high - z[j])
        if gap <= 0:
            return 0.0
        unit = member.pooled.units(member.whole)[j] if metric == "mahalanobis" else 1
        if unit > 0:
            nearest = min(nearest, gap / unit)
    return nearest if np.isfinite(nearest) else 0.0


def _vote(members: Sequence[Member], z: np.ndarray) -> np.ndarray:
    """Algorithm 1."""
    votes = np.zeros(len(members[0].counts))
    for member in members:
        votes[member.classify(z)] += 1
    return votes / votes.sum()


def _average(members: Sequence[Member], z: np.ndarray) -> np.ndarray:
    """Algorithm 2. Scores are linear, so their mean is the score of the mean coefficients (E6)."""
    complete = [member for member in members if member.counts.all()]
    return _softmax(np.mean([member.scores(z) for member in complete], axis=0))


def _posterior(members: Sequence[Member], z: np.ndarray) -> np.ndarray:
    """Section 3.1."""
    return np.mean([_softmax(member.scores(z)) for member in members], axis=0)


def _distance(
    members: Sequence[Member], z: np.ndarray, metric: str, domain: Box | None
) -> np.ndarray:
    """Algorithm 3 (E8)."""
    sums = np.zeros(len(members[0].counts))
    for member in members:
        sums[member.classify(z)] += weight(member, z, metric, domain)
    return sums / sums.sum() if sums.any() else _vote(members, z)


def _won_by(probabilities: np.ndarray, chosen: int) -> np.ndarray:
    """The nearest ones, by least squares, in which no class is above the chosen one."""
    if probabilities.argmax() == chosen:
        return probabilities
    level = [chosen]
    for k in np.argsort(-probabilities):
        if k != chosen and probabilities[k] >= probabilities[level].mean():
            level.append(k)
    moved = probabilities.copy()
    moved[level] = probabilities[level].mean()
    moved[chosen] *= 1 + 1e-14
    return moved


def _softmax(scores: np.ndarray) -> np.ndarray:
    odds = np.exp(scores - scores.max())
    return odds / odds.sum()
