"""Parities of flags, which are solved for because no part of one tells anything."""

from collections.abc import Iterator
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from bpnumba.guided_classes.features import EQUALS, Feature, combine
from bpnumba.guided_classes.information import Goal
from bpnumba.guided_classes.pool import FeaturePool

FLAGS = 100  # the most that are tried together
TRIES = 3  # each on other rows, so that some try avoids the wrong labels
SPARE_ROWS = 12  # beyond one for each flag: each halves the chance of a false solution


class _Sum(NamedTuple):
    """Of some columns, modulo 2."""

    bits: int  # one for each row
    members: frozenset[int]


def parities(pool: FeaturePool, goal: Goal) -> Iterator[Feature]:
    """Chains of `=` over a `pool`'s flags that give a `goal`'s labels on a few random rows."""
    flags = sorted(pool.some(pool.flags, FLAGS), key=lambda flag: flag.size)
    if not flags:
        return
    for _ in range(TRIES):
        sample = goal.take(pool.random.permutation(len(goal.rows))[: len(flags) + SPARE_ROWS])
        always = np.ones(len(sample.rows), bool)
        columns = [always, *(flag.values[sample.rows] for flag in flags)]
        members = solve(columns, sample.labels == sample.labels[0])
        pool.spend(22_000 + 30 * len(flags) ** 2)
        chosen = [flag for place, flag in enumerate(flags, 1) if place in members]
        if chosen:
            yield reduce(partial(combine, EQUALS), chosen)


def solve(columns: list[np.ndarray], target: np.ndarray) -> frozenset[int]:
    """The places of Boolean `columns` that sum to a `target` modulo 2, or none if none do.

    This is Gaussian elimination, which neither NumPy nor SciPy has for bits.
    """
    basis: list[_Sum] = []
    for place, packed in enumerate(np.packbits([*columns, target], axis=1)):
        rest = _Sum(int.from_bytes(packed.tobytes()), frozenset([place]))
        for known in basis:
            if rest.bits ^ known.bits < rest.bits:  # it has the known one's highest bit
                rest = _Sum(rest.bits ^ known.bits, rest.members ^ known.members)
        if rest.bits:
            basis.append(rest)
    return frozenset() if rest.bits else rest.members - {len(columns)}
