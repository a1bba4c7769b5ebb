"""Sparse linear models over a pool of terms, of a target and of simple functions of it."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

import numpy as np

from bpnumba.guided_regression import normal_form as nf
from bpnumba.guided_regression import work
from bpnumba.guided_regression.constants import Rows
from bpnumba.guided_regression.normal_form import Formula
from bpnumba.guided_regression.relations import relations
from bpnumba.guided_regression.terms import Supply, Terms, joined
from bpnumba.kernels.linear import Fit, Regression

PRICES = (0.008, 0.1)  # of a node, as a share of the error
FEWEST_GREEDY_TERMS = 2
MOST_GREEDY_TERMS = 7
MOST_EXACT_TERMS = 12
ROWS_PER_TERM = 3
PROJECTED_SHARE = (0.2, 0.75)  # of the rows: how many small terms the pair search starts from
EXACT = 1e-16  # of the variance
NEGLIGIBLE = 1e-10  # of the target's median size
NEAR_ROUND = 0.12
MOST_EXPONENTS = 6000  # terms that may stand inside an exponential
# How often each kind of model is learned, where none can be exact.
SUM_CHANCE = 0.9
PRODUCT_CHANCE = 0.6
POWER_CHANCES = {2.0: 0.35, -1.0: 0.35, -2.0: 0.15}
EXCHANGES = 7
TERM_NODES = 4  # that a term is taken to have, when it may be dropped
MOST_SHORT_TERMS = 2  # of the shorter of the two greedy models
WHOLE_CHANCE = 0.5  # that exponents are rounded to whole numbers
MOST_ROOT_WEIGHT = 100  # of a row near zero, against the median row
EVEN_CHANCE = 0.5
LEAST_SIGNAL = 3.0  # standard deviations
MOST_LOST = 0.6  # of the rows
MOST_FACTORS = 3
ROUND_PRICE = 4.0  # of a node, in the variances of one row
ROUND_CANDIDATES = 40
ROUND_TRIALS = 3
FEWEST_ROWS = 4
MOST_LINE_TERMS = 63
EVERY_LINE = 16  # past so many terms, only some of the lines are offered
LINE_STRIDE = 6


def nearly(number: float, step: float) -> float:
    """A `number`, or the multiple of `step` that it is near."""
    rounded = float(np.round(number / step)) * step
    return rounded if abs(number - rounded) < NEAR_ROUND else number


def straight_lines(supply: Supply) -> Iterator[Formula]:
    """Linear models on the rows of a `supply`, with one variable more at a time."""
    inputs, target, weights = supply.rows
    means = inputs.mean(axis=1)
    model = Regression(inputs - means[:, None], np.ones(len(inputs)), target, weights)
    for terms in islice(model.forward([], 0.0), min(MOST_LINE_TERMS, len(target) // 2)):
        supply.budget.spend(work.STEP + work.sweep(inputs.shape))
        last = len(terms) in (len(supply.varying), MOST_LINE_TERMS)
        if last or len(terms) < EVERY_LINE or len(terms) % LINE_STRIDE == 0:
            fit = model.fit(terms, 0.0)
            supply.budget.spend(len(terms) ** 2 * len(target))
            offset = fit.offset - sum(c * means[i] for i, c in fit.slopes.items())
            yield nf.total([(nf.variable(i), c) for i, c in fit.slopes.items()], offset)


class Learner:
    """Models of some `rows` over some `terms`, with the random choices of a `supply`.

    The `variables` may stand as factors at no price. It looks for `exact` fits by the pair search,
    and for `greedy` ones by forward selection.
    """

    def __init__(
        self,
        supply: Supply,
        terms: Terms,
        rows: Rows,
        variables: list[int],
        exact: bool,
        greedy: bool,
    ) -> None:
        self.supply = supply
        self.terms = terms
        self.inputs = rows.inputs
        used = variables[: len(rows.target) // FEWEST_ROWS]
        bases = Terms(rows.inputs[used], np.zeros(len(used)), lambda i: nf.variable(used[i]))
        self.bases = bases.logarithms()
        self.exact = exact
        self.greedy = greedy
        sound = np.isfinite(rows.target * rows.weights)
        self.y = np.where(sound, rows.target, 0)
        self.weights = np.where(sound, rows.weights, 0)
        self.nonzero = np.abs(self.y) > NEGLIGIBLE * np.median(np.abs(self.y))
        self.safe = np.where(self.nonzero, self.y, 1)
        # Weights that undo a transformation suit noise; even ones tell more of an exact formula.
        self.even = (exact or supply.rough) and supply.chance(EVEN_CHANCE)

    def models(self) -> Iterator[Formula]:
        """Models of each kind."""
        supply = self.supply
        tokens = supply.writer.tokens
        if self.exact or supply.chance(SUM_CHANCE):
            yield from self.sums()
        if self.nonzero.sum() < FEWEST_ROWS:
            return
        if nf.TIMES in tokens and (self.exact or supply.chance(PRODUCT_CHANCE)):
            yield from self.products()
        if self.exact:
            yield from relations(supply, self.terms, Rows(self.inputs, self.y, self.weights), 1)
        for power, chance in POWER_CHANCES.items():
            if self.greedy and supply.chance(chance):
                yield from self.powers(power)

    def sums(self) -> Iterator[Formula]:
        """y as a sum."""
        for fit in self._fits(self.terms, self.y, self.weights):
            yield self._sum(fit.slopes, fit.offset)

    def products(self) -> Iterator[Formula]:
        """log |y| as a sum of terms and their logarithms."""
        terms = joined(self.bases, self.terms.logarithms(), self.terms.first(MOST_EXPONENTS))
        self.supply.budget.spend(work.LOGARITHM * terms.columns.size)
        target = np.log(np.abs(self.safe))
        for fit in self._fits(terms, target, self._log_weights(), len(self.bases.sizes)):
            powers = _powers(terms, fit.slopes)
            yield self._product(powers, partial(nearly, step=0.5))
            # Only whole exponents keep their bases' signs.
            yield self._product(powers, np.round if self.supply.chance(WHOLE_CHANCE) else float)

    def round_products(self) -> Iterator[Formula]:
        """Products of the variables and a few terms, which fit best once exponents are rounded.

        Under noise, many terms fit alike with free exponents, but only the true ones with round.
        """
        terms = joined(self.bases, self.terms.logarithms())
        weights = self._log_weights()
        model = Regression(terms.columns, terms.sizes, np.log(np.abs(self.safe)), weights)
        self.supply.budget.spend(work.FUNCTIONS * terms.columns.size)
        shares = weights**2 / (weights @ weights)
        price = ROUND_PRICE / np.count_nonzero(weights)
        chosen = model.independent(list(range(len(self.bases.sizes))))
        kept = len(chosen)
        found = {}
        for _ in range(MOST_FACTORS):
            starts = [chosen]
            if len(chosen) > kept + 1 and (other := model.exchange(chosen, kept, price)) != chosen:
                chosen = other
            if len(chosen) > kept + 1:
                starts = [chosen[:-1], [*chosen[:-2], chosen[-1]]]
            for start in starts:
                fits = model.extensions(start, ROUND_CANDIDATES, price)
                self.supply.budget.spend(4 * work.STEP + work.sweep(terms.columns.shape, kept))
                if not fits:
                    continue
                places = np.array([list(fit.slopes) for fit in fits])
                powers = np.round(2 * np.array([list(fit.slopes.values()) for fit in fits])) / 2
                gaps = model.target - np.einsum("ft,ftr->fr", powers, terms.columns[places])
                variances = (gaps - (gaps @ shares)[:, None]) ** 2 @ shares
                sizes = np.sum((terms.sizes[places] + 1 + (np.abs(powers) != 1)) * (powers != 0), 1)
                scores = np.log(variances) + price * sizes
                for k in np.argsort(scores)[:ROUND_TRIALS].tolist():
                    slopes = dict(zip(places[k].tolist(), powers[k].tolist()))
                    found[frozenset(item for item in slopes.items() if item[1])] = scores[k]
                if start is chosen:
                    chosen = list(fits[0].slopes)
        for items in sorted(found, key=found.__getitem__)[:ROUND_TRIALS]:
            yield self._product(_powers(terms, dict(sorted(items))), float)

    def _log_weights(self) -> np.ndarray:
        weights = self._weighted(self.safe, logarithm=True)
        if self.exact or self.even:
            return weights
        # The logarithm of a value that is lost in the noise says nothing.
        signals = np.abs(self.y) * self.weights
        return np.where(signals >= min(LEAST_SIGNAL, np.quantile(signals, MOST_LOST)), weights, 0.0)

    def _product(self, powers: dict[Formula, float], rounded: Callable[[float], float]) -> Formula:
        formula = nf.product((b, p if b.token == nf.EXP else rounded(p)) for b, p in powers.items())
        values = self.supply.values(formula, self.inputs)
        ratios = self.y / values
        order = np.argsort(ratios)
        counts = np.cumsum(self._log_weights()[order])
        return nf.total([(formula, ratios[order[np.argmax(counts >= counts[-1] / 2)]])])

    def powers(self, power: float) -> Iterator[Formula]:
        """This `power` of y as a sum."""
        sign = 1.0 if self.y.sum() >= 0 else -1.0
        if power % 2 == 0 and (sign * self.y < 0).any():
            return
        sizes = np.abs(self.safe)
        slopes = np.maximum(sizes, np.median(sizes) / MOST_ROOT_WEIGHT) ** (1 - power)
        weights = self._weighted(slopes) * (self._log_weights() > 0)
        for fit in self._fits(self.terms, (sign * self.safe) ** power, weights):
            yield nf.product([(self._sum(fit.slopes, fit.offset), 1 / power)], sign)

    def _sum(self, slopes: dict[int, float], offset: float) -> Formula:
        return nf.total([(self.terms.formula(i), c) for i, c in slopes.items()], offset)

    def _weighted(self, slope: np.ndarray, logarithm: bool = False) -> np.ndarray:
        """The weights for a function of y, by whose value y has this slope."""
        even = self.even and (self.exact or logarithm)
        weights = self.weights != 0 if even else self.weights * np.abs(slope)
        weights = np.where(self.nonzero, weights, 0.0)
        return weights / weights.max()

    def _fits(
        self, terms: Terms, target: np.ndarray, weights: np.ndarray, given: int = 0
    ) -> Iterator[Fit]:
        """An exact fit, or else two that greedy selection meets, from the first `given` terms."""
        rng = self.supply.rng
        budget = self.supply.budget
        rows = int(np.count_nonzero(weights))
        if budget.spent or not rows or not np.isfinite(weights * target).all():
            return
        model = Regression(terms.columns, terms.sizes, target, weights)
        path = [list(range(given))]
        price = self.supply.log_uniform(PRICES)
        if self.greedy:
            length = min(
                int(rng.integers(FEWEST_GREEDY_TERMS, MOST_GREEDY_TERMS + 1)), rows // ROWS_PER_TERM
            )
            path += islice(model.forward(path[0], price), length)
            budget.spend(len(path) * work.sweep(terms.columns.shape))
        if self.exact and (fit := self._exact_fit(model, path, rows)):
            yield fit
        elif self.greedy:
            tolerance = TERM_NODES * (price + 1 / rows)
            short = path[rng.integers(min(len(path), MOST_SHORT_TERMS + 1))]
            long = model.independent(path[-1])
            for _ in range(0 if self.exact else EXCHANGES):
                other = model.exchange(long, given, price)
                budget.spend(2 * work.STEP + 2 * work.sweep(terms.columns.shape, len(long)))
                if other == long:
                    break
                long = other
            for chosen in [short] if short == long else [short, long]:
                fit = model.fit(chosen, tolerance)
                budget.spend(2 * work.STEP)
                if fit.slopes:
                    yield fit

    def _exact_fit(self, model: Regression, path: list[list[int]], rows: int) -> Fit | None:
        """By the pair search, from a step of the greedy path or from many small terms."""
        rng = self.supply.rng
        smallest = np.argsort(model.sizes, kind="stable")[: 2 * rows].tolist()
        smallest = model.independent(path[0] + smallest)[
            : int(rows * rng.uniform(*PROJECTED_SHARE))
        ]
        for base in (path[rng.integers(len(path))], smallest):
            self.supply.budget.spend(2 * work.sweep(model.columns.shape))
            for chosen in model.complete(base, rng):
                fit = model.fit(chosen, 0.0)
                self.supply.budget.spend(2 * work.STEP)
                if fit.unexplained < EXACT and len(fit.slopes) <= len(path[0]) + MOST_EXACT_TERMS:
                    return fit
        return None


def _powers(terms: Terms, slopes: dict[int, float]) -> dict[Formula, float]:
    """The bases and exponents of the product whose logarithm has these slopes."""
    powers: dict[Formula, float] = {}
    for index, slope in slopes.items():
        _, base = nf.without_scale(nf.call(nf.EXP, terms.formula(index)))
        for factor, power in nf.factors(base):
            powers[factor] = powers.get(factor, 0.0) + slope * power
    return powers
