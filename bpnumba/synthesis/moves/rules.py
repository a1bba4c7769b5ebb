"""Rule lists: each rule gives one term to the rows that pass its tests, until none is left."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from bpnumba.kernels.jit import counters, kernel, popcount
from bpnumba.synthesis.engine.goals import Goal
from bpnumba.synthesis.language.expressions import Node, call, constant, negated
from bpnumba.synthesis.language.kinds import BOOL, INT, NUMBERS
from bpnumba.synthesis.moves.numeric import fitted_sum
from bpnumba.synthesis.moves.predicates import Tests, packed, tests_for

NONE = -1
RULE = counters("first", "second", "covered", "cost")
BRANCH_COST = 4
JOIN_COST = 2
FIRST_TESTS = 4  # that a second test may complete, for each term
BEAM = 4
MOST_RULES = 13
PLAIN_TERMS = 4  # chosen for their own worth, and not for what they add
MOST_CONSTANTS = 13
ROW_PRICE = 0.5  # what a row that is still to be explained is thought to cost
FREE_COST = 24  # of a list, before the target's information must pay for it
CLASS_COST = 7  # more, for each output that recurs
BITS_PER_COST = 4
STATE_WORK = 120_000
FEWEST_ROWS = 3  # that show a constant among many values, or a line
LINE_FEATURES = 3
BEND = 1e-3  # the relative change of slope that ends a line
MOST_PROPOSALS = 3
MOST_ENTRIES = 12  # among the terms


class Term(NamedTuple):
    """An expression that is right on some of the sampled rows."""

    cost: int
    right: np.ndarray
    node: Callable[[], Node]


class Partial(NamedTuple):
    """The start of a rule list."""

    score: float
    cost: int
    rules: tuple[tuple[int, int, int], ...]  # a term and its two tests
    left: np.ndarray  # the rows that no rule has taken, as bits


@kernel
def _purest(
    tests: Tests, rows: np.ndarray, right: np.ndarray, overhead: int, gains: np.ndarray
) -> tuple[int, int]:
    """The test that takes most of the rows for its cost, and none where the term is wrong.

    Returns it and the count. For the others, `gains` says how much purer they leave the rows.
    """
    good = 0
    total = 0
    for word in range(len(rows)):
        good += popcount(rows[word] & right[word])
        total += popcount(rows[word])
    best = NONE
    best_count = 0
    best_value = 0.0
    for test in range(len(tests.costs)):
        taken = 0
        spoilt = 0
        errors = 0
        for word in range(len(rows)):
            passed = tests.passes[test, word] & rows[word]
            taken += popcount(passed & right[word])
            spoilt += popcount(passed & ~right[word])
            errors += popcount(tests.errors[test, word] & rows[word])
        gains[test] = 0
        if errors == 0 and taken > 0:
            value = taken / (tests.costs[test] + overhead)
            if spoilt > 0:
                gains[test] = value * (taken / (taken + spoilt) - good / total)
            elif value > best_value:
                best = test
                best_count = taken
                best_value = value
    return best, best_count


@kernel
def _best_rules(
    tests: Tests,
    rights: np.ndarray,
    costs: np.ndarray,
    left: np.ndarray,
    narrowed: np.ndarray,
    gains: np.ndarray,
    out: np.ndarray,
) -> None:
    """For each term, the best rule of one test in out[term, 0], and of two in out[term, 1]."""
    for term in range(len(costs)):
        overhead = BRANCH_COST + costs[term]
        single = out[term, 0]
        single.first, single.covered = _purest(tests, left, rights[term], overhead, gains[0])
        single.second = NONE
        single.cost = overhead + tests.costs[single.first]
        double = out[term, 1]
        double.covered = 0
        double.cost = 1
        for _ in range(FIRST_TESTS):
            first = 0
            for test in range(len(tests.costs)):
                if gains[0, test] > gains[0, first]:
                    first = test
            if gains[0, first] <= 0:
                break
            gains[0, first] = 0
            for word in range(len(left)):
                narrowed[word] = left[word] & tests.passes[first, word]
            cost = overhead + JOIN_COST + tests.costs[first]
            second, covered = _purest(tests, narrowed, rights[term], cost, gains[1])
            cost += tests.costs[second]
            if covered > single.covered and covered * double.cost > double.covered * cost:
                double.first = first
                double.second = second
                double.covered = covered
                double.cost = cost


def term_of(goal: Goal, node: Node) -> Term:
    """`node` as a term for `goal`."""
    return Term(node.cost, goal.matches(goal.space.scope.rows.evaluate(node)), lambda: node)


def _constant_terms(goal: Goal) -> Iterator[Term]:
    values, counts = np.unique(goal.sampled, return_counts=True)
    common = np.argsort(-counts, kind="stable")[:MOST_CONSTANTS]
    if len(values) > MOST_CONSTANTS:
        common = common[counts[common] >= FEWEST_ROWS][:MOST_PROPOSALS]
    for value in goal.heap.decode(goal.kind, values[common]):
        yield term_of(goal, constant(goal.kind, value))


def _line_terms(goal: Goal) -> Iterator[Term]:
    """Lines in one plain feature that several neighbouring rows lie on."""
    for entry in goal.archive.of(*{goal.kind, INT}, most=LINE_FEATURES):
        xs, rows = np.unique(goal.archive.values[entry], return_index=True)
        with np.errstate(all="ignore"):
            slopes = np.diff(goal.sampled[rows]) / np.diff(xs)
            bends = np.abs(np.diff(slopes)) > BEND * np.abs(slopes[1:])
        stretches = np.split(np.arange(len(slopes)), np.flatnonzero(bends) + 1)
        goal.heap.charge(STATE_WORK + 1500 * len(stretches))
        for stretch in sorted(stretches, key=len, reverse=True)[:PLAIN_TERMS]:
            if len(stretch) >= FEWEST_ROWS and (
                node := fitted_sum(goal, np.array([entry]), rows[stretch])
            ):
                yield term_of(goal, node)


def likely_terms(goal: Goal, given: Sequence[Term] = ()) -> list[Term]:
    """The `given` terms, and more that cover the sampled rows of `goal` as far as can be."""
    terms = [*given, *_constant_terms(goal)]
    nearest = goal.nearest
    if nearest and nearest.name != "if":
        terms.append(term_of(goal, nearest))
    if goal.kind == BOOL:
        return terms
    if goal.kind in NUMBERS:
        terms += _line_terms(goal)
    archive = goal.archive
    entries = archive.of(goal.kind, most=goal.affordable(12), constants=True)
    rights = goal.matches(archive.values[entries])
    useful = rights.any(axis=1)
    entries = entries[useful]
    rights = rights[useful]
    worth = 1 / (archive.costs[entries] + 2 * BRANCH_COST) ** 2
    chosen = np.argsort(-rights.sum(axis=1) * worth, kind="stable")[:PLAIN_TERMS].tolist()
    left = np.ones(rights.shape[1], bool)
    for term in terms:
        if term.right.mean() > 1 / MOST_CONSTANTS:
            left &= ~term.right
    while len(entries) and left.any() and len(chosen) < MOST_ENTRIES:
        gains = rights[:, left].sum(axis=1) * worth
        goal.heap.charge(STATE_WORK // 4 + 2 * rights.size)
        if not gains.any():
            break
        chosen.append(int(np.argmax(gains)))
        left &= ~rights[chosen[-1]]
    for place in dict.fromkeys(chosen):
        entry = entries[place]
        terms.append(Term(archive.costs[entry], rights[place], partial(archive.node, entry)))
    for term in terms:
        left &= ~term.right
    for value in goal.heap.decode(goal.kind, np.unique(goal.sampled[left])[:2]):
        terms.append(term_of(goal, constant(goal.kind, value)))  # a case that is all its own
    return terms


def _affordable_cost(goal: Goal) -> float:
    """A list that costs more than this would fit any target, so that it says nothing."""
    counts = np.unique(goal.target, return_counts=True)[1]
    bits = -float(counts @ np.log2(counts / counts.sum()))
    classes = min(int(np.count_nonzero(counts > 1)), MOST_CONSTANTS)
    return FREE_COST + CLASS_COST * classes + bits / BITS_PER_COST


def _branch(test: Node, then: Node, otherwise: Node) -> Node:
    """An if, or the logic that means the same."""
    if then.kind != BOOL or then.name != "constant":
        return call("if", test, then, otherwise)
    if not then.value:
        test = negated(test)
    if otherwise.name == "constant":
        return test
    return call("or" if then.value else "and", test, otherwise)


def lists_over(goal: Goal, terms: list[Term]) -> Iterator[Node]:
    """A beam search for the cheapest lists for `goal` over some `terms`."""
    rights = np.array([term.right for term in terms])
    if not rights.any(axis=0).all():
        return
    tests, test_node = tests_for(goal, rights, len(terms))
    if not len(tests.costs):
        return
    bits = packed(rights)
    costs = np.array([term.cost for term in terms], np.int64)
    rules = np.zeros((len(terms), 2), RULE)
    gains = np.empty((2, len(tests.costs)))
    limit = min(goal.bound, _affordable_cost(goal) + max(costs))
    everything = packed(np.ones((1, rights.shape[1]), bool))[0]
    beam = [Partial(0, 0, (), everything)]
    finished = []
    for _ in range(MOST_RULES):
        grown: dict[bytes, Partial] = {}
        for start in beam:
            _best_rules(tests, bits, costs, start.left, everything.copy(), gains, rules)
            goal.heap.charge(
                STATE_WORK + 25 * len(terms) * (len(tests.costs) * len(everything) + 800)
            )
            for term, width in np.argwhere(rules["covered"] > 0).tolist():
                first, second, _, cost = rules[term, width].tolist()
                taken = tests.passes[first] & tests.passes[first if second == NONE else second]
                left = start.left & ~taken
                cost += start.cost
                longer = (*start.rules, (term, first, second))
                for last in np.flatnonzero(~(left & ~bits).any(axis=1)):
                    if left.any() and cost + costs[last] <= limit:
                        finished.append((cost + costs[last], longer, last))
                        limit = cost + costs[last]
                score = cost + ROW_PRICE * int(np.unpackbits(left.view(np.uint8)).sum())
                rival = grown.get(left.tobytes())
                if cost + 2 * BRANCH_COST < limit and (rival is None or cost < rival.cost):
                    grown[left.tobytes()] = Partial(score, cost, longer, left)
        beam = sorted(grown.values(), key=lambda each: each.score)[:BEAM]
    for _, chosen, last in sorted(finished)[:MOST_PROPOSALS]:
        node = terms[last].node()
        for term, first, second in reversed(chosen):
            test = test_node(first)
            if second != NONE:
                test = call("and", test, test_node(second))
            node = _branch(test, terms[term].node(), node)
        yield node


def rule_list(goal: Goal) -> Iterator[Node]:
    """Rule lists for `goal`, whose terms are constants, lines, entries and the nearest miss."""
    yield from lists_over(goal, likely_terms(goal))
