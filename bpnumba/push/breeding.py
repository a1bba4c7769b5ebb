"""Populations of Push programs: their first generation, selection and variation."""

from typing import NamedTuple

import numpy as np

from bpnumba.kernels.containers import tournament
from bpnumba.kernels.interpret import one_hot
from bpnumba.kernels.jit import copy, kernel, popcount
from bpnumba.kernels.rng import Rng, below
from bpnumba.push.machine import INPUT, first_lane

MAX_SIZE, FIRST_SIZES = 50, (5, 25)  # in tokens
EDITS = 11  # mutation deletes one token in this many, and inserts as many


class Genomes(NamedTuple):
    code: np.ndarray  # [program, place]
    size: np.ndarray  # [program]
    tokens: int  # how many kinds there are


def genomes(population: int, length: int) -> Genomes:
    code = np.zeros((population, 2 * MAX_SIZE + 1), np.uint8)  # room for a child before its cut
    return Genomes(code, np.zeros(population, np.int64), INPUT + length)


@kernel
def randomise(rng: Rng, programs: Genomes) -> None:
    for i, code in enumerate(programs.code):
        programs.size[i] = FIRST_SIZES[0] + below(rng, FIRST_SIZES[1] - FIRST_SIZES[0] + 1)
        for place in range(programs.size[i]):
            code[place] = below(rng, programs.tokens)


@kernel
def breed(rng: Rng, parents: Genomes, chosen: np.ndarray, children: Genomes) -> None:
    """Mutate or cross by turns, which takes three `chosen` parents for every two children."""
    for i in range(len(children.code)):
        child, first = children.code[i], chosen[i + i // 2]
        mother = parents.code[first, : parents.size[first]]
        if i % 2:
            second = chosen[i + i // 2 + 1]
            size = _cross(rng, mother, parents.code[second, : parents.size[second]], child)
        else:
            size = _mutate(rng, mother, parents.tokens, child)
        if size == 0:
            size = len(mother)
            copy(child, mother)
        children.size[i] = min(size, MAX_SIZE)


@kernel(inline=True)
def _mutate(rng: Rng, parent: np.ndarray, tokens: int, child: np.ndarray) -> int:
    size = 0
    for place in range(len(parent) + 1):
        if below(rng, EDITS) == 0:
            child[size] = below(rng, tokens)
            size += 1
        if place < len(parent) and below(rng, EDITS):
            child[size] = parent[place]
            size += 1
    return size


@kernel(inline=True)
def _cross(rng: Rng, mother: np.ndarray, father: np.ndarray, child: np.ndarray) -> int:
    """Replace a stretch of the mother by one of the father."""
    a, b = below(rng, len(mother) + 1), below(rng, len(mother) + 1)
    c, d = below(rng, len(father) + 1), below(rng, len(father) + 1)
    size = 0
    for part in (mother[: min(a, b)], father[min(c, d) : max(c, d)], mother[max(a, b) :]):
        copy(child[size:], part)
        size += len(part)
    return size


@kernel
def tournaments(rng: Rng, fitness: np.ndarray, size: int, chosen: np.ndarray) -> None:
    for i in range(len(chosen)):
        chosen[i] = tournament(rng, fitness, size)


def lexicase(rng: Rng, right: np.ndarray, fitness: np.ndarray, size: int, out: np.ndarray) -> None:
    """Choose parents by lexicase selection on right [program, case]. A tournament breaks ties."""
    packed = np.packbits(right, axis=1)
    behaviors = packed.view(f"V{packed.shape[1]}").ravel()
    order = np.argsort(behaviors, kind="stable")
    behaviors = behaviors[order]
    starts = np.flatnonzero(np.concatenate([[True], behaviors[1:] != behaviors[:-1], [True]]))
    passes = one_hot(right[order[starts[:-1]]].T, 2)[:, 1].copy()
    _lexicase(rng, passes, starts, fitness[order], size, out)
    out[:] = order[out]


@kernel(allocates=True)
def _lexicase(
    rng: Rng,
    passes: np.ndarray,
    starts: np.ndarray,
    fitness: np.ndarray,
    size: int,
    out: np.ndarray,
) -> None:
    """`passes` [case, word] has a bit for each group of programs that pass the same cases."""
    cases, left = np.arange(len(passes)), np.empty_like(passes[0])
    for i in range(len(out)):
        left.fill(~np.uint64(0))
        for turn in range(len(cases)):
            other = turn + below(rng, len(cases) - turn)
            cases[turn], cases[other] = cases[other], cases[turn]
            passing, count = passes[cases[turn]], 0
            for w in range(len(left)):
                count += popcount(left[w] & passing[w])
            for w in range(len(left) if count else 0):
                left[w] &= passing[w]
            if count == 1:
                break
        w = 0
        while not left[w]:
            w += 1
        group = 64 * w + first_lane(left[w])
        out[i] = starts[group] + tournament(rng, fitness[starts[group] : starts[group + 1]], size)
