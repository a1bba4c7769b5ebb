"""Random programs, the uniform-depth node selector, and the one operator that plants a subprogram.

Mutation, crossover and archive-supplied mutation differ only in where that subprogram comes from
(section 4.2).
"""

from typing import NamedTuple

import numpy as np

from bpnumba.bpgp.forest import NOTHING, Forest, add_node, commit, root, span
from bpnumba.kernels.jit import copy, counters, kernel
from bpnumba.kernels.rng import Rng, below, uniform
from bpnumba.problems import Problem

INITIAL_DEPTHS = (2, 6)  # ECJ's defaults, like the next
MUTATION_DEPTH = 5
REFUSED = -1

STEP = counters("place", "argument")


class Breeder(NamedTuple):
    instructions: np.ndarray  # their tokens
    max_depth: int
    most_nodes: int  # that making one child can take
    seen: np.ndarray  # recent programs' hashes; a fixed table keeps memory flat
    path: np.ndarray  # the ancestors of the selected node, from the root down
    stack: np.ndarray


def new_breeder(problem: Problem, max_depth: int, population: int) -> Breeder:
    arity = max(each.arity for each in problem.instructions)
    grown = sum(arity**depth for depth in range(INITIAL_DEPTHS[1]))
    return Breeder(
        instructions=np.array([each.token for each in problem.instructions], np.int32),
        max_depth=max_depth,
        most_nodes=grown + max_depth,
        seen=np.zeros(1 << min(24, (1000 * population).bit_length()), np.uint16),
        path=np.zeros(max_depth, STEP),
        stack=np.zeros(grown + 3, np.int64),
    )


@kernel
def grow(forest: Forest, breeder: Breeder, rng: Rng, max_depth: int, full: float) -> int:
    """A random program, by Koza's full method with probability `full`, else by his grow method."""
    # Tokens are drawn from the root down, so they are postfix code when read backwards.
    stack, instructions = breeder.stack, len(breeder.instructions)
    leaves = 0 if uniform(rng) <= full else forest.variables  # on offer above the last level
    size, waiting, stack[0] = 0, 1, 1
    while waiting:
        waiting -= 1
        depth = stack[waiting]
        if depth < min(max_depth, breeder.max_depth):
            drawn = below(rng, instructions + leaves)
        else:
            drawn = instructions + below(rng, forest.variables)
        token = breeder.instructions[drawn] if drawn < instructions else 4 * (drawn - instructions)
        forest.spare[size] = token
        size += 1
        stack[waiting : waiting + (token & 3)].fill(depth + 1)
        waiting += token & 3

    return int(link(forest, forest.spare[:size][::-1], stack))


@kernel
def link(forest: Forest, tokens: np.ndarray, stack: np.ndarray) -> int:
    """Put postfix tokens in the forest, giving each instruction a node that knows its arguments."""
    at, first, top = forest.at[0], forest.at[0].taken, 0
    for i in range(len(tokens)):
        token = int(np.int64(tokens[i]))
        node, arity = 1 + (token >> 2), token & 3
        top -= arity
        if arity:
            b = stack[top + 1] if arity > 1 else NOTHING
            c = stack[top + 2] if arity > 2 else NOTHING
            node = add_node(forest, token, (stack[top], b, c))
        forest.code[at.code + i] = stack[top] = node
        top += 1
    return int(commit(forest, first, at.code + len(tokens)))


@kernel(inline=True)
def select_node(forest: Forest, path: np.ndarray, rng: Rng, program: int) -> tuple[int, int]:
    """Draw a depth, then a node at that depth. Returns its place and depth, and fills `path`."""
    nodes, levels, number, place = forest.nodes, forest.levels, forest.code[program], program
    depth = below(rng, nodes[number].depth)
    skipped = below(rng, levels[number, depth])
    for step in range(depth):  # without a branch, which could not be predicted
        (a, b, c), level = nodes[number].arguments, np.uint64(depth - step - 1)
        in_a, in_b = levels[a, level], levels[b, level]
        past_a, past_b = skipped >= in_a, skipped >= in_a + in_b
        path[step].place, path[step].argument = place, past_a + past_b
        skipped -= in_a * past_a + in_b * past_b
        place -= 1 + nodes[b].size * (not past_a) + nodes[c].size * (not past_b)
        number = c if past_b else b if past_a else a
    return place, depth


@kernel(inline=True)
def is_new(breeder: Breeder, syntax: np.uint64) -> bool:
    """Whether a program has not been seen lately. From now on it has."""
    slot, tag = syntax & np.uint64(len(breeder.seen) - 1), np.uint16(syntax >> np.uint64(48) | 1)
    new, breeder.seen[slot] = breeder.seen[slot] != tag, tag
    return bool(new)


@kernel(inline=True)
def plant(forest: Forest, breeder: Breeder, rng: Rng, parent: int, part: int, novel: bool) -> int:
    """A copy of `parent` with `part` at a selected node.

    REFUSED if it would be too deep, or if it must be `novel` and is not.
    """
    at, path = forest.at[0], breeder.path
    place, depth = select_node(forest, path, rng, parent)
    if depth + root(forest, part).depth > breeder.max_depth:
        return REFUSED
    first, number = at.taken, forest.code[part]
    for step in range(depth - 1, -1, -1):
        old, changed = root(forest, path[step].place), path[step].argument
        a, b, c = old.arguments
        a, b = number if changed == 0 else a, number if changed == 1 else b
        number = add_node(forest, old.token, (a, b, number if changed == 2 else c))
    if novel and not is_new(breeder, forest.nodes[number].syntax):
        at.taken = first
        return REFUSED

    code, planted = forest.code, forest.code[span(forest, part)]
    start, cut = parent + 1 - root(forest, parent).size, place + 1 - root(forest, place).size
    middle = at.code + cut - start
    after = middle + len(planted)
    copy(code[at.code :], code[start:cut])
    copy(code[middle:], planted)
    copy(code[after:], code[place + 1 : parent + 1])
    for step in range(depth):
        code[after + path[step].place - place - 1] = forest.free[at.taken - 1 - step]
    return int(commit(forest, first, after + parent - place))
