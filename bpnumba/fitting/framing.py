"""How a user's rows are put to a search, and how its answers become the user's models."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from bpnumba.instructions import CONSTANT, TOKEN
from bpnumba.model import Model
from bpnumba.problems import Problem
from bpnumba.programs import Program

EXTREME = 1e100  # a target beyond this, or within its inverse, is searched in other units
LEAST_EXPONENT = -300
CERTAIN_ROWS = 500  # so many make a search take any pattern in a truth table for real


class Numbers:
    """A formula for the target of some `rows`, with the names of a `blank` model.

    If it may be `rescaled`, an extreme target is searched in a `unit` in which its squares fit.
    """

    def __init__(self, blank: Model, rows: Problem, rescaled: bool) -> None:
        self.blank = blank
        self.unit = 1.0
        magnitude = np.abs(rows.target).max()
        if rescaled and magnitude and not 1 / EXTREME < magnitude < EXTREME:
            self.unit = float(f"1e{max(math.floor(math.log10(magnitude)), LEAST_EXPONENT)}")

    def searched(self, rows: Problem) -> Problem:
        """The `rows` as the search sees them."""
        return rows if self.unit == 1 else replace(rows, target=rows.target / self.unit)

    def model(self, found: Program) -> Model:
        """The model of a program that the search `found`, which still leans on its protections."""
        if self.unit == 1:
            return self.blank.having([found])
        code = np.append(found.code, [CONSTANT, TOKEN["*"]]).astype(np.int32)
        numbers = np.append(found.numbers, [self.unit, 0])
        return self.blank.having([replace(found, code=code, numbers=numbers)])

    def searched_program(self, model: Model) -> Program:
        """The part of a `model`'s program that gives the target as the search sees it."""
        (program,) = model.programs
        return program if self.unit == 1 else program.subprogram(len(program) - 3)


class Classes:
    """A rule or scores, with the names and class weights of a `blank` model.

    The rows may be `exhaustive`: a whole truth table, which has no noise and no unseen rows.
    """

    def __init__(self, blank: Model, exhaustive: bool) -> None:
        self.blank = blank
        self.exhaustive = exhaustive

    def searched(self, rows: Problem) -> Problem:
        """The `rows` as the search sees them."""
        if self.exhaustive:
            rows = rows.take(np.tile(np.arange(rows.tests), math.ceil(CERTAIN_ROWS / rows.tests)))
        if not self.blank.class_weights:
            return rows
        weights = np.array(self.blank.class_weights)[rows.target]
        return replace(rows, weights=weights if rows.weights is None else weights * rows.weights)

    def model(self, found: Any) -> Model:
        """The model of a classifier that the search `found`."""
        return self.blank.having(found.programs, kind=found.kind, chances=found.chances)


class ClassNumbers:
    """For the paper's searches: they aim at the number of a `blank` model's class."""

    def __init__(self, blank: Model) -> None:
        self.blank = blank
        last = len(blank.labels) - 1
        value = len(blank.inputs)
        tests = "".join(f"x{value} {label + 0.5} < {label} " for label in range(last))
        self.nearest = Program.parse(f"{tests}{last}" + " if" * last, value + 1)

    def searched(self, rows: Problem) -> Problem:
        """The `rows` as the search sees them."""
        return replace(rows, domain="regression", labels=(), weights=None)

    def model(self, found: Program) -> Model:
        """The rule that takes the class nearest to the result of a program that was `found`."""
        return self.blank.having(
            [found, self.nearest],
            kind="rule",
            results=[len(self.blank.inputs) + 1],
            chances=np.eye(len(self.blank.labels)).tolist(),
        )
