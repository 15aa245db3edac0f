"""Everything that is timed. Run as a script with a row's number and seconds, it times jaxbag."""

import json
import sys
import warnings
from typing import Any, NamedTuple

from benchmarks.calls import Call
from benchmarks.cold import Command, FirstCall
from benchmarks.data import MEMBERS, ROWS, RULES, Table
from benchmarks.designs import Folds, Ripley, Twonorm
from benchmarks.methods import DEEP_TREE, LDA, LOGISTIC, QDA, STUMP, TREE, Learner, Method
from benchmarks.studies import Repetition


class Row(NamedTuple):
    workload: Any
    targets: tuple = ()
    """How many times as fast as each peer jaxbag means to be."""
    series: tuple | None = None
    """A panel of the plot, and the place on its axis."""


def _study(design, learner=LDA, *rules, curves=False, B=MEMBERS, **settings):
    return Repetition(Method(learner, B, **settings), design, rules, curves)


def _fit(table, learner=LDA, B=100, **settings):
    return Call(Method(learner, B, **settings), table)


def _classify(rows, table, learner=LDA, B=100, name="predict", **settings):
    return Call(Method(learner, B, **settings), table, name, rows)


_AUTOMATIC, _SHRUNK_QDA = Learner("LDA", {"shrinkage": "auto"}), Learner("QDA", {"shrinkage": 0.2})
_RIDGE, _LASSO = Learner("Logistic", {"ridge": 1}), Learner("Logistic", {"lasso": 1})
_LEARNERS = LDA, QDA, LOGISTIC, TREE
_TALL, _MANY, _MOST = Table(10_000, 20), Table(4300, 13, 9), Table(2900, 17, 20)
_SMALL, _WIDE, _CLINICAL = Table(200, 30), Table(60, 2000), Table(463, 9, 3)
_CHAPTER = _study(Ripley(), LDA, *RULES, max_samples=ROWS)._replace(specialists=True)

_TARGETS = [
    Row(_CHAPTER, (2000, 20, 2)),
    Row(_fit(_SMALL), (50,)),
    Row(_fit(Table(2000, 100)), (10,)),
    Row(_fit(Table(100_000, 50)), (15,)),
    Row(_fit(_WIDE), (15,)),
    *(
        Row(_study(Ripley(), learner, "vote"), (target,))
        for learner, target in ((QDA, 300), (LOGISTIC, 50), (STUMP, 50), (TREE, 10))
    ),
    Row(_classify(1, _SMALL), (20,)),
    Row(_classify(100_000, _SMALL), (10,)),
    *(Row(_study(Twonorm(100, 20, 2000), LDA, rule), (100,)) for rule in ("distance", "vote")),
    Row(FirstCall(), (0.1,)),
]

_SIZES = [
    *(
        Row(_fit(Table(n, 13), B=30), series=("Rows, at d = 13", n))
        for n in (20, 730, 31_000, 1_000_000)
    ),
    *(
        Row(_fit(Table(310, d), B=30), series=("Features, at n = 310", d))
        for d in (1, 23, 150, 195, 290, 2000)
    ),
    *(Row(_fit(Table(97, 7), B=B), series=("Members, at 97 × 7", B)) for B in (10, 330, 10_000)),
    *(
        Row(_study(Twonorm(n, 47, 500), LDA, "distance"), series=("A study's rows, at d = 47", n))
        for n in (23, 47, 66, 78, 94, 190)
    ),
]

_ESTIMATORS = [
    _fit(Table(1370, 47, 5), _AUTOMATIC),
    _fit(Table(23_000, 19, collinear=True)),
    _fit(Table(3700, 23, 3), oob_score=True, stratify=True),
    _fit(Table(870, 130), max_features=0.3),
    _fit(Table(17_000, 11), max_samples=0.1, bootstrap=False)._replace(weighted=True),
    _fit(Table(63, 2308, 4)),
    *(_fit(_TALL, learner) for learner in (QDA, LOGISTIC, _LASSO, TREE, DEEP_TREE)),
    *(_fit(_MOST, learner) for learner in _LEARNERS),
    _fit(Table(230, 61, 3), _SHRUNK_QDA),
    *(_fit(_WIDE, learner) for learner in (_RIDGE, _LASSO, TREE)),
    _fit(Table(3100, 290), _RIDGE),
    *(_classify(7000, _MOST, rule=rule) for rule in ("vote", "average", "posterior", "distance")),
    *(
        _classify(10_000, _TALL, learner, rule=rule)
        for learner, rules in (
            (QDA, ("vote", "distance")),
            (LOGISTIC, ("average", "distance")),
            (TREE, ("posterior", "distance")),
            (DEEP_TREE, ("vote", "distance")),
        )
        for rule in rules
    ),
    _classify(7000, _MANY, QDA),
    *(
        _classify(rows, table, name="predict_proba", rule=rule)
        for rows, table in ((1, _SMALL), (100_000, _SMALL), (7000, _MOST))
        for rule in ("vote", "distance")
    ),
    *(
        _classify(10_000, _TALL, learner, name="predict_proba")
        for learner in (QDA, TREE, DEEP_TREE)
    ),
    _classify(7000, Table(170, 3), QDA, name="predict_proba", rule="posterior"),
    _classify(1100, _WIDE, name="predict_proba"),
    _classify(3300, _CLINICAL, name="staged_predict"),
    *(_fit(_TALL, learner, None) for learner in _LEARNERS),
    *(_classify(10_000, _TALL, learner, None) for learner in _LEARNERS),
]

_FUNCTIONS = [
    call._replace(functional=True)
    for learner in _LEARNERS
    for call in (_fit(Table(1370, 11, 3), learner), _classify(3300, Table(1370, 11, 3), learner))
]

_STUDIES = [
    _study(Ripley(), LDA, *RULES, "posterior", max_samples=ROWS, curves=True),
    _study(Ripley(60), LDA, "distance", stratify=True),
    *(_study(Ripley(), learner, "distance") for learner in (QDA, TREE)),
    *(_study(Folds(_CLINICAL), learner, "distance") for learner in _LEARNERS),
    _study(Folds(Table(1130, 13, collinear=True)), LDA, "vote"),
    _study(Folds(Table(83, 5), 83), LDA, B=None),
    _study(Twonorm(53, 170, 500), _AUTOMATIC, "vote"),
    _study(Twonorm(61, 17, "exact"), LDA, "average"),
    _study(Twonorm(130, 7, 900), LOGISTIC, "posterior"),
]

_FLOAT32 = [
    _fit(Table(100_000, 50), precision="float32"),
    _study(Ripley(), LDA, *RULES, max_samples=ROWS, precision="float32"),
]

_COMMANDS = [Command("ripley"), Command("csv")]

_OTHERS = [*_ESTIMATORS, *_FUNCTIONS, *_STUDIES, *_FLOAT32, *_COMMANDS]
WORKLOADS = [*_TARGETS, *_SIZES, *map(Row, _OTHERS)]

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(WORKLOADS[int(sys.argv[1])].workload.ours(float(sys.argv[2]))))
