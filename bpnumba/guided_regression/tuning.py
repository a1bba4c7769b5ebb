"""A program's derivatives by its nodes, and the least-squares fit of its constants."""

import math
from typing import NamedTuple

import numpy as np

from bpnumba.instructions import CONSTANT
from bpnumba.kernels.arithmetic import (
    Arithmetic,
    arithmetic_machine,
    backpropagate,
    calculate,
    chain_rules,
)
from bpnumba.kernels.jit import copy, kernel
from bpnumba.kernels.linear import dot
from bpnumba.programs import Program

MAX_STEPS = 40


class Rows(NamedTuple):
    inputs: np.ndarray  # [variable, row]
    target: np.ndarray
    weights: np.ndarray  # multiply residuals


class Tape(NamedTuple):
    """A program with its trace."""

    code: np.ndarray
    numbers: np.ndarray
    arguments: np.ndarray  # [node, 3]: the nodes that it reads
    values: np.ndarray  # [node, row]
    slopes: np.ndarray  # [node, row]: of the weighted output, by the node's value
    residual: np.ndarray  # [row]: weighted
    machine: Arithmetic
    chain_rules: np.ndarray


@kernel
def _link(tape: Tape, rows: Rows) -> None:
    """Find each node's arguments, and fill in the variables."""
    for node, token in enumerate(tape.code):
        argument = node - 1
        tape.arguments[node] = max(argument, 0)
        for place in range((token & 3) - 1, -1, -1):
            tape.arguments[node, place] = argument
            while tape.code[argument] & 3:
                argument = tape.arguments[argument, 0]
            argument -= 1
        if token >= 0 and not token & 3:
            copy(tape.values[node], rows.inputs[token >> 2])


@kernel
def _forward(tape: Tape, rows: Rows, stale: np.ndarray) -> float:
    values = tape.values
    for node, token in enumerate(tape.code):
        if stale[node] and token == CONSTANT:
            values[node].fill(tape.numbers[node])
        elif stale[node] and token & 3:
            a, b, c = tape.arguments[node, 0], tape.arguments[node, 1], tape.arguments[node, 2]
            calculate(tape.machine, token, values[node], values[a], values[b], values[c])
    output = values[len(values) - 1]
    for i in range(len(output)):
        tape.residual[i] = rows.weights[i] * (rows.target[i] - output[i])
    return dot(tape.residual, tape.residual)


@kernel
def _backward(tape: Tape, rows: Rows, wanted: np.ndarray) -> None:
    values, slopes = tape.values, tape.slopes
    copy(slopes[len(slopes) - 1], rows.weights)
    for node in range(len(slopes) - 1, 0, -1):
        token, a, b = tape.code[node], tape.arguments[node, 0], tape.arguments[node, 1]
        if wanted[node] and token & 3:
            nodes = (node, a, b, tape.arguments[node, 2])
            backpropagate(tape.chain_rules, token, values, slopes, nodes)


@kernel
def _solve(system: np.ndarray, damping: float, work: np.ndarray) -> None:
    """Solve damped normal equations [A | b] by elimination. The answer is work's last column."""
    count = len(system)
    for i in range(count):
        copy(work[i], system[i])
        work[i, i] = system[i, i] * (1 + damping) + 1e-300
    for i in range(count):
        for j in range(count):
            if j != i:
                factor = work[j, i] / work[i, i]
                for k in range(i, count + 1):
                    work[j, k] -= factor * work[i, k]
    for i in range(count):
        work[i, count] /= work[i, i]


@kernel(allocates=True)
def _tune(tape: Tape, rows: Rows, free: np.ndarray, goal: float, exact: float) -> tuple[float, int]:
    """Levenberg-Marquardt. Returns the squared error, and the number of evaluations."""
    count, moving = len(free), np.ones(len(tape.code), np.bool_)
    _link(tape, rows)
    error, evaluations = _forward(tape, rows, moving), 1
    if error <= exact:  # a step would only add rounding errors to round constants
        return error, evaluations
    for node in range(len(moving)):
        moving[node] = False
        for i in range(count):
            moving[node] |= free[i] == node
        for place in range(tape.code[node] & 3):
            moving[node] |= moving[tape.arguments[node, place]]
    system, work = np.empty((count, count + 1)), np.empty((count, count + 1))
    start, damping = np.empty(count), 1e-6
    while count and 0 < error < math.inf and evaluations < MAX_STEPS:
        _backward(tape, rows, moving)
        for i in range(count):
            start[i] = tape.numbers[free[i]]
            system[i, count] = dot(tape.slopes[free[i]], tape.residual)
            for j in range(i + 1):
                system[i, j] = system[j, i] = dot(tape.slopes[free[i]], tape.slopes[free[j]])
        for _ in range(5):
            _solve(system, damping, work)
            for i in range(count):
                tape.numbers[free[i]] = start[i] + work[i, count]
            tried, evaluations = _forward(tape, rows, moving), evaluations + 1
            if tried < error * (1 + 1e-9):
                break
            damping = max(30 * damping, 1e-6)
        else:
            for i in range(count):
                tape.numbers[free[i]] = start[i]
            break
        ratio, error, damping = tried / error, tried, max(damping / 20, 1e-15)
        if ratio > 0.9999 or evaluations > 3 and error * ratio**12 > goal:
            break
    return error, evaluations


def _blank(program: Program, rows: Rows) -> Tape:
    nodes, count = len(program), len(rows.target)
    traces = np.empty((2, nodes, count))
    links = np.empty((nodes, 3), np.int64)
    return Tape(
        program.code,
        program.numbers.copy(),
        links,
        traces[0],
        traces[1],
        np.empty(count),
        arithmetic_machine(program.instructions),
        chain_rules(program.instructions),
    )


def tune(
    program: Program, rows: Rows, free: np.ndarray, goal: float, exact: float
) -> tuple[Program, float, int]:
    """Fit the constants at the nodes `free`, giving up once the error `goal` is out of reach.

    Returns the fitted program, its sum of squared residuals and the number of evaluations.
    """
    tape = _blank(program, rows)
    error, evaluations = _tune(tape, rows, free, goal, exact)
    return Program(program.code, tape.numbers, program.instructions), error, evaluations


def differentiate(program: Program, rows: Rows) -> Tape:
    tape, every = _blank(program, rows), np.ones(len(program), np.bool_)
    _link(tape, rows)
    _forward(tape, rows, every)
    _backward(tape, rows, every)
    return tape
