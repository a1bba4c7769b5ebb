"""The interpreters. Each instruction fills one row of a trace matrix, for many tests at once.

An arithmetic row holds a float64 for each test. A discrete row holds bit planes, 64 tests to a
word: one plane for each value of the algebra, or only the plane of ones where there are two.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bpnumba.instructions import CONSTANT, Instruction
from bpnumba.kernels.arithmetic import Arithmetic, Row, arithmetic_machine, calculate
from bpnumba.kernels.jit import aligned, by_class, copy, kernel
from bpnumba.programs import Program

BATCH = 256  # elements of a row that are computed together, so that a trace stays in the cache
STREAMED_BATCH = 3000  # for a user's large array, where long reads from memory matter more


class Algebra(NamedTuple):
    tables: np.ndarray  # [instruction, arguments read as the digits of one number]
    values: int


def algebra(instructions: Sequence[Instruction]) -> Algebra:
    tables = [each.table for each in instructions if each.table is not None]
    flat = np.zeros((len(tables), max(table.size for table in tables)), np.uint8)
    for row, table in zip(flat, tables):
        row[: table.size] = table.ravel()
    return Algebra(flat, len(tables[0]))


def one_hot(columns: np.ndarray, values: int) -> np.ndarray:
    """Bit planes [..., value, word] of discrete columns [..., test]; spare bits are zero."""
    tests = columns.shape[-1]
    bits = np.zeros((*columns.shape[:-1], values, -(-tests // 64) * 64), bool)
    bits[..., :tests] = columns[..., None, :] == np.arange(values)[:, None]
    return np.packbits(bits, axis=-1, bitorder="little").view(np.uint64)


def pack(columns: np.ndarray, values: int) -> np.ndarray:
    """Discrete columns as rows. Spare bits repeat a test, so equal outputs make equal rows."""
    planes = one_hot(np.pad(columns, ((0, 0), (0, -columns.shape[1] % 64)), "edge"), values)
    return np.ascontiguousarray(planes[:, int(values == 2) :].reshape(len(columns), -1))


def unpack(rows: np.ndarray, values: int, tests: int) -> np.ndarray:
    bits = np.unpackbits(rows.view(np.uint8), axis=1, bitorder="little")
    if values > 2:
        bits = bits.reshape(len(rows), values, -1).argmax(axis=1).astype(np.uint8)
    return bits[:, :tests]


@kernel(inline=True)
def look_up(machine: Algebra, token: int, out: Row, a: Row, b: Row, c: Row) -> None:
    """Like `calculate`, for a discrete instruction."""
    table, values, arity = machine.tables[token >> 2], machine.values, token & 3
    if values == 2 and arity == 2:
        t00, t01 = -np.uint64(table[0]), -np.uint64(table[1])
        t10, t11 = -np.uint64(table[2]), -np.uint64(table[3])
        for w in range(len(out)):
            out[w] = (a[w] & (b[w] & t11 | ~b[w] & t10)) | (~a[w] & (b[w] & t01 | ~b[w] & t00))
    else:
        _look_up_planes(table, values, arity, out, (a, b, c))


@kernel(inline=True)
def _plane(row: Row, values: int, value: int, words: int, w: int) -> np.uint64:
    if values == 2:
        return row[w] if value else ~row[w]
    return row[np.uint64(value * words + w)]


@kernel
def _look_up_planes(
    table: np.ndarray, values: int, arity: int, out: Row, arguments: tuple[Row, Row, Row]
) -> None:
    a, b, c = arguments
    skipped = int(values == 2)
    words = len(out) // (values - skipped)
    for i in range(len(out)):
        out[i] = 0
    for w in range(words):
        entry = 0
        for x in range(values):
            first = _plane(a, values, x, words, w)
            for y in range(values if arity > 1 else 1):
                both = first & _plane(b, values, y, words, w) if arity > 1 else first
                for z in range(values if arity > 2 else 1):
                    tests = both & _plane(c, values, z, words, w) if arity > 2 else both
                    if table[entry] >= skipped:
                        out[np.uint64((table[entry] - skipped) * words + w)] |= tests
                    entry += 1


apply = by_class({Arithmetic: calculate, Algebra: look_up})


class _Workspace(NamedTuple):
    trace: np.ndarray  # [node, test of one batch]
    stack: np.ndarray
    loader: np.ndarray  # [variable]: the first node that reads it, whose row serves the others


@kernel
def _interpret(
    machine: Arithmetic | Algebra,
    code: np.ndarray,
    numbers: np.ndarray,
    inputs: np.ndarray,
    workspace: _Workspace,
    out: np.ndarray,
) -> int:
    """Run postfix code, a batch of tests at a time. `out` gets the rows of its last nodes.

    Returns how many of the inputs that it read were NaN or infinite.
    """
    (trace, stack, loader), strays = workspace, 0
    for start in range(0, inputs.shape[1], trace.shape[1]):
        width, top = min(trace.shape[1], inputs.shape[1] - start), 0
        for node, token in enumerate(code):
            top -= token & 3
            row, place = trace[node, :width], node
            if token & 3:
                a, b, c = trace[stack[top]], trace[stack[top + 1]], trace[stack[top + 2]]
                apply(machine, token, row, a, b, c)
            elif token == CONSTANT:
                row[: width if start == 0 else 0].fill(numbers[node])
            else:
                place = loader[token >> 2] = min(node, loader[token >> 2])
                strays += _load(row, inputs[token >> 2, start:]) if place == node else 0
            stack[top], top = place, top + 1
            if node >= len(code) - len(out):
                copy(out[node - len(code), start:], trace[place])
    return strays


@kernel(inline=True)
def _load(row: Row, given: np.ndarray) -> int:
    strays = 0
    for i in range(len(row)):
        row[i] = given[i]
    for i in range(len(row)):
        strays += not abs(row[i]) < np.inf
    return strays


def _run(
    machine: Arithmetic | Algebra, program: Program, inputs: np.ndarray, batch: int, nodes: int
) -> tuple[np.ndarray, int]:
    size, out = len(program), np.empty((nodes, inputs.shape[1]), inputs.dtype)
    rows = aligned((size, max(1, min(batch, inputs.shape[1]))), inputs.dtype)
    workspace = _Workspace(rows, np.zeros(size + 2, np.int64), np.full(len(inputs), size))
    return out, _interpret(machine, program.code, program.numbers, inputs, workspace, out)


def trace(program: Program, inputs: np.ndarray, nodes: int = 0, exact: bool = True) -> np.ndarray:
    """What every node (or only the last `nodes`) computes on inputs [variable, test]."""
    nodes = nodes or len(program)
    if program.instructions.is_arithmetic:
        rows = np.ascontiguousarray(inputs, np.float64)
        return _run(arithmetic_machine(program.instructions, exact), program, rows, BATCH, nodes)[0]
    machine = algebra(program.instructions)
    rows = pack(inputs, machine.values)
    out = _run(machine, program, rows, rows.shape[1], nodes)[0]
    return unpack(out, machine.values, inputs.shape[1])


def outputs(program: Program, inputs: np.ndarray, exact: bool = True) -> np.ndarray:
    return trace(program, inputs, 1, exact)[0]


def predictions(program: Program, matrix: np.ndarray) -> tuple[np.ndarray, bool]:
    """A formula's outputs on a user's [row, variable], and whether all that it read was finite."""
    inputs = np.require(matrix.T, np.float64, "A").view()
    inputs.flags.writeable = False  # as a DataFrame's are, so that one compilation serves both
    out, strays = _run(arithmetic_machine(program.instructions), program, inputs, STREAMED_BATCH, 1)
    return out[0], not strays
