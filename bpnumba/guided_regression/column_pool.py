"""A pool of arithmetic subprograms, enumerated by size, with what each computes on some rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bpnumba.guided_regression.formulas import DIVIDE, LOG, MINUS, NEG, PLUS, SQUARE, TIMES
from bpnumba.instructions import Instruction
from bpnumba.kernels.arithmetic import Arithmetic, arithmetic_machine, calculate
from bpnumba.kernels.interpret import outputs
from bpnumba.kernels.jit import copy, kernel
from bpnumba.kernels.linear import dot
from bpnumba.kernels.rng import mix
from bpnumba.programs import Program

MAX_NODES = 15
LEAF = -1
VARIES, CURVED, HAS_ZERO = 1, 2, 4  # traits of an entry; a curved one holds sin, exp or the like


@dataclass(frozen=True, eq=False)
class Pool:
    leaves: Sequence[Program]
    columns: np.ndarray  # [entry, row]: finite, and no two alike
    sizes: np.ndarray  # [entry]: nodes, with each leaf counted as one; ascending
    recipes: np.ndarray  # [entry]: a token and its arguments' entries, or LEAF and its index

    def __len__(self) -> int:
        return len(self.columns)

    def program(self, entry: int) -> Program:
        token, *arguments = self.recipes[entry].tolist()
        if token == LEAF:
            return self.leaves[arguments[0]]
        parts = [self.program(argument) for argument in arguments[: token & 3]]
        code = np.concatenate([*(part.code for part in parts), [token]], dtype=np.int32)
        return Program(code, np.concatenate([*(part.numbers for part in parts), [0.0]]))


def enumerate_pool(
    leaves: Sequence[Program], inputs: np.ndarray, instructions: Sequence[Instruction], count: int
) -> Pool:
    """The `count` smallest programs over `leaves` that differ on inputs [variable, row].

    Instructions of one or two arguments are used. A program is left out if it overflows, divides
    by zero or takes its logarithm, or is nothing but rounding error. So are the many that seldom
    serve: constants other than leaves, and a function like sin or exp of another, unless in a leaf.
    """
    rows = inputs.shape[1]
    table = _Table(
        np.empty((count, rows)),
        np.empty(count, np.int64),
        np.empty((count, 3), np.int64),
        np.empty(count),
        np.empty(count, np.int64),
        np.zeros(2 << count.bit_length(), np.uint64),
        np.sin(np.arange(1.0, rows + 1) ** 2),
        arithmetic_machine(leaves[0].instructions),
    )
    given = np.array([outputs(leaf, inputs, exact=False) for leaf in leaves]).reshape(-1, rows)
    tokens = np.array([each.token for each in instructions], np.int32)
    found = _enumerate(table, given, tokens)
    return Pool(leaves, table.columns[:found], table.sizes[:found], table.recipes[:found])


class _Table(NamedTuple):
    columns: np.ndarray
    sizes: np.ndarray
    recipes: np.ndarray
    squares: np.ndarray  # each column's sum of squares
    traits: np.ndarray
    seen: np.ndarray  # an open hash set of the columns' projections
    direction: np.ndarray  # an irregular vector to project on
    machine: Arithmetic


@kernel
def _admit(table: _Table, entry: int, size: int, recipe: tuple[int, int, int], traits: int) -> bool:
    """Keep the column that was just written at `entry`, if it is sound and new."""
    column = table.columns[entry]
    square = dot(column, column)
    cancelled = recipe[0] in (PLUS, MINUS) and square < 1e-20 * table.squares[recipe[1]]
    if cancelled or not 0 < square < math.inf:
        return False
    # Without its last bits, so that rounding errors seldom make a column look new.
    key = np.float64(dot(column, table.direction)).view(np.uint64) | np.uint64(0xFFFF)
    mask = len(table.seen) - 1
    slot = np.int64(mix(key)) & mask
    while table.seen[slot]:
        if table.seen[slot] == key:
            return False
        slot = (slot + 1) & mask
    table.seen[slot] = key
    for i in range(len(column)):
        traits |= HAS_ZERO * (column[i] == 0) | VARIES * (column[i] != column[0])
    table.sizes[entry], table.squares[entry], table.traits[entry] = size, square, traits
    for i in range(3):
        table.recipes[entry, i] = recipe[i]
    return True


@kernel
def _combine(table: _Table, entry: int, size: int, token: int, left: int, right: int) -> bool:
    traits = table.traits[left] | table.traits[right]
    curves = token & 3 == 1 and token not in (NEG, SQUARE)
    if not traits & VARIES or curves and traits & CURVED or token in (PLUS, TIMES) and left > right:
        return False
    if token in (DIVIDE, LOG) and table.traits[right] & HAS_ZERO:
        return False
    a, b = table.columns[left], table.columns[right]
    calculate(table.machine, token, table.columns[entry], a, b, b)
    inherited = traits & CURVED | CURVED * curves
    return _admit(table, entry, size, (np.int64(token), left, right), inherited)


@kernel(allocates=True)
def _enumerate(table: _Table, leaves: np.ndarray, tokens: np.ndarray) -> int:
    found, count = 0, len(table.columns)
    for leaf in range(min(len(leaves), count)):
        copy(table.columns[found], leaves[leaf])
        found += _admit(table, found, np.int64(1), (np.int64(LEAF), leaf, leaf), np.int64(0))
    starts = np.zeros(MAX_NODES + 2, np.int64)  # where each size begins
    tries = 30 * count  # few distinct rows leave few distinct columns to find
    for size in range(2, MAX_NODES + 1):
        starts[size] = found
        # Unary instructions come first, as if with a left argument of size 0.
        for left_size in range(size - 1):
            arity, right_size = 2 if left_size else 1, size - 1 - left_size
            for right in range(starts[right_size], starts[right_size + 1]):
                for left in range(starts[left_size], starts[left_size + 1] if left_size else 1):
                    for token in tokens:
                        if found == count or tries == 0:
                            return found
                        if token & 3 == arity:
                            tries -= 1
                            first = left if left_size else right
                            found += _combine(table, found, size, token, first, right)
    return found
