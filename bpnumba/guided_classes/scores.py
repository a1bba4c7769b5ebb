"""Forward selection for class scores: sums of pooled features, fitted as a logistic model."""

import math
from collections.abc import Iterator
from itertools import compress
from typing import NamedTuple

import numpy as np

from bpnumba.guided_classes.classifier import Classifier
from bpnumba.guided_classes.features import (
    INSTRUCTION_NATS,
    MINUS,
    PLUS,
    TIMES,
    Code,
    Feature,
    Node,
    combine,
    constant,
    program_of,
)
from bpnumba.guided_classes.judging import MAX_SIZE, Judge
from bpnumba.guided_classes.logistic import Design, LogisticFit, fit_logistic
from bpnumba.guided_classes.pool import FeaturePool

NEEDED = (PLUS, MINUS, TIMES)  # the instructions that a score is written with
TERM_NODES = 3  # beside its feature: a factor, a product and a sum
FACTOR_DIGITS = 4
CONSTANT_DECIMALS = 3
LEAST_VARIANCE = 1e-200


class Term(NamedTuple):
    """A feature in one class's score."""

    label: int
    feature: Feature
    column: np.ndarray  # its values, standardised


class Scores(NamedTuple):
    """A fitted model. Its factors are the scores' constants, and then one for each term."""

    terms: list[Term]
    design: Design
    fit: LogisticFit
    loss: float
    size: int


class ScoreSearch:
    """Searches for scores over a `pool`'s features, and offers them to a `judge`."""

    def __init__(self, pool: FeaturePool, judge: Judge) -> None:
        self.pool = pool
        self.judge = judge
        self.tuning = pool.tuning
        self.truth = judge.labels == np.arange(judge.classes)[:, None]
        self.scored = [1] if judge.classes == 2 else list(range(judge.classes))  # one of two is 0
        self.constants = len(self.scored)
        self.ridge = 1.0

    def run(self) -> Iterator[None]:
        """Search without end, in passes of adding terms, and pause after each step."""
        scores = self._fit([], np.zeros(self.constants))
        best = scores
        plain = self.tuning.plain_first  # a sparse linear model is often hard to beat
        while True:
            record = self._cost(scores)
            misses = 0
            while misses < self.tuning.misses:
                yield
                grown = self._add_term(scores, plain)
                if grown.size > MAX_SIZE + self.constants:
                    break
                scores = grown
                self._offer(scores)
                best = min(best, scores, key=self._cost)
                progress = record - self._cost(scores)
                misses = 0 if progress > self.tuning.least_progress else misses + 1
                record = min(record, self._cost(scores))
            plain = False
            scores = self._restart_from(best)

    def _restart_from(self, best: Scores) -> Scores:
        """A random part of it, usually most, with a prior that suits the size of its factors."""
        random = self.pool.random
        factors = best.fit.factors[self.constants :]
        spread = np.mean(factors**2) if best.terms else 1
        self.ridge = float(np.clip(1 / spread, *self.tuning.ridges))
        dropped_share = random.random() ** 3
        kept = random.random(len(best.terms)) > dropped_share
        kept_factors = np.concatenate([np.ones(self.constants, bool), kept])
        return self._fit(list(compress(best.terms, kept)), best.fit.factors[kept_factors])

    def _cost(self, scores: Scores) -> float:
        return scores.loss + self.judge.node_price * scores.size

    def _charge(self, feature: Feature, earlier_terms: int) -> float:
        """For naming a term.

        Variables are expected, and the more of them have proved useful, the likelier is the next.
        """
        nats = feature.nats + math.log(len(self.scored))
        if feature.size == 1:
            nats = max(nats - math.log(earlier_terms + 1) - 1, self.tuning.least_variable_charge)
        return self.tuning.selection_charge * nats

    def _price(self, feature: Feature, earlier_terms: int) -> float:
        """For naming a term and for reading it."""
        return self._charge(feature, earlier_terms) + self.judge.node_price * feature.size

    def _fit(self, terms: list[Term], factors: np.ndarray) -> Scores:
        """The loss is Laplace's estimate of the evidence, and the charges for the terms."""
        tuning = self.tuning
        classes, rows = self.truth.shape
        design = Design(
            columns=np.array([np.ones(rows)] * self.constants + [term.column for term in terms]),
            owners=np.array(self.scored + [term.label for term in terms]),
            ridges=np.repeat([tuning.constant_ridge, self.ridge], [self.constants, len(terms)]),
            truth=self.truth,
            weights=self.judge.weights,
        )
        fit = fit_logistic(design, factors)
        self.pool.spend(fit.iterations * (35_000 + 2.9 * rows * (len(factors) + 3 * classes)))
        features = sorted((term.feature for term in terms), key=lambda feature: feature.size)
        occam = (np.linalg.slogdet(fit.hessian).logabsdet - np.log(design.ridges).sum()) / 2
        loss = fit.loss + tuning.occam_share * occam
        loss += sum(self._charge(feature, earlier) for earlier, feature in enumerate(features))
        # A weak prior lets a few terms overfit.
        loss += tuning.weak_ridge_charge * max(-math.log(self.ridge), 0)
        size = classes + sum(feature.size + TERM_NODES for feature in features)
        self.judge.count(size)
        return Scores(terms, design, fit, float(loss), size)

    def _add_term(self, scores: Scores, plain: bool) -> Scores:
        """Add the feature, or product of two, that promises most beside the present terms."""
        atoms = self._draw_atoms(plain)
        columns = np.array([atom.values for atom in atoms], float)
        prices = np.array([self._price(atom, len(scores.terms)) for atom in atoms])
        partner = None
        if not plain and self.pool.chance(self.tuning.product_chance):
            partner = self._draw_partner(scores)
            extra = self.tuning.selection_charge * (partner.nats + INSTRUCTION_NATS)
            extra += self.judge.node_price * (partner.size + 1)
            columns = np.vstack([columns, columns * partner.values])
            prices = np.concatenate([prices, prices + extra])
        columns -= columns.mean(axis=1, keepdims=True)
        variances = np.einsum("ij,ij->i", columns, columns) / columns.shape[1]
        merits = self._expected_gains(scores, columns, variances) - prices
        places = {atom.code: place for place, atom in enumerate(atoms)}
        for term in scores.terms:
            if term.feature.code in places:
                merits[term.label, places[term.feature.code]] = -np.inf
        merits[~(np.isfinite(merits) & (variances > LEAST_VARIANCE))] = -np.inf
        label, best = divmod(int(merits.argmax()), len(columns))
        if merits[label, best] == -np.inf:
            return scores
        feature = atoms[best % len(atoms)]
        if partner and best >= len(atoms):
            feature = combine(TIMES, partner, feature)
        term = Term(label, feature, columns[best] / math.sqrt(variances[best]))
        return self._fit([*scores.terms, term], np.append(scores.fit.factors, 0))

    def _draw_atoms(self, plain: bool) -> list[Feature]:
        pool = self.pool
        tuning = self.tuning
        if plain:
            return pool.some(pool.variables, tuning.plain_variables)
        atoms = []
        for features in (pool.variables, pool.curves, pool.flags):
            atoms += pool.some(features, tuning.step_atoms)
        atoms += pool.some(pool.tests, tuning.step_tests)
        return list({atom.code: atom for atom in atoms}.values())  # a flag is also a test

    def _draw_partner(self, scores: Scores) -> Feature:
        """A present term's feature, or about half as often a variable."""
        pool = self.pool
        present = [term.feature for term in scores.terms]
        return pool.some(present + present + pool.some(pool.variables, len(present) + 1), 1)[0]

    def _expected_gains(
        self, scores: Scores, columns: np.ndarray, variances: np.ndarray
    ) -> np.ndarray:
        """Rao's score test of centred columns [class, column], beside each class's own terms."""
        design = scores.design
        chances = scores.fit.chances
        curvature = design.weights * chances * (1 - chances)
        slopes = (design.weights * (self.truth - chances)) @ columns.T
        information = curvature @ (columns * columns).T + self.ridge * variances
        overlaps = (design.columns * curvature[design.owners]) @ columns.T
        gains = np.full(information.shape, -np.inf)
        for label in self.scored:
            own = design.owners == label
            projections = np.linalg.solve(scores.fit.hessian[np.ix_(own, own)], overlaps[own])
            unexplained = information[label] - (projections * overlaps[own]).sum(axis=0)
            gains[label] = slopes[label] ** 2 / unexplained / 2
        cell_work = 2.2 + 0.045 * len(design.columns) + 0.09 * len(self.scored)
        self.pool.spend(130_000 + columns.size * cell_work)
        return gains

    def _offer(self, scores: Scores) -> None:
        """Write the scores in the features' own units, with factors short enough to read."""
        judge = self.judge
        if not judge.wants(scores.loss, scores.size):
            return
        constants = np.log(judge.class_weights / judge.class_weights[0])
        constants[self.scored] += scores.fit.factors[: self.constants]
        sums: list[Code] = [() for _ in constants]
        for term, standard_factor in zip(scores.terms, scores.fit.factors[self.constants :]):
            values = term.feature.values
            factor = float(f"{standard_factor / values.std():.{FACTOR_DIGITS}g}")
            constants[term.label] -= factor * values.mean()
            sign = MINUS if factor < 0 else PLUS
            product = combine(TIMES, constant(abs(factor)), term.feature)
            sums[term.label] += (*product.code, Node(sign.token))
        programs = [
            program_of(constant(round(start, CONSTANT_DECIMALS)).code + rest, judge.language)
            for start, rest in zip(constants.tolist(), sums)
        ]
        flawless = np.array_equal(scores.fit.chances.argmax(axis=0), judge.labels)
        judge.keep(Classifier("scores", programs), scores.loss, flawless)
