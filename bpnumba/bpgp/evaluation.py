"""Running a generation's programs on the tests, and measuring their error f (section 2.1)."""

from typing import NamedTuple

import numpy as np

from bpnumba.bpgp.node_store import FIRST_LEAF, NodeStore, root, span
from bpnumba.instructions import arity_of, index_of
from bpnumba.kernels.arithmetic import Arithmetic, Row, arithmetic_machine
from bpnumba.kernels.interpret import BATCH, Algebra, algebra, apply, one_hot, pack
from bpnumba.kernels.jit import by_class, copy, kernel, popcount
from bpnumba.kernels.rng import fingerprint
from bpnumba.problems import GREATEST_ERROR, LEAST_ERROR, Problem

LONG_BATCH = 4096  # tests of a discrete problem, or of any whose drivers read each test
VECTOR = 8  # floats; a row is a whole number of vectors


class Tests(NamedTuple):
    """A problem's tests as rows, in batches that keep the trace matrix small."""

    machine: Arithmetic | Algebra
    inputs: np.ndarray  # [batch, leaf, element]
    target: np.ndarray  # [batch, element]
    weights: np.ndarray  # likewise, or for discrete rows a mask; padding has none
    total: int  # what a distance is divided by: the tests, times the bits that one mistake flips
    spare: Row


class Arrangement(NamedTuple):
    """How a run sees a problem."""

    tests: Tests
    sample: np.ndarray  # the tests of the first batch, which is a fair sample, in its order


def arrange(problem: Problem, seed: int, constants: np.ndarray, long: bool = False) -> Arrangement:
    """The tests of a `problem`, shuffled by a `seed`, with some `constants` as further leaves.

    For drivers that read each test, batches are `long` and stay shuffled. Otherwise they are quick.
    """
    order = np.random.default_rng(seed).permutation(problem.tests)
    if problem.domain == "discrete":
        return _arrange_bits(problem, order, shuffled=long)
    count = problem.tests
    width = min(LONG_BATCH if long else BATCH, -(-count // VECTOR) * VECTOR)
    padding = -count % width
    weights = np.ones(count) if problem.weights is None else problem.weights[order]
    leaves = np.vstack([problem.inputs, np.repeat(constants[:, None], count, axis=1)])
    batches = np.pad(order, (0, padding), "edge").reshape(-1, width)
    tests = Tests(
        machine=arithmetic_machine(problem.language),
        inputs=leaves[:, batches].swapaxes(0, 1).copy(),
        target=problem.target[batches],
        weights=np.pad(weights, (0, padding)).reshape(-1, width),
        total=count,
        spare=np.empty(width),
    )
    return Arrangement(tests, order[:width])


def _arrange_bits(problem: Problem, order: np.ndarray, shuffled: bool) -> Arrangement:
    count = problem.tests
    values = problem.values
    width = min(LONG_BATCH, count)
    if not shuffled:  # neighbours in a table share inputs, so a split on one leaves fewer words
        order[:width].sort()
    # With equal targets together, most words hold one class, which halves the learner's work.
    order[:width] = order[np.argsort(problem.target[order[:width]], kind="stable")]
    batches = np.pad(order, (0, -count % width), "edge").reshape(-1, width)
    real = (np.arange(batches.size) < count).reshape(-1, width)
    planes = 1 if values == 2 else values
    target = pack(problem.target[batches], values)
    tests = Tests(
        machine=algebra(problem.instructions),
        inputs=np.array([pack(problem.inputs[:, batch], values) for batch in batches]),
        target=target,
        weights=np.tile(one_hot(real, 2)[:, 1], planes),
        total=count * bits_per_mistake(values),
        spare=np.empty_like(target[0]),
    )
    return Arrangement(tests, order[:width])


def bits_per_mistake(values: int) -> int:
    """A wrong one of so many `values` clears a plane's bit and sets another's, if there is one."""
    return 1 if values == 2 else 2


@kernel(inline=True)
def bounded_gap(output: float, target: float) -> float:
    """One test's error, for an `output` and its `target`."""
    gap = abs(output - target)
    gap = gap if gap < GREATEST_ERROR else GREATEST_ERROR
    return 0.0 if gap < LEAST_ERROR else gap


@kernel(inline=True)
def _hamming(machine: Algebra, a: Row, b: Row, mask: Row, spare: Row) -> float:
    bits = 0
    for w in range(len(a)):
        bits += popcount((a[w] ^ b[w]) & mask[w])
    return float(bits)


@kernel(inline=True)
def _city_block(machine: Arithmetic, a: Row, b: Row, weights: Row, gaps: Row) -> float:
    for i in range(len(a)):
        gaps[i] = bounded_gap(a[i], b[i]) * weights[i]
    for i in range(len(a), len(gaps)):
        gaps[i] = 0
    # Four running sums in a fixed order: quick, and the same on every processor.
    first = 0.0
    second = 0.0
    third = 0.0
    fourth = 0.0
    for i in range(len(gaps) // 4):
        first += gaps[4 * i]
        second += gaps[4 * i + 1]
        third += gaps[4 * i + 2]
        fourth += gaps[4 * i + 3]
    return (first + second) + (third + fourth)


@kernel(inline=True)
def _share(machine: Algebra, distance: float, total: int) -> float:
    return distance / total


@kernel(inline=True)
def _squashed(machine: Arithmetic, distance: float, total: int) -> float:
    return distance / (1 + distance)


distance = by_class({Algebra: _hamming, Arithmetic: _city_block})
as_error = by_class({Algebra: _share, Arithmetic: _squashed})


@kernel
def evaluate(store: NodeStore, tests: Tests, individuals: np.ndarray, children: np.ndarray) -> None:
    """Fill the rows that the `children` among the `individuals` lack, and measure them.

    Afterwards their rows in the `store` hold the first batch of the `tests`.
    """
    trace = store.trace
    steps = store.free[store.cursors.executed : store.cursors.taken]
    if len(tests.target) > 1:  # no row outlasts a batch, but a shared node still runs only once
        steps = store.spare[: _list_nodes(store, individuals, children)]
    for child in children:
        individuals[child].error = 0
    for batch in range(len(tests.target) - 1, -1, -1):
        for number in steps:
            node = store.nodes[number]
            if arity_of(node.token):
                a, b, c = node.arguments
                apply(tests.machine, node.token, trace[number], trace[a], trace[b], trace[c])
            else:
                copy(trace[number], tests.inputs[batch, index_of(node.token)])
        target = tests.target[batch]
        weights = tests.weights[batch]
        for child in children:
            p = individuals[child]
            outputs = trace[store.code[p.program]]
            p.error += distance(tests.machine, outputs, target, weights, tests.spare)
    for child in children:
        p = individuals[child]
        p.size = root(store, p.program).size
        p.depth = root(store, p.program).depth
        p.error = as_error(tests.machine, p.error, tests.total)
        p.behavior = fingerprint(trace[store.code[p.program]].view(np.uint64))
        p.behavior += np.float64(p.error).view(np.uint64)  # which speaks for the other batches


@kernel
def _list_nodes(store: NodeStore, individuals: np.ndarray, children: np.ndarray) -> int:
    """Put the children's distinct nodes in `store.spare`, arguments first. Returns how many."""
    count = store.leaves  # all of them, so that each has its row when it is first needed
    for node in range(len(store.marks)):
        store.marks[node] = node < FIRST_LEAF + count
    for i in range(count):
        store.spare[i] = FIRST_LEAF + i
    for child in children:
        for node in store.code[span(store, individuals[child].program)]:
            if not store.marks[node]:
                store.marks[node] = True
                store.spare[count] = node
                count += 1
    return count
