"""Choosing the part that suits a parent, from traces alone. Not in the paper.

No program is run for it: a part's column and that of the subtree that it would replace are known.
"""

import numpy as np

from bpnumba.bpgp.archive import draw
from bpnumba.bpgp.evaluation import Tests
from bpnumba.bpgp.node_store import NodeStore
from bpnumba.kernels.arithmetic import Arithmetic, Row
from bpnumba.kernels.interpret import Algebra
from bpnumba.kernels.jit import by_class, kernel, popcount
from bpnumba.kernels.rng import Rng


@kernel(inline=True)
def _overlap(machine: Algebra, output: Row, target: Row, old: Row, new: Row, joins: bool) -> float:
    changed = 0
    wrong = 0
    for w in range(len(output)):
        changed += popcount(old[w] ^ new[w])
        wrong += popcount((old[w] ^ new[w]) & (output[w] ^ target[w]))
    return wrong / (changed + 1)


@kernel(inline=True)
def _projection(
    machine: Arithmetic, output: Row, target: Row, old: Row, new: Row, joins: bool
) -> float:
    along = 0.0
    length = 0.0
    for i in range(len(output)):
        change = new[i] if joins else new[i] - old[i]
        along += change * (target[i] - output[i])
        length += change * change
    return along * along / length


# How well the change from `old` to `new` lines up with what is wrong in `output`.
_alignment = by_class({Algebra: _overlap, Arithmetic: _projection})


@kernel
def aimed(
    store: NodeStore,
    tests: Tests,
    rng: Rng,
    entries: np.ndarray,
    greatest: float,
    parent: int,
    place: int,
    joins: bool,
    draws: int,
) -> int:
    """Of some `draws` from the archive's `entries`, the part that best suits a `place`.

    That is the part whose change there falls most on the tests that the `parent` gets wrong.
    `greatest` bounds the utilities, and `joins` says that the subtree at the place will stay.
    """
    output = store.trace[store.code[parent]]
    old = store.trace[store.code[place]]
    best = entries[draw(entries, greatest, rng)].program
    record = 0.0
    for _ in range(draws):
        part = entries[draw(entries, greatest, rng)].program
        new = store.trace[store.code[part]]
        alignment = _alignment(tests.machine, output, tests.target[0], old, new, joins)
        if alignment > record:
            best = part
            record = alignment
    return int(best)
