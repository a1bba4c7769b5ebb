"""A user's columns and one target, and the problems that they make."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from bpnumba.errors import InputError
from bpnumba.export.naming import input_name
from bpnumba.fitting.input_choice import choose_inputs
from bpnumba.fitting.screening import surplus_columns
from bpnumba.inputs import Input, read_inputs
from bpnumba.instructions import InstructionSet
from bpnumba.problems import Problem

MAX_CLASSES = 100
# A search sees a random sample of a larger table.
MAX_ROWS = 100_000
MAX_CELLS = 10_000_000
LEAST_SAMPLE = 1000
Columns = Mapping[str, np.ndarray]  # as `inputs.typed_columns` gives them


class Target(NamedTuple):
    """What is to be predicted, for each row of a table."""

    name: str
    values: np.ndarray  # numbers, or places in the labels
    labels: Sequence[str] = ()
    weights: np.ndarray | None = None  # for known errors, 1 / sigma**2


class Sample(NamedTuple):
    """Some rows of a table."""

    problem: Problem
    rows: np.ndarray  # the table's row for each test


def is_truth_table(columns: Columns, target: Target, rows: np.ndarray) -> bool:
    """Whether the `rows` give one class of the `target` for all `columns`' mixes of 0 and 1."""
    if not target.labels or not 2 <= len(columns) <= math.log2(len(rows)):
        return False
    if not all(each.dtype == float and np.isin(each, (0, 1)).all() for each in columns.values()):
        return False
    keys = sum(column[rows] * 2**place for place, column in enumerate(columns.values()))
    cases = np.unique(keys * len(target.labels) + target.values[rows])
    return len(cases) == len(np.unique(keys)) == 2 ** len(columns)


def joined(first: Sample, second: Sample) -> Sample:
    """The rows of the `first` sample and then those of the `second`."""
    sides = (first.problem, second.problem)
    weights = [each.weights for each in sides if each.weights is not None]
    problem = replace(
        first.problem,
        inputs=np.hstack([each.inputs for each in sides]),
        target=np.hstack([each.target for each in sides]),
        weights=np.hstack(weights) if weights else None,
    )
    return Sample(problem, np.hstack([first.rows, second.rows]))


@dataclass
class Examples:
    """The `columns` of a table, a `target`, the rows that are `fitted` and those `held_out`."""

    columns: Columns
    target: Target
    fitted: np.ndarray
    held_out: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    notes: list[str] = field(default_factory=list)
    inputs: list[Input] = field(init=False)

    def __post_init__(self) -> None:
        labels = self.target.labels
        if len(labels) > MAX_CLASSES:
            raise InputError(
                f"the target {self.target.name!r} has {len(labels):,} classes, such as "
                f"{labels[0][:40]!r}; the limit is {MAX_CLASSES}"
            )
        if surplus := surplus_columns(self.columns, self.target.values, bool(labels), self.fitted):
            self.columns = {name: c for name, c in self.columns.items() if name not in surplus}
            self.notes.append(
                f"left out the {len(surplus):,} columns of text that say least about the target, "
                "as there are too many categories"
            )
        self.inputs = choose_inputs(self.columns, bool(labels), self.notes)

    @property
    def variables(self) -> list[str]:
        """The name of each input."""
        return [input_name(entry, str) for entry in self.inputs]

    def require(self, needed: Sequence[int]) -> None:
        """Leave out each row that lacks one of the `needed` inputs, and fill in none of them."""
        for i in needed:
            if self.inputs[i].fill is None:
                continue
            entry = self.inputs[i]._replace(fill=None)
            present = ~np.isnan(entry.read(self.columns))
            self.inputs[i] = entry
            self.fitted = self.fitted[present[self.fitted]]
            self.held_out = self.held_out[present[self.held_out]]
            lack = f"column {entry.column!r} lacks"
            self.notes[:] = [note for note in self.notes if not note.startswith(lack)]
            self.notes.append(f"{lack} {(~present).sum():,} of its numbers; left out those rows")

    def sample(self, rows: np.ndarray, instructions: InstructionSet, seed: int) -> Sample:
        """These `rows` with these `instructions`, or as many as a search can use, by `seed`."""
        target = self.target
        # The rows are drawn before their inputs are read, with their numbers in place of those.
        numbers = Problem(
            name=target.name.strip() or "table",
            domain="classes" if target.labels else "regression",
            instructions=instructions,
            inputs=rows[None],
            target=target.values[rows],
            weights=None if target.weights is None else target.weights[rows],
            outputs=[target.name],
            labels=target.labels,
        )
        count = min(MAX_ROWS, max(MAX_CELLS // len(self.inputs), LEAST_SAMPLE))
        drawn = numbers.sample_rows(count, np.random.default_rng(seed))
        rows = drawn.inputs[0].astype(int)
        table = {column: cells[rows] for column, cells in self.columns.items()}
        inputs = read_inputs(self.inputs, table)
        return Sample(replace(drawn, inputs=inputs, variables=self.variables), rows)
