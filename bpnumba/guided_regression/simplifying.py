"""Plainer versions of a fitted program: fewer constants, rounder ones, and shorter algebra."""

import math
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from bpnumba.budget import Budget
from bpnumba.guided_regression import formulas as f
from bpnumba.guided_regression.formulas import Formula, Writer, call, product, rebuilt, total
from bpnumba.guided_regression.generalisation import fitted
from bpnumba.guided_regression.tuning import Rows, differentiate
from bpnumba.instructions import CONSTANT
from bpnumba.programs import Program


def rewritings(formula: Formula) -> Iterator[Formula]:
    """Equal formulas one step away: a factor taken out or multiplied in, or logarithms joined."""
    parts = formula.parts
    if formula.token == f.PLUS:
        powers = [dict(f.factors(term)) for term, _ in parts]
        for base, p in sorted({item for each in powers for item in each.items()}):
            shared = [part for part, has in zip(parts, powers) if has.get(base, 0) / p >= 1]
            if len(shared) > 1:
                inside = total((product([(term, 1.0), (base, -p)]), c) for term, c in shared)
                rest = [part for part in parts if part not in shared]
                yield rebuilt(formula, [*rest, (product([(base, p), (inside, 1.0)]), 1.0)])
        if len(logs := [part for part in parts if part[0].token == f.LOG]) > 1:
            inside = product((term.parts[0][0], c / logs[0][1]) for term, c in logs)
            rest = [part for part in parts if part not in logs]
            yield rebuilt(formula, [*rest, (call(f.LOG, inside), logs[0][1])])
    for i, (part, number) in enumerate(parts):
        others = parts[:i] + parts[i + 1 :]
        if formula.token == f.TIMES and part.token == f.PLUS:
            terms = [*part.parts, (f.ONE, part.offset)] if part.offset else part.parts
            units = [total([term]) for term in terms]
            units += [f.constant(-1), *(f.constant(c) for _, c in terms)]
            units += [product([(base, -p / number)]) for base, p in others]
            units += [product((base, -p / number) for base, p in others)]
            for unit in units:
                inside = total((product([(term, 1.0), (unit, -1.0)]), c) for term, c in terms)
                yield product([*others, (inside, number), (unit, number)])
        for other in rewritings(part):
            yield rebuilt(formula, [*parts[:i], (other, number), *parts[i + 1 :]])


def shortest(formula: Formula, writer: Writer, budget: Budget, steps: int) -> list[Formula]:
    """The shortest formulas that a best-first search meets in some steps of rewriting."""
    sizes, waiting = {formula: len(writer.postfix(formula))}, [formula]
    for _ in range(steps):
        for other in rewritings(waiting.pop()) if waiting else ():
            budget.spend(2000 * sizes[formula])
            if budget.spent:
                break
            if other not in sizes:
                sizes[other] = len(writer.postfix(other))
                waiting.append(other)
        waiting.sort(key=lambda each: -sizes[each])
    least = min(sizes.values())
    return [each for each, size in sizes.items() if size == least and each != formula][:steps]


def constrained(program: Program, rows: Rows, limit: float) -> Iterator[Program]:
    """The program with a constant made zero, round or equal to another, where that costs least.

    The constants' covariance gives each cost, as a share of the error that must be under `limit`,
    and how the others should make up for it.
    """
    tape, free = differentiate(program, rows), fitted(program, loose=True)
    numbers, slopes, count = program.numbers[free], tape.slopes[free], len(free)
    lengths = np.linalg.norm(slopes, axis=1)
    correlations = np.einsum("ik,jk->ij", slopes, slopes) / np.outer(lengths, lengths)
    if not np.isfinite(correlations).all():
        return
    unit, (i, j) = np.eye(count), np.triu_indices(count, 1)
    covariance = np.linalg.inv(correlations + 1e-12 * unit) / np.outer(lengths, lengths)
    exponents = np.append(program.code, 0)[free + 1] == f.POW
    nearest = np.where(exponents, np.round(2 * numbers) / 2, np.sign(numbers))
    ties = unit[i] - np.sign(numbers[i] * numbers[j])[:, None] * unit[j]
    contrasts, wanted = np.vstack([unit, unit, ties]), np.r_[0 * numbers, nearest, 0 * i]
    gaps, shifts = contrasts @ numbers - wanted, contrasts @ covariance
    variances = np.sum(shifts * contrasts, axis=1)
    costs = np.where(gaps == 0, np.inf, gaps**2 / variances) / (tape.residual @ tape.residual)
    # A zero saves the most nodes, and of so many pairs some are close by chance.
    costs *= np.r_[np.ones(count), 3 / (1 + 30 * exponents), np.full(len(i), 10)]
    for k in np.argsort(costs)[:2].tolist():
        if costs[k] < limit:
            moved = np.where(numbers % 0.5, numbers - shifts[k] * gaps[k] / variances[k], numbers)
            if k < 2 * count:
                moved[k % count] = wanted[k]
            else:
                first, second = i[k - 2 * count], j[k - 2 * count]
                moved[second] = math.copysign(moved[first], numbers[second])
            yield _with(program, free, moved.tolist())


def snapped(program: Program, tolerance: float) -> Program:
    """The program with each constant as a simple fraction, perhaps with pi, where one is near."""
    seen: dict[float, float] = {}

    def simplest(number: float) -> float:
        for unit in (1, math.pi, 1 / math.pi):
            simple = float(Fraction(number / unit).limit_denominator(100)) * unit
            if abs(simple - number) <= tolerance * (min(abs(number), 100) if simple else 0.01):
                return simple
        short = float(f"{number:.7g}")
        if abs(short - number) <= 1e-4 * tolerance * abs(number):
            return short
        return math.copysign(seen.setdefault(abs(short), number), number)  # equals stay equal

    free = fitted(program)
    return _with(program, free, [simplest(number) for number in program.numbers[free].tolist()])


def rounded(program: Program, rows: Rows) -> Program:
    """The program with the fewest digits that change its error by about 1 in 10,000."""
    tape, free = differentiate(program, rows), np.flatnonzero(program.code == CONSTANT)
    allowed = np.sqrt(1e-4 * (tape.residual @ tape.residual) / max(len(free), 1))
    slacks = allowed / np.linalg.norm(tape.slopes[free], axis=1)
    numbers = []
    for number, slack in zip(program.numbers[free].tolist(), slacks.tolist()):
        options = (float(f"{number:.{digits}g}") for digits in range(3, 17))
        numbers.append(next((each for each in options if abs(each - number) <= slack), number))
    return _with(program, free, numbers)


def _with(program: Program, nodes: np.ndarray, numbers: list[float]) -> Program:
    changed = program.numbers.copy()
    changed[nodes] = numbers
    return Program(program.code, changed)
