"""The terms that a regression model may use, drawn afresh for each move of the search."""

import math
from collections.abc import Callable, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from bpnumba.budget import Budget
from bpnumba.guided_regression import formulas as f
from bpnumba.guided_regression.column_pool import enumerate_pool
from bpnumba.guided_regression.formulas import Formula, Writer
from bpnumba.guided_regression.tuning import Rows
from bpnumba.instructions import Instruction
from bpnumba.kernels.interpret import outputs
from bpnumba.kernels.linear import project
from bpnumba.programs import Program

MAX_VARIABLES = 12  # in one pool
# How often a pool has each instruction; 0.3 for the rest. With fewer it reaches larger programs.
CHANCES = {f.TIMES: 0.9, f.DIVIDE: 0.6, f.PLUS: 0.05, f.MINUS: 0.3, f.SQUARE: 0.5}
CHANCES |= {f.LOG: 0.15, f.POW: 0.05, f.NEG: 0}
# Functions that take a fitted scale inside; the first ones may take a shift as well.
SHIFTED = [
    "x0 sin",
    "x0 cos",
    "x0 exp 1 -",
    "1 x0 exp 1 + %",
    "0 x0 x0 * - exp",
    "x0 x0 * sqrt",
    "x0 1 <",
]
CENTRED = ["x0 sin", "x0 exp", "x0 1 +", "1 x0 1 + %", "1 x0 x0 * 1 + %"]
SHAPES = [(Program.parse(text, 1), text in SHIFTED) for text in SHIFTED + CENTRED]
LOGARITHM = Program.parse("x0 log", 1)


class Terms(NamedTuple):
    columns: np.ndarray  # [term, row]
    sizes: np.ndarray
    formula: Callable[[int], Formula]

    def __or__(self, other: "Terms") -> "Terms":
        count = len(self.sizes)
        return Terms(
            np.concatenate([self.columns, other.columns]),
            np.concatenate([self.sizes, other.sizes]),
            lambda i: self.formula(i) if i < count else other.formula(i - count),
        )

    def first(self, count: int) -> "Terms":
        return Terms(self.columns[:count], self.sizes[:count], self.formula)

    def logarithms(self) -> "Terms":
        columns = _applied(LOGARITHM, self.columns)
        return Terms(columns, self.sizes, lambda i: Formula(f.LOG, ((self.formula(i), 1.0),)))


class Supply:
    """The random choices that make a pool: of rows, variables, instructions and constants."""

    def __init__(self, rows: Rows, writer: Writer, budget: Budget, rng: np.random.Generator):
        self.rows, self.writer, self.budget, self.rng = rows, writer, budget, rng
        self.shapes = [shape for shape in SHAPES if writer.allows(shape[0])]
        self.varying = np.flatnonzero(np.ptp(rows.inputs, axis=1) > 0)
        self.waves = _waves(rows.inputs[self.varying], 3)

    def sample(self, count: int) -> Rows:
        inputs, target, weights = self.rows
        chosen = self.rng.permutation(len(target))[:count]
        return Rows(inputs.take(chosen, axis=1), target[chosen], weights[chosen])

    def values(self, formula: Formula, inputs: np.ndarray) -> np.ndarray:
        program = self.writer.program(formula)
        self.budget.spend(len(program) * (2000 + inputs.shape[1]))
        return outputs(program, inputs, exact=False)

    def variables(self, count: int, known: Formula = f.ONE) -> list[int]:
        """Variables, drawn by how much the residual of `known`, or its size, depends on them."""
        if count >= len(self.varying):
            return self.varying.tolist()
        residual = self.rows.target - self.values(known, self.rows.inputs)
        aims = _waves(np.array([residual, np.abs(residual - np.median(residual))]), 1)
        products = project(self.waves, np.ones(len(residual)), aims)[1].reshape(6, -1)
        self.budget.spend(100_000 + 150 * len(residual) + self.waves.size // 2)
        scores = np.log1p(np.sum(products**2, axis=0) * 4 / len(residual))
        scores += self.rng.gumbel(size=len(scores)) * self.rng.random() / 2
        return self.varying[np.argsort(-scores)[:count]].tolist()

    def instructions(self, leaves: int) -> list[Instruction]:
        """Some instructions: the fewer the leaves, the more a pool has room for."""
        # Sums make most of a pool, and a linear model over it needs none.
        table = CHANCES | ({f.PLUS: 0.9, f.MINUS: 0.9} if self.rng.random() < 0.5 else {})
        chances = [table.get(each.token, 0.3) for each in self.writer.instructions]
        taken = self.rng.random(len(chances)) < np.power(chances, min(leaves / 4, 1))
        return list(compress(self.writer.instructions, taken))

    def parts(self, formula: Formula, count: int) -> list[Formula]:
        """Small subformulas, as they stand or without their constants."""
        parts = [part for part in f.subformulas(formula) if part.parts]
        parts = [_plain(p) if self.rng.random() < 0.6 else p for p in parts]
        parts = [p for p in parts if p.parts and len(list(f.subformulas(p))) < 10]
        self.budget.spend(15_000 * len(parts))
        return [parts[i] for i in self.rng.permutation(len(parts))[:count]]

    def pool(
        self, leaves: list[Formula], rows: Rows, instructions: Sequence[Instruction], count: int
    ) -> Terms:
        programs = [self.writer.program(leaf) for leaf in [*leaves, f.ONE]]
        pool = enumerate_pool(programs, rows.inputs, instructions, count + len(programs))
        self.budget.spend(100_000 + 60 * len(pool) + pool.columns.size)
        return Terms(pool.columns, pool.sizes, lambda i: f.read(pool.program(i)))

    def bent(self, terms: Terms, count: int) -> Terms:
        """Shapes of the terms, mostly of the small ones, each at a random scale that suits it."""
        rng, columns = self.rng, terms.columns
        shapes = [self.shapes[i] for i in rng.permutation(len(self.shapes))[:4]]
        size = (len(shapes), count // 4)
        sources = (len(columns) ** rng.uniform(0, 1, size) ** 0.6).astype(int) - 1
        shifted = rng.random(size) < np.array([shifts / 2 for _, shifts in shapes])[:, None]
        centres = shifted * columns[sources, rng.integers(columns.shape[1], size=size)]
        arguments = columns[sources] - centres[..., None]
        scales = rng.choice([-1, 1], size) * np.exp(rng.uniform(-1.5, 2.3, size))
        scales /= np.abs(arguments).mean(axis=2)
        for (shape, _), block, scale in zip(shapes, arguments, scales):
            block[:] = _applied(shape, block * scale[:, None])
        self.budget.spend(150_000 + 4 * arguments.size)

        def formula(term: int) -> Formula:
            at = divmod(term, size[1])
            inner = f.total([(terms.formula(sources[at]), scales[at])], -scales[at] * centres[at])
            return _substituted(f.read(shapes[at[0]][0]), inner)

        sizes = terms.sizes[sources] + 4 + 2 * shifted
        return Terms(arguments.reshape(-1, columns.shape[1]), sizes.ravel(), formula)


def _applied(shape: Program, columns: np.ndarray) -> np.ndarray:
    return outputs(shape, columns.reshape(1, -1), exact=False).reshape(columns.shape)


def _substituted(formula: Formula, argument: Formula) -> Formula:
    if not formula.token & 3:
        return argument
    return f.rebuilt(formula, [(_substituted(part, argument), n) for part, n in formula.parts])


def _plain(formula: Formula) -> Formula:
    """A sum or a product with only the signs of its coefficients or exponents."""
    signs = [(part, math.copysign(1, number)) for part, number in formula.parts]
    if len(variables := [sign for sign in signs if not sign[0].parts]) > 1:
        signs = variables if formula.token in (f.PLUS, f.TIMES) else signs
    return f.rebuilt(formula._replace(offset=0.0), signs)


def _waves(columns: np.ndarray, count: int) -> np.ndarray:
    """Cosines of the columns' ranks [wave * column, row]: smooth, centred and bounded."""
    ranks = np.array([np.searchsorted(np.sort(each), each) for each in columns], float)
    angles = ranks.reshape(columns.shape) * math.pi / columns.shape[1]
    waves = np.vstack([np.cos(k * angles) for k in range(1, count + 1)])
    return waves - waves.mean(axis=1, keepdims=True)
