"""Where new formulas come from: small models over a pool of subprograms, planted in a parent."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from . import formulas as f
from .column_pool import enumerate_pool
from .formulas import ONE, Formula, call, constant, product, read, total, variable
from .front import Front
from .generalisation import fitted
from .instructions import Instruction
from .interpret import outputs
from .linear import Regression, Selection, orthonormal, project
from .programs import Program
from .tuning import Rows, differentiate

MAX_VARIABLES = 12  # in one pool
# Functions that take a fitted scale inside, and whether they may take a shift too.
SHAPES = [
    (Program.parse(text, 1), shifts)
    for text, shifts in [
        ("x0 sin", True),
        ("x0 cos", False),
        ("x0 exp", False),
        ("x0 exp 1 -", False),
        ("1 x0 exp 1 + %", True),
        ("0 x0 x0 * - exp", True),
        ("1 x0 x0 * 1 + %", True),
        ("x0 1 +", False),
        ("1 x0 1 + %", False),
        ("x0 x0 * sqrt", True),
        ("x0 1 <", True),
    ]
]
LOGARITHM = Program.parse("x0 log", 1)


class Terms(NamedTuple):
    """Columns [term, row] that a model may use."""

    columns: np.ndarray
    sizes: np.ndarray
    formula: Callable[[int], Formula]

    def __or__(self, other: "Terms") -> "Terms":
        count = len(self.sizes)
        return Terms(
            np.concatenate([self.columns, other.columns]),
            np.concatenate([self.sizes, other.sizes]),
            lambda i: self.formula(i) if i < count else other.formula(i - count),
        )

    def logarithms(self) -> "Terms":
        columns = _applied(LOGARITHM, self.columns)
        return Terms(columns, self.sizes, lambda i: Formula(f.LOG, ((self.formula(i), 1.0),)))


class Hole(NamedTuple):
    """A place in a formula, and what should be computed there for the whole to fit."""

    fill: Callable[[Formula], Formula]
    rows: Rows


def _applied(shape: Program, columns: np.ndarray) -> np.ndarray:
    return outputs(shape, columns.reshape(1, -1), exact=False).reshape(columns.shape)


def _nearly(number: float, step: float) -> float:
    rounded = float(np.round(number / step)) * step
    return rounded if abs(number - rounded) < 0.12 else number


class Proposer:
    def __init__(
        self, front: Front, instructions: Sequence[Instruction], rng: np.random.Generator
    ) -> None:
        self.rows, self.writer, self.budget = front.judge.rows, front.writer, front.budget
        self.instructions, self.rng = instructions, rng
        self.shapes = [shape for shape in SHAPES if self.writer.allows(shape[0])]
        self.varying = np.flatnonzero(np.ptp(self.rows.inputs, axis=1) > 0)
        self.ranks = np.empty((0, 0))

    # The pool.

    def _sample(self, count: int) -> Rows:
        inputs, target, weights = self.rows
        if count >= len(target):
            return self.rows
        chosen = self.rng.choice(len(target), count, replace=False)
        return Rows(inputs.take(chosen, axis=1), target[chosen], weights[chosen])

    def _values(self, formula: Formula, rows: Rows) -> np.ndarray:
        self.budget.work += 40
        return outputs(self.writer.program(formula), rows.inputs, exact=False)

    def _relevant(self, residual: np.ndarray, count: int) -> list[int]:
        """Variables drawn by how much the residual, or its size, depends on them."""
        if count >= len(self.varying):
            return self.rng.permutation(self.varying).tolist()
        if not self.ranks.size:
            self.ranks = _waves(self.rows.inputs[self.varying, :1000], 3)
        residual = residual[:1000]
        aims = _waves(np.array([residual, np.abs(residual - np.median(residual))]), 1)
        products = project(self.ranks, np.ones(len(residual)), aims)[1]
        scores = np.sum(products.reshape(6, -1) ** 2, axis=0) * 4 / len(residual)
        self.budget.work += 150 + self.ranks.size * 0.0005
        order = np.argsort(
            -2 * np.log(scores + 1) - self.rng.gumbel(size=len(scores)) * self.rng.random()
        )
        return self.varying[order[:count]].tolist()

    def _pool(
        self, leaves: list[Formula], rows: Rows, instructions: Sequence[Instruction], count: int
    ) -> Terms:
        programs = [self.writer.program(leaf) for leaf in [*leaves, ONE]]
        pool = enumerate_pool(programs, rows.inputs, instructions, count + len(programs))
        self.budget.work += 50 + 25 * len(leaves) + len(pool) * (0.08 + 0.0012 * len(rows.target))
        return Terms(pool.columns, pool.sizes, lambda i: read(pool.program(i)))

    def _bent(self, terms: Terms, count: int) -> Terms:
        """Shapes of the terms, each with a random scale that suits the term's own."""
        rng, columns = self.rng, terms.columns
        shapes = [self.shapes[i] for i in rng.permutation(len(self.shapes))[:4]]
        size = (len(shapes), count // max(len(shapes), 1))
        sources = (len(columns) ** rng.uniform(0, 1, size) ** 0.6).astype(int) - 1
        shifted = (rng.random(size) < 0.5) & np.array([shifts for _, shifts in shapes], bool)[
            :, None
        ]
        centres = np.where(shifted, columns[sources, rng.integers(columns.shape[1], size=size)], 0)
        arguments = columns[sources] - centres[..., None]
        scales = rng.choice([-1, 1], size) * np.exp(rng.uniform(-1.2, 2.5, size))
        scales /= np.abs(arguments).mean(axis=2)
        arguments *= scales[..., None]
        for (shape, _), block in zip(shapes, arguments):
            block[:] = _applied(shape, block)
        self.budget.work += 150 + arguments.size * 0.005

        def formula(term: int) -> Formula:
            at = divmod(term, size[1])
            inner = total(
                [(terms.formula(sources[at]), float(scales[at]))], float(-scales[at] * centres[at])
            )
            return _substituted(read(shapes[at[0]][0]), inner)

        sizes = terms.sizes[sources] + 4 + 2 * shifted
        return Terms(arguments.reshape(-1, columns.shape[1]), sizes.ravel(), formula)

    def _some_instructions(self) -> list[Instruction]:
        chances = {
            f.TIMES: 0.9,
            f.DIVIDE: 0.6,
            f.PLUS: 0.5,
            f.MINUS: 0.6,
            f.NEG: 0.05,
            f.POW: 0.03,
            f.LOG: 0.15,
        }
        return [
            each for each in self.instructions if self.rng.random() < chances.get(each.token, 0.3)
        ]

    def _some_parts(self, formula: Formula, count: int) -> list[Formula]:
        """Small subformulas, half of the time with their constants made plain."""
        parts = list(f.subformulas(formula))
        parts += [_plain(part) for part in parts]
        parts = [
            part
            for part in dict.fromkeys(parts)
            if part.parts and len(self.writer.postfix(part)) < 14
        ]
        self.budget.work += 30 * len(parts)
        return [parts[i] for i in self.rng.permutation(len(parts))[:count]]

    # Models of the target, or of a part of a parent.

    def straight_lines(self) -> Iterator[Formula]:
        """Linear models, one variable more at a time."""
        inputs, target, weights = self.rows
        means = inputs.mean(axis=1)
        model = Regression(inputs - means[:, None], np.ones(len(inputs)), target, weights)
        for terms in islice(model.forward([], 0.0), min(63, len(target) // 2)):
            self.budget.work += 150 + inputs.size * 0.0005 + len(terms) ** 2 * len(target) * 0.001
            if len(terms) < 16 or len(terms) % 6 == 3 or len(terms) == len(self.varying):
                slopes, offset, _ = model.fit(terms, 0.0)
                offset -= sum(c * float(means[i]) for i, c in slopes.items())
                yield total([(variable(i), c) for i, c in slopes.items()], offset)

    def remodel(
        self, parent: Formula, instructions: Sequence[Instruction] = ()
    ) -> Iterator[Formula | Program]:
        """Learn all of a parent anew, or one part of it, over a fresh pool."""
        rng, opening = self.rng, bool(instructions)
        bend = not opening and rng.random() < 0.3
        rows = self._sample(64 if opening or rng.random() < 0.75 else 256)
        hole, old = Hole(lambda formula: formula, rows), parent
        while not opening and old.parts and rng.random() < 0.6:
            hole, old = self._descend(hole, old)
        used = f.variables(old)
        if old is parent and rng.random() < 0.7 or not used:
            count = MAX_VARIABLES if rng.random() < 0.6 else int(rng.integers(2, 7))
            used = self._relevant(self.rows.target, count)
        elif rng.random() < 0.4:
            used = [*used, *self._relevant(self.rows.target - self._values(parent, self.rows), 2)]
        leaves = [variable(i) for i in rng.permutation(used)[:MAX_VARIABLES]]
        if not opening:
            parts = self._some_parts(parent, int(rng.integers(4)))
            if parts and rng.random() < 0.4:  # a part may be all that its variables are there for
                leaves = [leaf for leaf in leaves if leaf.token >> 2 not in f.variables(parts[0])]
            leaves = parts + leaves + [constant(2)] * (rng.random() < 0.25)
            instructions = self._some_instructions()
        count = int(np.exp(rng.uniform(7.5, 10))) * 64 // max(64, len(rows.target))
        if bend:
            instructions = [
                each for each in instructions if each.token in (f.TIMES, f.DIVIDE, f.MINUS)
            ]
        terms = self._pool(leaves, rows, instructions, count // 8 if bend else count)
        if bend:
            terms |= self._bent(terms, count // 2)
        if not {f.PLUS, f.TIMES} <= self.writer.tokens:  # no linear model may be writable
            gaps = np.abs((terms.columns - hole.rows.target) * hole.rows.weights).sum(axis=1)
            yield hole.fill(terms.formula(int(np.argmin(gaps))))
        adds = any(each.token in (f.PLUS, f.MINUS) for each in instructions)
        for model in self._models(terms, hole.rows, used, not bend, not adds):
            yield hole.fill(model)

    def _descend(self, hole: Hole, old: Formula) -> tuple[Hole, Formula]:
        """Move a hole one step down, by keeping some parts of what is there and undoing them."""
        rng, (inputs, wanted, weights) = self.rng, hole.rows
        step = 1.0 if old.token == f.PLUS else 0.5
        parts = [(part, _nearly(number, step) or number) for part, number in old.parts]
        if old.token == f.PLUS:
            chances = [0.7 if c % 1 == 0 else 0.3 for _, c in parts]
        else:
            chances = [0.0 if p % 0.5 else 0.4 if part.parts else 0.8 for part, p in parts]
        keep = rng.random(len(parts)) < chances
        keep[rng.integers(len(parts))] &= not keep.all()
        kept = [part for part, flag in zip(parts, keep) if flag]
        rest = [part for part, flag in zip(parts, keep) if not flag]
        if old.token == f.PLUS:
            known, inner = total(kept), max(rest, key=lambda part: len(f.variables(part[0])))[0]
            wanted = wanted - self._values(known, hole.rows)
            join, inner = partial(call, f.PLUS, known), inner if rng.random() < 0.7 else total(rest)
        elif old.token == f.TIMES:
            known, inner = product(kept), product(rest)
            values = self._values(known, hole.rows)
            wanted, weights, join = (
                wanted / values,
                weights * np.abs(values),
                partial(call, f.TIMES, known),
            )
        else:
            return hole, old
        return Hole(lambda new: hole.fill(join(new)), Rows(inputs, wanted, weights)), inner

    def _models(
        self, terms: Terms, rows: Rows, used: list[int], exact: bool, rational: bool
    ) -> Iterator[Formula]:
        """Linear models of the target, and of its logarithm, inverse and square."""
        rng, (inputs, y, weights) = self.rng, rows
        sound = np.isfinite(y) & np.isfinite(weights)
        y, weights = np.where(sound, y, 0), np.where(sound, weights, 0)
        nonzero = np.abs(y) > 1e-10 * np.median(np.abs(y))
        safe, sign = np.where(nonzero, y, 1), 1.0 if y.sum() >= 0 else -1.0
        # Weights that undo a transformation suit noise; even ones tell more about an exact formula.
        even = rng.random() < 0.5

        def weighted(slope: np.ndarray) -> np.ndarray:
            scaled = (weights != 0) * nonzero * (1.0 if even else weights * np.abs(slope))
            return scaled / scaled.max()

        def linear(slopes: dict[int, float], offset: float) -> Formula:
            return total([(terms.formula(i), c) for i, c in slopes.items()], offset)

        for fit in self._fits(Regression(terms.columns, terms.sizes, y, weights), [], exact):
            yield linear(*fit)
        if nonzero.sum() < 4:
            return
        if {f.TIMES, f.DIVIDE} <= self.writer.tokens:
            bases = Terms(inputs[used], np.zeros(len(used)), lambda i: variable(used[i]))
            both = (bases | terms).logarithms() | terms
            self.budget.work += both.columns.size * 0.002
            model = Regression(both.columns, both.sizes, np.log(np.abs(safe)), weighted(safe))
            for slopes, _ in self._fits(model, list(range(min(len(used), len(y) // 4))), exact):
                yield from self._powers(
                    [(both.formula(i), c) for i, c in slopes.items()], Rows(inputs, y, weights)
                )
        if f.DIVIDE in self.writer.tokens and rng.random() < 0.7:
            for fit in self._fits(
                Regression(terms.columns, terms.sizes, 1 / safe, weighted(safe**2)), [], exact
            ):
                yield product([(linear(*fit), -1.0)])
        if f.SQRT in self.writer.tokens and (sign * y >= 0).all() and rng.random() < 0.7:
            model = Regression(
                terms.columns,
                terms.sizes,
                y * y,
                weighted(1 / np.maximum(np.abs(y), np.abs(y).mean() / 4)),
            )
            for fit in self._fits(model, [], exact):
                yield product([(linear(*fit), 0.5)], sign)
        if f.DIVIDE in self.writer.tokens and rational:  # y = P - y Q, so y = P / (1 + Q)
            count = len(terms.sizes)
            varies = np.ptp(terms.columns, axis=1, keepdims=True) > 1e-9 * np.abs(
                terms.columns[:, :1]
            )
            both = terms | terms._replace(columns=terms.columns * -y * varies)
            self.budget.work += both.columns.size * 0.002
            for slopes, offset in self._fits(
                Regression(both.columns, both.sizes, y, weights), [], exact
            ):
                above = linear({i: c for i, c in slopes.items() if i < count}, offset)
                below = linear({i - count: c for i, c in slopes.items() if i >= count}, 1.0)
                yield call(f.DIVIDE, above, below)

    def _fits(
        self, model: Regression, start: list[int], exact: bool
    ) -> Iterator[tuple[dict[int, float], float]]:
        """An exact fit with few terms, or else the best few that greedy selection meets."""
        rng, rows = self.rng, int(np.count_nonzero(model.weights))
        if self.budget.spent or not np.isfinite(model.weights * model.target).all():
            return
        sweep = 40 + len(model.sizes) * (0.012 + 0.0002 * len(model.target))
        price = math.exp(rng.uniform(-4.5, -2))
        path = [
            start,
            *islice(model.forward(start, price), min(int(rng.integers(3, 9)), rows // 3)),
        ]
        self.budget.work += sweep * len(path) + 300
        if exact:
            smallest = np.argsort(model.sizes[: 1 << 16], kind="stable")[
                : 2 * min(rows, 64)
            ].tolist()
            smallest = model.independent([*start, *smallest])
            many = smallest[: int(min(rows, 64) * rng.uniform(0.15, 0.7))]
            for base in (start, many, path[-1] + many[: rows // 4]):
                self.budget.work += 2 * sweep
                for terms in model.complete(base, rng):
                    slopes, offset, error = model.fit(terms, 0.0)
                    self.budget.work += 300
                    if error < 1e-16 and len(slopes) <= len(start) + 12:
                        yield slopes, offset
                        return
        for terms in {
            len(terms): terms for terms in (path[rng.integers(len(path))], path[-1])
        }.values():
            slopes, offset, _ = model.fit(terms, 4 * price + 4 / rows)
            self.budget.work += 200
            if slopes:
                yield slopes, offset

    def _powers(self, parts: list[tuple[Formula, float]], rows: Rows) -> Iterator[Formula]:
        """The product whose logarithm is a sum: with exponents as found, and rounded."""
        growth = call(f.EXP, total(part for part in parts if part[0].token != f.LOG))
        powers = [(part.parts[0][0], p) for part, p in parts if part.token == f.LOG]
        # Whole exponents keep their signs, so they are merged before anything is rounded away.
        merged: dict[Formula, float] = {}
        for base, p in powers:
            for factor, q in f.factors(f._without_scale(base)[1]):
                merged[factor] = merged.get(factor, 0.0) + p * q
        options = [
            [(base, _nearly(p, 0.5)) for base, p in merged.items()],
            [(base, float(np.round(p))) for base, p in merged.items()]
            if self.rng.random() < 0.5
            else list(merged.items()),
        ]
        for formula in dict.fromkeys(product([*option, (growth, 1.0)]) for option in options):
            values = self._values(formula, rows) * rows.weights
            yield total(
                [(formula, float(values @ (rows.target * rows.weights) / (values @ values)))]
            )

    # Small changes to a parent.

    def plant(self, parent: Program) -> Iterator[Formula]:
        """Add or multiply in the terms that, to first order, explain most of the residual."""
        rng, rows = self.rng, self._sample(int(self.rng.choice([128, 400, 1000])))
        formula, tape = read(parent), differentiate(parent, rows)
        used = self._relevant(
            self.rows.target - self._values(formula, self.rows), int(rng.integers(3, MAX_VARIABLES))
        )
        own = [i for i in f.variables(formula) if i not in used and rng.random() < 0.5]
        leaves = [variable(i) for i in used + own] + self._some_parts(formula, 3)
        count = 80_000 // max(len(rows.target), 100)
        terms = self._pool(leaves, rows, self._some_instructions(), count)
        plain = terms | self._bent(terms, count // 2)
        few = terms._replace(columns=terms.columns[: count // 6], sizes=terms.sizes[: count // 6])
        terms = plain | few.logarithms()
        basis = orthonormal(tape.slopes[fitted(parent, loose=True)], rows.weights)
        prices = math.exp(rng.uniform(-6, -3)) * terms.sizes
        found = []
        sites = [(len(parent) - 1, False)] + [
            (int(node), rng.random() < 0.6) for node in rng.integers(len(parent), size=6)
        ]
        for node, scales in dict.fromkeys(sites):
            lever = tape.slopes[node] * tape.values[node] if scales else tape.slopes[node]
            selection = Selection(terms.columns, lever, orthonormal(basis, lever), tape.residual)
            self.budget.work += 80 + terms.columns.size * (len(basis) + 4) * 0.00006
            left = selection.residual @ selection.residual
            scores = np.log(np.maximum(selection.shares(), 1e-9) * left) + prices
            for i in np.argsort(scores)[:2].tolist():
                found.append(
                    (scores[i], node, scales, i, float(selection.along[i] / selection.outside[i]))
                )
        for _, node, scales, i, c in sorted(found)[:5]:
            term = terms.formula(i)
            if not scales:
                shift = -c * float(terms.columns[i].mean()) if rng.random() < 0.6 else 0.0
                yield read(parent, node, partial(call, f.PLUS, total([(term, c)], shift)))
                continue
            if term.token == f.LOG:
                factor = product([(term.parts[0][0], c)])
            else:
                options = [
                    total([(term, c)], 1.0),
                    product([(total([(term, -c)], 1.0), -1.0)]),
                    call(f.EXP, total([(term, c)])),
                ]
                factor = options[rng.choice(3, p=[0.5, 0.25, 0.25])]
            usual = float(np.median(self._values(factor, rows))) if term.token == f.LOG else 1.0
            yield read(
                parent, node, partial(call, f.TIMES, total([(factor, 1 / usual if usual else 1.0)]))
            )
        for node in rng.integers(len(parent), size=4).tolist():
            yield read(parent, node, partial(self._mutated, float(np.median(tape.values[node]))))

    def _mutated(self, usual: float, old: Formula) -> Formula:
        """A subformula with a new constant, without one of its parts, or in another function."""
        rng, kind = self.rng, self.rng.integers(5)
        if kind == 0:
            return total([(old, 1.001)], usual * 0.001 * rng.integers(2))
        if kind == 1 or not old.parts:
            return constant(usual) if kind < 3 else variable(rng.choice(self.varying))
        part = old.parts[rng.integers(len(old.parts))][0]
        if kind == 2:
            return part
        unary = [each.token for each in self.instructions if each.arity == 1] or [f.NEG]
        return call(unary[rng.integers(len(unary))], part if kind == 3 else old)


def _plain(formula: Formula) -> Formula:
    """A sum with coefficients of 1 or -1 and no offset, or a product with whole exponents."""
    if formula.token == f.PLUS:
        return total((term, math.copysign(1, c)) for term, c in formula.parts)
    if formula.token == f.TIMES:
        return product((base, math.copysign(1, p)) for base, p in formula.parts if not base.parts)
    return formula


def _substituted(formula: Formula, argument: Formula) -> Formula:
    if not formula.token & 3:
        return argument
    return f.rebuilt(formula, [(_substituted(part, argument), n) for part, n in formula.parts])


def _waves(columns: np.ndarray, count: int) -> np.ndarray:
    """Cosines of the columns' ranks [wave * column, row]: smooth, centred and bounded."""
    ranks = np.array([np.searchsorted(np.sort(each), each) for each in columns]) / columns.shape[1]
    waves = np.vstack([np.cos(math.pi * k * ranks) for k in range(1, count + 1)])
    return waves - waves.mean(axis=1, keepdims=True)
