"""A fitted model: a formula, a classifier, a circuit or a term of an algebra."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bpnumba import model_file, protections
from bpnumba.errors import InputError
from bpnumba.inputs import Input, count_rows, read_inputs, read_places
from bpnumba.instructions import (
    ARITHMETIC,
    CONSTANT,
    Instruction,
    InstructionSet,
    arity_of,
    index_of,
)
from bpnumba.model_fields import ModelFields
from bpnumba.programs import Program
from bpnumba.support.files import write_atomically

BATCH_CELLS = 1 << 24  # variables times rows that are held at once
LEAST_BATCH = 256  # rows
GREATEST_BATCH = 1 << 15
MAX_SIZE = 10**6  # that a user may ask for
UNDEFINED = "the model has no value there, as with a division by zero or the logarithm of 0"


class Constant(NamedTuple):
    """A fitted number and its standard error, which is inf if the rows do not determine it."""

    value: float
    error: float


class Outcome(NamedTuple):
    """What a model makes of some rows."""

    results: np.ndarray  # [result, row]; NaN where there is no prediction
    undefined: np.ndarray  # whether a row lacks no input, and still has no prediction


class Model(ModelFields):
    """What `fit` finds. `Model.load` opens one, and `predict` applies it."""

    front: Sequence[Model]
    targets: Sequence[Model]

    @classmethod
    def discrete(
        cls,
        kind: str,
        inputs: Sequence[str],
        outputs: Sequence[str],
        programs: Sequence[Program],
        results: Sequence[int],
        instructions: Sequence[Instruction],
        labels: Sequence[str] = (),
    ) -> Model:
        """A model whose `kind` is "circuit" or "term", with its `inputs` given by name.

        `outputs`, `programs`, `results`, `instructions` and `labels` are the fields of those names.
        A result may be a plain input, or a program made by `constant`.
        """
        values = len(np.asarray(instructions[0].table))
        labels = labels or [str(value) for value in range(values)]
        entries = [Input(name) for name in inputs]
        return cls(kind, entries, outputs, programs, results, InstructionSet(instructions), labels)

    def having(self, programs: Sequence[Program], **changes: Any) -> Model:
        """The same names, with `programs` that each give a result, and any other `changes`."""
        results = range(len(self.inputs), len(self.inputs) + len(programs))
        plain = replace(self, programs=programs, results=results, estimates=(), front=())
        return replace(plain, **changes)

    @cached_property
    def size(self) -> int:
        """All nodes of all programs, variables and constants included."""
        count = protections.nodes_of if self.instructions.is_arithmetic else len
        return sum(count(program) for part in self.parts for program in part.programs)

    @cached_property
    def used(self) -> list[int]:
        """The inputs that the model reads."""
        read = {*index_of(self.tokens[arity_of(self.tokens) == 0]).tolist(), *self.results}
        return sorted(int(variable) for variable in read if 0 <= variable < len(self.inputs))

    @property
    def columns(self) -> list[str]:
        """The columns that `predict` needs."""
        entries = [part.inputs[i] for part in self.parts for i in part.used]
        return list(dict.fromkeys(name for entry in entries for name in entry.columns))

    @property
    def has_probabilities(self) -> bool:
        """Whether this is a model of one target's classes."""
        return self.kind in ("rule", "scores")

    @property
    def constants(self) -> dict[str, Constant]:
        """A formula's fitted constants by name, each with its standard error."""
        return {
            each.name: Constant(float(self.programs[0].numbers[each.nodes[0]]), each.error)
            for each in self.estimates
        }

    @property
    def choices(self) -> list[Model]:
        """This model and the others of its front, by size."""
        return sorted([*self.front, replace(self, front=())], key=lambda each: each.size)

    def of_size(self, size: int) -> Model:
        """The largest model of the front with at most `size` nodes, for each target."""
        if self.targets:
            return self.gathering([each.of_size(size) for each in self.targets])
        small = [each for each in self.choices if each.size <= size]
        if not small:
            sizes = ", ".join(str(each.size) for each in self.choices)
            raise InputError(f"no model has {size} nodes or fewer; the sizes are {sizes}")
        return small[-1].runnable()

    def evaluate(self, inputs: Any, rows: int) -> np.ndarray:
        """The results [result, row] on so many `rows`, given `inputs[i]` for each used input."""
        dtype = np.float64 if self.instructions.is_arithmetic else np.uint8
        out = np.empty((len(self.results), rows), dtype)
        batch = min(max(BATCH_CELLS // max(len(self.programs), 1), LEAST_BATCH), GREATEST_BATCH)
        apply = partial(protections.apply, guarded=self.guarded)
        with np.errstate(all="ignore"):
            for start in range(0, rows, batch):
                values = {i: inputs[i][start : start + batch] for i in self.used}
                for i, program in enumerate(self.programs, len(self.inputs)):
                    values[i] = program.fold(values.__getitem__, dtype, apply)
                for row, result in zip(out, self.results):
                    row[start : start + batch] = values[result]
        return out

    def classes(self, results: np.ndarray) -> np.ndarray:
        """Each row's place in `labels`, or -1 for none, from the `results` of a rule or scores."""
        if self.kind == "rule":
            return np.append(np.argmax(self.chances, axis=1), -1).take(_leaves(results))
        # The first label to reach the highest score. `argmax` is slow along so short an axis.
        beaten = np.ones(results.shape[1], bool)
        places = np.zeros(results.shape[1], np.int32)
        highest = results.max(axis=0)
        for score in results[:-1]:
            beaten &= score < highest
            places += beaten
        places[~np.isfinite(results).all(axis=0)] = -1
        return places

    @np.errstate(all="ignore")
    def probabilities(self, results: np.ndarray) -> np.ndarray:
        """[row, label] from the `results` of a rule or scores, with the class weights undone."""
        if self.kind == "rule":
            odds = np.transpose([*self.chances, [np.nan] * len(self.labels)])
        else:
            odds = results - results.max(axis=0)
            np.exp(odds, out=odds)
            odds[:, ~np.isfinite(results).all(axis=0)] = np.nan
        if len(self.class_weights):
            odds /= np.array(self.class_weights)[:, None]
        if len(self.class_weights) or self.kind == "scores":
            odds /= odds.sum(axis=0)
        return odds.T.take(_leaves(results), axis=0) if self.kind == "rule" else odds.T

    def outcome(self, values: Mapping[int, np.ndarray], rows: int) -> Outcome:
        """What one target's model makes of so many `rows`, given the `values` of each used input.

        A row with a NaN among them gets no prediction.
        """
        results = self.evaluate(values, rows)
        if not self.instructions.is_arithmetic:
            return Outcome(results, np.zeros(rows, bool))
        missing = np.zeros(rows, bool)
        for i in self.used:
            missing |= np.isnan(values[i])
        unknown = missing | ~np.isfinite(results).all(axis=0)
        results[:, unknown] = np.nan
        return Outcome(results, unknown & ~missing)

    def predictions(self, results: np.ndarray) -> dict[str, np.ndarray]:
        """Each output's column from one target's `results`; NaN or "" where there is none."""
        if self.kind == "formula":
            return {self.outputs[0]: results[0]}
        places = [self.classes(results)] if self.instructions.is_arithmetic else results
        labels = np.array([*self.labels, ""])
        return {name: labels.take(each) for name, each in zip(self.outputs, places)}

    def predict(self, table: Any) -> dict[str, np.ndarray]:
        """Each output's column for a `table`: a DataFrame, or a dict of columns.

        Labels come as text. A row with no prediction gets NaN or "", and a warning says why.
        """
        columns = {}
        for part in self.parts:
            columns.update(part.predictions(part.results_of(table)))
        return columns

    def predict_proba(self, table: Any) -> dict[str, np.ndarray]:
        """The probability of each label, for each row of a `table`."""
        if not self.has_probabilities:
            raise InputError("only a model of one target's classes gives probabilities")
        return dict(zip(self.labels, self.probabilities(self.results_of(table)).T))

    def read(self, table: Any) -> dict[int, np.ndarray]:
        """The values in a `table` of each input that one target's model uses."""
        entries = [self.inputs[i] for i in self.used]
        if self.instructions.is_arithmetic:
            return dict(zip(self.used, read_inputs(entries, table)))
        places = (read_places(entry.column, table, self.labels) for entry in entries)
        return dict(zip(self.used, places))

    def results_of(self, table: Any) -> np.ndarray:
        """One target's results on a `table`, with a warning for rows that get none."""
        if not hasattr(table, "keys") and not hasattr(table, "columns"):
            raise InputError("a table is a DataFrame, or a dict from column names to sequences")
        names = table.columns if hasattr(table, "columns") else table.keys()
        rows = count_rows(table, self.columns or list(names)[:1])
        return self.warned_results(self.read(table), range(rows))

    def warned_results(self, values: Mapping[int, np.ndarray], rows: Any) -> np.ndarray:
        """The results of `outcome` for the `values` of a table's `rows`, which a warning names."""
        outcome = self.outcome(values, len(rows))
        for i, column in values.items():
            _warn(rows, np.isnan(column), f"column {self.inputs[i].column!r} is missing there")
        _warn(rows, outcome.undefined, UNDEFINED)
        return outcome.results

    def to_json(self) -> str:
        """The text of the model's file."""
        return model_file.to_text(model_file.stored(self))

    @classmethod
    def from_json(cls, text: str | bytes, instructions: Iterable[Instruction] = ()) -> Model:
        """The model whose file holds `text`, given any of your own `instructions` that it names."""
        return model_file.parse(cls, text, instructions)

    def save(self, path: str | Path) -> None:
        """Write the model's file at `path`."""
        write_atomically(Path(path), self.to_json().encode())

    @classmethod
    def load(cls, path: str | Path, instructions: Iterable[Instruction] = ()) -> Model:
        """The model at `path`, given any of your own `instructions` that it names."""
        return model_file.read(cls, Path(path), instructions)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the file's text, so that later releases open it too."""
        members = [each for part in self.parts for each in part.instructions]
        own = [each for each in members if each.own and each.function]
        return Model.from_json, (self.to_json(), own)

    def __repr__(self) -> str:
        return f"<{self.kind} of size {self.size} for {', '.join(self.outputs)}>"


def constant(value: float, instructions: Sequence[Instruction] = ARITHMETIC) -> Program:
    """The program that is only this `value`, in the language of these `instructions`."""
    code = np.array([CONSTANT], np.int32)
    return Program(code, np.array([float(value)]), InstructionSet(instructions))


def _leaves(results: np.ndarray) -> np.ndarray:
    """The number of each row's leaf in a rule, or -1 in place of NaN."""
    return np.fmax(results[0], -1, out=np.empty(results.shape[1], int), casting="unsafe")


def _warn(rows: Any, lacking: np.ndarray, cause: str) -> None:
    if lacking.any():
        where = f"data row {rows[lacking.argmax()] + 1} ({lacking.sum():,} in all)"
        warnings.warn(f"no prediction for {where}: {cause}", RuntimeWarning, stacklevel=5)
