"""A move that frees a formula's exponents, fits them together and rounds them again."""

from collections.abc import Iterator

import numpy as np

from bpnumba.guided_regression import normal_form as nf
from bpnumba.guided_regression import work
from bpnumba.guided_regression.constants import parameters, tune
from bpnumba.guided_regression.normal_form import Formula
from bpnumba.guided_regression.terms import MAX_VARIABLES, Supply
from bpnumba.programs import Program

NUDGE = 1e-3  # the most that is added to an exponent, to make it other than round
STEPS = (0.5, 1.0)  # that exponents are rounded to
POWER_NODES = 20  # that a power counts for, as it is slow


def refit_exponents(supply: Supply, parent: Program) -> Iterator[Formula]:
    """A `parent` times a power of each variable, fitted on the rows of a `supply`.

    A round exponent is structure to the fit of constants, so a wrong one would otherwise stay.
    """
    inputs = supply.rows.inputs
    used = [i for i in supply.variables(MAX_VARIABLES) if inputs[i].min() > 0]
    formula = nf.read(parent)
    scale, unscaled = nf.without_scale(formula)
    if formula.token == nf.PLUS and len(formula.parts) == 1:  # without the offset
        [(unscaled, scale)] = formula.parts
    powers = dict.fromkeys(map(nf.variable, used), 0.0) | dict(nf.factors(unscaled))
    for base in powers:
        if base.token != nf.EXP and supply.values(base, inputs).min() > 0:
            powers[base] += NUDGE * supply.rng.random()
    program = supply.writer.program(nf.product(powers.items(), scale * (1 + NUDGE)))
    free = parameters(program)
    if 2 * len(free.nodes) > inputs.shape[1]:
        return
    program, _, evaluations = tune(program, supply.rows, free)
    nodes = len(program) + POWER_NODES * len(powers)
    supply.budget.spend(work.tuning(evaluations, nodes, len(free.nodes), inputs.shape[1]))
    fitted = nf.read(program)
    for step in STEPS:
        yield _rounded(supply, fitted, step)
    yield fitted


def _rounded(supply: Supply, formula: Formula, step: float) -> Formula:
    _, unscaled = nf.without_scale(formula)
    changed = nf.product((base, step * np.round(p / step)) for base, p in nf.factors(unscaled))
    values = supply.values(changed, supply.rows.inputs) * supply.rows.weights
    wanted = supply.rows.target * supply.rows.weights
    return nf.total([(changed, values @ wanted / (values @ values))])
