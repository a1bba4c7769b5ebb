"""The best programs of each size, and what happens to a formula on its way there."""

import math
from dataclasses import dataclass

import numpy as np

from bpnumba.budget import Budget
from bpnumba.guided_regression.formulas import Formula, Writer, constant, read
from bpnumba.guided_regression.generalisation import Judge, best_trade, fitted
from bpnumba.guided_regression.simplifying import constrained, rounded, shortest, snapped
from bpnumba.guided_regression.tuning import tune
from bpnumba.programs import Program


@dataclass(eq=False)
class Entry:
    program: Program
    error: float  # as the judge expects it
    visits: int = 0  # as a parent
    polished: bool = False
    shown: Program | None = None  # with no more digits than matter


class Front:
    def __init__(self, judge: Judge, writer: Writer, budget: Budget) -> None:
        self.judge, self.writer, self.budget = judge, writer, budget
        # By size. The population is emptied at each restart, while `best` is kept.
        self.population: dict[int, Entry] = {}
        self.best: dict[int, Entry] = {}
        self.offers = self.nodes = 0
        self.max_size, self.solved = 255, False
        self.offer(constant(judge.mean))

    def entries(self) -> list[Entry]:
        """By size, each better than the one before."""
        front: list[Entry] = []
        for _, entry in sorted(self.best.items()):
            if not front or entry.error < front[-1].error:
                front.append(entry)
        return front

    def leader(self) -> Entry:
        front = self.entries()
        return front[best_trade([e.error for e in front], [len(e.program) for e in front])]

    def shown(self, entry: Entry) -> Program:
        if entry.shown is None:
            exact = entry.error < self.judge.exact
            entry.shown = entry.program if exact else rounded(entry.program, self.judge.rows)
        return entry.shown

    def offer(self, formula: Formula, loose: bool = True) -> Entry | None:
        """Fit a formula's constants, and keep it if it is the best of its size."""
        judge, rows, program = self.judge, len(self.judge.rows.target), self.writer.program(formula)
        free, size = fitted(program, loose), len(program)
        self.offers, self.nodes = self.offers + 1, self.nodes + size
        self.budget.spend(40_000 + 3000 * size)
        if size > min(self.max_size, 2 * rows + 1) or 2 * len(free) > rows + 1:
            return None
        if not self.writer.allows(program) or not np.isfinite(program.numbers).all():
            return None
        goal = max(self._bar(size) / judge.luck(program), judge.exact)
        program, error, evaluations = tune(program, judge.rows, free, goal, judge.exact)
        self.budget.spend(evaluations * rows * (size + len(free) ** 2 // 8) // 2)
        if not error <= goal:
            return None
        self.budget.spend(80_000 + (3000 + 2 * rows) * size)
        simpler = self.writer.program(read(program))
        if len(simpler) <= size and self.writer.allows(simpler):
            program = simpler
        if error <= judge.exact:
            neater = (self.writer.program(read(snapped(program, gap))) for gap in (1e-7, 1e-10))
            program = next(filter(self._is_exact, neater), program)
        size = len(program)
        entry = Entry(program, judge.expected(program))
        if not entry.error < self._bar(size) * (1 - 1e-6):
            return None
        self.population[size] = entry
        if size not in self.best or entry.error < self.best[size].error:
            self.best[size] = entry
        self.solved |= entry.error < judge.exact
        return entry

    def _is_exact(self, program: Program) -> bool:
        self.budget.spend(200_000)
        return self.writer.allows(program) and self.judge.error(program) <= self.judge.exact

    def _bar(self, size: int) -> float:
        """The error to beat: that of this size, and nearly that of any smaller one."""
        rivals = [(s, entry.error) for s, entry in self.population.items() if s <= size]
        return min((error * (1 if s == size else 1.2) for s, error in rivals), default=math.inf)

    def polish(self, entry: Entry) -> None:
        """Simplify an entry for as long as that gives better ones."""
        while not entry.polished and not self.budget.spent:
            entry.polished, program, exact = True, entry.program, entry.error < self.judge.exact
            self.budget.spend(200_000 + 8000 * len(program))
            limit = math.inf if exact else 0.1 + 15 / self.judge.count
            options = constrained(program, self.judge.rows, limit)
            offered = [self.offer(read(option), loose=False) for option in options]
            if not any(offered) and entry is self.leader():
                formulas = shortest(read(program), self.writer, self.budget, 8 if exact else 1)
                offered = [self.offer(formula, loose=False) for formula in formulas]
            plainer = [e for e in offered if e and (exact or _length(e) < _length(entry))]
            entry = min([entry, *plainer], key=lambda e: math.log(e.error) + 0.01 * len(e.program))


def _length(entry: Entry) -> int:
    return len(entry.program) + len(fitted(entry.program))
