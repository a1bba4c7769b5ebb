"""The trace model: a tree that predicts the answers from a Push program's states (section 2.1)."""

from typing import NamedTuple

import numpy as np

from bpnumba.kernels.containers import empty_slots, first_with, slots_for
from bpnumba.kernels.jit import kernel
from bpnumba.kernels.reptree import LEAF, ClassTree, class_tree, learn_classes
from bpnumba.kernels.rng import mix
from bpnumba.problems import Problem
from bpnumba.push.machine import (
    EMPTY,
    FEATURES,
    STATES,
    Machine,
    above,
    equal,
    first_lane,
    lanes_of,
    load,
    run,
)
from bpnumba.push.program import PushProgram
from bpnumba.push.settings import PushSettings
from bpnumba.push.tasks import LANES
from bpnumba.support.layout import table, tree_text

SHOWN = 32  # cases in the table of `explain`


class TraceModel(NamedTuple):
    """The tree's columns are the distinct splits of the cases by a threshold on a feature."""

    tree: ClassTree
    feature: np.ndarray  # [column]
    threshold: np.ndarray  # [column]
    hashes: np.ndarray  # [column]
    slots: np.ndarray


def trace_model(target: np.ndarray) -> TraceModel:
    """A learner for up to LANES cases. Each answer is a class."""
    answers, classes = np.unique(target, return_inverse=True)
    columns = STATES * len(FEATURES) * len(target)
    return TraceModel(
        class_tree(classes, len(answers), columns),
        np.empty(columns, np.int64),
        np.empty(columns, np.float32),
        np.empty(columns, np.uint64),
        slots_for(columns),
    )


@kernel
def learn(model: TraceModel, machine: Machine) -> tuple[int, int]:
    """Learn from the features of the latest run. Returns the tree's nodes and its wrong cases."""
    lanes, planes, splits = lanes_of(machine, 0), model.tree.planes[0, 0], 0
    for feature, row in enumerate(machine.features):
        rest = lanes
        while rest:
            value = row[first_lane(rest)]
            rest &= ~equal(row, value)
            planes[splits] = higher = np.uint64(above(row, value) & lanes)
            model.feature[splits], model.threshold[splits] = feature, value
            splits += higher != 0
    # Most splits repeat an earlier one, which would win every tie.
    seen, columns = model.slots[: empty_slots(model.slots, splits)], 0
    for split in range(splits):
        planes[columns], model.hashes[columns] = planes[split], mix(planes[split])
        model.feature[columns] = model.feature[split]
        model.threshold[columns] = model.threshold[split]
        columns += first_with(seen, model.hashes, columns) == columns
    return learn_classes(model.tree, columns)


def adjusted(
    wrong: np.ndarray, nodes: np.ndarray, errors: np.ndarray, cases: int, settings: PushSettings
) -> np.ndarray:
    """PANGEA's fitness: wrong cases, scaled by the size and the errors of the trace model."""
    size_term = np.log2(nodes + 1) if settings.size_term else 1.0
    error_term = (errors + 1) / (cases + 1) if settings.error_term else 1.0
    return wrong * size_term * error_term


def explain(problem: Problem, text: str, settings: PushSettings) -> str:
    """A program's trace features, the tree that is learned from them, and its fitness."""
    inputs, target = problem.inputs[:, :LANES], problem.target[:LANES]
    program = PushProgram.parse(text, len(inputs), target.dtype == bool)
    machine, model = load(inputs, program.boolean, traced=True), trace_model(target)
    run(machine, program.code, 0)
    nodes, errors = learn(model, machine)
    cases = len(target)
    wrong = np.sum(machine.answers[:cases] != target)
    fitness = adjusted(wrong, nodes, errors, cases, settings)

    names = [f"{name} at {state + 1}/{STATES}" for state in range(STATES) for name in FEATURES]
    rows = [(f"in{element + 1}", values) for element, values in enumerate(inputs)]
    rows += [(name, row[:cases]) for name, row in zip(names, machine.features)]
    rows += [("answer", machine.answers[:cases]), ("target", target)]
    cells = [[name, *map(_shown, values[:SHOWN])] for name, values in rows]

    tree: list[list[str] | str] = []
    for column, label in zip(model.tree.column[:nodes], model.tree.label):
        if column == LEAF:
            tree.append(str(np.unique(target)[label]).lower())
        else:
            name, bound = names[model.feature[column]], model.threshold[column]
            signs = ("is empty", "is not empty"), (f"<= {_shown(bound)}", f"> {_shown(bound)}")
            tree.append([f"{name} {sign}" for sign in signs[int(bound != EMPTY)]])
    size_term = f" * log2({nodes} + 1)" * settings.size_term
    error_term = f" * ({errors} + 1) / ({cases} + 1)" * settings.error_term
    return "\n\n".join(
        [
            f"{program}\nis wrong on {wrong} of {cases} training cases.",
            f"Its stacks at {STATES} evenly spaced points of each run (1 is true, . is empty):",
            table(["case", *range(min(cases, SHOWN))], cells),
            f"The tree learned from them has {nodes} nodes and is wrong on {errors} cases:",
            tree_text(tree),
            f"fitness = {wrong}{size_term}{error_term}" + f" = {fitness:.4g}" * settings.traced,
        ]
    )


def _shown(value: float) -> str:
    return "." if value == EMPTY else str(int(value))
