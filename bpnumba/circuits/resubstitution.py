"""Annealing a circuit: a gate is rebuilt, as a decision list, from its divisors.

A step of the list joins a literal to the rest. By AND, the literal must be 1 on all of the on-set,
and the rest is free wherever it is 0. By NAND, the same holds with the off-set and the on-set
swapped: the result is the negation of the literal and of the negated rest.
"""

import math
from typing import NamedTuple

import numpy as np

from bpnumba.circuits.and_graphs import FALSE, TRUE, Graph, literal_of, negated, node_of
from bpnumba.circuits.network import Network, mask_of, new_network, remember
from bpnumba.circuits.survey import Survey, new_gate, new_survey, replace, take_survey
from bpnumba.kernels.containers import sift
from bpnumba.kernels.jit import ONES, ZERO, copy, counters, kernel, popcount, wide
from bpnumba.kernels.rng import Rng, below, uniform

LONGEST_LIST = 4  # steps
MAX_SLACK = 8  # gates that a list may cost beyond those it frees
MAX_FREED = 40  # gates that a list is credited with
MOVE_NODES = 16  # more than one move can add
MAX_GROWTH = 200  # gates by which a circuit may outgrow its start, and no more than double
FIRST_LITERALS = 24  # that are tried for a list's last gate
PARTNER_ODDS = 4  # one step in this many has a new gate as its literal
FAR_ODDS = 4  # one partner in this many is any divisor
NEAR = 4  # gates: the others lie at most this far below
SIFTED_WORDS = 6  # after these, the few literals that are left are quicker to finish one by one

NAND = 0
AND = 1
NO_FIT = -1
NO_GATE = 0  # the constant's node
STEP = counters("kind", "literal")


class Annealer(NamedTuple):
    """A network, and the arrays that its moves work in."""

    network: Network
    survey: Survey
    steps: np.ndarray  # of STEP
    rows: np.ndarray  # [word]
    covering: np.ndarray  # literals
    excluding: np.ndarray  # some of those


class _Ending(NamedTuple):
    """A list's last gate. If `a` is TRUE, `b` does alone."""

    kind: int  # or NO_FIT
    a: int
    b: int


def new_annealer(graph: Graph, inputs: np.ndarray, cares: np.ndarray) -> Annealer:
    """For a `graph`, on the rows of `inputs` [input, word] that `cares` [output, word] marks."""
    spare = min(len(graph.gates), MAX_GROWTH) + 2 * MOVE_NODES
    network = new_network(graph, inputs, cares, spare)
    survey = new_survey(network)
    return Annealer(
        network,
        survey,
        steps=np.zeros(LONGEST_LIST, STEP),
        rows=np.zeros_like(survey.on_set),
        covering=np.zeros_like(survey.divisors),
        excluding=np.zeros_like(survey.divisors),
    )


@kernel
def anneal(annealer: Annealer, temperature: float, work: int, rng: Rng) -> int:
    """Make an `annealer`'s moves, drawn by `rng`, for about this much `work`; return how much.

    The `temperature` is the mean of the gates that a list may cost beyond those it frees.
    """
    network = annealer.network
    state = network.state
    state.work = 0
    state.moves = 0
    while state.work < work and state.gates:
        slack = min(int(-temperature * math.log(uniform(rng))), MAX_SLACK)
        if state.gates + MOVE_NODES >= len(network.order):
            slack = 0
        _move(annealer, slack, rng)
        state.moves += 1
        if state.gates < state.best_gates:
            remember(network)
    return int(state.work)


@kernel
def _move(annealer: Annealer, slack: int, rng: Rng) -> None:
    """Try to rebuild a random gate with at most `slack` gates more than it frees."""
    network = annealer.network
    survey = annealer.survey
    gates_before = network.state.gates
    gate = wide(network.order[below(rng, gates_before)])
    take_survey(network, survey, gate)
    room = min(survey.counts.freed, MAX_FREED) + 1 + slack
    cone = ZERO  # the freed gates that the list keeps so far
    for depth in range(LONGEST_LIST + 1):
        last = depth == LONGEST_LIST or room - popcount(cone) < 2
        if last or below(rng, 2):
            ending = _end_list(annealer, gate if depth == 0 else NO_GATE, cone, room, rng)
            if ending.kind != NO_FIT:
                replace(network, survey, gate, _build_list(annealer, depth, ending))
                return
        if last or not _take_step(annealer, gate, depth, room - popcount(cone), rng):
            break
        room -= 1
        cone |= survey.cones[node_of(annealer.steps[depth].literal)]
    network.state.gates = gates_before


@kernel(inline=True)
def _sets(survey: Survey, kind: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows on which both arguments of such a gate must be 1, and those where one must be 0."""
    if kind == AND:
        return survey.on_set, survey.off_set
    return survey.off_set, survey.on_set


@kernel(inline=True)
def _as_kind(kind: int, literal: int) -> int:
    return literal if kind == AND else negated(literal)


@kernel(inline=True)
def _build_list(annealer: Annealer, steps: int, ending: _Ending) -> int:
    rest = ending.b
    if ending.a != TRUE:
        rest = new_gate(annealer.network, annealer.survey, ending.a, ending.b)
    rest = _as_kind(ending.kind, rest)
    for depth in range(steps - 1, -1, -1):
        step = annealer.steps[depth]
        gate = new_gate(annealer.network, annealer.survey, step.literal, _as_kind(step.kind, rest))
        rest = _as_kind(step.kind, gate)
    return rest


@kernel
def _take_step(annealer: Annealer, gate: int, depth: int, room: int, rng: Rng) -> bool:
    """Take a random step that fits and that settles some row, if there is one."""
    network = annealer.network
    survey = annealer.survey
    rows = annealer.rows
    # A step's literal may be a new gate: the OR of a partner and what covers the partner's gaps.
    partner = FALSE
    if room >= 2 and below(rng, PARTNER_ODDS) == 0:
        partner = _nearby(annealer, gate, rng)
    gaps = negated(partner)
    for kind in (AND, NAND) if below(rng, 2) else (NAND, AND):
        ones, zeros = _sets(survey, kind)
        _restrict(network, ones, gaps, rows)
        divisors = survey.divisors[: survey.counts.divisors]
        count = _keep_constant(network, divisors, rows, ONES, annealer.covering)
        _restrict(network, zeros, gaps, rows)
        start = below(rng, count)
        for i in range(count):
            literal = wide(annealer.covering[(start + i) % count])
            if literal != gaps and _restrict(network, rows, literal, rows):
                if partner != FALSE:
                    literal = negated(new_gate(network, survey, negated(literal), gaps))
                _restrict(network, zeros, literal, zeros)
                annealer.steps[depth].kind = kind
                annealer.steps[depth].literal = literal
                return True
    return False


@kernel
def _nearby(annealer: Annealer, gate: int, rng: Rng) -> int:
    """A literal a few gates below this one, or now and then any divisor."""
    survey = annealer.survey
    if below(rng, FAR_ODDS) == 0:
        return wide(survey.divisors[below(rng, survey.counts.divisors)])
    node = gate
    for _ in range(1 + below(rng, NEAR)):
        if node >= annealer.network.first_gate:
            node = node_of(annealer.network.fanins[node, below(rng, 2)])
    return negated(literal_of(node)) if below(rng, 2) else literal_of(node)


@kernel
def _end_list(annealer: Annealer, barred: int, cone: np.uint64, room: int, rng: Rng) -> _Ending:
    """A random one of the cheapest endings that fit, but not the gate `barred` as it is.

    The gates of `cone` are paid for already.
    """
    network = annealer.network
    survey = annealer.survey
    barred_a = network.fanins[barred, 0]
    barred_b = network.fanins[barred, 1]
    found = _Ending(NO_FIT, 0, 0)
    ties = 0
    for kind in (AND, NAND):
        ones, zeros = _sets(survey, kind)
        divisors = survey.divisors[: survey.counts.divisors]
        count = _keep_constant(network, divisors, ones, ONES, annealer.covering)
        covering = annealer.covering[:count]
        start = below(rng, count)
        first = -1 if kind == AND else 0  # -1 is for a lone literal, which needs trying only once
        for i in range(first, min(count, FIRST_LITERALS)):
            new_gates = 0 if i < 0 else 1
            a = TRUE if i < 0 else wide(covering[(start + i) % count])
            kept = cone | survey.cones[node_of(a)]
            if popcount(kept) + new_gates > room:
                continue
            settles_a_row = _restrict(network, zeros, a, annealer.rows)
            if new_gates and not settles_a_row:
                continue
            fits = _keep_constant(network, covering, annealer.rows, ZERO, annealer.excluding)
            for b in annealer.excluding[:fits]:
                cost = popcount(kept | survey.cones[node_of(b)]) + new_gates
                is_barred = (a == barred_a and b == barred_b) or (a == barred_b and b == barred_a)
                if cost <= room and not is_barred:
                    ties = ties + 1 if cost == room else 1
                    room = cost
                    if below(rng, ties) == 0:
                        found = _Ending(kind, a, wide(b))
    return found


@kernel
def _keep_constant(
    network: Network, literals: np.ndarray, rows: np.ndarray, value: np.uint64, out: np.ndarray
) -> int:
    """Write out the literals that are all ONES, or all ZERO, on these rows; count them."""
    count = len(literals)
    sifted = 0
    work = 15
    for w in range(len(rows)):
        if not rows[w]:
            continue
        if sifted == SIFTED_WORDS:
            work += count * (5 + len(rows) // 4)
            count = _finish_singly(network, out[:count], rows, value)
            break
        work += count
        sifted += 1
        count = sift(network.columns[:, w], value, rows[w], literals[:count], out, 1)
        literals = out
        if count == 0:
            break
    if sifted == 0:
        copy(out[:count], literals)
    network.state.work += work
    return count


@kernel(inline=True)
def _finish_singly(
    network: Network, literals: np.ndarray, rows: np.ndarray, value: np.uint64
) -> int:
    kept = 0
    for literal in literals:
        column = network.columns[node_of(literal)]
        mask = value ^ mask_of(literal)
        missed = ZERO
        for w in range(len(rows)):
            missed |= (column[w] ^ mask) & rows[w]
        literals[kept] = literal
        kept += missed == 0  # without a branch, which could not be predicted
    return kept


@kernel(inline=True)
def _restrict(network: Network, rows: np.ndarray, literal: int, out: np.ndarray) -> bool:
    """Write out the rows on which a literal is 1; say whether any was lost."""
    column = network.columns[node_of(literal)]
    mask = mask_of(literal)
    lost = ZERO
    for w in range(len(column)):
        lost |= rows[w] & ~(column[w] ^ mask)
        out[w] = rows[w] & (column[w] ^ mask)
    network.state.work += 5 + len(column) // 3
    return lost != 0
