"""Decision boundaries and distance weights, over data of one or two features."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from jaxbag.core.checks import check_integer
from jaxbag.estimators import validation
from jaxbag.estimators.bagging import Bagging
from jaxbag.estimators.base import margins
from jaxbag.plots import style

_POINTS = {1: 4000, 2: 360}
_MARGIN, _MOST_MEMBERS, _MOST_ROWS = 0.06, 50, 5000
_TIE = 1e-9


def boundaries(
    classifiers: Any, X: Any, y: Any, *, members: Bagging | None = None, ax: Axes | None = None
) -> Axes:
    """The rows, and where each classifier changes its choice.

    Args:
        classifiers: A fitted estimator, or a population for its Bayes classifier, or a dict of
            them by name.
        X: One or two features. At most 5,000 rows are drawn.
        y: Their labels.
        members: A fitted bag, the boundaries of whose first 50 members to draw too.
        ax: The axes to draw in. None makes a figure.

    Returns:
        The axes.

    Examples:
        >>> from jaxbag import Bagging, datasets, plots
        >>> X, y, X_test, y_test = datasets.ripley()
        >>> bag = Bagging(random_state=0).fit(X, y)
        >>> ax = plots.boundaries({"distance": bag}, X, y)
    """
    plane = _Plane(X, y)
    if not isinstance(classifiers, Mapping):
        classifiers = {type(classifiers).__name__.replace("Mixture", "Bayes"): classifiers}
    for name, classifier in classifiers.items():
        if not hasattr(classifier, "predict_proba"):
            raise ValueError(f"{name!r} must be a fitted estimator or a population.")
    ax = style.axes(ax, height=3 if plane.d == 1 else 5)
    entries = plane.draw_rows(ax)
    if members is not None:
        thin: Any = {"color": "0.65", "linewidth": 0.5, "linestyle": "-"}
        choices = _checked("members", members).estimators_choices(plane.queries)[
            members.estimators_used_
        ]
        for own in choices[:_MOST_MEMBERS]:
            for k in np.unique(own)[1:]:
                plane.draw_level(ax, (own == k) - 0.5, thin, zorder=0.5)
        entries.append((Line2D([], [], **thin), "members"))
    for number, (name, classifier) in enumerate(classifiers.items()):
        look: Any = style.line(number) | {"linewidth": 1.8}
        # A bag's probabilities are level wherever they were moved, and its shares are not.
        shares = getattr(classifier, "shares", classifier.predict_proba)(plane.queries)
        for k in range(1, shares.shape[1]):
            lead = margins(shares, np.full(len(shares), k)) - _TIE
            # The boundary with a later class is drawn as that one's.
            plane.draw_level(ax, np.ma.masked_where(shares.argmax(1) > k, lead), look, zorder=3)
        entries.append((Line2D([], [], **look), style.literal(name)))
    style.legend(ax, entries)
    return ax


def weights(
    bag: Bagging, X: Any, y: Any, *, member: int | None = None, ax: Axes | None = None
) -> Axes:
    """A map of the weight D_b(z) of modified bagging, over the rows.

    Args:
        bag: A fitted bag. Its ``metric`` and ``domain`` are used, whatever its rule.
        X: One or two features.
        y: Their labels.
        member: Whose weights to show. None is the mean of all that are in use.
        ax: The axes to draw in. None makes a figure.

    Returns:
        The axes.

    Examples:
        >>> from jaxbag import Bagging, datasets, plots
        >>> X, y, X_test, y_test = datasets.ripley()
        >>> ax = plots.weights(Bagging(random_state=0).fit(X, y), X, y, member=0)
    """
    plane, bag = _Plane(X, y, coarseness=2), _checked("bag", bag).with_rule("distance")
    chosen: Any = bag.estimators_used_
    if member is not None:
        chosen = [check_integer("member", member, 0, len(chosen) - 1)]
    values = bag.distance_weights(plane.queries)[chosen].mean(0)
    title = "mean weight" if member is None else f"weight of member {member}"
    ax = style.axes(ax, height=3 if plane.d == 1 else 5)
    entries = plane.draw_rows(ax)
    if plane.d == 1:
        above = ax.twinx()
        entries.append((above.plot(*plane.ticks, values, **style.line(0))[0], title))
        above.set_ylim(bottom=0)
    else:
        # Pale throughout, so that the rows stay visible on it.
        levels = np.asarray(MaxNLocator(14).tick_values(0, values.max() or 1))
        shades = {"cmap": "Blues", "vmax": 1.5 * levels[-1], "zorder": 0}
        image = ax.contourf(*plane.ticks, plane.shaped(values), levels, **shades)
        ax.figure.colorbar(image, ax=ax, label=title)
    style.legend(ax, entries, loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=4)
    return ax


def _checked(name: str, bag: Any) -> Bagging:
    if not isinstance(bag, Bagging):
        raise ValueError(f"{name} must be a fitted Bagging, not a {type(bag).__name__}.")
    return bag


class _Plane:
    """Labelled rows, and a fine grid over them."""

    def __init__(self, X: Any, y: Any, coarseness: int = 1) -> None:
        self._X = validation.features(X)
        self.d = self._X.shape[1]
        if self.d > 2:
            raise ValueError(f"X has {self.d} features, and a plot shows 1 or 2. Fit to two.")
        self._classes, self._y = validation.numbered_labels(
            validation.checked_labels(y, len(self._X))
        )
        low, high = self._X.min(0), self._X.max(0)
        margin = _MARGIN * np.where(high > low, high - low, 1)
        self.ticks = np.linspace(low - margin, high + margin, _POINTS[self.d] // coarseness).T
        points = np.column_stack([values.ravel() for values in np.meshgrid(*self.ticks)])
        names = getattr(X, "columns", None)
        self.queries = points if names is None else pd.DataFrame(points, columns=names)
        self._names = ["x₁", "x₂"] if names is None else list(map(style.literal, names))

    def shaped(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(len(self.ticks[0]), -1)

    def draw_rows(self, ax: Axes) -> list[tuple[Any, str]]:
        """In greys, which leaves the colours to the classifiers. Returns their legend."""
        entries = []
        for k, label in enumerate(self._classes):
            rows = self._X[self._y == k][:: -(-len(self._X) // _MOST_ROWS)]
            height = rows[:, 1] if self.d == 2 else np.full(len(rows), k)
            fill: Any = {"facecolors": ("white", "0.3", "0.75")[k % 3], "edgecolors": "0.3"}
            shape = style.marker(k)["marker"]
            dots = ax.scatter(
                rows[:, 0], height, 16, marker=shape, linewidths=0.6, zorder=2, **fill
            )
            entries.append((dots, f"class {style.literal(label)}"))
        ax.set(xlabel=self._names[0], xlim=self.ticks[0, [0, -1]])
        if self.d == 2:
            ax.set(ylabel=self._names[1], ylim=self.ticks[1, [0, -1]])
        else:
            ax.set(yticks=[], ylim=(-1, len(self._classes)))
        return entries

    def draw_level(self, ax: Axes, values: Any, look: dict[str, Any], zorder: float) -> None:
        """Where the values on the grid cross 0."""
        if self.d == 1:
            for i in np.flatnonzero(np.ma.filled((values[1:] > 0) != (values[:-1] > 0), False)):
                ax.axvline(self.ticks[0, i : i + 2].mean(), zorder=zorder, **look)
        elif np.ma.count(values) and values.min() < 0 < values.max():
            plural: Any = {f"{key}s": [value] for key, value in look.items()}
            ax.contour(*self.ticks, self.shaped(values), [0], zorder=zorder, **plural)
