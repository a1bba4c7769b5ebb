"""A sequence as one piece for each item of another: filters, insertions and expansions.

A few terms are chosen that can spell every target. Where the spelling leaves no doubt which piece
belongs to an item, that piece is a row of a new goal.
"""

import math
from collections.abc import Iterator

import numpy as np

from bpnumba.kernels.jit import kernel
from bpnumba.synthesis.engine.archive import Archive
from bpnumba.synthesis.engine.columns import Turns
from bpnumba.synthesis.engine.goals import Goal
from bpnumba.synthesis.engine.heap import Store
from bpnumba.synthesis.engine.machine import apply, occurs_at
from bpnumba.synthesis.engine.scopes import FAR, NEAR, Scope
from bpnumba.synthesis.language.expressions import TRUE, Node, call, constant, each
from bpnumba.synthesis.language.instructions import Op
from bpnumba.synthesis.language.kinds import BOOL, LISTS, TEXT, is_sequence, item_of
from bpnumba.synthesis.moves.sequences import DEEPEST_LOOP

MOST_TERMS = 5
MOST_STATES = 1 << 20  # items times target length, in one row
SCREEN_ROWS = 20
BEST_LENGTH = 8  # of the sequence in those rows
FEWEST_CANDIDATES = 30
CANDIDATE_WORK = 100  # for each turn
TERM_COST = 8
LONGEST_PIECE = 8  # where all are equally long
USUAL = 0.7  # the share of rows in which they must be
SPELLING_SHARE = 0.4
TURN_WORK = 2000
LEAST_WORK = 500_000
REACHED = 1  # from the start
USEFUL = 2  # and it leads on to the end
SURE = 0.3  # the share of items whose piece must be beyond doubt
ALIGNED_SHARE = 0.7
UNSPELT = 0.25  # the share of rows that may have no spelling
SPELT = 2.0  # the score of a whole target; a part of one scores below 1


@kernel
def _spell(
    store: Store,
    pieces: np.ndarray,
    terms: np.ndarray,
    first: int,
    items: int,
    target: float,
    states: np.ndarray,
) -> float:
    """How far terms can spell a target with one piece an item.

    Marks in `states` each pair of an item and a place in the target that can be reached.
    """
    width = store.lengths[int(target)] + 1
    if (items + 1) * width > len(states):
        return 0.0
    states[:width].fill(0)
    states[0] = REACHED
    progress = 0.0
    for item in range(items):
        states[(item + 1) * width : (item + 2) * width].fill(0)
        alive = False
        for place in range(width):
            if states[item * width + place]:
                store.work += 8 * len(terms)
                for term in terms:
                    piece = pieces[term, first + item]
                    if not math.isnan(piece) and occurs_at(store, target, piece, place):
                        end = place + store.lengths[int(piece)]
                        states[(item + 1) * width + end] = REACHED
                        progress = max(progress, min((item + 1) / (items + 1), end / width))
                        alive = True
        store.work += width
        if not alive:
            return progress
    return SPELT if states[(items + 1) * width - 1] else progress


@kernel
def _score(
    store: Store,
    pieces: np.ndarray,
    terms: np.ndarray,
    lengths: np.ndarray,
    targets: np.ndarray,
    states: np.ndarray,
    scores: np.ndarray,
) -> None:
    """How far the terms spell the first targets, with each row of pieces as the last term."""
    for candidate in range(len(scores)):
        terms[-1] = candidate
        scores[candidate] = 0
        first = 0
        for row in range(len(targets)):
            scores[candidate] += _spell(
                store, pieces, terms, first, lengths[row], targets[row], states
            )
            first += lengths[row]


@kernel
def _align(
    store: Store,
    pieces: np.ndarray,
    terms: np.ndarray,
    lengths: np.ndarray,
    targets: np.ndarray,
    states: np.ndarray,
    out: np.ndarray,
) -> int:
    """Write each item's piece, or NaN if it is in doubt, and count the rows with no spelling."""
    failures = 0
    first = 0
    for row in range(len(targets)):
        items = lengths[row]
        target = targets[row]
        width = store.lengths[int(target)] + 1
        if _spell(store, pieces, terms, first, items, target, states) < SPELT:
            failures += 1
            out[first : first + items].fill(math.nan)
        else:
            states[(items + 1) * width - 1] = USEFUL
            for item in range(items - 1, -1, -1):
                found = -1.0
                for place in range(width):
                    if not states[item * width + place]:
                        continue
                    for term in terms:
                        piece = pieces[term, first + item]
                        if math.isnan(piece) or not occurs_at(store, target, piece, place):
                            continue
                        if states[(item + 1) * width + place + store.lengths[int(piece)]] == USEFUL:
                            states[item * width + place] = USEFUL
                            found = piece if found == -1 or found == piece else math.nan
                out[first + item] = found
        first += items
    return failures


class Speller:
    """Chooses terms, in a loop over `sequence`, that spell the sampled targets of a `goal`."""

    def __init__(self, goal: Goal, sequence: Node, work: float) -> None:
        self.goal = goal
        self.sequence = sequence
        self.states = np.empty(MOST_STATES, np.uint8)
        lengths = goal.heap.lengths(goal.space.scope.rows.evaluate(sequence))
        rows = np.argsort(np.abs(lengths - BEST_LENGTH), kind="stable")[:SCREEN_ROWS]
        self.targets = goal.sampled[rows]
        scope, self.turns = goal.space.scope.take(rows).inside(sequence)
        # Pieces are made of the item and what is beside it, and not of stretches of the sequence.
        item = goal.scope.item(sequence)
        scope.leaves = {
            leaf: cost
            for leaf, cost in scope.leaves.items()
            if cost <= NEAR and (leaf == item or leaf.name == "at" or not is_sequence(leaf.kind))
        }
        kinds = goal.space.kinds - {BOOL}
        bodies = Archive(goal.heap, scope.seeds(kinds), kinds, work)
        self.bodies = bodies
        most = FEWEST_CANDIDATES + work / (CANDIDATE_WORK * scope.rows.count)
        singles = bodies.of(item_of(goal.kind), most=most / 2, constants=True)
        wholes = bodies.of(goal.kind, most=most, constants=True)
        self.entries = np.concatenate([singles, wholes])
        self.singles = len(singles)
        self.empty = constant(goal.kind, "" if goal.kind == TEXT else [])
        wrapped = apply(goal.heap.store, Op.SINGLE, bodies.values[singles].ravel())
        nothing = scope.rows.evaluate(self.empty)[None]
        wrapped = wrapped.reshape(len(singles), nothing.shape[1])
        self.pieces = np.concatenate([wrapped, bodies.values[wholes], nothing])
        self.costs = np.concatenate([bodies.costs[singles], bodies.costs[wholes], [3]])
        self.nothing = len(self.pieces) - 1

    def node(self, term: int) -> Node:
        """The expression of a `term`."""
        if term == self.nothing:
            return self.empty
        node = self.bodies.node(self.entries[term])
        return call("single", node) if term < self.singles else node

    def scores(self, terms: list[int], candidates: int) -> np.ndarray:
        """How much of the targets the `terms` spell, with each of the first `candidates`."""
        scores = np.empty(candidates)
        chosen = np.array([*terms, 0])
        store = self.goal.heap.store
        _score(store, self.pieces, chosen, self.turns.lengths, self.targets, self.states, scores)
        return scores / (SPELT * len(self.targets))

    def spells(self, terms: list[int]) -> bool:
        """Whether the `terms` spell every target."""
        return not self.align(self.pieces, terms, self.turns, self.targets)[0]

    def align(
        self, pieces: np.ndarray, terms: list[int], turns: Turns, targets: np.ndarray
    ) -> tuple[int, np.ndarray]:
        """How many `targets` the `terms` among `pieces` cannot spell; each of `turns`' piece."""
        out = np.empty(pieces.shape[1])
        store = self.goal.heap.store
        chosen = np.array(terms, np.int64)
        return _align(store, pieces, chosen, turns.lengths, targets, self.states, out), out

    def filtered(self) -> list[int]:
        """The cheapest single item that, with nothing, spells the targets."""
        found = np.flatnonzero(self.scores([self.nothing], self.singles) == 1)
        return [found[0], self.nothing] if len(found) else []

    def greedy(self) -> list[int]:
        """Terms that spell the targets, added one by one and then pruned."""
        terms: list[int] = []
        reached = 0.0
        while reached < 1:
            scores = self.scores(terms, len(self.pieces))
            best = int(np.argmax((scores - reached) / (self.costs + TERM_COST)))
            if len(terms) == MOST_TERMS or scores[best] <= reached:
                return []
            terms.append(best)
            reached = scores[best]
        for term in terms[:-1]:
            if self.spells([other for other in terms if other != term]):
                terms.remove(term)
        return terms

    def labels(self, terms: list[int]) -> tuple[Scope, np.ndarray] | None:
        """The turns, of all rows, whose piece the `terms` leave in no doubt, and those pieces."""
        scope, turns = self.goal.scope.inside(self.sequence)
        pieces = np.array([scope.rows.evaluate(self.node(term)) for term in terms])
        failures, labels = self.align(pieces, list(range(len(terms))), turns, self.goal.target)
        sure = np.flatnonzero(~np.isnan(labels))
        if failures > UNSPELT * len(turns.lengths) or len(sure) <= SURE * len(labels):
            return None
        return scope.take(sure), labels[sure]


def _in_equal_pieces(goal: Goal) -> Iterator[Node]:
    """The target as the same small number of items for each item of an input."""
    lengths = goal.heap.lengths(goal.target)
    for sequence, _, _ in goal.space.walks:
        turns = goal.heap.lengths(goal.scope.rows.evaluate(sequence))
        size = int(np.median(lengths / np.maximum(turns, 1)))
        rows = np.flatnonzero(lengths == size * turns)
        if 1 < size <= LONGEST_PIECE and len(rows) > USUAL * len(lengths) and np.ptp(turns[rows]):
            scope, _ = goal.scope.take(rows).inside(sequence)
            sizes = np.full(scope.rows.count, size)
            pieces = goal.heap.pack(goal.heap.items(goal.target[rows]), sizes)
            for body in goal.part(goal.kind, pieces, ALIGNED_SHARE, scope):
                yield call("flatten", each(sequence, TRUE, body, goal.scope.depth))
            return


def aligned(goal: Goal) -> Iterator[Node]:
    """The target of `goal` as a filter of some sequence, or as pieces for its items."""
    depth = goal.scope.depth
    if depth >= DEEPEST_LOOP:
        return
    if goal.kind in LISTS:
        yield from _in_equal_pieces(goal)
    share = ALIGNED_SHARE
    lengths = goal.heap.lengths(goal.sampled)
    for sequence, _, weight in sorted(goal.space.walks, key=lambda walk: -walk.weight):
        turns = goal.heap.lengths(goal.space.scope.rows.evaluate(sequence))
        work = SPELLING_SHARE * weight * goal.work
        is_affordable = TURN_WORK * np.sort(turns)[:SCREEN_ROWS].sum() + LEAST_WORK < work
        if lengths[turns == 0].any() or not turns.any() or not is_affordable or goal.solver.spent:
            continue
        speller = Speller(goal, sequence, work)
        terms = speller.filtered() if (lengths <= turns).all() else []
        is_filter = bool(terms)
        terms = terms or speller.greedy()
        if not terms or not (found := speller.labels(terms)):
            continue
        scope, labels = found
        if is_filter:
            body = speller.node(terms[0]).arguments[0]
            kept = (goal.heap.lengths(labels) > 0).astype(float)
            for condition in goal.part(BOOL, kept, share, scope):
                yield each(sequence, condition, body, depth)
        elif goal.kind in LISTS:
            scope = scope.extended({speller.node(term): FAR for term in terms})
            for body in goal.part(goal.kind, labels, share, scope):
                yield call("flatten", each(sequence, TRUE, body, depth))
        share /= 2
