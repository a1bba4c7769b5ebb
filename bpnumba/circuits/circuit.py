"""A circuit as a search's answer: tidied, checked, and written as text."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bpnumba.circuits.and_graphs import FALSE, TRUE, Graph, inversion, node_of, tidy
from bpnumba.circuits.columns import simulate
from bpnumba.kernels.interpret import one_hot, pack, unpack
from bpnumba.kernels.jit import ONES, WORD_BITS, ZERO
from bpnumba.kernels.vectors import WIDTH
from bpnumba.problems import FREE

BATCH_WORDS = 1 << 20  # of memory, for simulating
CACHE_STRIDE = 32  # words; columns that lie a multiple of this apart would thrash the cache


class Rows(NamedTuple):
    """The rows of a truth table that matter, shuffled so that any word is a fair sample."""

    inputs: np.ndarray  # [input, word]
    cares: np.ndarray  # [output, word]
    ones: np.ndarray  # [output, word]


def rows_that_matter(values: np.ndarray, random: np.random.Generator) -> Rows:
    """Those of `values` [output, row], in an order that `random` draws. Some fill words twice."""
    numbers = random.permutation(np.flatnonzero((values != FREE).any(axis=0)))
    words = whole_blocks(max(1, -(-len(numbers) // WORD_BITS)))
    if words % CACHE_STRIDE == 0:
        words += WIDTH
    numbers = np.resize(numbers, WORD_BITS * words)
    inputs = values.shape[1].bit_length() - 1
    zeros, ones = one_hot(values.take(numbers, axis=1), 2).swapaxes(0, 1)
    return Rows(pack(bits_of(numbers, inputs), 2), zeros | ones, ones)


def whole_blocks(words: int) -> int:
    """So many `words`, rounded up."""
    return -(-words // WIDTH) * WIDTH


def bits_of(numbers: np.ndarray, inputs: int) -> np.ndarray:
    """The value of so many `inputs` on the rows with these `numbers`: [input, row]."""
    return np.array([(numbers >> i & 1).astype(np.uint8) for i in range(inputs)])


class Circuit:
    """A `graph` of AND gates that is right on some `rows`. Its length is its number of gates."""

    def __init__(self, graph: Graph, rows: Rows) -> None:
        self.untidy = graph
        self._rows = rows

    @cached_property
    def graph(self) -> Graph:
        """Tidied and checked on first use, which takes seconds for the largest."""
        graph = tidy(self.untidy)
        got = np.hstack(list(_simulated(graph, self._rows.inputs)))
        if ((got ^ self._rows.ones) & self._rows.cares).any():
            raise RuntimeError("the circuit is wrong, which is a fault in bpnumba")
        return graph

    def outputs(self, inputs: np.ndarray) -> np.ndarray:
        """The values [output, test] for `inputs` [variable, test]."""
        words = np.hstack(list(_simulated(self.graph, pack(inputs, 2))))
        return unpack(words, 2, inputs.shape[1])

    def __len__(self) -> int:
        return len(self.graph.gates)

    def __str__(self) -> str:
        word = self._word
        gates = self.graph.gates.tolist()
        lines = [f"g{i} = {word(a)} & {word(b)}" for i, (a, b) in enumerate(gates)]
        lines += [f"y{i} = {word(literal)}" for i, literal in enumerate(self.graph.outputs)]
        return "; ".join(lines)

    def _word(self, literal: int) -> str:
        if literal in (FALSE, TRUE):
            return str(literal)
        node = node_of(literal)
        first_gate = self.graph.first_gate
        name = f"x{node - 1}" if node < first_gate else f"g{node - first_gate}"
        return f"~{name}" if inversion(literal) else name


def _simulated(graph: Graph, inputs: np.ndarray) -> Iterator[np.ndarray]:
    """The outputs' words [output, word], a batch at a time."""
    nodes = graph.first_gate + len(graph.gates)
    batch = whole_blocks(1 + BATCH_WORDS // nodes)
    masks = np.where(inversion(graph.outputs), ONES, ZERO)[:, None]
    for start in range(0, inputs.shape[1], batch):
        part = inputs[:, start : start + batch]
        words = part.shape[1]
        columns = np.zeros((nodes, whole_blocks(words)), np.uint64)
        columns[1 : graph.first_gate, :words] = part
        simulate(columns, graph.gates, graph.first_gate)
        yield columns[node_of(graph.outputs), :words] ^ masks
