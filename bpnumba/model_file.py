"""A model's file: JSON that is checked as it is read, and that runs no code."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from bpnumba.errors import InputError
from bpnumba.inputs import Input
from bpnumba.instructions import (
    ARITHMETIC,
    CONSTANT,
    MAX_ARITY,
    Instruction,
    InstructionSet,
    operation,
)
from bpnumba.model_fields import Estimate, ModelFields
from bpnumba.problems import MAX_VALUES
from bpnumba.programs import Program
from bpnumba.protections import with_all_magnitudes

FORMAT = 2
MAX_BYTES = 64 << 20
ARITHMETIC_KINDS = ("formula", "rule", "scores")
DISCRETE_KINDS = ("circuit", "term")
# Kinds that are a class of their own, with the class method `from_stored`.
OTHER_KINDS = {"program": "bpnumba.synthesis.model:ProgramModel"}
# A file holds a user's instruction's results on these, so that a changed one is noticed.
PROBES = ((0.37, 0.81, 0.55), (2.6, -1.3, 4.0), (-1.9, 3.2, -0.7), (41.0, 17.0, 0.0))
Stored = dict[str, Any]
Supplied = Mapping[str, Instruction]


class ChangedInstruction(InputError):
    """The fault is in what was supplied, and not in the file."""


def to_text(fields: Stored) -> str:
    """The text of a file with these `fields`: a line for each, and for each model within."""
    lines = []
    for name, value in {"format": FORMAT, **fields}.items():
        if name in ("front", "targets"):
            lines.append(f'"{name}": [\n  ' + ",\n  ".join(map(json.dumps, value)) + "\n ]")
        else:
            lines.append(f'"{name}": {json.dumps(value)}')
    return "{\n " + ",\n ".join(lines) + "\n}\n"


def stored(model: ModelFields) -> Stored:
    """The fields of a `model`'s file. Empty ones are left out."""
    if model.targets:
        return {"kind": "several", "targets": [stored(each) for each in model.targets]}
    models: list[ModelFields] = [model, *model.front]
    needed = {each for choice in models for each in choice.used_instructions}
    fields = {
        "kind": model.kind,
        "inputs": [entry.stored() for entry in model.inputs],
        "outputs": list(model.outputs),
        "labels": list(model.labels),
        "class_weights": [float(weight) for weight in model.class_weights],
        "operations": [
            {"name": each.name, "table": each.table.tolist(), "infix": each.infix}
            for each in model.instructions
            if each.table is not None
        ],
        "instructions": [
            {"name": each.name, "arity": each.arity, "probes": _probes(each)}
            for each in model.instructions
            if each.own and each.table is None and each in needed
        ],
        **_stored_programs(model),
        "front": [_stored_programs(each) for each in model.front],
    }
    return {name: value for name, value in fields.items() if value}


def _stored_programs(model: ModelFields) -> Stored:
    """The fields in which the models of one front differ."""
    fields = {
        "kind": model.kind,
        "programs": [str(program) for program in model.programs],
        "results": [int(result) for result in model.results],
        "chances": np.asarray(model.chances).tolist(),
        "guarded": list(model.guarded),
        "constants": [
            {"name": each.name, "nodes": list(each.nodes), "error": _finite_or_none(each.error)}
            for each in model.estimates
        ],
    }
    return {name: value for name, value in fields.items() if value}


def _finite_or_none(number: float) -> float | None:
    return float(number) if math.isfinite(number) else None


def _probes(instruction: Instruction) -> list[float | None]:
    if instruction.function is None:
        return []
    return [_finite_or_none(instruction.at(*each[: instruction.arity])) for each in PROBES]


def read[Model: ModelFields](
    cls: type[Model], path: Path, instructions: Iterable[Instruction]
) -> Model:
    """The model of class `cls` in the file at `path`, given the user's own `instructions`."""
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    try:
        _require(len(content) <= MAX_BYTES, f"a model has at most {MAX_BYTES >> 20} MB")
        return parse(cls, content, instructions)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def parse[Model: ModelFields](
    cls: type[Model], text: str | bytes, instructions: Iterable[Instruction]
) -> Model:
    """The model of class `cls` whose file holds `text`, given the user's own `instructions`."""
    supplied = {each.name: each for each in instructions if isinstance(each, Instruction)}
    try:
        fields = json.loads(text)
        _require(isinstance(fields, dict), "it is not a JSON object")
        version = fields["format"]
        _require(version in (1, FORMAT), f"its format is {version!r}, not 1 or {FORMAT}")
        if fields["kind"] in OTHER_KINDS:
            return resolve_name(OTHER_KINDS[fields["kind"]]).from_stored(fields)
        if version == 1:
            model = _from_format_1(_model(cls, fields, supplied))
        elif fields["kind"] == "several":
            model = _several(cls, fields, supplied)
        else:
            model = _model(cls, fields, supplied)
    except KeyError as error:
        raise InputError(f"the model lacks its {error}") from None
    except ChangedInstruction:
        raise
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise InputError(f"not a model that this release can read: {error}") from None
    return model.runnable()


def _from_format_1[Model: ModelFields](model: Model) -> Model:
    """There, every logarithm, root and power was that of a magnitude."""
    if model.kind in DISCRETE_KINDS:
        return model
    return replace(model, programs=[with_all_magnitudes(each) for each in model.programs])


def _require(holds: Any, complaint: str) -> None:
    if not holds:
        raise InputError(complaint)


def _list_of(kind: Any, fields: Stored, name: str) -> list[Any]:
    items = fields.get(name, [])
    sound = isinstance(items, list) and all(type(item) is kind for item in items)
    _require(sound, f"its {name} are malformed")
    return items


def _several[Model: ModelFields](cls: type[Model], fields: Stored, supplied: Supplied) -> Model:
    targets = [_model(cls, each, supplied) for each in _list_of(dict, fields, "targets")]
    _require(targets, "it has no targets")
    _require(all(each.kind in ARITHMETIC_KINDS for each in targets), "a target is of another kind")
    return cls.gathering(targets)


def _model[Model: ModelFields](cls: type[Model], fields: Stored, supplied: Supplied) -> Model:
    labels = _list_of(str, fields, "labels")
    outputs = _list_of(str, fields, "outputs")
    discrete = fields["kind"] in DISCRETE_KINDS
    _require(len(outputs) == 1 or (outputs and discrete), "it has the wrong number of outputs")
    if discrete:
        operations = _list_of(dict, fields, "operations")
        _require(operations, "it has no operations")
        _require(len(labels) <= MAX_VALUES, f"it has more than {MAX_VALUES} values")
        language = InstructionSet(_operation(each, len(labels)) for each in operations)
    else:
        own = [_own(each, supplied) for each in _list_of(dict, fields, "instructions")]
        language = InstructionSet(own).language
    weights = _list_of(float, fields, "class_weights")
    sound = len(weights) in (0, len(labels)) and all(0 < each < math.inf for each in weights)
    _require(sound, "its class weights are malformed")
    inputs = [Input.from_stored(each) for each in _list_of(dict, fields, "inputs")]
    blank = cls(fields["kind"], inputs, outputs, [], [], language, labels, class_weights=weights)
    front = [_with_programs(blank, each) for each in _list_of(dict, fields, "front")]
    return replace(_with_programs(blank, fields), front=front)


def _name(fields: Stored) -> str:
    name = fields["name"]
    _require(re.fullmatch(r"(?!x?[0-9]+$)\S+", name), f"{name!r} cannot name an instruction")
    return name


def _operation(fields: Stored, values: int) -> Instruction:
    name = _name(fields)
    table = np.array(fields["table"])
    square = 1 <= table.ndim <= MAX_ARITY and set(table.shape) == {values}
    sound = square and table.dtype.kind == "i" and 0 <= table.min() <= table.max() < values
    _require(sound, f"{name} has a malformed table")
    form = r"\{\}".join(["[^{}]*"] * (table.ndim + 1))
    _require(re.fullmatch(f"|{form}", fields["infix"]), f"{name} has a malformed infix form")
    return operation(name, table, fields["infix"])


def _own(fields: Stored, supplied: Supplied) -> Instruction:
    """The instruction that a file names, or else one with no function, which cannot be run."""
    name = _name(fields)
    arity = fields["arity"]
    _require(type(arity) is int and 1 <= arity <= MAX_ARITY, f"{name} has a malformed arity")
    if name not in supplied or not supplied[name].own or supplied[name].function is None:
        return Instruction(name, arity, own=True)
    then = np.array(fields["probes"], float)
    now = np.array(_probes(supplied[name]), float)
    same = not then.size or np.allclose(now, then, rtol=1e-9, atol=1e-12, equal_nan=True)
    if supplied[name].arity != arity or not same:
        raise ChangedInstruction(f"the instruction {name!r} is not the one that the model had")
    return supplied[name]


def _with_programs[Model: ModelFields](blank: Model, fields: Stored) -> Model:
    kind = fields["kind"]
    kinds = ARITHMETIC_KINDS if blank.instructions.is_arithmetic else DISCRETE_KINDS
    _require(kind in kinds, f"its kind, {kind!r:.40}, is unknown")
    _require(bool(blank.labels) == (kind != "formula"), "its labels do not suit its kind")
    programs = _programs(blank, _list_of(str, fields, "programs"))
    results = _list_of(int, fields, "results")
    wanted = blank.labels if kind == "scores" else blank.outputs
    _require(len(results) == len(wanted), "its results are amiss")
    variables = len(blank.inputs) + len(programs)
    _require(0 <= min(results) <= max(results) < variables, "a result is unknown")
    guarded = _list_of(str, fields, "guarded")
    _require(set(guarded) <= {each.name for each in ARITHMETIC if each.guard}, "a guard is unknown")
    model = replace(blank, kind=kind, programs=programs, results=results, guarded=guarded)
    if kind == "rule":
        return replace(model, chances=_chances(model, fields))
    if kind == "formula":
        estimates = [_estimate(model, each) for each in _list_of(dict, fields, "constants")]
        return replace(model, estimates=estimates)
    return model


def _programs(blank: ModelFields, texts: list[str]) -> list[Program]:
    language = blank.instructions
    constants = {}
    if not language.is_arithmetic:
        for value in range(len(blank.labels)):
            constants[f"{value}.0"] = replace(Program.parse(f"{value}", 0), instructions=language)
    return [
        constants.get(text) or Program.parse(text, variables, language)
        for variables, text in enumerate(texts, len(blank.inputs))
    ]


def _chances(rule: ModelFields, fields: Stored) -> list[list[float]]:
    chances = np.array(fields["chances"], float)
    shaped = chances.shape[1:] == (len(rule.labels),) and np.all((chances >= 0) & (chances <= 1))
    last = len(rule.inputs) + len(rule.programs) - 1
    _require(shaped and rule.programs and rule.results == [last], "its rule is malformed")

    def is_leaf(number: float) -> bool:
        return number.is_integer() and 0 <= number < len(chances)

    def ends_in_leaves(instruction: Instruction, sound: list[bool]) -> bool:
        return instruction is ARITHMETIC.by_name["if"] and sound[1] and sound[2]

    _require(rule.programs[-1].fold(lambda _: False, is_leaf, ends_in_leaves), "a leaf is unknown")
    return chances.tolist()


def _estimate(formula: ModelFields, fields: Stored) -> Estimate:
    name = fields["name"]
    nodes = _list_of(int, fields, "nodes")
    error = math.inf if fields["error"] is None else float(fields["error"])
    _require(len(formula.programs) == 1, "only a formula of one program can name its constants")
    constants = set(np.flatnonzero(formula.programs[0].code == CONSTANT).tolist())
    sound = isinstance(name, str) and nodes and set(nodes) <= constants and error >= 0
    _require(sound, "its constants are malformed")
    return Estimate(name, nodes, error)
