"""Subprograms that the target is built from, found by merging its variables two at a time."""

from collections.abc import Iterator
from itertools import combinations, islice

import numpy as np

from bpnumba.guided_discrete.library import Pool, enumerate_archive, join, new_pool, program_of
from bpnumba.instructions import Instruction
from bpnumba.kernels.interpret import unpack
from bpnumba.kernels.jit import kernel
from bpnumba.kernels.rng import mix

MERGERS = 512


@kernel
def _first_merger(
    tables: np.ndarray, pairs: np.ndarray, rest: np.ndarray, target: np.ndarray, seen: np.ndarray
) -> tuple[int, int]:
    """The first table whose value on `pairs`, with the key `rest`, decides the target, or -1.

    Also the tests read. `seen` is a hash table that forgets, which can only let a wrong one pass.
    """
    read = 0
    for merger in range(len(tables)):
        for test in range(len(target)):
            key = mix(rest[test] + np.uint64(merger << 8 | tables[merger, pairs[test]]))
            slot, stamp = key % np.uint64(len(seen)), key << np.uint64(8) | np.uint64(target[test])
            read += 1
            if 0 < seen[slot] ^ stamp < 256:
                break
            seen[slot] = stamp
        else:
            return merger, read
    return -1, read


def decompose(
    pool: Pool, instructions: tuple[Instruction, ...], inputs: np.ndarray, target: np.ndarray
) -> Iterator[int]:
    """Add each merger that loses nothing of the target to the pool; yield the work done."""
    values = pool.algebra.values
    mergers = new_pool(instructions, np.indices((values, values), np.uint8).reshape(2, -1), MERGERS)
    yield from islice(enumerate_archive(mergers, instructions, MERGERS), 100)
    tables = unpack(mergers.columns[:, : mergers.used[0]].T.copy(), values, values**2).copy()
    features, seen = dict(enumerate(inputs)), np.zeros(16 * len(target) + 1021, np.uint64)
    rng = np.random.default_rng(0)
    while len(features) > 1:
        keys = {f: column * rng.integers(2**64, dtype=np.uint64) for f, column in features.items()}
        whole = sum(keys.values())
        for a, b in sorted(combinations(features, 2), key=lambda two: pool.sizes[list(two)].sum()):
            pairs = features[a].astype(np.int64) * values + features[b]
            rest = whole - keys[a] - keys[b] + rng.integers(2**64, dtype=np.uint64)
            merger, read = _first_merger(tables, pairs, rest, target, seen)
            yield 20_000 + 5 * read + 3 * len(target)
            if merger >= 0:
                break
        else:
            return
        if len(features) == 2:  # the last merger should be the target, not merely decide it
            merger = next((m for m, t in enumerate(tables) if (t[pairs] == target).all()), merger)
        merged = program_of(mergers, merger, instructions).fold(
            (a, b).__getitem__, int, lambda each, args: join(pool, each.token, *[*args, 0, 0][:3])
        )
        del features[a], features[b]
        features[merged] = tables[merger, pairs]
