"""Terms with constants inside: simple functions of a term, at a random scale and centre.

A shape is an outer function of an inner one, or any one instruction. Compositions of so few parts
give decays, peaks, steps and saturations of many kinds.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bpnumba.guided_regression import normal_form as nf
from bpnumba.guided_regression import work
from bpnumba.guided_regression.model_selection import instruction_nats
from bpnumba.guided_regression.normal_form import Formula
from bpnumba.guided_regression.terms import Supply, Terms
from bpnumba.guided_regression.writing import Writer
from bpnumba.kernels.interpret import outputs
from bpnumba.programs import Program

# In postfix, where x0 is the scaled term and x1 is a power.
INNER = ("x0", "x0 square", "x0 exp", "x0 x1 pow")
OUTER = (
    "{}",
    "1 1 {} + %",
    "1 {} 1 - %",
    "{0} 1 {0} + %",
    "{} neg exp",
    "1 {} neg exp -",
    "1 {} + log",
    "1 {} + sqrt",
    "1 {} + x1 pow",
)
ARGUMENT = nf.variable(0)
PLAIN = (nf.PLUS, nf.MINUS, nf.TIMES, nf.DIVIDE, nf.NEG, nf.POW)  # these need no shape
KINDS = 4  # of shapes, among many terms
DEPTH = 0.6  # the less, the more often a shape takes a large term
SHIFT_CHANCE = 0.6
SCALES = (0.2, 12.0)  # the size of the argument on some row
POWERS = (0.3, 5.0)
PREFERENCE = 0.3  # a shape's chance is its prior probability to this power


class Shape(NamedTuple):
    """A function of x0, and perhaps of a power x1."""

    formula: Formula
    program: Program
    nats: float  # of its instructions


@lru_cache(maxsize=8)
def shapes(writer: Writer) -> list[Shape]:
    """All that a `writer` can write, plainest first."""
    texts = [outer.format(inner) for outer in OUTER for inner in INNER]
    formulas = [nf.read(Program.parse(text, 2)) for text in texts]
    for each in writer.instructions:
        if each.token not in PLAIN and each.arity == 1:
            formulas.append(nf.call(each.token, ARGUMENT))
        elif each.token not in PLAIN and each.arity == 2:
            formulas += [nf.call(each.token, ARGUMENT, nf.constant(c)) for c in (0, 1)]
            formulas.append(nf.call(each.token, nf.ONE, ARGUMENT))
    programs = {formula: writer.program(formula) for formula in formulas if formula.parts}
    found = [Shape(f, p, instruction_nats(p)) for f, p in programs.items() if writer.allows(p)]
    return sorted(found, key=lambda shape: shape.nats)


def some_shapes(supply: Supply, count: int) -> list[Shape]:
    """Up to `count` random shapes that suit a `supply`, mostly plain ones."""
    known = shapes(supply.writer)
    nats = np.array([shape.nats for shape in known])
    order = np.argsort(PREFERENCE * nats - supply.rng.gumbel(size=len(known)))
    return [known[i] for i in order[:count]]


def landmarks(residual: np.ndarray, share: float) -> np.ndarray:
    """Rows to centre shapes on. Half are the `share` with the largest `residual`, to find peaks."""
    order = np.argsort(-np.abs(residual))
    return np.concatenate([order, np.resize(order[: 1 + int(share * len(order))], len(order))])


def shaped(
    supply: Supply,
    terms: Terms,
    sources: np.ndarray,
    chosen: Sequence[Shape],
    centre_rows: np.ndarray | None = None,
) -> Terms:
    """Each `chosen` shape of some `terms`, whose indices are its row of `sources`.

    The `supply` draws each one's constants. Centres stand on the `centre_rows`, or on any.
    """
    rng = supply.rng
    size = sources.shape
    columns = terms.columns
    rows = columns.shape[1]
    shifted = rng.random(size) < SHIFT_CHANCE
    places = rng.choice(rows if centre_rows is None else centre_rows, size)
    centres = np.where(shifted, columns[sources, places], 0.0)
    # The larger of two rows, since a correction often shows only where its term is large.
    spans = np.abs(columns[sources, rng.integers(rows, size=(2, *size))] - centres).max(axis=0)
    scales = rng.choice([-1, 1], size) * supply.log_uniform(SCALES, size) / spans
    powers = rng.choice([-1, 1], size) * supply.log_uniform(POWERS, size)
    values = (columns[sources] - centres[..., None]) * scales[..., None]
    for shape, block, power in zip(chosen, values, powers):
        inputs = np.array([block.ravel(), np.repeat(power, rows)])
        block[:] = outputs(shape.program, inputs, exact=False).reshape(block.shape)
    supply.budget.spend(work.shaping(len(chosen), values.size))

    def formula(term: int) -> Formula:
        at = divmod(term, size[1])
        row, _ = at
        argument = nf.total([(terms.formula(sources[at]), scales[at])], -scales[at] * centres[at])
        return nf.substituted(chosen[row].formula, [argument, nf.constant(powers[at])])

    nodes = np.array([len(shape.program) for shape in chosen]).reshape(-1, 1)
    sizes = terms.sizes[sources] + 1 + nodes + 2 * shifted
    return Terms(values.reshape(-1, rows), sizes.ravel(), formula)


def some_shaped(supply: Supply, terms: Terms, count: int) -> Terms:
    """About `count` shapes of `terms`, mostly of the small ones, drawn by a `supply`."""
    chosen = some_shapes(supply, KINDS)
    depths = supply.rng.random((len(chosen), count // KINDS)) ** DEPTH
    return shaped(supply, terms, (len(terms.sizes) ** depths).astype(int) - 1, chosen)
