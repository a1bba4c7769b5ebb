"""The choice of parents among Push programs."""

import numpy as np

from bpnumba.kernels.containers import tournament
from bpnumba.kernels.interpret import one_hot
from bpnumba.kernels.jit import ONES, kernel, lowest_bit, popcount
from bpnumba.kernels.rng import Rng, below

WORD_BITS = 64


@kernel
def tournaments(rng: Rng, fitness: np.ndarray, size: int, chosen: np.ndarray) -> None:
    """Fill `chosen` with the winners, by least `fitness`, of tournaments of this `size`."""
    for i in range(len(chosen)):
        chosen[i] = tournament(rng, fitness, size)


def lexicase(
    rng: Rng, right: np.ndarray, fitness: np.ndarray, size: int, chosen: np.ndarray
) -> None:
    """Fill `chosen` by lexicase selection on `right` [program, case].

    Programs that pass the same cases are filtered as one group. A tournament of this `size` on
    `fitness` picks a member of the group that is left.
    """
    packed = np.packbits(right, axis=1)
    behaviors = packed.view(f"V{packed.shape[1]}").ravel()
    order = np.argsort(behaviors, kind="stable")
    behaviors = behaviors[order]
    starts = np.flatnonzero(np.concatenate([[True], behaviors[1:] != behaviors[:-1], [True]]))
    passes = one_hot(right[order[starts[:-1]]].T, 2)[:, 1].copy()
    _lexicase(rng, passes, starts, fitness[order], size, chosen)
    chosen[:] = order[chosen]


@kernel(allocates=True)
def _lexicase(
    rng: Rng,
    passes: np.ndarray,
    starts: np.ndarray,
    fitness: np.ndarray,
    size: int,
    chosen: np.ndarray,
) -> None:
    """`passes` [case, word] has a bit for each group, and `starts` says where its members are."""
    cases = np.arange(len(passes))
    left = np.empty_like(passes[0])
    for i in range(len(chosen)):
        left.fill(ONES)
        for turn in range(len(cases)):
            drawn = turn + below(rng, len(cases) - turn)
            case = cases[drawn]
            cases[drawn] = cases[turn]
            cases[turn] = case
            if _filter(left, passes[case]) == 1:
                break
        group = _first_bit(left)
        members = fitness[starts[group] : starts[group + 1]]
        chosen[i] = starts[group] + tournament(rng, members, size)


@kernel(inline=True)
def _filter(left: np.ndarray, passing: np.ndarray) -> int:
    """Keep the groups that pass a case, unless none does. Returns how many pass."""
    count = 0
    for w in range(len(left)):
        count += popcount(left[w] & passing[w])
    if count:
        for w in range(len(left)):
            left[w] &= passing[w]
    return count


@kernel(inline=True)
def _first_bit(words: np.ndarray) -> int:
    w = 0
    while not words[w]:
        w += 1
    return WORD_BITS * w + int(lowest_bit(words[w]))
