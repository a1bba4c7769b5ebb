"""Decision trees over tests, priced by description length and pruned as they are built."""

import math
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from bpnumba.guided_classes.classifier import Classifier
from bpnumba.guided_classes.features import IF, Code, Feature, Node, constant, program_of
from bpnumba.guided_classes.information import Goal
from bpnumba.guided_classes.judging import Judge
from bpnumba.guided_classes.pool import FeaturePool

MAX_DEPTH = 30
SPLIT_NATS = 1  # to say that a node is no leaf
SPLIT_NODES = 2  # that a split adds beside its test: an `if` and a leaf


class Tree(NamedTuple):
    """A leaf, or a test and two branches."""

    loss: float
    size: int  # as a program
    counts: np.ndarray  # the weight of each class that reaches it
    verdict: Hashable  # a leaf's class; for a split, its test and the verdicts of its branches
    test: Feature | None = None
    branches: tuple[Tree, ...] = ()  # where the test holds, and where it fails

    @property
    def is_pure(self) -> bool:
        """Whether all its rows have one class."""
        return bool(np.count_nonzero(self.counts) < 2)

    def places(self) -> int:
        """Its splits and leaves."""
        return 1 + sum(branch.places() for branch in self.branches)


def sides(test: Feature, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those of the `rows` on which a `test` holds, and the others."""
    holds = test.values[rows]
    return rows[holds], rows[~holds]


class TreeBuilder:
    """Makes trees of a `pool`'s tests for the rows of a `judge`.

    No test of a tree has the same outcome on all the rows that reach it, and no split has sides
    that agree.
    """

    def __init__(self, pool: FeaturePool, judge: Judge) -> None:
        self.pool = pool
        self.judge = judge
        self.tuning = pool.tuning
        self.node_price = judge.node_price  # raised to make trees smaller

    def cost(self, tree: Tree) -> float:
        """A `tree`'s loss, with the price of its nodes."""
        return tree.loss + self.node_price * tree.size

    def leaf(self, rows: np.ndarray) -> Tree:
        """For `rows`. Its frequencies cost what a code that must learn them takes in addition."""
        judge = self.judge
        counts = np.bincount(judge.labels[rows], judge.weights[rows], judge.classes)
        present = [count for count in counts.tolist() if count]
        total = sum(present)
        known = sum(count * math.log(total / count) for count in present)
        prior = 1 / judge.classes
        learned = math.lgamma(total + 1)
        learned -= sum(math.lgamma(count + prior) - math.lgamma(prior) for count in present)
        self.pool.spend(6500 + 4.3 * len(rows))
        loss = known + self.tuning.occam_share * (learned - known)
        return Tree(loss, 1, counts, verdict=int(self._odds(counts).argmax()))

    def split(self, rows: np.ndarray, test: Feature, yes: Tree, no: Tree) -> Tree:
        """The tree for `rows` with a `test` over the branches `yes` and `no`, or a better leaf."""
        if yes.verdict == no.verdict:
            return self.refit(yes, rows)
        test = _narrowed(test, rows)
        loss = yes.loss + no.loss + self.tuning.selection_charge * (test.nats + SPLIT_NATS)
        size = yes.size + no.size + test.size + 1
        verdict = (test.code, yes.verdict, no.verdict)
        tree = Tree(loss, size, yes.counts + no.counts, verdict, test, (yes, no))
        return min(self.leaf(rows), tree, key=self.cost)

    def _best_known(self, goal: Goal) -> Feature | None:
        """The pool's best test for a goal, if it comes near to paying for itself."""
        pool = self.pool
        tests = len(pool.tests)
        if tests == 0:
            return None
        gains = pool.gains(goal)
        prices = self.tuning.selection_charge * pool.nats
        prices += self.node_price * (pool.sizes + SPLIT_NODES)
        best = (gains - prices[:tests]).argmax()
        return pool.tests[best] if gains[best] > prices[best] / 2 else None

    def grow(self, rows: np.ndarray, test: Feature | None = None, depth: int = 0) -> Tree:
        """Split `rows` at this `depth` greedily, first by any given `test`, and then prune."""
        labels = self.judge.labels[rows]
        if (labels == labels[0]).all() or depth > MAX_DEPTH:
            return self.leaf(rows)
        if not (test and _divides(test, rows)):
            test = self._best_known(self.judge.goal(rows))
        if not (test and _divides(test, rows)):
            return self.leaf(rows)
        yes, no = (self.grow(side, None, depth + 1) for side in sides(test, rows))
        return self.split(rows, test, yes, no)

    def refit(self, tree: Tree, rows: np.ndarray) -> Tree:
        """A `tree`'s tests on other `rows`, less those that no longer pay."""
        if not tree.test:
            return self.leaf(rows)
        yes, no = tree.branches
        yes_rows, no_rows = sides(tree.test, rows)
        if len(no_rows) == 0:
            return self.refit(yes, rows)
        if len(yes_rows) == 0:
            return self.refit(no, rows)
        return self.split(rows, tree.test, self.refit(yes, yes_rows), self.refit(no, no_rows))

    def offer(self, tree: Tree) -> None:
        """Give a `tree` to the judge, if it is wanted."""
        judge = self.judge
        if not judge.wants(tree.loss, tree.size):
            return
        leaves: list[Tree] = []
        program = program_of(_code(tree, leaves), judge.language)
        odds = np.array([self._odds(leaf.counts) for leaf in leaves])
        rule = Classifier("rule", [program], (odds / odds.sum(axis=1, keepdims=True)).tolist())
        judge.keep(rule, tree.loss, flawless=all(leaf.is_pure for leaf in leaves))

    def _odds(self, counts: np.ndarray) -> np.ndarray:
        """Each leaf is deemed to hold one more row, shared among the classes as all rows are."""
        return (counts + self.judge.base_rates) * self.judge.class_weights


def _divides(test: Feature, rows: np.ndarray) -> bool:
    return bool(0 < np.count_nonzero(test.values[rows]) < len(rows))


def _narrowed(test: Feature, rows: np.ndarray) -> Feature:
    """A test, or the part of it that does the same on these rows."""
    for part in test.arguments:
        same = part.values.ndim and np.array_equal(part.values[rows], test.values[rows])
        if same and part.is_binary:
            return _narrowed(part.as_test(), rows)
    return test


def _code(tree: Tree, leaves: list[Tree]) -> Code:
    """Each leaf joins the list, and stands in the code as its place there."""
    if not tree.test:
        leaves.append(tree)
        return constant(len(leaves) - 1).code
    yes, no = tree.branches
    return (*tree.test.code, *_code(yes, leaves), *_code(no, leaves), Node(IF.token))
