"""Where a run keeps its programs and their traces.

A program is a flat postfix slice of `code`, and is known by the place of its last element, the
root; so is each of its subprograms. The elements are node numbers, and node n computes row n of
the trace matrix. A child shares all its parent's nodes but those above the change, so only those
few rows have to be filled.
"""

from typing import NamedTuple

import numpy as np

from .interpret import copy
from .jit import kernel
from .rng import mix


def counters(*names: str) -> np.dtype:
    """A record of integers: how kernels share numbers that change."""
    return np.dtype([(name, np.int64) for name in names], align=True)


NODE = np.dtype(
    [
        ("token", np.int32),
        ("size", np.int32),
        ("depth", np.int32),  # of the subprogram that ends here; a leaf has 1
        ("arguments", np.int32, 3),
        ("syntax", np.uint64),  # a hash of the subprogram
        ("behavior", np.uint64),  # a hash of its row
    ],
    align=True,
)
CURSORS = counters("code", "taken", "executed", "free", "largest")


class Forest(NamedTuple):
    code: np.ndarray
    nodes: np.ndarray  # the first are the variables
    levels: np.ndarray  # [node, depth]: how many nodes its subprogram has at that depth
    trace: np.ndarray  # [node, element of a row]
    # Unused nodes. They are taken in order, so free[executed:taken] are those that await a row.
    free: np.ndarray
    # The end of the code, the three cursors of `free`, and the size of the largest program.
    at: np.ndarray
    variables: int
    spare: np.ndarray  # as long as the code
    marks: np.ndarray  # [node]


def new_forest(variables: int, row: np.ndarray, max_depth: int, capacity: int) -> Forest:
    """A forest with only the variables, and room for `capacity` more nodes with rows like `row`."""
    capacity += variables
    code, spare = np.empty((2, 8 * capacity), np.int32)
    forest = Forest(
        code=code,
        nodes=np.zeros(capacity, NODE),
        levels=np.zeros((capacity, max_depth), np.int32),
        trace=np.empty((capacity, len(row)), row.dtype),
        free=np.arange(capacity, dtype=np.int32),
        at=np.array([(0, variables, 0, capacity, 1)], CURSORS),
        variables=variables,
        spare=spare,
        marks=np.zeros(capacity, np.bool_),
    )
    leaves = forest.nodes[:variables]
    leaves["token"] = leaves["syntax"] = 4 * np.arange(variables)
    leaves["size"] = leaves["depth"] = forest.levels[:variables, 0] = 1
    return forest


def enlarged(forest: Forest) -> Forest:
    """A forest that `collect` left crowded, with more room for whichever it lacks."""

    def doubled(array: np.ndarray) -> np.ndarray:
        return np.concatenate([array, np.zeros_like(array)])

    at, capacity = forest.at[0], len(forest.nodes)
    if code_is_crowded(forest):
        return forest._replace(code=doubled(forest.code), spare=doubled(forest.spare))
    free = doubled(forest.free)
    free[at["free"] : at["free"] + capacity] = np.arange(capacity, 2 * capacity)
    at["free"] += capacity
    grown = {name: doubled(getattr(forest, name)) for name in ("nodes", "levels", "trace", "marks")}
    return forest._replace(free=free, **grown)  # type: ignore[arg-type]


def tokens(forest: Forest, program: int) -> np.ndarray:
    size = forest.nodes["size"][forest.code[program]]
    return forest.nodes["token"][forest.code[program + 1 - size : program + 1]]


@kernel(inline=True)
def root(forest: Forest, program: int) -> np.record:
    return forest.nodes[np.uint32(forest.code[program])]  # type: ignore[no-any-return]


@kernel(inline=True)
def add_node(forest: Forest, token: int, a: int, b: int, c: int) -> int:
    """A new node. Arguments past the token's arity are ignored, but must be nodes."""
    at = forest.at[0]
    number = forest.free[at.taken]
    at.taken += 1
    node = forest.nodes[number]
    node.arguments[0], node.arguments[1], node.arguments[2] = a, b, c
    size, depth, syntax = 0, 0, np.uint64(token)
    for i in range(token & 3):
        argument = forest.nodes[np.uint32(node.arguments[i])]
        size, depth = size + argument.size, max(depth, argument.depth)
        syntax = mix(syntax) + argument.syntax
    node.token, node.size, node.depth, node.syntax = token, size + 1, depth + 1, mix(syntax)
    return int(number)


@kernel(inline=True)
def commit(forest: Forest, first: int, end: int) -> int:
    """Keep the code up to `end` and the nodes taken from `first` on. Returns the new program."""
    at, levels = forest.at[0], forest.levels
    for number in forest.free[first : at.taken]:
        node = forest.nodes[number]
        a, b, c = levels[node.arguments[0]], levels[node.arguments[1]], levels[node.arguments[2]]
        has_b, has_c, deeper = node.token & 3 > 1, node.token & 3 > 2, levels[number, 1:]
        for depth in range(len(deeper)):
            deeper[depth] = a[depth] + b[depth] * has_b + c[depth] * has_c
        levels[number, 0] = 1
    at.largest, at.code = max(at.largest, end - at.code), end
    return end - 1


@kernel(inline=True)
def has_room(forest: Forest, nodes: int) -> bool:
    """For a child of any two programs, or of one and `nodes` new nodes."""
    at = forest.at[0]
    return bool(
        at.taken + nodes <= at.free and at.code + 2 * at.largest + nodes <= len(forest.code)
    )


@kernel
def code_is_crowded(forest: Forest) -> bool:
    return bool(8 * (forest.at[0].code + forest.at[0].largest) > len(forest.code))


@kernel
def collect(forest: Forest, individuals: np.ndarray, entries: np.ndarray) -> bool:
    """Free all that these two arrays' `program` fields do not use. False if that leaves little."""
    at, marks = forest.at[0], forest.marks
    marks.fill(False)
    marks[: forest.variables].fill(True)
    at.code = 0
    for individual in individuals:
        individual.program = _keep(forest, individual.program)
    for entry in entries:
        entry.program = _keep(forest, entry.program)
    copy(forest.code[: at.code], forest.spare)
    free = 0
    for node in range(len(marks)):
        forest.free[free] = node
        free += not marks[node]
    at.taken, at.executed, at.free = 0, 0, free
    return bool(3 * free > 2 * len(marks) and not code_is_crowded(forest))


@kernel(inline=True)
def span(forest: Forest, program: int) -> slice:
    """Where in `code` a program lies."""
    return slice(program + 1 - root(forest, program).size, program + 1)


@kernel
def _keep(forest: Forest, program: int) -> int:
    if program < 0:
        return program
    at, code = forest.at[0], forest.code[span(forest, program)]
    copy(forest.spare[at.code : at.code + len(code)], code)
    for node in code:
        forest.marks[np.uint32(node)] = True
    at.code += len(code)
    return int(at.code - 1)
