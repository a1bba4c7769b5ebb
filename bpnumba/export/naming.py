"""What every format needs: the names of a model's variables, and the remarks that go with it."""

import itertools
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from bpnumba.inputs import Input
from bpnumba.instructions import ARITHMETIC, CONSTANT, TOKEN, Instruction, token_of
from bpnumba.model import Constant, Model
from bpnumba.programs import Program

IF = ARITHMETIC.by_name["if"]
ERROR_DIGITS = 3
LEAST_DIGITS = 4  # of a value beside its error
MOST_DIGITS = 12
EXACT = 1e-10  # a relative error that only rounding explains


def shown(text: str, quote: str = "`") -> str:
    """A `text` in a `quote` unless it is one plain word, with nothing that a terminal obeys."""
    if text.isidentifier() and quote == "`":
        return text
    escaped = (
        c if c.isprintable() and c != quote else "\\" + ascii(c).strip("'\"\\") for c in text
    )
    return quote + "".join(escaped) + quote


def input_name(entry: Input, name: Callable[[str], str] = shown) -> str:
    """What an `entry` of the inputs is called, with its columns as `name` writes them."""
    if not entry.is_test:
        return name(entry.column)
    other = name(entry.matches) if entry.matches is not None else shown(entry.equals or "", '"')
    return f"({name(entry.column)} = {other})"


def remarks(model: Model) -> list[str]:
    """What the plain symbols of a `model` do not say."""
    guards = [each.guard for each in model.used_instructions if each.name in model.guarded]
    said = [guard.remark for guard in guards if guard]
    for entry in (model.inputs[i] for i in model.used):
        if entry.since is not None:
            said.append(f"{shown(entry.column)} is in {entry.unit} since {entry.since}")
        if entry.fill is not None:
            said.append(f"a missing {shown(entry.column)} is {entry.fill!r}")
    return said


def variable_names(model: Model, inputs: list[str], step: str, labels: Sequence[str]) -> list[str]:
    """The names of a `model`'s `inputs`, then of its programs, then of the leaves of its rule.

    `step` is a program's name, with {} for its number. Each leaf is one of the `labels`.
    """
    steps = [step.format(i + 1) for i in range(len(model.programs))]
    return inputs + steps + [labels[row.index(max(row))] for row in model.chances]


def with_named_leaves(model: Model) -> list[Program]:
    """A `model`'s programs, with each leaf of a rule made a variable after all the others."""
    if model.kind != "rule":
        return list(model.programs)
    *steps, rule = model.programs
    counter = itertools.count()

    def branches(instruction: Instruction, parts: list[list[int]]) -> list[int]:
        return parts[1] + parts[2] if instruction is IF else []

    leaves = rule.fold(lambda _: [], lambda _: [next(counter)], branches)
    nodes = np.flatnonzero(rule.code == CONSTANT)[leaves]
    code = rule.code.copy()
    code[nodes] = token_of(len(model.inputs) + len(model.programs) + rule.numbers[nodes])
    return [*steps, replace(rule, code=code)]


def quoted_constants(model: Model) -> dict[str, Constant]:
    """A `model`'s constants, unless they are exact and have no names but c1, c2 and so on."""
    for name, each in model.constants.items():
        if each.error > EXACT * abs(each.value) or not re.fullmatch(r"c_*[0-9]+", name):
            return model.constants
    return {}


def with_named_constants(model: Model) -> Program:
    """A formula's program, with each constant of the `model` made a variable after the inputs."""
    program = model.programs[0]
    code = program.code.copy()
    negated = []  # the places after nodes that hold a constant with the other sign
    for variable, estimate in enumerate(model.estimates, len(model.inputs)):
        code[list(estimate.nodes)] = token_of(variable)
        value = program.numbers[estimate.nodes[0]]
        negated += [node + 1 for node in estimate.nodes if program.numbers[node] != value]
    code = np.insert(code, negated, TOKEN["neg"])
    return replace(program, code=code, numbers=np.insert(program.numbers, negated, 0))


def digits_of(constant: Constant) -> int:
    """The significant digits of a `constant` that reach as far as those of its error."""
    if not constant.value or constant.error == math.inf:
        return LEAST_DIGITS
    if not constant.error:
        return MOST_DIGITS
    gap = math.floor(math.log10(abs(constant.value))) - math.floor(math.log10(constant.error))
    return min(max(gap + ERROR_DIGITS, LEAST_DIGITS), MOST_DIGITS)
