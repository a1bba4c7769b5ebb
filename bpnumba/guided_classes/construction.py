"""New tests for rows that the pool's tests sort badly."""

import math
from collections.abc import Iterator
from functools import partial, reduce

import numpy as np

from bpnumba.guided_classes.features import (
    Feature,
    Goal,
    Pool,
    between,
    combine,
    compare,
    information,
)
from bpnumba.kernels.jit import kernel

ROWS, CUTS = 384, 12  # the sample that a beam search sees, and the cuts that rate a subprogram
UFUNCS = {
    **{"+": np.add, "-": np.subtract, "*": np.multiply, "%": np.divide},
    **{"=": np.equal, "<": np.less, ">": np.greater},
}


@kernel(reorder=True)
def tally_cuts(
    columns: np.ndarray, weights: np.ndarray, ends: np.ndarray, cuts: np.ndarray, passed: np.ndarray
) -> None:
    """Fill passed[label, column, cut, (below, equal)]. Rows are sorted by label, up to `ends`."""
    for c in range(len(columns)):
        for k, cut in enumerate(cuts[c]):
            if k and cut == cuts[c, k - 1]:
                continue
            start = 0
            for label, end in enumerate(ends):
                values, shares = columns[c, start:end], weights[start:end]
                below = equal = np.float32(0)
                for i in range(len(values)):
                    share = shares[i]
                    below += share if values[i] < cut else np.float32(0)
                    equal += share if values[i] == cut else np.float32(0)
                passed[label, c, k, 0], passed[label, c, k, 1], start = below, equal, end


def best_test(subject: Feature, goal: Goal) -> Feature | None:
    """The comparison of a subprogram with a constant that tells most about the goal."""
    values, places = np.unique(subject.values[goal.rows], return_inverse=True)
    if len(values) < 2 or not np.isfinite(subject.values).all():
        return None
    if subject.values.dtype == bool or np.all((subject.values == 0) | (subject.values == 1)):
        return subject._replace(values=subject.values != 0)
    totals = goal.totals()
    equal = np.bincount(goal.labels * len(values) + places, goal.weights, totals.size * values.size)
    equal = equal.reshape(len(totals), -1).astype(np.float32)
    of_cuts = information(equal[:, :-1].cumsum(axis=1), totals)
    of_values = information(equal, totals) * (values == np.round(values))
    cut, choices = of_cuts.argmax(), len(values)
    if of_values.max() > of_cuts[cut] + 0.01:
        test = compare(subject, "=", value := values[of_values.argmax()], choices)
        if subject.code.endswith(" -") and value == 0:  # a - b = 0 is a = b
            return Feature(subject.code[:-1] + "=", subject.size, subject.nats, test.values)
        return test
    return compare(subject, "<", between(*values[cut : cut + 2]), choices)


def beam_search(pool: Pool, goal: Goal, start: Feature | None) -> Iterator[Feature]:
    """Grow subprograms by one instruction and one atom at a time; yield the best of each length."""
    rng = pool.rng
    sample = rng.permutation(len(goal.rows))[:ROWS]
    sample = sample[np.argsort(goal.labels[sample], kind="stable")]
    seen = Goal(goal.rows[sample], goal.labels[sample], goal.weights[sample])
    weights, ends = seen.weights.astype(np.float32), np.bincount(seen.labels).cumsum()
    totals, probes = seen.totals(), rng.permutation(len(sample))[:CUTS]

    def rate(columns: np.ndarray) -> np.ndarray:
        passed = np.zeros((len(ends), len(columns), len(probes), 2), np.float32)
        tally_cuts(columns, weights, ends, np.sort(columns.take(probes, axis=1)), passed)
        pool.work += 60 + len(columns) * (len(sample) / 400 + len(ends) / 4)
        gains = information(passed.reshape(len(ends), -1), totals).reshape(len(columns), -1)
        return gains.max(axis=1) * len(goal.rows) / len(sample)

    # Fewer kinds of atom and of instruction let a search go deeper before it strays.
    squares = [curve for curve in pool.curves if curve.code.endswith("square")]
    kinds = [(pool.variables, 0.7), (pool.flags, 0.5), (pool.known, 0.25), (squares, 0.2)]
    atoms = [a for kind, chance in kinds if rng.random() < chance for a in pool.some(kind, 100)]
    atoms = atoms or pool.some(pool.variables, 200)
    names = [name for name in UFUNCS if name in pool.allowed and rng.random() < 0.5] or ["="]
    columns = np.array([atom.values[seen.rows] for atom in atoms], np.float32)
    nats = np.array([atom.nats for atom in atoms]) + 1.5
    barred = {"%": np.array([np.inf if atom.values.min() <= 0 else 0 for atom in atoms])}
    width = int(2 ** rng.uniform(0, 4))
    leaders = [atoms[i] for i in np.argsort(nats - rate(columns))[: (width + 1) // 2]]
    beam = [start] if start else leaders + pool.some(atoms, (width + 1) // 2)
    yield beam[0]
    children = np.empty((len(names), *columns.shape), np.float32)
    record, patience = -math.inf, 3
    while patience:
        merits = np.empty((len(beam), len(names), len(atoms)))
        for parent, merit in zip(beam, merits):
            for name, out in zip(names, children):
                UFUNCS[name](parent.values[seen.rows].astype(np.float32), columns, out=out)
            merit[:] = rate(children.reshape(-1, len(sample))).reshape(merit.shape)
            merit -= [(parent.nats + nats) / 2 + barred.get(name, 0) for name in names]
        # Equal merits nearly always mean one subprogram, written in two ways.
        distinct, places = np.unique(np.nan_to_num(-merits, nan=np.inf).round(3), return_index=True)
        best = zip(*np.unravel_index(places[:width], merits.shape))
        beam = [combine(names[n], beam[p], atoms[a]) for p, n, a in best]
        yield beam[0]
        record, patience = (-distinct[0], 2) if -distinct[0] > record else (record, patience - 1)


def parity(pool: Pool, goal: Goal) -> Iterator[Feature]:
    """Solve for the flags whose parity is the label: no part of a parity tells anything.

    Each try eliminates over a few random rows, so some try avoids the wrong labels.
    """
    flags = sorted(pool.some(pool.flags, 100), key=lambda flag: flag.size)
    for _ in range(3 if flags else 0):
        sample = pool.rng.permutation(len(goal.rows))[: len(flags) + 12]
        columns = [np.ones(len(sample), bool), *(flag.values[goal.rows[sample]] for flag in flags)]
        columns.append(goal.labels[sample] == goal.labels[sample[0]])
        basis: list[tuple[int, int]] = []
        for i, packed in enumerate(np.packbits(columns, axis=1)):
            bits, members = int.from_bytes(packed.tobytes()), 1 << i
            for known, its_members in basis:
                if bits ^ known < bits:
                    bits, members = bits ^ known, members ^ its_members
            if bits:
                basis.append((bits, members))
        pool.work += 50 + len(flags) ** 2 / 15
        if not bits and (chosen := [f for i, f in enumerate(flags, 1) if members >> i & 1]):
            yield reduce(partial(combine, "="), chosen)
