"""Annealing a circuit: a gate is rebuilt, as a decision list, from its divisors.

A step of the list joins a literal to the rest. By AND, the literal must be 1 on all of the on-set,
and the rest is free wherever it is 0. By NAND, the same holds with the off-set and the on-set
swapped: the result is the negation of the literal and of the negated rest. By XOR, any literal
will do, and the two sets trade the rows on which it is 1.
"""

import math
from typing import NamedTuple

import numpy as np

from bpnumba.circuits.and_graphs import TRUE, Graph, literal_of, negated, node_of
from bpnumba.circuits.columns import NO_ROW, conjoin, exchange, random_row
from bpnumba.circuits.divisors import NO_FIT, Demand, Fit, find_covering, find_fit
from bpnumba.circuits.network import Network, new_network, remember
from bpnumba.circuits.survey import Survey, close_survey, new_gate, new_survey, open_survey
from bpnumba.kernels.jit import ZERO, counters, kernel, popcount, wide
from bpnumba.kernels.rng import Rng, below, uniform

TURNS = 6  # of a move; each looks for an ending or a step
MAX_SLACK = 8  # gates that a list may cost beyond those it frees
MAX_FREED = 40  # gates that a list is credited with
XOR_GATES = 3
MOVE_NODES = XOR_GATES * TURNS + MAX_SLACK  # that are kept free, for a move and the next
GROWTH = 0.3  # the share by which a circuit may outgrow its start
MAX_GROWTH = 200  # gates
AND_CHANCE = 0.6  # of a list's first turn
SWITCH_CHANCE = 0.4  # of the other kind after a step
END_CHANCE = 0.85  # that an empty list looks for an ending though it has room for a step
PARTNER_CHANCE = 0.12  # that a step has a new gate as its literal
XOR_CHANCE = 0.15  # of a step by XOR with a partner, where there is room
FAR_CHANCE = 0.35  # that a partner is any divisor
NEAR = 4  # gates: the other partners lie at most this far below

NAND = 0
AND = 1
XOR = 2
STEP = counters("kind", "literal")


class Annealer(NamedTuple):
    """A network, and the arrays that its moves work in."""

    network: Network
    survey: Survey
    steps: np.ndarray  # of STEP


def new_annealer(graph: Graph, inputs: np.ndarray, cares: np.ndarray) -> Annealer:
    """For a `graph`, on the rows of `inputs` [input, word] that `cares` [output, word] marks."""
    spare = min(int(GROWTH * len(graph.gates)), MAX_GROWTH) + 2 * MOVE_NODES
    network = new_network(graph, inputs, cares, spare)
    return Annealer(network, new_survey(network), np.zeros(TURNS, STEP))


@kernel
def anneal(annealer: Annealer, temperature: float, work: int, rng: Rng) -> int:
    """Make an `annealer`'s moves, drawn by `rng`, for about this much `work`; return how much.

    The `temperature` is the mean of the gates that a list may cost beyond those it frees.
    """
    network = annealer.network
    survey = annealer.survey
    state = network.state
    state.work = 0
    state.moves = 0
    most_gates = len(network.order) - MOVE_NODES
    while state.work < work and state.gates:
        # Late in the order lie the gates with few dependents, and those that have just changed.
        place = max(below(rng, state.listed), below(rng, state.listed))
        if state.listed >= most_gates and state.listed > state.gates:
            place = 0  # a survey clears away the dead gates from its place on
        slack = min(int(-temperature * math.log(uniform(rng))), MAX_SLACK)
        if state.gates >= most_gates:
            slack = 0
        if open_survey(network, survey, place):
            room = min(survey.counts.loose, MAX_FREED) + slack
            close_survey(network, survey, _rebuild(annealer, room, rng))
            state.moves += 1
            state.work += 120
        if state.gates < state.best_gates:
            remember(network)
    if state.gates == state.best_gates:  # so that later rounds start elsewhere on the plateau
        remember(network)
    return int(state.work)


@kernel(inline=True)
def _rebuild(annealer: Annealer, room: int, rng: Rng) -> int:
    """A literal for the surveyed gate that costs at most `room` gates, or else its own."""
    network = annealer.network
    survey = annealer.survey
    cone = ZERO  # the loose gates that the list keeps so far
    steps = 0
    kind = AND if uniform(rng) < AND_CHANCE else NAND
    covered = NO_FIT  # the rows for which the covering divisors are listed
    for turn in range(TURNS):
        if room - popcount(cone) >= XOR_GATES and turn < TURNS - 1 and uniform(rng) < XOR_CHANCE:
            step = _nearby(annealer, rng)
            if room - popcount(cone | survey.cones[node_of(step)]) >= XOR_GATES:
                exchange(network.columns, survey.on_set, survey.off_set, step)
                steps = _add_step(annealer, steps, XOR, step)
                room -= XOR_GATES
                cone |= survey.cones[node_of(step)]
                covered = NO_FIT
                continue
        ones = literal_of(survey.on_set if kind == AND else survey.off_set)
        zeros = literal_of(survey.off_set if kind == AND else survey.on_set)
        may_step = room - popcount(cone) >= 2
        may_end = not may_step or steps > 0 or (covered != ones and uniform(rng) < END_CHANCE)
        # A step's literal may be a new gate: the OR of a partner and what covers its gaps.
        gaps = TRUE
        if may_step and 0 < turn < TURNS - 1 and uniform(rng) < PARTNER_CHANCE:
            may_end = False
            gaps = _nearby(annealer, rng)
            conjoin(network.columns, survey.subset, ones, gaps)
            ones = literal_of(survey.subset)
            covered = NO_FIT
        if covered != ones:
            find_covering(network, survey, ones)
            covered = ones
        row = random_row(network.columns, zeros, gaps, rng)
        fit = Fit(NO_FIT, TRUE if may_end else NO_FIT, TRUE)
        if row != NO_ROW:
            demand = Demand(ones, zeros, row, cone, room, gaps, steps == 0)
            fit = find_fit(network, survey, demand, may_end, rng)
        if fit.a != NO_FIT:
            return _build_list(annealer, steps, kind, fit)
        if not may_step:
            break
        step = fit.step
        if step != NO_FIT and gaps != TRUE:
            step = negated(new_gate(network, survey, negated(step), gaps))
        stepped = step != NO_FIT and popcount(cone | survey.cones[node_of(step)]) < room
        if stepped:
            conjoin(network.columns, node_of(zeros), zeros, step)
            steps = _add_step(annealer, steps, kind, step)
            room -= 1
            cone |= survey.cones[node_of(step)]
        if (may_end and not stepped) or uniform(rng) < SWITCH_CHANCE:
            kind = AND if kind == NAND else NAND
    return int(literal_of(wide(survey.dependents[0])))


@kernel(inline=True)
def _add_step(annealer: Annealer, steps: int, kind: int, literal: int) -> int:
    annealer.steps[steps].kind = kind
    annealer.steps[steps].literal = literal
    return steps + 1


@kernel(inline=True)
def _as_kind(kind: int, literal: int) -> int:
    return literal if kind == AND else negated(literal)


@kernel(inline=True)
def _build_list(annealer: Annealer, steps: int, kind: int, ending: Fit) -> int:
    network = annealer.network
    survey = annealer.survey
    rest = ending.a
    if ending.b != TRUE:
        rest = new_gate(network, survey, ending.a, ending.b)
    rest = _as_kind(kind, rest)
    for depth in range(steps - 1, -1, -1):
        step = annealer.steps[depth]
        if step.kind == XOR:
            both = new_gate(network, survey, step.literal, rest)
            neither = new_gate(network, survey, negated(step.literal), negated(rest))
            rest = new_gate(network, survey, negated(both), negated(neither))
        else:
            gate = new_gate(network, survey, step.literal, _as_kind(step.kind, rest))
            rest = _as_kind(step.kind, gate)
    return rest


@kernel(inline=True)
def _nearby(annealer: Annealer, rng: Rng) -> int:
    """A literal a few gates below the surveyed one, or now and then any divisor."""
    network = annealer.network
    node = below(rng, len(network.fanins))
    if annealer.survey.shifts[node] or uniform(rng) > FAR_CHANCE:
        node = wide(annealer.survey.dependents[0])
        for _ in range(1 + below(rng, NEAR)):
            if node >= network.first_gate:
                node = node_of(wide(network.fanins[node, below(rng, 2)]))
    return int(literal_of(node) + below(rng, 2))
