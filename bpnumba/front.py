"""The best programs of each size, and what happens to a formula on its way there."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from .clock import Clock
from .formulas import POW, Formula, Writer, constant, read, rewritings
from .generalisation import Judge, best_trade, fitted
from .instructions import CONSTANT
from .programs import Program
from .tuning import differentiate, tune

MAX_SIZE = 255


class Budget:
    """Counts work, in rough microseconds, so that a run without a time limit repeats exactly."""

    def __init__(self, effort: float, time: float | None) -> None:
        self.clock, self.work = Clock(time), 0.0
        self.limit = 1e6 * effort if time is None else math.inf

    @property
    def spent(self) -> bool:
        return self.work >= self.limit or self.clock.expired


@dataclass(eq=False)
class Entry:
    program: Program
    error: float  # as the judge expects it
    visits: int = 0
    polished: bool = False
    shown: Program | None = None  # with no more digits than matter


class Front:
    def __init__(self, judge: Judge, writer: Writer, budget: Budget) -> None:
        self.judge, self.writer, self.budget = judge, writer, budget
        # By size. The population is emptied at each restart, while `best` is kept.
        self.population: dict[int, Entry] = {}
        self.best: dict[int, Entry] = {}
        self.offers = self.nodes = 0
        self.offer(constant(judge.mean))

    @property
    def solved(self) -> bool:
        return any(entry.error < self.judge.exact for entry in self.best.values())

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

    def programs(self) -> list[Program]:
        for entry in (front := self.entries()):
            entry.shown = entry.shown or self._rounded(entry.program)
        return [entry.shown for entry in front if entry.shown]

    def offer(self, formula: Formula | Program, loose: bool = True) -> Entry | None:
        """Fit a formula's constants, and keep it if it is the best of its size."""
        judge, rows = self.judge, len(self.judge.rows.target)
        program = formula if isinstance(formula, Program) else self.writer.program(formula)
        free, size = fitted(program, loose), len(program)
        self.offers, self.nodes = self.offers + 1, self.nodes + size
        self.budget.work += 40 + 5 * size
        if size > min(MAX_SIZE, 2 * rows + 1) or 2 * len(free) > rows + 1:
            return None
        if not self.writer.allows(program) or not np.isfinite(program.numbers).all():
            return None
        goal = max(self._bar(size) / judge.luck(program), judge.exact)
        program, error, evaluations = tune(program, judge.rows, free, goal)
        self.budget.work += evaluations * rows * (size + len(free) ** 2 / 8) * 0.0012
        if not error <= goal:
            return None
        self.budget.work += 90 + 8 * size + rows * size * 0.004
        simpler = self.writer.program(read(program))
        if len(simpler) < size and self.writer.allows(simpler):
            program, size = simpler, len(simpler)
        entry = Entry(program, judge.expected(program))
        if not entry.error < self._bar(size) * (1 - 1e-6):
            return None
        self.population[size] = entry
        if size not in self.best or entry.error < self.best[size].error:
            self.best[size] = entry
        return entry

    def _bar(self, size: int) -> float:
        """The error to beat: that of this size, and nearly that of any smaller one."""
        errors = (
            e.error * (1 if s == size else 1.2) for s, e in self.population.items() if s <= size
        )
        return min(errors, default=math.inf)

    def polish(self, entry: Entry) -> None:
        """Simplify an entry for as long as that gives better ones."""
        while not entry.polished and not self.budget.spent:
            entry.polished = True
            exact = entry.error < self.judge.exact
            formulas = [
                *self._snapped(entry.program, exact),
                self._shortest(read(entry.program), exact),
            ]
            offered = [self.offer(formula, loose=False) for formula in formulas]
            entry = min(
                [entry, *filter(None, offered)],
                key=lambda e: math.log(e.error) + 0.01 * len(e.program),
            )

    def _shortest(self, formula: Formula, thorough: bool) -> Formula:
        """The shortest formula within a few rewritings, by best-first search."""
        sizes = {formula: len(self.writer.postfix(formula))}
        waiting = [formula]
        for _ in range(12 if thorough else 1):
            if waiting and not self.budget.spent:
                for other in rewritings(waiting.pop()):
                    self.budget.work += 4 * sizes[formula]
                    if other not in sizes:
                        sizes[other] = len(self.writer.postfix(other))
                        waiting.append(other)
                waiting.sort(key=lambda each: -sizes[each])
        return min(sizes, key=lambda each: sizes[each])

    def _snapped(self, program: Program, exact: bool) -> list[Formula]:
        """The program with a constant made zero, round or equal to another, where that costs least.

        The constants' covariance gives each cost, and how the others should make up for it.
        """
        free = fitted(program, loose=not exact)
        if not len(free):
            return []
        numbers, count = program.numbers[free], len(free)
        self.budget.work += 200 + 25 * len(program)
        if exact:
            return [
                read(_with(program, free, _simplest(numbers, 10.0**-digits))) for digits in (7, 10)
            ]
        slopes = differentiate(program, self.judge.rows).slopes[free]
        lengths = np.linalg.norm(slopes, axis=1)
        slopes /= lengths[:, None]
        if not np.isfinite(slopes).all():
            return []
        covariance = np.linalg.inv(slopes @ slopes.T + 1e-12 * np.eye(count)) / np.outer(
            lengths, lengths
        )
        exponent = np.append(program.code, 0)[free + 1] == POW
        nearest = np.where(exponent, np.round(2 * numbers) / 2, np.sign(numbers))
        unit, (i, j) = np.eye(count), np.triu_indices(count, 1)
        ties = unit[i] - np.sign(numbers[i] * numbers[j])[:, None] * unit[j]
        contrasts = np.vstack([unit, unit, ties])
        wanted = np.concatenate([np.zeros(count), nearest, np.zeros(len(ties))])
        gaps, shifts = contrasts @ numbers - wanted, contrasts @ covariance
        variances = np.sum(shifts * contrasts, axis=1)
        costs = np.where(gaps == 0, np.inf, gaps**2 / variances)
        costs[count:] *= 3  # a zero saves more nodes
        costs[2 * count :] *= 10  # and of so many pairs, some are close by chance
        formulas = []
        for k in np.argsort(costs)[: min(3, count)].tolist():
            moved = np.where(
                numbers % 0.5 == 0, numbers, numbers - shifts[k] * gaps[k] / variances[k]
            )
            if k < 2 * count:
                moved[k % count] = wanted[k]
            else:
                first, second = i[k - 2 * count], j[k - 2 * count]
                moved[second] = math.copysign(moved[first], numbers[second])
            formulas.append(read(_with(program, free, moved)))
        return formulas

    def _rounded(self, program: Program) -> Program:
        """The program with the fewest digits that change its error by about 1 in 10,000."""
        tape, free = (
            differentiate(program, self.judge.rows),
            np.flatnonzero(program.code == CONSTANT),
        )
        error = tape.residual @ tape.residual
        if error <= self.judge.exact:
            return program
        slack = np.sqrt(1e-4 * error / max(len(free), 1)) / np.linalg.norm(
            tape.slopes[free], axis=1
        )
        numbers = []
        for number, allowed in zip(program.numbers[free].tolist(), slack.tolist()):
            candidates = (float(f"{number:.{digits}g}") for digits in range(3, 17))
            numbers.append(next((c for c in candidates if abs(c - number) <= allowed), number))
        return _with(program, free, np.array(numbers))


def _with(program: Program, nodes: np.ndarray, numbers: np.ndarray) -> Program:
    changed = program.numbers.copy()
    changed[nodes] = numbers
    return Program(program.code, changed)


def _simplest(numbers: np.ndarray, tolerance: float) -> np.ndarray:
    """Each number as zero, a simple fraction or one with pi in it, or else with fewer digits."""

    def simplest(number: float) -> float:
        for unit in (1, math.pi, 1 / math.pi):
            simple = float(Fraction(number / unit).limit_denominator(100)) * unit
            if abs(simple - number) <= tolerance * (min(abs(number), 100) if simple else 1e-2):
                return simple
        short = float(f"{number:.7g}")
        return (
            short
            if abs(short - number) <= 1e-4 * tolerance * abs(number)
            else same.setdefault(abs(short), abs(number)) * math.copysign(1, number)
        )

    same: dict[float, float] = {}
    return np.array([simplest(number) for number in numbers.tolist()])
