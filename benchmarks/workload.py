"""The chapter's study, as every contestant runs it."""

import os

from jaxbag import datasets

MEMBERS, ROWS = 50, 75
RULES = ("vote", "average", "distance")
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
X, y, X_test, y_test = datasets.ripley()
