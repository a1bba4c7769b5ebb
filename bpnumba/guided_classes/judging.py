"""One measure for rules and for scores, in nats, and the front of the best classifiers."""

import math

import numpy as np

from bpnumba.guided_classes.classifier import Classifier
from bpnumba.guided_classes.information import Goal
from bpnumba.guided_classes.tuning import Tuning
from bpnumba.problems import Problem
from bpnumba.progress import Candidate, Front, recommended

MAX_SIZE = 200
ROUNDING = 1e-6  # nats


class Judge:
    """Holds the labels of a `problem`, and prices models as the `tuning` says.

    A row is no more evidence because its class weighs more. So `weights` average 1 in each class,
    and the rest of the problem's weights, `class_weights`, only shifts a finished model's odds.
    """

    best: Candidate

    def __init__(self, problem: Problem, tuning: Tuning) -> None:
        self.language = problem.language
        self.labels = problem.target
        self.classes = len(problem.labels)
        given = np.ones(problem.tests) if problem.weights is None else problem.weights
        given = given / given.max()
        sizes = np.bincount(self.labels, minlength=self.classes)
        self.class_weights = np.bincount(self.labels, given, self.classes) / sizes.clip(1)
        self.class_weights[sizes == 0] = given.min()
        self.weights = given / self.class_weights[self.labels]
        self.base_rates = (sizes + 1) / (problem.tests + self.classes)
        self.node_price = tuning.node_price * problem.tests

        self.front = Front[Candidate]()
        self.best_is_flawless = False
        self.evaluations = 0
        self.nodes_evaluated = 0

    def goal(self, rows: np.ndarray) -> Goal:
        """That of sorting these `rows` by their classes."""
        return Goal(rows, self.labels[rows], self.weights[rows])

    def count(self, size: int) -> None:
        """Note that a model of this `size` was evaluated."""
        self.evaluations += 1
        self.nodes_evaluated += size

    def wants(self, loss: float, size: int) -> bool:
        """Whether a model of this `loss` and `size` would stand on the front."""
        return math.isfinite(loss) and loss < self.front.bar(size) - ROUNDING

    def keep(self, classifier: Classifier, loss: float, flawless: bool) -> None:
        """Put a `classifier` on the front with its `loss`. It is `flawless` if no row is wrong."""
        size = len(classifier)
        candidate = Candidate(classifier, size, loss, loss + self.node_price * size)
        self.front.add(candidate)
        self.best = recommended(self.front)
        if self.best is candidate:
            self.best_is_flawless = flawless
