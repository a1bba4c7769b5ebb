"""Models of numbers: sparse linear fits, remainders and quotients, and undoing arithmetic."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import islice

import numpy as np

from bpnumba.kernels.linear import Regression
from bpnumba.synthesis.engine.goals import Goal
from bpnumba.synthesis.engine.scopes import NEAR
from bpnumba.synthesis.language.expressions import (
    Node,
    call,
    constant_cost,
    converted,
    has_loop,
    number,
)
from bpnumba.synthesis.language.instructions import Op
from bpnumba.synthesis.language.kinds import FLOAT, INT, NUMBERS, Kind

COST_PRICE = 0.12  # in the logarithm of the unexplained share, for each unit of a term's cost
MOST_TERMS = 4  # chosen one by one; a pair may complete them
MOST_PLAIN_TERMS = 6
SPARE_ROWS = 3  # beyond the number of coefficients
MOST_DENOMINATOR = 360
MOST_DIGITS = 10
NOISE_MARGIN = 1.6  # least squares may miss a rounded target by more than the truth does
MOST_PROPOSALS = 3
FIT_WORK = 150_000
LIKELY = 0.5
SIBLING_SHARE = 0.8
SPECULATIVE = 0.15  # the share of work for undoing arithmetic that nothing points to
DENOMINATORS = (1, 4, 12, 60, MOST_DENOMINATOR)
NOISE = 1e-7  # of an exact fit
RELATIVE_NOISE = 1e-11
SCREEN_ROWS = 8
ROUNDED_SPREAD = 1.5  # of a rounded line about its fitted slope


def features(goal: Goal, kinds: Sequence[Kind], row_work: float) -> tuple[np.ndarray, np.ndarray]:
    """Entries of these `kinds` that are never errors, with their columns.

    They are as many as `goal` can afford at `row_work` each.
    """
    entries = goal.archive.of(*kinds, most=goal.affordable(row_work))
    columns = goal.archive.values[entries]
    goal.heap.charge(FIT_WORK + 5 * columns.size)
    sound = ~np.isnan(columns).any(axis=1) & (goal.archive.entries["op"][entries] != Op.NEGATE)
    return entries[sound], columns[sound]


def weighted_sum(terms: Sequence[Node], factors: Sequence[Fraction], kind: Kind) -> Node:
    """The sum of `terms` times `factors`, as a `kind`. The last factor is the offset."""
    denominator = math.lcm(*(factor.denominator for factor in factors)) if kind == INT else 1
    summands = []
    for term, factor in zip([*terms, None], factors):
        if factor:
            summands.append((factor < 0, _scaled(term, abs(factor) * denominator, kind)))
    if not summands:
        return number(0, kind)
    (negative, total), *others = sorted(summands, key=lambda summand: summand[0])
    if negative:
        total = call("negate", total)
    for negative, summand in others:
        total = call("subtract" if negative else "add", total, summand)
    return total if denominator == 1 else call("quotient", total, number(denominator))


def _scaled(term: Node | None, factor: Fraction, kind: Kind) -> Node:
    if term is None:
        return number(float(factor), kind)
    term = converted(term, kind)
    if factor == 1:
        return term
    as_decimal = call("multiply", number(float(factor), kind), term)
    if factor.denominator == 1:
        return as_decimal
    if factor.numerator > 1:
        term = call("multiply", number(factor.numerator, kind), term)
    as_fraction = call("divide", term, number(factor.denominator, kind))
    return min(as_fraction, as_decimal, key=lambda node: node.cost)


def _simple_values(value: float) -> list[Fraction]:
    """Numbers near a value, the simplest first."""
    near = {Fraction(f"{value:.{digits}g}") for digits in range(1, MOST_DIGITS)}
    near |= {Fraction(value).limit_denominator(most) for most in DENOMINATORS}

    def cost(each: Fraction) -> float:
        as_fraction = constant_cost(each.numerator) + constant_cost(each.denominator)
        return min(constant_cost(float(each)), as_fraction) + abs(each - value) / (1 + abs(value))

    return sorted(near, key=cost)


def _factors(
    design: np.ndarray, target: np.ndarray, tolerance: np.ndarray
) -> list[Fraction] | None:
    """The simplest factors with which the design's rows add up to the target, if any do."""
    design = design / tolerance
    left = target / tolerance
    scales = np.linalg.norm(design, axis=1)
    units = (design / scales[:, None]).T
    factors = []
    for term in range(len(design)):
        fitted = np.linalg.lstsq(units[:, term:], left)[0]
        if np.abs(left - units[:, term:] @ fitted).max() > NOISE_MARGIN:
            return None
        rest = np.linalg.qr(units[:, term + 1 :])[0]
        values = [Fraction(0), *_simple_values(fitted[0] / scales[term])]
        misses = left - np.array(values, float)[:, None] * design[term]
        worst = np.abs(misses - misses @ rest @ rest.T).max(axis=1)
        enough = np.flatnonzero(worst <= (NOISE_MARGIN if rest.size else 1))
        if not len(enough):
            return None
        factors.append(values[enough[0]])
        left = left - float(factors[-1]) * design[term]
    return factors


def fitted_sum(
    goal: Goal, entries: np.ndarray, rows: np.ndarray | slice = slice(None)
) -> Node | None:
    """The weighted sum of `entries` that meets `goal` on some sampled `rows`, if there is one."""
    target = goal.sampled[rows]
    goal.heap.charge(FIT_WORK)
    design = np.vstack([goal.archive.values[entries][:, rows], np.ones(len(target))])
    if len(np.unique(target)) < 2 or len(target) < len(design) + 1 or not design.any(axis=1).all():
        return None
    tolerance = np.maximum(
        goal.tolerance[goal.space.sample][rows], NOISE + RELATIVE_NOISE * np.abs(target)
    )
    factors = _factors(design, target, tolerance)
    if factors is None:
        return None
    goal.heap.charge(4 * FIT_WORK * len(design))
    if goal.kind == INT and math.lcm(*(each.denominator for each in factors)) > MOST_DENOMINATOR:
        return None
    terms = [goal.archive.node(entry) for entry in entries]
    forms = [weighted_sum(terms, factors, goal.kind)]
    if goal.kind == FLOAT and len(terms) == 1 and factors[0] > 0:
        shifted = weighted_sum(terms, [Fraction(1), factors[1] / factors[0]], FLOAT)
        forms.append(_scaled(shifted, factors[0], FLOAT))
    return min(forms, key=lambda node: node.cost)


def linear(goal: Goal) -> Iterator[Node]:
    """Weighted sums of a few entries that meet `goal`."""
    entries, columns = features(goal, NUMBERS if goal.kind == FLOAT else [INT], 30)
    target = goal.sampled
    if not len(entries) or np.ptp(target) == 0:
        return
    costs = goal.archive.costs[entries]
    weights = 1 / (np.abs(target) + np.abs(target).mean())
    regression = Regression(columns, costs, target, weights)
    with np.errstate(all="ignore"):
        plain = regression.independent(np.flatnonzero(costs <= NEAR)[:MOST_PLAIN_TERMS].tolist())
        chosen = list(islice(regression.forward([], COST_PRICE), MOST_TERMS))
        chosen += [plain, *islice(regression.forward(plain, COST_PRICE), 2)]
        for start in [[], plain, *chosen[:2]]:
            if len(start) + 2 * SPARE_ROWS < len(target):
                chosen += regression.complete(start, goal.solver.rng)
        goal.heap.charge(12 * (FIT_WORK + columns.size + 40 * len(entries)))
        for terms in dict.fromkeys(map(tuple, chosen)):
            if terms and (node := fitted_sum(goal, entries[list(terms)])):
                yield node


def _shifted(node: Node, offset: float) -> Node:
    return weighted_sum([node], [Fraction(1), Fraction(int(offset))], INT)


def remainder(goal: Goal) -> Iterator[Node]:
    """(entry + shift) % modulus + base, for `goal`. The modulus divides every gap to the target."""
    entries, columns = features(goal, [INT], 20)
    target = goal.sampled.astype(np.int64)
    span = np.ptp(target)
    if span < 1:
        return
    gaps = columns.astype(np.int64) - target
    gaps -= gaps[:, :1]
    first = np.gcd.reduce(gaps[:, :SCREEN_ROWS], axis=1)
    likely = np.flatnonzero((first > span) | (first == 0))
    moduli = np.gcd.reduce(gaps[likely], axis=1)
    goal.heap.charge(400 * len(entries) + 10 * gaps[likely].size)
    for place in np.flatnonzero(moduli > span)[:MOST_PROPOSALS]:
        modulus = int(moduli[place])
        shift = int(target[0] - columns[likely[place], 0])
        lowest = int(goal.target.min())
        for base in {0, 1, lowest, shift % modulus, shift % modulus + lowest // modulus * modulus}:
            if base <= lowest and target.max() < base + modulus:
                shifts = ((shift - base) % modulus, (shift - base) % -modulus, -base)
                for inner in shifts:
                    if (inner + base - shift) % modulus == 0:
                        moved = _shifted(goal.archive.node(entries[likely[place]]), inner)
                        yield _shifted(call("modulo", moved, number(modulus)), base)


def quotient(goal: Goal) -> Iterator[Node]:
    """(factor * entry + shift) // divisor, for `goal`: a line, rounded."""
    entries, columns = features(goal, [INT], 20)
    target = goal.sampled
    order = np.argsort(target, kind="stable")
    rises = np.flatnonzero(np.diff(target[order]) > 0)
    if len(rises) < 1:
        return
    rising = (columns[:, order[rises + 1]] > columns[:, order[rises]]).all(axis=1)
    for place in np.flatnonzero(rising)[: 4 * MOST_PROPOSALS]:
        goal.heap.charge(FIT_WORK)
        column = columns[place]
        slope = np.cov(column, target)[0, 1] / np.var(column, ddof=1)
        if slope <= 0 or np.ptp(target - slope * column) > ROUNDED_SPREAD:
            continue
        goal.heap.charge(4 * FIT_WORK)
        slopes = [1 / each for each in _simple_values(1 / slope) if each]
        slopes += [Fraction(1, max(int(1 / slope) + step, 1)) for step in (0, 1, -1, 2, -2)]
        for each in slopes + _simple_values(slope):
            lows = each.denominator * target - each.numerator * column
            low = int(lows.max())
            high = int(lows.min()) + each.denominator - 1
            if low <= high and each.denominator > 1 and each.numerator <= MOST_DENOMINATOR:
                whole = high // each.denominator
                shift = max(low - whole * each.denominator, 0)
                term = goal.archive.node(entries[place])
                line = weighted_sum([term], [Fraction(each.numerator), Fraction(shift)], INT)
                yield _shifted(call("quotient", line, number(each.denominator)), whole)
                break


def factor_out(goal: Goal) -> Iterator[Node]:
    """The target of `goal` as a product or ratio with a plain entry, or as a square root."""
    if goal.trail.count(factor_out) > 1:
        return
    factors = {
        goal.archive.node(x): SPECULATIVE for x in goal.archive.of(*NUMBERS, most=MOST_PROPOSALS)
    }
    if (nearest := goal.nearest) and nearest.arguments and not has_loop(nearest):
        factors[nearest] = 2 * SPECULATIVE  # right where a loop makes one turn, perhaps
    for node, share in factors.items():
        column = goal.scope.rows.evaluate(node)
        if not (np.abs(column) > 0).all():
            continue
        if goal.kind == FLOAT:
            factor = converted(node, FLOAT)
            size = np.abs(column)
            for rest in goal.part(FLOAT, goal.target / column, share, None, goal.tolerance / size):
                yield call("multiply", factor, rest)
            for rest in goal.part(
                FLOAT, goal.target * column, SPECULATIVE, None, goal.tolerance * size
            ):
                yield call("divide", rest, factor)
        elif node.kind == INT and not (goal.target % column).any():
            for rest in goal.part(INT, goal.target // column + 0.0, LIKELY):
                yield call("multiply", node, rest)
    if goal.kind == FLOAT and goal.target.min() >= 0:
        tolerance = goal.tolerance * (2 * goal.target + goal.tolerance)
        for square in goal.part(FLOAT, goal.target**2, 2 * SPECULATIVE, None, tolerance):
            yield call("sqrt", square)


def offset_by_sibling(goal: Goal) -> Iterator[Node]:
    """The target of `goal` as something less a solved sibling, as where a total is shared out."""
    if goal.trail.count(offset_by_sibling) > 1 or goal.scope.depth:
        return
    for sibling in goal.scope.main(goal.kind):
        if sibling.name != "variable":
            total = goal.target + goal.scope.rows.evaluate(sibling)
            for whole in goal.part(goal.kind, total, SIBLING_SHARE, None, 2 * goal.tolerance):
                yield call("subtract", whole, sibling)


def rounding(goal: Goal) -> Iterator[Node]:
    """The whole target of `goal` as a rounded float, where the inputs have floats."""
    if FLOAT not in goal.space.kinds:
        return
    half = np.full(len(goal.target), 0.5)
    for name, shift in (("round", 0), ("floor", 0.5)):
        for exact in goal.part(FLOAT, goal.target + shift, SPECULATIVE, None, half):
            yield call(name, exact)
