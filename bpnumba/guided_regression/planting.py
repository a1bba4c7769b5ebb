"""The small move: plant a term where the derivatives say that it explains the residual."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from bpnumba.guided_regression import formulas as f
from bpnumba.guided_regression.formulas import Formula, call, product, read, total
from bpnumba.guided_regression.generalisation import fitted
from bpnumba.guided_regression.term_pool import MAX_VARIABLES, Supply
from bpnumba.guided_regression.tuning import differentiate
from bpnumba.kernels.linear import Selection, orthonormal
from bpnumba.programs import Program

SITES, TRIALS, MUTANTS = 6, 5, 3


def plant(supply: Supply, parent: Program) -> Iterator[Formula]:
    """The parent with a node v turned into v + c t or v (1 + c t), for the best terms t."""
    rng, rows = supply.rng, supply.sample(int(supply.rng.choice([128, 400, 1000])))
    formula, tape = read(parent), differentiate(parent, rows)
    used = supply.variables(int(rng.integers(3, MAX_VARIABLES)), formula)
    used += [i for i in f.variables(formula) if i not in used and rng.random() < 0.5]
    leaves = [f.variable(i) for i in rng.permutation(used)] + supply.parts(formula, 3)
    count = 80_000 // max(len(rows.target), 100)
    terms = supply.pool(leaves, rows, supply.instructions(len(leaves)), count)
    terms = terms | supply.bent(terms, count // 2) | terms.first(count // 6).logarithms()
    # What refitting the constants would do anyway is no merit of a term's.
    basis = orthonormal(tape.slopes[fitted(parent, loose=True)], rows.weights)
    prices = math.exp(rng.uniform(-6, -3)) * terms.sizes
    sites = [(int(node), rng.random() < 0.6) for node in rng.integers(len(parent), size=SITES)]
    found = []
    for node, scales in dict.fromkeys([(len(parent) - 1, False), *sites]):
        lever = tape.slopes[node] * tape.values[node] if scales else tape.slopes[node]
        selection = Selection(terms.columns, lever, orthonormal(basis, lever), tape.residual)
        supply.budget.spend(100_000 + terms.columns.size * (len(basis) + 4) // 20)
        left = np.maximum(selection.shares(), 1e-9) * (selection.residual @ selection.residual)
        scores, slopes = np.log(left) + prices, selection.along / selection.outside
        found += [(scores[i], node, scales, i, slopes[i]) for i in np.argsort(scores)[:2].tolist()]
    for _, node, scales, i, c in sorted(found)[:TRIALS]:
        term, usual = terms.formula(i), c * terms.columns[i].mean()
        if not scales:
            change = total([(term, c)], -usual if rng.random() < 0.6 else 0.0)
        elif term.token == f.LOG:
            change = product([(term.parts[0][0], c)], np.exp(-usual))
        elif rng.random() < 0.25:
            change = call(f.EXP, total([(term, c)], -usual))
        else:
            power = 1.0 if rng.random() < 0.67 else -1.0
            change = product([(total([(term, c * power)], 1 - usual * power), power)])
        yield read(parent, node, partial(call, f.TIMES if scales else f.PLUS, change))
    for node in rng.integers(len(parent), size=MUTANTS).tolist():
        yield read(parent, node, partial(_mutated, supply, np.median(tape.values[node])))


def _mutated(supply: Supply, usual: float, old: Formula) -> Formula:
    """A subformula with new constants to fit, or cut down, or inside another function."""
    rng, kind = supply.rng, supply.rng.integers(5)
    if kind == 0:
        return total([(old, 1.001)], usual * 0.001 * rng.integers(2))
    if kind == 1 or not old.parts:
        return f.constant(usual) if kind < 3 else f.variable(rng.choice(supply.varying))
    part = old.parts[rng.integers(len(old.parts))][0]
    unary = [each.token for each in supply.writer.instructions if each.arity == 1]
    if kind == 2 or not unary:
        return part
    return call(unary[rng.integers(len(unary))], part if kind == 3 else old)
