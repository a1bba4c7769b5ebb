"""The interpreters. Each instruction fills one row of a trace matrix, for many tests at once.

An arithmetic row holds a float64 for each test. A discrete row holds bit planes, 64 tests to a
word: one plane for each value of the algebra, or only the plane of ones where there are two.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numba
import numpy as np

from .instructions import ARITHMETIC, CONSTANT, Instruction
from .jit import by_class, copy, kernel, switch
from .programs import Program
from .vectormath import SHORTCUTS

Row = np.ndarray
BATCH = 256  # elements of a row that are computed together, so that a trace stays in the cache


class Arithmetic(NamedTuple):
    exact: bool  # the C library's functions to the last bit, in place of the vectorised ones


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


def _loop_over_tests(instruction: Instruction) -> Callable[..., None]:
    function = numba.njit(instruction.function, error_model="numpy", inline="always")
    shortcut = SHORTCUTS.get(instruction.name)

    def plain(out: Row, a: Row, b: Row, c: Row, exact: bool) -> None:
        for i in range(len(out)):
            out[i] = function(a[i], b[i], c[i])

    if shortcut is None:
        return plain

    def vectorised(out: Row, a: Row, b: Row, c: Row, exact: bool) -> None:
        missed = 0
        for i in range(len(out)):
            value = shortcut(a[i])
            out[i] = value
            missed += value != value
        if missed or exact:
            for i in range(len(out)):
                if exact or out[i] != out[i]:
                    out[i] = function(a[i], b[i], c[i])

    return vectorised


_run_arithmetic = switch([_loop_over_tests(each) for each in ARITHMETIC])


@kernel
def calculate(machine: Arithmetic, token: int, out: Row, a: Row, b: Row, c: Row) -> None:
    """Fill `out`, which must not overlap an argument. Unused arguments may be any other row."""
    _run_arithmetic(token >> 2, (out, a, b, c, machine.exact))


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


@kernel(allocates=True)
def _interpret(
    machine: Arithmetic | Algebra,
    code: np.ndarray,
    numbers: np.ndarray,
    inputs: np.ndarray,
    batch: int,
    out: np.ndarray,
) -> None:
    """Run postfix code, a batch of tests at a time. `out` gets the rows of its last nodes."""
    trace = np.empty((len(code), batch), out.dtype)
    stack = np.zeros(len(code) + 2, np.int64)
    for start in range(0, inputs.shape[1], batch):
        width, top = min(batch, inputs.shape[1] - start), 0
        for node, token in enumerate(code):
            row = trace[node, :width]
            top -= token & 3
            if token & 3:
                a, b, c = trace[stack[top]], trace[stack[top + 1]], trace[stack[top + 2]]
                apply(machine, token, row, a, b, c)
            elif token != CONSTANT:
                copy(row, inputs[token >> 2, start:])
            elif start == 0:
                row.fill(numbers[node])
            stack[top] = node
            top += 1
        for i in range(len(out)):
            copy(out[i, start : start + width], trace[len(code) - len(out) + i])


def trace(program: Program, inputs: np.ndarray, nodes: int = 0, exact: bool = True) -> np.ndarray:
    """What every node (or only the last `nodes`) computes on inputs [variable, test]."""
    nodes = nodes or len(program)
    if program.instructions is ARITHMETIC:
        out = np.empty((nodes, inputs.shape[1]))
        inputs = np.ascontiguousarray(inputs, np.float64)
        _interpret(Arithmetic(exact), program.code, program.numbers, inputs, BATCH, out)
        return out
    machine = algebra(program.instructions)
    rows = pack(inputs, machine.values)
    out = np.empty((nodes, rows.shape[1]), np.uint64)
    _interpret(machine, program.code, program.numbers, rows, rows.shape[1], out)
    return unpack(out, machine.values, inputs.shape[1])


def outputs(program: Program, inputs: np.ndarray, exact: bool = True) -> np.ndarray:
    return trace(program, inputs, 1, exact)[0]
