"""A first circuit for any truth table: a decision diagram of shared multiplexers.

A table here is flat, [output * row], and holds literals or ANY. Each signal that is still to be
decided on is one bit of the row's number; its place says which.
"""

from typing import NamedTuple

import numpy as np

from bpnumba.circuits.and_graphs import (
    FALSE,
    Builder,
    Graph,
    input_literals,
    inversion,
    substituted,
)
from bpnumba.errors import InputError
from bpnumba.problems import FREE

MAX_GATES = 400_000
ANY = -1  # in place of a literal
MULTIPLEXER_GATES = 3
KEY_BASE = 1 << 32  # a pair of literals is one number, with these as its digits
ROW_OF_EACH_SUM = [0b000, 0b001, 0b011, 0b111]  # of three bits


class _Split(NamedTuple):
    """A table's literals, in pairs that differ in one signal."""

    first: np.ndarray  # of each pair; a don't-care is filled from its partner
    differs: np.ndarray  # whether the second is another
    keys: np.ndarray  # of the pairs that differ; a pair and its inverse have the same


def decision_diagram(
    values: np.ndarray, random: np.random.Generator, adders: bool = False
) -> Graph:
    """A circuit for `values` [output, row], built from the last decision upwards.

    The signal that needs fewest multiplexers makes the next layer; ties fall by `random`. With
    `adders`, signals of which only the sum matters are added first.
    """
    inputs = values.shape[1].bit_length() - 1
    builder = Builder(inputs)
    signals = input_literals(inputs)
    table = np.where(values == FREE, np.int8(ANY), values.astype(np.int8))
    if adders:
        table = _count_ones(builder, table, signals)
    table = table.astype(np.int32).ravel()
    while signals:
        place = _cheapest_place(table, random.permutation(len(signals)).tolist())
        table = _decide(builder, _split(table, place), signals.pop(place))
    return builder.graph(np.where(table == ANY, FALSE, table))


def _split(table: np.ndarray, place: int) -> _Split:
    no, yes = table.reshape(-1, 2, 1 << place).transpose(1, 0, 2).reshape(2, -1)
    first = no.copy()
    np.copyto(first, yes, where=no == ANY)
    differs = (yes != first) & (yes != ANY)
    low = no[differs].astype(np.int64)
    inverted = inversion(low)
    return _Split(first, differs, (low ^ inverted) * KEY_BASE + (yes[differs] ^ inverted))


def _cheapest_place(table: np.ndarray, places: list[int]) -> int:
    return min(places, key=lambda place: len(np.unique(_split(table, place).keys)))


def _decide(builder: Builder, split: _Split, signal: int) -> np.ndarray:
    """The table that is left once multiplexers on a signal have joined its pairs."""
    keys, which = np.unique(split.keys, return_inverse=True)
    if len(builder.made) + MULTIPLEXER_GATES * len(keys) > MAX_GATES:
        raise InputError(f"the function needs more than the limit of {MAX_GATES:,} gates")
    made = [builder.choice(signal, *divmod(key, KEY_BASE)) for key in keys.tolist()]
    table = split.first
    table[split.differs] = substituted(table[split.differs], np.array(made, np.int32)[which])
    return table


def _interchangeable(table: np.ndarray, low: int, high: int) -> bool:
    """Whether the signals at two places can be swapped."""
    parts = table.reshape(-1, 2, 1 << (high - low - 1), 2, 1 << low)
    return np.array_equal(parts[:, 0, :, 1], parts[:, 1, :, 0])


def _count_ones(builder: Builder, table: np.ndarray, signals: list[int]) -> np.ndarray:
    """While only the sum of three signals matters, put a full adder's two in their place."""
    places = len(signals)
    for high in reversed(range(places)):
        partners = [low for low in range(high) if _interchangeable(table, low, high)]
        if len(partners) < 2:
            continue
        three = [high, *partners[:2]]
        a, b, c = (signals.pop(place) for place in sorted(three, reverse=True))
        odd = builder.differ(a, b)
        carry = builder.either(builder.both(a, b), builder.both(odd, c))
        signals[:0] = [builder.differ(odd, c), carry]
        cube = table.reshape(-1, *[2] * places)  # the last axis is place 0
        cube = np.moveaxis(cube, [-1 - place for place in three], [-1, -2, -3])
        return _count_ones(builder, cube.reshape(-1, 8)[:, ROW_OF_EACH_SUM].ravel(), signals)
    return table
