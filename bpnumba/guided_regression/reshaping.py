"""Moves that keep a program's arguments, and change what one node makes of them."""

from collections.abc import Iterator

import numpy as np

from bpnumba.guided_regression import normal_form as nf
from bpnumba.guided_regression import work
from bpnumba.guided_regression.constants import Tape, differentiate, jacobian, parameters
from bpnumba.guided_regression.normal_form import Formula
from bpnumba.guided_regression.series import expansions
from bpnumba.guided_regression.shapes import landmarks, shaped, some_shapes
from bpnumba.guided_regression.terms import Supply
from bpnumba.instructions import CONSTANT, arity_of
from bpnumba.kernels.linear import Selection, orthonormal
from bpnumba.programs import Program

ROWS = 200
BENDS = (0, 1, 2, 3)  # the powers of a node's value that may be added to it
BENDINGS = 4  # the best, by the derivatives
TRIALS = 2  # the best, once fitted
SAME_DIGITS = 6  # of the gains at two nodes that are one place to the algebra
LARGEST_EXPONENT_STEP = 0.3
SHAPES = 24
SHAPE_DRAWS = 24  # of each shape's constants
SHAPE_TRIALS = 8
PEAK_SHARE = 0.1  # of the rows
PRICE = 0.05  # of a node, as a share of the error
LINEAR = (nf.PLUS, nf.MINUS, nf.TIMES, nf.NEG)


def bend(supply: Supply, parent: Program) -> Iterator[Formula]:
    """A `parent` with one more constant, where its derivatives on a `supply`'s rows want it most.

    A node v becomes v + c, c v, a power of v, or a function that starts as v + c v^2 or v + c v^3.
    """
    yield from supply.sifted(_bendings(supply, parent), TRIALS)


def _bendings(supply: Supply, parent: Program) -> Iterator[Formula]:
    rows = supply.sample(ROWS)
    tape = differentiate(parent, rows)
    values = tape.values
    logarithms = np.log(values * np.sign(values[:, :1]))  # a power would lose a changing sign
    middles = logarithms.mean(axis=1)
    changes = [*(values**power for power in BENDS), values * (logarithms - middles[:, None])]
    levers = np.vstack([tape.slopes * change for change in changes])
    basis = orthonormal(jacobian(tape, parameters(parent, loose=True)))
    selection = Selection(levers, np.ones(len(rows.target)), basis, tape.residual)
    supply.budget.spend(work.assessment(len(parent), ROWS) + work.LOGARITHM * levers.size)
    shares, places = np.unique(selection.shares().round(SAME_DIGITS), return_index=True)
    for place in places[shares < 1][:BENDINGS].tolist():
        kind, node = divmod(place, len(parent))
        step = selection.along[place] / selection.outside[place]
        old = nf.read(parent.subprogram(node))
        if kind in BENDS:
            options = _bent(supply, old, kind, step)
        else:
            step = np.clip(step, -LARGEST_EXPONENT_STEP, LARGEST_EXPONENT_STEP)
            scale = np.sign(values[node, 0]) * np.exp(-step * middles[node])
            options = [nf.product([(old, 1 + step)], scale)]
        for new in options:
            yield nf.read(parent, node, lambda _, new=new: new)


def _bent(supply: Supply, formula: Formula, power: int, step: float) -> list[Formula]:
    """Functions of a formula v whose series start with v + step v^power."""
    if power <= 1:
        return [nf.total([(formula, 1.0), (nf.product([(formula, power)]), step)])]
    correction = nf.product([(formula, power - 1)], step)
    known = [e for e in expansions(supply.writer) if e.order == 1 and e.step == power - 1]
    factors = filter(None, (each.starting(correction) for each in known))
    return [nf.call(nf.TIMES, formula, factor) for factor in factors]


def reshape(supply: Supply, parent: Program) -> Iterator[Formula]:
    """A `parent` with the best shapes from a `supply` in place of one of its functions."""
    yield from supply.sifted(_reshapings(supply, parent), TRIALS)


def _reshapings(supply: Supply, parent: Program) -> Iterator[Formula]:
    rows = supply.sample(ROWS)
    tape = differentiate(parent, rows)
    supply.budget.spend(work.assessment(len(parent), ROWS))
    if not (functions := _functions(tape)):
        return
    node, inner = supply.pick(functions)
    lever = tape.slopes[node]
    wanted = lever * tape.values[node] + tape.residual
    offset = wanted @ lever / (lever @ lever)
    chosen = some_shapes(supply, SHAPES)
    argument = supply.terms([nf.read(parent.subprogram(inner))], rows)
    sources = np.zeros((len(chosen), SHAPE_DRAWS), int)
    terms = shaped(
        supply, argument, sources, chosen, landmarks(wanted - offset * lever, PEAK_SHARE)
    )
    selection = Selection(terms.columns, lever, orthonormal(lever), wanted)
    supply.budget.spend(work.sweep(terms.columns.shape))
    scores = (selection.shares() * np.exp(PRICE * terms.sizes)).reshape(sources.shape)
    for shape in np.argsort(scores.min(axis=1))[:SHAPE_TRIALS].tolist():
        term = shape * SHAPE_DRAWS + int(scores[shape].argmin())
        c = selection.along[term] / selection.outside[term]
        mean = terms.columns[term] * lever @ lever / (lever @ lever)
        new = nf.total([(terms.formula(term), c)], offset - c * mean)
        yield nf.read(parent, node, lambda _, new=new: new)


def _functions(tape: Tape) -> list[tuple[int, int]]:
    """Pairs of nodes: the first is a function of the second alone, and no straight line in it."""
    inner: list[int] = []  # for each node, the deepest that it is a function of
    curved: list[bool] = []
    for node, token in enumerate(tape.code.tolist()):
        arguments = tape.arguments[node, : arity_of(token)].tolist()
        arguments = [each for each in arguments if tape.code[each] != CONSTANT]
        sources = [inner[each] for each in arguments]
        if sources and all(
            (tape.values[each] == tape.values[sources[0]]).all() for each in sources
        ):
            inner.append(sources[0])
            bends = token not in LINEAR or token == nf.TIMES and len(arguments) > 1
            curved.append(bends or any(curved[each] for each in arguments))
        else:
            inner.append(node)
            curved.append(False)
    return [(node, inner[node]) for node in range(len(inner)) if curved[node]]
