"""What a circuit asks of one gate, what may stand in for it, and putting that in its place.

A gate matters only on the rows where inverting it changes an output that matters. Whatever agrees
with it on those alone keeps the circuit right. The literals that do not depend on the gate are its
divisors.
"""

from typing import Any, NamedTuple

import numpy as np

from bpnumba.circuits.and_graphs import TRUE, literal_of, negated, node_of, substituted
from bpnumba.circuits.network import Network, conjoin, mask_of
from bpnumba.kernels.jit import ONE, ZERO, copy, counters, kernel, wide
from bpnumba.kernels.records import record

CONE_BITS = 64
COUNTS = counters(
    "divisors",
    "freed",  # the gates that only the surveyed one keeps in use, and those made since
)


class Survey(NamedTuple):
    """A network as one of its gates sees it."""

    off_set: np.ndarray  # [word]: the rows on which the gate must be 0
    on_set: np.ndarray
    divisors: np.ndarray  # literals
    twins: np.ndarray  # [node]: the row of `columns` that it has when the gate is inverted
    needed: np.ndarray  # [node]: whether it would stay in use without the gate
    cones: np.ndarray  # [node]: a bit for each freed gate that using this node would keep
    dependents: np.ndarray  # workspace for `replace`, as is the next
    dropped: np.ndarray
    counts: Any  # a record of COUNTS


def new_survey(network: Network) -> Survey:
    """Room to survey the gates of a `network`."""
    nodes = len(network.fanins)
    words = network.columns.shape[1]
    return Survey(
        off_set=np.zeros(words, np.uint64),
        on_set=np.zeros(words, np.uint64),
        divisors=np.zeros(2 * nodes, np.int32),
        twins=np.arange(nodes, dtype=np.int32),
        needed=np.zeros(nodes, bool),
        cones=np.zeros(nodes, np.uint64),
        dependents=np.zeros(nodes, np.int32),
        dropped=np.zeros(nodes, np.int32),
        counts=record(COUNTS),
    )


@kernel
def take_survey(network: Network, survey: Survey, gate: int) -> None:
    """Fill a `survey` for one `gate` of a `network`."""
    _mark_needed(network, survey, gate)
    twins = _simulate_inverted(network, survey, gate)
    _find_cares(network, survey, gate)
    words = network.columns.shape[1]
    network.state.work += 200 + 6 * network.state.gates + (twins + 4) * (6 + words // 3)


@kernel(inline=True)
def _mark_needed(network: Network, survey: Survey, gate: int) -> None:
    needed = survey.needed
    for node in range(len(needed)):
        needed[node] = False
    for literal in network.outputs:
        needed[node_of(literal)] = True
    for node in network.order[: network.state.gates][::-1]:
        keeps_fanins = needed[node] & (node != gate)
        needed[node_of(network.fanins[node, 0])] |= keeps_fanins
        needed[node_of(network.fanins[node, 1])] |= keeps_fanins


@kernel(inline=True)
def _simulate_inverted(network: Network, survey: Survey, gate: int) -> int:
    """Give a twin to each node that depends on the gate, and count them. The rest are divisors."""
    twins = survey.twins
    first_twin = len(twins)
    twin = first_twin
    survey.counts.freed = 0
    divisors = literal_of(network.first_gate)
    for literal in range(divisors):
        survey.divisors[literal] = literal
    for node in network.order[: network.state.gates]:
        a = network.fanins[node, 0]
        b = network.fanins[node, 1]
        twins[node] = node
        survey.cones[node] = 0
        if node == gate:
            conjoin(network.columns, twin, negated(literal_of(gate)), TRUE)
        elif max(twins[node_of(a)], twins[node_of(b)]) >= first_twin:
            twin_a = substituted(a, literal_of(twins[node_of(a)]))
            twin_b = substituted(b, literal_of(twins[node_of(b)]))
            conjoin(network.columns, twin, twin_a, twin_b)
        else:
            survey.divisors[divisors] = literal_of(node)
            survey.divisors[divisors + 1] = negated(literal_of(node))
            divisors += 2
            if not survey.needed[node]:
                _give_cone(network, survey, node)
            continue
        twins[node] = twin
        twin += 1
    survey.counts.divisors = divisors
    return twin - first_twin


@kernel(inline=True)
def _find_cares(network: Network, survey: Survey, gate: int) -> None:
    columns = network.columns
    cares = survey.on_set
    for w in range(len(cares)):
        cares[w] = 0
    for output, literal in enumerate(network.outputs):
        node = node_of(literal)
        twin = survey.twins[node]
        if twin != node:
            for w in range(len(cares)):
                cares[w] |= (columns[node, w] ^ columns[twin, w]) & network.cares[output, w]
    for w in range(len(cares)):
        survey.off_set[w] = cares[w] & ~columns[gate, w]
        survey.on_set[w] = cares[w] & columns[gate, w]


@kernel(inline=True)
def _give_cone(network: Network, survey: Survey, node: int) -> None:
    """Past CONE_BITS gates the bits repeat, which only makes a list look cheaper than it is."""
    own = ONE << np.uint64(survey.counts.freed % CONE_BITS)
    a = node_of(network.fanins[node, 0])
    b = node_of(network.fanins[node, 1])
    survey.cones[node] = own | survey.cones[a] | survey.cones[b]
    survey.counts.freed += 1


@kernel
def new_gate(network: Network, survey: Survey, a: int, b: int) -> int:
    """Add to a `network` and its `survey` the AND of the literals `a` and `b`; return its own."""
    node = wide(network.order[network.state.gates])
    network.state.gates += 1
    network.fanins[node, 0] = a
    network.fanins[node, 1] = b
    survey.twins[node] = node
    conjoin(network.columns, node, a, b)
    _give_cone(network, survey, node)
    return literal_of(node)


@kernel
def replace(network: Network, survey: Survey, gate: int, literal: int) -> None:
    """Put a `literal` in place of the `gate` of a `survey`, and bring the `network` up to date."""
    dependents = survey.dependents[: _reorder(network, survey, gate, literal)]
    changed = ZERO
    for w, word in enumerate(network.columns[gate]):
        changed |= word ^ network.columns[node_of(literal), w] ^ mask_of(literal)
    for node in dependents:
        _redirect(network.fanins[node], gate, literal)
        if changed:
            conjoin(network.columns, node, network.fanins[node, 0], network.fanins[node, 1])
    _redirect(network.outputs, gate, literal)
    simulated_words = network.columns.shape[1] if changed else 0
    network.state.work += 2 * network.state.gates + len(dependents) * (4 + simulated_words // 2)


@kernel(inline=True)
def _reorder(network: Network, survey: Survey, gate: int, literal: int) -> int:
    """Drop the gates left idle, and move the gate's dependents to the end. Returns their number."""
    order = network.order
    kept_cone = survey.cones[node_of(literal)]
    kept = 0
    dependents = 0
    dropped = 0
    for node in order[: network.state.gates]:
        depends = survey.twins[node] != node
        # An idle gate above this one must go too, since it may read one that goes.
        idle = not survey.needed[node] if depends else (survey.cones[node] & ~kept_cone) != 0
        if node == gate or idle:
            survey.dropped[dropped] = node
            dropped += 1
        elif depends:
            survey.dependents[dependents] = node
            dependents += 1
        else:
            order[kept] = node
            kept += 1
    gates = kept + dependents
    network.state.gates = gates
    copy(order[kept:gates], survey.dependents)
    copy(order[gates : gates + dropped], survey.dropped)
    return dependents


@kernel(inline=True)
def _redirect(readers: np.ndarray, gate: int, literal: int) -> None:
    for i in range(len(readers)):
        if node_of(readers[i]) == gate:
            readers[i] = substituted(readers[i], literal)
