"""A circuit that can change, with each node's column: its value on the rows that matter."""

from typing import Any, NamedTuple

import numpy as np

from bpnumba.circuits.and_graphs import Graph, inversion, literal_of, node_of, substituted
from bpnumba.kernels.jit import ZERO, counters, kernel
from bpnumba.kernels.records import record

STATE = counters(
    "gates",  # in use
    "best_gates",
    "work",  # of the latest slice of annealing, as are its moves
    "moves",
)


class Network(NamedTuple):
    """A node keeps its number, and `order` says which are in use."""

    first_gate: int
    # [node, word]. Past the nodes' own come as many again, for columns with one gate inverted.
    columns: np.ndarray
    fanins: np.ndarray  # [node, 2]
    order: np.ndarray  # the gates, each after its fanins, and then the unused nodes
    outputs: np.ndarray
    cares: np.ndarray  # [output, word]
    best_fanins: np.ndarray  # the smallest circuit so far, numbered as a Graph
    best_outputs: np.ndarray
    renumbered: np.ndarray  # [node]: its literal in that graph
    state: Any  # a record of STATE


def new_network(graph: Graph, inputs: np.ndarray, cares: np.ndarray, spare: int) -> Network:
    """A `graph` with `spare` nodes, on the rows of `inputs` [input, word].

    `cares` [output, word] marks where each output matters.
    """
    first = graph.first_gate
    gates = len(graph.gates)
    nodes = first + gates + spare
    network = Network(
        first_gate=first,
        columns=np.zeros((2 * nodes, inputs.shape[1]), np.uint64),
        fanins=np.zeros((nodes, 2), np.int32),
        order=np.arange(first, nodes, dtype=np.int32),
        outputs=graph.outputs.astype(np.int32),
        cares=cares,
        best_fanins=np.zeros((nodes, 2), np.int32),
        best_outputs=np.zeros(len(graph.outputs), np.int32),
        renumbered=np.zeros(nodes, np.int32),
        state=record(STATE),
    )
    network.state.gates = gates
    network.columns[1:first] = inputs
    network.fanins[first : first + gates] = graph.gates
    simulate(network.columns, network.fanins[first : first + gates], first)
    remember(network)
    return network


def best_of(network: Network) -> Graph:
    """The smallest circuit that a `network` has been."""
    gates = network.best_fanins[: network.state.best_gates].copy()
    return Graph(network.first_gate - 1, gates, network.best_outputs.copy())


@kernel(inline=True)
def mask_of(literal: int) -> np.uint64:
    """What to XOR a node's words with to get those of its `literal`."""
    return ZERO - np.uint64(inversion(literal))


@kernel(inline=True)
def conjoin(columns: np.ndarray, node: int, a: int, b: int) -> None:
    """Make a `node`'s row of `columns` the AND of the literals `a` and `b`."""
    out = columns[node]
    left = columns[node_of(a)]
    right = columns[node_of(b)]
    left_mask = mask_of(a)
    right_mask = mask_of(b)
    for w in range(len(out)):
        out[w] = (left[w] ^ left_mask) & (right[w] ^ right_mask)


@kernel
def simulate(columns: np.ndarray, gates: np.ndarray, first_gate: int) -> None:
    """Fill `columns` from `first_gate` on, for `gates` [gate, 2]."""
    for gate in range(len(gates)):
        conjoin(columns, first_gate + gate, gates[gate, 0], gates[gate, 1])


@kernel
def remember(network: Network) -> None:
    """Take a `network`'s present circuit as its best."""
    renumbered = network.renumbered
    for node in range(network.first_gate):
        renumbered[node] = literal_of(node)
    network.state.best_gates = network.state.gates
    for gate, node in enumerate(network.order[: network.state.gates]):
        renumbered[node] = literal_of(network.first_gate + gate)
        for side, literal in enumerate(network.fanins[node]):
            network.best_fanins[gate, side] = substituted(literal, renumbered[node_of(literal)])
    for output, literal in enumerate(network.outputs):
        network.best_outputs[output] = substituted(literal, renumbered[node_of(literal)])
