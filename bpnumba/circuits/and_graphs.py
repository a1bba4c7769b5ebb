"""Circuits as AND gates with free inverters, and a first one for any truth table.

Node 0 is false, the inputs follow, and then the gates. A literal is 2 * node, plus 1 if inverted.
"""

from typing import NamedTuple

import numpy as np

from bpnumba.errors import InputError
from bpnumba.readers.truth_tables import FREE

MAX_GATES = 400_000


class Graph(NamedTuple):
    inputs: int
    gates: np.ndarray  # [gate, 2]: literals of earlier nodes
    outputs: np.ndarray  # literals


class Builder:
    """Makes no gate twice, and none that a constant or an argument could replace."""

    def __init__(self, inputs: int) -> None:
        self.inputs, self.made = inputs, dict[tuple[int, int], int]()

    def both(self, a: int, b: int) -> int:
        a, b = (a, b) if a < b else (b, a)
        if a == 0 or a == b ^ 1:
            return 0
        if a in (1, b):
            return b
        return self.made.setdefault((a, b), 2 * (1 + self.inputs + len(self.made)))

    def choice(self, test: int, no: int, yes: int) -> int:
        if yes == 1 or no == 1:
            return self.both(test ^ (yes == 1), (no if yes == 1 else yes) ^ 1) ^ 1
        return self.both(self.both(test, yes) ^ 1, self.both(test ^ 1, no) ^ 1) ^ 1

    def graph(self, outputs: np.ndarray) -> Graph:
        gates = np.array(list(self.made), np.int32).reshape(-1, 2)
        return Graph(self.inputs, gates, outputs.astype(np.int32))


def tidy(graph: Graph) -> Graph:
    """The same circuit without idle, repeated or trivial gates, as after ABC's `strash`."""
    first, gates = graph.inputs + 1, list(enumerate(graph.gates.tolist(), graph.inputs + 1))
    needed = set((graph.outputs >> 1).tolist())
    for node, (a, b) in reversed(gates):
        if node in needed:
            needed.update((a >> 1, b >> 1))
    builder, new = Builder(graph.inputs), list(range(0, 2 * first, 2))
    for node, (a, b) in gates:
        new.append(node in needed and builder.both(new[a >> 1] ^ a & 1, new[b >> 1] ^ b & 1))
    tidied = builder.graph(np.array(new)[graph.outputs >> 1] ^ graph.outputs & 1)
    return tidied if len(tidied.gates) == len(gates) else tidy(tidied)


def _split(table: np.ndarray, place: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pair the literals that differ in one input, filling a don't-care from its partner.

    Return the first of each pair, whether the second differs, and a key for each pair that does.
    A pair and its inverse have the same key.
    """
    no, yes = table.reshape(-1, 2, 1 << place).transpose(1, 0, 2).reshape(2, -1)
    filled = no.copy()
    np.copyto(filled, yes, where=no == FREE)
    differs = (yes != filled) & (yes != FREE)
    first = no[differs].astype(np.int64)
    return filled, differs, first >> 1 << 32 | yes[differs] ^ first & 1


def _alike(table: np.ndarray, low: int, high: int) -> bool:
    """Whether two inputs can change places."""
    parts = table.reshape(-1, 2, 1 << high - low - 1, 2, 1 << low)
    return np.array_equal(parts[:, 0, :, 1], parts[:, 1, :, 0])


def _count_ones(builder: Builder, table: np.ndarray, signals: list[int]) -> np.ndarray:
    """While only the sum of three signals matters, put a full adder's two in their place."""
    places = range(len(signals))
    for high in reversed(places):
        if len(three := [high, *(low for low in range(high) if _alike(table, low, high))][:3]) == 3:
            a, b, c = (signals.pop(place) for place in sorted(three, reverse=True))
            odd = builder.choice(a, b ^ 1, b) ^ 1
            carry = builder.both(builder.both(a, b) ^ 1, builder.both(odd, c) ^ 1) ^ 1
            signals[:0] = builder.choice(odd, c ^ 1, c) ^ 1, carry
            cube = table.reshape(-1, *[2] * len(places))
            cube = np.moveaxis(cube, ~np.array(three), [-1, -2, -3])
            return _count_ones(builder, cube.reshape(-1, 8)[:, [0, 1, 3, 7]].ravel(), signals)
    return table


def decision_diagram(
    values: np.ndarray, random: np.random.Generator, adders: bool = False
) -> Graph:
    """A circuit of multiplexers that share equal parts, built from the last decision upwards.

    The signal that needs fewest multiplexers makes the next layer; ties fall at random.
    """
    inputs = values.shape[1].bit_length() - 1
    builder, left = Builder(inputs), list(range(2, 2 * inputs + 2, 2))
    table = (_count_ones(builder, values, left) if adders else values).astype(np.int32).ravel()
    while left:
        places = random.permutation(len(left)).tolist()
        place = min(places, key=lambda place: len(np.unique(_split(table, place)[2])))
        table, differs, keys = _split(table, place)
        pairs, which = np.unique(keys, return_inverse=True)
        if len(builder.made) + 3 * len(pairs) > MAX_GATES:
            raise InputError(f"the function needs more than the limit of {MAX_GATES:,} gates")
        test = left.pop(place)
        made = [
            builder.choice(test, 2 * (pair >> 32), pair & 0xFFFFFFFF) for pair in pairs.tolist()
        ]
        table[differs] = np.array(made, np.int32)[which] ^ table[differs] & 1
    return builder.graph(np.maximum(table, 0))
