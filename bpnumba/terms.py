"""The kinds of term that universal algebra asks for, and the problem of finding one."""

from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np

from bpnumba.instructions import InstructionSet
from bpnumba.problems import Problem


class Term(NamedTuple):
    """A kind of term of three variables."""

    prefix: str  # in a benchmark's name
    value: Callable[[int, int, int], int | None]  # None where it is free


def _discriminator(x: int, y: int, z: int) -> int:
    return z if x == y else x


def _malcev(x: int, y: int, z: int) -> int | None:
    return _discriminator(x, y, z) if y in (x, z) else None


def _majority(x: int, y: int, z: int) -> int | None:
    if x in (y, z):
        return x
    return y if y == z else None


def _pixley(x: int, y: int, z: int) -> int | None:
    return _discriminator(x, y, z) if len({x, y, z}) < 3 else None


TERMS = {
    "discriminator": Term("D", _discriminator),
    "malcev": Term("M", _malcev),
    "majority": Term("Maj", _majority),
    "pixley": Term("Pix", _pixley),
}


def term_problem(name: str, operations: InstructionSet, kind: str) -> Problem:
    """The problem, called `name`, of making a term of a `kind` in TERMS from some `operations`."""
    value = TERMS[kind].value
    elements = range(len(np.asarray(operations[0].table)))
    cases = [case for case in product(elements, repeat=3) if value(*case) is not None]
    inputs = np.array(cases, np.uint8).T.copy()
    target = np.array([value(*case) for case in cases], np.uint8)
    return Problem(name, "discrete", operations, inputs, target)
