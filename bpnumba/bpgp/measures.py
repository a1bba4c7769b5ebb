"""What a driver can ask for by the names of its parameters, and how each is read from a run."""

from typing import Any, NamedTuple

import numpy as np

from bpnumba.bpgp.evaluation import Arrangement, bounded_gap
from bpnumba.bpgp.node_store import NodeStore, span
from bpnumba.bpgp.nsga2 import RANK
from bpnumba.instructions import MAX_ARITY, arity_of, index_of
from bpnumba.kernels.arithmetic import Arithmetic, Row
from bpnumba.kernels.interpret import Algebra, apply, pack
from bpnumba.kernels.jit import ONE, WORD_BITS, by_class, copy, kernel
from bpnumba.kernels.rng import Rng, below
from bpnumba.problems import Problem

Value = np.int16  # of a discrete problem; signed, so that a driver can subtract two
MOST_UNLABELLED = 4096


class Window(NamedTuple):
    """The tests that drivers see, in the problem's order."""

    machine: Arithmetic | Algebra
    rng: Rng
    positions: np.ndarray  # [test]: its place in a row
    inputs: np.ndarray  # [test, variable]
    target: np.ndarray
    weights: np.ndarray
    downsampled: int  # how many of them selection sees
    objectives: np.ndarray  # their rows among the keys
    unlabelled: np.ndarray  # [leaf, element]: rows for the tests that have no target
    unlabelled_positions: np.ndarray


class View(NamedTuple):
    """What drivers may read of a run."""

    window: Window
    store: NodeStore
    individuals: np.ndarray
    keys: np.ndarray


def new_window(
    problem: Problem,
    arrangement: Arrangement,
    constants: np.ndarray,
    downsample: float,
    objectives: np.ndarray,
    rng: Rng,
) -> Window:
    """The window on the first batch of an `arrangement` of a `problem` with these `constants`.

    Selection sees the share `downsample` of it. `objectives` and `rng` are the run's own.
    """
    positions = np.argsort(arrangement.sample)
    shown = arrangement.sample[positions]
    others = problem.inputs[:, :1] if problem.unlabelled is None else problem.unlabelled
    others = others[:, :MOST_UNLABELLED]
    if problem.domain == "discrete":
        dtype: Any = Value
        rows = pack(others, problem.values)
    else:
        dtype = float
        rows = np.vstack([others, np.repeat(constants[:, None], others.shape[1], axis=1)])
    return Window(
        machine=arrangement.tests.machine,
        rng=rng,
        positions=positions.astype(np.uint64),
        inputs=np.ascontiguousarray(problem.inputs.T[shown], dtype),
        target=problem.target[shown].astype(dtype),
        weights=np.ones(len(shown)) if problem.weights is None else problem.weights[shown],
        downsampled=max(1, round(downsample * len(shown))),
        objectives=objectives,
        unlabelled=np.ascontiguousarray(rows),
        unlabelled_positions=np.arange(others.shape[1], dtype=np.uint64),
    )


@kernel(inline=True)
def _read_floats(machine: Arithmetic, row: Row, positions: np.ndarray, out: np.ndarray) -> None:
    for test in range(len(positions)):
        out[test] = row[positions[test]]


@kernel(inline=True)
def _read_bits(machine: Algebra, row: Row, positions: np.ndarray, out: np.ndarray) -> None:
    word_bits = np.uint64(WORD_BITS)
    if machine.values == 2:
        for test in range(len(positions)):
            out[test] = row[positions[test] // word_bits] >> positions[test] % word_bits & ONE
        return
    words = len(row) // machine.values
    for test in range(len(positions)):
        out[test] = 0
    for value in range(1, machine.values):
        plane = row[value * words :]
        for test in range(len(positions)):
            bit = plane[positions[test] // word_bits] >> positions[test] % word_bits & ONE
            out[test] += value * np.int64(bit)


@kernel(inline=True)
def _mismatch(machine: Algebra, output: int, target: int) -> float:
    return 1.0 if output != target else 0.0


@kernel(inline=True)
def _gap(machine: Arithmetic, output: float, target: float) -> float:
    return bounded_gap(output, target)


_read = by_class({Arithmetic: _read_floats, Algebra: _read_bits})
_error = by_class({Arithmetic: _gap, Algebra: _mismatch})


@kernel(allocates=True)
def table_of(view: View, nodes: np.ndarray) -> np.ndarray:
    """The trace table [test, node] of some `nodes`, through a `view`."""
    window = view.window
    table = np.empty((len(nodes), len(window.positions)), window.target.dtype)
    for i in range(len(nodes)):
        _read(window.machine, view.store.trace[nodes[i]], window.positions, table[i])
    return table.T


@kernel(allocates=True, inline=True)
def _outputs(view: View, p: Any) -> np.ndarray:
    window = view.window
    outputs = np.empty(len(window.positions), window.target.dtype)
    _read(window.machine, view.store.trace[view.store.code[p.program]], window.positions, outputs)
    return outputs


@kernel(allocates=True, inline=True)
def _errors(view: View, p: Any) -> np.ndarray:
    window = view.window
    outputs = _outputs(view, p)
    errors = np.empty(len(outputs))
    for test in range(len(errors)):
        error = _error(window.machine, outputs[test], window.target[test])
        errors[test] = error * window.weights[test]
    return errors


@kernel(allocates=True)
def _unlabelled(view: View, p: Any) -> np.ndarray:
    window = view.window
    nodes = view.store.code[span(view.store, p.program)]
    rows = np.empty((len(nodes), window.unlabelled.shape[1]), window.unlabelled.dtype)
    table = np.empty((len(nodes), len(window.unlabelled_positions)), window.target.dtype)
    stack = np.zeros(len(nodes) + MAX_ARITY, np.int64)
    top = 0
    for i in range(len(nodes)):
        token = view.store.nodes[nodes[i]].token
        top -= arity_of(token)
        if arity_of(token):
            a = rows[stack[top]]
            apply(window.machine, token, rows[i], a, rows[stack[top + 1]], rows[stack[top + 2]])
        else:
            copy(rows[i], window.unlabelled[index_of(token)])
        _read(window.machine, rows[i], window.unlabelled_positions, table[i])
        stack[top] = i
        top += 1
    return table.T


@kernel(allocates=True)
def _error_table(view: View, parents: np.ndarray) -> np.ndarray:
    """[parent, test], on this generation's sample. Each test's errors lie together."""
    window = view.window
    tests = np.arange(len(window.positions))
    if window.downsampled < len(tests):
        for i in range(window.downsampled):
            drawn = i + below(window.rng, len(tests) - i)
            tests[i], tests[drawn] = tests[drawn], tests[i]
    positions = np.empty(window.downsampled, np.uint64)
    for i in range(len(positions)):
        positions[i] = window.positions[tests[i]]
    outputs = np.empty((len(parents), len(positions)), window.target.dtype)
    for k, parent in enumerate(parents):
        row = view.store.trace[view.store.code[view.individuals[parent].program]]
        _read(window.machine, row, positions, outputs[k])
    errors = np.empty((len(positions), len(parents)))
    for i in range(len(positions)):
        target = window.target[tests[i]]
        weight = window.weights[tests[i]]
        for k in range(len(parents)):
            errors[i, k] = _error(window.machine, outputs[k, i], target) * weight
    return errors.T


@kernel(allocates=True)
def _key_table(view: View, parents: np.ndarray) -> np.ndarray:
    table = np.empty((len(parents), len(view.window.objectives)))
    for i, parent in enumerate(parents):
        for k, row in enumerate(view.window.objectives):
            table[i, k] = view.keys[row, parent]
    return table


def _field(name: str) -> Any:
    return kernel(lambda view, p: p[name], inline=True)


def _fields(name: str) -> Any:
    def gather(view: View, parents: np.ndarray) -> np.ndarray:
        values = np.empty(len(parents))
        for i, parent in enumerate(parents):
            values[i] = view.individuals[parent][name]
        return values

    return kernel(gather, allocates=True, inline=True)


def _inline(function: Any) -> Any:
    return kernel(function, allocates=True, inline=True)


FIELDS = ("size", "depth", "error", "model_size", "model_error")
_OF_THE_TESTS = {
    "inputs": _inline(lambda view, _: view.window.inputs),
    "target": _inline(lambda view, _: view.window.target),
}
# Each takes a view, and then one individual.
OF_A_PROGRAM = {
    **{name: _field(name) for name in FIELDS},
    "outputs": _outputs,
    "errors": _errors,
    "trace": _inline(lambda view, p: table_of(view, view.store.code[span(view.store, p.program)])),
    "unlabelled": _unlabelled,
    **_OF_THE_TESTS,
}
# Each takes a view, and then the indices of the parents.
OF_THE_PARENTS = {
    **{name: _fields(name) for name in FIELDS},
    "errors": _error_table,
    "objectives": _key_table,
    "rank": _inline(lambda view, parents: view.keys[RANK][parents]),
}
# Each takes a view, and then the distinct nodes of all parents.
OF_THE_POOL = {
    "trace": table_of,
    "size": _inline(lambda view, nodes: view.store.nodes["size"][nodes]),
    **_OF_THE_TESTS,
}
PER_TEST = {"outputs", "errors", "trace", *_OF_THE_TESTS}
