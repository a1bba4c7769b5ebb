"""Plainer versions of a fitted program: fewer constants, rounder ones, and shorter algebra."""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from bpnumba.budget import Budget
from bpnumba.guided_regression import normal_form as nf
from bpnumba.guided_regression import work
from bpnumba.guided_regression.constants import (
    Rows,
    Tape,
    differentiate,
    jacobian,
    parameters,
    with_values,
)
from bpnumba.guided_regression.noise import HUGE
from bpnumba.guided_regression.normal_form import Formula, call, product, rebuilt, total
from bpnumba.guided_regression.writing import Writer
from bpnumba.instructions import CONSTANT, arity_of
from bpnumba.kernels.linear import Regression, orthonormal
from bpnumba.programs import Program

# What weighs on a constraint's rise in the error. A zero saves the most nodes, a round exponent is
# likely, and of so many pairs some are close by chance.
ZERO_WEIGHT = 1.0
UNIT_WEIGHT = 2.0
EXPONENT_WEIGHT = 0.1
TIE_WEIGHT = 10.0
NODE_SQUARES = 25.0  # the most that a node is worth trying to save, in the variances of one row
CONSTRAINTS = 2  # that are tried at a time
RIDGE = 1e-12
CANCELLED = 1e-7  # of a coefficient
LARGEST_DENOMINATOR = 100
SHORT_DIGITS = 7
SHORT_TOLERANCE = 1e-4  # of that for a fraction
FEWEST_DIGITS = 3
ALL_DIGITS = 17
ROUNDING_SHARE = 1e-4  # of the error, that dropping digits may add


def rewritings(formula: Formula) -> Iterator[Formula]:
    """Formulas that are equal to `formula`, and one step of algebra away."""
    if formula.token == nf.PLUS:
        yield from _factored(formula)
        yield from _squares_completed(formula)
    if formula.token in (nf.MIN, nf.MAX):
        yield from _shifted(formula)
    for i, (part, number) in enumerate(formula.parts):
        before = formula.parts[:i]
        after = formula.parts[i + 1 :]
        if formula.token == nf.TIMES and part.token == nf.PLUS:
            yield from _rescaled(part, number, before + after)
        if formula.token == nf.TIMES and part.token in (nf.SIN, nf.COS) and number == 2:
            doubled = call(nf.COS, total([(part.argument, 2.0)]))
            square = total([(doubled, 0.5 if part.token == nf.COS else -0.5)], 0.5)
            yield product([*before, (square, 1.0), *after])
        for other in rewritings(part):
            yield rebuilt(formula, [*before, (other, number), *after])


def _factored(formula: Formula) -> Iterator[Formula]:
    """A sum with a common factor taken out, or with its logarithms joined."""
    parts = formula.parts
    powers = [dict(nf.factors(term)) for term, _ in parts]
    for base, p in sorted({item for each in powers for item in each.items()}):
        shared = [part for part, has in zip(parts, powers) if has.get(base, 0) / p >= 1]
        if len(shared) > 1:
            inside = total((product([(term, 1.0), (base, -p)]), c) for term, c in shared)
            rest = [part for part in parts if part not in shared]
            yield rebuilt(formula, [*rest, (product([(base, p), (inside, 1.0)]), 1.0)])
    logs = [(term, c) for term, c in parts if term.token == nf.LOG and c]
    if len(logs) > 1:
        _, first = logs[0]
        inside = product((term.argument, c / first) for term, c in logs)
        rest = [part for part in parts if part not in logs]
        yield rebuilt(formula, [*rest, (call(nf.LOG, inside), first)])


def _squares_completed(formula: Formula) -> Iterator[Formula]:
    """A sum with a u^2 + b u written as a (u + b/2a)^2 - b^2/4a, where other terms then cancel."""
    terms = [(nf.exponents(term), term) for term in nf.summands(formula)]
    for powers, square in terms:
        for base, power in powers.items():
            linear = [term for has, term in terms if has.get(base) == power / 2]
            if power % 2 or not linear:
                continue
            root = product([(base, power / 2)])
            shifts = [product([(term, 1.0), (square, -1.0), (root, 1.0)], 0.5) for term in linear]
            scale = product([(square, 1.0), (root, -2.0)])
            rest = total((term, 1.0) for _, term in terms if term not in (square, *linear))
            excess = [product([(scale, 1), (a, 1), (b, 1)]) for a in shifts for b in shifts]
            left = _difference(rest, total((term, 1.0) for term in excess))
            if len(nf.summands(left)) < len(nf.summands(rest)) or left == nf.constant(0):
                inside = total((each, 1.0) for each in [root, *shifts])
                yield call(nf.PLUS, product([(scale, 1.0), (inside, 2.0)]), left)


def _difference(first: Formula, second: Formula) -> Formula:
    """One sum less another, without the terms that only rounding keeps from cancelling."""
    sizes = {unit: abs(c) for c, unit in map(nf.without_scale, nf.summands(first))}
    terms = map(nf.without_scale, nf.summands(call(nf.MINUS, first, second)))
    return total((unit, c) for c, unit in terms if abs(c) > CANCELLED * sizes.get(unit, 0.0))


def _rescaled(factor: Formula, power: float, others: nf.Parts) -> Iterator[Formula]:
    """A product with something taken out of a factor that is a sum, or multiplied into it."""
    terms = [*factor.parts, (nf.ONE, factor.offset)] if factor.offset else factor.parts
    units = [total([term]) for term in terms]
    units += [nf.constant(-1), *(nf.constant(c) for _, c in terms)]
    units += [product([(base, -p / power)]) for base, p in others]
    units.append(product((base, -p / power) for base, p in others))
    for unit in units:
        inside = total((product([(term, 1.0), (unit, -1.0)]), c) for term, c in terms)
        yield product([*others, (inside, power), (unit, power)])


def _shifted(formula: Formula) -> Iterator[Formula]:
    """A minimum or maximum with the offset of an argument taken out of both, or their signs."""
    arguments = [part for part, _ in formula.parts]
    opposite = nf.MIN if formula.token == nf.MAX else nf.MAX
    yield total([(call(opposite, *(call(nf.NEG, each) for each in arguments)), -1.0)])
    for offset in [each.offset for each in arguments if each.offset]:
        moved = [total([(each, 1.0)], -offset) for each in arguments]
        yield total([(call(formula.token, *moved), 1.0)], offset)


def shortest(formula: Formula, writer: Writer, budget: Budget, steps: int) -> list[Formula]:
    """The rewritings of a `formula` that a `writer` makes shortest.

    A best-first search takes so many `steps`, unless the `budget` ends.
    """
    sizes = {formula: len(writer.postfix(formula))}
    waiting = [formula]
    for _ in range(steps):
        if not waiting:
            break
        for other in rewritings(waiting.pop()):
            budget.spend(work.REWRITING * sizes[formula])
            if budget.spent:
                break
            if other not in sizes:
                sizes[other] = len(writer.postfix(other))
                waiting.append(other)
        waiting.sort(key=lambda each: -sizes[each])
    least = min(sizes.values())
    return [each for each, size in sizes.items() if size == least and each != formula][:steps]


def constrained(program: Program, rows: Rows, limit: float) -> Iterator[Program]:
    """A `program` with a constant made zero, round or equal to another, where that costs least.

    The constants' covariance on the `rows` gives each cost, as a share of the error that must be
    under `limit`, and how the others should make up for it.
    """
    tape = differentiate(program, rows)
    free = parameters(program, loose=True)
    numbers = program.numbers[free.nodes]
    slopes = jacobian(tape, free)
    count = len(numbers)
    lengths = np.linalg.norm(slopes, axis=1)
    scales = np.outer(lengths, lengths)
    correlations = np.einsum("ik,jk->ij", slopes, slopes) / scales
    if not np.isfinite(correlations).all():
        return
    unit = np.eye(count)
    covariance = np.linalg.inv(correlations + RIDGE * unit) / scales
    exponents = np.append(program.code, 0)[free.nodes + 1] == nf.POW
    nearest = np.where(exponents, np.round(2 * numbers) / 2, np.sign(numbers))
    firsts, seconds = np.triu_indices(count, 1)
    ties = unit[firsts] - np.sign(numbers[firsts] * numbers[seconds])[:, None] * unit[seconds]
    contrasts = np.vstack([unit, unit, ties])
    wanted = np.concatenate([np.zeros(count), nearest, np.zeros(len(ties))])
    gaps = contrasts @ numbers - wanted
    shifts = contrasts @ covariance
    variances = np.sum(shifts * contrasts, axis=1)
    costs = np.where(gaps == 0, np.inf, gaps**2 / variances) / (tape.residual @ tape.residual)
    costs[:count] *= ZERO_WEIGHT
    costs[count : 2 * count] *= np.where(exponents, EXPONENT_WEIGHT, UNIT_WEIGHT)
    costs[2 * count :] *= TIE_WEIGHT
    for k in np.argsort(costs)[:CONSTRAINTS].tolist():
        if costs[k] < limit:
            moved = np.where(numbers % 0.5, numbers - shifts[k] * gaps[k] / variances[k], numbers)
            if k < 2 * count:
                moved[k % count] = wanted[k]
            else:
                second = seconds[k - 2 * count]
                moved[second] = math.copysign(moved[firsts[k - 2 * count]], numbers[second])
            yield with_values(program, free, moved)


def pruned(program: Program, rows: Rows, scale: float) -> Iterator[Formula]:
    """A `program` with a part made a constant, or a line in its argument, where that costs least.

    The slopes on some `rows` give the rise in the squared error, once the other constants have
    made up for the change. On all rows it would be `scale` times as large.
    """
    tape = differentiate(program, rows)
    free = parameters(program, loose=True)
    slopes = jacobian(tape, free)
    starts, products = _extents(tape)
    scaled = products[free.nodes]
    options = []
    for node, token in enumerate(program.code[:-1].tolist()):
        if token == CONSTANT:
            continue
        argument = _varying_argument(tape, node)
        has_constant = CONSTANT in program.code[[tape.arguments[node, 0], node - 1]]
        if has_constant and token in (nf.PLUS, nf.MINUS, nf.TIMES):
            continue  # pruning its other argument is the same
        lever = tape.slopes[node]
        # Neither a constant inside the part nor one that scales it could make up for its loss.
        outside = (free.nodes < starts[node]) | (free.nodes > node)
        outside &= (starts[scaled] > node) | (scaled < node)
        basis = orthonormal(slopes[outside], lever, lever * tape.values[argument])
        change = lever * tape.values[node] + tape.residual
        along = basis @ change
        bend = np.sum((change - along @ basis) ** 2) - tape.residual @ tape.residual
        saved = NODE_SQUARES * (node - starts[node] + 1)
        options.append(_Pruning(scale * (bend + along[-1] ** 2) / saved, node, linear=False))
        if arity_of(token) == 1 and token != nf.NEG or token == nf.POW or has_constant:
            options.append(_Pruning(scale * bend / NODE_SQUARES, node, linear=True))
    for _, node, linear in sorted(each for each in options if each.rise < 1)[:CONSTRAINTS]:
        argument = _varying_argument(tape, node)
        line = Regression(tape.values, np.ones(len(program)), tape.values[node], tape.slopes[node])
        fit = line.fit([argument] if linear else [], 0.0)
        inner = nf.read(program.subprogram(argument))
        new = total([(inner, c) for c in fit.slopes.values()], fit.offset)
        yield nf.read(program, node, lambda _, new=new: new)


def _varying_argument(tape: Tape, node: int) -> int:
    first = tape.arguments[node, 0]
    return node - 1 if tape.code[first] == CONSTANT else first


def _extents(tape: Tape) -> tuple[np.ndarray, np.ndarray]:
    """For each node, the first of its subprogram, and the last of the product that it is in."""
    starts = np.arange(len(tape.code))
    products = starts.copy()
    for node in np.flatnonzero(arity_of(tape.code)):
        starts[node] = starts[tape.arguments[node, 0]]
    for node in np.flatnonzero(np.isin(tape.code, (nf.TIMES, nf.DIVIDE)))[::-1]:
        products[tape.arguments[node, :2]] = products[node]
    return starts, products


class _Pruning(NamedTuple):
    rise: float  # in the squared error, as a share of what the nodes that go would be worth
    node: int
    linear: bool


def snapped(program: Program, tolerance: float) -> Program:
    """A `program` with constants as simple fractions, perhaps with pi, within a `tolerance`."""
    seen: dict[float, float] = {}

    def simplest(number: float) -> float:
        if not abs(number) < HUGE:
            return number
        for unit in (1, math.pi, 1 / math.pi):
            simple = float(Fraction(number / unit).limit_denominator(LARGEST_DENOMINATOR)) * unit
            if simple and abs(simple - number) <= tolerance * min(abs(number), LARGEST_DENOMINATOR):
                return simple
        short = float(f"{number:.{SHORT_DIGITS}g}")
        if abs(short - number) <= SHORT_TOLERANCE * tolerance * abs(number):
            return short
        return math.copysign(seen.setdefault(abs(short), number), number)  # equals stay equal

    free = parameters(program)
    values = [simplest(number) for number in program.numbers[free.nodes].tolist()]
    return with_values(program, free, np.array(values))


def rounded(program: Program, rows: Rows) -> Program:
    """A `program` with only the digits that affect its error on some `rows`."""
    tape = differentiate(program, rows)
    free = parameters(program)
    allowed = np.sqrt(ROUNDING_SHARE * (tape.residual @ tape.residual) / max(len(free.nodes), 1))
    slacks = allowed / np.linalg.norm(jacobian(tape, free), axis=1)
    values = []
    for number, slack in zip(program.numbers[free.nodes].tolist(), slacks.tolist()):
        options = (float(f"{number:.{digits}g}") for digits in range(FEWEST_DIGITS, ALL_DIGITS))
        values.append(next((each for each in options if abs(each - number) <= slack), number))
    return with_values(program, free, np.array(values))
