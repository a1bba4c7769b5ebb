"""Sets of rows as the lines of a matrix `columns` [node, word], read through literals.

A block is as many words of a line as a vector holds.
"""

import numpy as np

from bpnumba.circuits.and_graphs import inversion, node_of
from bpnumba.kernels.jit import ONE, ONES, WORD_BITS, ZERO, kernel, lowest_bit, wide
from bpnumba.kernels.rng import Rng, below
from bpnumba.kernels.vectors import WIDTH, Vector, as_bits, load, spread, store

NO_ROW = -1
ALL_WORDS = np.uint64((1 << WIDTH) - 1)


@kernel(inline=True)
def block_of(columns: np.ndarray, literal: int, word: int) -> Vector:
    """A `literal`'s block in `columns`, from this `word` on."""
    mask = spread(ZERO - np.uint64(inversion(literal)))
    return load(columns[node_of(literal)], word) ^ mask


@kernel(inline=True)
def zero_words(block: Vector) -> np.uint64:
    """A bit for each word of a `block` that is 0."""
    return as_bits(block == ZERO)


@kernel(inline=True)
def is_empty(block: Vector) -> bool:
    """Whether a `block` is all 0."""
    return bool(zero_words(block) == ALL_WORDS)


@kernel(inline=True)
def conjoin(columns: np.ndarray, node: int, a: int, b: int) -> bool:
    """Make a `node`'s line of `columns` the AND of literals `a` and `b`; say if it changed."""
    changes = spread(ZERO)
    for word in range(0, columns.shape[1], WIDTH):
        both = block_of(columns, a, word) & block_of(columns, b, word)
        changes = changes | (both ^ load(columns[node], word))
        store(columns[node], word, both)
    return not is_empty(changes)


@kernel(inline=True)
def exchange(columns: np.ndarray, one: int, other: int, literal: int) -> None:
    """Swap the values of `one` node of `columns` and an `other` wherever a `literal` is 1."""
    for word in range(0, columns.shape[1], WIDTH):
        a = load(columns[one], word)
        b = load(columns[other], word)
        changes = (a ^ b) & block_of(columns, literal, word)
        store(columns[one], word, a ^ changes)
        store(columns[other], word, b ^ changes)


@kernel(inline=True)
def overlap(columns: np.ndarray, a: int, b: int) -> bool:
    """Whether the literals `a` and `b` are both 1 on some row of `columns`."""
    for word in range(0, columns.shape[1], WIDTH):
        if not is_empty(block_of(columns, a, word) & block_of(columns, b, word)):
            return True
    return False


@kernel(inline=True)
def holds(columns: np.ndarray, literal: int, row: int) -> bool:
    """Whether a `literal` is 1 on this `row` of `columns`."""
    word = columns[node_of(literal), np.uint64(row // WORD_BITS)]
    return bool((word >> np.uint64(row % WORD_BITS) ^ np.uint64(inversion(literal))) & ONE)


@kernel(inline=True)
def random_row(columns: np.ndarray, a: int, b: int, rng: Rng) -> int:
    """A row of `columns`, drawn by `rng`, on which the literals `a` and `b` are 1; or NO_ROW."""
    words = columns.shape[1]
    blocks = words // WIDTH
    word = WIDTH * below(rng, blocks)
    for _ in range(blocks):
        filled = zero_words(block_of(columns, a, word) & block_of(columns, b, word)) ^ ALL_WORDS
        if filled:
            word += _random_bit(filled, WIDTH, rng)
            rows = _word_of(columns, a, word) & _word_of(columns, b, word)
            return word * WORD_BITS + _random_bit(rows, WORD_BITS, rng)
        word = word + WIDTH if word + WIDTH < words else 0
    return NO_ROW


@kernel(inline=True)
def _word_of(columns: np.ndarray, literal: int, word: int) -> np.uint64:
    return np.uint64(columns[node_of(literal), word] ^ (ZERO - np.uint64(inversion(literal))))


@kernel(inline=True)
def _random_bit(bits: np.uint64, width: int, rng: Rng) -> int:
    later = bits & (ONES << np.uint64(below(rng, width)))
    return int(lowest_bit(later if later else bits))


@kernel
def simulate(columns: np.ndarray, gates: np.ndarray, first_gate: int) -> None:
    """Fill `columns` from `first_gate` on, for `gates` [gate, 2]."""
    for gate in range(len(gates)):
        conjoin(columns, first_gate + gate, wide(gates[gate, 0]), wide(gates[gate, 1]))
