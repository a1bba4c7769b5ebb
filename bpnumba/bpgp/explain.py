"""The method at work on one program: its trace, its model, its objectives and its useful parts."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from bpnumba.bpgp.archive import utility
from bpnumba.bpgp.behavior import UNKNOWN, Tree, fingerprint_rows, model, new_modeller
from bpnumba.bpgp.evaluation import arrange, evaluate
from bpnumba.bpgp.evolution import as_leaves
from bpnumba.bpgp.node_store import new_store
from bpnumba.bpgp.objectives import INDIVIDUAL, OBJECTIVES
from bpnumba.bpgp.operators import link
from bpnumba.bpgp.settings import TreeSettings, parameters_of
from bpnumba.errors import InputError
from bpnumba.instructions import CONSTANT
from bpnumba.kernels import regression_tree, reptree
from bpnumba.kernels.interpret import trace
from bpnumba.kernels.reptree import LEAF, ClassTree
from bpnumba.kernels.rng import seeded
from bpnumba.problems import Problem
from bpnumba.programs import Program
from bpnumba.support import layout
from bpnumba.support.layout import figure

SHOWN_TESTS = 32
SHOWN_NODES = 16
MAX_SIZE = 10_000


class Examination(NamedTuple):
    """One program, evaluated as a run would evaluate it."""

    measures: Any  # an INDIVIDUAL
    tree: Tree
    nodes: np.ndarray  # [column of the tree]: the program's node
    useful: list[int]  # U(p), as nodes of the program


def explain(problem: Problem, text: str, settings: TreeSettings, seed: int) -> str:
    """What a run on a `problem`, with these `settings` and `seed`, sees in a program `text`."""
    program = problem.parse(text)
    if len(program) > MAX_SIZE:
        raise InputError(f"the program has {len(program):,} nodes; explain takes {MAX_SIZE:,}")
    seen = _examine(problem, program, settings, seed)
    p = seen.measures
    worth = figure(utility.py_func(p["model_error"], max(len(seen.useful), 1)))
    parts = [f"n{i + 1}  {worth}  {program.subprogram(i).readable()}" for i in seen.useful]
    objectives = [
        f"{letter} = {figure(objective(*(p[name] for name in parameters_of(objective))))}"
        for letter, objective in OBJECTIVES.items()
    ]
    return f"""Program for {problem.name}: {program.readable()}

Trace table: a column for each node, a row for each test
{_trace_table(problem, program, seen.useful)}

Tree learned from it
{layout.tree_text(list(_tree_nodes(seen)))}

Objectives, from {p["size"]} program nodes and {p["model_size"]} tree nodes
{"   ".join(objectives)}

Useful subprograms, each with its utility
""" + ("\n".join(parts) or "none: no column helps the tree")


def _examine(problem: Problem, program: Program, settings: TreeSettings, seed: int) -> Examination:
    constants = np.unique(program.numbers[program.code == CONSTANT])
    code = as_leaves(program, len(problem.inputs), constants)
    tests, sample = arrange(problem, seed, constants)
    store = new_store(len(problem.inputs) + len(constants), tests.spare, 1, len(code))
    modeller = new_modeller(tests, problem.target[sample], settings, len(code))
    individuals = np.zeros(1, INDIVIDUAL)
    useful = np.empty((1, len(sample)), np.int64)
    chosen = np.zeros(1, np.int64)
    # As the store's only program, its places are the numbers of its nodes.
    individuals["program"] = link(store, code, np.empty(len(code), np.int64))
    individuals["useful"] = UNKNOWN
    evaluate(store, tests, individuals, chosen)
    fingerprint_rows(store)
    model(modeller, store, tests, seeded(seed), individuals, chosen, useful)
    p = individuals[0]
    return Examination(p, modeller.tree, modeller.places, useful[0, : p["useful"]].tolist())


def _trace_table(problem: Problem, program: Program, useful: list[int]) -> str:
    """Of a large table: tests spread evenly, and the useful nodes before any others."""
    words = str(program).split()
    tests = np.unique(np.linspace(0, problem.tests - 1, SHOWN_TESTS).round().astype(int))
    by_interest = dict.fromkeys([len(words) - 1, *useful, *range(len(words))])
    nodes = sorted(list(by_interest)[:SHOWN_NODES])
    values = np.vstack([trace(program, problem.inputs[:, tests])[nodes], problem.target[tests]])
    rows = [[test, *map(figure, row)] for test, row in zip(tests, values.T.tolist())]
    header = ["test", *(f"n{node + 1}" for node in nodes), "target"]
    table = layout.table(header, [["", *(words[node] for node in nodes), ""], *rows])
    if len(tests) == problem.tests and len(nodes) == len(words):
        return table
    return f"{table}\n({len(tests)} of {problem.tests} tests, {len(nodes)} of {len(words)} nodes)"


def _tree_nodes(seen: Examination) -> Iterator[str | list[str]]:
    tree = seen.tree

    def described(column: int, answer: str, tests: list[str]) -> str | list[str]:
        return answer if column == LEAF else [f"n{seen.nodes[column] + 1} {t}" for t in tests]

    if isinstance(tree, ClassTree):
        tests = [f"= {value}" for value in range(len(tree.planes) + 1)]
        for column, label in reptree.preorder(tree):
            yield described(column, "no test" if label is None else str(label), tests)
    else:
        for column, value in regression_tree.preorder(tree, seen.measures["model_size"]):
            yield described(column, figure(value), [f"< {figure(value)}", f">= {figure(value)}"])
