"""Features: subprograms, each with its value on every row."""

import math
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bpnumba.instructions import (
    CONSTANT,
    Instruction,
    InstructionSet,
    named,
    numbered,
    token_of,
)
from bpnumba.kernels.interpret import outputs
from bpnumba.programs import Program

PLUS = named("+")
MINUS = named("-")
TIMES = named("*")
DIVIDE = named("%")
LESS = named("<")
EQUALS = named("=")
IF = named("if")
INSTRUCTION_NATS = 1.5
COMPARISON_NATS = 0.5  # with a constant, which is what a test is expected to be

# These need no compiling, and are quick on broadcast float32. Where an instruction would need its
# protection they give no finite value, and the feature is not used.
_IN_NUMPY: dict[Instruction, Callable[..., np.ndarray]] = {
    PLUS: np.add,
    MINUS: np.subtract,
    TIMES: np.multiply,
    DIVIDE: np.divide,
    LESS: np.less,
    EQUALS: np.equal,
    named("square"): np.square,
    named("log"): np.log,
}


class Node(NamedTuple):
    """One place of postfix code."""

    token: int
    number: float = 0.0  # of a constant


Code = tuple[Node, ...]


class Feature(NamedTuple):
    """A subprogram. It is a test if its values are Booleans."""

    code: Code
    nats: float  # what it takes to say which subprogram this is: the price of having searched
    values: np.ndarray
    instruction: Instruction | None = None  # at its root
    arguments: tuple[Feature, ...] = ()

    @property
    def size(self) -> int:
        """Its nodes."""
        return len(self.code)

    @property
    def subject(self) -> Feature | None:
        """What it compares with a constant, if it does."""
        if self.instruction in (LESS, EQUALS) and self.arguments[1].code[-1].token == CONSTANT:
            return self.arguments[0]
        return None

    @property
    def is_usable(self) -> bool:
        """Whether it has a value on every row, and not the same on all."""
        return bool(np.isfinite(self.values).all() and (self.values != self.values[0]).any())

    @property
    def is_binary(self) -> bool:
        """Whether it is always 0 or 1."""
        return self.values.dtype == bool or bool(((self.values == 0) | (self.values == 1)).all())

    def as_test(self) -> Feature:
        """The test that it is not 0, which is how `if` reads it."""
        return self._replace(values=self.values != 0)


def variables(inputs: np.ndarray) -> list[Feature]:
    """One for each row of `inputs` [variable, row]."""
    nats = math.log(len(inputs))
    return [Feature((Node(token_of(i)),), nats, values) for i, values in enumerate(inputs)]


def constant(value: float, choices: int = 1) -> Feature:
    """A `value` that was chosen among so many `choices`."""
    return Feature((Node(CONSTANT, float(value)),), math.log(choices), np.array(value))


def apply(instruction: Instruction, *arguments: np.ndarray) -> np.ndarray:
    """An `instruction`'s results on `arguments` that broadcast."""
    if instruction in _IN_NUMPY:
        return _IN_NUMPY[instruction](*arguments)
    columns = np.array(np.broadcast_arrays(*arguments), float)
    results = outputs(_alone(instruction), columns.reshape(len(columns), -1))
    return results.reshape(columns.shape[1:])


@lru_cache(maxsize=64)
def _alone(instruction: Instruction) -> Program:
    """The program that applies it to the first variables."""
    instructions = numbered(instruction)
    tokens = [*map(token_of, range(instruction.arity)), instructions[0].token]
    return program_of(map(Node, tokens), instructions.language)


def combine(instruction: Instruction, *arguments: Feature) -> Feature:
    """The feature that applies an `instruction` to `arguments`."""
    code = sum((each.code for each in arguments), ()) + (Node(instruction.token),)
    nats = INSTRUCTION_NATS + sum(each.nats for each in arguments)
    values = apply(instruction, *(each.values.astype(float) for each in arguments))
    return Feature(code, nats, values, instruction, arguments)


def compare(subject: Feature, relation: Instruction, value: float, choices: int) -> Feature:
    """The test that a `subject` has a `relation` to a `value`, one of so many `choices`."""
    bound = constant(value, choices)
    test = combine(relation, subject, bound)
    return test._replace(nats=COMPARISON_NATS + subject.nats + bound.nats)


def between(low: float, high: float) -> float:
    """The number with the fewest digits that lies well inside the gap from `low` to `high`."""
    middle = low / 2 + high / 2
    for digits in range(17):
        short = float(f"{middle:.{digits}e}")
        if low < short and abs(short - middle) <= high / 4 - low / 4:
            return short
    return high


def program_of(code: Iterable[Node], language: InstructionSet) -> Program:
    """Postfix `code` as a program in a `language`."""
    nodes = list(code)
    tokens = np.array([node.token for node in nodes], np.int32)
    return Program(tokens, np.array([node.number for node in nodes], float), language)
