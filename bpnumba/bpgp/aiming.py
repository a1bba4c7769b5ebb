"""Choosing the part that suits a parent, from traces alone. Not in the paper.

No program is run for it: a part's column and that of the subtree that it would replace are known.
"""

from bpnumba.bpgp.archive import Archive
from bpnumba.bpgp.evaluation import Tests
from bpnumba.bpgp.node_store import NodeStore
from bpnumba.kernels.arithmetic import Arithmetic, Row
from bpnumba.kernels.interpret import Algebra
from bpnumba.kernels.jit import by_class, kernel, popcount
from bpnumba.kernels.rng import Rng, below


@kernel(inline=True)
def _overlap(machine: Algebra, output: Row, target: Row, old: Row, new: Row) -> float:
    changed = 0
    wrong = 0
    for w in range(len(output)):
        changed += popcount(old[w] ^ new[w])
        wrong += popcount((old[w] ^ new[w]) & (output[w] ^ target[w]))
    return wrong / (changed + 1)


@kernel(inline=True)
def _projection(machine: Arithmetic, output: Row, target: Row, old: Row, new: Row) -> float:
    along = 0.0
    length = 0.0
    for i in range(len(output)):
        change = new[i] - old[i]
        along += change * (target[i] - output[i])
        length += change * change
    return along * along / length


# How well the change from `old` to `new` lines up with what is wrong in `output`.
_alignment = by_class({Algebra: _overlap, Arithmetic: _projection})


@kernel
def aimed(
    store: NodeStore, tests: Tests, rng: Rng, archive: Archive, parent: int, place: int, count: int
) -> int:
    """Of `count` of the `archive`'s drawn parts in a row, the part that best suits a `place`.

    That is the part whose change falls most on the `tests` that the `parent` gets wrong.
    """
    output = store.trace[store.code[parent]]
    old = store.trace[store.code[place]]
    target = tests.target[0]
    first = below(rng, len(archive.drawn) - count + 1)
    best = archive.entries[archive.drawn[first]].program
    record = 0.0
    for entry in archive.drawn[first : first + count]:
        part = archive.entries[entry].program
        new = store.trace[store.code[part]]
        alignment = _alignment(tests.machine, output, target, old, new)
        if alignment > record:
            best = part
            record = alignment
    return int(best)
