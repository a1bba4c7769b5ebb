"""BPGPX on Boolean and categorical problems: set-up, and the turns of local search and beams.

Both see a window of the tests. Where that is not all of them, the tests that a solution fails move
into the window.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import count

import numpy as np

from bpnumba.budget import Budget
from bpnumba.guided_discrete.backpropagation import fitting, new_path
from bpnumba.guided_discrete.beam import SLOT_WORDS, BeamShape, beam_search
from bpnumba.guided_discrete.decision_lists import NOT_FOUND
from bpnumba.guided_discrete.decomposition import decompose
from bpnumba.guided_discrete.enumeration import enumerate_programs, enumerate_until
from bpnumba.guided_discrete.library import add_program, new_library, program_of, recompute
from bpnumba.guided_discrete.local_search import MAX_SIZE, climb_on, new_climb
from bpnumba.guided_discrete.tuning import Tuning
from bpnumba.kernels.interpret import one_hot, outputs, pack
from bpnumba.kernels.rng import seeded
from bpnumba.problems import Problem
from bpnumba.programs import Program
from bpnumba.progress import Candidate, Progress, recommended
from bpnumba.settings import GuidedSettings

TUNING = Tuning()
WINDOW_BITS = 8192  # tests times values
WINDOW_TURNOVER = 8  # at most one test in this many is replaced at once
SAMPLE = 1 << 14  # the tests that decomposition sees, and that are checked at once
# Limits on memory.
ENUMERATED_WORDS = 1 << 20
BEAM_WORDS = 1 << 22
MAX_BEAM_EFFORT = 1 << 40
TREE_ENTRIES = 8 * MAX_SIZE
MERGER_ENTRIES = 100  # for each variable


def search(
    problem: Problem, settings: GuidedSettings, budget: Budget, seed: int, tuning: Tuning = TUNING
) -> Iterator[Progress]:
    """Solve a discrete `problem` and shrink the solution, until the `budget` is spent.

    The `seed` and the `tuning` decide the run; of the `settings`, only the budget matters. It ends
    early if no solution can be smaller.
    """
    run = _Run(problem, budget, seed, tuning)
    for generation in count(1):
        run.advance()
        moves = int(run.state.moves)
        yield Progress([run.best], run.best, generation, moves, int(run.state.nodes) / moves)
        if budget.spent or (run.best.error == 0 and run.best.size <= run.least_size):
            return


class _Run:
    """`best` is the best program so far, with the share of tests that it fails."""

    def __init__(self, problem: Problem, budget: Budget, seed: int, tuning: Tuning) -> None:
        self.problem = problem
        self.budget = budget
        self.tuning = tuning
        self.random = np.random.default_rng(seed)
        self.rng = seeded(seed)
        self.best = Candidate(None, 0, math.inf, math.inf)
        self.reviewed: tuple[int, int] | None = None  # the errors and size of that tree
        self.beams = self._beams()
        self.beam_credit = 0.0  # work

        sample = self.random.choice(problem.tests, min(problem.tests, SAMPLE), replace=False)
        self.window = sample[: WINDOW_BITS // problem.values]
        self.climb = new_climb(self._spec())
        self.state = self.climb.state
        self._build_library(sample)
        self.path = new_path(self.library, problem.instructions, self.climb.spec.shape[1])
        self.least_size = self._start_from_library()

    def advance(self) -> None:
        """Search for one slice of the budget."""
        budget = self.budget
        self._adopt(budget.news())
        work = climb_on(self.library, self.path, self.climb, self.tuning, budget.slice, self.rng)
        budget.spend(work)
        if self._sees_all_tests():
            # The larger the tree, the less likely is a single list to rival it.
            promise = min(1, (self.tuning.beam_full_size / self._beam_nodes()) ** 2)
            share = self.tuning.beam_share * promise
            self.beam_credit += work * share / (1 - share)
        while self.beam_credit > 0 and not budget.spent:
            work = next(self.beams)
            budget.spend(work)
            self.beam_credit -= work
        standing = (self.state.best_errors, self.library.sizes[self.state.best])
        if standing != self.reviewed:
            self.reviewed = standing
            self._review()

    def _adopt(self, news: list[Candidate]) -> None:
        """Go on from another worker's solution, if it is smaller than any here."""
        best = recommended([self.best, *news])
        if best is not self.best and best.error == 0:
            self.best = best
            variables = range(len(self.problem.inputs))
            self._go_on_from(add_program(self.library, best.program, variables))

    def _go_on_from(self, solution: int) -> None:
        state = self.state
        state.root = solution
        state.least_solution = MAX_SIZE
        if state.best_errors or self.library.sizes[solution] < self.library.sizes[state.best]:
            state.best = solution
            state.best_errors = 0

    def _sees_all_tests(self) -> bool:
        return len(self.window) == self.problem.tests

    def _spec(self) -> np.ndarray:
        """On each test of the window, all values but the target's are forbidden."""
        right = one_hot(self.problem.target[self.window], self.problem.values)
        return right ^ np.bitwise_or.reduce(right)

    def _build_library(self, sample: np.ndarray) -> None:
        instructions = self.problem.instructions
        inputs = self.problem.inputs
        limit = len(inputs) + min(self.tuning.enumerated, ENUMERATED_WORDS // self.climb.spec.size)
        room = limit + TREE_ENTRIES + MERGER_ENTRIES * len(inputs)
        self.library = new_library(instructions, inputs[:, self.window], room)
        if self._sees_all_tests():  # then the first program that fits is a least solution
            target = self.problem.target[self.window]
            self._set_up(enumerate_until(target, self.library, instructions, limit))
        else:
            self._set_up(enumerate_programs(self.library, instructions, limit))
        self.state.enumerated = self.library.fill.entries
        if self.tuning.decompose:
            target = self.problem.target[sample]
            self._set_up(decompose(self.library, instructions, inputs[:, sample], target))
        self.state.permanent = self.library.fill.entries

    def _set_up(self, job: Iterable[int]) -> None:
        """Do a part of the set-up, as far as its share of the budget goes."""
        end = self.budget.used + self.tuning.setup_share
        for work in job:
            self.budget.spend(work)
            if self.budget.used > end:
                return

    def _start_from_library(self) -> int:
        """Start from the first entry that fits, if any. Returns a size that no solution beats."""
        entries = int(self.state.permanent)
        self.path.candidates[:entries] = np.arange(entries)
        witness = self.state.enumerated - 1
        if fitting(self.library, self.path, entries, self.climb.spec):
            first = self.path.survivors[0]
            witness = min(first, witness)
            if self.library.sizes[first] < MAX_SIZE:
                self.state.root = first
        return int(self.library.sizes[witness])

    def _beam_nodes(self) -> int:
        if self.state.best_errors:
            return self.tuning.beam_nodes
        return min(int(self.library.sizes[self.state.best]), self.tuning.beam_nodes)

    def _beams(self) -> Iterator[int]:
        """Beams of doubling effort, which is width times reach; yield their work."""
        state = self.state
        spec = self.climb.spec
        effort = self.tuning.first_beam_effort
        while True:
            nodes = self._beam_nodes()
            reach = min(int(state.enumerated), self.tuning.beam_reach * math.isqrt(effort))
            width = min(1 + effort // reach, BEAM_WORDS // (nodes * (spec.size + SLOT_WORDS)))
            shape = BeamShape(nodes, width, reach)
            work = self.budget.slice
            root = yield from beam_search(self.library, self.path, spec, shape, work, self.rng)
            if root != NOT_FOUND:
                self._go_on_from(root)
            effort = min(2 * effort, MAX_BEAM_EFFORT)

    def _review(self) -> None:
        """Consider the local search's best tree for `best`."""
        program = program_of(self.library, self.state.best, self.problem.instructions)
        error = int(self.state.best_errors) / len(self.window)
        if error == 0 and not self._sees_all_tests():
            failed = self._failed_tests(program)
            error = 1.0 if failed is None else len(failed) / self.problem.tests
            if failed is not None and len(failed):
                self._shift_window(failed)
        if (error, len(program)) < (self.best.error, self.best.size):
            self.best = Candidate(program, len(program), error, cost=error)

    def _failed_tests(self, program: Program) -> np.ndarray | None:
        """Those of all the tests that a program fails, or None if time runs out."""
        problem = self.problem
        failed = []
        for start in range(0, problem.tests, SAMPLE):
            if self.budget.clock.expired:
                return None
            part = slice(start, start + SAMPLE)
            wrong = outputs(program, problem.inputs[:, part]) != problem.target[part]
            failed.append(start + np.flatnonzero(wrong))
        self.budget.spend(problem.tests * (len(problem.inputs) + len(program) // 100))
        return np.concatenate(failed)

    def _shift_window(self, failed: np.ndarray) -> None:
        """Put some of the best tree's failures in place of the oldest tests, and repair it."""
        library = self.library
        inputs = self.problem.inputs
        new = min(len(failed), len(self.window) // WINDOW_TURNOVER)
        self.window = np.concatenate([self.random.choice(failed, new, False), self.window[:-new]])
        library.columns[:, : len(inputs)] = pack(inputs[:, self.window], self.problem.values).T
        recompute(library, len(inputs), np.ones(library.fill.entries, np.uint32))
        self.budget.spend(5 * int(library.fill.entries) * len(library.columns))
        self.climb.spec[:] = self._spec()
        # Only the old tests, which the tree passes, start as active.
        is_new = np.arange(len(self.window)) < new
        self.climb.active[:] = one_hot(is_new, 2)[0]
        self.state.root = self.state.best
        self.state.best_errors = new
        self.state.least_solution = MAX_SIZE
        self.state.age_at_progress = self.state.age
        self.reviewed = None
