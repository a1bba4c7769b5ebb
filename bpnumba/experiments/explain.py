"""The method at work on one program: its trace, its model, its objectives and its useful parts."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from bpnumba.bpgp.archive import utility
from bpnumba.bpgp.behavior import Tree, fingerprint_rows, model, new_modeller
from bpnumba.bpgp.evaluation import arrange, evaluate
from bpnumba.bpgp.forest import new_forest
from bpnumba.bpgp.objectives import INDIVIDUAL, OBJECTIVES
from bpnumba.bpgp.operators import link
from bpnumba.configs import PushSettings, TreeSettings
from bpnumba.errors import InputError
from bpnumba.experiments.summary import figure
from bpnumba.experiments.trial import Setup, perform
from bpnumba.instructions import CONSTANT
from bpnumba.kernels.interpret import trace
from bpnumba.kernels.regression_tree import node_value
from bpnumba.kernels.reptree import LEAF, ClassTree
from bpnumba.kernels.rng import seeded
from bpnumba.problems import Problem
from bpnumba.programs import Program
from bpnumba.support import layout

MOST_TESTS, MOST_NODES = 32, 16  # that the trace table shows
MAX_SIZE = 10_000


def explain(setup: Setup, seed: int, text: str | None) -> str:
    """Explain a program, or with no text the best of a run."""
    problem, settings = setup.problem, setup.settings
    if text is None:
        text = perform((setup, seed))["program"]
    if isinstance(settings, PushSettings):
        from bpnumba.push.explain import explain as explain_push

        return explain_push(problem, text, settings)
    assert isinstance(settings, TreeSettings)
    program = problem.parse(text)
    if len(program) > MAX_SIZE:
        raise InputError(f"the program has {len(program):,} nodes; explain takes {MAX_SIZE:,}")

    # The engine has no constants, so each becomes one more variable.
    constants, code = np.flatnonzero(program.code == CONSTANT), program.code.copy()
    code[constants] = 4 * (len(problem.inputs) + np.arange(len(constants)))
    columns = np.repeat(program.numbers[constants, None], len(problem.target), axis=1)
    inputs = np.vstack([problem.inputs, columns.astype(problem.inputs.dtype)])
    p, tree, nodes, rows, useful = _examine(replace(problem, inputs=inputs), code, settings, seed)

    worth = figure(utility.py_func(p.model_error, max(len(useful), 1)))
    parts = [f"n{i + 1}  {worth}  {program.subprogram(i).readable()}" for i in useful]
    objectives = [f"{letter} = {figure(formula(p))}" for letter, formula in OBJECTIVES.items()]
    return f"""Program for {problem.name}: {program.readable()}

Trace table: a column for each node, a row for each test
{_trace_table(problem, program, useful)}

Tree learned from it
{layout.tree_text(_tree_nodes(tree, nodes, rows))}

Objectives, from {p.size} program nodes and {p.model_size} tree nodes
{"   ".join(objectives)}

Useful subprograms, each with its utility
""" + ("\n".join(parts) or "none: no column helps the tree")


def _examine(
    problem: Problem, code: np.ndarray, settings: TreeSettings, seed: int
) -> tuple[SimpleNamespace, Tree, np.ndarray, np.ndarray, list[int]]:
    """Evaluate one program as a run would.

    Returns its measures, its tree, the program node and trace row that each of the tree's nodes
    splits on, and U(p).
    """
    tests, sample = arrange(problem, seed)
    forest = new_forest(len(problem.inputs), tests.spare, 1, len(code))
    modeller = new_modeller(tests, sample, settings, len(code))
    individuals, useful = np.zeros(1, INDIVIDUAL), np.empty(len(sample), np.int64)
    # As the forest's only program, its places are the numbers of its nodes.
    individuals["program"] = link(forest, code, np.empty(len(code), np.int64))
    evaluate(forest, tests, individuals, np.zeros(1, np.int64))
    fingerprint_rows(forest)
    model(modeller, forest, tests, seeded(seed), individuals[0], useful)
    p = SimpleNamespace(**dict(zip(INDIVIDUAL.names or (), individuals[0].item())))
    columns = modeller.tree.column[: p.model_size]
    nodes = np.where(columns == LEAF, LEAF, modeller.places[columns])
    return (
        p,
        modeller.tree,
        nodes,
        forest.trace[forest.code[nodes.clip(0)]],
        useful[: p.useful].tolist(),
    )


def _trace_table(problem: Problem, program: Program, useful: list[int]) -> str:
    """Of a large table: tests spread evenly, and the useful nodes before any others."""
    count, words = len(problem.target), str(program).split()
    tests = np.unique(np.linspace(0, count - 1, MOST_TESTS).round().astype(int))
    nodes = sorted(list(dict.fromkeys([len(words) - 1, *useful, *range(len(words))]))[:MOST_NODES])
    values = np.vstack([trace(program, problem.inputs[:, tests])[nodes], problem.target[tests]])
    rows = [[test, *map(figure, row)] for test, row in zip(tests, values.T.tolist())]
    header = ["test", *(f"n{node + 1}" for node in nodes), "target"]
    table = layout.table(header, [["", *(words[node] for node in nodes), ""], *rows])
    if len(tests) < count or len(nodes) < len(words):
        return f"{table}\n({len(tests)} of {count} tests, {len(nodes)} of {len(words)} nodes)"
    return table


def _tree_nodes(tree: Tree, nodes: np.ndarray, rows: np.ndarray) -> list[str | list[str]]:
    described: list[str | list[str]] = []
    for i, node in enumerate(nodes):
        if isinstance(tree, ClassTree):
            answer = str(tree.label[i]) if tree.label[i] >= 0 else "no test"
            tests = [f"= {value}" for value in range(len(tree.planes) + 1)]
        else:
            answer = figure(node_value(tree, i, rows[i]))
            tests = [f"< {answer}", f">= {answer}"]
        described.append(answer if node == LEAF else [f"n{node + 1} {test}" for test in tests])
    return described
