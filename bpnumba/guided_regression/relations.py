"""Exact fits as linear relations: P + Q y^p = 0, where P and Q are short sums of terms.

That covers sums, their inverses and ratios, and the roots of all three. No term has to be known
beforehand, since a relation may be scaled by any of its own.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from bpnumba.guided_regression import normal_form as nf
from bpnumba.guided_regression import work
from bpnumba.guided_regression.constants import Rows
from bpnumba.guided_regression.normal_form import Formula
from bpnumba.guided_regression.terms import Supply, Terms
from bpnumba.kernels.linear import Regression, completions, orthonormal, project

POWERS = (1, 2)
BASE_SHARE = (0.3, 0.8)  # of the rows: how many small terms are projected out
DIVISOR_SHARES = (0.1, 0.5, 0.9)  # of those, that are terms of Q
DIRECTIONS = 3
BALANCING_STEPS = 3
FEWEST_ROWS = 20
MOST_TERMS = 14
EXACT = 1e-16  # of a term's variance


class Ratio(NamedTuple):
    """Two sums of terms."""

    above: Formula
    below: Formula


def relations(supply: Supply, terms: Terms, rows: Rows, tries: int) -> Iterator[Formula]:
    """A formula that fits some `rows` exactly, if there is a relation between some `terms`.

    For each power, a `supply` draws the small terms so many times as there are `tries`.
    """
    target = np.where(np.isfinite(rows.target * rows.weights), rows.target, 0.0)
    if np.count_nonzero(target) < FEWEST_ROWS:
        return
    unit = np.median(np.abs(target[target != 0]))
    for power, share in product(POWERS, supply.rng.permutation(DIVISOR_SHARES)[:tries]):
        sides = _Sides(supply, terms, (target / unit) ** power)
        if ratio := sides.ratio(share):
            formula = _root(ratio, power)
            agreement = np.sign(supply.values(formula, rows.inputs)) @ np.sign(target)
            yield nf.total([(formula, np.copysign(unit, agreement))])
            return


def _root(ratio: Ratio, power: int) -> Formula:
    """The root of a ratio. Common factors stand outside it, where they keep their signs."""
    above = _common_factor(ratio.above)
    below = _common_factor(ratio.below)
    common = nf.factors(nf.call(nf.DIVIDE, above, below))
    outside = nf.product((base, p // power) for base, p in common)
    inside = [(_divided(ratio.above, above), 1.0), (_divided(ratio.below, below), -1.0)]
    inside += [(above, 1.0), (below, -1.0), (outside, -power)]
    return nf.product([(outside, 1.0), (nf.product(inside), 1 / power)])


def _common_factor(formula: Formula) -> Formula:
    """The product of the least power of each base among the terms of a sum."""
    powers = [nf.exponents(term) for term in nf.summands(formula)]
    bases = {base for each in powers for base in each}
    return nf.product((base, min(each.get(base, 0.0) for each in powers)) for base in bases)


def _divided(formula: Formula, divisor: Formula) -> Formula:
    return nf.total((nf.call(nf.DIVIDE, term, divisor), 1.0) for term in nf.summands(formula))


class _Sides:
    """The columns of P and of Q: the terms, and then their products with a target."""

    def __init__(self, supply: Supply, terms: Terms, target: np.ndarray) -> None:
        self.supply = supply
        self.terms = terms
        self.target = target
        self.count = len(terms.sizes)
        self.sizes = np.tile(terms.sizes, 2)

    def ratio(self, share: float) -> Ratio | None:
        """The target as -P/Q, from up to two columns and the smallest, this `share` of them Q's."""
        room = int(np.count_nonzero(self.target) * self.supply.rng.uniform(*BASE_SHARE))
        above = np.arange(min(self.count, round(room * (1 - share))))
        below = self.count + np.arange(min(self.count, round(room * share)))
        base = self._by_size(above, below)
        weights = _balanced(self._columns(base)) * (self.target != 0)
        self.supply.budget.spend(work.relation(self.terms.columns.shape, room))
        ratios = (self._solved(chosen, weights) for chosen in self._completed(base, weights))
        return next(filter(None, ratios), None)

    def _columns(self, chosen: np.ndarray) -> np.ndarray:
        factors = np.where(chosen[:, None] < self.count, 1.0, self.target)
        return self.terms.columns[chosen % self.count] * factors

    def _by_size(self, *chosen: np.ndarray) -> np.ndarray:
        every = np.concatenate(chosen)
        return every[np.argsort(self.sizes[every], kind="stable")]

    def _completed(self, base: np.ndarray, weights: np.ndarray) -> Iterator[np.ndarray]:
        """The base with one or two columns that make it dependent, by the pair search."""
        design = self._columns(base) * weights
        noise = self.supply.rng.normal(size=(DIRECTIONS, len(weights))) * (weights != 0)
        basis = orthonormal(weights, design, noise)
        independent = basis[1:-DIRECTIONS].any(axis=1)
        base = base[independent]
        design = design[independent]
        # A relation within P or within Q says nothing of the target. It shows along one more
        # direction, for which only that side's terms are projected out.
        own = [
            orthonormal(weights, design[base < self.count], noise[0])[-1],
            orthonormal(design[base >= self.count], noise[0])[-1],
        ]
        sides = [
            project(self.terms.columns, side, np.vstack([direction, basis[-DIRECTIONS:]]))
            for side, direction in zip([weights, weights * self.target], own)
        ]
        squares, products = map(np.hstack, zip(*sides))
        for found in completions(squares, products, self.sizes):
            yield self._by_size(base, np.array(found))

    def _solved(self, chosen: np.ndarray, weights: np.ndarray) -> Ratio | None:
        """The plainest relation: that of the first column which smaller ones add up to."""
        model = Regression(self._columns(chosen), self.sizes[chosen], self.target, weights)
        every = list(range(len(chosen)))
        last = min({*every} - {*model.independent(every)}, default=0)
        fit = model._replace(target=model.columns[last]).fit(every[:last], 0.0)
        self.supply.budget.spend(2 * work.relation((0, len(weights)), last))
        slopes = {int(chosen[i]): slope for i, slope in (fit.slopes | {last: -1.0}).items()}
        if not fit.unexplained < EXACT or len(slopes) > MOST_TERMS or max(slopes) < self.count:
            return None
        above = [(self.terms.formula(i), c) for i, c in slopes.items() if i < self.count]
        below = [
            (self.terms.formula(i - self.count), -c) for i, c in slopes.items() if i >= self.count
        ]
        return Ratio(nf.total(above, fit.offset), nf.total(below))


def _balanced(columns: np.ndarray) -> np.ndarray:
    """Weights under which no few rows hold nearly all of some columns, by Sinkhorn's scaling."""
    sizes = np.abs(columns)
    weights = np.ones(columns.shape[1])
    for _ in range(BALANCING_STEPS):
        weights = 1 / ((1 / (sizes @ weights)) @ sizes)
    return weights / weights.max()
