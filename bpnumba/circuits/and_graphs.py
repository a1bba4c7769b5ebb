"""Circuits as AND gates with free inverters.

Node 0 is false, the inputs follow, and then the gates. As in AIGER files, a literal is twice its
node, plus 1 if it is inverted. The helpers for literals work in kernels, and on arrays too.
"""

from typing import Any, NamedTuple

import numpy as np

from bpnumba.kernels.jit import also_in_kernels

FALSE = 0
TRUE = 1


@also_in_kernels
def literal_of(node: Any) -> Any:
    """The literal that reads a `node` as it is."""
    return 2 * node


@also_in_kernels
def node_of(literal: Any) -> Any:
    """The node that a `literal` reads."""
    return literal >> 1


@also_in_kernels
def inversion(literal: Any) -> Any:
    """1 if a `literal` is inverted, and else 0."""
    return literal & 1


@also_in_kernels
def negated(literal: Any) -> Any:
    """The opposite of a `literal`."""
    return literal ^ 1


@also_in_kernels
def substituted(literal: Any, replacement: Any) -> Any:
    """A `literal` whose node has given way to the literal `replacement`."""
    return replacement ^ (literal & 1)


def input_literals(inputs: int) -> list[int]:
    """Those of a circuit with so many `inputs`."""
    return [literal_of(node) for node in range(1, inputs + 1)]


class Graph(NamedTuple):
    """A circuit at rest."""

    inputs: int
    gates: np.ndarray  # [gate, 2]: literals of earlier nodes
    outputs: np.ndarray  # literals

    @property
    def first_gate(self) -> int:
        """Its number as a node."""
        return self.inputs + 1

    def input_literals(self) -> list[int]:
        """The literal of each input."""
        return input_literals(self.inputs)

    def gate_literals(self) -> list[int]:
        """The literal of each gate."""
        return [literal_of(self.first_gate + gate) for gate in range(len(self.gates))]


class Builder:
    """Builds a graph over so many `inputs`. Its methods take and return literals.

    It makes no gate twice, and none that a constant or an argument could replace.
    """

    def __init__(self, inputs: int) -> None:
        self.inputs = inputs
        self.made: dict[tuple[int, int], int] = {}

    def both(self, a: int, b: int) -> int:
        """`a` and `b`."""
        low = a if a < b else b
        high = b if a < b else a
        if low == FALSE or low == negated(high):
            return FALSE
        if low in (TRUE, high):
            return high
        return self.made.setdefault((low, high), literal_of(1 + self.inputs + len(self.made)))

    def either(self, a: int, b: int) -> int:
        """`a` or `b`."""
        return negated(self.both(negated(a), negated(b)))

    def choice(self, test: int, no: int, yes: int) -> int:
        """A multiplexer: `yes` where `test` holds, and else `no`."""
        if yes == TRUE:
            return self.either(test, no)
        if no == TRUE:
            return self.either(negated(test), yes)
        return self.either(self.both(test, yes), self.both(negated(test), no))

    def differ(self, a: int, b: int) -> int:
        """`a` xor `b`, of which `both(a, b)` is a part."""
        return negated(self.choice(a, negated(b), b))

    def graph(self, outputs: np.ndarray) -> Graph:
        """All the gates made, with these `outputs`."""
        gates = np.array(list(self.made), np.int32).reshape(-1, 2)
        return Graph(self.inputs, gates, outputs.astype(np.int32))


def tidy(graph: Graph) -> Graph:
    """A `graph` without its idle, repeated or trivial gates, as after ABC's `strash`."""
    gates = list(enumerate(graph.gates.tolist(), graph.first_gate))
    needed = set(node_of(graph.outputs).tolist())
    for node, (a, b) in reversed(gates):
        if node in needed:
            needed.update((node_of(a), node_of(b)))
    builder = Builder(graph.inputs)
    new = {node: literal_of(node) for node in range(graph.first_gate)}

    def renewed(literal: int) -> int:
        return substituted(literal, new[node_of(literal)])

    for node, (a, b) in gates:
        if node in needed:
            new[node] = builder.both(renewed(a), renewed(b))
    tidied = builder.graph(np.array([renewed(output) for output in graph.outputs.tolist()]))
    return tidied if len(tidied.gates) == len(gates) else tidy(tidied)
