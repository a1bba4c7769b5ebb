"""The large move: learn a formula, or one part of it, as a sparse model over a pool of terms."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from bpnumba.guided_regression import normal_form as nf
from bpnumba.guided_regression import work
from bpnumba.guided_regression.constants import Rows
from bpnumba.guided_regression.normal_form import Formula
from bpnumba.guided_regression.relations import relations
from bpnumba.guided_regression.shapes import Shape, landmarks, shaped, shapes, some_shapes
from bpnumba.guided_regression.sparse import Learner, nearly
from bpnumba.guided_regression.terms import MAX_VARIABLES, Supply, Terms, bare, joined
from bpnumba.instructions import Instruction, arithmetic
from bpnumba.kernels.linear import Regression
from bpnumba.programs import Program

EXACT_ROWS = 64
NOISY_ROWS = (100, 200, 400)
RELATION_ROWS = 128
RELATION_TERMS = (500, 8000)
MONOMIAL_SETS = ("*", "* square", "* % square", "* % square")
RELATION_TRIES = 2
CALL_CHANCE = 0.6  # that a parent's call is a factor of the monomials
SHAPE_ROWS = 200
SHAPE_DRAWS = 150
PEAK_SHARE = 0.2  # of the rows
PLAIN_SHAPES = 24
THREE_SHAPES_CHANCE = 0.2
MOST_KINDS = 2
FACTOR_ROWS = 200
CANDIDATE_ROWS = (200, 400, 1000)  # from which the clearest are taken
MONOMIALS = (150, 900)
MONOMIAL = arithmetic("* % square")
BESIDE_ONE = [Program.parse(text, 1) for text in ("1 x0 +", "1 x0 -")]
DIFFERENCES_CHANCE = 0.35  # that the monomials may hold sums and a function
HOLE_CHANCE = 0.5
PARENT_LEAVES_CHANCE = 0.7
ALGEBRAIC = (nf.NEG, nf.SQUARE, nf.SQRT, nf.ABS)  # as a factor, these only change an exponent
OPENING_TERMS = 5000
NOISY_OPENING_TERMS = (80, 1200)
EXACT_TERMS = (1500, 18_000)
NOISY_CELLS = (40_000, 800_000)
GREEDY_CHANCE = 0.4  # beside the pair search
RESIDUAL_CHANCE = 0.12  # that a hole is a new term beside the whole formula
WHOLE_CHANCE = 0.3  # that a hole is the whole formula
DEEP_CHANCE = 0.55  # that a hole inside it goes no deeper
# A pool's leaves.
FEW_VARIABLES_CHANCE = 0.35
ALL_VARIABLES_CHANCE = 0.7
FEW_VARIABLES = (1, 3)
SOME_VARIABLES = (2, 7)
MOST_PARTS = 3
COVERING_CHANCE = 0.4  # that a part is all that its variables are there for
FEW_LEAVES_CHANCE = 0.3
# The parts that stay around a hole.
SEPARABLE_CHANCE = 0.5
UNRELATED_CHANCE = 0.4
MOST_SEPARABLE_VARIABLES = 3
ONE_TERM_CHANCE = 0.5  # that the hole in a sum is its widest term alone
KEEP_CHANCE = 0.7
KEEP_FACTOR_CHANCE = 0.4  # for a factor that is no variable


class Hole(NamedTuple):
    """A place in a formula: what stands there, and what should, for the whole to fit."""

    old: Formula
    wanted: Rows
    fill: Callable[[Formula], Formula] = lambda formula: formula
    settled: tuple[int, ...] = ()  # the variables in the parts around it


def opening(supply: Supply, instructions: Sequence[Instruction], exact: bool) -> Iterator[Formula]:
    """Models of the whole target of a `supply`, over its variables and these `instructions`.

    They may aim to be `exact`.
    """
    rows = supply.sample(RELATION_ROWS if exact else FACTOR_ROWS)
    used = supply.variables(MAX_VARIABLES)
    count = OPENING_TERMS if exact else int(supply.log_uniform(NOISY_OPENING_TERMS))
    terms = supply.pool([nf.variable(i) for i in used], rows, instructions, count)
    return Learner(supply, terms, rows, used, exact, greedy=True).models()


def remodel(supply: Supply, parent: Program, exact: bool) -> Iterator[Formula]:
    """Models for a random hole in a `parent`, from a `supply`. They may aim to be `exact`."""
    formula = nf.read(parent)
    rows = supply.sample(EXACT_ROWS if exact else supply.pick(NOISY_ROWS))
    hole = _hole(supply, Hole(formula, rows))
    rows = hole.wanted
    used, leaves = _leaves(supply, formula, hole)
    instructions = supply.instructions(len(leaves), formula)
    count = int(supply.log_uniform(EXACT_TERMS))
    if not exact:
        count = int(supply.log_uniform(NOISY_CELLS)) // max(len(rows.target), NOISY_ROWS[0])
    terms = supply.pool(leaves, rows, instructions, count)
    if not {nf.PLUS, nf.TIMES} <= supply.writer.tokens:  # then a linear model may not be writable
        gaps = np.abs((terms.columns - rows.target) * rows.weights).sum(axis=1)
        yield hole.fill(terms.formula(int(np.argmin(gaps))))
    greedy = not exact or supply.chance(GREEDY_CHANCE)
    yield from map(hole.fill, Learner(supply, terms, rows, used, exact, greedy).models())


def relate(supply: Supply, parent: Program) -> Iterator[Formula]:
    """An exact ratio or root for a hole in a `parent`, over monomials that a `supply` draws.

    Their factors are the hole's variables, and some of the functions that the parent applies.
    """
    formula = nf.read(parent)
    hole = _hole(supply, Hole(formula, supply.sample(RELATION_ROWS)))
    parts = (part for part in nf.subformulas(hole.old) if part.parts)
    calls = dict.fromkeys(bare(part) for part in parts if part.token not in (nf.PLUS, nf.TIMES))
    leaves = [part for part in calls if supply.chance(CALL_CHANCE)]
    covered = [i for part in leaves if supply.chance(COVERING_CHANCE) for i in nf.variables(part)]
    used = {*supply.variables(MAX_VARIABLES)} - {*hole.settled} | {*nf.variables(hole.old)}
    leaves += [nf.variable(i) for i in supply.rng.permutation(sorted(used - {*covered}))]
    instructions = arithmetic(supply.pick(MONOMIAL_SETS))
    terms = supply.pool(leaves, hole.wanted, instructions, int(supply.log_uniform(RELATION_TERMS)))
    return map(hole.fill, relations(supply, terms, hole.wanted, RELATION_TRIES))


def superpose(supply: Supply, parent: Program) -> Iterator[Formula]:
    """Sums of one or two shapes of a variable from a `supply`, for a hole in a `parent`."""
    hole = Hole(nf.read(parent), supply.sample(SHAPE_ROWS))
    if len(supply.varying) > 1:
        hole = _hole(supply, hole)
    used = nf.variables(hole.old) or supply.variables(1)
    argument = nf.variable(supply.pick(used))
    chosen = some_shapes(supply, int(supply.rng.integers(1, MOST_KINDS + 1)))
    return map(hole.fill, superpositions(supply, hole.wanted, argument, chosen))


def plain_superpositions(supply: Supply, argument: Formula) -> Iterator[Formula]:
    """Sums of each of the plainest shapes of an `argument` that a `supply` has."""
    for shape in shapes(supply.writer)[:PLAIN_SHAPES]:
        yield from superpositions(supply, supply.sample(SHAPE_ROWS), argument, [shape])


def superpositions(
    supply: Supply, rows: Rows, argument: Formula, chosen: Sequence[Shape]
) -> Iterator[Formula]:
    """Models of some `rows`: the `chosen` shapes of an `argument` on a line, and two or three.

    The `supply` draws their constants. A sum's best first term is seldom one of its own, so the
    terms are chosen together.
    """
    if not chosen:
        return
    line = supply.terms([argument], rows)
    sources = np.zeros((len(chosen), SHAPE_DRAWS), int)
    deviations = (rows.target - np.median(rows.target)) * rows.weights
    terms = joined(line, shaped(supply, line, sources, chosen, landmarks(deviations, PEAK_SHARE)))
    model = Regression(terms.columns, terms.sizes, rows.target, rows.weights)
    count = 3 if supply.chance(THREE_SHAPES_CHANCE) else 2
    for start, more in (([0], 1), ([], count)):
        found = [start, *islice(model.forward(start, 0.0), more)][-1]
        for _ in range(2 * more - 2):
            found = model.exchange(found, len(start), 0.0)
        fit = model.fit(found, 0.0)
        supply.budget.spend(3 * more * (work.STEP + work.sweep(terms.columns.shape)))
        yield nf.total([(terms.formula(i), c) for i, c in fit.slopes.items()], fit.offset)


def refactor(supply: Supply, parent: Program) -> Iterator[Formula]:
    """Products for a hole in a `parent`, with factors such as 1 - m or tanh(m) from a `supply`.

    Each m is a monomial. Since the variables are factors too, 1 + m stands for any sum of two.
    """
    formula = nf.read(parent)
    hole = Hole(formula, _clearest(supply.sample(supply.pick(CANDIDATE_ROWS)), FACTOR_ROWS))
    if supply.chance(HOLE_CHANCE):
        hole = _hole(supply, hole)
    rows = hole.wanted
    used = supply.variables(MAX_VARIABLES)
    leaves = [nf.variable(i) for i in used]
    if formula.parts and supply.chance(PARENT_LEAVES_CHANCE):
        used, leaves = _leaves(supply, formula, hole)
    instructions = _monomial(supply)
    if formula.parts and supply.chance(DIFFERENCES_CHANCE):
        instructions = supply.instructions(len(leaves), formula)
    pool = supply.pool(leaves, rows, instructions, int(supply.log_uniform(MONOMIALS)))
    terms = _around(supply, pool)
    learner = Learner(supply, terms, rows, used, exact=False, greedy=True)
    if learner.nonzero.any():
        yield from map(hole.fill, learner.round_products())


def _clearest(rows: Rows, count: int) -> Rows:
    """The rows whose values stand highest above the noise."""
    order = np.argsort(-np.abs(rows.target * rows.weights))[:count]
    return rows.take(order)


def _monomial(supply: Supply) -> list[Instruction]:
    return [each for each in MONOMIAL if each.token in supply.writer.tokens]


def _around(supply: Supply, pool: Terms) -> Terms:
    """Each term t of a pool, with 1 + t, 1 - t and one function of t."""
    curves = [each for each in supply.writer.instructions if each.arity == 1]
    curves = [each for each in curves if each.token not in ALGEBRAIC]
    functions = BESIDE_ONE + [
        supply.writer.program(nf.call(curves[i].token, nf.variable(0)))
        for i in supply.rng.permutation(len(curves))[:1]
    ]
    terms = joined(pool, *(pool.inside(each) for each in functions if supply.writer.allows(each)))
    supply.budget.spend(work.FUNCTIONS * terms.columns.size)
    return terms


def _hole(supply: Supply, hole: Hole) -> Hole:
    """Go down through a random number of sums and products, or else take the residual."""
    if supply.chance(RESIDUAL_CHANCE):
        inputs, wanted, weights = hole.wanted
        rows = Rows(inputs, wanted - supply.values(hole.old, inputs), weights)
        return Hole(nf.ONE, rows, partial(nf.call, nf.PLUS, hole.old))
    kind = None
    while hole.old.token in {nf.PLUS, nf.TIMES} - {kind} and hole.old.parts:
        if len(hole.old.parts) > 1 and supply.chance(DEEP_CHANCE if hole.settled else WHOLE_CHANCE):
            break
        kind = hole.old.token
        hole = _deeper(supply, hole)
    return hole


def _leaves(supply: Supply, parent: Formula, hole: Hole) -> tuple[list[int], list[Formula]]:
    """The variables that may stand as factors in a hole, and the leaves for its pool."""
    rng = supply.rng
    if supply.chance(FEW_VARIABLES_CHANCE):
        drawn = supply.variables(int(rng.integers(*FEW_VARIABLES)), parent)
    else:
        count = (
            MAX_VARIABLES
            if supply.chance(ALL_VARIABLES_CHANCE)
            else int(rng.integers(*SOME_VARIABLES))
        )
        drawn = [i for i in supply.variables(count) if i not in hole.settled]
    used = rng.permutation(sorted({*drawn, *nf.variables(hole.old)}))[:MAX_VARIABLES].tolist()
    leaves = supply.parts(parent, int(rng.integers(MOST_PARTS + 1)))
    covered = nf.variables(leaves[0]) if leaves and supply.chance(COVERING_CHANCE) else []
    leaves += [nf.variable(i) for i in used if i not in covered]
    if supply.chance(FEW_LEAVES_CHANCE):
        leaves = leaves[: rng.integers(1, MOST_PARTS + 1)]
    return supply.varying.tolist() if len(supply.varying) <= MAX_VARIABLES else used, leaves


def _kept(supply: Supply, parts: list[tuple[Formula, float]], adds: bool) -> np.ndarray:
    """Which terms or factors stay: never all, and mostly those with round numbers."""
    rng = supply.rng
    sets = [set(nf.variables(part)) for part, _ in parts]
    if supply.chance(SEPARABLE_CHANCE):  # the small parts that are alone in having some variable
        uses = Counter(i for each in sets for i in each)
        alone = [any(uses[i] == 1 for i in each) for each in sets]
        keep = np.array([len(each) <= MOST_SEPARABLE_VARIABLES for each in sets]) & alone
    elif supply.chance(UNRELATED_CHANCE):  # all that has nothing to do with one part
        keep = np.array([*map(sets[rng.integers(len(sets))].isdisjoint, sets)])
    else:
        chances = [KEEP_CHANCE if adds or not p.parts else KEEP_FACTOR_CHANCE for p, _ in parts]
        keep = rng.random(len(parts)) < chances
    keep &= [number % 0.5 == 0 or adds and supply.chance(KEEP_CHANCE) for _, number in parts]
    if keep.all():
        sizes = [len(list(nf.subformulas(part))) for part, _ in parts]
        keep[np.argmax(np.log(sizes) + rng.gumbel(size=len(parts)))] = False
    return keep


def _deeper(supply: Supply, hole: Hole) -> Hole:
    """Keep some terms or factors of a hole, and undo them."""
    old = hole.old
    inputs, wanted, weights = hole.wanted
    adds = old.token == nf.PLUS
    parts = [(part, nearly(number, 1 if adds else 0.5) or number) for part, number in old.parts]
    keep = _kept(supply, parts, adds)
    combine = nf.total if adds else nf.product
    known = combine(part for part, kept in zip(parts, keep) if kept)
    rest = [part for part, kept in zip(parts, keep) if not kept]
    inner = combine(rest)
    if adds and (len(rest) == 1 or supply.chance(ONE_TERM_CHANCE)):
        inner = max((term for term, _ in rest), key=lambda term: len(nf.variables(term)))
    values = supply.values(known, inputs)
    if adds:
        rows = Rows(inputs, wanted - values, weights)
    else:
        rows = Rows(inputs, wanted / values, weights * np.abs(values))
    settled = (*hole.settled, *nf.variables(known))
    return Hole(inner, rows, lambda new: hole.fill(nf.call(old.token, known, new)), settled)
