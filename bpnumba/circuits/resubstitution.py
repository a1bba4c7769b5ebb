"""Annealing a circuit: a gate is rebuilt, as a decision list, from columns that the circuit has.

A gate matters only on the rows where inverting it changes an output that matters. The list need
agree with it on those alone, so every move keeps the circuit right.
"""

import math
from typing import NamedTuple

import numpy as np

from bpnumba.circuits.and_graphs import Graph
from bpnumba.kernels.containers import sift
from bpnumba.kernels.jit import ONE, ONES, ZERO, copy, counters, kernel, popcount, wide
from bpnumba.kernels.rng import Rng, below, uniform

SPARE = 16  # more nodes than one move can add
LONGEST = 4  # steps of a list
AND, OR = 1, 0  # how a step joins its literal to the rest, and the rows that the literal must cover
STATE = counters("gates", "best", "bits", "literals", "work")


class Net(NamedTuple):
    """A circuit that can change. A node keeps its number, and `order` says which are in use."""

    first: int  # the number of the first gate
    columns: np.ndarray  # [node, word]; then as many again for columns with one gate inverted
    fanins: np.ndarray  # [node, 2]
    order: np.ndarray  # the gates, each after its fanins, and then the unused nodes
    outputs: np.ndarray
    cares: np.ndarray  # [output, word]
    best: np.ndarray  # the smallest circuit so far: its outputs, then each gate's two literals
    state: np.ndarray  # one record of STATE
    # Worked out anew for each move:
    twins: np.ndarray  # [node]: its column when the gate is inverted
    needs: np.ndarray  # [node]: above 1 if it would stay in use without the gate
    cones: np.ndarray  # [node]: a bit for each gate that only using this node would keep
    spec: np.ndarray  # the rows on which the list must be 0, those where it must be 1, and scratch
    lists: np.ndarray  # literals: those that may be used, and two sets of survivors
    steps: np.ndarray  # [step, (kind, literal)]


def new_net(graph: Graph, rows: np.ndarray, cares: np.ndarray) -> Net:
    """`rows` holds the inputs' columns."""
    first, gates = graph.inputs + 1, len(graph.gates)
    nodes = first + gates + min(gates, 200) + 2 * SPARE
    state = np.zeros(1, STATE)
    state["gates"], state["best"] = gates, gates + 1
    net = Net(
        first,
        np.zeros((2 * nodes, rows.shape[1]), np.uint64),
        np.zeros((nodes, 2), np.int32),
        np.arange(first, nodes, dtype=np.int32),
        graph.outputs.astype(np.int32),
        cares,
        np.zeros(len(cares) + 2 * nodes, np.int32),
        state,
        np.arange(nodes, dtype=np.int32),
        np.zeros(nodes, np.int32),
        np.zeros(nodes, np.uint64),
        np.zeros((3, rows.shape[1]), np.uint64),
        np.zeros((3, 2 * nodes), np.int32),
        np.zeros((LONGEST + 1, 2), np.int64),
    )
    net.columns[1:first], net.fanins[first : first + gates] = rows, graph.gates
    simulate(net.columns, net.fanins[first : first + gates], first)
    _remember(net)
    return net


def best_of(net: Net) -> Graph:
    outputs, gates = np.split(net.best, [len(net.outputs)])
    return Graph(net.first - 1, gates.reshape(-1, 2)[: net.state["best"][0]].copy(), outputs.copy())


@kernel(inline=True)
def _flip(literal: int) -> np.uint64:
    return ZERO - np.uint64(literal & 1)


@kernel(inline=True)
def _conjoin(columns: np.ndarray, node: int, a: int, b: int) -> None:
    out, left, right, flips = columns[node], columns[a >> 1], columns[b >> 1], (_flip(a), _flip(b))
    for w in range(len(out)):
        out[w] = (left[w] ^ flips[0]) & (right[w] ^ flips[1])


@kernel
def simulate(columns: np.ndarray, gates: np.ndarray, first: int) -> None:
    for gate in range(len(gates)):
        _conjoin(columns, first + gate, gates[gate, 0], gates[gate, 1])


@kernel
def _remember(net: Net) -> None:
    numbers, outputs = net.needs, len(net.outputs)
    for node in range(net.first):
        numbers[node] = 2 * node
    net.state[0].best = net.state[0].gates
    for i, node in enumerate(net.order[: net.state[0].gates]):
        numbers[node] = 2 * (net.first + i)
        for side, literal in enumerate(net.fanins[node]):
            net.best[outputs + 2 * i + side] = numbers[literal >> 1] + (literal & 1)
    for i, literal in enumerate(net.outputs):
        net.best[i] = numbers[literal >> 1] + (literal & 1)


@kernel(inline=True)
def _own_bit(net: Net, node: int) -> None:
    """Past 64 gates the bits repeat, which only makes a list look cheaper than it is."""
    a, b, state = net.fanins[node, 0], net.fanins[node, 1], net.state[0]
    bit = ONE << np.uint64(state.bits & 63)
    net.cones[node], state.bits = bit | net.cones[a >> 1] | net.cones[b >> 1], state.bits + 1


@kernel
def _survey(net: Net, gate: int) -> None:
    """Find a gate's specification, the literals that do not depend on it, and their cones."""
    state, columns, twins, needs = net.state[0], net.columns, net.twins, net.needs
    gates, words, literals = net.order[: state.gates], columns.shape[1], net.lists[0]
    for node in range(len(needs)):
        needs[node] = 0
    for literal in net.outputs:
        needs[literal >> 1] = 2
    for node in gates[::-1]:
        need = needs[node] * (node != gate)
        needs[net.fanins[node, 0] >> 1] |= need
        needs[net.fanins[node, 1] >> 1] |= need
    count, twin, state.bits = 2 * net.first, len(twins), 0
    for literal in range(count):
        literals[literal] = literal
    for node in gates:
        a, b = net.fanins[node, 0], net.fanins[node, 1]
        twins[node], net.cones[node] = node, 0
        if node == gate:
            _conjoin(columns, twin, 2 * gate + 1, 1)
        elif max(twins[a >> 1], twins[b >> 1]) >= len(twins):
            _conjoin(columns, twin, 2 * twins[a >> 1] + (a & 1), 2 * twins[b >> 1] + (b & 1))
        else:
            literals[count], literals[count + 1], count = 2 * node, 2 * node + 1, count + 2
            if not needs[node]:
                _own_bit(net, node)
            continue
        twins[node], twin = twin, twin + 1
    zeros, ones = net.spec[0], net.spec[1]
    for w in range(words):
        ones[w] = 0
    for output, literal in enumerate(net.outputs):
        node = literal >> 1
        for w in range(words if twins[node] != node else 0):
            ones[w] |= (columns[node, w] ^ columns[twins[node], w]) & net.cares[output, w]
    for w in range(words):
        zeros[w], ones[w] = ones[w] & ~columns[gate, w], ones[w] & columns[gate, w]
    state.literals = count
    state.work += 200 + 6 * len(gates) + (twin - len(twins) + 4) * (6 + words // 3)


@kernel
def _covering(net: Net, level: int, count: int, rows: np.ndarray, flip: np.uint64) -> int:
    """Keep, one list down, the literals that are 1 on all these rows (0, if `flip` is ONES)."""
    source, out, sifted, work = net.lists[level], net.lists[level + 1], 0, 15
    for w in range(len(rows)):
        if rows[w] and sifted == 6:  # the few that are left are quicker to finish one by one
            kept, work = 0, work + count * (5 + len(rows) // 4)
            for literal in source[:count]:
                column, sign, missed = net.columns[literal >> 1], ~flip ^ _flip(literal), ZERO
                for v in range(len(rows)):
                    missed |= (column[v] ^ sign) & rows[v]
                out[kept], kept = literal, kept + (missed == 0)
            count = kept
            break
        if rows[w]:
            work, sifted = work + count, sifted + 1
            count, source = sift(net.columns[:, w], ~flip, rows[w], source[:count], out, 1), out
            if not count:
                break
    if not sifted:
        copy(out[:count], source)
    net.state[0].work += work
    return count


@kernel(inline=True)
def _restrict(net: Net, out: int, rows: int, literal: int) -> bool:
    """Keep the rows of a part of `spec` on which a literal is 1; say whether any was lost."""
    column, flip, lost = net.columns[literal >> 1], _flip(literal), ZERO
    for w in range(len(column)):
        lost |= net.spec[rows, w] & ~(column[w] ^ flip)
        net.spec[out, w] = net.spec[rows, w] & (column[w] ^ flip)
    net.state[0].work += 5 + len(column) // 3
    return lost != 0


@kernel
def _new_gate(net: Net, a: int, b: int) -> int:
    node = wide(net.order[net.state[0].gates])
    net.state[0].gates += 1
    net.fanins[node, 0], net.fanins[node, 1], net.twins[node] = a, b, node
    _conjoin(net.columns, node, a, b)
    _own_bit(net, node)
    return 2 * node


@kernel
def _nearby(net: Net, gate: int, rng: Rng) -> int:
    """A literal a few gates below this one, or now and then any."""
    if below(rng, 4) == 0:
        return wide(net.lists[0, below(rng, net.state[0].literals)])
    node = gate
    for _ in range(1 + below(rng, 4)):
        if node >= net.first:
            node = net.fanins[node, below(rng, 2)] >> 1
    return 2 * node + below(rng, 2)


@kernel
def _extend(net: Net, gate: int, depth: int, room: int, rng: Rng) -> bool:
    """Take a random step that fits the specification, if there is one."""
    # A step's literal may be a new gate: the OR of a partner and what covers the partner's gaps.
    partner = _nearby(net, gate, rng) if room >= 2 and below(rng, 4) == 0 else 0
    for kind in (AND, OR) if below(rng, 2) else (OR, AND):
        _restrict(net, 2, kind, partner ^ 1)
        count = _covering(net, 0, net.state[0].literals, net.spec[2], ZERO)
        _restrict(net, 2, 1 - kind, partner ^ 1)
        start = below(rng, count)
        for i in range(count):
            literal = wide(net.lists[1, (start + i) % count])
            if literal != partner ^ 1 and _restrict(net, 2, 2, literal):
                literal = _new_gate(net, literal ^ 1, partner ^ 1) ^ 1 if partner else literal
                _restrict(net, 1 - kind, 1 - kind, literal)
                net.steps[depth, 0], net.steps[depth, 1] = kind, literal
                return True
    return False


@kernel
def _close(net: Net, gate: int, cone: np.uint64, room: int, rng: Rng) -> tuple[int, int, int]:
    """The cheapest literal, or kind of gate and two literals, that fits; the kind is -1 if none.

    `cone` is paid for already. The two literals of `gate`, which is 0 after a step, do not count.
    """
    found, ties, same = (-1, 0, 0), 0, net.fanins[gate, 0] + (wide(net.fanins[gate, 1]) << 32)
    for kind in (AND, OR):
        count = _covering(net, 0, net.state[0].literals, net.spec[kind], ZERO)
        start = below(rng, count)
        for i in range(-1 if kind == AND else 0, min(count, 24)):
            a = wide(net.lists[1, (start + i) % count]) if i >= 0 else 1  # true: no gate
            used = cone | net.cones[a >> 1]
            if popcount(used) + (i >= 0) > room or not (_restrict(net, 2, 1 - kind, a) or i < 0):
                continue
            for b in net.lists[2, : _covering(net, 1, count, net.spec[2], ONES)]:
                cost = popcount(used | net.cones[b >> 1]) + (i >= 0)
                if cost <= room and same not in (a + (wide(b) << 32), b + (a << 32)):
                    ties, room = ties + 1 if cost == room else 1, cost
                    if below(rng, ties) == 0:
                        found = kind, a, wide(b)
    return found


@kernel
def _replace(net: Net, gate: int, literal: int) -> None:
    """Put a literal in a gate's place, drop what is left idle, and compute what has changed."""
    state, order, later, idle = net.state[0], net.order, net.lists[1], net.lists[2]
    kept = waiting = dropped = 0
    for node in order[: state.gates]:
        depends = net.twins[node] != node
        # An idle gate above this one must go too, since it may read one that goes.
        unused = not net.needs[node] if depends else net.cones[node] & ~net.cones[literal >> 1] != 0
        if node == gate or unused:
            idle[dropped], dropped = node, dropped + 1
        elif depends:
            later[waiting], waiting = node, waiting + 1
        else:
            order[kept], kept = node, kept + 1
    state.gates = kept + waiting
    copy(order[kept : state.gates], later)
    copy(order[state.gates : state.gates + dropped], idle)
    changed = ZERO
    for w, word in enumerate(net.columns[gate]):
        changed |= word ^ net.columns[literal >> 1, w] ^ _flip(literal)
    for node in later[:waiting]:
        _redirect(net.fanins[node], gate, literal)
        if changed:
            _conjoin(net.columns, node, net.fanins[node, 0], net.fanins[node, 1])
    _redirect(net.outputs, gate, literal)
    state.work += 2 * state.gates + waiting * (4 + (changed != 0) * net.columns.shape[1] // 2)


@kernel(inline=True)
def _redirect(readers: np.ndarray, gate: int, literal: int) -> None:
    for i in range(len(readers)):
        if readers[i] >> 1 == gate:
            readers[i] = literal ^ readers[i] & 1


@kernel
def _move(net: Net, slack: int, rng: Rng) -> None:
    """Try to rebuild a random gate with at most `slack` gates more than it frees."""
    state = net.state[0]
    gates, gate = state.gates, wide(net.order[below(rng, state.gates)])
    _survey(net, gate)
    room, cone = min(state.bits, 40) + 1 + slack, ZERO
    for depth in range(LONGEST + 1):
        last = depth == LONGEST or room - popcount(cone) < 2
        if last or below(rng, 2):
            kind, a, b = _close(net, 0 if depth else gate, cone, room, rng)
            if kind >= 0:
                result = (_new_gate(net, a, b) if a != 1 else b) ^ (kind == OR)
                for i in range(depth - 1, -1, -1):
                    kind, a = net.steps[i]
                    result = _new_gate(net, a, result ^ (kind == OR)) ^ (kind == OR)
                _replace(net, gate, result)
                return
        if last or not _extend(net, gate, depth, room - popcount(cone), rng):
            break
        room, cone = room - 1, cone | net.cones[net.steps[depth, 1] >> 1]
    state.gates = gates


@kernel
def anneal(net: Net, heat: float, work: int, rng: Rng) -> int:
    """Make moves for about this much work, and return how much it was."""
    state = net.state[0]
    state.work = 0
    while state.work < work and state.gates:
        roomy = state.gates + SPARE < len(net.order)
        _move(net, min(int(-heat * math.log(uniform(rng))), 8) * roomy, rng)
        if state.gates < state.best:
            _remember(net)
    return int(state.work)
