"""One measure, in nats, for rules and for scores, and the front of the best classifiers."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from .model import Model
from .problems import Problem
from .programs import Program

MAX_SIZE = 200
SEARCHED = 1.0  # charged for each nat that it takes to name a subprogram
OCCAM = 0.6  # the share that is charged of the nats that fitted numbers take
MISTAKE = 1.0  # charged for a row in the wrong class, on top of its log-loss
PRICE = 0.0004  # of a node, for each row: more data must not mean a longer rule


class Candidate(NamedTuple):
    model: Model
    cost: float = 0.0  # of a classifier
    mistakes: float = 0.0


def choose(candidates: Iterable[Candidate]) -> Candidate:
    """The least cost; but a rule reads better, if it is no larger and errs no more often."""
    ranked = sorted(candidates, key=lambda each: each.cost)
    best = ranked[0]
    rules = (c for c in ranked if c.model.kind == "rule" and c.model.size <= best.model.size)
    return next((rule for rule in rules if rule.mistakes <= best.mistakes + 1e-6), best)


class Judge:
    def __init__(self, problem: Problem, blank: Model) -> None:
        self.blank, self.classes, self.inputs = blank, len(blank.labels), problem.inputs
        self.labels, self.weights = problem.target, np.asarray(problem.weights)
        self.price = PRICE * len(self.labels)
        self.front: list[Candidate] = []  # of each kind, those that lose less than all smaller ones

    def _loss(self, candidate: Candidate) -> float:
        return candidate.cost - self.price * candidate.model.size

    def wants(self, kind: str, loss: float, size: int) -> bool:
        rivals = (c for c in self.front if c.model.kind == kind and c.model.size <= size)
        return all(loss < self._loss(rival) - 1e-6 for rival in rivals)

    def keep(
        self, kind: str, loss: float, codes: list[str], chances: Sequence[list[float]] = ()
    ) -> None:
        programs = [Program.parse(code, len(self.blank.inputs)) for code in codes]
        model = self.blank.having(programs, kind=kind, chances=chances)
        wrong = model.classes(model.evaluate(self.inputs, len(self.labels))) != self.labels
        self.front = [
            each
            for each in self.front
            if each.model.kind != kind or each.model.size < model.size or self._loss(each) < loss
        ] + [Candidate(model, loss + self.price * model.size, float(self.weights @ wrong))]
        self.best = choose(self.front)
