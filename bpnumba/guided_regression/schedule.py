"""The order of the search's moves, their shares of the work, and their parents."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple

from bpnumba.budget import WORK_PER_SECOND
from bpnumba.guided_regression import normal_form as nf
from bpnumba.guided_regression import work
from bpnumba.guided_regression.normal_form import Formula
from bpnumba.guided_regression.planting import (
    every_shape,
    plant_shapes,
    plant_terms,
    plant_waves,
    relearn,
)
from bpnumba.guided_regression.population import Entry, Population
from bpnumba.guided_regression.remodelling import (
    opening,
    plain_superpositions,
    refactor,
    relate,
    remodel,
    superpose,
)
from bpnumba.guided_regression.reshaping import bend, reshape
from bpnumba.guided_regression.residuals import Neighbours
from bpnumba.guided_regression.series import close_series
from bpnumba.guided_regression.sparse import straight_lines
from bpnumba.guided_regression.terms import MAX_VARIABLES, Supply
from bpnumba.instructions import arithmetic
from bpnumba.programs import Program
from bpnumba.progress import Front

# The instructions of the first pools, and of those that open each epoch.
OPENINGS = ("*", "* % square", "+ - * %", "+ - * % sin cos log exp sqrt square")
NOISY_OPENINGS = ("* square", "* % square")
FEW_VARIABLES = 2  # up to so many, the search opens with waves and every shape
EPOCH = 500_000_000  # work between two restarts
# Where there may be no law to start afresh for, an epoch is at least this share of the work so far.
ROUGH_EPOCH = 1 / 3
LONGEST_EPOCH = 0.7  # of the budget
# Sizes in nodes. In each epoch, the limit on inexact formulas rises from the first to the most.
OPENING_SIZE = 30
FIRST_SIZE = 23
MAX_SIZE = 70
PAST_LINE = 30  # the most is at least so many more than the best straight line has
DEEPENING = 4  # the power of the epoch's phase that the rise follows
# Gains in nats a row.
ROUGH = 2.0  # over a constant, under which a formula explains little
LEAP = 0.1  # over the epoch's leader, for a move to be made again at once
# Choosing a parent.
ELITE_CHANCE = 0.15  # that it comes from the best of all epochs
POLISH_CHANCE = 0.5
LEAST_GAIN = 0.01  # of the average node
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
    thorough: bool = False  # it leaves little to chance, so it takes each parent only once


MOVES = {
    "exact models": Move(partial(remodel, exact=True), True, Shares(0.35, 0.04, 0.06)),
    "relations": Move(relate, True, Shares(0.2, 0.01, 0.02)),
    "greedy models": Move(partial(remodel, exact=False), True, Shares(0.10, 0.18, 0.29)),
    "round products": Move(refactor, True, Shares(0.08, 0.07, 0.18)),
    "superpositions": Move(superpose, True, Shares(0.05, 0.04, 0.07)),
    "terms": Move(plant_terms, False, Shares(0.10, 0.41, 0.18)),
    "shapes": Move(plant_shapes, False, Shares(0.04, 0.15, 0.10)),
    "relearning": Move(relearn, False, Shares(0.08, 0.05, 0.05)),
    "bending": Move(bend, False, Shares(0.1, 0.04, 0.06), thorough=True),
    "reshaping": Move(reshape, False, Shares(0.08, 0.04, 0.06)),
    "series": Move(close_series, True, Shares(0.06, 0.02, 0.06), thorough=True),
    "waves": Move(plant_waves, False, Shares(0.01, 0.03, 0.02)),
}


class Batch(NamedTuple):
    """The formulas of one move. They are to be offered before the next batch is asked for."""

    formulas: Iterator[Formula]
    fresh: bool


class Schedule:
    """An endless series of batches for a `population`, with the random choices of a `supply`."""

    def __init__(self, population: Population, supply: Supply) -> None:
        self.population = population
        self.supply = supply
        self.judge = population.judge
        self.budget = population.budget
        self.line = population.constant  # the best straight line
        self.owed = dict.fromkeys(MOVES, 0.0)  # the work that each move is short of its share
        self._tried: dict[str, set[bytes]] = defaultdict(set)  # the code of each move's parents
        self._neighbours = cache(self._find_neighbours)
        self._state = cache(self._diagnose)

    def __iter__(self) -> Iterator[Batch]:
        population = self.population
        yield Batch(straight_lines(self.supply), fresh=True)
        self.line = population.leader
        population.max_size = max(MAX_SIZE, self.line.size + PAST_LINE)
        population.max_inexact_size = OPENING_SIZE
        for names in OPENINGS:
            yield self._opening(names, exact=True)
        if not population.leader.exact:
            yield from self._pursuit("round products", population.constant, population.leader)
        if len(self.supply.varying) <= FEW_VARIABLES and not population.leader.exact:
            yield from self._curves()
        while True:
            yield from self._epoch()
            population.restart()

    def _opening(self, names: str, exact: bool) -> Batch:
        self._weigh(self.population.leader)
        allowed = [each for each in arithmetic(names) if each.token in self.supply.writer.tokens]
        return Batch(opening(self.supply, allowed, exact), fresh=True)

    def _curves(self) -> Iterator[Batch]:
        """Waves, and every shape of the variable that the target depends on most."""
        population = self.population
        for parent in dict.fromkeys([population.constant, self.line]):
            population.restart()  # so that the first of several waves is not outdone
            yield from self._pursuit("waves", parent, parent)
        population.parents = Front(population.best.by_size.values())
        argument = nf.variable(*self.supply.variables(1))
        for sweep in (every_shape, plain_superpositions):
            if not population.leader.exact:
                self._weigh(population.leader)
                yield Batch(sweep(self.supply, argument), fresh=False)

    def _epoch(self) -> Iterator[Batch]:
        population = self.population
        budget = self.budget
        population.max_inexact_size = OPENING_SIZE
        if not population.leader.exact:
            for names in NOISY_OPENINGS:
                yield self._opening(names, exact=False)
        begin = budget.work
        length = min(EPOCH, WORK_PER_SECOND * budget.seconds * LONGEST_EPOCH)
        if self._gain(population.leader) < ROUGH:
            length = max(length, ROUGH_EPOCH * begin)
        while (start := budget.work) < begin + length:
            self._deepen((start - begin) / length)
            name = max(self.owed, key=self.owed.__getitem__)
            parent = self._untried(name) if MOVES[name].thorough else self._parent()
            if self.supply.chance(POLISH_CHANCE):
                population.polish(parent)
            yield from self._pursuit(name, parent, parent)
            taken = budget.work - start
            self.owed[name] -= taken
            state = self._state(population.leader)
            shares = {other: getattr(move.shares, state) for other, move in MOVES.items()}
            for other, share in shares.items():
                self.owed[other] += taken * share / sum(shares.values())

    def _deepen(self, phase: float) -> None:
        """Admit larger formulas as an epoch goes on: approximations would crowd out the law."""
        population = self.population
        least = FIRST_SIZE
        if self._gain(population.leader) < ROUGH:  # there may be no law
            least = max(least, self.line.size + PAST_LINE // 2)
        growth = (population.max_size - least) * phase**DEEPENING
        population.max_inexact_size = round(least + growth)

    def _pursuit(self, name: str, parent: Entry, weighed_as: Entry) -> Iterator[Batch]:
        """A move, and the same again on each much better leader that it gives."""
        move = MOVES[name]
        self._weigh(weighed_as)
        while True:
            before = self._gain(self.population.best_parent)
            self.budget.spend(work.STEP)
            yield Batch(move.propose(self.supply, parent.program), move.fresh)
            parent = self.population.best_parent
            if parent.exact or not self._gain(parent) > before + LEAP:
                return
            self._weigh(parent)

    def _weigh(self, entry: Entry) -> None:
        """Weigh the rows by the noise that an entry leaves."""
        self.supply.rows = self.judge.rows(entry.noise.weights)
        self.supply.rough = self._gain(entry) < ROUGH

    def _gain(self, entry: Entry) -> float:
        """The nats that an entry saves on each row, against a constant."""
        return (self.population.constant.error - entry.error) / self.judge.count

    def _parent(self) -> Entry:
        """The best entry at a random price for size, and for having been a parent before."""
        population = self.population
        if self.supply.chance(ELITE_CHANCE):
            entries = list(population.best.by_size.values())
        else:
            entries = list(population.parents.by_size.values())
            entries = [e for e in entries if e.size <= population.max_inexact_size or e.exact]
        leader = population.best_parent
        gain = self._gain(leader) / leader.size
        gain = gain if LEAST_GAIN < gain < math.inf else LEAST_GAIN
        price = self.judge.count * gain * self.supply.log_uniform(PRICES)
        parent = min(entries, key=lambda e: e.error + price * (e.size + e.visits))
        parent.visits += 1
        return parent

    def _untried(self, name: str) -> Entry:
        """An exact leader or the least parent that is new to a move, or else any parent."""
        population = self.population
        first = [population.leader] if population.leader.exact else []
        for entry in [*first, *population.parents]:
            code = entry.program.code.tobytes()
            if code not in self._tried[name]:
                self._tried[name].add(code)
                return entry
        return self._parent()

    def _diagnose(self, leader: Entry) -> str:
        """The field of `Shares` that applies under a leader."""
        if leader.exact or self._leaves_pattern(leader):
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
