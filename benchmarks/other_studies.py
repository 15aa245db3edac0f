"""The study on Ripley's data with m = 250, for each of the other learners, beside scikit-learn.

Run as a script with a learner's number, a rule or "sklearn", and seconds, it times that one.
"""

import json
import statistics
import sys
from functools import partial

from benchmarks import learners
from benchmarks.measure import measure
from benchmarks.processes import python, timed
from benchmarks.workload import CORES, MEMBERS

ROWS = 250
TARGETS = [(learners.QDA, 300), (learners.LOGISTIC, 50), (learners.STUMP, 50), (learners.TREE, 10)]
_MOST_DISAGREEMENT = 0.01
"""scikit-learn's rule is the mean posterior, so its error differs a little from the vote's."""


def figures(learner, who, seconds):
    if who != "sklearn":
        from benchmarks.peer_jaxbag import run

        return measure(partial(run, rules=[who], learner=learner.ours(), m=ROWS), seconds)
    from benchmarks.peer_sklearn import run

    runs = {name: partial(run, learner=peer, m=ROWS) for name, peer in learner.theirs().items()}
    fastest = min(runs, key=lambda name: min(timed(runs[name], 4 * CORES)[0] for _ in range(2)))
    return measure(runs[fastest], seconds) | {"name": fastest}


def report(seconds):
    print(
        f"m = {ROWS}, B = {MEMBERS}, {CORES} cores. Medians of 3 warm rounds, in µs a repetition."
    )
    names = "sklearn", "vote", "ratio", "target", "distance", "ratio", "first, s"
    print(f"{'':20}" + "".join(f"{name:>10}" for name in names))
    for number, (learner, target) in enumerate(TARGETS):
        results = [
            json.loads(python("benchmarks.other_studies", str(number), who, str(seconds))[0])
            for who in ("sklearn", "vote", "distance")
        ]
        peer, vote, distance = (1e6 * statistics.median(one["seconds"]) for one in results)
        print(
            f"{learner!s:20}{peer:10,.0f}{vote:10,.0f}{peer / vote:10.1f}{target:10}"
            f"{distance:10,.0f}{peer / distance:10.1f}{results[2]['first_call']:10.1f}"
            f"  against {results[0]['name']}",
            flush=True,
        )
        theirs, ours = (one["errors"][0][0] for one in results[:2])
        if abs(ours - theirs) > _MOST_DISAGREEMENT:
            yield f"{learner}: error {ours:.4f} against {theirs:.4f}"


if __name__ == "__main__":
    number, who, seconds = sys.argv[1:]
    print(json.dumps(figures(TARGETS[int(number)][0], who, float(seconds))))
