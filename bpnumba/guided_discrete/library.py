"""A library of discrete subprograms, each stored once with its column: its outputs on the tests.

An entry is an instruction over earlier entries, so a whole tree is one number, and changing a tree
computes only the path to its root.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bpnumba.instructions import MAX_ARITY, Instruction, InstructionSet, arity_of, token_of
from bpnumba.kernels.interpret import Algebra, algebra, look_up, pack
from bpnumba.kernels.jit import ONES, ZERO, counters, kernel, wide
from bpnumba.kernels.records import record
from bpnumba.programs import Program


class Library(NamedTuple):
    """The first entries are the variables."""

    algebra: Algebra
    columns: np.ndarray  # [word of an interpreter's row, entry]: a scan reads one word of many
    tokens: np.ndarray  # [entry]
    arguments: np.ndarray  # [entry, position]; 0 where there is none
    sizes: np.ndarray  # [entry]: its nodes as a tree
    fill: Any  # a record: how many `entries` are in use


def new_library(instructions: InstructionSet, inputs: np.ndarray, room: int) -> Library:
    """The variables of `inputs` [variable, test], and `room` for more entries of `instructions`."""
    machine = algebra(instructions)
    variables = len(inputs)
    rows = pack(inputs, machine.values)
    capacity = (variables + room + 16) // 16 * 16 + 8  # a power of two would thrash the cache
    library = Library(
        algebra=machine,
        columns=np.zeros((rows.shape[1], capacity), np.uint64),
        tokens=np.zeros(capacity, np.int32),
        arguments=np.zeros((capacity, MAX_ARITY), np.int32),
        sizes=np.ones(capacity, np.int32),
        fill=record(counters("entries")),
    )
    library.columns[:, :variables] = rows.T
    library.tokens[:variables] = token_of(np.arange(variables))
    library.fill.entries = variables
    return library


@kernel(inline=True)
def plane(library: Library, value: int, w: int) -> tuple[np.ndarray, np.uint64]:
    """Word `w` of all a `library`'s entries, and what to XOR it with to mark where `value` is."""
    if library.algebra.values == 2:
        return library.columns[w], ZERO if value else ONES
    words = len(library.columns) // library.algebra.values
    return library.columns[value * words + w], ZERO


@kernel(inline=True)
def add_work(library: Library, arity: int) -> int:
    """What `add` costs in a `library` at this `arity`. A unit of work is about a nanosecond."""
    values = library.algebra.values
    passes = 1 if values == 2 and arity == 2 else values ** (arity - 1)
    return 25 + 2 * len(library.columns) * passes


@kernel
def add(library: Library, token: int, a: int, b: int, c: int) -> int:
    """Add to a `library` the `token` over entries `a`, `b` and `c`; return the new entry."""
    new = library.fill.entries
    columns = library.columns
    look_up(library.algebra, token, columns[:, new], columns[:, a], columns[:, b], columns[:, c])
    library.tokens[new] = token
    library.arguments[new, 0] = a
    library.arguments[new, 1] = b
    library.arguments[new, 2] = c
    size = 1
    for position in range(arity_of(token)):
        size += library.sizes[library.arguments[new, position]]
    library.sizes[new] = size
    library.fill.entries += 1
    return int(new)


def add_program(library: Library, program: Program, variables: Sequence[int]) -> int:
    """Add to a `library` a `program` with the entries `variables` as its variables."""

    def node(instruction: Instruction, arguments: list[int]) -> int:
        unused = [0] * (MAX_ARITY - len(arguments))
        return int(add(library, instruction.token, *arguments, *unused))

    return program.fold(variables.__getitem__, int, node)


@kernel
def list_nodes(library: Library, root: int, out: np.ndarray) -> int:
    """Write to `out` the entry at each node of a `library`'s tree `root`, in postfix order.

    Returns how many there are.
    """
    size = library.sizes[root]
    out[size - 1] = root
    for place in range(size - 1, -1, -1):
        entry = out[place]
        end = place - 1
        for position in range(arity_of(library.tokens[entry]) - 1, -1, -1):
            out[end] = library.arguments[entry, position]
            end -= library.sizes[out[end]]
    return int(size)


def program_of(library: Library, root: int, instructions: InstructionSet) -> Program:
    """A `library`'s tree `root`, as a program of its `instructions`."""
    entries = np.empty(library.sizes[root], np.uint32)
    list_nodes(library, root, entries)
    return Program(library.tokens[entries], np.zeros(len(entries)), instructions)


@kernel
def recompute(library: Library, start: int, places: np.ndarray) -> None:
    """Keep a `library`'s entries from `start` on where `places` is not 0, and compute them again.

    Each such place becomes the entry's new number.
    """
    stop = library.fill.entries
    library.fill.entries = start
    for entry in range(start, stop):
        if places[entry]:
            arguments = library.arguments[entry]
            for position in range(MAX_ARITY):
                if arguments[position] >= start:
                    arguments[position] = places[arguments[position]]
            a, b, c = arguments
            places[entry] = add(library, wide(library.tokens[entry]), wide(a), wide(b), wide(c))
