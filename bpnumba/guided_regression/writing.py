"""Writing a formula as a short program."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bpnumba.guided_regression import normal_form as nf
from bpnumba.guided_regression.normal_form import Formula, Parts
from bpnumba.instructions import CONSTANT, InstructionSet, arity_of
from bpnumba.programs import Program

Postfix = list[int | float]  # tokens and constants
SMALL_MULTIPLES = range(2, 9)  # that are written as sums where there is no product


class _Quotient(NamedTuple):
    above: list[Postfix]
    below: list[Postfix]


class Writer:
    """Writes formulas as short programs, keeping to some `instructions` where it can."""

    def __init__(self, instructions: InstructionSet) -> None:
        self.instructions = instructions
        self.tokens = {each.token for each in instructions}
        self.postfix = lru_cache(maxsize=4096)(self._postfix)

    def program(self, formula: Formula) -> Program:
        """The program for a `formula`."""
        postfix = self.postfix(formula)
        code = [CONSTANT if isinstance(each, float) else each for each in postfix]
        numbers = [each if isinstance(each, float) else 0.0 for each in postfix]
        return Program(np.array(code, np.int32), np.array(numbers), self.instructions.language)

    def allows(self, program: Program) -> bool:
        """Whether a `program` keeps to the instructions."""
        return all(token in self.tokens for token in program.code.tolist() if arity_of(token))

    def _postfix(self, formula: Formula) -> Postfix:
        if formula.token == nf.PLUS:
            return self._sum(formula)
        if formula.token == nf.TIMES:
            return self._product(formula.parts, 1.0)
        if formula.token == nf.ABS and nf.ABS not in self.tokens:
            return [*self._power(self.postfix(formula.argument), 2), nf.SQRT]
        arguments = [each for part, _ in formula.parts for each in self.postfix(part)]
        return [*arguments, formula.token]

    def _sum(self, formula: Formula) -> Postfix:
        # Terms with one coefficient share it, and the sum opens with something positive.
        groups: dict[object, list[tuple[Formula, float]]] = {}
        for term, c in sorted(formula.parts, key=lambda part: part[1] < 0):
            shareable = abs(c) not in (0, 1)
            groups.setdefault(abs(c) if shareable else term, []).append((term, c))
        offset = formula.offset
        if abs(offset) in groups:
            groups[abs(offset)].insert(0, (nf.ONE, offset))
            offset = 0.0
        items = []
        for (first, shared), *others in groups.values():
            rest = [(term, c / shared) for term, c in others]
            items.append((nf.total([(first, 1.0), *rest]) if rest else first, shared))
        if offset or not items:
            opening = items[0][1] if items else 0.0
            leads = opening == -1 or opening < 0 < offset
            leads |= offset == 1 and all(term.parts for term, _ in items)
            items.insert(0 if leads else len(items), (nf.ONE, offset))
        (first, opening), *others = items
        postfix = self._product(nf.factors(first), opening)
        for term, c in others:
            subtract = nf.MINUS in self.tokens and (c < 0 or nf.PLUS not in self.tokens)
            postfix += self._product(nf.factors(term), -c if subtract else c)
            postfix.append(nf.MINUS if subtract else nf.PLUS)
        return postfix

    def _product(self, parts: Parts, scale: float) -> Postfix:
        # Bases with one exponent share it. `pow` would lose the sign of an odd power.
        groups = {1.0: _Quotient([], [])}
        for base, power in parts:
            if base != nf.ONE:
                odd = abs(power) > 1 and power % 2 == 1
                for size in (1.0, abs(power) - 1) if odd else (abs(power),):
                    group = groups.setdefault(size, _Quotient([], []))
                    (group.below if power < 0 else group.above).append(self.postfix(base))
        above, below = groups.pop(1.0)
        for size, group in groups.items():
            if group.above:
                above.append(self._power(_quotient(*group), size))
            else:
                below.append(self._power(_quotient(group.below, []), size))
        if scale == -1 and above and nf.NEG in self.tokens:
            above[0] = [*above[0], nf.NEG]
        elif scale in SMALL_MULTIPLES and nf.TIMES not in self.tokens:
            once = _quotient(above, below)
            return once + [*once, nf.PLUS] * (int(scale) - 1)
        elif scale != 1:
            above.insert(0, [float(scale)])
        return _quotient(above, below)

    def _power(self, base: Postfix, power: float) -> Postfix:
        if power == 0.5 and nf.SQRT in self.tokens:
            if base[-1] == nf.SQUARE and isinstance(base[-1], int) and nf.ABS in self.tokens:
                return [*base[:-1], nf.ABS]
            return [*base, nf.SQRT]
        if power == 2 and nf.SQUARE in self.tokens:
            return [*base, nf.SQUARE]
        if nf.POW in self.tokens or power % 2 or not nf.is_round(power):
            return [*base, float(power), nf.POW]
        square = [*base, nf.SQUARE] if nf.SQUARE in self.tokens else [*base, *base, nf.TIMES]
        return _quotient([square] * int(power // 2), [])


def _quotient(above: list[Postfix], below: list[Postfix]) -> Postfix:
    postfix: Postfix = list(above[0]) if above else [1.0]
    for factor in above[1:]:
        postfix += [*factor, nf.TIMES]
    return [*postfix, *_quotient(below, []), nf.DIVIDE] if below else postfix
