"""The regression search's fit of constants, beside SciPy's: `python -m runs.solver`."""

import time
from functools import lru_cache

import numpy as np
from scipy.optimize import least_squares

from bpnumba.guided_regression.constants import (
    Rows,
    differentiate,
    jacobian,
    parameters,
    tune,
    with_values,
)

from .laws import TUNED_CURVES, UNTUNED_CURVES, laboratory, program_of
from .publish import SEED, publish, table

STARTS = 10
SPREAD = 0.05  # of a start from the law's constants, as a share
CLOSE = 1.01  # times the lower of the two squared errors


def ours(program, rows, free):
    return tune(program, rows, free).error


def scipy(program, rows, free):
    @lru_cache(1)
    def tape(*values):
        return differentiate(with_values(program, free, np.array(values)), rows)

    fit = least_squares(
        lambda values: -tape(*values).residual,
        program.numbers[free.nodes],
        lambda values: jacobian(tape(*values), free).T,
        method="lm",
    )
    return 2 * fit.cost


def starts():
    """A program near each curve's law, its rows and its parameters, several times over."""
    rng = np.random.default_rng(SEED)
    for name, curve in (TUNED_CURVES | UNTUNED_CURVES).items():
        problem = laboratory(name, curve, SEED).problem
        rows = Rows(problem.inputs, problem.target, np.ones(problem.tests))
        law = program_of(curve.formula.replace("{", "").replace("}", ""), ["x"])
        free = parameters(law, loose=True)
        for _ in range(STARTS):
            values = law.numbers[free.nodes] * rng.normal(1, SPREAD, len(free.nodes))
            yield with_values(law, free, values), rows, free


@np.errstate(all="ignore")
def main():
    fits = list(starts())
    errors = {}
    seconds = {}
    for name, solver in {"bpnumba": ours, "SciPy": scipy}.items():
        solver(*fits[0])  # compiles
        began = time.process_time()
        errors[name] = np.array([solver(*fit) for fit in fits])
        seconds[name] = time.process_time() - began
    bar = CLOSE * np.fmin(*errors.values())
    rows = [[name, sum(errors[name] <= bar), 1000 * seconds[name] / len(fits)] for name in errors]
    publish(
        "solver",
        "Fitting constants, beside SciPy",
        f"The laboratory curves of runs/laws.py, each from {STARTS} starts near its constants. "
        "SciPy's `least_squares` runs MINPACK on our compiled values and derivatives. A fit is "
        f"good if its squared error is within {CLOSE - 1:.0%} of the lower of the two.",
        table(["solver", f"good fits of {len(fits)}", "CPU milliseconds a fit"], rows),
    )


if __name__ == "__main__":
    main()
