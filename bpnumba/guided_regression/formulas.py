"""Formulas in a normal form: sums of terms and products of powers, with like parts merged.

The algebra ignores the protected cases (x / x is 1 here, even at 0), so a search measures the
program that `Writer` makes of a formula, and never assumes that it equals another.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bpnumba.instructions import ARITHMETIC, CONSTANT, TOKEN, Instruction
from bpnumba.programs import Program

PLUS, MINUS, TIMES, DIVIDE, NEG = (TOKEN[name] for name in ["+", "-", "*", "%", "neg"])
SQRT, SQUARE, POW = (TOKEN[name] for name in ["sqrt", "square", "pow"])
SIN, COS, EXP, LOG = (TOKEN[name] for name in ["sin", "cos", "exp", "log"])


class Formula(NamedTuple):
    """A variable, a sum (PLUS), a product (TIMES), or any other instruction on its arguments."""

    token: int
    # Terms with their coefficients, or bases with their exponents, or arguments with 1.
    # An exponent that is not whole applies to the absolute value.
    parts: tuple[tuple["Formula", float], ...] = ()
    offset: float = 0.0  # of a sum; a constant is a sum without terms


Parts = Iterable[tuple[Formula, float]]
Postfix = list[int | float]  # tokens and constants
ONE = Formula(PLUS, (), 1.0)


def constant(number: float) -> Formula:
    return Formula(PLUS, (), float(number))


def variable(index: int) -> Formula:
    return Formula(4 * int(index))


def is_constant(formula: Formula) -> bool:
    return formula.token == PLUS and not formula.parts


def factors(formula: Formula) -> Parts:
    return formula.parts if formula.token == TIMES else ((formula, 1.0),)


def total(parts: Parts, offset: float = 0.0) -> Formula:
    merged: dict[Formula, float] = {}
    for part, scale in parts:
        offset += scale * part.offset
        for term, coefficient in part.parts if part.token == PLUS else ((part, 1.0),):
            merged[term] = merged.get(term, 0.0) + scale * coefficient
    terms = sorted(
        (t, round(c) * 1.0 if abs(abs(c) - 1) < 1e-14 else c) for t, c in merged.items() if c
    )
    if not offset and len(terms) == 1 and terms[0][1] == 1:
        return terms[0][0]
    return Formula(PLUS, tuple(terms), offset)


def product(parts: Parts, scale: float = 1.0) -> Formula:
    merged: dict[Formula, float] = {}
    exponents = []
    for part, power in parts:
        coefficient, part = without_scale(part)
        if coefficient != 1:
            scale *= float(np.float64(abs(coefficient) if power % 1 else coefficient) ** power)
        inner = factors(part)
        if power % 1 and any(p * power % 2 == 1 for _, p in inner):  # sqrt(x^2) is not x
            inner = ((part, 1.0),)
        for base, p in inner:
            if base.token == EXP:
                exponents.append((base.parts[0][0], p * power))
            elif base != ONE:
                merged[base] = merged.get(base, 0.0) + p * power
    if exponents and not is_constant(exponent := total(exponents)):
        merged[Formula(EXP, ((exponent, 1.0),))] = 1.0
    bases = sorted(item for item in merged.items() if item[1])
    if not bases:
        return constant(scale)
    result = bases[0][0] if len(bases) == 1 and bases[0][1] == 1 else Formula(TIMES, tuple(bases))
    return result if scale == 1 else total([(result, scale)])


def without_scale(formula: Formula) -> tuple[float, Formula]:
    """A number and a formula with this product. A sum in a product needs one constant less."""
    if formula.token != PLUS:
        return 1.0, formula
    if not formula.parts:
        return formula.offset, ONE
    first, scale = formula.parts[0]
    if len(formula.parts) == 1 and not formula.offset:
        return scale, first
    if abs(formula.offset) == 1 or any(abs(c) == 1 for _, c in formula.parts):
        scale = -1.0 if formula.offset <= 0 and all(c < 0 for _, c in formula.parts) else 1.0
    if scale == 1:
        return 1.0, formula
    terms = tuple((term, c / scale) for term, c in formula.parts)
    return scale, Formula(PLUS, terms, formula.offset / scale)


@lru_cache(maxsize=4096)  # a parent is read again for each change to it
def call(token: int, *arguments: Formula) -> Formula:
    """An instruction applied to formulas."""
    a, b = arguments[0], arguments[-1]
    if token in (PLUS, MINUS):
        return total([(a, 1.0), (b, 1.0 if token == PLUS else -1.0)])
    if token in (TIMES, DIVIDE):
        return product([(a, 1.0), (b, 1.0 if token == TIMES else -1.0)])
    if token == NEG:
        return total([(a, -1.0)])
    if token in (SQRT, SQUARE) or token == POW and is_constant(b):
        return product([(a, {SQRT: 0.5, SQUARE: 2.0}.get(token, b.offset))])
    if all(map(is_constant, arguments)):
        numbers = [each.offset for each in arguments] + [0.0, 0.0]
        try:
            return constant(ARITHMETIC[token >> 2].function(*numbers[: token & 3]))  # type: ignore[misc]
        except (ArithmeticError, ValueError):
            return constant(math.nan)
    if token == EXP and a.token == PLUS and 0 < abs(a.offset) < 200:
        return total([(call(EXP, total(a.parts)), math.exp(a.offset))])
    if token == EXP and a.token == PLUS and any(term.token == LOG for term, _ in a.parts):
        return product(
            (term.parts[0][0] if term.token == LOG else call(EXP, term), c) for term, c in a.parts
        )
    if (token, a.token) in ((EXP, LOG), (LOG, EXP)):
        return a.parts[0][0]
    if token == LOG and (scaled := without_scale(a))[0] != 1 and 0 < abs(scaled[0]) < math.inf:
        return total([(call(LOG, scaled[1]), 1.0)], math.log(abs(scaled[0])))
    if token == LOG and a.token == TIMES and len(a.parts) == 1:
        return total([(call(LOG, a.parts[0][0]), a.parts[0][1])])
    if token in (SIN, COS) and a.token == PLUS:
        return _wave(token, a)
    return Formula(token, tuple((each, 1.0) for each in arguments))


def _wave(token: int, angle: Formula) -> Formula:
    """A sine or cosine, with a positive frequency and a small phase."""
    sign, quarters = 1.0, angle.offset / (math.pi / 2)
    if all(c < 0 for _, c in angle.parts):
        sign, quarters, angle = -1.0 if token == SIN else 1.0, -quarters, call(NEG, angle)
    if abs(quarters) < 1e6:
        turn = round(quarters) if abs(quarters - round(quarters)) < 0.1 else 2 * round(quarters / 2)
        angle = total([(angle, 1.0)], -turn * math.pi / 2)
        quadrant = turn + (token == COS)
        sign, token = -sign if quadrant & 2 else sign, COS if quadrant & 1 else SIN
    return total([(Formula(token, ((angle, 1.0),)), sign)])


def rebuilt(formula: Formula, parts: Parts) -> Formula:
    """A formula of the same kind with other parts."""
    if formula.token == PLUS:
        return total(parts, formula.offset)
    if formula.token == TIMES:
        return product(parts)
    return call(formula.token, *(part for part, _ in parts))


def read(program: Program, node: int = -1, change: Callable[..., Formula] = constant) -> Formula:
    """A program's formula, with `change` applied to the subprogram that ends at `node`."""
    stack: list[Formula] = []
    for i, (token, number) in enumerate(zip(program.code.tolist(), program.numbers.tolist())):
        if arity := token & 3:
            stack[-arity:] = [call(token, *stack[-arity:])]
        else:
            stack.append(constant(number) if token == CONSTANT else Formula(token))
        if i == node:
            stack[-1] = change(stack[-1])
    return stack[0]


def subformulas(formula: Formula) -> Iterator[Formula]:
    yield formula
    for part, _ in formula.parts:
        yield from subformulas(part)


def variables(formula: Formula) -> list[int]:
    return sorted({each.token >> 2 for each in subformulas(formula) if not each.token & 3})


class Writer:
    """Writes formulas as short programs, keeping to a set of instructions where it can."""

    def __init__(self, instructions: Sequence[Instruction]) -> None:
        self.instructions, self.tokens = instructions, {each.token for each in instructions}
        self.postfix = lru_cache(maxsize=4096)(self._postfix)

    def program(self, formula: Formula) -> Program:
        postfix = self.postfix(formula)
        code = [CONSTANT if isinstance(each, float) else each for each in postfix]
        numbers = [each if isinstance(each, float) else 0.0 for each in postfix]
        return Program(np.array(code, np.int32), np.array(numbers))

    def allows(self, program: Program) -> bool:
        return all(token in self.tokens for token in program.code.tolist() if token & 3)

    def _postfix(self, formula: Formula) -> Postfix:
        if formula.token == PLUS:
            return self._sum(formula)
        if formula.token == TIMES:
            return self._product(formula.parts, 1.0)
        return [each for part, _ in formula.parts for each in self.postfix(part)] + [formula.token]

    def _sum(self, formula: Formula) -> Postfix:
        # Terms with one coefficient share it, and the sum opens with something positive.
        groups: dict[float, list[tuple[Formula, float]]] = {}
        for i, (term, c) in enumerate(sorted(formula.parts, key=lambda part: part[1] < 0)):
            groups.setdefault(-i if abs(c) == 1 else abs(c), []).append((term, c))
        items = []
        for (first, shared), *others in groups.values():
            rest = [(term, c / shared) for term, c in others]
            items.append((total([(first, 1.0), *rest]) if rest else first, shared))
        if formula.offset or not items:
            leads = items and items[0][1] < 0 and (formula.offset > 0 or items[0][1] == -1)
            items.insert(0 if leads else len(items), (ONE, formula.offset))
        postfix = self._product(factors(items[0][0]), items[0][1])
        for term, c in items[1:]:
            subtract = MINUS in self.tokens and (c < 0 or PLUS not in self.tokens)
            postfix += self._product(factors(term), -c if subtract else c)
            postfix.append(MINUS if subtract else PLUS)
        return postfix

    def _product(self, parts: Parts, scale: float) -> Postfix:
        # Bases with one exponent share it. `pow` would lose the sign of an odd power.
        groups: dict[float, tuple[list[Postfix], list[Postfix]]] = {1.0: ([], [])}
        for base, p in parts:
            if base != ONE:
                postfix, odd = self.postfix(base), abs(p) > 1 and p % 2 == 1
                for size in (1.0, abs(p) - 1) if odd else (abs(p),):
                    groups.setdefault(size, ([], []))[int(p < 0)].append(postfix)
        above, below = groups.pop(1.0)
        for size, (over, under) in groups.items():
            base_code = _ratio(over, under) if over else _ratio(under, [])
            (above if over else below).append(self._power(base_code, size))
        if scale == -1 and above and NEG in self.tokens:
            above[0] = [*above[0], NEG]
        elif scale in range(2, 9) and TIMES not in self.tokens:
            return _ratio(above, below) + [*_ratio(above, below), PLUS] * (int(scale) - 1)
        elif scale != 1:
            above.insert(0, [float(scale)])
        return _ratio(above, below)

    def _power(self, base: Postfix, power: float) -> Postfix:
        if power == 0.5 and SQRT in self.tokens:
            return [*base, SQRT]
        if power == 2 and SQUARE in self.tokens:
            return [*base, SQUARE]
        if POW in self.tokens or power not in range(2, 13, 2):
            return [*base, float(power), POW]
        square = [*base, SQUARE] if SQUARE in self.tokens else [*base, *base, TIMES]
        return _ratio([square] * int(power // 2), [])


def _ratio(above: list[Postfix], below: list[Postfix]) -> Postfix:
    postfix: Postfix = list(above[0]) if above else [1.0]
    for factor in above[1:]:
        postfix += [*factor, TIMES]
    return [*postfix, *_ratio(below, []), DIVIDE] if below else postfix
