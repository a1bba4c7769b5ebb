"""Where a run keeps its programs and their traces.

A program is a flat postfix slice of `code`, and is known by the place of its last element, the
root; so is each of its subprograms. The elements are node numbers, and node n computes row n of
the trace matrix. A child shares all its parent's nodes but those above the change, so only those
few rows have to be filled.
"""

from typing import Any, NamedTuple

import numpy as np

from bpnumba.instructions import MAX_ARITY, token_of
from bpnumba.kernels.jit import aligned, copy, counters, kernel
from bpnumba.kernels.records import record
from bpnumba.kernels.rng import mix

NODE = np.dtype(
    [
        ("token", np.int32),
        ("size", np.int32),
        ("depth", np.int32),  # of the subprogram that ends here; a leaf has 1
        ("arguments", np.uint32, MAX_ARITY),
        ("syntax", np.uint64),  # a hash of the subprogram
        ("behavior", np.uint64),  # a hash of its row
    ],
    align=True,
)
CURSORS = counters(
    "code",  # the end of the code
    "executed",  # free[executed:taken] are the nodes that await their rows
    "taken",
    "free",  # the end of the unused nodes
    "largest",  # the size of the largest program yet
    "code_needed",  # as the last collection found
)
NOTHING = 0  # the node for an argument that an instruction lacks
FIRST_LEAF = 1  # leaf i is this node plus i
NO_PROGRAM = -1
CODE_PER_NODE = 64  # programs share nodes, but not code
COPIES = 32  # of a program, at most, in a joined part and the child that gets it
SLACK = 4  # after a collection, the code must have room for this many times what is alive
SYNTAX_WEIGHTS = tuple(np.uint64(odd**27 % 2**64) for odd in (3, 5, 7))


class NodeStore(NamedTuple):
    """All programs of a run."""

    code: np.ndarray
    nodes: np.ndarray
    levels: np.ndarray  # [node, depth]: how many nodes its subprogram has at that depth
    trace: np.ndarray  # [node, element of a row]
    free: np.ndarray  # unused nodes, which are taken in order
    cursors: Any
    leaves: int  # the variables, and then the constants
    # Workspace.
    spare: np.ndarray  # as long as the code
    marks: np.ndarray  # [node]


def new_store(leaves: int, row: np.ndarray, max_depth: int, capacity: int) -> NodeStore:
    """A store of some `leaves`, with room for `capacity` more nodes.

    Their rows are like `row`, and programs are at most `max_depth` deep.
    """
    taken = FIRST_LEAF + leaves
    capacity += taken
    store = NodeStore(
        code=np.empty(CODE_PER_NODE * capacity, np.uint32),
        nodes=np.zeros(capacity, NODE),
        levels=np.zeros((capacity, max_depth), np.int32),
        trace=aligned((capacity, len(row)), row.dtype),
        free=np.arange(capacity, dtype=np.uint32),
        cursors=record(CURSORS),
        leaves=leaves,
        spare=np.empty(CODE_PER_NODE * capacity, np.uint32),
        marks=np.zeros(capacity, np.bool_),
    )
    store.cursors.executed = FIRST_LEAF
    store.cursors.taken = taken
    store.cursors.free = capacity
    store.cursors.largest = 1
    nodes = store.nodes[FIRST_LEAF:taken]
    nodes["token"] = token_of(np.arange(leaves))
    nodes["syntax"] = np.arange(FIRST_LEAF, taken)
    nodes["size"] = 1
    nodes["depth"] = 1
    store.levels[FIRST_LEAF:taken, 0] = 1
    return store


def enlarged(store: NodeStore) -> NodeStore:
    """A `store` that `collect` found crowded, with more room for whichever it lacks."""
    cursors = store.cursors
    if cursors.code_needed > len(store.code):
        code = _longer(store.code[: cursors.code], 2 * cursors.code_needed)
        return store._replace(code=code, spare=np.empty_like(code))
    count = len(store.nodes)
    by_node = ("nodes", "levels", "trace", "free", "marks")
    store = store._replace(**{name: _longer(getattr(store, name), 2 * count) for name in by_node})
    store.free[cursors.free : cursors.free + count] = np.arange(count, 2 * count)
    cursors.free += count
    return store


def _longer(array: np.ndarray, length: int) -> Any:
    result = aligned((length, *array.shape[1:]), array.dtype)
    result[: len(array)] = array
    return result


def tokens(store: NodeStore, program: int) -> np.ndarray:
    """The postfix tokens of a `program` in a `store`."""
    size = store.nodes["size"][store.code[program]]
    return store.nodes["token"][store.code[program + 1 - size : program + 1]]


@kernel(inline=True)
def root(store: NodeStore, program: int) -> np.record:
    """The last node of a `program` in a `store`."""
    return store.nodes[store.code[np.uint64(program)]]


@kernel(inline=True)
def start_of(store: NodeStore, program: int) -> int:
    """Where in the code of a `store` a `program` begins."""
    return program + 1 - int(root(store, program).size)


@kernel(inline=True)
def span(store: NodeStore, program: int) -> slice:
    """Where in the code of a `store` a `program` lies."""
    return slice(start_of(store, program), program + 1)


@kernel(inline=True)
def add_node(store: NodeStore, token: int, arguments: tuple[int, int, int]) -> int:
    """Take a node of the `store` for a `token` over the nodes `arguments`. Returns its number."""
    number = store.free[store.cursors.taken]
    store.cursors.taken += 1
    node = store.nodes[number]
    size = 0
    depth = 0
    syntax = np.uint64(token)
    for i in range(MAX_ARITY):
        node.arguments[i] = arguments[i]
        argument = store.nodes[node.arguments[i]]
        size += argument.size
        depth = max(depth, argument.depth)
        syntax += SYNTAX_WEIGHTS[i] * argument.syntax
    node.token = token
    node.size = size + 1
    node.depth = depth + 1
    node.syntax = mix(syntax)
    return number


@kernel(inline=True)
def commit(store: NodeStore, first: int, end: int) -> int:
    """Keep the nodes taken from `first` on, and the code of the `store` up to `end`.

    Returns the new program.
    """
    cursors = store.cursors
    levels = store.levels
    for number in store.free[first : cursors.taken]:
        a, b, c = store.nodes[number].arguments
        for depth in range(levels.shape[1] - 1):
            levels[number, depth + 1] = levels[a, depth] + levels[b, depth] + levels[c, depth]
        levels[number, 0] = 1
    cursors.largest = max(cursors.largest, end - cursors.code)
    cursors.code = end
    return end - 1


@kernel(inline=True)
def has_room(store: NodeStore, nodes: int) -> bool:
    """Whether the `store` can take a child of any programs, with up to `nodes` new nodes."""
    cursors = store.cursors
    code = COPIES * max(cursors.largest, nodes)
    return bool(cursors.taken + nodes <= cursors.free and cursors.code + code <= len(store.code))


@kernel
def collect(store: NodeStore, individuals: np.ndarray, entries: np.ndarray) -> bool:
    """Free all of a `store` that neither the `individuals` nor the archive's `entries` use.

    False if that leaves little room.
    """
    cursors = store.cursors
    marks = store.marks
    alive = COPIES * cursors.largest // 2
    for individual in individuals:
        if individual.program != NO_PROGRAM:
            alive += root(store, individual.program).size
    for entry in entries:
        alive += root(store, entry.program).size
    cursors.code_needed = SLACK * alive
    if cursors.code_needed > len(store.code):
        return False

    for node in range(len(marks)):
        marks[node] = node < FIRST_LEAF + store.leaves
    cursors.code = 0
    for individual in individuals:
        if individual.program != NO_PROGRAM:
            individual.program = _keep(store, individual.program)
    for entry in entries:
        entry.program = _keep(store, entry.program)
    copy(store.code, store.spare[: cursors.code])
    free = 0
    for node in range(len(marks)):
        store.free[free] = node
        free += not marks[node]
    cursors.executed = 0
    cursors.taken = 0
    cursors.free = free
    return 2 * free > len(marks)


@kernel
def _keep(store: NodeStore, program: int) -> int:
    nodes = store.code[span(store, program)]
    copy(store.spare[store.cursors.code :], nodes)
    for node in nodes:
        store.marks[node] = True
    store.cursors.code += len(nodes)
    return int(store.cursors.code) - 1
