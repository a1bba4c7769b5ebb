"""The tests that rules choose from: Boolean entries, fitted thresholds and sets of chars."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bpnumba.synthesis.engine.goals import Goal
from bpnumba.synthesis.language.expressions import Node, call, constant, negated, number
from bpnumba.synthesis.language.kinds import BOOL, CHAR, INT, NUMBERS, TEXT

WORD_BITS = 64
TEST_WORK = 625  # of one test, for each term and word of rows, over a whole beam search
MOST_SET = 12  # chars
SET_FEATURES = 4
SORT_WORK = 50  # of a feature, for each row
MOST_DIVISOR = 501
FEWEST_MULTIPLES = 3
# Round numbers, the roundest first, as multiples of a step.
STEPS = np.array([factor * 10.0**power for power in range(9, -5, -1) for factor in (5, 1)])
CUT_DECIMALS = 4
TEST_COST = 5  # beside its subject, and its digits or chars
FULL_DIGITS = 8  # of a cut that is not round
FEWEST_TESTS = 40
CUTS_PER_TERM = 4


class Tests(NamedTuple):
    """Tests on the sampled rows, with a bit for each row."""

    passes: np.ndarray
    errors: np.ndarray
    costs: np.ndarray


class Family(NamedTuple):
    """Tests of one sort."""

    columns: np.ndarray  # [test, row]: 0, 1 or NaN
    costs: np.ndarray
    node: Callable[[int], Node]


def packed(marks: np.ndarray) -> np.ndarray:
    """Each row of Boolean `marks` as words of bits."""
    padded = np.zeros((len(marks), -(-marks.shape[1] // WORD_BITS) * WORD_BITS), bool)
    padded[:, : marks.shape[1]] = marks
    return np.packbits(padded, axis=1).view(np.uint64)


def _entries(goal: Goal, most: float) -> Family:
    archive = goal.archive
    entries = archive.of(BOOL, most=most)
    return Family(
        archive.values[entries], archive.costs[entries], lambda i: archive.node(entries[i])
    )


def _separating(goal: Goal) -> np.ndarray:
    """Where the target has few values, the features along which it changes least often."""
    classes = len(np.unique(goal.sampled))
    if classes > MOST_SET:
        return np.empty(0, int)
    entries = goal.archive.of(*NUMBERS, most=goal.affordable(SORT_WORK))
    columns = goal.archive.values[entries]
    goal.heap.charge(SORT_WORK * columns.size / 2)
    changes = np.count_nonzero(np.diff(goal.sampled[np.argsort(columns, axis=1)]), axis=1)
    return entries[np.argsort(changes, kind="stable")[:SET_FEATURES]]


def _multiples(goal: Goal, regions: np.ndarray) -> Family:
    """For each region, the least numbers whose multiples all lie in it."""
    found = []
    for leaf in goal.scope.main(INT)[:2]:
        column = goal.space.scope.rows.evaluate(leaf)
        if np.isnan(column).any():
            continue
        divisors = np.arange(2, min(np.abs(column).max() / 2, MOST_DIVISOR), dtype=int)
        multiples = column.astype(int) % divisors[:, None] == 0
        goal.heap.charge(10 * multiples.size, calls=10)
        common = multiples.sum(axis=1) >= FEWEST_MULTIPLES
        for region in regions:
            pure = np.flatnonzero(common)[~(multiples[common] & ~region).any(axis=1)]
            for place in pure[np.argsort(-multiples[pure].sum(axis=1), kind="stable")[:2]]:
                found.append((call("divides", number(divisors[place]), leaf), multiples[place]))
    nodes = [node for node, _ in found]
    columns = np.array([column for _, column in found], float).reshape(-1, regions.shape[1])
    return Family(columns, np.array([node.cost for node in nodes], int), nodes.__getitem__)


def _thresholds(goal: Goal, regions: np.ndarray, most: float) -> Family:
    """Cuts at each end of the values that a feature takes in a region, at round numbers."""
    archive = goal.archive
    entries = np.union1d(archive.of(*NUMBERS, most=most), _separating(goal))
    columns = archive.values[entries]
    order = np.argsort(columns, axis=1, kind="stable")
    ranked = np.take_along_axis(columns, order, axis=1)
    inside = regions[:, order]  # [region, feature, rank]
    feature = np.broadcast_to(np.arange(len(entries)), inside.shape[:2]).ravel()
    lows = ranked[feature, inside.argmax(axis=2).ravel()]
    highs = ranked[feature, -1 - inside[:, :, ::-1].argmax(axis=2).ravel()]
    below = (ranked[feature] < lows[:, None]).sum(axis=1)
    up_to = (ranked[feature] <= highs[:, None]).sum(axis=1)
    width = columns.shape[1] + 1
    cuts = np.unique(np.concatenate([feature * width + below, feature * width + up_to]))
    feature, rank = np.divmod(cuts, width)
    real = (rank > 0) & (rank < (~np.isnan(columns)).sum(axis=1)[feature])
    feature = feature[real]
    low = ranked[feature, rank[real] - 1]
    high = ranked[feature, rank[real]]
    rounded = np.round(np.round((low + high)[:, None] / 2 / STEPS) * STEPS, CUT_DECIMALS)
    fits = (low[:, None] <= rounded) & (rounded <= high[:, None])
    roundest = fits.argmax(axis=1)
    cut = np.where(fits.any(axis=1), rounded[np.arange(len(low)), roundest], high)
    digits = np.ceil(np.log10(1 + np.abs(cut) / STEPS[roundest]) + (roundest % 2 == 0) / 3)
    costs = (
        archive.costs[entries[feature]]
        + TEST_COST
        + 2 * np.where(fits.any(axis=1), digits, FULL_DIGITS)
    )
    passes = np.where(np.isnan(columns[feature]), np.nan, columns[feature] <= low[:, None])
    goal.heap.charge(12 * inside.size + 80 * columns.size, calls=80)

    def node(test: int) -> Node:
        subject = archive.node(entries[feature[test]])
        name = "at_most" if cut[test] == low[test] else "less"
        return call(name, subject, number(cut[test], subject.kind))

    return Family(passes, costs.astype(int), node)


def _sets(goal: Goal, regions: np.ndarray) -> Family:
    """For each region, the chars of a feature that occur in it, and those that occur only there."""
    archive = goal.archive
    found = {}
    for entry in archive.of(CHAR, most=SET_FEATURES):
        if archive.node(entry).name == "chr":
            continue
        column = archive.values[entry]
        known = ~np.isnan(column)
        for region in regions:
            inside = set(column[region & known].tolist())
            goal.heap.charge(calls=6)
            for chars in (inside, inside - set(column[~region & known].tolist())):
                if 0 < len(chars) <= MOST_SET:
                    text = "".join(chr(int(char)) for char in sorted(chars))
                    found[entry, text] = np.where(known, np.isin(column, list(chars)), np.nan)
    keys = list(found)

    def node(test: int) -> Node:
        entry, text = keys[test]
        if len(text) == 1:
            return call("equal", archive.node(entry), constant(CHAR, text))
        return call("contains", constant(TEXT, text), archive.node(entry))

    columns = np.array(list(found.values())).reshape(len(keys), archive.rows)
    return Family(
        columns, np.array([archive.costs[e] + TEST_COST + len(t) for e, t in keys], int), node
    )


def tests_for(goal: Goal, rights: np.ndarray, terms: int) -> tuple[Tests, Callable[[int], Node]]:
    """Tests that may tell where each of a number of `terms` of `goal` is right, by `rights`.

    Each is followed by its opposite. The function gives a test's expression.
    """
    words = max(rights.shape[1] / WORD_BITS, 1)
    most = FEWEST_TESTS + goal.work / (TEST_WORK * terms * words)
    regions = np.concatenate([rights, ~rights])
    families = [
        _entries(goal, most),
        _thresholds(goal, regions, SET_FEATURES + most / (CUTS_PER_TERM * terms)),
    ]
    families += [_sets(goal, regions), _multiples(goal, regions)]
    columns = np.concatenate([family.columns for family in families])
    goal.heap.charge(6 * columns.size, calls=40)
    passes = np.stack([packed(columns == 1), packed(columns == 0)], axis=1)
    errors = np.repeat(packed(np.isnan(columns)), 2, axis=0)
    costs = np.repeat(np.concatenate([family.costs for family in families]), 2)
    costs[1::2] += 1

    def node(test: int) -> Node:
        place, opposite = divmod(test, 2)
        for family in families:
            if place < len(family.costs):
                break
            place -= len(family.costs)
        return negated(family.node(place)) if opposite else family.node(place)

    return Tests(passes.reshape(errors.shape), errors, costs), node
