"""Random programs, the uniform-depth node selector, and the one operator that plants a subprogram.

Mutation, crossover and archive-supplied mutation differ only in where that subprogram comes from
(section 4.2).
"""

from typing import NamedTuple

import numpy as np

from bpnumba.bpgp.node_store import (
    FIRST_LEAF,
    NO_PROGRAM,
    NOTHING,
    NodeStore,
    add_node,
    commit,
    root,
    span,
    start_of,
)
from bpnumba.instructions import MAX_ARITY, arity_of, index_of, token_of
from bpnumba.kernels.jit import copy, counters, kernel, wide
from bpnumba.kernels.rng import Rng, below, uniform
from bpnumba.problems import Problem

# ECJ's defaults.
LEAST_INITIAL_DEPTH = 2
GREATEST_INITIAL_DEPTH = 6
MUTATION_DEPTH = 5

JOINING_NODES = 3
NESTED_JOINS = 0.6  # the chance of each argument of a join to be a join itself
SEEN_PER_INDIVIDUAL = 1000  # slots for the programs that were seen
MOST_SEEN_BITS = 24
STEP = counters("place", "argument")


class Breeder(NamedTuple):
    """What variation needs beside the programs."""

    instructions: np.ndarray  # their tokens
    variables: int
    constants: int  # the leaves after the variables that a random constant is drawn from
    max_depth: int
    most_nodes: int  # that making one child can take
    seen: np.ndarray  # recent programs' hashes; a fixed table keeps memory flat
    path: np.ndarray  # the ancestors of the selected node, from the root down
    stack: np.ndarray


class Site(NamedTuple):
    """A selected node."""

    place: int
    depth: int  # the root has 0


def new_breeder(problem: Problem, max_depth: int, population: int, constants: int = 0) -> Breeder:
    """A breeder for a `population` of programs for a `problem`.

    They are at most `max_depth` deep, and draw their random constants from so many `constants`.
    """
    arity = max(each.arity for each in problem.instructions)
    grown = sum(arity**depth for depth in range(GREATEST_INITIAL_DEPTH))
    seen_bits = min(MOST_SEEN_BITS, (SEEN_PER_INDIVIDUAL * population).bit_length())
    return Breeder(
        instructions=np.array([each.token for each in problem.instructions], np.int32),
        variables=len(problem.inputs),
        constants=constants,
        max_depth=max_depth,
        most_nodes=grown + JOINING_NODES + max_depth,
        seen=np.zeros(1 << seen_bits, np.uint16),
        path=np.zeros(max_depth, STEP),
        stack=np.zeros(grown + MAX_ARITY, np.int64),
    )


@kernel
def grow(store: NodeStore, breeder: Breeder, rng: Rng, max_depth: int, full: float) -> int:
    """A random program up to `max_depth`: by Koza's full method with the probability `full`, and
    else by his grow method.
    """
    # Tokens are drawn from the root down, so they are postfix code when read backwards.
    depths = breeder.stack  # of the nodes that are still to be drawn
    instructions = len(breeder.instructions)
    terminals = breeder.variables + (breeder.constants > 0)  # all constants count as one
    early_terminals = 0 if uniform(rng) <= full else terminals
    size = 0
    waiting = 1
    depths[0] = 1
    while waiting:
        waiting -= 1
        depth = depths[waiting]
        if depth < min(max_depth, breeder.max_depth):
            drawn = below(rng, instructions + early_terminals)
        else:
            drawn = instructions + below(rng, terminals)
        if drawn < instructions:
            token = wide(breeder.instructions[drawn])
        elif drawn < instructions + breeder.variables:
            token = token_of(drawn - instructions, 0)
        else:
            token = token_of(breeder.variables + below(rng, breeder.constants), 0)
        store.spare[size] = token
        size += 1
        for _ in range(arity_of(token)):
            depths[waiting] = depth + 1
            waiting += 1
    return int(link(store, store.spare[:size][::-1], breeder.stack))


@kernel
def link(store: NodeStore, tokens: np.ndarray, stack: np.ndarray) -> int:
    """Put postfix `tokens` in the `store`, giving each instruction a node. Returns the program."""
    first = store.cursors.taken
    start = store.cursors.code
    top = 0
    for i in range(len(tokens)):
        token = wide(tokens[i])
        arity = arity_of(token)
        top -= arity
        if arity:
            b = stack[top + 1] if arity > 1 else NOTHING
            c = stack[top + 2] if arity > 2 else NOTHING
            node = add_node(store, token, (stack[top], b, c))
        else:
            node = FIRST_LEAF + index_of(token)
        store.code[start + i] = node
        stack[top] = node
        top += 1
    return int(commit(store, first, start + len(tokens)))


@kernel(inline=True)
def select_node(store: NodeStore, path: np.ndarray, rng: Rng, program: int) -> Site:
    """Draw a depth, then a node of the `program` at that depth. Its ancestors fill `path`."""
    nodes = store.nodes
    number = store.code[program]
    place = program
    depth = below(rng, nodes[number].depth)
    skipped = below(rng, store.levels[number, depth])
    for step in range(depth):  # without a branch, which could not be predicted
        a, b, c = nodes[number].arguments
        level = np.uint64(depth - step - 1)
        in_a = store.levels[a, level]
        in_b = store.levels[b, level]
        past_a = skipped >= in_a
        past_b = skipped >= in_a + in_b
        path[step].place = place
        path[step].argument = past_a + past_b
        skipped -= in_a * past_a + in_b * past_b
        place -= 1 + nodes[b].size * (not past_a) + nodes[c].size * (not past_b)
        number = c if past_b else b if past_a else a
    return Site(place, depth)


@kernel(inline=True)
def is_new(breeder: Breeder, syntax: np.uint64) -> bool:
    """Whether the program with this `syntax` has not been seen lately. From now on it has."""
    slot = syntax & np.uint64(len(breeder.seen) - 1)
    tag = np.uint16(syntax >> np.uint64(48) | 1)
    new = breeder.seen[slot] != tag
    breeder.seen[slot] = tag
    return bool(new)


@kernel(inline=True)
def plant(
    store: NodeStore, breeder: Breeder, parent: int, site: Site, part: int, novel: bool
) -> int:
    """A copy of `parent` with `part` at the `site` that was last selected.

    NO_PROGRAM if it would be too deep, or if it must be `novel` and is not.
    """
    cursors = store.cursors
    path = breeder.path
    if site.depth + root(store, part).depth > breeder.max_depth:
        return NO_PROGRAM
    first = cursors.taken
    number = store.code[part]
    for step in range(site.depth - 1, -1, -1):
        old = root(store, path[step].place)
        changed = path[step].argument
        a = number if changed == 0 else old.arguments[0]
        b = number if changed == 1 else old.arguments[1]
        c = number if changed == 2 else old.arguments[2]
        number = add_node(store, old.token, (a, b, c))
    if novel and not is_new(breeder, store.nodes[number].syntax):
        cursors.taken = first
        return NO_PROGRAM

    code = store.code
    before = code[start_of(store, parent) : start_of(store, site.place)]
    planted = store.code[span(store, part)]
    after = cursors.code + len(before) + len(planted)
    copy(code[cursors.code :], before)
    copy(code[cursors.code + len(before) :], planted)
    copy(code[after:], code[site.place + 1 : parent + 1])
    for step in range(site.depth):
        code[after + path[step].place - site.place - 1] = store.free[cursors.taken - 1 - step]
    return int(commit(store, first, after + parent - site.place))


@kernel
def join(store: NodeStore, breeder: Breeder, rng: Rng, kept: int, part: int) -> int:
    """A random function of `kept` and `part`, of one or two levels. Not in the paper."""
    first = kept
    second = part
    if uniform(rng) <= NESTED_JOINS:
        first = _combine(store, breeder, rng, kept, part)
    if uniform(rng) <= NESTED_JOINS:
        second = _combine(store, breeder, rng, kept, part)
    return int(_combine(store, breeder, rng, first, second))


@kernel
def _combine(store: NodeStore, breeder: Breeder, rng: Rng, kept: int, part: int) -> int:
    """A random instruction over `kept`, with `part` as any other arguments."""
    token = wide(breeder.instructions[below(rng, len(breeder.instructions))])
    slot = below(rng, arity_of(token))
    first = store.cursors.taken
    end = store.cursors.code
    arguments = breeder.stack
    for i in range(MAX_ARITY):
        arguments[i] = NOTHING
    for i in range(arity_of(token)):
        nodes = store.code[span(store, kept if i == slot else part)]
        copy(store.code[end:], nodes)
        end += len(nodes)
        arguments[i] = nodes[-1]
    store.code[end] = add_node(store, token, (arguments[0], arguments[1], arguments[2]))
    return int(commit(store, first, end + 1))
