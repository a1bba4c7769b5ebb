"""A fitted model and its file: a formula, a classifier, a circuit or a term of an algebra.

A model is a list of programs over numbered variables. The inputs come first, and each program
adds one more variable, which later programs may read: that is how gates are shared.
"""

import json
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from bpnumba.errors import InputError
from bpnumba.inputs import Input
from bpnumba.instructions import (
    ARITHMETIC,
    CONSTANT,
    Instruction,
    InstructionSet,
    numbered,
    operation,
)
from bpnumba.programs import Program
from bpnumba.support.files import write_atomically

FORMAT = 1
MAX_BYTES = 64 << 20
CELLS = 1 << 24  # variables times rows that are held at once
# What the results mean. formula: numbers. rule: a row of `chances`. scores: one for each label,
# and the highest wins. circuit, term: places in `labels`.
KINDS = ("formula", "rule", "scores", "circuit", "term")


@dataclass(frozen=True, eq=False)
class Model:
    kind: str
    inputs: Sequence[Input]
    outputs: Sequence[str]
    programs: Sequence[Program]  # program i is variable len(inputs) + i
    results: Sequence[int]  # the variable of each output; for scores, of each label
    instructions: Sequence[Instruction] = ARITHMETIC
    labels: Sequence[str] = ()  # the classes, or the names of the discrete values
    chances: Sequence[Sequence[float]] = ()  # [leaf of a rule, label]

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
    ) -> "Model":
        """A circuit or a term. A result may be a plain input, or a program made by `constant`.

        The instructions are `numbered`; their names are distinct words, unlike x0 or 1.
        """
        labels = labels or [str(value) for value in range(len(np.asarray(instructions[0].table)))]
        return cls(kind, [*map(Input, inputs)], outputs, programs, results, instructions, labels)

    def having(self, programs: Sequence[Program], **changes: Any) -> "Model":
        """The same names, with programs that each give a result."""
        results = range(len(self.inputs), len(self.inputs) + len(programs))
        return replace(self, programs=programs, results=results, **changes)

    @property
    def size(self) -> int:
        """All nodes of all programs, variables and constants included."""
        return sum(map(len, self.programs))

    @cached_property
    def used(self) -> list[int]:
        """The inputs that the model reads."""
        tokens = np.concatenate([4 * np.array(self.results), *(p.code for p in self.programs)])
        read = np.unique(tokens[tokens & 3 == 0] >> 2).tolist()
        return [variable for variable in read if 0 <= variable < len(self.inputs)]

    @property
    def columns(self) -> list[str]:
        """The columns that `predict` needs."""
        pairs = ((self.inputs[i].column, self.inputs[i].matches) for i in self.used)
        return list(dict.fromkeys(name for pair in pairs for name in pair if name is not None))

    def evaluate(self, inputs: Any, rows: int) -> np.ndarray:
        """The results [result, row], given `inputs[i]` for each input that is used."""
        dtype = float if self.instructions is ARITHMETIC else np.uint8
        out = np.empty((len(self.results), rows), dtype)
        batch = min(max(CELLS // max(len(self.programs), 1), 256), 1 << 15)
        with np.errstate(all="ignore"):
            for start in range(0, rows, batch):
                values = {i: inputs[i][start : start + batch] for i in self.used}
                for i, program in enumerate(self.programs, len(self.inputs)):
                    values[i] = program.fold(values.__getitem__, dtype, _apply)
                for row, result in zip(out, self.results):
                    row[start : start + batch] = values[result]
        return out

    def probabilities(self, results: np.ndarray) -> np.ndarray:
        """[row, label], from what `evaluate` gave for a rule or for scores."""
        if self.kind == "rule":
            return np.array(self.chances)[results[0].astype(int)]
        with np.errstate(all="ignore"):
            best = results.max(axis=0)
            odds = np.where(results == best, 1.0, np.exp(results - best))
            return (odds / odds.sum(axis=0)).T

    def classes(self, results: np.ndarray) -> np.ndarray:
        """Each row's place in `labels`, from what `evaluate` gave for a rule or for scores."""
        if self.kind == "rule":
            return np.argmax(self.chances, axis=1)[results[0].astype(int)]
        return results.argmax(axis=0)

    def predict(self, table: Any) -> dict[str, np.ndarray]:
        """Each output's column, for a DataFrame or a dict of columns. Labels come as text."""
        for name in self.columns:
            if name not in table:
                raise InputError(f"the model needs the column {name!r}")
        rows = len(table[next(iter(self.columns or table))])
        results = self.evaluate({i: self._read(self.inputs[i], table) for i in self.used}, rows)
        if self.kind in ("rule", "scores"):
            results = self.classes(results)[None]
        return dict(zip(self.outputs, np.array(self.labels)[results] if self.labels else results))

    def _read(self, entry: Input, table: Any) -> np.ndarray:
        if self.instructions is ARITHMETIC:
            values = entry.read(table)
        else:
            cells = np.asarray(table[entry.column], "T")
            values = np.full(len(cells), np.nan)
            for value, label in enumerate(self.labels):
                values[cells == label] = value
        if len(bad := np.flatnonzero(~np.isfinite(values))):
            wanted = "a number" if self.instructions is ARITHMETIC else " or ".join(self.labels)
            raise InputError(f"data row {bad[0] + 1} of column {entry.column!r} is not {wanted}")
        return values if self.instructions is ARITHMETIC else values.astype(np.uint8)

    def to_json(self) -> str:
        operations = [
            {"name": each.name, "table": each.table.tolist(), "infix": each.infix}
            for each in self.instructions
            if each.table is not None
        ]
        lists = {
            "inputs": [
                {k: v for k, v in i._asdict().items() if v is not None} for i in self.inputs
            ],
            "outputs": list(self.outputs),
            "labels": list(self.labels),
            "operations": operations,
            "programs": [str(program) for program in self.programs],
            "results": [int(result) for result in self.results],
            "chances": np.asarray(self.chances).tolist(),
        }
        lines = [f'"format": {FORMAT}', f'"kind": "{self.kind}"']
        lines += [f'"{name}": {json.dumps(value)}' for name, value in lists.items()]
        return "{\n " + ",\n ".join(lines) + "\n}\n"

    @classmethod
    def from_json(cls, text: str | bytes) -> "Model":
        try:
            return _build(json.loads(text))
        except KeyError as error:
            raise InputError(f"the model lacks its {error}") from None
        except (ValueError, TypeError, OverflowError, RecursionError) as error:
            raise InputError(f"not a model that this release can read: {error}") from None

    def save(self, path: str | Path) -> None:
        write_atomically(Path(path), self.to_json().encode())

    @classmethod
    def load(cls, path: str | Path) -> "Model":
        with open(path, "rb") as file:
            content = file.read(MAX_BYTES + 1)
        try:
            _require(len(content) <= MAX_BYTES, f"a model has at most {MAX_BYTES >> 20} MB")
            return cls.from_json(content)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the file's text, so that later releases open it too."""
        return Model.from_json, (self.to_json(),)


def constant(value: float, instructions: Sequence[Instruction] = ARITHMETIC) -> Program:
    return Program(
        np.array([CONSTANT], np.int32), np.array([float(value)]), InstructionSet(instructions)
    )


@cache
def in_numpy(instruction: Instruction) -> Callable[..., Any]:
    """The very expression that the Python export writes. It is the package's, never a file's."""
    return eval(f"lambda a, b=0, c=0: {instruction.numpy}", {"np": np})


def _apply(instruction: Instruction, arguments: list[Any]) -> Any:
    if instruction.table is None:
        return in_numpy(instruction)(*arguments)
    return instruction.table[tuple(arguments)]


def _require(holds: Any, complaint: str) -> None:
    if not holds:
        raise InputError(complaint)


def _list_of(kind: type, stored: dict[str, Any], name: str) -> list[Any]:
    items = stored[name]
    sound = isinstance(items, list) and all(type(item) is kind for item in items)
    _require(sound, f"its {name} are malformed")
    return items


def _input(stored: dict[str, Any]) -> Input:
    entry = Input(**stored)
    sound = isinstance(entry.column, str) and all(isinstance(t, str | None) for t in entry[1:3])
    _require(sound and math.isfinite(entry.fill or 0), "its inputs are malformed")
    return entry if entry.fill is None else entry._replace(fill=float(entry.fill))


def _operation(stored: dict[str, Any], values: int) -> Instruction:
    name, table, infix = stored["name"], np.array(stored["table"]), stored["infix"]
    _require(re.fullmatch(r"(?!x?[0-9]+$)\S+", name), f"{name!r} cannot name an operation")
    square = 1 <= table.ndim <= 3 and set(table.shape) == {values} and table.dtype.kind == "i"
    _require(square and 0 <= table.min() <= table.max() < values, f"{name} has a malformed table")
    form = r"\{\}".join(["[^{}]*"] * (table.ndim + 1))
    _require(re.fullmatch(f"|{form}", infix), f"{name} has a malformed infix form")
    return operation(name, table, infix)


def _build(stored: Any) -> Model:
    _require(isinstance(stored, dict), "it is not a JSON object")
    _require(stored["format"] == FORMAT, f"its format is {stored['format']!r}, not {FORMAT}")
    kind, labels = stored["kind"], _list_of(str, stored, "labels")
    _require(kind in KINDS, f"its kind is not one of {', '.join(KINDS)}")
    _require(bool(labels) == (kind != "formula"), "its labels do not suit its kind")
    inputs = [_input(each) for each in _list_of(dict, stored, "inputs")]
    instructions, constants = ARITHMETIC, {}
    if discrete := kind in ("circuit", "term"):
        operations = _list_of(dict, stored, "operations")
        instructions = numbered(*(_operation(each, len(labels)) for each in operations))
        _require(instructions and len(labels) <= 256, "it needs operations on 256 values or fewer")
        constants = {f"{value}.0": constant(value, instructions) for value in range(len(labels))}
    programs = [
        constants.get(text) or Program.parse(text, variables, instructions)
        for variables, text in enumerate(_list_of(str, stored, "programs"), len(inputs))
    ]
    outputs, results = _list_of(str, stored, "outputs"), _list_of(int, stored, "results")
    _require(len(outputs) == 1 or (outputs and discrete), "it has the wrong number of outputs")
    _require(len(results) == len(labels if kind == "scores" else outputs), "its results are amiss")
    _require(0 <= min(results) <= max(results) < len(inputs) + len(programs), "a result is unknown")
    chances = np.array(stored["chances"] if kind == "rule" else [], float)
    if kind == "rule":
        shaped = chances.shape[1:] == (len(labels),) and np.all((chances >= 0) & (chances <= 1))
        _require(shaped and results == [len(inputs) + len(programs) - 1], "its rule is malformed")
        _require(programs and _ends_in_leaves(programs[-1], len(chances)), "a leaf is unknown")
    return Model(kind, inputs, outputs, programs, results, instructions, labels, chances.tolist())


def _ends_in_leaves(rule: Program, leaves: int) -> bool:
    def branch(instruction: Instruction, sound: list[bool]) -> bool:
        return instruction.name == "if" and sound[1] and sound[2]

    return rule.fold(lambda _: False, lambda n: n.is_integer() and 0 <= n < leaves, branch)
