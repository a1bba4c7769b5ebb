"""Where sequences live. Every value is one float: a sequence is its number here, NaN an error.

Equal sequences get the same number, so that columns of any type compare and hash as floats do.
"""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from bpnumba.kernels.containers import first_with
from bpnumba.kernels.jit import kernel
from bpnumba.kernels.rng import mix
from bpnumba.synthesis.language.instructions import INSTRUCTIONS, Op
from bpnumba.synthesis.language.kinds import (
    BOOL,
    CHAR,
    FLOAT,
    INT,
    LARGEST,
    LONGEST,
    TEXT,
    Kind,
    is_sequence,
    item_of,
)

CELLS = 16 << 20
SEQUENCES = 2 << 20
CODE_POINTS = 0x110000
SEQUENCE_WORK = 40  # of storing a sequence, beside its items
ITEM_WORK = 3
CALL_WORK = 5000
PYTHON_WORK = 400  # of converting a value

# What Python says of a char, in the order of the machine's operations from DIGIT on.
TRAITS = [row.meaning for row in INSTRUCTIONS.values() if Op.DIGIT <= (row.op or 0) < Op.LENGTH]

# One record, so that kernels pass a single pointer. Its pages are touched only as it fills.
STORE = np.dtype(
    [
        ("used", np.int64),  # cells
        ("count", np.int64),  # sequences
        ("longest", np.int64),  # a longer sequence is an error
        ("work", np.int64),
        ("cells", np.float64, CELLS),
        ("starts", np.int64, SEQUENCES),
        ("lengths", np.int64, SEQUENCES),
        ("hashes", np.uint64, SEQUENCES),
        ("slots", np.int32, 2 * SEQUENCES),
        ("traits", np.float32, (CODE_POINTS, len(TRAITS))),
        ("known", np.uint8, CODE_POINTS),  # whether a char's traits are filled in
    ],
    align=True,
)
Store = Any


@kernel(inline=True)
def hashed(total: np.uint64, value: float) -> np.uint64:
    """The running hash `total`, extended by `value`."""
    word = (total ^ np.float64(value).view(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
    return word ^ (word >> np.uint64(32))


@kernel(inline=True)
def has_room(store: Store, length: int) -> bool:
    """Whether `store` can take a sequence of `length` items."""
    return bool(length <= store.longest and store.used + length <= CELLS)


@kernel
def intern(store: Store, start: int, length: int) -> float:
    """The number of the sequence in `length` cells of `store` from `start`, which it keeps."""
    store.work += SEQUENCE_WORK + ITEM_WORK * length
    new = store.count
    if new == SEQUENCES:
        return math.nan
    total = np.uint64(length + 1)
    for cell in range(start, start + length):
        if math.isnan(store.cells[cell]):
            return math.nan
        total = hashed(total, store.cells[cell])
    store.hashes[new] = mix(total)
    found = first_with(store.slots, store.hashes, new)
    if found == new:
        store.starts[new] = start
        store.lengths[new] = length
        store.count += 1
        store.used = max(store.used, start + length)
    return float(found)


@kernel
def release(store: Store, count: int, used: int) -> None:
    """Forget sequences, newest first, until `store` has `count` of them in `used` cells."""
    last = np.uint64(len(store.slots) - 1)
    while store.count > count:
        store.count -= 1
        slot = store.hashes[store.count] & last
        while store.slots[slot] != store.count:
            slot = (slot + np.uint64(1)) & last
        store.slots[slot] = -1
    store.used = used


@kernel
def _pack(store: Store, items: np.ndarray, lengths: np.ndarray, out: np.ndarray) -> None:
    taken = 0
    for row in range(len(lengths)):
        out[row] = math.nan
        if has_room(store, lengths[row]):
            for i in range(lengths[row]):
                store.cells[store.used + i] = items[taken + i]
            out[row] = intern(store, store.used, lengths[row])
        taken += lengths[row]


def _trait(function: Any, char: str) -> float:
    if function is int:
        return int(char) if char.isdecimal() else math.nan
    result = function(char)
    if isinstance(result, bool):
        return result
    # The machine leaves alone what changes length with case, or with its place in a word.
    if len(result) > 1 or char == "Σ" or char.title() != char.upper():
        return math.nan
    return ord(result)


def positions(lengths: np.ndarray) -> np.ndarray:
    """Each item's index, for sequences of these `lengths` laid end to end."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)


class Heap:
    """Converts between Python values and columns."""

    def __init__(self) -> None:
        self.store = np.zeros(1, STORE)[0]
        self.store["slots"].fill(-1)
        self.store["longest"] = LONGEST
        self._learn(map(chr, range(128)))

    def _learn(self, chars: Iterable[str]) -> None:
        known = self.store["known"]
        for char in set(chars):
            if not known[ord(char)]:
                known[ord(char)] = True
                self.store["traits"][ord(char)] = [_trait(trait, char) for trait in TRAITS]
                self._learn(char.upper() + char.lower())

    def charge(self, work: float = 0, calls: int = 0) -> None:
        """Count what was done outside the kernels: `work`, in nanoseconds, and NumPy `calls`."""
        self.store["work"] += int(work) + CALL_WORK * calls

    @contextmanager
    def temporary(self) -> Iterator[None]:
        """Forget, at the end of the block, the sequences that were made in it."""
        count = int(self.store["count"])
        used = int(self.store["used"])
        try:
            yield
        finally:
            release(self.store, count, used)

    @contextmanager
    def limited(self, longest: int) -> Iterator[None]:
        """Within the block, a sequence of more than `longest` items is an error."""
        self.store["longest"] = min(longest, LONGEST)
        try:
            yield
        finally:
            self.store["longest"] = LONGEST

    def lengths(self, column: np.ndarray) -> np.ndarray:
        """The length of each sequence in `column`, and 0 for an error."""
        failed = np.isnan(column)
        return np.where(failed, 0, self.store["lengths"][np.where(failed, 0, column).astype(int)])

    def items(self, column: np.ndarray) -> np.ndarray:
        """The items of the sequences in `column`, end to end."""
        numbers = column[~np.isnan(column)].astype(int)
        lengths = self.store["lengths"][numbers]
        starts = np.repeat(self.store["starts"][numbers], lengths)
        return self.store["cells"][starts + positions(lengths)]

    def pack(self, items: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """The column of sequences that take `lengths` of `items` in turn."""
        column = np.empty(len(lengths))
        _pack(self.store, items, lengths, column)
        return column

    def encode(self, kind: Kind, values: list[Any]) -> np.ndarray:
        """The column for Python `values` of `kind`, in which None is an error."""
        self.charge(PYTHON_WORK * len(values), calls=2)
        given = [value for value in values if value is not None]
        if kind == TEXT:
            column = self.pack(self._codes("".join(given)), np.array([*map(len, given)], int))
        elif is_sequence(kind):
            items = self.encode(item_of(kind), [item for value in given for item in value])
            column = self.pack(items, np.array([*map(len, given)], int))
        elif kind == CHAR:
            column = self._codes("".join(given))
        else:
            column = np.array([x if abs(x) < LARGEST else math.nan for x in given], float) + 0.0
        whole = np.full(len(values), math.nan)
        whole[np.array([value is not None for value in values], bool)] = column
        return whole

    def _codes(self, text: str) -> np.ndarray:
        self._learn(text)
        return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32).astype(float)

    def decode(self, kind: Kind, column: np.ndarray) -> list[Any]:
        """The Python values of a `column` of `kind`, with None for an error."""
        self.charge(PYTHON_WORK * len(column), calls=2)
        if not is_sequence(kind):
            convert: Any = {INT: int, FLOAT: float, BOOL: bool, CHAR: lambda x: chr(int(x))}[kind]
            return [None if math.isnan(x) else convert(x) for x in column.tolist()]
        items: Any = self.items(column)
        if kind == TEXT:
            items = items.astype(np.uint32).tobytes().decode("utf-32-le", "surrogatepass")
        else:
            items = self.decode(item_of(kind), items)
        lengths = self.lengths(column)
        spans = zip(column.tolist(), np.cumsum(lengths).tolist(), lengths.tolist())
        return [None if math.isnan(x) else items[end - length : end] for x, end, length in spans]

    def identity(self, kind: Kind, column: np.ndarray) -> bytes:
        """What tells a `column` of `kind` from others, even after its sequences are forgotten."""
        if not is_sequence(kind):
            return column.tobytes()
        inner = self.identity(item_of(kind), self.items(column))
        return self.lengths(column).tobytes() + inner
