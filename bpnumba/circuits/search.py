"""From a truth table to a small circuit that is right on every row that matters."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bpnumba.budget import Budget
from bpnumba.circuits.and_graphs import Graph
from bpnumba.circuits.circuit import Circuit, rows_that_matter
from bpnumba.circuits.diagrams import decision_diagram
from bpnumba.circuits.network import best_of
from bpnumba.circuits.resubstitution import anneal, new_annealer
from bpnumba.errors import InputError
from bpnumba.kernels.rng import seeded
from bpnumba.problems import FREE, Problem
from bpnumba.progress import Candidate, Progress
from bpnumba.settings import GuidedSettings

MAX_INPUTS = 20
MAX_CELLS = 1 << 24  # outputs times all rows
NETWORK_WORDS = 16 << 20  # gates times words; a larger circuit stays as it was first built
LONGEST_SLICE = 1 << 20  # of work at one temperature


class Tuning(NamedTuple):
    """The tuned numbers of the rounds of annealing."""

    diagrams: int = 20  # the most that are tried beside the first, for the smallest start
    diagram_share: float = 0.1  # of the budget
    moves: int = 5000  # of a whole round, for each gate
    first_temperatures: tuple[float, float] = (0.4, 2.0)  # a round's is drawn between them
    last_temperature: float = 0.25
    haste: float = 0.15  # a round cut to a share s of its moves starts s**haste times as hot
    # A round may start from a new diagram if the last was short, and the end is not near.
    restart_chance: float = 0.6
    restart_span: float = 0.5
    restart_until: float = 0.9
    adder_chance: float = 0.5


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


class _Run:
    """Rounds of annealing, each from a new diagram or from the `best` circuit."""

    best: Graph

    def __init__(self, values: np.ndarray, budget: Budget, seed: int) -> None:
        self.values = values
        self.budget = budget
        self.random = np.random.default_rng(seed)
        self.rows = rows_that_matter(values, self.random)
        self.rng = seeded(self.random.bit_generator.random_raw())
        self.rounds = 0
        self.evaluations = 0  # diagrams and moves
        self.gates_evaluated = 0

    def progress(self, circuit: Circuit, size: int) -> Progress:
        best = Candidate(circuit, size, error=0.0, cost=size)
        mean_size = self.gates_evaluated / self.evaluations
        return Progress([best], best, self.rounds, self.evaluations, mean_size)

    def steps(self) -> Iterator[None]:
        """Search, and pause whenever `best` may have changed."""
        budget = self.budget
        self.best = self._diagram(adders=True)
        yield
        for attempt in range(TUNING.diagrams):
            if budget.used >= TUNING.diagram_share:
                break
            diagram = self._diagram(adders=attempt % 2 == 1)
            if len(diagram.gates) < len(self.best.gates):
                self.best = diagram
            yield
        start = self.best
        words = self.rows.inputs.shape[1]
        while 0 < len(self.best.gates) * words <= NETWORK_WORDS and not budget.spent:
            gates = len(self.best.gates)
            move_work = 500 + gates * (10 + words / 8)
            whole_span = budget.share(TUNING.moves * gates * move_work)
            span = min(whole_span, 1 - budget.used)
            if span <= 0:  # the clock has just run out
                return
            yield from self._round(start, span, self._first_temperature(span / whole_span))
            start = self.best
            has_time = span < TUNING.restart_span and budget.used < TUNING.restart_until
            if has_time and self.random.random() < TUNING.restart_chance:
                start = self._diagram(adders=self.random.random() < TUNING.adder_chance)

    def _diagram(self, adders: bool) -> Graph:
        graph = decision_diagram(self.values, self.random, adders)
        layer_work = 20_000 * graph.inputs + 10 * self.values.size
        self.budget.spend(graph.inputs * layer_work + 2000 * len(graph.gates))
        self.evaluations += 1
        self.gates_evaluated += len(graph.gates)
        return graph

    def _first_temperature(self, share_of_moves: float) -> float:
        drawn = np.exp(self.random.uniform(*np.log(TUNING.first_temperatures)))
        return float(max(TUNING.last_temperature, drawn * share_of_moves**TUNING.haste))

    def _round(self, start: Graph, span: float, hot: float) -> Iterator[None]:
        """Cool from `hot`, in this `span` of the budget."""
        budget = self.budget
        began = budget.used
        annealer = new_annealer(start, self.rows.inputs, self.rows.cares)
        state = annealer.network.state
        self.rounds += 1
        while state.gates and (done := (budget.used - began) / span) < 1:
            temperature = hot + (TUNING.last_temperature - hot) * done
            budget.spend(anneal(annealer, temperature, min(budget.slice, LONGEST_SLICE), self.rng))
            self.evaluations += int(state.moves)
            self.gates_evaluated += int(state.moves * state.gates)
            if state.best_gates < len(self.best.gates):
                self.best = best_of(annealer.network)
            yield
