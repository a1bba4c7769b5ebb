"""What PANGEA sees in one program, as text."""

import numpy as np

from bpnumba.kernels.reptree import LEAF, preorder
from bpnumba.problems import Problem
from bpnumba.push.lanes import EMPTY
from bpnumba.push.machine import FEATURES, STATES, Machine, load, run
from bpnumba.push.program import PushProgram
from bpnumba.push.settings import PushSettings
from bpnumba.push.tasks import LANES
from bpnumba.push.trace_model import TraceModel, adjusted, learn, trace_model
from bpnumba.support.layout import table, tree_text

SHOWN_CASES = 32
FEATURE_NAMES = [f"{name} at {state + 1}/{STATES}" for state in range(STATES) for name in FEATURES]


def explain(problem: Problem, text: str, settings: PushSettings) -> str:
    """The trace of the program `text` on a `problem`, its tree, and its fitness by `settings`."""
    inputs = problem.inputs[:, :LANES]
    target = problem.target[:LANES]
    cases = len(target)
    program = PushProgram.parse(text, len(inputs), target.dtype == bool)
    machine = load(inputs, program.boolean, traced=True)
    run(machine, program.code, 0)
    model = trace_model(target)
    nodes, errors = learn(model, machine)
    wrong = np.sum(machine.answers[:cases] != target)

    fitness = f"fitness = {wrong}"
    if settings.size_term:
        fitness += f" * log2({nodes} + 1)"
    if settings.error_term:
        fitness += f" * ({errors} + 1) / ({cases} + 1)"
    if settings.traced:
        fitness += f" = {adjusted(wrong, nodes, errors, cases, settings):.4g}"
    return "\n\n".join(
        [
            f"{program}\nis wrong on {wrong} of {cases} training cases.",
            f"Its stacks at {STATES} evenly spaced points of each run (1 is true, . is empty):",
            _trace_table(machine, inputs, target),
            f"The tree learned from them has {nodes} nodes and is wrong on {errors} cases:",
            _tree(model, np.unique(target)),
            fitness,
        ]
    )


def _trace_table(machine: Machine, inputs: np.ndarray, target: np.ndarray) -> str:
    rows = {f"in{element + 1}": values for element, values in enumerate(inputs)}
    rows.update(zip(FEATURE_NAMES, machine.features.reshape(-1, LANES)))
    rows.update(answer=machine.answers, target=target)
    cases = min(len(target), SHOWN_CASES)
    cells = [[name, *map(_shown, values[:cases])] for name, values in rows.items()]
    return table(["case", *range(cases)], cells)


def _tree(model: TraceModel, answers: np.ndarray) -> str:
    texts: list[list[str] | str] = []
    for column, label in preorder(model.tree):
        if column == LEAF:
            texts.append(str(answers[label]).lower())
            continue
        name = FEATURE_NAMES[model.feature[column]]
        threshold = model.threshold[column]
        if threshold == EMPTY:
            texts.append([f"{name} is empty", f"{name} is not empty"])
        else:
            texts.append([f"{name} <= {_shown(threshold)}", f"{name} > {_shown(threshold)}"])
    return tree_text(texts)


def _shown(value: float) -> str:
    return "." if value == EMPTY else str(int(value))
