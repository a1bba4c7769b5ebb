"""The pool of features that rules and scores are built from."""

import math
from collections.abc import Sequence

import numpy as np

from bpnumba.budget import Budget
from bpnumba.guided_classes.features import (
    EQUALS,
    LESS,
    Feature,
    between,
    combine,
    compare,
    variables,
)
from bpnumba.guided_classes.information import Goal, information, tally
from bpnumba.guided_classes.tuning import Tuning
from bpnumba.problems import Problem


class FeaturePool:
    """The features of a `problem` that the `tuning` asks for, and those invented since.

    It also holds what all parts of a run share: the `random` generator and the `budget`.
    """

    def __init__(
        self, problem: Problem, tuning: Tuning, random: np.random.Generator, budget: Budget
    ) -> None:
        self.instructions = problem.instructions
        self.tuning = tuning
        self.random = random
        self.budget = budget
        self.variables = variables(problem.inputs)
        self.curves: list[Feature] = []  # an instruction of one variable
        self.flags: list[Feature] = []  # the tests of columns with few values
        self.tests: list[Feature] = []  # the columns' tests, and then the invented ones
        for variable in self.variables:
            self._add_column(variable)
        self.column_tests = len(self.tests)
        self.inventions = 0

        # The tests again, as arrays, with room for those to come.
        room = self.column_tests + tuning.invented_tests
        self.outcomes = np.zeros((problem.tests, room), bool)
        self.sizes = np.zeros(room)
        self.nats = np.zeros(room)
        for place, test in enumerate(self.tests):
            self._enter(place, test)

    def add(self, test: Feature) -> None:
        """Take in an invented `test`, unless it is there."""
        if any(test.code == known.code for known in self.tests[self.column_tests :]):
            return
        place = self.column_tests + self.inventions % self.tuning.invented_tests
        if place == len(self.tests):
            self.tests.append(test)
        else:
            self.tests[place] = test
        self._enter(place, test)
        self.inventions += 1

    def some(self, features: Sequence[Feature], most: int) -> list[Feature]:
        """At `most` so many of the `features`, drawn at random."""
        return [features[i] for i in self.random.permutation(len(features))[:most]]

    def chance(self, probability: float) -> bool:
        """True with this `probability`."""
        return bool(self.random.random() < probability)

    def spend(self, work: float) -> None:
        """Count `work` against the budget."""
        self.budget.spend(math.ceil(work))

    def gains(self, goal: Goal) -> np.ndarray:
        """The information that each of the tests gives about a `goal`."""
        tests = len(self.tests)
        totals = goal.totals()
        passed = np.zeros((len(totals), tests), np.float32)
        tally(self.outcomes, goal, passed)
        self.spend(13_000 + tests * (0.09 * len(goal.rows) + 4 * len(totals)))
        return information(passed, totals)

    def _enter(self, place: int, test: Feature) -> None:
        self.outcomes[:, place] = test.values
        self.sizes[place] = test.size
        self.nats[place] = test.nats

    def _add_column(self, x: Feature) -> None:
        values = np.unique(x.values)
        if len(values) <= self.tuning.few_values:
            flags = _flags(x, values)
            self.flags += flags
            self.tests += flags
            places = np.arange(2, len(values) - 1)  # a cut at either end is a flag already
        else:
            places = self._quantile_places(x, values)
        bounds = [between(values[place - 1], values[place]) for place in places]
        self.tests += [compare(x, LESS, bound, len(bounds)) for bound in bounds]
        if len(values) > 2:
            curves = [combine(each, x) for each in self.instructions if each.arity == 1]
            self.curves += [curve for curve in curves if curve.is_usable]

    def _quantile_places(self, x: Feature, values: np.ndarray) -> np.ndarray:
        """The places among a column's distinct values that have a cut just below them."""
        cuts = np.clip(self.tuning.all_cuts // len(self.variables), *self.tuning.column_cuts)
        quantiles = np.sort(x.values)[np.arange(1, cuts + 1) * len(x.values) // (cuts + 1)]
        return np.unique(np.searchsorted(values, quantiles).clip(1))


def _flags(x: Feature, values: np.ndarray) -> list[Feature]:
    if values.tolist() == [0, 1]:
        return [x.as_test()]
    named = values[1:] if len(values) <= 2 else values  # of two, one says all
    return [compare(x, EQUALS, value, len(named)) for value in named]
