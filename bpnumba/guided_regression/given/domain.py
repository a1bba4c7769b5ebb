"""Rows on which a form is undefined. The engine's instructions would hide them.

Where a column is zero and the form has a limit, as `1/(1 + (k/dose)^n)` has, the limit is taken.
"""

from dataclasses import replace

import numpy as np

from bpnumba.errors import InputError
from bpnumba.guided_regression.given.form import Form, Node
from bpnumba.problems import Problem
from bpnumba.programs import Program

NUDGE = 1e-9  # a share of the column's least size other than zero
CLOSER = 1e-3  # a limit holds at this share of the nudge too
SAME_LIMIT = 0.01  # a share of the target's range
FUNCTIONS = {"sqrt": "the root", "log": "the logarithm", "pow": "a power", "arcsin": "the arcsine"}


def refuse_undefined(form: Form, inputs: np.ndarray) -> None:
    """Raise an error if no constants could define the `form` on all rows of the `inputs`."""
    for domain in form.domains:
        argument = domain.node.arguments[0]
        if argument.constants:
            continue
        values = _typical_values(form, argument, inputs)
        outside = np.flatnonzero((values < domain.least) | (values > domain.greatest))
        if len(outside):
            raise InputError(
                f"the formula takes {FUNCTIONS[domain.node.name]} of {values[outside[0]]:g}"
                f"{_where(form, argument, inputs[:, outside[0]])}, which is not a real number"
            )


def with_limits(form: Form, inputs: np.ndarray, nudge: float = NUDGE) -> Form:
    """The `form` with a `nudge` added to each column whose zeros in the `inputs` it divides by."""
    words = str(form.program).split()
    for column in _singular_columns(form, inputs):
        sizes = np.abs(inputs[column])
        step = 10.0 ** np.floor(np.log10(nudge * sizes[sizes > 0].min(initial=np.inf)))
        nudged = f"x{column} {step:.0e} +"
        words = [nudged if word == f"x{column}" else word for word in words]
    variables = len(form.variables) + len(form.constants)
    program = Program.parse(" ".join(words), variables, form.program.instructions)
    return replace(form, program=program)


def refuse_poles(form: Form, problem: Problem, constants: np.ndarray) -> None:
    """Raise an error if the `form`, with these `constants`, has no limit on a row of `problem`."""
    near = with_limits(form, problem.inputs)
    nearer = with_limits(form, problem.inputs, NUDGE * CLOSER)
    change = near.values(near.root, problem.inputs, constants)
    change -= nearer.values(nearer.root, problem.inputs, constants)
    poles = np.flatnonzero(~(np.abs(change) <= SAME_LIMIT * np.ptp(problem.target)))
    if len(poles):
        where = _where(form, form.root, problem.inputs[:, poles[0]])
        raise InputError(f"the formula is infinite{where}; leave out such rows")


def _singular_columns(form: Form, inputs: np.ndarray) -> list[int]:
    """The columns whose zeros make a divisor, or a logarithm's argument, zero."""
    columns = set()
    for node in form.root.walk():
        if node.name not in ("%", "log"):
            continue
        argument = node.arguments[-1]
        for row in inputs.T[_typical_values(form, argument, inputs) == 0]:
            zeros = {each for each in argument.columns if row[each] == 0 and inputs[each].any()}
            if not zeros and not argument.constants:
                fault = "divides by zero" if node.name == "%" else "takes the logarithm of zero"
                raise InputError(f"the formula {fault}{_where(form, argument, row)}")
            columns |= zeros
    return sorted(columns)


def _typical_values(form: Form, node: Node, inputs: np.ndarray) -> np.ndarray:
    """A node's values, with constants at which nothing cancels by chance."""
    return form.values(node, inputs, np.sqrt(np.arange(len(form.constants)) + np.pi))


def _where(form: Form, node: Node, row: np.ndarray) -> str:
    cells = [f"{form.variables[column]} is {row[column]:g}" for column in sorted(node.columns)]
    return f" where {' and '.join(cells)}" if cells else ""
