"""One study for every test of folders, devices and clusters, so that they share its compilation.

As a script it runs so many repetitions into a folder, and writes a block after every call.
"""

import sys

import pandas as pd

from jaxbag import Bagging, Holdout, Study, datasets
from jaxbag.study.store import pending

BLOCK = 20


def study(repetitions=100, sizes=(30, 60), rules=("vote", "distance"), members=5, **options):
    methods = {rule: Bagging(None, members, rule=rule) for rule in rules}
    options = {"data": Holdout(*datasets.ripley()), "curves": True} | options
    return Study(methods=methods, grid={"max_samples": sizes}, repetitions=repetitions, **options)


def run(out=None, client=None, **settings):
    return study(**settings).run(out, client=client, progress=False, block_size=BLOCK)


def assert_same(result, expected):
    for table in "errors", "summary", "curves":
        ours, theirs = (getattr(one, table)() for one in (result, expected))
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)
    ours, theirs = (one.compare(*expected.methods[:2]) for one in (result, expected))
    pd.testing.assert_frame_equal(ours, theirs, check_exact=True)


if __name__ == "__main__":
    pending.Pending.is_due = lambda self: True
    run(sys.argv[1], repetitions=int(sys.argv[2]))
