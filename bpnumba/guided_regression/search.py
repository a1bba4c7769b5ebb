"""BPGPX for regression: the loop that proposes formulas, keeps the best and recommends one."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from bpnumba.budget import Budget
from bpnumba.guided_regression.formulas import Formula, Writer, read
from bpnumba.guided_regression.front import Entry, Front
from bpnumba.guided_regression.generalisation import Judge
from bpnumba.guided_regression.planting import plant
from bpnumba.guided_regression.remodelling import opening, remodel, straight_lines
from bpnumba.guided_regression.term_pool import Supply
from bpnumba.instructions import arithmetic
from bpnumba.problems import Problem
from bpnumba.programs import Program
from bpnumba.progress import Candidate, Progress
from bpnumba.settings import GuidedSettings

INSTRUCTIONS = arithmetic("+ - * % sin cos log exp neg sqrt square pow")
OPENINGS = ("*", "* % square", "+ - * %", "+ - * % sin cos log exp sqrt square")  # the first pools
MAX_ROWS = 4000
MAX_SIZE = 70  # nodes, unless a straight line needs more
NOISY = 0.02  # an error that the search for exact fits seldom starts from
REPORT = 60_000_000  # work between two reports of the front
EPOCH = 500_000_000  # work between two restarts


def explore(problem: Problem, settings: GuidedSettings, seed: int) -> Iterator[list[Program]]:
    """The front so far, by size: at once, and then many times a second until the budget ends."""
    run = Run(problem, Budget(settings.time, settings.effort), seed)
    while not run.finished:
        yield run.advance()


@np.errstate(all="ignore")
def choose(programs: Sequence[Program], problem: Problem) -> Program:
    """The program to recommend: the best trade between size and the error expected on new rows."""
    return programs[Judge(problem, MAX_ROWS, np.random.default_rng(0)).recommend(programs)]


def search(
    problem: Problem, settings: GuidedSettings, budget: Budget, seed: int
) -> Iterator[Progress]:
    run = Run(problem, budget, seed)
    front = run.front
    while not run.finished:
        run.advance()
        entries = front.entries()
        leader = front.leader()
        found = [Candidate(front.shown(e), len(e.program), e.error, e.error) for e in entries]
        best = found[entries.index(leader)]
        yield Progress(found, best, run.moves, front.offers, front.nodes / front.offers)


class Run:
    @np.errstate(all="ignore")
    def __init__(self, problem: Problem, budget: Budget, seed: int) -> None:
        self.budget, self.rng = budget, np.random.default_rng(seed)
        self.budget.keep(0.005)  # a move is not stopped in the middle of a sweep
        # A longer run can afford more rows, and needs them to tell its finer models apart.
        rows = min(MAX_ROWS, round(1000 * max(1, self.budget.seconds) ** 0.5))
        judge, writer = Judge(problem, rows, self.rng), Writer(problem.instructions)
        self.front = Front(judge, writer, self.budget)
        self.supply = Supply(judge.rows, writer, self.budget, self.rng)
        self.moves, self.finished, self._due, self._steps = 0, False, 0, self._offers()

    @np.errstate(all="ignore")  # most candidates overflow somewhere
    def advance(self) -> list[Program]:
        """Search until the next report is due, and return the front."""
        for _ in self._steps:
            if self.budget.work >= self._due or self.budget.spent:
                self.finished = self.budget.spent
                break
        else:
            self.finished = True
        self._due = self.budget.work + REPORT
        return [self.front.shown(entry) for entry in self.front.entries()]

    def _offers(self) -> Iterator[None]:
        """The whole search, pausing after each formula."""
        front, budget, leader, found = self.front, self.budget, self.front.leader(), 0
        if front.solved or not len(self.supply.varying):
            return
        for move in self._moves():
            self.moves += 1
            for formula in move:
                entry = front.offer(formula)
                if entry and entry.error < front.judge.exact:
                    front.polish(entry)
                yield
            if front.leader() is not leader:
                leader = front.leader()
                front.polish(leader)
                found = budget.work
            # Few rows have many exact fits that are wrong between them, so look on for longer.
            patience = 1_000_000 * len(leader.program) ** 2 * (1 if front.judge.count >= 100 else 8)
            if front.solved and budget.work > found + patience:
                return
            yield

    def _moves(self) -> Iterator[Iterator[Formula]]:
        front, supply, budget = self.front, self.supply, self.budget
        yield straight_lines(supply)
        front.max_size = max(MAX_SIZE, len(front.leader().program) + 30)
        for names in OPENINGS:
            yield opening(supply, [e for e in arithmetic(names) if e.token in front.writer.tokens])
        while True:
            end, owed = budget.work + EPOCH, 0.0  # the work that planting is short of its share
            while budget.work < end:
                start, noisy = budget.work, front.leader().error > NOISY
                planting = owed > 0
                parent = self._parent()
                if self.rng.random() < 0.5:
                    front.polish(parent)
                if planting:
                    yield plant(supply, parent.program)
                else:
                    yield remodel(supply, read(parent.program), noisy)
                owed += (budget.work - start) * ((0.7 if noisy else 0.25) - planting)
            front.population = {1: front.best[1]}

    def _parent(self) -> Entry:
        """The best entry at a random price for size, and for having been a parent before."""
        front, leader = self.front, self.front.leader()
        entries = front.best if self.rng.random() < 0.15 else front.population
        gain = max(-math.log(leader.error) / len(leader.program), 0.02)  # by the average node
        price = gain * math.exp(self.rng.uniform(-3.5, 1))
        parent = min(
            entries.values(), key=lambda e: math.log(e.error) + price * (len(e.program) + e.visits)
        )
        parent.visits += 1
        return parent
