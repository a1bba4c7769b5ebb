"""From a truth table to a small circuit that is right on every row that matters."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bpnumba.budget import Budget
from bpnumba.circuits.and_graphs import Graph, decision_diagram, tidy
from bpnumba.circuits.resubstitution import anneal, best_of, new_net, simulate
from bpnumba.instructions import numbered, operation
from bpnumba.kernels.interpret import one_hot
from bpnumba.kernels.rng import seeded
from bpnumba.model import Model, constant
from bpnumba.programs import Program
from bpnumba.readers.truth_tables import FREE, TruthTable, read_pla, read_truth
from bpnumba.settings import GuidedSettings

READERS = {".pla": read_pla, ".truth": read_truth}
SUFFIXES = tuple(READERS)
AND, NOT = INSTRUCTIONS = numbered(
    operation("and", [[0, 0], [0, 1]], "{} and {}"), operation("not", [1, 0], "not {}")
)
NET_WORDS = 16 << 20  # gates times words; a larger circuit stays as it was first built
HEATS, COLD = (0.4, 2.0), 0.25  # the range of a round's first heat, and its last
MOVES = 5000  # of a whole round, for each gate


class Rows(NamedTuple):
    """The rows that matter, shuffled so that any word is a fair sample of them."""

    inputs: np.ndarray  # [input, word]
    cares: np.ndarray  # [output, word]
    ones: np.ndarray  # [output, word]


def fit(path: Path, settings: GuidedSettings, seed: int) -> Iterator[Model]:
    """A right circuit at once, and then ever smaller ones."""
    budget, random = Budget(settings.time, settings.effort), np.random.default_rng(seed)
    table = READERS[Path(path).suffix.lower()](path)
    rows, shown, due = _rows(table, random), None, 0.0
    for best in _shrink(table, rows, budget, random):
        if best is not shown and budget.clock.seconds >= due:
            began, shown = budget.clock.seconds, best
            yield _checked_model(table, rows, best)
            # A large model is slow to make, so few are, and time is kept for the last.
            budget.reserve = budget.clock.seconds - began
            due = budget.clock.seconds + 0.2 + 10 * budget.reserve
    if best is not shown:
        yield _checked_model(table, rows, best)


def summary(model: Model) -> str:
    gates = sum(int((program.code == AND.token).sum()) for program in model.programs)
    return (
        f"{gates:,} AND nodes for {len(model.inputs)} inputs and {len(model.outputs)} outputs, "
        "checked on every row that matters"
    )


def _rows(table: TruthTable, random: np.random.Generator) -> Rows:
    numbers = random.permutation(np.flatnonzero((table.values != FREE).any(axis=0)))
    words = max(1, -(-len(numbers) // 64))
    # Some rows stand twice, as columns a power of two apart would thrash the cache.
    numbers = np.resize(numbers, 64 * (words + 8 * (words % 128 == 0)))
    bits = np.array([(numbers >> i & 1).astype(np.uint8) for i in range(len(table.inputs))])
    wanted = one_hot(table.values.take(numbers, axis=1), 2)
    return Rows(one_hot(bits, 2)[:, 1].copy(), wanted[:, 0] | wanted[:, 1], wanted[:, 1])


def _shrink(
    table: TruthTable, rows: Rows, budget: Budget, random: np.random.Generator
) -> Iterator[Graph]:
    """Anneal in rounds, each from a new diagram or the best circuit; keep yielding the best."""
    (inputs, words), rng = rows.inputs.shape, seeded(random.bit_generator.random_raw())

    def diagram(adders: bool) -> Graph:
        graph = decision_diagram(table.values, random, adders)
        budget.spend(inputs * (20_000 * inputs + 10 * table.values.size) + 2000 * len(graph.gates))
        return graph

    best = diagram(True)
    yield best
    for attempt in range(20):
        if budget.used < 0.1:
            best = min(best, diagram(attempt % 2 == 1), key=lambda graph: len(graph.gates))
            yield best
    start = best
    while 0 < len(best.gates) * words <= NET_WORDS and not budget.spent:
        net, gates, began = new_net(start, rows.inputs, rows.cares), len(best.gates), budget.used
        wanted = budget.share(MOVES * gates * (500 + gates * (10 + words / 8)))
        span = min(wanted, 1 - began)
        # A round that is cut short has less time to cool, so it starts cooler.
        hot = max(COLD, np.exp(random.uniform(*np.log(HEATS))) * (span / wanted) ** 0.15)
        while net.state["gates"][0] and (done := (budget.used - began) / span) < 1:
            budget.spend(anneal(net, hot + (COLD - hot) * done, min(budget.slice, 1 << 20), rng))
            if net.state["best"][0] < len(best.gates):
                best = best_of(net)
            yield best
        start = best
        if span < 0.5 and budget.used < 0.9 and random.random() < 0.6:
            start = diagram(random.random() < 0.5)


def _checked_model(table: TruthTable, rows: Rows, graph: Graph) -> Model:
    graph, first = tidy(graph), graph.inputs + 1
    batch = max(8, (1 << 20) // (first + len(graph.gates)))
    for start in range(0, rows.inputs.shape[1], batch):
        inputs, cares, ones = (part[:, start : start + batch] for part in rows)
        columns = np.zeros((first + len(graph.gates), inputs.shape[1]), np.uint64)
        columns[1:first] = inputs
        simulate(columns, graph.gates, first)
        got = columns[graph.outputs >> 1] ^ -(graph.outputs[:, None] & 1).astype(np.uint64)
        if ((got ^ ones) & cares).any():
            raise RuntimeError("the circuit is wrong, which is a fault in bpnumba")

    def read(literal: int) -> list[int]:
        return [4 * (literal // 2 - 1), NOT.token][: 1 + literal % 2]

    def program(code: list[int]) -> Program:
        return Program(np.array(code, np.int32), np.zeros(len(code)), INSTRUCTIONS)

    programs = [program([*read(a), *read(b), AND.token]) for a, b in graph.gates.tolist()]
    results = range(graph.inputs + len(programs), graph.inputs + len(programs) + len(rows.cares))
    for literal in graph.outputs.tolist():
        programs.append(program(read(literal)) if literal > 1 else constant(literal, INSTRUCTIONS))
    return Model.discrete("circuit", table.inputs, table.outputs, programs, results, INSTRUCTIONS)
