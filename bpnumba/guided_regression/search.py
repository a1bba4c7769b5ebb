"""BPGPX for regression: the loop that offers formulas, keeps the best and recommends one."""

from collections.abc import Iterator, Sequence

import numpy as np

from bpnumba.budget import Budget
from bpnumba.guided_regression.constants import (
    Rows,
    compile_tuning,
    differentiate,
    jacobian,
    parameters,
)
from bpnumba.guided_regression.enumeration import enumerate_pool
from bpnumba.guided_regression.model_selection import Judge
from bpnumba.guided_regression.population import Entry, Population
from bpnumba.guided_regression.schedule import Schedule
from bpnumba.guided_regression.simplifying import rounded
from bpnumba.guided_regression.terms import Supply
from bpnumba.guided_regression.writing import Writer
from bpnumba.instructions import arithmetic
from bpnumba.kernels import second_core
from bpnumba.problems import Problem
from bpnumba.programs import Program
from bpnumba.progress import Candidate, Front, Progress
from bpnumba.settings import GuidedSettings

INSTRUCTIONS = arithmetic(
    "+ - * % sin cos log exp neg sqrt square pow abs min max tanh arcsin arctan"
)
ROWS = 1000  # in a second; a longer run can afford more, and needs them for its finer models
MAX_ROWS = 4000
RESERVE = 0.005  # seconds; a move is not stopped in the middle of a sweep
REPORT = 60_000_000  # work between two reports
# After an exact fit, the work to spend on a shorter one, times the square of its size.
PATIENCE = 1_000_000
# Few rows have many exact fits that are wrong between them, so the search looks on for longer.
FEW_ROWS = 100
FEW_ROWS_PATIENCE = 8_000_000


def search(
    problem: Problem, settings: GuidedSettings, budget: Budget, seed: int
) -> Iterator[Progress]:
    """Search for a formula for a `problem`, under the noise that the `settings` name.

    It yields at once, and then many times a second until the `budget` ends. The `seed` decides the
    moves. A candidate's cost is its description length, and its error is a typical row's.
    """
    with second_core.offered(_compile_ahead):
        with np.errstate(all="ignore"):
            run = Run(problem, settings.noise, budget, seed)
        while not run.finished:
            yield run.advance()


def _compile_ahead() -> None:
    """Call the kernels that a search needs last, on a table of one cell."""
    program = Program.parse("x0", 1)
    rows = Rows(np.ones((1, 1)), np.ones(1), np.ones(1))
    compile_tuning()
    enumerate_pool([program], rows.inputs, [], 1)
    jacobian(differentiate(program, rows), parameters(program))


def explore(problem: Problem, settings: GuidedSettings, seed: int) -> Iterator[list[Program]]:
    """The programs on each front that `search` yields for a `problem`, `settings` and `seed`."""
    for progress in search(problem, settings, Budget(settings.time, settings.effort), seed):
        yield [candidate.program for candidate in progress.front]


def choose(programs: Sequence[Program], problem: Problem, noise: str = "auto") -> Program:
    """The one of some `programs` that describes a `problem` most briefly, under this `noise`."""
    return min(programs, key=Judge(problem, noise, MAX_ROWS).cost)


def judge_for(problem: Problem, noise: str, budget: Budget) -> Judge:
    """The judge of a search on a `problem` with this `noise` and `budget`, and so of its costs."""
    return Judge(problem, noise, min(MAX_ROWS, round(ROWS * max(1, budget.seconds) ** 0.5)))


class Run:
    """The state of a search on a `problem`, with a kind of `noise`, a `budget` and a `seed`."""

    def __init__(self, problem: Problem, noise: str, budget: Budget, seed: int) -> None:
        budget.keep(RESERVE)
        self.budget = budget
        self.judge = judge_for(problem, noise, budget)
        writer = Writer(problem.instructions)
        self.population = Population(self.judge, writer, budget)
        rows = self.judge.rows(self.judge.measurements.first_weights)
        self.supply = Supply(rows, writer, budget, np.random.default_rng(seed))
        self.moves = 0
        self.finished = False
        self._due = 0
        self._steps = self._offers()
        self._candidates: dict[Entry, Candidate] = {}

    @np.errstate(all="ignore")  # most formulas overflow somewhere
    def advance(self) -> Progress:
        """Search until the next report is due."""
        for _ in self._steps:
            if self.budget.work >= self._due or self.budget.spent:
                self.finished = self.budget.spent
                break
        else:
            self.finished = True
        self._due = self.budget.work + REPORT
        return self._progress()

    def _progress(self) -> Progress:
        population = self.population
        known = self._candidates
        entries = population.best.by_size.values()
        self._candidates = {each: known.get(each) or self._candidate(each) for each in entries}
        best = self._candidates[population.leader]
        # A smaller formula that errs less lost by its constants or its poles.
        others = (
            c for c in self._candidates.values() if c.size > best.size or c.error > best.error
        )
        front = list(Front([best, *others]))
        offers = max(population.offers, 1)
        return Progress(front, best, self.moves, offers, max(population.nodes, 1) / offers)

    def _candidate(self, entry: Entry) -> Candidate:
        program = entry.program
        if not entry.exact:
            program = rounded(program, self.judge.rows(entry.noise.weights))
        return Candidate(program, entry.size, entry.noise.typical_error, entry.error)

    def _offers(self) -> Iterator[None]:
        """The whole search, pausing after each formula."""
        population = self.population
        leader = population.leader
        found = 0
        patience = FEW_ROWS_PATIENCE if self.judge.count < FEW_ROWS else PATIENCE
        if leader.exact or not len(self.supply.varying):
            return
        for formulas, fresh in Schedule(population, self.supply):
            self.moves += 1
            for formula in formulas:
                population.offer(formula, fresh)
                yield
            for candidate in self.budget.news():
                population.adopt(candidate)
            if population.leader is not leader:
                leader = population.leader
                found = self.budget.work
            complete = self.judge.measurements.is_complete(leader.noise)
            if complete and self.budget.work > found + patience * leader.size**2:
                return
            yield
