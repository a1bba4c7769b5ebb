"""The pool of subprograms that classifiers are built from."""

import math
from typing import NamedTuple

import numpy as np

from bpnumba.instructions import ARITHMETIC
from bpnumba.kernels.jit import kernel
from bpnumba.kernels.vectormath import log
from bpnumba.problems import Problem
from bpnumba.protections import apply

FEW = 12  # a column with at most this many values is also tested for each of them
INVENTED = 200  # invented tests that the pool holds; the oldest makes way


class Feature(NamedTuple):
    """A subprogram, with its value on each row."""

    code: str
    size: int
    nats: float  # what it takes to say which subprogram this is: the price of having searched
    values: np.ndarray
    subject: "Feature | None" = None  # what a test compares with a constant


class Goal(NamedTuple):
    """Rows that a test should sort by their labels."""

    rows: np.ndarray
    labels: np.ndarray
    weights: np.ndarray

    def totals(self) -> np.ndarray:
        return np.bincount(self.labels, self.weights)

    def gain(self, test: Feature) -> float:
        passed = np.bincount(self.labels, self.weights * test.values[self.rows])
        return information(passed.astype(np.float32).reshape(-1, 1), self.totals())[0]


def number(value: float, choices: int = 1) -> Feature:
    return Feature(repr(float(value)), 1, math.log(choices), np.array(value))


def combine(name: str, *parts: Feature) -> Feature:
    if name == ">":
        name, parts = "<", parts[::-1]
    instruction = ARITHMETIC.by_name[name]
    arguments = [part.values.astype(float) for part in parts]
    if instruction.takes_magnitude:
        arguments[0] = np.abs(arguments[0])
    values = apply(instruction, arguments, guarded=[name])
    return Feature(
        " ".join([*(part.code for part in parts), name]),
        1 + sum(part.size for part in parts),
        1.5 + sum(part.nats for part in parts),
        values != 0 if name in "<=" else values,
    )


def compare(subject: Feature, name: str, value: float, choices: int) -> Feature:
    test = combine(name, subject, number(value, choices))
    return test._replace(nats=test.nats - 1, subject=subject)


def between(low: float, high: float) -> float:
    """The number with the fewest digits that lies well inside a gap."""
    middle = low / 2 + high / 2
    for digits in range(17):
        short = float(f"{middle:.{digits}e}")
        if low < short and abs(short - middle) <= high / 4 - low / 4:
            return short
    return high


@kernel(inline=True)
def _x_log_x(x: float) -> float:
    return x * log(abs(x) + 1e-30)


@kernel(allocates=True)
def information(passed: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """The nats that each test gains, from the weight of each label that passes: [label, test]."""
    gains, sides, whole = np.zeros(passed.shape[1]), np.zeros(passed.shape[1]), 0.0
    for label, total in enumerate(totals):
        if total > 0:
            whole += total
            before = _x_log_x(total)
            for test in range(len(gains)):
                weight = np.float64(passed[label, test])
                gains[test] += _x_log_x(weight) + _x_log_x(total - weight) - before
                sides[test] += weight
    before = _x_log_x(whole)
    for test in range(len(gains)):
        gains[test] += before - _x_log_x(sides[test]) - _x_log_x(whole - sides[test])
    return gains


@kernel
def tally(outcomes: np.ndarray, goal: Goal, passed: np.ndarray) -> None:
    """Add each row's weight to passed[label, test], where outcomes[row, test] holds."""
    for i, row in enumerate(goal.rows):
        sums, weight, outcome = passed[goal.labels[i]], np.float32(goal.weights[i]), outcomes[row]
        for test in range(len(sums)):
            sums[test] += weight * np.float32(outcome[test])


class Pool:
    """Variables, curves of one variable, and tests. It also counts the work that is done."""

    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        self.rng, self.work = rng, 0.0  # stands in for time, but is the same on every machine
        self.allowed = {each.name for each in problem.instructions} | {"<", ">", "="}
        nats = math.log(len(problem.inputs))
        self.variables = [Feature(f"x{i}", 1, nats, x) for i, x in enumerate(problem.inputs)]
        self.curves: list[Feature] = []
        self.tests: list[Feature] = []
        self.flags: list[Feature] = []  # the tests of columns with few values
        for variable in self.variables:
            self._add_column(variable, min(max(3000 // len(self.variables), 2), 24))
        self.given = len(self.tests)
        self.tests += [Feature("0.0", 1, math.inf, np.zeros(len(problem.target), bool))] * INVENTED
        self.outcomes = np.array([test.values for test in self.tests]).T.copy()
        self.sizes = np.array([test.size for test in self.tests])
        self.nats = np.array([test.nats for test in self.tests])
        self.inventions = 0

    def _add_column(self, x: Feature, most_cuts: int) -> None:
        ordered = np.sort(x.values)
        values = np.unique(ordered)
        if len(values) <= FEW:
            named = values[1:] if len(values) <= 2 else values
            flags = [compare(x, "=", value, len(named)) for value in named]
            flags = [x._replace(values=x.values != 0)] if values.tolist() == [0, 1] else flags
            self.flags += flags
            self.tests += flags
            places = np.arange(2, len(values) - 1)
        else:
            quantiles = ordered[np.arange(1, most_cuts + 1) * len(ordered) // (most_cuts + 1)]
            places = np.unique(np.searchsorted(values, quantiles).clip(1))
        cuts = [compare(x, "<", between(*values[i - 1 : i + 1]), len(places)) for i in places]
        self.tests += cuts
        if len(values) > 2:
            names = ["square", "log"] if values[0] > 0 else ["square"]
            self.curves += [combine(name, x) for name in names if name in self.allowed]
        for cut in cuts[2::4]:  # the lesser of x and the cut: a line that levels off
            level = combine("if", cut, x, number(float(cut.code.split()[1])))
            self.curves.append(level._replace(nats=cut.nats))

    def add(self, test: Feature) -> None:
        if all(test.code != known.code for known in self.tests[self.given :]):
            place = self.given + self.inventions % INVENTED
            self.tests[place], self.outcomes[:, place] = test, test.values
            self.sizes[place], self.nats[place] = test.size, test.nats
            self.inventions += 1

    def some(self, features: list[Feature], most: int) -> list[Feature]:
        return [features[i] for i in self.rng.permutation(len(features))[:most]]

    @property
    def known(self) -> list[Feature]:
        return self.tests[: self.given + self.inventions]

    def gains(self, goal: Goal) -> np.ndarray:
        """The information that each known test gives about a goal."""
        totals = goal.totals()
        passed = np.zeros((len(totals), self.given + min(self.inventions, INVENTED)), np.float32)
        tally(self.outcomes, goal, passed)
        self.work += 30 + passed.shape[1] * (len(goal.rows) / 5000 + len(totals) / 100)
        return information(passed, totals)
