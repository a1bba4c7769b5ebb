"""Formulas in a normal form: sums of terms and products of powers, with like parts merged.

The algebra ignores the protected cases (x / x is 1 here, even at 0), so a search measures the
program that is written for a formula, and never assumes that it equals another.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bpnumba.instructions import ARITHMETIC, CONSTANT, TOKEN, arity_of, index_of, token_of
from bpnumba.programs import Program

PLUS = TOKEN["+"]
MINUS = TOKEN["-"]
TIMES = TOKEN["*"]
DIVIDE = TOKEN["%"]
NEG = TOKEN["neg"]
SQRT = TOKEN["sqrt"]
SQUARE = TOKEN["square"]
POW = TOKEN["pow"]
SIN = TOKEN["sin"]
COS = TOKEN["cos"]
EXP = TOKEN["exp"]
LOG = TOKEN["log"]
ABS = TOKEN["abs"]
MIN = TOKEN["min"]
MAX = TOKEN["max"]
ARCSIN = TOKEN["arcsin"]
ODD = (TOKEN["tanh"], ARCSIN, TOKEN["arctan"])

LAST_PLACE = 1e-14
LARGEST_EXPONENT = 200  # of a factor that is taken out of an exponential
MOST_TURNS = 1e6  # of a phase that is still worth reducing
NEAR_QUARTER = 0.1  # of a quarter turn: a phase this near turns a sine into a cosine
LARGEST_ROUND = 12


class Formula(NamedTuple):
    """A variable, a sum (PLUS), a product (TIMES), or any other instruction on its arguments."""

    token: int
    # Terms with their coefficients, or bases with their exponents, or arguments with 1.
    # An exponent that is not whole applies to the absolute value.
    parts: tuple[tuple[Formula, float], ...] = ()
    offset: float = 0.0  # of a sum; a constant is a sum without terms

    @property
    def argument(self) -> Formula:
        """The first argument, term or base."""
        return self.parts[0][0]


Parts = Iterable[tuple[Formula, float]]
ONE = Formula(PLUS, (), 1.0)


def constant(number: float) -> Formula:
    """The formula of a `number`."""
    return Formula(PLUS, (), float(number))


def variable(index: int) -> Formula:
    """The formula of the variable with this `index`."""
    return Formula(token_of(int(index)))


def is_constant(formula: Formula) -> bool:
    """Whether a `formula` is a number."""
    return formula.token == PLUS and not formula.parts


def is_round(number: float) -> bool:
    """Whether a `number` is a small whole or half, which counts as structure and not as fitted."""
    return number % 0.5 == 0 and abs(number) <= LARGEST_ROUND


def factors(formula: Formula) -> Parts:
    """A `formula`'s bases and exponents."""
    return formula.parts if formula.token == TIMES else ((formula, 1.0),)


def exponents(formula: Formula) -> dict[Formula, float]:
    """The exponent of each base in a `formula`, whatever its scale."""
    _, unscaled = without_scale(formula)
    return dict(factors(unscaled))


def terms(formula: Formula) -> Parts:
    """A `formula`'s terms and coefficients, without its offset."""
    return formula.parts if formula.token == PLUS else ((formula, 1.0),)


def summands(formula: Formula) -> list[Formula]:
    """A `formula`'s terms times their coefficients, and its offset if it has one."""
    found = [total([term]) for term in terms(formula)]
    return [*found, constant(formula.offset)] if formula.offset else found


def total(parts: Parts, offset: float = 0.0) -> Formula:
    """The sum of an `offset` and some `parts`, each a formula and its coefficient."""
    merged: dict[Formula, float] = {}
    for part, scale in parts:
        offset += scale * part.offset
        for term, coefficient in terms(part):
            merged[term] = merged.get(term, 0.0) + scale * coefficient
    kept = sorted(
        (term, math.copysign(1.0, c) if abs(abs(c) - 1) < LAST_PLACE else float(c))
        for term, c in merged.items()
        if c
    )
    if not offset and len(kept) == 1 and kept[0][1] == 1:
        return kept[0][0]
    return Formula(PLUS, tuple(kept), float(offset))


def product(parts: Parts, scale: float = 1.0) -> Formula:
    """The product of a `scale` and some `parts`, each a formula and its exponent."""
    merged: dict[Formula, float] = {}
    growths = []  # the arguments of exponentials
    for part, power in parts:
        coefficient, part = without_scale(part, divides=power < 0)
        if coefficient != 1:
            scale *= _power(coefficient, power)
        inner = factors(part)
        if power % 1 and any(p * power % 2 == 1 for _, p in inner):  # sqrt(x^2) is not x
            inner = ((part, 1.0),)
        for base, p in inner:
            if base.token == PLUS and power < 0 < p and base is not part:
                coefficient, base = without_scale(base, divides=True)
                scale *= _power(coefficient, p * power)
            if base.token == EXP:
                growths.append((base.argument, p * power))
            elif base.token == ABS and p * power % 2 != 1:
                merged[base.argument] = merged.get(base.argument, 0.0) + p * power
            elif base != ONE:
                merged[base] = merged.get(base, 0.0) + p * power
    if growths and not is_constant(exponent := total(growths)):
        merged[Formula(EXP, ((exponent, 1.0),))] = 1.0
    bases = sorted((base, float(p)) for base, p in merged.items() if p)
    if not bases:
        return constant(scale)
    result = bases[0][0] if len(bases) == 1 and bases[0][1] == 1 else Formula(TIMES, tuple(bases))
    return result if scale == 1 else total([(result, scale)])


def _power(number: float, power: float) -> float:
    return float(np.float64(abs(number) if power % 1 else number) ** power)


def without_scale(formula: Formula, divides: bool = False) -> tuple[float, Formula]:
    """A number and a formula whose product is `formula`: a sum as a factor needs one constant less.

    A sum that `divides` is written 1 + c exp(...) or 1 + c x^-p, as people do.
    """
    if formula.token != PLUS:
        return 1.0, formula
    if not formula.parts:
        return formula.offset, ONE
    first, scale = formula.parts[0]
    if len(formula.parts) == 1 and not formula.offset:
        return scale, first
    if divides and not is_round(formula.offset) and all(_fades(term) for term, _ in formula.parts):
        scale = formula.offset
    elif abs(formula.offset) == 1 or any(abs(c) == 1 for _, c in formula.parts):
        negative = formula.offset <= 0 and all(c < 0 for _, c in formula.parts)
        scale = -1.0 if negative else 1.0
    if scale == 1:
        return 1.0, formula
    scaled = tuple((term, c / scale) for term, c in formula.parts)
    return scale, Formula(PLUS, scaled, formula.offset / scale)


def _fades(term: Formula) -> bool:
    return all(base.token == EXP or p < 0 for base, p in factors(term))


@lru_cache(maxsize=4096)  # a parent is read again for each change to it
def call(token: int, *arguments: Formula) -> Formula:
    """The instruction with this `token`, applied to some formulas as its `arguments`."""
    first = arguments[0]
    last = arguments[-1]
    if token in (PLUS, MINUS):
        return total([(first, 1.0), (last, 1.0 if token == PLUS else -1.0)])
    if token in (TIMES, DIVIDE):
        return product([(first, 1.0), (last, 1.0 if token == TIMES else -1.0)])
    if token == NEG:
        return total([(first, -1.0)])
    if token in (SQRT, SQUARE) or token == POW and is_constant(last):
        return product([(first, {SQRT: 0.5, SQUARE: 2.0}.get(token, last.offset))])
    if all(map(is_constant, arguments)) and index_of(token) < len(ARITHMETIC):
        return constant(ARITHMETIC[index_of(token)].at(*(each.offset for each in arguments)))
    if token == EXP:
        return _exponential(first)
    if token == LOG:
        return _logarithm(first)
    if token in (SIN, COS) and first.token == PLUS:
        return _wave(token, first)
    if token in (MIN, MAX):
        return _extreme(token, first, last)
    if token == ABS:
        scale, unscaled = without_scale(first)
        return total([(_applied(ABS, unscaled), abs(scale))])
    if token in ODD and _falls(first):
        return total([(_applied(token, call(NEG, first)), -1.0)])
    return _applied(token, *arguments)


def _applied(token: int, *arguments: Formula) -> Formula:
    return Formula(token, tuple((each, 1.0) for each in arguments))


def _falls(formula: Formula) -> bool:
    return all(c < 0 for _, c in terms(formula))


def _exponential(exponent: Formula) -> Formula:
    if exponent.token == LOG:
        return exponent.argument
    if 0 < abs(exponent.offset) < LARGEST_EXPONENT:
        return total([(call(EXP, total(exponent.parts)), math.exp(exponent.offset))])
    if not exponent.offset and any(term.token == LOG for term, _ in terms(exponent)):
        return product((call(EXP, term), c) for term, c in exponent.parts)
    return _applied(EXP, exponent)


def _logarithm(argument: Formula) -> Formula:
    if argument.token == EXP:
        return argument.argument
    if argument.token == ABS:
        return call(LOG, argument.argument)
    scale, unscaled = without_scale(argument)
    if scale != 1 and 0 < abs(scale) < math.inf:
        return total([(call(LOG, unscaled), 1.0)], math.log(abs(scale)))
    if argument.token == TIMES and len(argument.parts) == 1:
        base, power = argument.parts[0]
        return total([(call(LOG, base), power)])
    return _applied(LOG, argument)


def _wave(token: int, angle: Formula) -> Formula:
    """A sine or cosine, with a positive frequency and a small phase."""
    sign = 1.0
    if _falls(angle):
        sign = -1.0 if token == SIN else 1.0
        angle = call(NEG, angle)
    quarters = angle.offset / (math.pi / 2)
    if abs(quarters) < MOST_TURNS:
        near = abs(quarters - round(quarters)) < NEAR_QUARTER
        turn = round(quarters) if near else 2 * round(quarters / 2)
        angle = total([(angle, 1.0)], -turn * math.pi / 2)
        halves, odd = divmod(turn + (token == COS), 2)
        sign = -sign if halves % 2 else sign
        token = COS if odd else SIN
    return total([(_applied(token, angle), sign)])


def _extreme(token: int, first: Formula, second: Formula) -> Formula:
    """A minimum or maximum, with any constant last, and then with no scale inside."""
    if is_constant(first):
        return _extreme(token, second, first)
    scale, unscaled = without_scale(first)
    if not is_constant(second) or not 0 < abs(scale) < math.inf:
        return first if first == second else _applied(token, first, second)
    if scale < 0 and not first.offset:
        token = MIN if token == MAX else MAX
    elif scale < 0:  # max(c - x, 0) reads better than -min(x - c, 0)
        scale = -scale
        unscaled = call(NEG, unscaled)
    return total([(_applied(token, unscaled, constant(second.offset / scale + 0.0)), scale)])


def rebuilt(formula: Formula, parts: Parts) -> Formula:
    """A formula of the same kind as `formula`, with other `parts`."""
    if formula.token == PLUS:
        return total(parts, formula.offset)
    if formula.token == TIMES:
        return product(parts)
    return call(formula.token, *(part for part, _ in parts))


def substituted(formula: Formula, values: Sequence[Formula]) -> Formula:
    """A `formula` with other `values` in place of its variables."""
    if not arity_of(formula.token):
        return values[index_of(formula.token)]
    return rebuilt(formula, [(substituted(part, values), n) for part, n in formula.parts])


def replaced(formula: Formula, old: Formula, new: Formula) -> Formula:
    """A `formula` with `new` wherever `old` stands."""
    if formula == old:
        return new
    if not formula.parts:
        return formula
    return rebuilt(formula, [(replaced(part, old, new), n) for part, n in formula.parts])


def read(program: Program, node: int = -1, change: Callable[..., Formula] = constant) -> Formula:
    """A `program`'s formula, with `change` applied to the subprogram that ends at `node`."""
    stack: list[Formula] = []
    for i, (token, number) in enumerate(zip(program.code.tolist(), program.numbers.tolist())):
        if arity := arity_of(token):
            stack[-arity:] = [call(token, *stack[-arity:])]
        else:
            stack.append(constant(number) if token == CONSTANT else Formula(token))
        if i == node:
            stack[-1] = change(stack[-1])
    return stack[0]


def subformulas(formula: Formula) -> Iterator[Formula]:
    """A `formula` and all its parts, from the top down."""
    yield formula
    for part, _ in formula.parts:
        yield from subformulas(part)


def variables(formula: Formula) -> list[int]:
    """The indices of the variables in a `formula`."""
    leaves = (each.token for each in subformulas(formula) if not arity_of(each.token))
    return sorted({index_of(token) for token in leaves})
