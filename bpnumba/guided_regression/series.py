"""A move that takes a sum for the start of a power series, and tries closed forms in its place.

Where a function's argument is small, a few terms of its series fit as well as the function does,
and linear models find those first.
"""

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bpnumba.guided_regression import normal_form as nf
from bpnumba.guided_regression.normal_form import Formula
from bpnumba.guided_regression.terms import Supply
from bpnumba.guided_regression.writing import Writer
from bpnumba.kernels.interpret import outputs
from bpnumba.programs import Program

ARGUMENT = nf.variable(0)
BINOMIAL = "1 x0 +"
BINOMIAL_POWERS = (-1.0, -0.5, 0.5, -2.0, 2.0)
SHIFTED = ("x0 exp 1 -", "x0 exp 1 +", "x0 exp x0 neg exp +", "1 x0 + log")
SATURATION = "x0 1 x0 + %"
POWERS = (1.0, -1.0, 2.0)
SMALL = 1e-3  # an argument at which two terms of a series are nearly all of it
LEAST_BEND = 1e-9
LARGEST_DENOMINATOR = 12
ROWS = 64
MOST_SERIES = 2  # of one parent
TRIALS = 3
SHORT_SERIES = 3  # terms
LEADING_CHANCE = 0.8  # that the two largest terms of a sum start the series
COMMON_CHANCE = 0.5  # that the closed form multiplies the sum's unrelated terms too


class Expansion(NamedTuple):
    """A function of z, which is `scale` z^`order` (1 + `slope` z^`step` + ...) near zero."""

    function: Formula
    scale: float
    order: float
    slope: float
    step: int

    def starting(self, correction: Formula) -> Formula | None:
        """The function, rescaled so that its series starts with 1 + `correction`, if it can be."""
        coefficient, _ = nf.without_scale(correction)
        if self.step % 2 == 0 and coefficient * self.slope < 0:
            return None
        scale, term = nf.without_scale(nf.total([(correction, 1 / self.slope)]))
        root = nf.product((base, power / self.step) for base, power in nf.factors(term))
        argument = nf.total([(root, math.copysign(abs(scale) ** (1 / self.step), scale))])
        value = nf.substituted(self.function, [argument])
        return nf.product([(value, 1.0), (argument, -self.order)], 1 / self.scale)


@lru_cache(maxsize=8)
def expansions(writer: Writer) -> list[Expansion]:
    """Those of small powers of 1 + z and of the functions that a `writer` has."""
    cores = [nf.read(Program.parse(text, 1)) for text in SHIFTED]
    cores += [nf.call(each.token, ARGUMENT) for each in writer.instructions if each.arity == 1]
    functions = [nf.product([(nf.read(Program.parse(BINOMIAL, 1)), p)]) for p in BINOMIAL_POWERS]
    functions += [nf.product([(core, power)]) for core in cores for power in POWERS]
    functions.append(nf.read(Program.parse(SATURATION, 1)))
    found = []
    for function in functions:
        program = writer.program(function)
        values = outputs(program, SMALL * np.array([[1.0, 2.0, 4.0]]), exact=False)
        rises = np.diff(np.log(np.abs(values)))
        order = np.round(rises[0] / math.log(2))
        bends = rises - order * math.log(2)
        step = np.round(np.log2(bends[1] / bends[0]))
        if writer.allows(program) and abs(bends[0]) > LEAST_BEND and step in (1, 2):
            slope = bends[0] / (SMALL**step * (2**step - 1))
            scale = values[0] / SMALL**order / (1 + slope * SMALL**step)
            found.append(Expansion(function, _simple(scale), order, _simple(slope), int(step)))
    return found


def _simple(number: float) -> float:
    """The coefficients of most series are simple fractions, which an exact fit needs exactly."""
    return float(Fraction(number).limit_denominator(LARGEST_DENOMINATOR)) or number


class Series(NamedTuple):
    """A sum or an exponential in a formula, and the power that it is raised to."""

    base: Formula
    power: float


def series_in(formula: Formula) -> list[Series]:
    """What may be the start of a series in a `formula`."""
    found = [
        Series(part, number if whole.token == nf.TIMES else 1.0)
        for whole in nf.subformulas(Formula(nf.TIMES, ((formula, 1.0),)))
        for part, number in whole.parts
    ]
    return [each for each in found if len(nf.summands(each.base)) > 1 or each.base.token == nf.EXP]


def close_series(supply: Supply, parent: Program) -> Iterator[Formula]:
    """A `parent` with the best closed forms that start as its sums do, on a `supply`'s rows."""
    formula = nf.read(parent)
    found = series_in(formula)
    chosen = [found[i] for i in supply.rng.permutation(len(found))[:MOST_SERIES]]
    options = (each for series in chosen for each in _closed(supply, formula, *series))
    yield from supply.sifted(options, TRIALS)


def _closed(supply: Supply, formula: Formula, series: Formula, power: float) -> Iterator[Formula]:
    first, second, *others = _ordered_terms(supply, series)
    correction = nf.product([(second, 1.0), (first, -1.0)], power)
    unrelated = [t for t in others if not _is_power(nf.call(nf.DIVIDE, t, first), correction)]
    rest = nf.total((term, 1.0) for term in unrelated)
    if supply.chance(COMMON_CHANCE):
        first = nf.call(nf.PLUS, first, rest)
        rest = nf.constant(0)
    for expansion in expansions(supply.writer):
        if factor := expansion.starting(correction):
            closed = nf.call(nf.PLUS, nf.product([(first, 1.0), (factor, 1 / power)]), rest)
            yield nf.replaced(formula, series, closed)


def _ordered_terms(supply: Supply, series: Formula) -> list[Formula]:
    """Two or more terms of a series, mostly with the largest first. exp(t) starts as 1 + t."""
    inputs = supply.sample(ROWS).inputs
    terms = nf.summands(series.argument if series.token == nf.EXP else series)
    terms.sort(key=lambda term: -np.median(np.abs(supply.values(term, inputs))))
    if series.token == nf.EXP:
        return [nf.ONE, terms[0] if supply.chance(LEADING_CHANCE) else series.argument]
    if len(terms) > SHORT_SERIES and not supply.chance(LEADING_CHANCE):
        return [terms[i] for i in supply.rng.permutation(len(terms))]
    return terms


def _is_power(formula: Formula, other: Formula) -> bool:
    """Whether a formula is a multiple of a power of another."""
    powers = nf.exponents(formula)
    others = nf.exponents(other)
    same_bases = powers.keys() == others.keys()
    return same_bases and len({power / others[base] for base, power in powers.items()}) == 1
