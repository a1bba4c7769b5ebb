"""BPGPX on Boolean and categorical problems: set-up, and the turns of the climb and the beam.

Both see a window of the tests. Where that is not all of them, the tests that a solution fails move
into the window.
"""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from bpnumba.budget import Budget
from bpnumba.guided_discrete.beam import beam_search
from bpnumba.guided_discrete.decision_lists import fitting, new_learner
from bpnumba.guided_discrete.decomposition import decompose
from bpnumba.guided_discrete.library import enumerate_archive, new_pool, program_of, recompute
from bpnumba.guided_discrete.local_search import MAX_SIZE, STATE, Climb, Parts, climb_on
from bpnumba.kernels.interpret import one_hot, outputs, pack
from bpnumba.kernels.rng import seeded
from bpnumba.problems import Problem
from bpnumba.programs import Program
from bpnumba.progress import Candidate, Progress
from bpnumba.settings import GuidedSettings

PARTS = Parts()
WINDOW_BITS = 8192  # tests times values
SAMPLE = 1 << 14  # the tests that decomposition sees, and that are checked at once
ARCHIVE_WORDS, BEAM_WORDS = 1 << 20, 1 << 22
BEAM_ROOM = 150  # the most nodes of a program that a beam looks for


class Search:
    """One run. `best` is the best program so far, and `error` the share of tests that it fails."""

    def __init__(self, problem: Problem, budget: Budget, seed: int) -> None:
        self.problem, self.budget = problem, budget
        self.random, self.rng = np.random.default_rng(seed), seeded(seed)
        self.best, self.error = problem.program(np.zeros(1)), math.inf
        instructions, inputs, tests = problem.instructions, problem.inputs, len(problem.target)
        self.values = len(np.asarray(instructions[0].table))
        sample = self.random.choice(tests, min(tests, SAMPLE), replace=False)
        self.window = sample[: WINDOW_BITS // self.values]
        wrong = self._forbidden()
        entries = len(inputs) + min(PARTS.archive, ARCHIVE_WORDS // wrong.size)
        spare = 8 * MAX_SIZE + 100 * len(inputs)  # for trees, and for the decomposition
        self.pool = pool = new_pool(instructions, inputs[:, self.window], entries + spare)
        self.learner = learner = new_learner(pool, instructions, wrong.shape[1])
        self.climb = Climb(wrong, 0 * wrong[0], 0 * wrong[0], np.zeros(1, STATE))
        self.state = state = self.climb.state.view(np.recarray)[0]

        self._prepare(enumerate_archive(pool, instructions, entries))
        state.archive = pool.used[0]
        if PARTS.decompose:
            self._prepare(decompose(pool, instructions, inputs[:, sample], problem.target[sample]))
        state.fixed, state.best_errors, state.record = pool.used[0], tests + 1, MAX_SIZE
        learner.candidates[: state.fixed] = np.arange(state.fixed)
        found = fitting(pool, learner, int(state.fixed), wrong)
        if found and pool.sizes[learner.survivors[0]] < MAX_SIZE:
            state.root = learner.survivors[0]
        # No solution is smaller than the archive's first, or else than its last entry.
        self.least = pool.sizes[min(learner.survivors[0] if found else entries, state.archive - 1)]

    def run(self) -> Iterator[bool]:
        """Search in short slices, and say after each whether `best` has changed."""
        budget, state, checked, credit, beams = self.budget, self.state, None, 0.0, self._beams()
        while True:
            work = climb_on(self.pool, self.learner, self.climb, PARTS, self.rng, budget.slice)
            budget.spend(work)
            if len(self.window) == len(self.problem.target):
                # The larger the tree, the less likely is a single list to rival it.
                share = PARTS.beam * min(1, (40 / self._room()) ** 2)
                credit += work * share / (1 - share)
            while credit > 0 and not budget.spent:
                budget.spend(work := next(beams))
                credit -= work
            before, standing = self.best, (state.best_errors, self.pool.sizes[state.best])
            if standing != checked:
                checked = standing if self._review() else None
            yield self.best is not before
            if budget.spent or (not self.error and len(self.best) <= self.least):
                return

    def _forbidden(self) -> np.ndarray:
        right = one_hot(self.problem.target[self.window], self.values)
        return right ^ np.bitwise_or.reduce(right)

    def _prepare(self, job: Iterable[int]) -> None:
        """Do a part of the set-up, as far as a fifth of the budget goes."""
        end = self.budget.used + 0.2
        for work in job:
            self.budget.spend(work)
            if self.budget.used > end:
                return

    def _room(self) -> int:
        size = BEAM_ROOM if self.state.best_errors else self.pool.sizes[self.state.best]
        return int(min(size, BEAM_ROOM))

    def _beams(self) -> Iterator[int]:
        """Beams of doubling effort, which is width times reach; yield their work."""
        state, sizes, wrong, effort = self.state, self.pool.sizes, self.climb.wrong, 1 << 16
        while True:
            room, reach = self._room(), int(min(state.archive, 3 * math.isqrt(effort)))
            width = min(1 + effort // reach, BEAM_WORDS // (room * (wrong.size + 7)))
            limits, effort = (room, width, reach, self.budget.slice), min(2 * effort, 1 << 40)
            root = yield from beam_search(self.pool, self.learner, wrong, limits, self.rng)
            if root >= 0:
                state.root, state.record = root, MAX_SIZE
                if state.best_errors or sizes[root] < sizes[state.best]:
                    state.best, state.best_errors = root, 0

    def _review(self) -> bool:
        """Consider the climb's best tree for `best`. Return whether the window has stayed."""
        program = program_of(self.pool, self.state.best, self.problem.instructions)
        error, failed = self.state.best_errors / len(self.window), self.window[:0]
        if not error and len(self.window) < len(self.problem.target):
            error, failed = self._check(program)
        if (error, len(program)) < (self.error, len(self.best)):
            self.best, self.error = program, error
        if len(failed):
            self._shift(self.random.choice(failed, min(len(failed), len(self.window) // 8), False))
        return not len(failed)

    def _check(self, program: Program) -> tuple[float, np.ndarray]:
        """The share of all tests that a program fails, and those tests; 1 if time runs out."""
        inputs, target, failed = self.problem.inputs, self.problem.target, []
        for start in range(0, len(target), SAMPLE):
            if self.budget.clock.expired:
                return 1.0, self.window[:0]
            part = slice(start, start + SAMPLE)
            failed.append(start + np.flatnonzero(outputs(program, inputs[:, part]) != target[part]))
        self.budget.spend(len(target) * (len(inputs) + len(program) // 100))
        return sum(map(len, failed)) / len(target), np.concatenate(failed)

    def _shift(self, failed: np.ndarray) -> None:
        """Put the best tree's failures in place of the window's oldest tests, and repair it."""
        pool, state, inputs = self.pool, self.state, self.problem.inputs
        self.window = np.concatenate([failed, self.window[: -len(failed)]])
        pool.columns[:, : len(inputs)] = pack(inputs[:, self.window], self.values).T
        recompute(pool, len(inputs), np.ones(pool.used[0], np.uint32))
        self.climb.wrong[:] = self._forbidden()
        self.climb.active[:] = one_hot(np.arange(len(self.window)) < len(failed), 1)[0]
        state.root, state.best_errors = state.best, len(failed)
        state.record, state.progress = MAX_SIZE, state.age
        self.budget.spend(5 * int(pool.used[0]) * len(pool.columns))


def search(
    problem: Problem, settings: GuidedSettings, budget: Budget, seed: int
) -> Iterator[Progress]:
    run = Search(problem, budget, seed)
    for generation, _ in enumerate(run.run(), 1):
        best = Candidate(run.best, len(run.best), run.error, run.error)
        moves = int(run.state.moves)
        yield Progress([best], best, generation, moves, int(run.state.nodes) / max(moves, 1))
