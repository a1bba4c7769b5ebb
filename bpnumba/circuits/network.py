"""A circuit that can change, with each node's column: its value on the rows that matter."""

from typing import Any, NamedTuple

import numpy as np

from bpnumba.circuits.and_graphs import Graph, literal_of, node_of, substituted
from bpnumba.circuits.columns import conjoin, simulate
from bpnumba.kernels.jit import WORD_BITS, aligned, counters, kernel, wide
from bpnumba.kernels.records import record
from bpnumba.kernels.vectors import WIDTH

GROUP = WORD_BITS // 2  # nodes, whose literals are the bits of a word
SAMPLE_WORDS = 32
SPARE_COLUMNS = 3  # for the sets of rows in a survey
STATE = counters(
    "gates",  # in use
    "listed",  # in `order`: those, and some that have died
    "nodes",  # none from this number on has been used yet
    "best_gates",
    "work",  # of the latest slice of annealing, as are its moves
    "moves",
)


class Network(NamedTuple):
    """A node keeps its number, and `order` says which are in use."""

    first_gate: int
    # [node, word]. Past the nodes' own come some spare ones, and then as many again as there are
    # nodes, for columns with one gate inverted.
    columns: np.ndarray
    sample: np.ndarray  # [word, node]: each column's first words, to test many nodes at once
    fanins: np.ndarray  # [node, 2]
    readers: np.ndarray  # [node]: how many gates and outputs read it
    order: np.ndarray  # the gates, each after its fanins, and then the unused nodes
    outputs: np.ndarray
    cares: np.ndarray  # [output, word]
    best_fanins: np.ndarray  # the smallest circuit so far, numbered as a Graph
    best_outputs: np.ndarray
    renumbered: np.ndarray  # [node]: its literal in that graph
    state: Any  # a record of STATE


def new_network(graph: Graph, inputs: np.ndarray, cares: np.ndarray, spare: int) -> Network:
    """A `graph` with at least `spare` nodes more, on the rows of `inputs` [input, word].

    `cares` [output, word] marks where each output matters.
    """
    first = graph.first_gate
    gates = len(graph.gates)
    nodes = -(-(first + gates + spare) // GROUP) * GROUP
    read = node_of(np.append(graph.gates, graph.outputs))
    network = Network(
        first_gate=first,
        columns=aligned((2 * nodes + SPARE_COLUMNS, inputs.shape[1]), np.uint64),
        sample=aligned((min(SAMPLE_WORDS, inputs.shape[1]), nodes + WIDTH), np.uint64),
        fanins=np.zeros((nodes, 2), np.uint32),
        readers=np.bincount(read, minlength=nodes).astype(np.int32),
        order=np.arange(first, nodes, dtype=np.uint32),
        outputs=graph.outputs.astype(np.uint32),
        cares=aligned(cares.shape, np.uint64),
        best_fanins=np.zeros((nodes, 2), np.int32),
        best_outputs=graph.outputs.astype(np.int32),
        renumbered=np.zeros(nodes, np.int32),
        state=record(STATE),
    )
    network.state.gates = gates
    network.state.listed = gates
    network.state.nodes = first + gates
    network.state.best_gates = gates
    network.cares[:] = cares
    network.columns[1:first] = inputs
    network.fanins[first : first + gates] = graph.gates
    network.best_fanins[:gates] = graph.gates
    simulate(network.columns, graph.gates, first)
    network.sample[:, :nodes] = network.columns[:nodes, : len(network.sample)].T
    return network


def best_of(network: Network) -> Graph:
    """The smallest circuit that a `network` has been."""
    gates = network.best_fanins[: network.state.best_gates].copy()
    return Graph(network.first_gate - 1, gates, network.best_outputs.copy())


@kernel(inline=True)
def evaluate(network: Network, node: int) -> bool:
    """Bring the column of a `network`'s `node` up to date, and say whether it changed."""
    a = wide(network.fanins[node, 0])
    b = wide(network.fanins[node, 1])
    changed = conjoin(network.columns, node, a, b)
    if changed:
        for word in range(len(network.sample)):
            network.sample[word, np.uint64(node)] = network.columns[np.uint64(node), word]
    return bool(changed)


@kernel(inline=True)
def count_reads(network: Network, gate: int, change: int) -> None:
    """Add a `change` to the readers of both fanins of a `network`'s `gate`."""
    network.readers[node_of(network.fanins[gate, 0])] += change
    network.readers[node_of(network.fanins[gate, 1])] += change


@kernel
def remember(network: Network) -> None:
    """Take a `network`'s present circuit as its best."""
    renumbered = network.renumbered
    for node in range(network.first_gate):
        renumbered[node] = literal_of(node)
    gates = 0
    for place in range(network.state.listed):
        node = wide(network.order[place])
        if network.readers[node]:
            renumbered[node] = literal_of(network.first_gate + gates)
            for side in range(2):
                read = wide(network.fanins[node, side])
                network.best_fanins[gates, side] = substituted(read, renumbered[node_of(read)])
            gates += 1
    network.state.best_gates = gates
    for output in range(len(network.outputs)):
        literal = wide(network.outputs[output])
        network.best_outputs[output] = substituted(literal, renumbered[node_of(literal)])
