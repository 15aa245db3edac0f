"""Which of the paths that shape selects a kernel took, read from where its operations were made."""

import functools
from pathlib import Path

import jax.extend

# Each path is known by a function that makes operations on that path alone.
MARKS = {
    "table lines": ("moments", "_add_lines"),
    "table product": ("moments", "_add_tiles"),
    "table in tiles": ("moments", "_add_tiles", "add"),
    "own rows": ("lda", "from_own_rows"),
    "shared Gram table": ("gram", "_products"),
    "shared Gram table in tiles": ("gram", "_products", "add"),
    "own Gram matrix": ("correlation", "of"),
    "distinct rows": ("sample", "take_distinct"),
    "rows in tiles": ("residuals", "_add_up", "add"),
    "class sums row by row": ("residuals", "class_sums", "segment_sum"),
    "sweeps": ("linalg", "_invert_by_sweeps"),
    "Cholesky": ("linalg", "_inverse_cholesky"),
    "eigenvalues": ("correlation", "by_eigenvalues"),
    "collinear table": ("directions", "explains"),
    "thin directions": ("directions", "find"),
    "loop over classes": ("classes", "choose", "step"),
    "loop over pairs": ("linear", "between_classes", "map"),
    "edges in passes": ("gaps", "_nearest_in_passes"),
    "edges in several passes": ("gaps", "_nearest_in_passes", "fori_loop"),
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
    "span of the rows": ("rotation", "basis", "_lapack"),
    "principal axes": ("rotation", "basis", "eigen"),
    "running sums by class": ("splits", "_class_by_class"),
    "running sums by row": ("splits", "_row_by_row"),
    "shared order": ("sample", "reweighted"),
}


class Paths:
    """The paths in the kernels that have been called since it was last cleared."""

    def __init__(self):
        self._programs = {}

    def watching(self, compiled):
        """``dispatch.compiled``, with a note of each call. A cached kernel is not traced again."""

        def watched(*arguments, **options):
            def call(*inputs):
                program = kernel.trace(*inputs).jaxpr
                self._programs[id(program)] = program
                return kernel(*inputs)

            kernel = compiled(*arguments, **options)
            return call

        return watched

    def clear(self):
        self._programs.clear()

    def assert_took(self, *names):
        """A name that starts with "no " is of a path that must not have been taken."""
        stacks = {stack for one in self._programs.values() for stack in _stacks(one.jaxpr)}
        taken = {name for name, mark in MARKS.items() if any(_has(own, *mark) for own in stacks)}
        for name in names:
            path = name.removeprefix("no ")
            assert path in MARKS
            assert (path in taken) == (path == name), f"{name}, but took {sorted(taken)}"


def _stacks(jaxpr):
    """For each operation, the functions that were running when it was made, outermost first."""
    for equation in jaxpr.eqns:
        if traceback := equation.source_info.traceback:
            yield tuple(map(_place, traceback.raw_frames()[0][::-1]))
        for inner in jax.extend.core.jaxprs_in_params(equation.params):
            yield from _stacks(inner)


@functools.cache
def _place(code):
    return Path(code.co_filename).stem, code.co_name


def _has(stack, module, function, within=None):
    if (module, function) not in stack:
        return False
    return within is None or within in [
        name for _, name in stack[stack.index((module, function)) :]
    ]
