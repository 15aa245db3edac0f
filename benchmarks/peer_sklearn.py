"""scikit-learn. It has one rule, the mean posterior.

Run as a script, it is the plain program for the chapter's 3 × 50 repetitions.
"""

from functools import partial

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import BaggingClassifier

from benchmarks.pool import spread
from benchmarks.workload import MEMBERS, ROWS, X, X_test, y, y_test


def some(seed, count, m=ROWS, learner=None):
    """At two features, LDA's default solver is also the fastest."""
    learner, state = learner or LinearDiscriminantAnalysis(), np.random.RandomState(seed)
    bag = BaggingClassifier(learner, MEMBERS, max_samples=m, random_state=state)
    return [[1 - bag.fit(X, y).score(X_test, y_test)] for _ in range(count)]


def run(repetitions, **settings):
    return spread(partial(some, **settings), repetitions)


if __name__ == "__main__":
    for m in 75, 100, 200:
        print(m, np.mean(some(0, 50, m)))
