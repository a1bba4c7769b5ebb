"""The small moves: plant a term where a program's derivatives say that it explains the residual."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from bpnumba.guided_regression import normal_form as nf
from bpnumba.guided_regression import work
from bpnumba.guided_regression.constants import differentiate, jacobian, parameters
from bpnumba.guided_regression.normal_form import Formula
from bpnumba.guided_regression.periodogram import frequencies
from bpnumba.guided_regression.shapes import (
    Shape,
    landmarks,
    shaped,
    shapes,
    some_shaped,
    some_shapes,
)
from bpnumba.guided_regression.terms import MAX_VARIABLES, Supply, Terms, joined
from bpnumba.instructions import CONSTANT, arithmetic, arity_of, index_of
from bpnumba.kernels.linear import LEAST_SHARE, Regression, Selection, orthonormal
from bpnumba.programs import Program

ROWS = (128, 400, 1000)
CELLS = (10_000, 120_000)  # of a pool
FEWEST_CELLS = 100  # that a term counts for
PRICES = (0.0025, 0.05)  # of a node, as a share of the error
FEWEST_VARIABLES = 3
KNOWN_VARIABLE_CHANCE = 0.5  # that one of the parent's is a leaf, though it was not drawn
LEAF_PARTS = 3
TERMS_PER_SHAPE = 3
TERMS_PER_LOGARITHM = 6
SITES = 6
LEAF_HANDICAP = 0.7
TRIALS = 4
PLAIN_CHANCE = 0.7  # that a shape t multiplies a node as plain 1 + c t
GROWN = 2  # of the best proposals, whose terms may gain factors
FACTORS = 120  # to choose from
MOST_FACTORS = 4
OFFSET_CHANCE = 0.6  # that an added term comes with a constant
EXPONENTIAL_CHANCE = 0.2
EXPONENTIAL_VARIABLE_CHANCE = 0.5
DIVISOR_CHANCE = 0.3
BARE_FACTOR_CHANCE = 0.3
BARE_FACTOR_SHARE = 0.5  # of a factor that a term must make up, to stand alone in it
SHAPE_ROWS = 200
SHAPES = 8
SHAPE_DRAWS = 32  # of each shape's constants
PEAK_SHARE = 0.04  # of the rows
SHAPE_TRIALS = 4
SHAPE_SITES = 2
VARIABLE_CHANCE = 0.7  # that a shape's argument is a variable
MANY_SHAPES = 30  # in relearning
MANY_TRIALS = 7
MONOMIAL_CHANCE = 0.7
MOST_PARTS = 6
WAVE_ARGUMENTS = 3
WAVE_TRIALS = 2


class Site(NamedTuple):
    """A node, and whether a new term multiplies it or is added to it."""

    node: int
    scales: bool


class Proposal(NamedTuple):
    """A term for a site."""

    score: float  # the logarithm of the error that it would leave, plus the price of its size
    site: Site
    term: int
    coefficient: float


class Planting:
    """A `parent` with its derivatives on so many `rows` of a `supply`."""

    def __init__(self, supply: Supply, parent: Program, rows: int) -> None:
        self.supply = supply
        self.formula = nf.read(parent)
        self.rows = supply.sample(rows)
        self.parent = parent
        self.tape = differentiate(parent, self.rows)
        self.home = Site(len(parent) - 1, scales=False)
        # What refitting the constants would do anyway is no merit of a term's.
        slopes = jacobian(self.tape, parameters(parent, loose=True))
        self.basis = orthonormal(slopes, self.rows.weights)
        self.price = supply.log_uniform(PRICES)
        supply.budget.spend(work.assessment(len(parent), len(self.rows.target)))

    def sites(self, count: int) -> list[Site]:
        """The root, and up to `count` random sites."""
        # Adding to any term of a sum is the same, and so is multiplying any factor of a product.
        root = len(self.parent) - 1
        sites = [Site(root, scales=True), Site(root, scales=False)]
        for node, token in enumerate(self.parent.code.tolist()):
            for argument in self.tape.arguments[node, : arity_of(token)].tolist():
                if self.parent.code[argument] == CONSTANT and token != nf.POW:
                    continue
                if token not in (nf.TIMES, nf.DIVIDE, nf.NEG, nf.SQUARE, nf.SQRT):
                    sites.append(Site(argument, scales=True))
                if token not in (nf.PLUS, nf.MINUS, nf.NEG):
                    sites.append(Site(argument, scales=False))
        # A change to a large part is likelier to be right than one to a leaf.
        leaves = np.array([not arity_of(self.parent.code[site.node]) for site in sites])
        order = np.argsort(LEAF_HANDICAP * leaves - self.supply.rng.gumbel(size=len(sites)))
        return list(dict.fromkeys([self.home, *(sites[i] for i in order[:count])]))

    def lever(self, site: Site) -> np.ndarray:
        """How a small term at a `site` would move the weighted output on each row."""
        slopes = self.tape.slopes[site.node]
        return slopes * self.tape.values[site.node] if site.scales else slopes

    def proposals(self, site: Site, terms: Terms, groups: int) -> list[Proposal]:
        """For a `site`, the best of some `terms` in each of so many equal `groups`."""
        lever = self.lever(site)
        basis = orthonormal(self.basis, lever)
        selection = Selection(terms.columns, lever, basis, self.tape.residual)
        self.supply.budget.spend(work.STEP + work.sweep(terms.columns.shape, len(basis)))
        left = np.maximum(selection.shares(), LEAST_SHARE) * (
            selection.residual @ selection.residual
        )
        scores = np.log(left) + self.price * terms.sizes
        size = len(scores) // groups
        bests = scores[: groups * size].reshape(groups, size).argmin(axis=1)
        return [
            Proposal(scores[i], site, i, selection.along[i] / selection.outside[i])
            for i in (bests + size * np.arange(groups)).tolist()
            if scores[i] < math.inf
        ]

    def grown(self, proposal: Proposal, terms: Terms, factors: Terms) -> Iterator[Formula]:
        """The parent with a `proposal` of some `terms`, if some `factors` make its term better.

        They are multiplied in one at a time, which reaches terms that no pool is large enough for.
        """
        first = proposal
        for _ in range(MOST_FACTORS):
            products = factors.times(terms, proposal.term)
            best = min(self.proposals(proposal.site, products, 1), default=proposal)
            if not best.score < proposal.score:
                break
            proposal = best
            terms = products
        if proposal is not first:
            yield self.planted(proposal, terms)

    def planted(self, proposal: Proposal, terms: Terms, plain: bool = False) -> Formula:
        """The parent with a `proposal` of the `terms`: v becomes v + c t, or v (1 + c t).

        Unless it is to be `plain`, the factor may be another that starts so, such as exp(c t).
        """
        chance = self.supply.chance
        term = terms.formula(proposal.term)
        c = proposal.coefficient
        mean = _mean(terms.columns[proposal.term], self.lever(proposal.site))
        if not proposal.site.scales:
            change = nf.total([(term, c)], -c * mean if chance(OFFSET_CHANCE) else 0.0)
        elif plain:
            change = nf.total([(term, c)], 1 - c * mean)
        elif term.token == nf.LOG and not chance(BARE_FACTOR_CHANCE):
            change = nf.product([(term.argument, c)], np.exp(-c * mean))
        elif c * mean > BARE_FACTOR_SHARE and chance(BARE_FACTOR_CHANCE):
            change = nf.total([(term, 1 / mean)])
        elif chance(EXPONENTIAL_CHANCE if term.parts else EXPONENTIAL_VARIABLE_CHANCE):
            change = nf.call(nf.EXP, nf.total([(term, c)], -c * mean))
        else:
            power = -1.0 if chance(DIVISOR_CHANCE) else 1.0
            change = nf.product([(nf.total([(term, c * power)], 1 - c * mean * power), power)])
        return self.changed(proposal.site, change)

    def changed(self, site: Site, change: Formula) -> Formula:
        """The parent with a `change` multiplied in or added at a `site`."""
        token = nf.TIMES if site.scales else nf.PLUS
        return nf.read(self.parent, site.node, partial(nf.call, token, change))

    def shapes(
        self, argument: Formula, sites: list[Site], chosen: Sequence[Shape], trials: int
    ) -> Iterator[Formula]:
        """The best `trials` of the `chosen` shapes of one `argument`, at some `sites`."""
        if not chosen:
            return
        sources = np.zeros((len(chosen), SHAPE_DRAWS), int)
        centres = landmarks(self.tape.residual, PEAK_SHARE)
        given = self.supply.terms([argument], self.rows)
        terms = shaped(self.supply, given, sources, chosen, centres)
        found = [each for site in sites for each in self.proposals(site, terms, len(chosen))]
        for proposal in sorted(found)[:trials]:
            yield self.planted(proposal, terms, self.supply.chance(PLAIN_CHANCE))

    def waves(self, arguments: list[Formula], sites: list[Site]) -> Iterator[Formula]:
        """The best of the strongest waves in some `arguments`, each at its one of the `sites`."""
        supply = self.supply
        sine = nf.SIN if nf.SIN in supply.writer.tokens else nf.COS
        if sine not in supply.writer.tokens:
            return
        residual = self.tape.residual - (self.basis @ self.tape.residual) @ self.basis
        waves = []
        for argument, site in dict.fromkeys(zip(arguments, sites)):
            lever = self.lever(site)
            positions = supply.values(argument, self.rows.inputs)
            supply.budget.spend(work.periodogram(len(lever)))
            for frequency in frequencies(positions, residual * lever):
                columns = np.array([np.sin(frequency * positions), np.cos(frequency * positions)])
                target = np.where(lever == 0, 0.0, residual / lever)
                fit = Regression(columns, np.ones(2), target, lever).fit([0, 1], 0.0)
                along = fit.slopes.get(0, 0.0)
                across = fit.slopes.get(1, 0.0)
                phase = math.atan2(across, along) - (math.pi / 2 if sine == nf.COS else 0.0)
                wave = nf.call(sine, nf.total([(argument, frequency)], phase))
                change = nf.total([(wave, math.hypot(along, across))], 1.0 if site.scales else 0.0)
                waves.append((fit.unexplained, site, change))
        for _, site, change in sorted(waves)[:WAVE_TRIALS]:
            yield self.changed(site, change)

    def arguments(self, count: int) -> list[Formula]:
        """`count` things for a function to take: mostly variables, or else small terms."""
        supply = self.supply
        variables = [nf.variable(i) for i in supply.variables(count + 1, self.formula)]
        others = supply.parts(self.formula, 2)
        first, second = (variables[i] for i in supply.rng.integers(len(variables), size=2))
        others += [nf.call(nf.LOG, first), nf.call(nf.DIVIDE, nf.ONE, first)]
        others += [nf.call(token, first, second) for token in (nf.TIMES, nf.DIVIDE, nf.MINUS)]
        others = [each for each in others if each.parts]
        sources = [variables if supply.chance(VARIABLE_CHANCE) else others for _ in range(count)]
        return list(dict.fromkeys(map(supply.pick, sources)))


def _mean(values: np.ndarray, lever: np.ndarray) -> float:
    return (values * lever) @ lever / (lever @ lever)


def plant_terms(supply: Supply, parent: Program) -> Iterator[Formula]:
    """A `parent` with the best terms of a pool from the `supply`, and shapes of the very best."""
    rng = supply.rng
    planting = Planting(supply, parent, supply.pick(ROWS))
    formula = planting.formula
    used = supply.variables(int(rng.integers(FEWEST_VARIABLES, MAX_VARIABLES)), formula)
    used += [
        i for i in nf.variables(formula) if i not in used and supply.chance(KNOWN_VARIABLE_CHANCE)
    ]
    leaves = [nf.variable(i) for i in rng.permutation(used)] + supply.parts(formula, LEAF_PARTS)
    count = int(supply.log_uniform(CELLS)) // max(len(planting.rows.target), FEWEST_CELLS)
    pool = supply.pool(leaves, planting.rows, supply.instructions(len(leaves), formula), count)
    terms = joined(
        pool,
        some_shaped(supply, pool, count // TERMS_PER_SHAPE),
        pool.first(count // TERMS_PER_LOGARITHM).logarithms(),
    )
    sites = planting.sites(SITES)
    groups = min(2, len(terms.sizes))
    found = sorted(each for site in sites for each in planting.proposals(site, terms, groups))
    # The linear estimate undersells a bare variable whose effect is large.
    bare = pool.first(len(leaves))
    for proposal in sorted(p for site in sites[1:] for p in planting.proposals(site, bare, 1))[:1]:
        yield planting.planted(proposal, bare)
    for proposal in found[:TRIALS]:
        yield planting.planted(proposal, terms)
    plain = [proposal for proposal in found if proposal.term < len(pool.sizes)]
    factors = supply.pool(leaves, planting.rows, arithmetic("* % sqrt"), FACTORS)
    for proposal in plain[:GROWN]:
        yield from planting.grown(proposal, pool, factors)
    if plain:
        chosen = some_shapes(supply, SHAPES // 2)
        yield from planting.shapes(pool.formula(plain[0].term), [plain[0].site], chosen, 2)


def plant_shapes(supply: Supply, parent: Program) -> Iterator[Formula]:
    """A `parent` with the best of some shapes from the `supply`."""
    planting = Planting(supply, parent, SHAPE_ROWS)
    [argument] = planting.arguments(1)
    sites = planting.sites(SHAPE_SITES)
    return planting.shapes(argument, sites, some_shapes(supply, SHAPES), SHAPE_TRIALS)


def every_shape(supply: Supply, argument: Formula) -> Iterator[Formula]:
    """The best of each shape of an `argument` that a `supply` has, on a constant."""
    mean = _mean(supply.rows.target, supply.rows.weights)
    planting = Planting(supply, supply.writer.program(nf.constant(mean)), SHAPE_ROWS)
    known = shapes(supply.writer)
    return planting.shapes(argument, [planting.home], known, len(known))


def relearn(supply: Supply, parent: Program) -> Iterator[Formula]:
    """A `parent` that forgets a variable or monomial, and gets a shape of it from the `supply`."""
    formula = nf.read(parent)
    argument = nf.variable(*supply.variables(1, formula))
    monomials = [part for part in supply.parts(formula, MOST_PARTS) if _is_monomial(part)]
    if monomials and supply.chance(MONOMIAL_CHANCE):
        argument = nf.product([(monomials[0], supply.pick([-1.0, 1.0]))])
    # One variable of the argument takes the values that hold the argument constant.
    pivot, power = supply.pick(list(nf.factors(argument)))
    usual = supply.rng.choice(supply.values(argument, supply.rows.inputs))
    values = [nf.variable(i) for i in range(len(supply.rows.inputs))]
    values[index_of(pivot.token)] = nf.product([(pivot, 1.0), (argument, -power)], usual**power)
    held = supply.writer.program(nf.substituted(formula, values))
    rest = supply.tuned(held, supply.rows, goal=0.0).program
    planting = Planting(supply, rest, ROWS[0])
    sites = list(dict.fromkeys([Site(len(rest) - 1, scales=True), *planting.sites(SHAPE_SITES)]))
    if len(rest) == 1:
        sites = [planting.home]
    yield from planting.shapes(argument, sites, some_shapes(supply, MANY_SHAPES), MANY_TRIALS)
    yield from Planting(supply, rest, len(supply.rows.target)).waves([argument] * 2, sites[:2])


def _is_monomial(formula: Formula) -> bool:
    plain = all(not base.parts and abs(power) == 1 for base, power in formula.parts)
    return plain and formula.token == nf.TIMES


def plant_waves(supply: Supply, parent: Program) -> Iterator[Formula]:
    """A `parent` with the strongest wave in its residual, on all the rows of the `supply`."""
    planting = Planting(supply, parent, len(supply.rows.target))
    arguments = planting.arguments(WAVE_ARGUMENTS)
    sites = planting.sites(1)
    drawn = [sites[i] for i in supply.rng.integers(len(sites), size=len(arguments))]
    first = nf.variable(*supply.variables(1, planting.formula))
    return planting.waves([first, *arguments], [planting.home, *drawn])
