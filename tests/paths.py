"""Which of the paths that shape selects a kernel took, from the functions that tracing it calls."""

import functools
import sys
import traceback
from pathlib import Path

import jax

# Each path is known by a function that is called on that path alone, and perhaps one within it.
MARKS = {
    "table lines": ("moments", "_add_lines"),
    "table product": ("moments", "_add_tiles"),
    "table in tiles": ("moments", "_add_tiles", "_by_number"),
    "own rows": ("lda", "from_own_rows"),
    "shared Gram table": ("gram", "_products"),
    "shared Gram table in tiles": ("gram", "_products", "_by_number"),
    "own Gram matrix": ("correlation", "of"),
    "distinct rows": ("sample", "take_distinct"),
    "rows in tiles": ("spread", "_add_up", "_by_number"),
    "class sums row by row": ("spread", "class_sums", "segment_sum"),
    "sweeps": ("linalg", "_invert_by_sweeps"),
    "Cholesky": ("linalg", "_inverse_cholesky"),
    "eigenvalues": ("correlation", "by_eigenvalues"),
    "collinear table": ("directions", "explains"),
    "thin directions": ("directions", "find"),
    "loop over classes": ("classes", "choose", "step"),
    "loop over pairs": ("arithmetic", "between_classes", "scan"),
    "edges in passes": ("edge_distances", "_nearest_in_passes"),
    "edges in several passes": ("edge_distances", "_nearest_in_passes", "fori_loop"),
    "screened": ("screening", "screened"),
    "QDA's table": ("scatters", "of_moments"),
    "QDA in the span of the rows": ("scatters", "_in_span_of_rows"),
    "QDA's only rival": ("quadrics", "_only_rival"),
    "QDA's nearest rival": ("quadrics", "_nearest_rival"),
    "Newton": ("newton", "minimise"),
    "Newton from nearby": ("newton", "from_nearby"),
    "L-BFGS": ("lbfgs", "minimise"),
    "working set": ("working_set", "solve"),
    "logistic on own rows": ("spread", "in_two_passes"),
    "span of the rows": ("rotation", "basis", "one_at_a_time"),
    "principal axes": ("rotation", "basis", "eigen"),
    "running sums by class": ("splits", "_class_by_class"),
    "running sums by row": ("splits", "_row_by_row"),
    "shared order": ("sample", "reweighted"),
}


_NAMES = {mark[-1] for mark in MARKS.values()}
_TAKEN = {}
"""For each program that has been seen, its paths. JAX does not trace a program twice."""


class Paths:
    """The paths in the kernels that have been called since it was last cleared."""

    def __init__(self):
        self._taken = set()

    def watching(self, compiled):
        """``compiled``, with a note of the paths of each call."""

        def watched(function, static, *arguments, **options):
            def call(*inputs):
                program, taken = _traced(kernel, inputs)
                if program not in _TAKEN:
                    if not taken:
                        anew = functools.wraps(function)(lambda *inputs: function(*inputs))
                        _, taken = _traced(jax.jit(anew, static_argnames=static), inputs)
                    _TAKEN[program] = taken
                self._taken.update(_TAKEN[program])
                return kernel(*inputs)

            kernel = compiled(function, static, *arguments, **options)
            return call

        return watched

    def clear(self):
        self._taken.clear()

    def assert_took(self, *names):
        """A name that starts with "no " is of a path that must not have been taken."""
        for name in names:
            path = name.removeprefix("no ")
            assert path in MARKS
            assert (path in self._taken) == (path == name), f"{name}, but {sorted(self._taken)}"


def _traced(kernel, inputs):
    """The program, and the paths that were taken if it had to be traced."""
    stacks, before = set(), sys.gettrace()

    def note(frame, event, argument):
        if frame.f_code.co_name in _NAMES:
            stacks.add(tuple(_place(own.f_code) for own, _ in traceback.walk_stack(frame))[::-1])

    sys.settrace(note)
    try:
        program = kernel.trace(*inputs).jaxpr
    finally:
        sys.settrace(before)
    return program, {name for name in MARKS if any(_has(own, *MARKS[name]) for own in stacks)}


@functools.cache
def _place(code):
    return Path(code.co_filename).stem, code.co_name


def _has(stack, module, function, within=None):
    return (module, function) in stack and stack[-1][1] == (within or function)
