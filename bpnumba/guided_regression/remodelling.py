"""The large move: learn a formula, or one part of it, as a sparse model over a pool of terms."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from bpnumba.guided_regression import formulas as f
from bpnumba.guided_regression.formulas import Formula, call, product, total, variable
from bpnumba.guided_regression.term_pool import MAX_VARIABLES, Supply, Terms
from bpnumba.guided_regression.tuning import Rows
from bpnumba.instructions import Instruction
from bpnumba.kernels.linear import Regression

Fit = tuple[dict[int, float], float]  # the terms' coefficients, and the offset


class Hole(NamedTuple):
    """A place in a formula: what stands there, and what should, for the whole to fit."""

    old: Formula
    wanted: Rows
    fill: Callable[[Formula], Formula] = lambda formula: formula
    settled: tuple[int, ...] = ()  # the variables in the parts around it


def straight_lines(supply: Supply) -> Iterator[Formula]:
    """Linear models, with one variable more at a time."""
    inputs, target, weights = supply.rows
    means = inputs.mean(axis=1)
    model = Regression(inputs - means[:, None], np.ones(len(inputs)), target, weights)
    for terms in islice(model.forward([], 0.0), min(63, len(target) // 2)):
        supply.budget.spend(100_000 + inputs.size // 2)
        if len(terms) < 16 or len(terms) % 6 == 3 or len(terms) == len(supply.varying):
            slopes, offset, _ = model.fit(terms, 0.0)
            supply.budget.spend(len(terms) ** 2 * len(target))
            offset -= sum(c * means[i] for i, c in slopes.items())
            yield total([(variable(i), c) for i, c in slopes.items()], offset)


def opening(supply: Supply, instructions: Sequence[Instruction]) -> Iterator[Formula]:
    """Models of the whole target over the variables alone."""
    rows, used = supply.sample(64), supply.variables(MAX_VARIABLES)
    terms = supply.pool([variable(i) for i in used], rows, instructions, 5000)
    return Learner(supply, terms, rows, used, exact=True, greedy=True).models(instructions)


def remodel(supply: Supply, parent: Formula, noisy: bool) -> Iterator[Formula]:
    """Models for a random hole in a parent, over its own parts and some variables."""
    rng = supply.rng
    bend = rng.random() < 0.25  # terms with random constants inside cannot fit exactly
    exact = not bend and rng.random() < (0.3 if noisy else 1.0)
    hole, kind = Hole(parent, supply.sample(256 if noisy and not exact else 64)), None
    while hole.old.token in {f.PLUS, f.TIMES} - {kind} and hole.old.parts:
        if len(hole.old.parts) > 1 and rng.random() < 0.3:
            break
        kind, hole = hole.old.token, _deeper(supply, hole)
    rows, (used, leaves) = hole.wanted, _leaves(supply, parent, hole)
    instructions = supply.instructions(len(leaves))
    count = int(math.exp(rng.uniform(7.3, 9.8))) * 64 // max(64, len(rows.target))
    if bend:
        instructions = [each for each in instructions if each.arity == 2]
        terms = supply.pool(leaves, rows, instructions, count // 12)
        terms |= supply.bent(terms, count // 3)
    else:
        leaves += [f.constant(2)] if rng.random() < 0.2 else []
        terms = supply.pool(leaves, rows, instructions, count)
    if not {f.PLUS, f.TIMES} <= supply.writer.tokens:  # then a linear model may not be writable
        gaps = np.abs((terms.columns - rows.target) * rows.weights).sum(axis=1)
        yield hole.fill(terms.formula(int(np.argmin(gaps))))
    learner = Learner(supply, terms, rows, used, exact, greedy=not exact or rng.random() < 0.4)
    yield from map(hole.fill, learner.models(instructions))


def _leaves(supply: Supply, parent: Formula, hole: Hole) -> tuple[list[int], list[Formula]]:
    """The variables that may stand as factors in a hole, and the leaves for its pool."""
    rng = supply.rng
    if rng.random() < 0.35:
        drawn = supply.variables(int(rng.integers(1, 3)), parent)
    else:
        drawn = supply.variables(MAX_VARIABLES if rng.random() < 0.7 else int(rng.integers(2, 7)))
        drawn = [i for i in drawn if i not in hole.settled]
    used = rng.permutation(sorted({*drawn, *f.variables(hole.old)}))[:MAX_VARIABLES].tolist()
    leaves = supply.parts(parent, int(rng.integers(4)))
    # A part may be all that its variables are there for.
    covered = f.variables(leaves[0]) if leaves and rng.random() < 0.4 else []
    leaves += [variable(i) for i in used if i not in covered]
    factors = supply.varying.tolist() if len(supply.varying) <= MAX_VARIABLES else used
    return factors, leaves[: rng.integers(1, 4)] if rng.random() < 0.3 else leaves


def _nearly(number: float, step: float) -> float:
    rounded = float(np.round(number / step)) * step
    return rounded if abs(number - rounded) < 0.12 else number


def _deeper(supply: Supply, hole: Hole) -> Hole:
    """Keep some terms or factors of a hole, and undo them. Round numbers are likeliest right."""
    rng, old, (inputs, wanted, weights) = supply.rng, hole.old, hole.wanted
    adds = old.token == f.PLUS
    parts = [(part, _nearly(n, 1 if adds else 0.5) or n) for part, n in old.parts]
    sets, way = [set(f.variables(part)) for part, _ in parts], rng.random()
    if way < 0.4:  # the small parts that are alone in having some variable
        uses = Counter(i for each in sets for i in each)
        keep = np.array([len(each) < 4 and any(uses[i] == 1 for i in each) for each in sets])
    elif way < 0.65:  # all that has nothing to do with one part
        keep = np.array([*map(sets[rng.integers(len(sets))].isdisjoint, sets)])
    else:
        chances = [0.4 if part.parts and not adds else 0.7 for part, _ in parts]
        keep = rng.random(len(parts)) < chances
    keep &= [n % 0.5 == 0 or adds and rng.random() < 0.7 for _, n in parts]
    keep[rng.integers(len(parts))] &= not keep.all()
    combine = total if adds else product
    known = combine(part for part, kept in zip(parts, keep) if kept)
    rest = [part for part, kept in zip(parts, keep) if not kept]
    values, inner = supply.values(known, inputs), combine(rest)
    if adds and (len(rest) == 1 or rng.random() < 0.5):
        inner = max(rest, key=lambda part: len(f.variables(part[0])))[0]
    undone = (wanted - values, weights) if adds else (wanted / values, weights * np.abs(values))
    rows, settled = Rows(inputs, *undone), (*hole.settled, *f.variables(known))
    return Hole(inner, rows, lambda new: hole.fill(call(old.token, known, new)), settled)


class Learner:
    """Linear models of a target, of its logarithm, square and inverse, and ratios of two."""

    def __init__(
        self, supply: Supply, terms: Terms, rows: Rows, used: list[int], exact: bool, greedy: bool
    ) -> None:
        self.supply, self.terms, self.inputs, self.used = supply, terms, rows.inputs, used
        self.exact, self.greedy = exact, greedy  # the kinds of fit to look for
        sound = np.isfinite(rows.target * rows.weights)
        self.y, self.weights = np.where(sound, rows.target, 0), np.where(sound, rows.weights, 0)
        self.nonzero = np.abs(self.y) > 1e-10 * np.median(np.abs(self.y))
        self.safe = np.where(self.nonzero, self.y, 1)
        # Weights that undo a transformation suit noise; even ones tell more of an exact formula.
        self.even = supply.rng.random() < 0.5

    def models(self, instructions: Sequence[Instruction]) -> Iterator[Formula]:
        tokens, rng = self.supply.writer.tokens, self.supply.rng
        yield from (self._sum(*fit) for fit in self._fits(self.terms, self.y, self.weights))
        if self.nonzero.sum() < 4:
            return
        if f.TIMES in tokens:
            yield from self.products()
        for token, kind in ((f.SQRT, self.roots), (f.DIVIDE, self.inverses)):
            if token in tokens and (not self.greedy or rng.random() < 0.6):
                yield from kind()
        if f.DIVIDE in tokens and not any(e.token in (f.PLUS, f.MINUS) for e in instructions):
            yield from self.ratios()

    def products(self) -> Iterator[Formula]:
        """log |y| as a sum of terms and their logarithms, with the variables' given for free."""
        used, budget = self.used[: len(self.y) // 4], self.supply.budget
        bases = Terms(self.inputs[used], np.zeros(len(used)), lambda i: variable(used[i]))
        terms = bases.logarithms() | self.terms.logarithms() | self.terms.first(6000)
        budget.spend(2 * terms.columns.size)
        target, weights = np.log(np.abs(self.safe)), self._weighted(self.safe)
        for slopes, _ in self._fits(terms, target, weights, len(used)):
            powers: dict[Formula, float] = {}
            for term, c in zip(map(terms.formula, slopes), slopes.values()):
                base = term.parts[0][0] if term.token == f.LOG else call(f.EXP, term)
                for factor, p in f.factors(f.without_scale(base)[1]):
                    powers[factor] = powers.get(factor, 0.0) + c * p
            # Only whole exponents keep their bases' signs.
            other = np.round if self.supply.rng.random() < 0.5 else float
            for rounded in (partial(_nearly, step=0.5), other):
                formula = product(
                    (b, p if b.token == f.EXP else rounded(p)) for b, p in powers.items()
                )
                values = self.supply.values(formula, self.inputs) * self.weights
                yield total([(formula, values @ (self.y * self.weights) / (values @ values))])

    def roots(self) -> Iterator[Formula]:
        sign, sizes = 1.0 if self.y.sum() >= 0 else -1.0, np.abs(self.y)
        if (sign * self.y >= 0).all():
            weights = self._weighted(1 / np.maximum(sizes, sizes.mean() / 4))
            for fit in self._fits(self.terms, sizes**2, weights):
                yield product([(self._sum(*fit), 0.5)], sign)

    def inverses(self) -> Iterator[Formula]:
        for fit in self._fits(self.terms, 1 / self.safe, self._weighted(self.safe**2)):
            yield product([(self._sum(*fit), -1.0)])

    def ratios(self) -> Iterator[Formula]:
        """y = P - y Q gives y = P / (1 + Q). A pool with sums would offer Q = -1 every time."""
        columns, count = self.terms.columns, len(self.terms.sizes)
        varies = columns[:, :1] != columns[:, -1:]
        terms = self.terms | self.terms._replace(columns=columns * -self.y * varies)
        self.supply.budget.spend(2 * terms.columns.size)
        for slopes, offset in self._fits(terms, self.y, self.weights):
            above = self._sum({i: c for i, c in slopes.items() if i < count}, offset)
            below = self._sum({i - count: c for i, c in slopes.items() if i >= count}, 1.0)
            yield call(f.DIVIDE, above, below)

    def _sum(self, slopes: dict[int, float], offset: float) -> Formula:
        return total([(self.terms.formula(i), c) for i, c in slopes.items()], offset)

    def _weighted(self, slope: np.ndarray) -> np.ndarray:
        scaled = self.nonzero * (self.weights != 0 if self.even else self.weights * np.abs(slope))
        return scaled / scaled.max()

    def _fits(
        self, terms: Terms, target: np.ndarray, weights: np.ndarray, given: int = 0
    ) -> Iterator[Fit]:
        """An exact fit, or else two that greedy selection meets, from the first `given` terms."""
        rng, budget, rows = self.supply.rng, self.supply.budget, int(np.count_nonzero(weights))
        if budget.spent or not rows or not np.isfinite(weights * target).all():
            return
        model, path = Regression(terms.columns, terms.sizes, target, weights), [list(range(given))]
        sweep = 50_000 + 8 * len(terms.sizes) + terms.columns.size // 6
        price = math.exp(rng.uniform(-4.5, -2))
        if self.greedy:
            path += islice(model.forward(path[0], price), min(int(rng.integers(2, 7)), rows // 3))
            budget.spend(sweep * len(path))
        if self.exact:
            smallest = np.argsort(terms.sizes, kind="stable")[: 2 * rows].tolist()
            smallest = model.independent(path[0] + smallest)[: int(rows * rng.uniform(0.2, 0.75))]
            for base in (path[rng.integers(len(path))], smallest):
                budget.spend(2 * sweep)
                for chosen in model.complete(base, rng):
                    slopes, offset, error = model.fit(chosen, 0.0)
                    budget.spend(200_000)
                    if error < 1e-16 and len(slopes) <= given + 12:
                        yield slopes, offset
                        return
        lengths = {int(rng.integers(min(len(path), 3))), len(path) - 1} if self.greedy else set()
        for length in sorted(lengths):
            slopes, offset, _ = model.fit(path[length], 4 * price + 4 / rows)
            budget.spend(150_000)
            if slopes:
                yield slopes, offset
