"""jaxbag, through ``Study.run``."""

import jax

from benchmarks.workload import MEMBERS, ROWS, RULES, X, X_test, y, y_test
from jaxbag import Bagging, Holdout, Study

DEVICE = f"JAX {jax.__version__} on {jax.devices()[0].device_kind}"


def run(repetitions, rules=RULES, learner=None, m=ROWS, curves=False, out=None):
    methods = {rule: Bagging(learner, MEMBERS, m, rule=rule) for rule in rules}
    study = Study(Holdout(X, y, X_test, y_test), methods, repetitions=repetitions, curves=curves)
    return study.run(out, progress=False)
