"""A model as text for `sympy.sympify`. Users' names go in only as strings."""

import math
import re
from typing import NamedTuple

import numpy as np

from bpnumba import protections
from bpnumba.errors import InputError
from bpnumba.export import naming
from bpnumba.instructions import ATOM, TOKEN, Instruction
from bpnumba.model import Model
from bpnumba.notation import Phrase, call, encloses, filled, number_phrase

MAX_CHARACTERS = 1_000_000  # a guard repeats its argument, so nested ones double the text
MAX_STEP_CHARACTERS = 100_000_000  # of a circuit or a term


class _Piece(NamedTuple):
    """A subprogram."""

    value: Phrase
    flat: Phrase  # the same with no Piecewise, which SymPy cannot always take inside a condition
    probe: float  # its result at one point. If that is finite, SymPy will not refuse to compare it
    condition: str | None = None  # when it is 1, if it is always 1 or 0

    @property
    def length(self) -> int:
        return max(len(self.value.text), len(self.flat.text))


def _label(label: str) -> str:
    return label if re.fullmatch(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?", label) else f"Symbol({label!a})"


def _symbols(model: Model) -> list[str]:
    return [f"Symbol({naming.input_name(entry, str)!a})" for entry in model.inputs]


def _check_length(characters: int, limit: int = MAX_CHARACTERS) -> None:
    if characters > limit:
        raise InputError(f"the SymPy form is over the limit of {limit:,} characters")


def _plain(instruction: Instruction, arguments: list[Phrase]) -> Phrase:
    if instruction.own:
        return call(f"Function({instruction.name!a})", arguments)
    form = instruction.sympy
    return filled(form, arguments, ATOM if encloses(form) else instruction.binding)


class _Expression:
    """Builds a model of arithmetic from its leaves up."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.held = 0  # characters, in all pieces that are still needed
        labels = [_label(label) for label in model.labels]
        self.names = naming.variable_names(model, _symbols(model), "", labels)
        self.steps: dict[int, _Piece] = {}
        for i, program in enumerate(naming.with_named_leaves(model), len(model.inputs)):
            self.steps[i] = program.fold(self.variable, self.constant, self.node)

    def hold(self, piece: _Piece, used: list[_Piece]) -> _Piece:
        self.held += piece.length - sum(each.length for each in used)
        _check_length(self.held)
        return piece

    def variable(self, i: int) -> _Piece:
        if i in self.steps:
            return self.hold(self.steps[i], [])
        symbol = Phrase(self.names[i])
        is_test = i < len(self.model.inputs) and self.model.inputs[i].is_test
        probe = 1.625 + i / 8  # sums and products of these are exact, so x + y - x - y is 0
        return self.hold(_Piece(symbol, symbol, probe, _nonzero(symbol) if is_test else None), [])

    def constant(self, number: float) -> _Piece:
        phrase = number_phrase(number)
        return self.hold(_Piece(phrase, phrase, number), [])

    @np.errstate(all="ignore")
    def node(self, instruction: Instruction, arguments: list[_Piece]) -> _Piece:
        values = [each.value for each in arguments]
        flats = [each.flat for each in arguments]
        probes = [np.float64(each.probe) for each in arguments]
        probe = float(protections.apply(instruction, probes, self.model.guarded))
        piece = _Piece(_plain(instruction, values), _plain(instruction, flats), probe)
        if instruction.sympy_condition:
            comparable = all(map(math.isfinite, probes))
            condition = filled(instruction.sympy_condition, flats, ATOM).text
            condition = condition if comparable else _nonzero(piece.flat)
            piece = piece._replace(value=_piecewise("1", condition, "0"), condition=condition)
        elif instruction is naming.IF:
            condition = arguments[0].condition or _nonzero(flats[0])
            piece = piece._replace(value=_piecewise(values[1].text, condition, values[2].text))
        elif instruction.token == TOKEN["*"] and all(each.condition for each in arguments):
            conditions = ", ".join(str(each.condition) for each in arguments)
            piece = piece._replace(condition=f"And({conditions})")
        elif instruction.guard and instruction.name in self.model.guarded:
            piece = _guarded(instruction, piece, flats)
        return self.hold(piece, arguments)

    def result(self) -> str:
        results = [self.steps.get(i) or self.variable(i) for i in self.model.results]
        if self.model.kind != "scores":
            return results[0].value.text
        scores = [each.flat.text for each in results]
        _check_length(len(scores) * sum(map(len, scores)))
        pieces = []
        for place, (label, score) in enumerate(zip(self.model.labels, scores)):
            wins = ", ".join(f"({score}) - ({rival}) >= 0" for rival in scores[place + 1 :])
            pieces.append(f"({_label(label)}, {f'And({wins})' if wins else True})")
        return f"Piecewise({', '.join(pieces)})"


def _nonzero(phrase: Phrase) -> str:
    return f"Ne({phrase.text}, 0)"


def _piecewise(then: str, condition: str, otherwise: str) -> Phrase:
    return Phrase(f"Piecewise(({then}, {condition}), ({otherwise}, True))")


def _guarded(instruction: Instruction, piece: _Piece, flats: list[Phrase]) -> _Piece:
    guard = instruction.guard
    assert guard is not None
    tested = flats[guard.argument].text
    value = _piecewise(str(guard.result), f"Eq({tested}, 0)", piece.value.text)
    # In arithmetic alone: a zero is made 1, and the result for it is then replaced.
    nonzero = f"Abs(sign({tested}))"
    flats[guard.argument] = Phrase(f"({tested} + 1 - {nonzero})")
    plain = _plain(instruction, flats).text
    flat = Phrase(f"({guard.result} + {nonzero}*({plain} - {guard.result}))")
    return piece._replace(value=value, flat=flat)


def _table(table: np.ndarray, arguments: list[str]) -> str:
    cases = list(np.ndenumerate(table))
    if len(table) > 2:
        pieces = []
        for key, value in cases[:-1]:
            tests = ", ".join(f"Eq({argument}, {each})" for argument, each in zip(arguments, key))
            pieces.append(f"({value}, And({tests})), ")
        return f"Piecewise({''.join(pieces)}({table.flat[-1]}, True))"
    rarer = int(2 * table.sum() <= table.size)
    terms = (
        f"And({', '.join(a if bit else f'Not({a})' for a, bit in zip(arguments, key))})"
        for key, value in cases
        if value == rarer
    )
    return ("Or({})" if rarer else "Not(Or({}))").format(", ".join(terms))


def _steps(model: Model) -> str:
    """A circuit or a term, as the pair that `sympy.cse` gives."""
    names = _symbols(model)
    steps: list[str] = []
    prefix = "t"  # of the steps, which must not pass for inputs
    while any(re.fullmatch(rf"{prefix}\d+", entry.column) for entry in model.inputs):
        prefix += "_"
    characters = 0

    def constant(number: float) -> str:
        return ("false", "true")[int(number)] if len(model.labels) == 2 else str(int(number))

    def node(instruction: Instruction, arguments: list[str]) -> str:
        nonlocal characters
        name = f"Symbol('{prefix}{len(steps) + 1}')"
        steps.append(f"({name}, {_table(np.asarray(instruction.table), arguments)})")
        characters += len(steps[-1])
        _check_length(characters, MAX_STEP_CHARACTERS)
        return name

    for program in model.programs:
        names.append(program.fold(names.__getitem__, constant, node))
    results = ", ".join(names[result] for result in model.results)
    return "([" + ",\n".join(steps) + f"],\n[{results}])"


def sympy(model: Model) -> str:
    """A `model` as an expression, or a list of one for each of several targets.

    A circuit or a term is a pair of lists, as `sympy.cse` gives.
    """
    if not model.instructions.is_arithmetic:
        return _steps(model)
    expressions = ",\n".join(_Expression(part).result() for part in model.parts)
    return f"[{expressions}]" if model.targets else expressions
