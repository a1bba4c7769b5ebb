"""From a truth table to a small circuit that is right on every row that matters."""

import itertools
import math
from collections.abc import Generator, Iterator
from typing import NamedTuple

import numpy as np

from bpnumba.budget import Budget
from bpnumba.circuits.and_graphs import Graph
from bpnumba.circuits.circuit import Circuit, rows_that_matter
from bpnumba.circuits.diagrams import (
    POSITIVE_DAVIO,
    SHANNON,
    Diagram,
    Recipe,
    decision_diagram,
    mutated,
)
from bpnumba.circuits.network import best_of
from bpnumba.circuits.resubstitution import anneal, new_annealer
from bpnumba.errors import InputError
from bpnumba.kernels.rng import seeded
from bpnumba.problems import FREE, Problem
from bpnumba.progress import Candidate, Progress
from bpnumba.settings import GuidedSettings

MAX_INPUTS = 20
MAX_CELLS = 1 << 24  # outputs times all rows
MAX_GATES = 400_000
NETWORK_WORDS = 16 << 20  # gates times words; a larger circuit stays a diagram
LONGEST_SLICE = 1 << 20  # of work at one temperature


class Tuning(NamedTuple):
    """The tuned numbers of the race. A share or a span is a part of the budget."""

    opening_share: float = 0.1  # the most for comparing the kinds of diagram
    diagram_excess: int = 2  # a diagram so many times the smallest is given up
    climb_share: float = 0.2  # of a first round's span, for improving its diagram
    climb_steps: int = 20  # the most for each input
    entry_share: float = 0.22  # in which new lineages enter
    moves: int = 3000  # of a whole round, for each gate
    entry_span: float = 0.02  # a first round's is the geometric mean of this and a whole round's
    survivors: float = 0.35  # the part of the lineages that goes on to the next lap
    lap_share: float = 0.25  # of what is left, for a lap of several lineages
    # Lineages take these in turn. Structure grows best in heat, and a random function's melts.
    first_heats: tuple[float, ...] = (0.5, 5.0, 1.5)
    heat_factor: float = 1.25  # by which it rises after a round, or falls if the circuit melted
    melted: float = 1.03  # a round that ends so many times larger than it began was too hot
    last_temperature: float = 0.18
    shrunk: float = 0.8  # a circuit at this share of its start moves to a smaller, faster network
    behind: float = 0.99  # the last round goes over to a circuit of this share of its own best
    haste: float = 0.15  # a round cut to a share s of its moves starts s**haste times as hot


TUNING = Tuning()


def search(
    problem: Problem, settings: GuidedSettings, budget: Budget, seed: int
) -> Iterator[Progress]:
    """A right circuit for a `problem` at once, and ever smaller ones until the `budget` is spent.

    The `seed` decides the run; of the `settings`, only the budget matters. A size counts idle
    gates too, except in the last progress.
    """
    run = _Run(_truth_table(problem), budget, seed)
    graph = None
    for _ in run.steps():
        run.listen()
        if run.best is not graph:
            graph = run.best
            circuit = Circuit(graph, run.rows)
        yield run.progress(circuit, len(run.best.gates))
    yield run.progress(circuit, len(circuit))


def _truth_table(problem: Problem) -> np.ndarray:
    """The target [output, row] on all rows, with input 0 as the lowest bit of a row's number."""
    inputs = len(problem.inputs)
    outputs = len(problem.target)
    if inputs > MAX_INPUTS or outputs << inputs > MAX_CELLS:
        raise InputError(
            f"a circuit has at most {MAX_INPUTS} inputs, and {MAX_CELLS:,} for its outputs times "
            f"its rows; {problem.name} has {inputs:,} inputs and {outputs:,} outputs"
        )
    numbers = np.zeros(problem.tests, np.int32)
    for place, bits in enumerate(problem.inputs):
        numbers |= bits.astype(np.int32) << place
    values = np.full((outputs, 1 << inputs), FREE, np.uint8)
    for column, wanted in zip(values, problem.target):
        cares = wanted != FREE
        column[numbers[cares]] = wanted[cares]
        if (clashes := cares & (column[numbers] != wanted)).any():
            raise InputError(f"test {clashes.argmax()} of {problem.name} contradicts another")
    return values


class _Lineage(NamedTuple):
    """The smallest circuit that has come of one diagram."""

    graph: Graph
    heat: float  # the temperature at which its next round starts


def _size(holder: Diagram | _Lineage) -> int:
    return len(holder.graph.gates)


def _temperature(hot: float, done: float) -> float:
    """When a share of a round is `done`. The chance that a move may add gates falls evenly."""
    first = math.exp(-1 / hot)
    last = math.exp(-1 / TUNING.last_temperature)
    return -1 / math.log(first + (last - first) * done)


class _Run:
    """A race: many diagrams are annealed briefly, and ever fewer of them for ever longer."""

    best: Graph

    def __init__(self, values: np.ndarray, budget: Budget, seed: int) -> None:
        self.values = values
        self.budget = budget
        self.random = np.random.default_rng(seed)
        self.rows = rows_that_matter(values, self.random)
        self.rng = seeded(self.random.bit_generator.random_raw())
        self.limit = MAX_GATES  # of a diagram
        self.rounds = 0
        self.evaluations = 0  # diagrams and moves
        self.gates_evaluated = 0

    def progress(self, circuit: Circuit, size: int) -> Progress:
        best = Candidate(circuit, size, error=0.0, cost=size)
        mean_size = self.gates_evaluated / self.evaluations
        return Progress([best], best, self.rounds, self.evaluations, mean_size)

    def listen(self) -> None:
        """Take another worker's circuit as the best, if it is smaller."""
        for find in self.budget.news():
            if find.size < len(self.best.gates):
                self.best = find.program.untidy

    def steps(self) -> Iterator[None]:
        """Search, and pause whenever `best` may have changed."""
        diagrams = yield from self._opening()
        lineages = yield from self._entries(diagrams)
        while lineages and self._goes_on:
            lineages = yield from self._lap(lineages)

    @property
    def _goes_on(self) -> bool:
        return len(self.best.gates) > 0 and not self.budget.spent

    def _opening(self) -> Generator[None, None, list[Diagram]]:
        """A diagram of each kind, as far as there is time, with the smallest first."""
        diagrams: list[Diagram] = []
        for expansion, adders in itertools.product((SHANNON, POSITIVE_DAVIO), (True, False)):
            if diagram := self._diagram(Recipe(adders, (expansion,) * len(self.rows.inputs))):
                diagrams = sorted([*diagrams, diagram], key=_size)
            if not diagrams:
                raise InputError(f"the function needs more than the limit of {MAX_GATES:,} gates")
            self.best = diagrams[0].graph
            self.limit = min(TUNING.diagram_excess * len(self.best.gates), MAX_GATES)
            yield
            if self.budget.used >= TUNING.opening_share:
                break
        return [diagram for diagram in diagrams if _size(diagram) <= self.limit]

    def _entries(self, diagrams: list[Diagram]) -> Generator[None, None, list[_Lineage]]:
        """The lineages that come of each kind of diagram in turn."""
        lineages: list[_Lineage] = []
        heats = itertools.islice(itertools.cycle(TUNING.first_heats), self.budget.worker, None)
        for diagram in itertools.cycle(diagrams):
            if not self._goes_on or (lineages and self.budget.used >= TUNING.entry_share):
                break
            if lineages:
                diagram = self._diagram(diagram.recipe._replace(order=())) or diagram
            diagram = yield from self._climb(diagram, TUNING.climb_share * self._entry_span)
            if _size(diagram) * self.rows.inputs.shape[1] > NETWORK_WORDS:
                break
            lineage = _Lineage(diagram.graph, next(heats))
            lineages.append((yield from self._round(lineage, self._entry_span)))
        return lineages

    def _lap(self, lineages: list[_Lineage]) -> Generator[None, None, list[_Lineage]]:
        """The smaller of some lineages and of the other workers' best, after a round of each."""
        count = max(round(TUNING.survivors * len(lineages)), 1)
        leader = min(lineages, key=_size)
        if len(self.best.gates) < _size(leader):
            lineages = [*lineages, leader._replace(graph=self.best)]
        survivors = sorted(lineages, key=_size)[:count]
        share = TUNING.lap_share / count if count > 1 else 1
        span = max(share * (1 - self.budget.used), self._entry_span)
        for place, lineage in enumerate(survivors):
            if self._goes_on:
                survivors[place] = yield from self._round(lineage, span)
        return survivors

    @property
    def _whole_span(self) -> float:
        gates = max(len(self.best.gates), 1)
        move_work = 400 + gates * (5 + self.rows.inputs.shape[1] / 12)
        return self.budget.share(TUNING.moves * gates * move_work)

    @property
    def _entry_span(self) -> float:
        return min(math.sqrt(TUNING.entry_span * self._whole_span), 1)

    def _diagram(self, recipe: Recipe) -> Diagram | None:
        diagram = decision_diagram(self.values, recipe, self.limit, self.random)
        inputs = len(self.rows.inputs)
        gates = _size(diagram) if diagram else self.limit
        splits = 2 if recipe.order else inputs
        self.budget.spend(splits * (20_000 * inputs + 10 * self.values.size) + 2000 * gates)
        self.evaluations += 1
        self.gates_evaluated += gates
        return diagram

    def _climb(self, diagram: Diagram, span: float) -> Generator[None, None, Diagram]:
        """A diagram with a better recipe, found in this `span` of the budget."""
        end = min(self.budget.used + span, 1)
        for _ in range(TUNING.climb_steps * len(diagram.recipe.order)):
            if self.budget.used >= end:
                break
            rival = self._diagram(mutated(diagram.recipe, self.random))
            if rival and _size(rival) <= _size(diagram):
                diagram = rival
            if _size(diagram) < len(self.best.gates):
                self.best = diagram.graph
            yield
        return diagram

    def _round(self, lineage: _Lineage, span: float) -> Generator[None, None, _Lineage]:
        """A lineage after it has cooled from its heat, in about this `span` of the budget."""
        budget = self.budget
        began = budget.used
        end = began + span if began + 1.5 * span < 1 else 1  # a stub of a round would be wasted
        share_of_moves = np.clip((end - began) / self._whole_span, 0, 1)
        hot = max(TUNING.last_temperature, lineage.heat * share_of_moves**TUNING.haste)
        start = lineage.graph
        annealer = new_annealer(start, self.rows.inputs, self.rows.cares)
        state = annealer.network.state
        self.rounds += 1
        while state.gates and (used := budget.used) < end:
            temperature = _temperature(hot, (used - began) / (end - began))
            budget.spend(anneal(annealer, temperature, min(budget.slice, LONGEST_SLICE), self.rng))
            self.evaluations += int(state.moves)
            self.gates_evaluated += int(state.moves * state.gates)
            if state.best_gates < len(self.best.gates):
                self.best = best_of(annealer.network)
            is_behind = end == 1 and len(self.best.gates) < TUNING.behind * state.best_gates
            if is_behind or state.best_gates < TUNING.shrunk * len(start.gates):
                start = self.best if is_behind else best_of(annealer.network)
                annealer = new_annealer(start, self.rows.inputs, self.rows.cares)
                state = annealer.network.state
            yield
        has_melted = state.gates > TUNING.melted * state.best_gates + 1
        factor = 1 / TUNING.heat_factor if has_melted else TUNING.heat_factor
        return _Lineage(best_of(annealer.network), factor * lineage.heat)
