"""The large move: learn a formula, or one part of it, as a sparse model over a pool of terms."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from . import formulas as f
from .formulas import Formula, call, product, total, variable
from .instructions import Instruction
from .linear import Regression
from .term_pool import MAX_VARIABLES, Supply, Terms
from .tuning import Rows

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
    return _Learner(supply, terms, used, exact=True, greedy=True).models(rows, instructions)


def remodel(supply: Supply, parent: Formula, noisy: bool) -> Iterator[Formula]:
    """Models for a random hole in a parent, over its own parts and some variables."""
    rng = supply.rng
    bend = rng.random() < 0.25
    exact = not bend and rng.random() < (0.3 if noisy else 1.0)
    rows = supply.sample(256 if noisy and not exact else 64)
    hole = Hole(parent, rows)
    kind = None
    while hole.old.token in {f.PLUS, f.TIMES} - {kind} and hole.old.parts:
        if len(hole.old.parts) > 1 and rng.random() < 0.3:
            break
        kind, hole = hole.old.token, _deeper(supply, hole)
    if rng.random() < 0.35:
        used = f.variables(hole.old) + supply.variables(int(rng.integers(1, 3)), parent)
    else:
        used = supply.variables(MAX_VARIABLES if rng.random() < 0.7 else int(rng.integers(2, 7)))
        used = [i for i in used if i not in hole.settled] + f.variables(hole.old)
    used = sorted(set(used))
    used = rng.permutation(used)[:MAX_VARIABLES].tolist()
    leaves = supply.parts(parent, int(rng.integers(4)))
    # A part may be all that its variables are there for.
    covered = f.variables(leaves[0]) if leaves and rng.random() < 0.4 else []
    leaves += [variable(i) for i in used if i not in covered]
    leaves = leaves[: rng.integers(1, 4)] if rng.random() < 0.3 else leaves
    instructions = supply.instructions(len(leaves))
    leaves += [f.constant(2)] if rng.random() < 0.2 else []
    count = int(math.exp(rng.uniform(7.3, 9.8))) * 64 // max(64, len(rows.target))
    if bend:
        instructions = [each for each in instructions if each.arity == 2]
        terms = supply.pool(leaves, rows, instructions, count // 12)
        terms |= supply.bent(terms, count // 3)
    else:
        terms = supply.pool(leaves, rows, instructions, count)
    if not {f.PLUS, f.TIMES} <= supply.writer.tokens:  # then a linear model may not be writable
        gaps = np.abs((terms.columns - hole.wanted.target) * hole.wanted.weights).sum(axis=1)
        yield hole.fill(terms.formula(int(np.argmin(gaps))))
    scales = supply.varying.tolist() if len(supply.varying) <= MAX_VARIABLES else used
    learner = _Learner(supply, terms, scales, exact, greedy=not exact or rng.random() < 0.4)
    yield from map(hole.fill, learner.models(hole.wanted, instructions))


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
        keep = rng.random(len(parts)) < [
            0.4 if part.parts and not adds else 0.7 for part, _ in parts
        ]
    keep &= [n % 0.5 == 0 or adds and rng.random() < 0.7 for _, n in parts]
    keep[rng.integers(len(parts))] &= not keep.all()
    combine = total if adds else product
    known = combine(part for part, kept in zip(parts, keep) if kept)
    rest = [part for part, kept in zip(parts, keep) if not kept]
    values, inner = supply.values(known, hole.wanted), combine(rest)
    if adds and (len(rest) == 1 or rng.random() < 0.5):
        inner = max(rest, key=lambda part: len(f.variables(part[0])))[0]
    undone = (wanted - values, weights) if adds else (wanted / values, weights * np.abs(values))
    return Hole(
        inner,
        Rows(inputs, *undone),
        lambda new: hole.fill(call(old.token, known, new)),
        (*hole.settled, *f.variables(known)),
    )


class _Learner(NamedTuple):
    supply: Supply
    terms: Terms
    variables: list[int]
    exact: bool  # whether to look for exact fits
    greedy: bool  # and whether for approximate ones

    def models(self, rows: Rows, instructions: Sequence[Instruction]) -> Iterator[Formula]:
        """Linear models of the target, its logarithm, inverse and square, and ratios of two."""
        terms, rng, tokens = self.terms, self.supply.rng, self.supply.writer.tokens
        sound = np.isfinite(rows.target * rows.weights)
        y, weights = np.where(sound, rows.target, 0), np.where(sound, rows.weights, 0)
        nonzero = np.abs(y) > 1e-10 * np.median(np.abs(y))
        safe, sign = np.where(nonzero, y, 1), 1.0 if y.sum() >= 0 else -1.0
        # Weights that undo a transformation suit noise; even ones tell more of an exact formula.
        even = rng.random() < 0.5

        def weighted(slope: np.ndarray) -> np.ndarray:
            scaled = nonzero * (weights != 0 if even else weights * np.abs(slope))
            return scaled / scaled.max()

        def linear(slopes: dict[int, float], offset: float) -> Formula:
            return total([(terms.formula(i), c) for i, c in slopes.items()], offset)

        yield from (linear(*fit) for fit in self._fits(terms, y, weights))
        if nonzero.sum() < 4:
            return
        if f.TIMES in tokens:
            used = self.variables[: len(y) // 4]
            bases = Terms(rows.inputs[used], np.zeros(len(used)), lambda i: variable(used[i]))
            both = bases.logarithms() | terms.logarithms() | terms.first(6000)
            self.supply.budget.spend(2 * both.columns.size)
            for slopes, _ in self._fits(both, np.log(np.abs(safe)), weighted(safe), len(used)):
                logarithm = [(both.formula(i), c) for i, c in slopes.items()]
                yield from self._products(logarithm, Rows(rows.inputs, y, weights))
        if f.SQRT in tokens and (sign * y >= 0).all() and (not self.greedy or rng.random() < 0.6):
            slope = 1 / np.maximum(np.abs(y), np.abs(y).mean() / 4)
            for fit in self._fits(terms, y * y, weighted(slope)):
                yield product([(linear(*fit), 0.5)], sign)
        if f.DIVIDE in tokens and (not self.greedy or rng.random() < 0.6):
            for fit in self._fits(terms, 1 / safe, weighted(safe * safe)):
                yield product([(linear(*fit), -1.0)])
        # y = P - y Q gives y = P / (1 + Q). Among sums, Q = -1 would be found every time.
        if f.DIVIDE in tokens and not any(e.token in (f.PLUS, f.MINUS) for e in instructions):
            count, varies = len(terms.sizes), terms.columns[:, :1] != terms.columns[:, -1:]
            both = terms | terms._replace(columns=terms.columns * -y * varies)
            self.supply.budget.spend(2 * both.columns.size)
            for slopes, offset in self._fits(both, y, weights):
                above = linear({i: c for i, c in slopes.items() if i < count}, offset)
                below = linear({i - count: c for i, c in slopes.items() if i >= count}, 1.0)
                yield call(f.DIVIDE, above, below)

    def _fits(
        self, terms: Terms, target: np.ndarray, weights: np.ndarray, given: int = 0
    ) -> Iterator[Fit]:
        """An exact fit, or else some that greedy selection meets, from the first `given` terms."""
        rng, budget, rows = self.supply.rng, self.supply.budget, int(np.count_nonzero(weights))
        if budget.spent or not np.isfinite(weights * target).all():
            return
        model, path = Regression(terms.columns, terms.sizes, target, weights), [list(range(given))]
        sweep = 50_000 + 8 * len(terms.sizes) + terms.columns.size // 6
        price = math.exp(rng.uniform(-4.5, -2))
        if self.greedy:
            path += islice(model.forward(path[0], price), min(int(rng.integers(2, 7)), rows // 3))
            budget.spend(sweep * len(path))
        if self.exact:
            smallest = np.argsort(terms.sizes, kind="stable")[: 2 * rows].tolist()
            smallest = model.independent(path[0] + smallest)
            for base in (
                path[rng.integers(len(path))],
                smallest[: int(rows * rng.uniform(0.2, 0.75))],
            ):
                budget.spend(2 * sweep)
                for chosen in model.complete(base, rng):
                    slopes, offset, error = model.fit(chosen, 0.0)
                    budget.spend(200_000)
                    if error < 1e-16 and len(slopes) <= given + 12:
                        yield slopes, offset
                        return
        for length in sorted(
            {int(rng.integers(min(len(path), 3))), len(path) - 1} if self.greedy else ()
        ):
            slopes, offset, _ = model.fit(path[length], 4 * price + 4 / rows)
            budget.spend(150_000)
            if slopes:
                yield slopes, offset

    def _products(self, logarithm: f.Parts, rows: Rows) -> Iterator[Formula]:
        """The product with a given logarithm. Only whole exponents keep their bases' signs."""
        powers: dict[Formula, float] = {}
        for term, c in logarithm:
            base = term.parts[0][0] if term.token == f.LOG else call(f.EXP, term)
            for factor, p in f.factors(f.without_scale(base)[1]):
                powers[factor] = powers.get(factor, 0.0) + c * p
        for rounded in (
            partial(_nearly, step=0.5),
            np.round if self.supply.rng.random() < 0.5 else float,
        ):
            formula = product((b, p if b.token == f.EXP else rounded(p)) for b, p in powers.items())
            values = self.supply.values(formula, rows) * rows.weights
            yield total([(formula, values @ (rows.target * rows.weights) / (values @ values))])
