"""From a truth table's file to a problem, and to ever smaller circuits as models."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

from bpnumba.circuits.and_graphs import FALSE, TRUE, inversion, node_of
from bpnumba.circuits.circuit import Circuit, bits_of
from bpnumba.fitting.team import together
from bpnumba.instructions import LOGIC, numbered, token_of
from bpnumba.model import Model, constant
from bpnumba.problems import Problem
from bpnumba.programs import Program
from bpnumba.readers import truth_tables
from bpnumba.search import budget_for, search
from bpnumba.settings import GuidedSettings

READERS = {".pla": truth_tables.read_pla, ".truth": truth_tables.read_truth}
SUFFIXES = tuple(READERS)
INSTRUCTIONS = numbered(LOGIC.by_name["and"], LOGIC.by_name["not"])
AND, NOT = INSTRUCTIONS
# A large model is slow to make, so the next waits a pause, and some times as long as that took.
PAUSE = 0.2  # seconds
WAIT_FACTOR = 10


def circuit_problem(path: Path) -> Problem:
    """The problem of finding a circuit for the .pla or .truth file at `path`."""
    path = Path(path)
    table = READERS[path.suffix.lower()](path)
    inputs = bits_of(np.arange(table.values.shape[1], dtype=np.int32), len(table.inputs))
    return Problem(
        path.stem,
        "circuit",
        INSTRUCTIONS,
        inputs,
        table.values,
        variables=table.inputs,
        outputs=table.outputs,
    )


def fit(path: Path, settings: GuidedSettings, seed: int, jobs: int = 1) -> Iterator[Model]:
    """A right circuit for the file at `path`, and then smaller ones.

    The search has these `settings` and this `seed`, and under a time limit so many `jobs`.
    """
    budget = budget_for(settings)
    problem = circuit_problem(path)
    shown = None
    due = 0.0
    with closing(together(partial(search, problem, settings), budget, seed, jobs)) as steps:
        for progress in steps:
            circuit = progress.best.program
            began = budget.clock.seconds
            if circuit is not shown and began >= due:
                shown = circuit
                yield _model(circuit, problem)
                took = budget.clock.seconds - began
                budget.keep(took)
                due = budget.clock.seconds + PAUSE + WAIT_FACTOR * took
    if circuit is not shown:
        yield _model(circuit, problem)


def summary(model: Model) -> str:
    """The size and depth of a `model` that `fit` made."""
    gates = 0
    depths = {token_of(variable): 0 for variable in range(len(model.inputs))}
    for variable, program in enumerate(model.programs, len(model.inputs)):
        code = program.code.tolist()
        depth = max([depths.get(token, 0) for token in code])
        if code[-1] == AND.token:
            gates += 1
            depth += 1
        depths[token_of(variable)] = depth
    return (
        f"{gates:,} AND nodes for {len(model.inputs)} inputs and {len(model.outputs)} outputs, "
        f"checked on every row that matters; depth {max(depths.values()):,}"
    )


def _model(circuit: Circuit, problem: Problem) -> Model:
    """A program for each gate, and then one for each output."""
    graph = circuit.graph

    def read(literal: int) -> list[int]:
        variable = token_of(node_of(literal) - 1)  # a model has no node for false
        return [variable, NOT.token] if inversion(literal) else [variable]

    def program(code: list[int]) -> Program:
        return Program(np.array(code, np.int32), np.zeros(len(code)), INSTRUCTIONS)

    programs = [program([*read(a), *read(b), AND.token]) for a, b in graph.gates.tolist()]
    first_result = graph.inputs + len(programs)
    for literal in graph.outputs.tolist():
        if literal in (FALSE, TRUE):
            programs.append(constant(literal, INSTRUCTIONS))
        else:
            programs.append(program(read(literal)))
    results = range(first_result, graph.inputs + len(programs))
    return Model.discrete(
        "circuit", problem.variables, problem.outputs, programs, results, INSTRUCTIONS
    )
