"""Proofs that no program solves a discrete problem.

A solution must be right on any few of the tests, and on few tests the columns of all programs are
soon enumerated. If the target is not among them, there is no solution.
"""

from collections.abc import Iterator
from itertools import count

import numpy as np

from bpnumba.guided_discrete.enumeration import enumerate_until
from bpnumba.guided_discrete.library import new_library
from bpnumba.kernels.interpret import pack
from bpnumba.problems import Problem

SET_SIZES = (1, 2, 3, 4, 6, 9, 16, 64, 512, 4096)  # in tests
FIRST_ROUND_WORK = 1 << 19  # for the sets of each size
CLOSURE_WORDS = 1 << 20  # of memory


class Refutation:
    """A search for tests of a `problem` that no program passes together; `seed` draws them."""

    def __init__(self, problem: Problem, seed: int) -> None:
        self.problem = problem
        self.random = np.random.default_rng(seed)
        self.work = 0  # done so far
        self.tests: np.ndarray | None = None  # the proof, once there is one
        self._steps = self._rounds()

    def advance(self) -> int:
        """Go on for a moment, and return the work that it took."""
        work = next(self._steps)
        self.work += work
        return work

    def _rounds(self) -> Iterator[int]:
        """Each round gives the same work, twice that of the last, to random sets of each size."""
        tests = self.problem.tests
        sizes = sorted({min(tests, size) for size in SET_SIZES})
        for doublings in count():
            for size in sizes:
                end = self.work + FIRST_ROUND_WORK * 2**doublings
                while self.work < end:
                    for work in self._close(np.sort(self.random.choice(tests, size, False))):
                        yield work
                        if self.work >= end:
                            break

    def _close(self, tests: np.ndarray) -> Iterator[int]:
        instructions = self.problem.instructions
        values = self.problem.values
        inputs = self.problem.inputs[:, tests]
        target = self.problem.target[tests]
        possible_columns = values ** len(tests)
        row_words = pack(target[None], values).size
        limit = len(inputs) + min(possible_columns + 1, CLOSURE_WORDS // row_words)
        library = new_library(instructions, inputs, limit)
        yield 200_000 + limit
        reached = yield from enumerate_until(target, library, instructions, limit)
        if not reached and library.fill.entries < limit:
            self.tests = tests
            yield 0
