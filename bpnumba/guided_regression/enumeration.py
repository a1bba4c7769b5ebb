"""A pool of arithmetic subprograms, enumerated by size, with what each computes on some rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bpnumba.guided_regression.normal_form import (
    DIVIDE,
    LOG,
    MAX,
    MIN,
    MINUS,
    NEG,
    PLUS,
    SQUARE,
    TIMES,
)
from bpnumba.instructions import MAX_ARITY, Instruction, arity_of
from bpnumba.kernels.arithmetic import Arithmetic, arithmetic_machine, calculate
from bpnumba.kernels.interpret import outputs
from bpnumba.kernels.jit import copy, kernel
from bpnumba.kernels.linear import dot
from bpnumba.kernels.rng import mix
from bpnumba.programs import Program

MAX_NODES = 15
TRIES_PER_ENTRY = 30  # few distinct rows leave few distinct columns to find
CANCELLED = 1e-20  # a sum with less than this share of a term's square is rounding error
LAST_BITS = np.uint64(0xFFFF)  # ignored, so that rounding errors seldom make a column look new
LEAF = -1

# An entry's traits. A curved one holds sin, exp or the like.
VARIES = 1
CURVED = 2
HAS_ZERO = 4


@dataclass(frozen=True, eq=False)
class Pool:
    """Subprograms over some leaves."""

    leaves: Sequence[Program]
    columns: np.ndarray  # [entry, row]: finite, and no two alike
    sizes: np.ndarray  # [entry]: nodes, with each leaf counted as one; ascending
    tokens: np.ndarray  # [entry]: the last instruction, or LEAF
    arguments: np.ndarray  # [entry, place]: entries; for a LEAF, its index

    def __len__(self) -> int:
        return len(self.columns)

    def program(self, entry: int) -> Program:
        """The program of an `entry`."""
        token = int(self.tokens[entry])
        arguments = self.arguments[entry].tolist()
        if token == LEAF:
            return self.leaves[arguments[0]]
        parts = [self.program(argument) for argument in arguments[: arity_of(token)]]
        code = np.concatenate([*(part.code for part in parts), [token]], dtype=np.int32)
        numbers = np.concatenate([*(part.numbers for part in parts), [0.0]])
        return Program(code, numbers, parts[0].instructions)


def enumerate_pool(
    leaves: Sequence[Program], inputs: np.ndarray, instructions: Sequence[Instruction], count: int
) -> Pool:
    """The `count` smallest programs of `instructions` and `leaves` that differ on `inputs`.

    A program is left out if it overflows, divides by zero or takes its logarithm, or is nothing
    but rounding error. So are the many that seldom serve: constants other than leaves, and a
    function like sin or exp of another, unless in a leaf.
    """
    rows = inputs.shape[1]
    table = _Table(
        columns=np.empty((count, rows)),
        sizes=np.empty(count, np.int64),
        tokens=np.empty(count, np.int64),
        arguments=np.empty((count, MAX_ARITY), np.int64),
        squares=np.empty(count),
        traits=np.empty(count, np.int64),
        seen=np.zeros(2 << count.bit_length(), np.uint64),
        direction=np.sin(np.arange(1.0, rows + 1) ** 2),
        machine=arithmetic_machine(leaves[0].instructions),
    )
    given = np.array([outputs(leaf, inputs, exact=False) for leaf in leaves]).reshape(-1, rows)
    tokens = [[each.token for each in instructions if each.arity == arity] for arity in (1, 2, 3)]
    found = slice(_enumerate(table, given, *(np.array(each, np.int64) for each in tokens)))
    return Pool(
        leaves,
        table.columns[found],
        table.sizes[found],
        table.tokens[found],
        table.arguments[found],
    )


class _Table(NamedTuple):
    columns: np.ndarray
    sizes: np.ndarray
    tokens: np.ndarray
    arguments: np.ndarray
    squares: np.ndarray  # each column's sum of squares
    traits: np.ndarray
    seen: np.ndarray  # an open hash set of the columns' projections
    direction: np.ndarray  # an irregular vector to project on
    machine: Arithmetic


Arguments = tuple[int, int, int]


@kernel
def _admit(table: _Table, entry: int, size: int, token: int, given: Arguments, traits: int) -> bool:
    """Keep the column that was just written at `entry`, if it is sound and new."""
    column = table.columns[entry]
    square = dot(column, column)
    cancelled = token in (PLUS, MINUS) and square < CANCELLED * table.squares[given[0]]
    if cancelled or not 0 < square < math.inf:
        return False
    key = np.float64(dot(column, table.direction)).view(np.uint64) | LAST_BITS
    mask = len(table.seen) - 1
    slot = np.int64(mix(key)) & mask
    while table.seen[slot]:
        if table.seen[slot] == key:
            return False
        slot = (slot + 1) & mask
    table.seen[slot] = key
    for i in range(len(column)):
        traits |= HAS_ZERO if column[i] == 0 else 0
        traits |= VARIES if column[i] != column[0] else 0
    table.sizes[entry] = size
    table.squares[entry] = square
    table.traits[entry] = traits
    table.tokens[entry] = token
    for place in range(MAX_ARITY):
        table.arguments[entry, place] = given[place]
    return True


@kernel
def _combine(table: _Table, entry: int, size: int, token: int, given: Arguments) -> bool:
    a, b, c = given
    traits = table.traits[a] | table.traits[b] | table.traits[c]
    curves = arity_of(token) == 1 and token not in (NEG, SQUARE)
    if not traits & VARIES or curves and traits & CURVED:
        return False
    if token in (PLUS, TIMES, MIN, MAX) and a > b:
        return False
    if token in (DIVIDE, LOG) and table.traits[b] & HAS_ZERO:
        return False
    columns = table.columns
    calculate(table.machine, token, columns[entry], columns[a], columns[b], columns[c])
    return _admit(table, entry, size, token, given, CURVED if curves else traits & CURVED)


@kernel(allocates=True)
def _enumerate(
    table: _Table, leaves: np.ndarray, unary: np.ndarray, binary: np.ndarray, ternary: np.ndarray
) -> int:
    count = len(table.columns)
    found = 0
    for leaf in range(min(len(leaves), count)):
        copy(table.columns[found], leaves[leaf])
        found += _admit(table, found, 1, LEAF, (leaf, leaf, leaf), 0)
    starts = np.zeros(MAX_NODES + 2, np.int64)  # where each size begins
    tries = TRIES_PER_ENTRY * count
    for size in range(2, MAX_NODES + 1):
        starts[size] = found
        for a in range(starts[size - 1], starts[size]):
            for token in unary:
                if found == count:
                    return found
                found += _combine(table, found, size, token, (a, a, a))
        for a_size in range(1, size - 1):
            for b in range(starts[size - 1 - a_size], starts[size - a_size]):
                for a in range(starts[a_size], starts[a_size + 1]):
                    for token in binary:
                        tries -= 1
                        if found == count or tries < 0:
                            return found
                        found += _combine(table, found, size, token, (a, b, b))
        for token in ternary:
            for a in range(starts[size - 2]):
                for b in range(starts[size - 1 - table.sizes[a]]):
                    c_size = size - 1 - table.sizes[a] - table.sizes[b]
                    for c in range(starts[c_size], starts[c_size + 1]):
                        tries -= 1
                        if found == count or tries < 0:
                            return found
                        found += _combine(table, found, size, token, (a, b, c))
    return found
