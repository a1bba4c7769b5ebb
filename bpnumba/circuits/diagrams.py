"""A first circuit for any truth table: a Kronecker decision diagram, whose nodes are shared.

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
    negated,
    substituted,
)
from bpnumba.problems import FREE

ANY = -1  # in place of a literal
MULTIPLEXER_GATES = 3
KEY_BASE = 1 << 32  # a pair of literals is one number, with these as its digits
ROW_OF_EACH_SUM = [0b000, 0b001, 0b011, 0b111]  # of three bits
REDRAW_CHANCE = 0.1  # that a mutation gives up the order for a new greedy one
REORDER_CHANCE = 0.7  # of the other mutations; the rest change an expansion

# How a function is made of its cofactors f0 and f1 by a signal x:
SHANNON = 0  # f1 if x else f0
POSITIVE_DAVIO = 1  # f0 ^ (x & (f0 ^ f1))
NEGATIVE_DAVIO = 2  # f1 ^ (~x & (f0 ^ f1))
EXPANSIONS = (SHANNON, POSITIVE_DAVIO, NEGATIVE_DAVIO)


class Recipe(NamedTuple):
    """The choices that shape a diagram."""

    adders: bool  # whether signals of which only the sum matters are added first
    expansions: tuple[int, ...]  # for the signal at each place
    order: tuple[int, ...] = ()  # of the places, from the last decision up; by default greedy


class Diagram(NamedTuple):
    """A circuit, and the recipe that repeats it."""

    graph: Graph
    recipe: Recipe


class _Signal(NamedTuple):
    literal: int
    is_davio: bool
    first_place: int


class _Split(NamedTuple):
    """A table's literals, in pairs that differ in one signal."""

    first: np.ndarray  # of each pair; a don't-care is filled from its partner
    differs: np.ndarray  # whether the pair depends on the signal
    keys: np.ndarray  # of the pairs that do; a function and its inverse have the same


def decision_diagram(
    values: np.ndarray, recipe: Recipe, limit: int, random: np.random.Generator
) -> Diagram | None:
    """A circuit for `values` [output, row] by a `recipe`, unless it outgrows a `limit` of gates.

    In the greedy order the signal that needs fewest nodes comes next, and ties fall by `random`.
    """
    inputs = values.shape[1].bit_length() - 1
    builder = Builder(inputs)
    literals = input_literals(inputs)
    table = np.where(values == FREE, np.int8(ANY), values.astype(np.int8))
    if recipe.adders:
        table = _count_ones(builder, table, literals)
    table = table.ravel()
    signals = [
        _expand(table, place, literal, recipe.expansions[place])
        for place, literal in enumerate(literals)
    ]
    table = table.astype(np.int32)
    order: list[int] = []
    while signals:
        if recipe.order:
            place = [signal.first_place for signal in signals].index(recipe.order[len(order)])
        else:
            place = _cheapest_place(table, signals, random)
        signal = signals.pop(place)
        order.append(signal.first_place)
        split = _split(table, place, signal)
        keys, which = np.unique(split.keys, return_inverse=True)
        if len(builder.made) + MULTIPLEXER_GATES * len(keys) > limit:
            return None
        nodes = [_node(builder, signal, *divmod(key, KEY_BASE)) for key in keys.tolist()]
        table = split.first
        table[split.differs] = substituted(table[split.differs], np.array(nodes, np.int32)[which])
    graph = builder.graph(np.where(table == ANY, FALSE, table))
    return Diagram(graph, recipe._replace(order=tuple(order)))


def mutated(recipe: Recipe, random: np.random.Generator) -> Recipe:
    """A diagram's `recipe`, in which a `random` signal has moved or has a new expansion."""
    if random.random() < REDRAW_CHANCE:
        return recipe._replace(order=())
    order = list(recipe.order)
    expansions = list(recipe.expansions)
    chosen, goal = random.integers(len(order), size=2)
    if random.random() < REORDER_CHANCE:
        order.insert(goal, order.pop(chosen))
    else:
        expansions[chosen] = int(random.choice(EXPANSIONS))
    return Recipe(recipe.adders, tuple(expansions), tuple(order))


def _expand(table: np.ndarray, place: int, literal: int, expansion: int) -> _Signal:
    """For a Davio expansion, turn a table's pairs into a cofactor and the XOR of the two."""
    if expansion == SHANNON:
        return _Signal(literal, is_davio=False, first_place=place)
    pairs = table.reshape(-1, 2, 1 << place).swapaxes(0, 1)
    kept, other = pairs if expansion == POSITIVE_DAVIO else pairs[::-1]
    kept = np.where(kept == ANY, other, kept)
    pairs[1] = np.where(other == ANY, other, kept ^ other)
    pairs[0] = kept
    literal = literal if expansion == POSITIVE_DAVIO else negated(literal)
    return _Signal(literal, is_davio=True, first_place=place)


def _split(table: np.ndarray, place: int, signal: _Signal) -> _Split:
    no, yes = table.reshape(-1, 2, 1 << place).transpose(1, 0, 2).reshape(2, -1)
    first = no.copy()
    np.copyto(first, yes, where=no == ANY)
    differs = (yes != (FALSE if signal.is_davio else first)) & (yes != ANY)
    low = no[differs].astype(np.int64)
    inverted = inversion(low)
    high = yes[differs] if signal.is_davio else yes[differs] ^ inverted
    return _Split(first, differs, (low ^ inverted) * KEY_BASE + high)


def _cheapest_place(table: np.ndarray, signals: list[_Signal], random: np.random.Generator) -> int:
    places: list[int] = random.permutation(len(signals)).tolist()
    return min(places, key=lambda place: len(np.unique(_split(table, place, signals[place]).keys)))


def _node(builder: Builder, signal: _Signal, low: int, high: int) -> int:
    if signal.is_davio:
        return builder.differ(low, builder.both(signal.literal, high))
    return builder.choice(signal.literal, low, high)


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
