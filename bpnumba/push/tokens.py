"""The Push instructions, and the tokens that stand for them.

A token is a place in INSTRUCTIONS. Seeds depend on this order, and the interpreter tells the
families apart by their first and last tokens.
"""

from typing import NamedTuple

import numpy as np

TOKEN_LIMIT = 256  # a token is one byte


class PushInstruction(NamedTuple):
    """An instruction's name, and what it takes."""

    name: str
    integers: int  # that it needs on the stack
    booleans: int
    blocks: int  # that it opens


INSTRUCTIONS: list[PushInstruction] = []


def _token(name: str, integers: int = 0, booleans: int = 0, blocks: int = 0) -> int:
    INSTRUCTIONS.append(PushInstruction(name, integers, booleans, blocks))
    return len(INSTRUCTIONS) - 1


ADD = _token("integer_add", integers=2)
SUB = _token("integer_sub", integers=2)
MULT = _token("integer_mult", integers=2)
DIV = _token("integer_div", integers=2)
MOD = _token("integer_mod", integers=2)

LT = _token("integer_lt", integers=2)
GT = _token("integer_gt", integers=2)
EQ = _token("integer_eq", integers=2)

DUP = _token("integer_dup", integers=1)
POP = _token("integer_pop", integers=1)
SWAP = _token("integer_swap", integers=2)
ROT = _token("integer_rot", integers=3)

YANK = _token("integer_yank", integers=2)
YANKDUP = _token("integer_yankdup", integers=2)
SHOVE = _token("integer_shove", integers=2)

DEPTH = _token("integer_stackdepth")
FROM_BOOLEAN = _token("integer_fromboolean", booleans=1)

LITERALS = (-1, 0, 1, 2)
FIRST_LITERAL, *_, LAST_LITERAL = (_token(str(literal)) for literal in LITERALS)

AND = _token("boolean_and", booleans=2)
OR = _token("boolean_or", booleans=2)
SAME = _token("boolean_eq", booleans=2)
NOT = _token("boolean_not", booleans=1)

BOOLEAN_DUP = _token("boolean_dup", booleans=1)
BOOLEAN_POP = _token("boolean_pop", booleans=1)
BOOLEAN_SWAP = _token("boolean_swap", booleans=2)
BOOLEAN_ROT = _token("boolean_rot", booleans=3)

FROM_INTEGER = _token("boolean_frominteger", integers=1)
FALSE = _token("false")
TRUE = _token("true")

IF = _token("exec_if", booleans=1, blocks=2)
WHEN = _token("exec_when", booleans=1, blocks=1)
DO_RANGE = _token("exec_do*range", integers=2, blocks=1)
DO_TIMES = _token("exec_do*times", integers=1, blocks=1)
DO_COUNT = _token("exec_do*count", integers=1, blocks=1)
EXEC_DUP = _token("exec_dup", blocks=1)
EXEC_POP = _token("exec_pop", blocks=1)
EXEC_SWAP = _token("exec_swap", blocks=2)

CLOSE = _token("close")
INPUT = len(INSTRUCTIONS)  # this token and the later ones push the array's elements


def _by_token(needs: list[int]) -> np.ndarray:
    return np.pad(needs, (0, TOKEN_LIMIT - len(needs)))


INTEGERS = _by_token([each.integers for each in INSTRUCTIONS])
BOOLEANS = _by_token([each.booleans for each in INSTRUCTIONS])
BLOCKS = _by_token([each.blocks for each in INSTRUCTIONS])


def vocabulary(length: int) -> list[str]:
    """The name of each token, for arrays of this `length`."""
    elements = [f"in{element + 1}" for element in range(length)]
    return [each.name for each in INSTRUCTIONS] + elements
