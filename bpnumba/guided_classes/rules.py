"""Local search for a decision tree over the pool's tests: the papers' model, as a program."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bpnumba.guided_classes.construction import beam_search, best_test, parity
from bpnumba.guided_classes.features import Feature, Goal, Pool
from bpnumba.guided_classes.judging import MAX_SIZE, OCCAM, SEARCHED, Judge


class Tree(NamedTuple):
    loss: float
    size: int
    counts: np.ndarray  # the weight of each class that reaches it
    test: Feature | None = None
    branches: tuple["Tree", ...] = ()  # where the test holds, and where it fails


class RuleSearch:
    def __init__(self, pool: Pool, judge: Judge) -> None:
        self.pool, self.judge, self.rng = pool, judge, pool.rng
        self.price = judge.price  # of a node; raised where trees would outgrow the limit
        self.prior = 1 / judge.classes  # rows of each class that every leaf is deemed to hold

    def run(self) -> Iterator[None]:
        """Offer trees to the judge without end, and pause after each move."""
        rows = np.arange(len(self.judge.labels))
        tree = self.grow(rows)
        while True:
            while tree.size > MAX_SIZE:
                self.price *= 1.2
                tree = self.refit(tree, rows)
            self.offer_prunings(tree, rows)
            best, idle = tree, 0
            while idle < 40 + 2 * tree.size:
                yield
                changed = self.change(tree, rows, int(self.rng.integers(_nodes(tree))))
                if changed.size <= MAX_SIZE and self.cost(changed) < self.cost(tree) + 0.5:
                    tree = changed
                idle += 1
                if self.cost(tree) < self.cost(best) - 1e-6:
                    best, idle = tree, 0
                    self.offer(tree)
            self.offer_prunings(best, rows)
            self.price = max(self.price / 1.2, self.judge.price)
            tree = self.grow(rows, self.invent(self.goal(rows), None))

    def cost(self, tree: Tree) -> float:
        return tree.loss + self.price * tree.size

    def goal(self, rows: np.ndarray) -> Goal:
        return Goal(rows, self.judge.labels[rows], self.judge.weights[rows])

    def leaf(self, rows: np.ndarray) -> Tree:
        """The price of its frequencies is what a code that must learn them takes in addition."""
        counts = np.bincount(self.judge.labels[rows], self.judge.weights[rows], self.judge.classes)
        present = [count for count in counts.tolist() if count]
        total, prior = sum(present), self.prior
        fitted = sum(count * math.log(total / count) for count in present)
        learned = math.lgamma(total + 1)
        learned -= sum(math.lgamma(count + prior) - math.lgamma(prior) for count in present)
        self.pool.work += 15 + len(rows) / 100
        return Tree(fitted + OCCAM * (learned - fitted), 1, counts)

    def join(self, leaf: Tree, test: Feature, yes: Tree, no: Tree) -> Tree:
        """The tree that splits a leaf by a test, unless the leaf is better as it is."""
        loss = yes.loss + no.loss + SEARCHED * (test.nats + 1)
        tree = Tree(loss, yes.size + no.size + test.size + 1, leaf.counts, test, (yes, no))
        return min(leaf, tree, key=self.cost)

    def best_known(self, goal: Goal, blur: float = 0) -> Feature | None:
        gains = self.pool.gains(goal)
        prices = (SEARCHED * self.pool.nats + self.price * (self.pool.sizes + 2))[: len(gains)]
        if blur:
            gains *= np.exp(blur * self.rng.standard_normal(len(gains)))
        if not len(gains) or gains[best := (gains - prices).argmax()] < prices[best] / 2:
            return None
        return self.pool.tests[best]

    def grow(self, rows: np.ndarray, test: Feature | None = None, depth: int = 0) -> Tree:
        """Split greedily, beginning with the given test, and prune on the way back."""
        leaf = self.leaf(rows)
        if np.count_nonzero(leaf.counts) < 2 or depth > 30:
            return leaf
        if not (test := test or self.best_known(self.goal(rows))):
            return leaf
        return self.join(leaf, test, *(self.grow(s, None, depth + 1) for s in _sides(test, rows)))

    def refit(self, tree: Tree, rows: np.ndarray) -> Tree:
        """The same tests on other rows, less those that no longer pay."""
        if not tree.test or not len(rows):
            return self.leaf(rows)
        sides = _sides(tree.test, rows)
        yes, no = map(self.refit, tree.branches, sides)
        if not all(map(len, sides)):
            return yes if len(sides[0]) else no
        return self.join(self.leaf(rows), tree.test, yes, no)

    def invent(self, goal: Goal, start: Feature | None) -> Feature | None:
        """Put new tests in the pool, and return the best."""
        subjects = [*beam_search(self.pool, goal, start), *parity(self.pool, goal)]
        best, record = None, 0.0
        for test in filter(None, (best_test(subject, goal) for subject in subjects)):
            merit = goal.gain(test) - SEARCHED * test.nats - self.price * test.size
            self.pool.work += 150 + len(goal.rows) / 8
            if merit > record:
                best, record = test, merit
        if best:
            self.pool.add(best)
        return best

    def change(self, tree: Tree, rows: np.ndarray, node: int) -> Tree:
        """The tree after a random move at a node, which is counted in prefix order."""
        if node and tree.test:
            branches, sides = list(tree.branches), _sides(tree.test, rows)
            side = int(node > _nodes(branches[0]))
            node -= 1 + side * _nodes(branches[0])
            branches[side] = self.change(branches[side], sides[side], node)
            return self.join(self.leaf(rows), tree.test, *branches)
        if np.count_nonzero(tree.counts) < 2:
            return tree
        goal, move = self.goal(rows), self.rng.choice(["regrow", "retest", "insert", "hoist"])
        if tree.test and move == "hoist":
            return min((self.refit(branch, rows) for branch in tree.branches), key=self.cost)
        if tree.test and move == "retest":  # ask only which branch would class each row rightly
            yes, no = (_classes(branch, rows) == goal.labels for branch in tree.branches)
            goal = Goal(rows[yes != no], yes[yes != no].astype(int), goal.weights[yes != no])
        if not len(goal.rows):
            return tree
        if self.rng.random() < 0.15:
            starts = [tree.test and tree.test.subject, tree.test, None, None]
            test = self.invent(goal, starts[self.rng.integers(4)])
        elif move != "retest" and self.rng.random() < 0.3:  # it may pay only further down
            test = next(iter(self.pool.some(self.pool.flags or self.pool.known, 1)), None)
        else:
            test = self.best_known(goal, self.rng.uniform(0, 0.5))
        if not tree.test or not test or move == "regrow":
            return self.grow(rows, test)
        orders = [tree.branches, tree.branches[::-1]] if move == "retest" else [(tree, tree)]
        options = (tree._replace(test=test, branches=order) for order in orders)
        return min((self.refit(option, rows) for option in options), key=self.cost)

    def offer_prunings(self, tree: Tree, rows: np.ndarray) -> None:
        price = self.price
        self.offer(tree)
        while tree.test:
            self.price = 2 * self.price + 0.1
            tree = self.refit(tree, rows)
            self.offer(tree)
        self.price = price

    def offer(self, tree: Tree) -> None:
        chances = []

        def code(tree: Tree) -> str:
            if tree.test:
                return " ".join([tree.test.code, *map(code, tree.branches), "if"])
            chances.append(((tree.counts + self.prior) / (tree.counts.sum() + 1)).tolist())
            return str(len(chances) - 1)

        if self.judge.wants(tree.loss, tree.size):
            self.judge.keep("rule", tree.loss, [code(tree)], chances)


def _sides(test: Feature, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    holds = test.values[rows]
    return rows[holds], rows[~holds]


def _nodes(tree: Tree) -> int:
    return 1 + sum(map(_nodes, tree.branches))


def _classes(tree: Tree, rows: np.ndarray) -> np.ndarray | np.integer:
    if not tree.test:
        return tree.counts.argmax()
    return np.where(tree.test.values[rows], *(_classes(branch, rows) for branch in tree.branches))
