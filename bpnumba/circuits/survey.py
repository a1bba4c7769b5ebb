"""What a circuit asks of one gate, what may stand in for it, and putting that in its place.

A gate matters only on the rows where inverting it changes an output that matters. Whatever agrees
with it on those alone keeps the circuit right. The nodes that do not depend on the gate are its
divisors.
"""

from typing import Any, NamedTuple

import numpy as np

from bpnumba.circuits.and_graphs import TRUE, literal_of, negated, node_of, substituted
from bpnumba.circuits.columns import conjoin
from bpnumba.circuits.network import SPARE_COLUMNS, Network, count_reads, evaluate
from bpnumba.kernels.jit import ONE, ONES, WORD_BITS, ZERO, counters, kernel, wide
from bpnumba.kernels.records import record
from bpnumba.kernels.vectors import WIDTH, load, spread, store

DEAD = ONES  # as a shift
COUNTS = counters("dependents", "loose", "covering")


class Survey(NamedTuple):
    """A network as one of its gates sees it."""

    on_set: int  # the spare column of the rows on which the gate must be 1
    off_set: int
    subset: int  # a spare column for a part of either
    first_twin: int
    # [node]: how far on its twin lies, which is its column with the gate inverted; 0 for a divisor
    shifts: np.ndarray
    dependents: np.ndarray  # the gate and all that depends on it, which are out of the order
    # The gates that only the surveyed one kept in use, and those made since, each after its fanins.
    # They do not count as readers.
    loose: np.ndarray
    cones: np.ndarray  # [node]: a bit for each loose gate that using this node would keep
    covering: np.ndarray  # literals of divisors, as `find_covering` lists them
    counts: Any  # a record of COUNTS


def new_survey(network: Network) -> Survey:
    """Room to survey the gates of a `network`."""
    nodes = len(network.fanins)
    shifts = np.zeros(nodes, np.uint64)
    shifts[network.first_gate + network.state.gates :] = DEAD
    return Survey(
        on_set=nodes,
        off_set=nodes + 1,
        subset=nodes + 2,
        first_twin=nodes + SPARE_COLUMNS,
        shifts=shifts,
        dependents=np.zeros(nodes, np.uint32),
        loose=np.zeros(nodes, np.uint32),
        cones=np.zeros(nodes, np.uint64),
        covering=np.zeros(literal_of(nodes), np.uint32),
        counts=record(COUNTS),
    )


@kernel(inline=True)
def open_survey(network: Network, survey: Survey, place: int) -> bool:
    """Fill a `survey` for the gate at a `place` in a `network`'s order, unless it has died."""
    gate = wide(network.order[place])
    is_alive = survey.shifts[gate] != DEAD
    survey.shifts[gate] |= np.uint64(is_alive)
    _simulate_inverted(network, survey, _take_out(network, survey, place))
    if is_alive:
        _find_sets(network, survey, gate)
        _loosen(network, survey, gate)
    return bool(is_alive)


@kernel(inline=True)
def _take_out(network: Network, survey: Survey, first_place: int) -> int:
    """Move the dependents and the dead from this place on to `dependents`, and count them."""
    shifts = survey.shifts
    order = network.order
    listed = network.state.listed
    kept = np.uint64(first_place)
    taken = ZERO
    # No branch here could be predicted, and a store whose address waits for a load is as slow.
    for start in range(first_place, listed, WORD_BITS):
        nodes = order[start : min(start + WORD_BITS, listed)]
        marks = ZERO
        for i in range(len(nodes)):
            node = nodes[i]
            a = node_of(network.fanins[node, 0])
            b = node_of(network.fanins[node, 1])
            shift = shifts[node] | shifts[a] | shifts[b]
            shifts[node] = shift
            marks |= np.uint64(shift != 0) << np.uint64(i)
        for node in nodes:
            order[kept] = node
            survey.dependents[taken] = node
            taken += marks & ONE
            kept += ~marks & ONE
            marks >>= ONE
    network.state.work += 4 * (listed - first_place)
    network.state.listed = kept
    return wide(taken)


@kernel(inline=True)
def _twin_of(survey: Survey, literal: int) -> int:
    return literal + literal_of(wide(survey.shifts[node_of(literal)]))


@kernel(inline=True)
def _simulate_inverted(network: Network, survey: Survey, taken: int) -> None:
    """Give a twin to each dependent. The dead join the unused, behind the dependents' places."""
    count = 0
    unused = network.state.listed + taken
    for node in survey.dependents[:taken]:
        if survey.shifts[node] == DEAD:
            unused -= 1
            network.order[unused] = node
            continue
        a = _twin_of(survey, wide(network.fanins[node, 0]))
        b = _twin_of(survey, wide(network.fanins[node, 1]))
        if count == 0:
            a = negated(literal_of(wide(node)))
            b = TRUE
        twin = survey.first_twin + count
        conjoin(network.columns, twin, a, b)
        survey.shifts[node] = twin - wide(node)
        survey.dependents[count] = node
        count += 1
    survey.counts.dependents = count


@kernel(inline=True)
def _find_sets(network: Network, survey: Survey, gate: int) -> None:
    columns = network.columns
    words = columns.shape[1]
    for word in range(0, words, WIDTH):
        cares = spread(ZERO)
        for output in range(len(network.outputs)):
            node = node_of(network.outputs[output])
            twin = node + survey.shifts[node]
            flips = load(columns[node], word) ^ load(columns[twin], word)
            cares = cares | (flips & load(network.cares[output], word))
        ones = cares & load(columns[gate], word)
        store(columns[survey.on_set], word, ones)
        store(columns[survey.off_set], word, cares ^ ones)
    network.state.work += (survey.counts.dependents + len(network.outputs)) * (6 + words // 12)


@kernel(inline=True)
def _loosen(network: Network, survey: Survey, gate: int) -> None:
    loose = survey.loose
    loose[0] = gate
    found = 1
    done = 0
    while done < found:
        for side in range(2):
            node = node_of(network.fanins[loose[done], side])
            network.readers[node] -= 1
            loose[found] = node
            found += (network.readers[node] == 0) & (node >= network.first_gate)
        done += 1
    for i in range(found // 2):
        last = loose[found - 1 - i]
        loose[found - 1 - i] = loose[i]
        loose[i] = last
    survey.counts.loose = 0
    for i in range(found):
        _add_loose(network, survey, wide(loose[i]))
    network.state.gates -= found
    network.state.work += 12 * found


@kernel(inline=True)
def _add_loose(network: Network, survey: Survey, node: int) -> None:
    """Past a word of gates the bits of cones repeat, which only makes a list look cheaper."""
    own = ONE << np.uint64(survey.counts.loose % WORD_BITS)
    a = node_of(network.fanins[node, 0])
    b = node_of(network.fanins[node, 1])
    survey.cones[node] = own | survey.cones[a] | survey.cones[b]
    survey.loose[survey.counts.loose] = node
    survey.counts.loose += 1


@kernel(inline=True)
def new_gate(network: Network, survey: Survey, a: int, b: int) -> int:
    """Add to a `network` and its `survey` the AND of the literals `a` and `b`; return its own."""
    node = wide(network.order[network.state.listed + survey.counts.dependents])
    network.order[network.state.listed] = node
    network.state.listed += 1
    network.state.nodes = max(network.state.nodes, node + 1)
    network.fanins[node, 0] = a
    network.fanins[node, 1] = b
    survey.shifts[node] = 0
    evaluate(network, node)
    _add_loose(network, survey, node)
    return literal_of(node)


@kernel(inline=True)
def close_survey(network: Network, survey: Survey, literal: int) -> None:
    """Put a `literal` in place of the gate of a `survey`, and bring the `network` up to date."""
    gate = wide(survey.dependents[0])
    if node_of(literal) != gate:
        _replace(network, survey, gate, literal)
    for i in range(survey.counts.dependents):
        node = survey.dependents[i]
        survey.shifts[node] = 0
        network.order[network.state.listed + i] = node
    network.state.listed += survey.counts.dependents
    for i in range(survey.counts.loose - 1, -1, -1):
        node = survey.loose[i]
        in_use = wide(network.readers[node] > 0)
        count_reads(network, wide(node), in_use)
        network.state.gates += in_use
        survey.shifts[node] = ZERO if in_use else DEAD
        survey.cones[node] = 0


@kernel(inline=True)
def _replace(network: Network, survey: Survey, gate: int, literal: int) -> None:
    """A dependent keeps its twin here only if its column changes."""
    shifts = survey.shifts
    network.readers[node_of(literal)] += network.readers[gate]
    network.readers[gate] = 0
    for output in range(len(network.outputs)):
        network.outputs[output] = _redirected(wide(network.outputs[output]), gate, literal)
    evaluated = 0
    for i in range(1, survey.counts.dependents):
        node = survey.dependents[i]
        a = wide(network.fanins[node, 0])
        b = wide(network.fanins[node, 1])
        changed = False
        if shifts[node_of(a)] | shifts[node_of(b)]:
            network.fanins[node, 0] = _redirected(a, gate, literal)
            network.fanins[node, 1] = _redirected(b, gate, literal)
            changed = evaluate(network, wide(node))
            evaluated += 1
        shifts[node] = changed
    words = network.columns.shape[1]
    network.state.work += 2 * survey.counts.dependents + evaluated * (18 + words // 12)


@kernel(inline=True)
def _redirected(reader: int, gate: int, literal: int) -> int:
    return substituted(reader, literal) if node_of(reader) == gate else reader
