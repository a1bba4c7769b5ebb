"""BPGPX for regression: the loop that proposes formulas, keeps the best and recommends one."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from .configs import GuidedSettings
from .formulas import Formula, Writer, read
from .front import Budget, Entry, Front
from .generalisation import Judge, best_trade
from .instructions import arithmetic
from .interpret import outputs
from .problems import Problem
from .programs import Program
from .proposals import Proposer
from .records import Outcome

INSTRUCTIONS = arithmetic("+ - * % sin cos log exp neg sqrt square pow")
OPENINGS = ("*", "* %", "+ - * %", "+ - * % sin cos log exp sqrt square")  # the first pools
MAX_ROWS = 4000
REPORT = 60_000  # work between two reports of the front
EPOCH = 500_000  # work between two restarts


def explore(problem: Problem, settings: GuidedSettings, seed: int) -> Iterator[list[Program]]:
    """The front so far, by size: at once, and then many times a second until the budget ends."""
    for front in _Run(problem, settings, seed).fronts():
        with np.errstate(all="ignore"):
            programs = front.programs()
        yield programs


def choose(programs: Sequence[Program], problem: Problem) -> Program:
    """The program to recommend: the best trade between size and the error expected on new rows."""
    with np.errstate(all="ignore"):
        judge = Judge(problem, MAX_ROWS, np.random.default_rng(0))
        errors = [judge.expected(program) for program in programs]
        return programs[best_trade(errors, [len(program) for program in programs])]


def search(problem: Problem, settings: GuidedSettings, seed: int) -> Outcome:
    """A benchmark run, with `sqrt`, `square` and `pow` added to the problem's instructions."""
    names = " ".join(each.name for each in problem.instructions)
    run = _Run(
        replace(problem, instructions=arithmetic(f"{names} sqrt square pow")), settings, seed
    )
    history: dict[str, list[float]] = {"generation": [], "error": []}
    for front in run.fronts():
        with np.errstate(all="ignore"):
            program = front.programs()[front.entries().index(front.leader())]
            error = (
                problem.error(outputs(program, problem.inputs[:, :MAX_ROWS]))
                if len(problem.target) <= MAX_ROWS
                else math.nan
            )
        history["generation"].append(run.rounds)
        history["error"].append(error)
    return Outcome(program, run.rounds, front.offers, front.nodes / front.offers, history)


class _Run:
    def __init__(self, problem: Problem, settings: GuidedSettings, seed: int) -> None:
        self.budget = Budget(settings.effort, settings.time)
        self.rng, self.instructions = np.random.default_rng(seed), problem.instructions
        self.rounds = 0
        # A longer run can afford more rows, and needs them to tell its finer models apart.
        rows = min(MAX_ROWS, round(1000 * max(1, settings.time or settings.effort) ** 0.5))
        with np.errstate(all="ignore"):
            judge = Judge(problem, rows, self.rng)
            self.front = Front(judge, Writer(problem.instructions), self.budget)
            self.proposer = Proposer(self.front, problem.instructions, self.rng)

    def fronts(self) -> Iterator[Front]:
        steps, due, running = self._steps(), 0.0, True
        while running:
            with np.errstate(all="ignore"):  # most candidates overflow somewhere
                while (
                    running := not self.budget.spent and next(steps, False)
                ) and self.budget.work < due:
                    pass
            due = self.budget.work + REPORT
            yield self.front

    def _steps(self) -> Iterator[bool]:
        front, budget, leader, found = self.front, self.budget, None, 0.0
        if front.solved or not len(self.proposer.varying):
            return
        for proposals in self._rounds():
            self.rounds += 1
            for formula in proposals:
                entry = front.offer(formula)
                if entry and entry.error < front.judge.exact:
                    front.polish(entry)
                yield True
            if leader is not (leader := front.leader()):
                front.polish(leader)
                found = budget.work
            # Few rows have many exact fits that are wrong between them, so look on for longer.
            patience = 4_000 * len(leader.program) * (1 if front.judge.count >= 100 else 10)
            if front.solved and budget.work > found + patience:
                return
            yield True

    def _rounds(self) -> Iterator[Iterator[Formula | Program]]:
        front, proposer, budget = self.front, self.proposer, self.budget
        yield proposer.straight_lines()
        for names in OPENINGS:
            if subset := [each for each in arithmetic(names) if each in self.instructions]:
                yield proposer.remodel(read(front.leader().program), subset)
        while True:
            end, balance = budget.work + EPOCH, 0.0
            while budget.work < end:
                start, parent = budget.work, self._parent()
                front.polish(parent)
                planting = balance > 0 and not front.solved
                yield (
                    proposer.plant(parent.program)
                    if planting
                    else proposer.remodel(read(parent.program))
                )
                balance += (budget.work - start) * (-1 if planting else 1)
            front.population = {1: front.best[1]}

    def _parent(self) -> Entry:
        """The best entry at a random price for size, and for having been a parent before."""
        front = self.front
        entries = front.best if front.solved or self.rng.random() < 0.15 else front.population
        price = math.exp(self.rng.uniform(math.log(0.002), math.log(0.2)))
        parent = min(
            entries.values(), key=lambda e: math.log(e.error) + price * (len(e.program) + e.visits)
        )
        parent.visits += 1
        return parent
