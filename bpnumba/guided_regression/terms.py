"""The terms that a regression model may use, drawn afresh for each move of the search."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, compress
from typing import Any, NamedTuple

import numpy as np

from bpnumba.budget import Budget
from bpnumba.guided_regression import normal_form as nf
from bpnumba.guided_regression import work
from bpnumba.guided_regression.constants import Rows, Tuned, parameters, tune
from bpnumba.guided_regression.enumeration import enumerate_pool
from bpnumba.guided_regression.normal_form import Formula
from bpnumba.guided_regression.residuals import ranks
from bpnumba.guided_regression.writing import Writer
from bpnumba.instructions import TOKEN, Instruction
from bpnumba.kernels.interpret import outputs
from bpnumba.kernels.linear import project
from bpnumba.programs import Program

MAX_VARIABLES = 12  # in one pool
# How often a pool has each instruction. With fewer it reaches larger programs.
CHANCES = {
    TOKEN[name]: chance
    for names, chance in [
        ("*", 0.9),
        ("%", 0.6),
        ("square", 0.5),
        ("log", 0.15),
        ("tanh arcsin", 0.08),
        ("+ pow abs min max arctan", 0.04),
        ("neg", 0.0),
    ]
    for name in names.split()
}
OTHER_CHANCE = 0.3
# Sums make most of a pool, and a linear model over it needs none, so only some pools favour them.
WITH_SUMS = CHANCES | {nf.PLUS: 0.9, nf.MINUS: 0.9}
SUMS_CHANCE = 0.6
# Other pools have only monomials, and the functions that a parent has found useful.
INHERITING_CHANCE = 0.3
INHERITED_CHANCE = 0.6
MONOMIAL_CHANCES = {nf.TIMES: 1.0, nf.DIVIDE: 0.55, nf.SQUARE: 0.7, nf.SQRT: 0.35}
MANY_LEAVES = 4  # with fewer, a pool has room for more instructions
BARE_CHANCE = 0.6  # that a part becomes a leaf without its constants
LARGEST_PART = 9  # subformulas
WAVES = 3  # of each variable's ranks, for measuring how a residual depends on it
SIFTING_ROWS = 100
LOGARITHM = Program.parse("x0 log", 1)


class Terms(NamedTuple):
    """Columns for a linear model."""

    columns: np.ndarray  # [term, row]
    sizes: np.ndarray
    formula: Callable[[int], Formula]

    def first(self, count: int) -> Terms:
        """The first `count` terms."""
        return Terms(self.columns[:count], self.sizes[:count], self.formula)

    def logarithms(self) -> Terms:
        """The logarithm of each term's size."""
        return Terms(
            self.inside(LOGARITHM).columns,
            self.sizes,
            lambda i: Formula(nf.LOG, ((self.formula(i), 1.0),)),
        )

    def times(self, other: Terms, term: int) -> Terms:
        """Each term times one `term` of some `other` terms, to which it adds only a node."""
        return Terms(
            self.columns * other.columns[term],
            np.full(len(self.sizes), other.sizes[term] + 1),
            lambda i: nf.call(nf.TIMES, self.formula(i), other.formula(term)),
        )

    def inside(self, function: Program) -> Terms:
        """A `function` of one variable, of each term."""
        flat = outputs(function, self.columns.reshape(1, -1), exact=False)
        return Terms(
            flat.reshape(self.columns.shape),
            self.sizes + len(function) - 1,
            lambda i: nf.substituted(nf.read(function), [self.formula(i)]),
        )


def joined(*groups: Terms) -> Terms:
    """The terms of all the `groups`, in order."""
    starts = list(accumulate((len(each.sizes) for each in groups), initial=0))

    def formula(term: int) -> Formula:
        group = bisect_right(starts, term) - 1
        return groups[group].formula(term - starts[group])

    columns = np.concatenate([each.columns for each in groups])
    return Terms(columns, np.concatenate([each.sizes for each in groups]), formula)


class Supply:
    """The random choices that make a pool: of `rows`, variables and a `writer`'s instructions.

    They are drawn by `rng` and charged to the `budget`.
    """

    def __init__(self, rows: Rows, writer: Writer, budget: Budget, rng: np.random.Generator):
        self.rows = rows  # each move gives them the weights of its parent's noise
        self.rough = True  # whether that parent is far from fitting
        self.writer = writer
        self.budget = budget
        self.rng = rng
        self.varying = np.flatnonzero(np.ptp(rows.inputs, axis=1) > 0)
        self._waves = _waves(rows.inputs[self.varying], WAVES)

    def chance(self, probability: float) -> bool:
        """True with this `probability`."""
        return self.rng.random() < probability

    def pick[Option](self, options: Sequence[Option]) -> Option:
        """One of some `options`."""
        return options[int(self.rng.integers(len(options)))]

    def log_uniform(self, bounds: tuple[float, float], size: Any = None) -> Any:
        """A number between two `bounds`, with a uniform logarithm; or an array of this `size`."""
        low, high = bounds
        return low * (high / low) ** self.rng.random(size)

    def sample(self, count: int) -> Rows:
        """At most `count` random rows."""
        return self.rows.take(self.rng.permutation(len(self.rows.target))[:count])

    def values(self, formula: Formula, inputs: np.ndarray) -> np.ndarray:
        """What a `formula` computes on some `inputs`."""
        program = self.writer.program(formula)
        self.budget.spend(work.evaluation(len(program), inputs.shape[1]))
        return outputs(program, inputs, exact=False)

    def tuned(self, program: Program, rows: Rows, goal: float) -> Tuned:
        """A `program` fitted to some `rows`, for as long as the error `goal` is within reach."""
        free = parameters(program, loose=True)
        tuned = tune(program, rows, free, goal)
        self.budget.spend(
            work.tuning(tuned.evaluations, len(program), len(free.nodes), len(rows.target))
        )
        return tuned

    def sifted(self, formulas: Iterable[Formula], count: int) -> list[Formula]:
        """The `count` of some `formulas` that fit a few rows best, with their fitted constants."""
        rows = self.sample(SIFTING_ROWS)
        best: list[Tuned] = []
        for program in map(self.writer.program, dict.fromkeys(formulas)):
            self.budget.spend(work.STEP + work.offer(len(program)))
            tuned = self.tuned(program, rows, best[-1].error if len(best) == count else math.inf)
            if tuned.error < math.inf:
                best = sorted([*best, tuned], key=lambda each: each.error)[:count]
        return [nf.read(each.program) for each in best]

    def terms(self, formulas: Sequence[Formula], rows: Rows) -> Terms:
        """Some `formulas` as terms on these `rows`, each counted as a leaf."""
        columns = np.array([self.values(formula, rows.inputs) for formula in formulas])
        return Terms(columns, np.ones(len(formulas)), formulas.__getitem__)

    def variables(self, count: int, known: Formula = nf.ONE) -> list[int]:
        """`count` variables, drawn by how the residual of `known`, or its size, depends on them."""
        if count >= len(self.varying):
            return self.varying.tolist()
        residual = self.rows.target - self.values(known, self.rows.inputs)
        aims = _waves(np.array([residual, np.abs(residual - np.median(residual))]), 1)
        products = project(self._waves, np.ones(len(residual)), aims).products
        self.budget.spend(work.ranking(self._waves.size, len(residual)))
        squares = np.sum(products.reshape(len(aims) * WAVES, -1) ** 2, axis=0)
        scores = np.log1p(squares * 4 / len(residual))  # each product has a variance of n / 4
        scores += self.rng.gumbel(size=len(scores)) * self.rng.random() / 2
        return self.varying[np.argsort(-scores)[:count]].tolist()

    def instructions(self, leaves: int, parent: Formula) -> list[Instruction]:
        """Some instructions for a pool with this many `leaves`; at times, those of a `parent`."""
        tokens = [each.token for each in self.writer.instructions]
        if self.chance(INHERITING_CHANCE):
            calls = {part.token for part in nf.subformulas(parent)} - {nf.PLUS}
            table = dict.fromkeys(calls, INHERITED_CHANCE) | MONOMIAL_CHANCES
            chances = np.array([table.get(token, 0.0) for token in tokens])
        else:
            table = WITH_SUMS if self.chance(SUMS_CHANCE) else CHANCES
            chances = np.array([table.get(token, OTHER_CHANCE) for token in tokens])
            chances **= min(leaves / MANY_LEAVES, 1)
        taken = self.rng.random(len(chances)) < chances
        return list(compress(self.writer.instructions, taken))

    def parts(self, formula: Formula, count: int) -> list[Formula]:
        """Up to `count` small parts of a `formula`, as they stand or without their constants."""
        parts = [part for part in nf.subformulas(formula) if part.parts]
        parts = [bare(part) if self.chance(BARE_CHANCE) else part for part in parts]
        parts = [p for p in parts if p.parts and len(list(nf.subformulas(p))) <= LARGEST_PART]
        self.budget.spend(work.PART * len(parts))
        return [parts[i] for i in self.rng.permutation(len(parts))[:count]]

    def pool(
        self, leaves: list[Formula], rows: Rows, instructions: Sequence[Instruction], count: int
    ) -> Terms:
        """The `count` smallest terms on some `rows`, from `instructions`, `leaves` and 1."""
        programs = [self.writer.program(leaf) for leaf in [*leaves, nf.ONE]]
        pool = enumerate_pool(programs, rows.inputs, instructions, count + len(programs))
        self.budget.spend(work.enumeration(*pool.columns.shape))
        return Terms(pool.columns, pool.sizes, lambda i: nf.read(pool.program(i)))


def bare(formula: Formula) -> Formula:
    """A `formula`, or a call's arguments, with only the signs of coefficients or exponents."""
    if not formula.parts:
        return formula
    if formula.token not in (nf.PLUS, nf.TIMES):
        arguments = [(bare(part), 1.0) for part, _ in formula.parts]
        _, unscaled = nf.without_scale(nf.rebuilt(formula, arguments))
        return unscaled
    signs = [(part, math.copysign(1, number)) for part, number in formula.parts]
    variables = [(part, sign) for part, sign in signs if not part.parts]
    if len(variables) > 1:
        signs = variables
    return nf.rebuilt(formula._replace(offset=0.0), signs)


def _waves(columns: np.ndarray, count: int) -> np.ndarray:
    """Cosines of the columns' ranks [wave * column, row]: smooth, centred and bounded."""
    angles = ranks(columns) * math.pi / columns.shape[1]
    waves = np.vstack([np.cos(k * angles) for k in range(1, count + 1)])
    return waves - waves.mean(axis=1, keepdims=True)
