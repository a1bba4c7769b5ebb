"""The interpreters. Each instruction fills one row of a trace matrix, for many tests at once.

An arithmetic row holds a float64 for each test. A discrete row holds bit planes, 64 tests to a
word: one plane for each value of the algebra, or only the plane of ones where there are two.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bpnumba.instructions import CONSTANT, MAX_ARITY, Instruction, arity_of, index_of
from bpnumba.kernels.arithmetic import Arithmetic, Row, arithmetic_machine, calculate
from bpnumba.kernels.jit import WORD_BITS, aligned, by_class, copy, kernel
from bpnumba.programs import Program

BATCH = 256  # elements of a row that are computed together, so that a trace stays in the cache


class Algebra(NamedTuple):
    """The machine that runs a discrete language."""

    tables: np.ndarray  # [instruction, arguments read as the digits of one number]
    values: int


def algebra(instructions: Sequence[Instruction]) -> Algebra:
    """The machine for some discrete `instructions`."""
    tables = [each.table for each in instructions if each.table is not None]
    flat = np.zeros((len(tables), max(table.size for table in tables)), np.uint8)
    for row, table in zip(flat, tables):
        row[: table.size] = table.ravel()
    return Algebra(flat, len(tables[0]))


def one_hot(columns: np.ndarray, values: int) -> np.ndarray:
    """Bit planes [..., value, word] of discrete columns [..., test]; spare bits are zero."""
    tests = columns.shape[-1]
    bits = np.zeros((*columns.shape[:-1], values, -(-tests // WORD_BITS) * WORD_BITS), bool)
    bits[..., :tests] = columns[..., None, :] == np.arange(values)[:, None]
    return np.packbits(bits, axis=-1, bitorder="little").view(np.uint64)


def pack(columns: np.ndarray, values: int) -> np.ndarray:
    """Discrete columns as rows. Spare bits repeat a test, so equal outputs make equal rows."""
    planes = one_hot(np.pad(columns, ((0, 0), (0, -columns.shape[1] % WORD_BITS)), "edge"), values)
    return np.ascontiguousarray(planes[:, int(values == 2) :].reshape(len(columns), -1))


def unpack(rows: np.ndarray, values: int, tests: int) -> np.ndarray:
    """The columns of so many `values` and `tests` that `pack` made these `rows` of."""
    bits = np.unpackbits(rows.view(np.uint8), axis=1, bitorder="little")
    if values > 2:
        bits = bits.reshape(len(rows), values, -1).argmax(axis=1).astype(np.uint8)
    return bits[:, :tests]


@kernel(inline=True)
def look_up(machine: Algebra, token: int, out: Row, a: Row, b: Row, c: Row) -> None:
    """Like `calculate`, for a discrete instruction."""
    table = machine.tables[index_of(token)]
    values = machine.values
    arity = arity_of(token)
    if values == 2 and arity == 2:
        t00 = -np.uint64(table[0])
        t01 = -np.uint64(table[1])
        t10 = -np.uint64(table[2])
        t11 = -np.uint64(table[3])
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
    second_values = values if arity > 1 else 1  # a missing argument is looped over once
    third_values = values if arity > 2 else 1
    for i in range(len(out)):
        out[i] = 0
    for w in range(words):
        entry = 0
        for x in range(values):
            first = _plane(a, values, x, words, w)
            for y in range(second_values):
                both = first & _plane(b, values, y, words, w) if arity > 1 else first
                for z in range(third_values):
                    tests = both & _plane(c, values, z, words, w) if arity > 2 else both
                    if table[entry] >= skipped:
                        out[np.uint64((table[entry] - skipped) * words + w)] |= tests
                    entry += 1


apply = by_class({Arithmetic: calculate, Algebra: look_up})


@kernel
def _interpret(
    machine: Arithmetic | Algebra,
    code: np.ndarray,
    numbers: np.ndarray,
    inputs: np.ndarray,
    trace: np.ndarray,
    stack: np.ndarray,
    out: np.ndarray,
) -> None:
    """Run postfix code on a `trace` [node, test of a batch]. `out` gets its last nodes' rows."""
    for start in range(0, inputs.shape[1], trace.shape[1]):
        width = min(trace.shape[1], inputs.shape[1] - start)
        top = 0
        for node, token in enumerate(code):
            top -= arity_of(token)
            row = trace[node, :width]
            if arity_of(token):
                a = trace[stack[top]]
                apply(machine, token, row, a, trace[stack[top + 1]], trace[stack[top + 2]])
            elif token != CONSTANT:
                copy(row, inputs[index_of(token), start:])
            elif start == 0:
                for i in range(width):
                    row[i] = numbers[node]
            stack[top] = node
            top += 1
            if node >= len(code) - len(out):
                copy(out[node - len(code), start:], row)


def _run(
    machine: Arithmetic | Algebra, program: Program, inputs: np.ndarray, batch: int, nodes: int
) -> np.ndarray:
    out = np.empty((nodes, inputs.shape[1]), inputs.dtype)
    trace = aligned((len(program), max(1, min(batch, inputs.shape[1]))), inputs.dtype)
    stack = np.zeros(len(program) + MAX_ARITY, np.int64)
    _interpret(machine, program.code, program.numbers, inputs, trace, stack, out)
    return out


def trace(program: Program, inputs: np.ndarray, nodes: int = 0, exact: bool = True) -> np.ndarray:
    """What each node of a `program`, or only the last `nodes`, computes on `inputs`.

    They are [variable, test], and the result is [node, test]. See `Arithmetic` for `exact`.
    """
    nodes = nodes or len(program)
    if program.instructions.is_arithmetic:
        rows = np.ascontiguousarray(inputs, np.float64)
        return _run(arithmetic_machine(program.instructions, exact), program, rows, BATCH, nodes)
    machine = algebra(program.instructions)
    rows = pack(inputs, machine.values)
    out = _run(machine, program, rows, rows.shape[1], nodes)
    return unpack(out, machine.values, inputs.shape[1])


def outputs(program: Program, inputs: np.ndarray, exact: bool = True) -> np.ndarray:
    """The last row of the `trace` of a `program` on some `inputs`, `exact` or not."""
    return trace(program, inputs, 1, exact)[0]
