"""Where a run keeps its programs and their traces.

A program is a flat postfix slice of `code`, and is known by the place of its last element, the
root; so is each of its subprograms. The elements are node numbers, and node n computes row n of
the trace matrix. A child shares all its parent's nodes but those above the change, so only those
few rows have to be filled.
"""

from typing import NamedTuple

import numpy as np

from bpnumba.kernels.jit import aligned, copy, counters, kernel
from bpnumba.kernels.rng import mix

NODE = np.dtype(
    [
        ("token", np.int32),
        ("size", np.int32),
        ("depth", np.int32),  # of the subprogram that ends here; a leaf has 1
        ("arguments", np.uint32, 3),
        ("syntax", np.uint64),  # a hash of the subprogram
        ("behavior", np.uint64),  # a hash of its row
    ],
    align=True,
)
NOTHING = 0  # the node for an argument that an instruction lacks; variable i is node i + 1
CURSORS = counters("code", "taken", "executed", "free", "largest", "code_needed")
SYNTAX_WEIGHTS = tuple(np.uint64(odd**27 % 2**64) for odd in (3, 5, 7))


class Forest(NamedTuple):
    code: np.ndarray
    nodes: np.ndarray
    levels: np.ndarray  # [node, depth]: how many nodes its subprogram has at that depth
    trace: np.ndarray  # [node, element of a row]
    # Unused nodes. They are taken in order, so free[executed:taken] are those that await a row.
    free: np.ndarray
    at: np.ndarray  # CURSORS: the end of the code, places in `free`, and the largest program yet
    variables: int
    spare: np.ndarray  # as long as the code
    marks: np.ndarray  # [node]


def new_forest(variables: int, row: np.ndarray, max_depth: int, capacity: int) -> Forest:
    """A forest with only the variables, and room for `capacity` more nodes with rows like `row`."""
    capacity += 1 + variables
    forest = Forest(
        code=np.empty(64 * capacity, np.uint32),
        nodes=np.zeros(capacity, NODE),
        levels=np.zeros((capacity, max_depth), np.int32),
        trace=aligned((capacity, len(row)), row.dtype),
        free=np.arange(capacity, dtype=np.uint32),
        at=np.array([(0, 1 + variables, 1, capacity, 1, 0)], CURSORS),
        variables=variables,
        spare=np.empty(64 * capacity, np.uint32),
        marks=np.zeros(capacity, np.bool_),
    )
    leaves = forest.nodes[1 : 1 + variables]
    leaves["token"], leaves["syntax"] = 4 * np.arange(variables), 1 + np.arange(variables)
    leaves["size"] = leaves["depth"] = forest.levels[1 : 1 + variables, 0] = 1
    return forest


def enlarged(forest: Forest) -> Forest:
    """A forest that `collect` found crowded, with more room for whichever it lacks."""

    def longer(array: np.ndarray, length: int) -> np.ndarray:
        result = aligned((length, *array.shape[1:]), array.dtype)
        result[: len(array)] = array
        return result

    at, n = forest.at[0], len(forest.nodes)
    if at["code_needed"] > len(forest.code):
        code = longer(forest.code[: at["code"]], 2 * at["code_needed"])
        return forest._replace(code=code, spare=np.empty_like(code))
    nodes, levels, trace, free, marks = (
        longer(array, 2 * n)
        for array in (forest.nodes, forest.levels, forest.trace, forest.free, forest.marks)
    )
    free[at["free"] : at["free"] + n] = np.arange(n, 2 * n)
    at["free"] += n
    return forest._replace(nodes=nodes, levels=levels, trace=trace, free=free, marks=marks)


def tokens(forest: Forest, program: int) -> np.ndarray:
    size = forest.nodes["size"][forest.code[program]]
    return forest.nodes["token"][forest.code[program + 1 - size : program + 1]]


@kernel(inline=True)
def root(forest: Forest, program: int) -> np.record:
    return forest.nodes[forest.code[np.uint64(program)]]


@kernel(inline=True)
def span(forest: Forest, program: int) -> slice:
    """Where in `code` a program lies."""
    return slice(program + 1 - root(forest, program).size, program + 1)


@kernel(inline=True)
def add_node(forest: Forest, token: int, arguments: tuple[int, int, int]) -> int:
    at = forest.at[0]
    number = forest.free[at.taken]
    at.taken += 1
    node, size, depth, syntax = forest.nodes[number], 0, 0, np.uint64(token)
    for i in range(3):
        node.arguments[i] = arguments[i]
        argument = forest.nodes[node.arguments[i]]
        size, depth = size + argument.size, max(depth, argument.depth)
        syntax += SYNTAX_WEIGHTS[i] * argument.syntax
    node.token, node.size, node.depth, node.syntax = token, size + 1, depth + 1, mix(syntax)
    return number


@kernel(inline=True)
def commit(forest: Forest, first: int, end: int) -> int:
    """Keep the code up to `end` and the nodes taken from `first` on. Returns the new program."""
    at, levels = forest.at[0], forest.levels
    for number in forest.free[first : at.taken]:
        a, b, c = forest.nodes[number].arguments
        for depth in range(levels.shape[1] - 1):
            levels[number, depth + 1] = levels[a, depth] + levels[b, depth] + levels[c, depth]
        levels[number, 0] = 1
    at.largest, at.code = max(at.largest, end - at.code), end
    return end - 1


@kernel(inline=True)
def has_room(forest: Forest, nodes: int) -> bool:
    """For a child of any two programs, or of one and `nodes` new nodes."""
    at = forest.at[0]
    return at.taken + nodes <= at.free and at.code + 2 * at.largest + nodes <= len(forest.code)


@kernel
def collect(forest: Forest, individuals: np.ndarray, entries: np.ndarray) -> bool:
    """Free all that these two arrays' `program` fields do not use. False if that leaves little."""
    at, marks = forest.at[0], forest.marks
    live = at.largest
    for individual in individuals:
        live += root(forest, individual.program).size if individual.program >= 0 else 0
    for entry in entries:
        live += root(forest, entry.program).size
    at.code_needed = 4 * live
    if at.code_needed > len(forest.code):
        return False

    marks.fill(False)
    marks[: 1 + forest.variables].fill(True)
    at.code = 0
    for individual in individuals:
        individual.program = _keep(forest, individual.program)
    for entry in entries:
        entry.program = _keep(forest, entry.program)
    copy(forest.code, forest.spare[: at.code])
    free = 0
    for node in range(len(marks)):
        forest.free[free] = node
        free += not marks[node]
    at.taken, at.executed, at.free = 0, 0, free
    return 2 * free > len(marks)


@kernel
def _keep(forest: Forest, program: int) -> int:
    if program < 0:
        return program
    at, code = forest.at[0], forest.code[span(forest, program)]
    copy(forest.spare[at.code :], code)
    for node in code:
        forest.marks[node] = True
    at.code += len(code)
    return at.code - 1
