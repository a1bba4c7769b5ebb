"""A program's derivatives by its nodes, and the least-squares fit of its constants."""

import math
from typing import NamedTuple

import numpy as np

from bpnumba.guided_regression.normal_form import DIVIDE, EXP, POW, TIMES, is_round
from bpnumba.instructions import CONSTANT, MAX_ARITY, arity_of, index_of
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

MOST_EVALUATIONS = 60
FIRST_DAMPING = 1e-6
LEAST_DAMPING = 1e-15
DAMPING_RISE = 30.0
DAMPING_FALL = 20.0
RETRIES = 5  # of one step, each with more damping
CONVERGED = 0.9999  # the ratio of a step's error to the last one's
HOPED_STEPS = 12  # a fit ends if so many steps like the last would not reach its goal
LARGE_STEP = 0.05  # of a coefficient, from which a geometric step is tried too
NO_WORSE = 1 + 1e-9
LEAST_PIVOT = 1e-300
FIXED = -1


class Rows(NamedTuple):
    """Some rows of a table."""

    inputs: np.ndarray  # [variable, row]
    target: np.ndarray
    weights: np.ndarray  # multiply residuals

    def take(self, chosen: np.ndarray) -> Rows:
        """The rows with the `chosen` indices."""
        return Rows(self.inputs.take(chosen, axis=1), self.target[chosen], self.weights[chosen])


class Tape(NamedTuple):
    """A program with its trace."""

    code: np.ndarray
    numbers: np.ndarray
    arguments: np.ndarray  # [node, place]: the nodes that it reads
    values: np.ndarray  # [node, row]
    slopes: np.ndarray  # [node, row]: of the weighted output, by the node's value
    residual: np.ndarray  # [row]: weighted
    machine: Arithmetic
    chain_rules: np.ndarray


class Parameters(NamedTuple):
    """The constants to fit. Those that are equal but for their signs are one parameter."""

    places: np.ndarray  # [node]: the parameter that a node holds, or FIXED
    nodes: np.ndarray  # [parameter]: the first node that holds it


class Tuned(NamedTuple):
    """The result of a fit."""

    program: Program
    error: float  # the sum of squared weighted residuals
    evaluations: int


def parameters(program: Program, loose: bool = False) -> Parameters:
    """The constants of a `program` that are to be fitted.

    Round ones count as structure: zeros and exponents always, and the others unless `loose`.
    """
    places = np.full(len(program), FIXED)
    nodes: list[int] = []
    known: dict[float, int] = {}
    code = [*program.code.tolist(), CONSTANT]
    for node, number in enumerate(program.numbers.tolist()):
        if not number:
            continue
        if not is_round(number):
            places[node] = known.setdefault(abs(number), len(nodes))
        elif loose and code[node + 1] != POW:
            places[node] = len(nodes)
        if places[node] == len(nodes):
            nodes.append(node)
    return Parameters(places, np.array(nodes, np.int64))


def with_values(program: Program, free: Parameters, values: np.ndarray) -> Program:
    """A `program` whose `free` parameters have new `values`."""
    numbers = program.numbers.copy()
    _assign(numbers, program.numbers, free, np.asarray(values, np.float64))
    return Program(program.code, numbers, program.instructions)


def differentiate(program: Program, rows: Rows) -> Tape:
    """The values and slopes of all of a `program`'s nodes on some `rows`."""
    tape = _blank(program, rows)
    every = np.ones(len(program), np.bool_)
    _link(tape, rows)
    _forward(tape, rows, every)
    _backward(tape, rows, every)
    return tape


def jacobian(tape: Tape, free: Parameters) -> np.ndarray:
    """The slopes [parameter, row] of a `tape`'s weighted output by its `free` parameters."""
    slopes = np.empty((len(free.nodes), len(tape.residual)))
    _gather(tape, free, slopes)
    return slopes


def tune(program: Program, rows: Rows, free: Parameters, goal: float = math.inf) -> Tuned:
    """Fit a `program`'s `free` parameters to some `rows`, by Levenberg-Marquardt steps.

    It gives up once the error `goal` is out of reach.
    """
    tape = _blank(program, rows)
    error, evaluations = _tune(tape, rows, free, goal)
    return Tuned(Program(program.code, tape.numbers, program.instructions), error, evaluations)


def compile_tuning() -> None:
    """Compile the kernel of `tune`, by fitting a lone constant, which needs no instruction."""
    program = Program(np.array([CONSTANT], np.int32), np.zeros(1))
    rows = Rows(np.ones((1, 1)), np.ones(1), np.ones(1))
    none = np.zeros(0, np.uint64)
    _tune(_tape(program, rows, Arithmetic(none, False), none), rows, parameters(program), math.inf)


def _blank(program: Program, rows: Rows) -> Tape:
    language = program.instructions
    return _tape(program, rows, arithmetic_machine(language), chain_rules(language))


def _tape(program: Program, rows: Rows, machine: Arithmetic, rules: np.ndarray) -> Tape:
    shape = (len(program), len(rows.target))
    return Tape(
        code=program.code,
        numbers=program.numbers.copy(),
        arguments=np.empty((len(program), MAX_ARITY), np.int64),
        values=np.empty(shape),
        slopes=np.empty(shape),
        residual=np.empty(len(rows.target)),
        machine=machine,
        chain_rules=rules,
    )


@kernel
def _assign(numbers: np.ndarray, old: np.ndarray, free: Parameters, values: np.ndarray) -> None:
    for node, place in enumerate(free.places):
        if place != FIXED:
            same_sign = old[node] == old[free.nodes[place]]
            numbers[node] = values[place] if same_sign else -values[place]


@kernel
def _link(tape: Tape, rows: Rows) -> None:
    """Find each node's arguments, and fill in the variables."""
    for node, token in enumerate(tape.code):
        argument = node - 1
        tape.arguments[node].fill(max(argument, 0))
        for place in range(arity_of(token) - 1, -1, -1):
            tape.arguments[node, place] = argument
            while arity_of(tape.code[argument]):
                argument = tape.arguments[argument, 0]
            argument -= 1
        if token != CONSTANT and not arity_of(token):
            copy(tape.values[node], rows.inputs[index_of(token)])


@kernel
def _forward(tape: Tape, rows: Rows, stale: np.ndarray) -> float:
    values = tape.values
    for node, token in enumerate(tape.code):
        if stale[node] and token == CONSTANT:
            values[node].fill(tape.numbers[node])
        elif stale[node] and arity_of(token):
            a = values[tape.arguments[node, 0]]
            b = values[tape.arguments[node, 1]]
            c = values[tape.arguments[node, 2]]
            calculate(tape.machine, token, values[node], a, b, c)
    output = values[len(values) - 1]
    for i in range(len(output)):
        tape.residual[i] = rows.weights[i] * (rows.target[i] - output[i])
    return dot(tape.residual, tape.residual)


@kernel
def _backward(tape: Tape, rows: Rows, wanted: np.ndarray) -> None:
    copy(tape.slopes[len(tape.slopes) - 1], rows.weights)
    for node in range(len(tape.slopes) - 1, 0, -1):
        if wanted[node] and arity_of(tape.code[node]):
            arguments = tape.arguments[node]
            nodes = (node, arguments[0], arguments[1], arguments[2])
            backpropagate(tape.chain_rules, tape.code[node], tape.values, tape.slopes, nodes)


@kernel
def _gather(tape: Tape, free: Parameters, slopes: np.ndarray) -> None:
    for node, place in enumerate(free.places):
        if place != FIXED:
            first = free.nodes[place]
            if node == first:
                slopes[place].fill(0.0)
            sign = 1.0 if tape.numbers[node] == tape.numbers[first] else -1.0
            for i in range(slopes.shape[1]):
                slope = tape.slopes[node, i]
                slopes[place, i] += sign * slope if slope == slope else 0.0  # past an overflow


@kernel
def _mark(tape: Tape, free: Parameters, moving: np.ndarray, geometric: np.ndarray) -> None:
    """Mark the nodes that depend on a parameter, and the factors beside a fitted exponent.

    In c exp(b x), c must change by a factor to make up for a step in b.
    """
    for node, token in enumerate(tape.code):
        moving[node] = free.places[node] != FIXED
        for place in range(arity_of(token)):
            moving[node] |= moving[tape.arguments[node, place]]
        geometric[node] = token in (EXP, POW) and moving[node - 1]
        if token in (TIMES, DIVIDE):
            geometric[node] = geometric[tape.arguments[node, 0]] or geometric[node - 1]
    for node in range(len(moving) - 1, 0, -1):
        if tape.code[node] in (TIMES, DIVIDE) and geometric[node]:
            geometric[tape.arguments[node, 0]] = True
            geometric[node - 1] = True


@kernel
def _solve(system: np.ndarray, damping: float, work: np.ndarray) -> None:
    """Solve damped normal equations [A | b] by elimination. The answer is work's last column."""
    count = len(system)
    for i in range(count):
        copy(work[i], system[i])
        work[i, i] = system[i, i] * (1 + damping) + LEAST_PIVOT
    for i in range(count):
        for j in range(count):
            if j != i:
                factor = work[j, i] / work[i, i]
                for k in range(i, count + 1):
                    work[j, k] -= factor * work[i, k]
    for i in range(count):
        work[i, count] /= work[i, i]


@kernel(allocates=True)
def _tune(tape: Tape, rows: Rows, free: Parameters, goal: float) -> tuple[float, int]:
    count = len(free.nodes)
    moving = np.ones(len(tape.code), np.bool_)
    _link(tape, rows)
    error = _forward(tape, rows, moving)
    evaluations = 1
    geometric = np.empty(len(tape.code), np.bool_)
    _mark(tape, free, moving, geometric)
    slopes = np.empty((count, len(rows.target)))
    system = np.empty((count, count + 1))
    work = np.empty((count, count + 1))
    start = np.empty(len(tape.code))
    added = np.empty(count)
    scaled = np.empty(count)
    damping = FIRST_DAMPING
    steps = 0
    while count and 0 < error < math.inf and evaluations < MOST_EVALUATIONS:
        _backward(tape, rows, moving)
        _gather(tape, free, slopes)
        copy(start, tape.numbers)
        for i in range(count):
            system[i, count] = dot(slopes[i], tape.residual)
            for j in range(i + 1):
                system[i, j] = dot(slopes[i], slopes[j])
                system[j, i] = system[i, j]
        for _ in range(RETRIES):
            _solve(system, damping, work)
            differ = False
            for i in range(count):
                value = start[free.nodes[i]]
                added[i] = value + work[i, count]
                scaled[i] = added[i]
                if geometric[free.nodes[i]]:
                    scaled[i] = value * math.exp(work[i, count] / value)
                    differ |= abs(work[i, count] / value) > LARGE_STEP
            _assign(tape.numbers, start, free, added if differ else scaled)
            tried = _forward(tape, rows, moving)
            evaluations += 1
            if differ:
                _assign(tape.numbers, start, free, scaled)
                other = _forward(tape, rows, moving)
                evaluations += 1
                if tried < other or other != other:
                    _assign(tape.numbers, start, free, added)
                    other = _forward(tape, rows, moving) if tried < error else math.inf
                tried = other
            if tried < error * NO_WORSE:
                break
            damping = max(DAMPING_RISE * damping, FIRST_DAMPING * DAMPING_RISE)
        else:
            copy(tape.numbers, start)
            break
        ratio = tried / error
        error = tried
        damping = max(damping / DAMPING_FALL, LEAST_DAMPING)
        steps += 1
        if ratio > CONVERGED or steps > 1 and error * ratio**HOPED_STEPS > goal:
            break
    return error, evaluations
