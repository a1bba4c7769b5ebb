"""Running a generation's programs on the tests, and measuring their error f (section 2.1)."""

from typing import NamedTuple

import numpy as np

from bpnumba.bpgp.forest import Forest, root, span
from bpnumba.kernels.arithmetic import arithmetic_machine
from bpnumba.kernels.interpret import BATCH, Algebra, Arithmetic, Row, algebra, apply, one_hot, pack
from bpnumba.kernels.jit import by_class, copy, kernel, popcount
from bpnumba.kernels.rng import fingerprint
from bpnumba.problems import GREATEST_ERROR, LEAST_ERROR, Problem

DISCRETE_BATCH = 4096  # tests


class Tests(NamedTuple):
    """A problem's tests as rows, in batches that keep the trace matrix small."""

    machine: Arithmetic | Algebra
    inputs: np.ndarray  # [batch, variable, element]
    target: np.ndarray  # [batch, element]
    weights: np.ndarray  # likewise, or for discrete rows a mask; padding has none
    total: int  # what a distance is divided by: the tests, times the bits that one mistake flips
    spare: Row


def arrange(problem: Problem, seed: int) -> tuple[Tests, np.ndarray]:
    """The tests, and the targets of their first batch, which is a fair sample of them."""
    count = len(problem.target)
    order = np.random.default_rng(seed).permutation(count)
    columns = np.vstack([problem.inputs, problem.target])
    if problem.domain == "regression":
        width = min(BATCH, -(-count // 8) * 8)
        weights = np.ones(count) if problem.weights is None else problem.weights[order]
        weights = np.pad(weights.astype(float), (0, -count % width)).reshape(-1, width)
        columns = np.pad(columns[:, order].astype(float), ((0, 0), (0, -count % width)), "edge")
        rows = columns.reshape(len(columns), -1, width).swapaxes(0, 1)
        machine: Arithmetic | Algebra = arithmetic_machine(problem.language)
        total = count
    else:
        machine = tables = algebra(problem.instructions)
        # With equal targets together, most words hold one class, which halves the learner's work.
        order[:DISCRETE_BATCH] = sorted(order[:DISCRETE_BATCH], key=problem.target.__getitem__)
        width = min(DISCRETE_BATCH, count)
        padded = np.pad(order, (0, -count % width), "edge").reshape(-1, width)
        rows = np.array([pack(columns[:, batch], tables.values) for batch in padded])
        real = (np.arange(padded.size) < count).reshape(-1, width)
        planes = 1 if tables.values == 2 else tables.values
        weights, total = np.tile(one_hot(real, 2)[:, 1], planes), count * min(planes, 2)
    inputs, target = rows[:, :-1].copy(), rows[:, -1].copy()
    tests = Tests(machine, inputs, target, weights, total, np.empty_like(target[0]))
    return tests, problem.target[order[:width]]


@kernel(inline=True)
def _hamming(machine: Algebra, a: Row, b: Row, mask: Row, spare: Row) -> float:
    bits = 0
    for w in range(len(a)):
        bits += popcount((a[w] ^ b[w]) & mask[w])
    return float(bits)


@kernel(inline=True)
def _city_block(machine: Arithmetic, a: Row, b: Row, weights: Row, gaps: Row) -> float:
    for i in range(len(a)):
        gap = abs(a[i] - b[i])
        gap = gap if gap < GREATEST_ERROR else GREATEST_ERROR
        gaps[i] = 0.0 if gap < LEAST_ERROR else gap * weights[i]
    gaps[len(a) :].fill(0)
    # Four running sums in a fixed order: quick, and the same on every processor.
    w, x, y, z = 0.0, 0.0, 0.0, 0.0
    for i in range(len(gaps) // 4):
        w, x, y, z = w + gaps[4 * i], x + gaps[4 * i + 1], y + gaps[4 * i + 2], z + gaps[4 * i + 3]
    return (w + x) + (y + z)


@kernel(inline=True)
def _share(machine: Algebra, distance: float, total: int) -> float:
    return distance / total


@kernel(inline=True)
def _squashed(machine: Arithmetic, distance: float, total: int) -> float:
    return distance / (1 + distance)


distance = by_class({Algebra: _hamming, Arithmetic: _city_block})
as_error = by_class({Algebra: _share, Arithmetic: _squashed})


@kernel
def evaluate(forest: Forest, tests: Tests, individuals: np.ndarray, children: np.ndarray) -> None:
    """Fill the trace rows that the children lack, and all their measures but the model's.

    Afterwards the children's rows hold the first batch.
    """
    at, trace = forest.at[0], forest.trace
    steps = forest.free[at.executed : at.taken]
    if len(tests.target) > 1:  # no row outlasts a batch, but a shared node still runs only once
        steps = forest.spare[: _list_nodes(forest, individuals, children)]
    for child in children:
        individuals[child].error = 0
    for batch in range(len(tests.target) - 1, -1, -1):
        for number in steps:
            node, row = forest.nodes[number], trace[number]
            if node.token & 3:
                a, b, c = node.arguments
                apply(tests.machine, node.token, row, trace[a], trace[b], trace[c])
            else:
                copy(row, tests.inputs[batch, node.token >> 2])
        target, weights = tests.target[batch], tests.weights[batch]
        for child in children:
            p = individuals[child]
            outputs = trace[forest.code[p.program]]
            p.error += distance(tests.machine, outputs, target, weights, tests.spare)
    for child in children:
        p = individuals[child]
        p.size, p.depth = root(forest, p.program).size, root(forest, p.program).depth
        p.error = as_error(tests.machine, p.error, tests.total)
        p.behavior = fingerprint(trace[forest.code[p.program]].view(np.uint64))
        p.behavior += np.float64(p.error).view(np.uint64)  # which speaks for the other batches


@kernel
def _list_nodes(forest: Forest, individuals: np.ndarray, children: np.ndarray) -> int:
    """Put the children's distinct nodes in `forest.spare`, arguments first. Returns how many."""
    count = forest.variables  # all of them, so that each has its row when it is first needed
    forest.marks.fill(False)
    for i in range(count):
        forest.marks[1 + i], forest.spare[i] = True, 1 + i
    for child in children:
        for node in forest.code[span(forest, individuals[child].program)]:
            if not forest.marks[node]:
                forest.marks[node], forest.spare[count] = True, node
                count += 1
    return count
