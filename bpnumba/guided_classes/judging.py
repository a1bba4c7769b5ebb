"""One measure, in nats, for rules and for scores, and the front of the best classifiers."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from bpnumba.model import Model
from bpnumba.problems import Problem
from bpnumba.programs import Program

MAX_SIZE = 200
SEARCHED = 1.2  # charged for each nat that it takes to name a subprogram
OCCAM = 0.3  # the share that is charged of the nats that fitted numbers take
PRICE = 0.0003  # of a node, for each row: more data must not mean a longer rule


class Candidate(NamedTuple):
    model: Model
    cost: float = 0.0  # of a classifier


def choose(candidates: Iterable[Candidate]) -> Candidate:
    return min(candidates, key=lambda each: each.cost)


class Judge:
    def __init__(self, problem: Problem, blank: Model) -> None:
        self.blank, self.classes, self.inputs = blank, len(blank.labels), problem.inputs
        self.labels, self.weights = problem.target, np.asarray(problem.weights)
        self.price = PRICE * len(self.labels)
        self.front: list[Candidate] = []  # those that lose less than all smaller ones

    def _loss(self, candidate: Candidate) -> float:
        return candidate.cost - self.price * candidate.model.size

    def wants(self, loss: float, size: int) -> bool:
        return all(loss < self._loss(c) - 1e-6 for c in self.front if c.model.size <= size)

    def flawless(self, model: Model) -> bool:
        classes = model.classes(model.evaluate(self.inputs, len(self.labels)))
        return np.array_equal(classes, self.labels)

    def keep(
        self, kind: str, loss: float, codes: list[str], chances: Sequence[list[float]] = ()
    ) -> None:
        programs = [Program.parse(code, len(self.blank.inputs)) for code in codes]
        model = self.blank.having(programs, kind=kind, chances=chances)
        self.front = [c for c in self.front if c.model.size < model.size or self._loss(c) < loss]
        self.front.append(Candidate(model, loss + self.price * model.size))
        self.best = choose(self.front)
