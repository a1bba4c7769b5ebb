"""BPGPX for regression: the loop that proposes formulas, keeps the best and recommends one."""

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from bpnumba.budget import WORK_PER_SECOND, Budget
from bpnumba.guided_regression import normal_form as nf
from bpnumba.guided_regression import work
from bpnumba.guided_regression.model_selection import Judge
from bpnumba.guided_regression.normal_form import Formula
from bpnumba.guided_regression.planting import (
    SHAPE_ROWS,
    Planting,
    mutate,
    plant_shapes,
    plant_terms,
    plant_waves,
    relearn,
)
from bpnumba.guided_regression.population import Entry, Population
from bpnumba.guided_regression.remodelling import (
    opening,
    refactor,
    remodel,
    superpose,
    superpositions,
)
from bpnumba.guided_regression.residuals import Neighbours
from bpnumba.guided_regression.shapes import shapes
from bpnumba.guided_regression.simplifying import rounded
from bpnumba.guided_regression.sparse import straight_lines
from bpnumba.guided_regression.terms import MAX_VARIABLES, Supply
from bpnumba.guided_regression.writing import Writer
from bpnumba.instructions import arithmetic
from bpnumba.problems import Problem
from bpnumba.programs import Program
from bpnumba.progress import Candidate, Front, Progress
from bpnumba.settings import GuidedSettings

INSTRUCTIONS = arithmetic(
    "+ - * % sin cos log exp neg sqrt square pow abs min max tanh arcsin arctan"
)
OPENINGS = ("*", "* % square", "+ - * %", "+ - * % sin cos log exp sqrt square")  # the first pools
NOISY_OPENINGS = ("* square", "* % square")  # and those of each epoch
ROWS = 1000  # in a second; a longer run can afford more, and needs them for its finer models
MAX_ROWS = 4000
EXTREME = 1e90
OPENING_SIZE = 30
FIRST_SIZE = 19
DEEPENING = 4
LONGEST_EPOCH = 0.7
MAX_SIZE = 70  # nodes
PAST_LINE = 30  # nodes more than the best straight line has, if that is larger
RESERVE = 0.005  # seconds; a move is not stopped in the middle of a sweep
REPORT = 60_000_000  # work between two reports
EPOCH = 500_000_000  # work between two restarts
ROUGH = 2.0  # nats a row over a constant, under which the leader is far from exact
LEAP = 0.1  # nats a row, by which a move must beat the leader to be made again at once
FEW_VARIABLES = 2
PLAIN_SHAPES = 24  # whose sums are tried at the start
# After an exact fit, the work to spend on a shorter one, times the square of its size.
PATIENCE = 1_000_000
# Few rows have many exact fits that are wrong between them, so the search looks on for longer.
FEW_ROWS = 100
FEW_ROWS_PATIENCE = 8_000_000
# Choosing a parent.
ELITE_CHANCE = 0.15  # that it comes from the best of all epochs
POLISH_CHANCE = 0.5
LEAST_GAIN = 0.01  # nats a row, of the average node
PRICES = (0.03, 2.7)  # of a node, against that gain


class Shares(NamedTuple):
    """Of the work, by what the leader leaves unexplained."""

    smooth: float  # a pattern, in values of full precision: an exact fit may exist
    rough: float  # much noise
    fine: float  # little noise


class Move(NamedTuple):
    """A way to make formulas from a parent."""

    propose: Callable[[Supply, Program], Iterator[Formula]]
    fresh: bool  # its formulas are not small changes
    shares: Shares


MOVES = {
    "exact models": Move(partial(remodel, exact=True), True, Shares(0.58, 0.05, 0.08)),
    "greedy models": Move(partial(remodel, exact=False), True, Shares(0.10, 0.18, 0.27)),
    "factors": Move(refactor, True, Shares(0.08, 0.07, 0.18)),
    "superpositions": Move(superpose, True, Shares(0.02, 0.04, 0.07)),
    "terms": Move(plant_terms, False, Shares(0.10, 0.38, 0.17)),
    "shapes": Move(plant_shapes, False, Shares(0.04, 0.15, 0.10)),
    "relearning": Move(relearn, False, Shares(0.045, 0.05, 0.05)),
    "waves": Move(plant_waves, False, Shares(0.01, 0.03, 0.02)),
    "mutants": Move(mutate, False, Shares(0.025, 0.05, 0.06)),
}


def search(
    problem: Problem, settings: GuidedSettings, budget: Budget, seed: int
) -> Iterator[Progress]:
    """Search for a formula for a `problem`, under the noise that the `settings` name.

    It yields at once, and then many times a second until the `budget` ends. The `seed` decides the
    moves. A candidate's cost is its description length, and its error is a typical row's.
    """
    with np.errstate(all="ignore"):
        run = Run(problem, settings.noise, budget, seed)
    while not run.finished:
        yield run.advance()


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


def _unit(problem: Problem) -> float:
    """A power of ten to measure the target in, if its squares would not be in range."""
    largest = float(np.abs(problem.target).max())
    multiplies = any(each.token == nf.TIMES for each in problem.instructions)
    if 1 / EXTREME < largest < EXTREME or not largest or not multiplies:
        return 1.0
    return float(f"1e{max(math.floor(math.log10(largest)), sys.float_info.min_10_exp)}")


class Run:
    """The state of a search on a `problem`, with a kind of `noise`, a `budget` and a `seed`."""

    def __init__(self, problem: Problem, noise: str, budget: Budget, seed: int) -> None:
        budget.keep(RESERVE)
        self.budget = budget
        self.unit = _unit(problem)
        self.judge = judge_for(replace(problem, target=problem.target / self.unit), noise, budget)
        writer = Writer(problem.instructions)
        self.population = Population(self.judge, writer, budget)
        rows = self.judge.rows(self.judge.measurements.first_weights)
        self.supply = Supply(rows, writer, budget, np.random.default_rng(seed))
        self.moves = 0
        self.finished = False
        self._due = 0
        self._diagnosed: Entry | None = None
        self._smooth = True
        self._neighbours = cache(self._find_neighbours)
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
        if self.unit != 1 and nf.is_constant(formula := nf.read(program)):
            program = self.supply.writer.program(nf.total([(formula, self.unit)]))
        elif self.unit != 1:
            program = Program.parse(
                f"{self.unit} {program} *", len(self.judge.inputs), program.instructions
            )
        return Candidate(program, len(program), entry.noise.typical_error * self.unit, entry.error)

    def _offers(self) -> Iterator[None]:
        """The whole search, pausing after each formula."""
        population = self.population
        leader = population.leader
        found = 0
        patience = FEW_ROWS_PATIENCE if self.judge.count < FEW_ROWS else PATIENCE
        if leader.exact or not len(self.supply.varying):
            return
        for formulas, fresh in self._moves():
            self.moves += 1
            for formula in formulas:
                population.offer(formula, fresh)
                yield
            if population.leader is not leader:
                leader = population.leader
                found = self.budget.work
            if leader.exact and self.budget.work > found + patience * leader.size**2:
                return
            yield

    def _moves(self) -> Iterator[tuple[Iterator[Formula], bool]]:
        population = self.population
        supply = self.supply
        yield straight_lines(supply), True
        self._line = population.leader
        population.max_size = max(MAX_SIZE, population.leader.size + PAST_LINE)
        population.max_inexact_size = OPENING_SIZE
        for names in OPENINGS:
            yield self._opening(names, exact=True), True
        yield refactor(supply, population.constant.program), True
        yield from self._curves()
        owed = dict.fromkeys(MOVES, 0.0)  # the work that each move is short of its share
        length = min(EPOCH, WORK_PER_SECOND * self.budget.seconds * LONGEST_EPOCH)
        while True:
            population.max_inexact_size = OPENING_SIZE
            if self._state() != "smooth":
                for names in NOISY_OPENINGS:
                    yield self._opening(names, exact=False), True
            begin = self.budget.work
            while (phase := (self.budget.work - begin) / length) < 1:
                self._deepen(phase)
                name = max(owed, key=owed.__getitem__)
                start = self.budget.work
                parent = self._parent()
                if supply.chance(POLISH_CHANCE):
                    population.polish(parent)
                yield from self._pursuit(MOVES[name], parent)
                taken = self.budget.work - start
                owed[name] -= taken
                state = self._state()
                for other, move in MOVES.items():
                    owed[other] += taken * getattr(move.shares, state)
            population.restart()

    def _deepen(self, phase: float) -> None:
        """Admit larger formulas as an epoch goes on: approximations would crowd out the law."""
        population = self.population
        least = FIRST_SIZE
        if self._gain(population.leader) < ROUGH:  # there may be no law
            least = max(least, self._line.size + PAST_LINE // 2)
        growth = (population.max_size - least) * phase**DEEPENING
        population.max_inexact_size = round(least + growth)

    def _opening(self, names: str, exact: bool) -> Iterator[Formula]:
        self._follow(self.population.leader)
        tokens = self.supply.writer.tokens
        return opening(self.supply, [e for e in arithmetic(names) if e.token in tokens], exact)

    def _pursuit(self, move: Move, parent: Entry) -> Iterator[tuple[Iterator[Formula], bool]]:
        """A move, and the same again on each much better leader that it gives."""
        while True:
            before = self._gain(self.population.best_parent)
            self._follow(parent)
            self.budget.spend(work.STEP)
            yield move.propose(self.supply, parent.program), move.fresh
            parent = self.population.best_parent
            if parent.exact or not self._gain(parent) > before + LEAP:
                return

    def _curves(self) -> Iterator[tuple[Iterator[Formula], bool]]:
        """Where there is one variable or two: waves, and every shape of the stronger."""
        supply = self.supply
        population = self.population
        if population.leader.exact or len(supply.varying) > FEW_VARIABLES:
            return
        for parent in dict.fromkeys([population.constant, self._line]):
            if not population.leader.exact:
                population.restart()  # so that the first of several waves is not outdone
                yield from self._pursuit(MOVES["waves"], parent)
        population.parents = Front(population.best.by_size.values())
        if population.leader.exact:
            return
        argument = nf.variable(*supply.variables(1))
        known = shapes(supply.writer)
        self._follow(population.leader)
        planting = Planting(supply, population.constant.program, SHAPE_ROWS)
        yield planting.shapes(argument, [planting.home], known, len(known)), False
        for shape in known[:PLAIN_SHAPES]:
            if not population.leader.exact:
                self._follow(population.leader)
                yield superpositions(supply, supply.sample(SHAPE_ROWS), argument, [shape]), False

    def _state(self) -> str:
        """The field of `Shares` that applies."""
        leader = self.population.leader
        if leader is not self._diagnosed:
            self._diagnosed = leader
            self._smooth = leader.exact or self._leaves_pattern(leader)
        if self._smooth:
            return "smooth"
        return "rough" if self._gain(leader) < ROUGH else "fine"

    def _leaves_pattern(self, entry: Entry) -> bool:
        judge = self.judge
        if judge.measurements.steps.any() and (judge.target % 1).any():
            return False  # rounded, so no fit is exact
        formula = nf.read(entry.program)
        used = self.supply.varying.tolist()
        if len(used) > MAX_VARIABLES:
            used = nf.variables(formula) or used[:1]
        residual = judge.target - self.supply.values(formula, judge.inputs)
        return not self._neighbours(tuple(used)).is_white(residual)

    def _find_neighbours(self, variables: tuple[int, ...]) -> Neighbours:
        self.budget.spend(work.neighbours(self.judge.count))
        return Neighbours(self.judge.inputs[list(variables)])

    def _follow(self, parent: Entry) -> None:
        """Weigh the rows by the noise that a parent leaves."""
        self.supply.rows = self.judge.rows(parent.noise.weights)
        self.supply.rough = self._gain(parent) < ROUGH

    def _gain(self, entry: Entry) -> float:
        """The nats that an entry saves on each row, against a constant."""
        return (self.population.constant.error - entry.error) / self.judge.count

    def _parent(self) -> Entry:
        """The best entry at a random price for size, and for having been a parent before."""
        population = self.population
        front = population.best if self.supply.chance(ELITE_CHANCE) else population.parents
        leader = population.best_parent
        gain = self._gain(leader) / leader.size
        gain = gain if LEAST_GAIN < gain < math.inf else LEAST_GAIN
        price = self.judge.count * gain * self.supply.log_uniform(PRICES)
        entries = list(front.by_size.values())
        if front is population.parents:
            entries = [e for e in entries if e.size <= population.max_inexact_size or e.exact]
        parent = min(entries, key=lambda e: e.error + price * (e.size + e.visits))
        parent.visits += 1
        return parent
