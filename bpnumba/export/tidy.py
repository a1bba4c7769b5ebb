"""A formula in the order in which a person would write it.

Numbers lead their products, a quotient has one bar, repeated factors are powers, and signs move
to the sums, so that `x*x*-2 + 1/y*z` reads `z/y - 2*x^2`. Only the rounding could differ.
"""

import math
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import reduce

from bpnumba.instructions import ARITHMETIC, Instruction
from bpnumba.notation import Phrase
from bpnumba.programs import Program


@dataclass
class Term:
    """A signed product of numbers and powers, over a product of divisors."""

    negative: bool = False
    numbers: list[float] = field(default_factory=list)  # none is negative, and none is 1
    powers: Counter[Phrase] = field(default_factory=Counter)  # each base and its exponent
    divisors: list[Phrase] = field(default_factory=list)


Sum = list[Term]


@dataclass(frozen=True)
class Tidier:
    """Writes programs tidily, in the language of a fold's three callbacks and of its `pi`."""

    variable: Callable[[int], Phrase]
    constant: Callable[[float], Phrase]
    node: Callable[[Instruction, list[Phrase]], Phrase]
    pi: Phrase
    guarded: Collection[str] = ()  # instructions that are protected, and so obey no algebra

    def __call__(self, program: Program) -> Phrase:
        """The whole of `program`."""
        terms = program.fold(lambda i: [_power(self.variable(i))], _number, self._combine)
        return self._sum(terms)

    def _combine(self, instruction: Instruction, arguments: list[Sum]) -> Sum:
        first = arguments[0]
        last = arguments[-1]
        opaque = instruction.own or instruction.table is not None
        match None if opaque or instruction.name in self.guarded else instruction.name:
            case "+":
                first.extend(last)
                return first
            case "-":
                first.append(_negated(self._as_term(last)))
                return first
            case "neg":
                return [_negated(self._as_term(first))]
            case "*":
                return [_product(self._as_term(first), self._as_term(last))]
            case "%":
                divisor = self._as_term(last)
                reciprocal = Term(divisor.negative, divisors=[self._term(divisor, signed=False)])
                return [_product(self._as_term(first), reciprocal)]
            case "square":
                return [_power(self._sum(first), 2)]
            case "pow" if exponent := _whole_exponent(last):
                return [_power(self._sum(first), exponent)]
        return [_power(self.node(instruction, [self._sum(each) for each in arguments]))]

    def _apply(self, name: str, *arguments: Phrase) -> Phrase:
        return self.node(ARITHMETIC.by_name[name], list(arguments))

    def _as_term(self, terms: Sum) -> Term:
        return terms[0] if len(terms) == 1 else _power(self._sum(terms))

    def _sum(self, terms: Sum) -> Phrase:
        leader = next((place for place, term in enumerate(terms) if not term.negative), 0)
        total = self._term(terms[leader], signed=True)
        passed = sorted(terms[:leader], key=lambda term: not term.powers and not term.divisors)
        for term in terms[leader + 1 :] + passed:  # which are negative; a plain number goes last
            sign = "-" if term.negative else "+"
            total = self._apply(sign, total, self._term(term, signed=False))
        return total

    def _term(self, term: Term, signed: bool) -> Phrase:
        factors = [self.pi if each == math.pi else self.constant(each) for each in term.numbers]
        for base, exponent in term.powers.items():
            power = base if exponent == 1 else self._apply("pow", base, self.constant(exponent))
            factors.append(power)
        factors = factors or [self.constant(1)]
        if signed and term.negative:
            factors[0] = self._apply("neg", factors[0])
        if not term.divisors:
            return self._multiplied(factors)
        return self._apply("%", self._multiplied(factors), self._multiplied(term.divisors))

    def _multiplied(self, factors: list[Phrase]) -> Phrase:
        return reduce(lambda left, right: self._apply("*", left, right), factors)


def _number(number: float) -> Sum:
    return [Term(number < 0, [] if abs(number) == 1 else [abs(number)])]


def _power(base: Phrase, exponent: int = 1) -> Term:
    return Term(powers=Counter({base: exponent}))


def _negated(term: Term) -> Term:
    term.negative = not term.negative
    return term


def _product(left: Term, right: Term) -> Term:
    left.negative ^= right.negative
    left.numbers += right.numbers
    left.powers.update(right.powers)
    left.divisors += right.divisors
    return left


def _whole_exponent(terms: Sum) -> int | None:
    term = terms[0]
    if len(terms) > 1 or term.negative or term.powers or term.divisors or len(term.numbers) != 1:
        return None
    return int(term.numbers[0]) if term.numbers[0].is_integer() else None
