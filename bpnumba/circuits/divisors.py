"""Finding the divisors of a surveyed gate that fit a step of a decision list, or its end."""

from typing import NamedTuple

import numpy as np

from bpnumba.circuits.and_graphs import TRUE, literal_of, negated, node_of
from bpnumba.circuits.columns import ALL_WORDS, block_of, holds, is_empty, overlap, zero_words
from bpnumba.circuits.network import GROUP, Network
from bpnumba.circuits.survey import Survey
from bpnumba.kernels.jit import ONE, ZERO, kernel, lowest_bit, popcount, wide
from bpnumba.kernels.rng import Rng, below
from bpnumba.kernels.vectors import WIDTH, load, spread

NO_FIT = -1
FIRST_LITERALS = 6  # that are tried for a list's last gate


class Demand(NamedTuple):
    """What is asked of an AND of divisors."""

    ones: int  # the literal of the rows on which it must be 1
    zeros: int  # and 0
    row: int  # one of the zeros, which its first literal must settle
    cone: np.uint64  # the loose gates that are paid for already
    room: int  # the most gates that it may cost, with those
    barred: int  # a literal that may not be the first
    is_whole: bool  # whether it is all of the list, and so must differ from the gate as it is


class Fit(NamedTuple):
    """The literals that a search found, or NO_FIT."""

    step: int  # 1 on all the ones, and 0 on some of the zeros
    a: int  # with `b`, which may be TRUE, it meets the whole demand
    b: int


@kernel(inline=True)
def find_covering(network: Network, survey: Survey, rows: int) -> None:
    """List in a `survey` the divisors that are 1 wherever the literal `rows` is.

    Only a few words of a `network`'s sample are read, so some of them will fail on later rows.
    """
    nodes = network.state.nodes
    line = network.columns[np.uint64(node_of(rows))]
    words = _telling_words(line, len(network.sample))
    count = ZERO
    for group in range(0, nodes, GROUP):
        found = ZERO
        for offset in range(0, GROUP, WIDTH):
            ones = load(survey.shifts, group + offset)  # which rules out all but divisors
            zeros = ones
            for word in words:
                asked = spread(line[word])
                values = load(network.sample[word], group + offset)
                ones = ones | (values & asked)
                zeros = zeros | ((values ^ asked) & asked)
            found |= (zero_words(zeros) | zero_words(ones) << np.uint64(GROUP)) << np.uint64(offset)
        while found:
            bit = lowest_bit(found)
            found &= found - ONE
            survey.covering[count] = literal_of(group + bit % GROUP) + bit // GROUP
            count += ONE
    survey.counts.covering = count
    network.state.work += 40 + nodes // 3 + 2 * wide(count)


@kernel(inline=True)
def _telling_words(line: np.ndarray, length: int) -> tuple[np.uint64, ...]:
    """The first four words that are not 0, in this `length` of a `line`. More cost registers."""
    firsts = ZERO
    for word in range(0, length, WIDTH):
        firsts |= (zero_words(load(line, word)) ^ ALL_WORDS) << np.uint64(word)
    seconds = firsts & (firsts - ONE)
    thirds = seconds & (seconds - ONE)
    fourths = thirds & (thirds - ONE)
    last = ONE << np.uint64(length - 1)  # stands in for those that are missing
    return (
        np.uint64(lowest_bit(firsts | last)),
        np.uint64(lowest_bit(seconds | last)),
        np.uint64(lowest_bit(thirds | last)),
        np.uint64(lowest_bit(fourths | last)),
    )


@kernel(inline=True)
def find_fit(network: Network, survey: Survey, demand: Demand, may_end: bool, rng: Rng) -> Fit:
    """A step for a `demand` and, if the list `may_end`, one of the cheapest endings.

    They are drawn by `rng` from the divisors of a `network` that its `survey` lists as covering.
    """
    columns = network.columns
    covering = survey.covering[: survey.counts.covering]
    fit = Fit(NO_FIT, NO_FIT, TRUE)
    room = demand.room
    tried = 0
    ties = 0
    place = below(rng, len(covering))
    network.state.work += 40 + len(covering)
    for _ in range(len(covering)):
        place = place + 1 if place + 1 < len(covering) else 0
        a = wide(covering[np.uint64(place)])
        if holds(columns, a, demand.row):
            continue
        kept = demand.cone | survey.cones[node_of(a)]
        network.state.work += 20 + columns.shape[1] // 4
        if popcount(kept) > room or a == demand.barred or overlap(columns, demand.ones, negated(a)):
            continue
        tried += 1
        if below(rng, tried) == 0:
            fit = Fit(a, fit.a, fit.b)
        if not may_end or tried > FIRST_LITERALS:
            break
        word = _first_overlap(columns, demand.zeros, a)
        unsettled = block_of(columns, demand.zeros, word) & block_of(columns, a, word)
        is_alone = is_empty(unsettled)
        if not is_alone and popcount(kept) >= room:
            continue
        partners = covering[:1] if is_alone else covering
        network.state.work += 2 * len(partners)
        for partner in partners:
            b = TRUE if is_alone else wide(partner)
            if not is_empty(unsettled & block_of(columns, b, word)):
                continue
            cost = popcount(kept | survey.cones[node_of(b)]) + (b != TRUE)
            if cost <= room and (is_alone or _is_new_fit(network, survey, demand, a, b)):
                ties = ties + 1 if cost == room else 1
                room = cost
                if below(rng, ties) == 0:
                    fit = Fit(fit.step, a, b)
    return fit


@kernel(inline=True)
def _first_overlap(columns: np.ndarray, a: int, b: int) -> int:
    """The word that starts the first block in which two literals are both 1, or else the last."""
    word = 0
    last = columns.shape[1] - WIDTH
    while word < last and is_empty(block_of(columns, a, word) & block_of(columns, b, word)):
        word += WIDTH
    return word


@kernel(inline=True)
def _is_new_fit(network: Network, survey: Survey, demand: Demand, a: int, b: int) -> bool:
    old_a = wide(network.fanins[survey.dependents[0], 0])
    old_b = wide(network.fanins[survey.dependents[0], 1])
    if demand.is_whole and min(a, b) == min(old_a, old_b) and max(a, b) == max(old_a, old_b):
        return False
    columns = network.columns
    network.state.work += 10 + columns.shape[1] // 4
    for word in range(0, columns.shape[1], WIDTH):
        both = block_of(columns, a, word) & block_of(columns, b, word)
        ones = block_of(columns, demand.ones, word)
        if not is_empty((both ^ ones) & (ones | block_of(columns, demand.zeros, word))):
            return False
    return True
