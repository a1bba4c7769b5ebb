"""Populations of Push programs: their first generation, and variation."""

from typing import NamedTuple

import numpy as np

from bpnumba.kernels.jit import copy, kernel
from bpnumba.kernels.rng import Rng, below
from bpnumba.push.tokens import INPUT

MAX_SIZE = 50  # in tokens
LEAST_FIRST_SIZE = 5
GREATEST_FIRST_SIZE = 25
EDITS = 11  # mutation deletes one token in this many, and inserts as many


class Genomes(NamedTuple):
    """A population's code."""

    code: np.ndarray  # [program, place]
    size: np.ndarray  # [program]
    tokens: int  # how many kinds there are


def genomes(population: int, length: int) -> Genomes:
    """Room for a `population` of programs that take arrays of this `length`."""
    code = np.zeros((population, 2 * MAX_SIZE + 1), np.uint8)  # room for a child before its cut
    return Genomes(code, np.zeros(population, np.int64), INPUT + length)


def parents_needed(population: int) -> int:
    """For `breed` to make a `population`: one for each mutation and two for each crossover."""
    return population + population // 2


@kernel
def randomise(rng: Rng, programs: Genomes) -> None:
    """Replace all the `programs` by random ones, drawn with `rng`."""
    for i, code in enumerate(programs.code):
        programs.size[i] = LEAST_FIRST_SIZE + below(rng, GREATEST_FIRST_SIZE - LEAST_FIRST_SIZE + 1)
        for place in range(programs.size[i]):
            code[place] = below(rng, programs.tokens)


@kernel
def breed(rng: Rng, parents: Genomes, chosen: np.ndarray, children: Genomes) -> None:
    """Fill `children` from the `chosen` of the `parents`, by mutation and crossover in turn."""
    taken = 0
    for i in range(len(children.code)):
        child = children.code[i]
        first = chosen[taken]
        mother = parents.code[first, : parents.size[first]]
        if i % 2 == 0:
            size = _mutate(rng, mother, parents.tokens, child)
            taken += 1
        else:
            second = chosen[taken + 1]
            size = _cross(rng, mother, parents.code[second, : parents.size[second]], child)
            taken += 2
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
        if place < len(parent) and below(rng, EDITS) != 0:
            child[size] = parent[place]
            size += 1
    return size


@kernel(inline=True)
def _stretch(rng: Rng, length: int) -> tuple[int, int]:
    one = below(rng, length + 1)
    other = below(rng, length + 1)
    return min(one, other), max(one, other)


@kernel(inline=True)
def _cross(rng: Rng, mother: np.ndarray, father: np.ndarray, child: np.ndarray) -> int:
    """Replace a stretch of the mother by one of the father."""
    cut_start, cut_end = _stretch(rng, len(mother))
    gift_start, gift_end = _stretch(rng, len(father))
    size = 0
    for part in (mother[:cut_start], father[gift_start:gift_end], mother[cut_end:]):
        copy(child[size:], part)
        size += len(part)
    return size
