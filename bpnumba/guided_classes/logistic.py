"""Stepwise search for class scores: sums of pooled subprograms, fitted as a logistic model."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bpnumba.guided_classes.features import Feature, Pool, combine
from bpnumba.guided_classes.judging import MAX_SIZE, OCCAM, SEARCHED, Judge


class Term(NamedTuple):
    label: int  # the class whose score it adds to
    feature: Feature | None  # None for the score's constant
    column: np.ndarray  # the feature, standardised


class Scores(NamedTuple):
    terms: list[Term]
    factors: np.ndarray
    chances: np.ndarray  # [class, row]
    hessian: np.ndarray
    loss: float
    size: int


class ScoreSearch:
    def __init__(self, pool: Pool, judge: Judge) -> None:
        self.pool, self.judge, self.rng = pool, judge, pool.rng
        self.truth = judge.labels == np.arange(judge.classes)[:, None]
        self.scored = range(judge.classes == 2, judge.classes)  # of two scores, one can be 0
        self.ridge = 1.0

    def run(self) -> Iterator[None]:
        """Offer scores to the judge without end, and pause after each step."""
        constants = [Term(k, None, np.ones(len(self.judge.labels))) for k in self.scored]
        best = scores = self.fit(constants, np.zeros(len(constants)))
        plain = True  # the first pass is a sparse linear model, which is often hard to beat
        while True:
            record, misses = self.cost(scores), 0
            while misses < 3:
                yield
                grown = self.add(scores, plain)
                if grown.size > MAX_SIZE + len(constants):
                    break
                scores = self.drop_idle(grown)
                self.offer(scores)
                best = min(best, scores, key=self.cost)
                misses = 0 if self.cost(scores) < record - 0.1 else misses + 1
                record = min(record, self.cost(scores))
            # Go on from a part of the best, with a prior that suits the size of its factors.
            factors = best.factors[len(constants) :]
            spread = np.mean(factors**2) if len(factors) else 1
            self.ridge, plain = float(np.clip(1 / spread, 1e-4, 10)), False
            kept = self.rng.random(len(best.terms)) > self.rng.random() ** 3
            scores = self.part(best, kept | (np.arange(len(kept)) < len(constants)))

    def cost(self, scores: Scores) -> float:
        return scores.loss + self.judge.price * scores.size

    def charge(self, feature: Feature, earlier: int) -> float:
        """For naming a term, beside `earlier` ones.

        Variables are expected, and the more of them have proved useful, the likelier is the next.
        """
        nats = feature.nats + math.log(len(self.scored))
        if feature.size == 1:
            nats = max(nats - math.log(earlier + 1) - 1, 0.3)
        return SEARCHED * nats

    def price(self, feature: Feature | None, earlier: int) -> float:
        """For naming a term and for reading it."""
        return self.charge(feature, earlier) + self.judge.price * feature.size if feature else 0

    def fit(self, terms: list[Term], factors: np.ndarray) -> Scores:
        """Newton's method with a ridge; the loss is Laplace's estimate of the evidence."""
        weights, labels = self.judge.weights, np.array([term.label for term in terms])
        columns = np.array([term.column for term in terms])
        owned = labels == np.arange(len(self.truth))[:, None]
        ridge = np.array([self.ridge if term.feature else 0.05 for term in terms])
        loss, step = math.inf, np.zeros(len(terms))
        for _ in range(30):
            self.pool.work += 80 + len(weights) * (len(terms) + 3 * len(owned)) / 150
            logits = (owned * (factors - step)) @ columns
            odds = np.exp(logits := logits - logits.max(axis=0))
            surprise = np.log(odds.sum(axis=0)) - (logits * self.truth).sum(axis=0)
            trial = weights @ surprise + ridge @ (factors - step) ** 2 / 2
            if trial > loss:
                step /= 4
                continue
            loss, factors, chances = trial, factors - step, odds / odds.sum(axis=0)
            shares = columns * chances[labels]
            hessian = (shares * weights) @ columns.T * owned[labels] - (shares * weights) @ shares.T
            hessian += np.diag(ridge)
            slope = ((shares - columns * self.truth[labels]) @ weights) + ridge * factors
            step = np.linalg.solve(hessian, slope)
            if step @ slope < 0.02:
                break
        features = [term.feature for term in terms if term.feature]
        features.sort(key=lambda feature: feature.size)
        loss += sum(self.charge(feature, earlier) for earlier, feature in enumerate(features))
        loss += OCCAM * (np.linalg.slogdet(hessian)[1] - np.log(ridge).sum()) / 2
        loss += 3 * max(-math.log(self.ridge), 0)  # a weak prior lets a few terms overfit
        size = len(owned) + sum(feature.size + 3 for feature in features)
        return Scores(terms, factors, chances, hessian, loss, size)

    def part(self, scores: Scores, kept: np.ndarray) -> Scores:
        return self.fit([t for t, keep in zip(scores.terms, kept) if keep], scores.factors[kept])

    def add(self, scores: Scores, plain: bool) -> Scores:
        """Add the subprogram, or product of two, that promises most beside the present terms."""
        pool, weights = self.pool, self.judge.weights
        atoms = pool.some(pool.variables, 400 if plain else 60)
        parent = None
        if not plain:
            atoms += pool.some(pool.curves, 60) + pool.some(pool.flags, 60)
            atoms += pool.some(pool.known, 40)
            parents = [term.feature for term in scores.terms if term.feature]
            if self.rng.random() < 0.5:
                parent = pool.some(parents * 2 + pool.some(pool.variables, len(parents) + 1), 1)[0]
        columns = np.array([atom.values for atom in atoms], float)
        earlier = len(scores.terms) - len(self.scored)
        prices = np.array([self.price(atom, earlier) for atom in atoms])
        if parent:
            columns = np.vstack([columns, columns * parent.values])
            extra = SEARCHED * (parent.nats + 1.5) + self.judge.price * (parent.size + 1)
            prices = np.concatenate([prices, prices + extra])
        columns -= columns.mean(axis=1, keepdims=True)
        variances = np.einsum("ij,ij->i", columns, columns) / len(weights)
        pool.work += 300 + columns.size * (6 + len(scores.terms) / 8 + len(self.scored) / 4) / 1200
        # Rao's score test, with each class's own terms projected out.
        curvature = weights * scores.chances * (1 - scores.chances)
        slopes = (weights * (self.truth - scores.chances)) @ columns.T
        room = curvature @ (columns * columns).T + self.ridge * variances
        overlaps = np.array([t.column * curvature[t.label] for t in scores.terms]) @ columns.T
        merits = np.full(room.shape, -np.inf)
        for k in self.scored:
            own = np.array([term.label == k for term in scores.terms])
            known = np.linalg.inv(scores.hessian[np.ix_(own, own)]) @ overlaps[own]
            unexplained = room[k] - (known * overlaps[own]).sum(axis=0)
            merits[k] = slopes[k] ** 2 / unexplained / 2 - prices
        for label, feature, _ in scores.terms:
            twins = [i for i, atom in enumerate(atoms) if feature and atom.code == feature.code]
            merits[label, twins] = -np.inf
        merits[~np.isfinite(merits) | ~(variances > 1e-200)] = -np.inf
        label, best = divmod(int(merits.argmax()), len(columns))
        if merits[label, best] == -np.inf:
            return scores
        feature = atoms[best % len(atoms)]
        if parent and best >= len(atoms):
            feature = combine("*", parent, feature)
        term = Term(label, feature, columns[best] / math.sqrt(variances[best]))
        return self.fit([*scores.terms, term], np.append(scores.factors, 0))

    def drop_idle(self, scores: Scores) -> Scores:
        """Drop the older term that Wald's test misses least, if the whole is better without."""
        older = np.arange(len(self.scored), len(scores.terms) - 1)
        if not len(older):
            return scores
        worth = scores.factors**2 / np.diag(np.linalg.inv(scores.hessian)) / 2
        prices = [self.price(term.feature, len(older)) for term in scores.terms]
        idlest = older[(worth - prices)[older].argmin()]
        if worth[idlest] > prices[idlest] + 3 + 3 * self.judge.price:
            return scores
        return min(scores, self.part(scores, np.arange(len(worth)) != idlest), key=self.cost)

    def offer(self, scores: Scores) -> None:
        """Write the scores in the features' own units, with factors short enough to read."""
        if not self.judge.wants(scores.loss, scores.size):
            return
        constants, sums = [0.0] * len(self.truth), [""] * len(self.truth)
        for (label, feature, _), factor in zip(scores.terms, scores.factors.tolist()):
            if feature:
                factor = float(f"{factor / feature.values.std():.4g}")
                sums[label] += f" {abs(factor)} {feature.code} * {'-' if factor < 0 else '+'}"
            constants[label] += -factor * float(feature.values.mean()) if feature else factor
        codes = [f"{round(constant, 3)}{rest}" for constant, rest in zip(constants, sums)]
        self.judge.keep("scores", scores.loss, codes)
