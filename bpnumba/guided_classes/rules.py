"""Local search for a rule: a decision tree over subprograms, which is the papers' model."""

from collections.abc import Iterator

import numpy as np

from bpnumba.guided_classes.construction import beam_search, best_test
from bpnumba.guided_classes.features import Feature
from bpnumba.guided_classes.information import Goal
from bpnumba.guided_classes.judging import MAX_SIZE, ROUNDING, Judge
from bpnumba.guided_classes.parity import parities
from bpnumba.guided_classes.pool import FeaturePool
from bpnumba.guided_classes.trees import Tree, TreeBuilder, sides

LEAST_PRICE_STEP = 0.1  # nats for a node, between two prunings


class RuleSearch:
    """Searches for trees of a `pool`'s tests, adds to those tests, and offers to a `judge`."""

    def __init__(self, pool: FeaturePool, judge: Judge) -> None:
        self.pool = pool
        self.judge = judge
        self.tuning = pool.tuning
        self.builder = TreeBuilder(pool, judge)
        self.rows = np.arange(len(judge.labels))

    def run(self) -> Iterator[None]:
        """Search without end, and pause after each move."""
        builder = self.builder
        tree = builder.grow(self.rows)
        while True:
            while tree.size > MAX_SIZE:
                builder.node_price *= self.tuning.price_step
                tree = builder.refit(tree, self.rows)
            self._offer_prunings(tree)
            yield from self._climb(tree)
            tree = self._restart()

    def _restart(self) -> Tree:
        builder = self.builder
        lower_price = builder.node_price / self.tuning.price_step
        builder.node_price = max(lower_price, self.judge.node_price)
        return builder.grow(self.rows, self._invent(self.judge.goal(self.rows), None))

    def _climb(self, tree: Tree) -> Iterator[None]:
        tuning = self.tuning
        cost = self.builder.cost
        best = tree
        idle_moves = 0
        while idle_moves < tuning.patience + tuning.patience_per_node * tree.size:
            yield
            changed = self._change(tree, self.rows, int(self.pool.random.integers(tree.places())))
            self.judge.count(changed.size)
            if changed.size <= MAX_SIZE and cost(changed) < cost(tree) + tuning.tolerance:
                tree = changed
            idle_moves += 1
            if cost(tree) < cost(best) - ROUNDING:
                best = tree
                idle_moves = 0
                self.builder.offer(tree)
        self._offer_prunings(best)

    def _offer_prunings(self, tree: Tree) -> None:
        builder = self.builder
        price = builder.node_price
        self.judge.count(tree.size)
        builder.offer(tree)
        while tree.test:
            builder.node_price = 2 * builder.node_price + LEAST_PRICE_STEP
            tree = builder.refit(tree, self.rows)
            builder.offer(tree)
        builder.node_price = price

    def _change(self, tree: Tree, rows: np.ndarray, place: int) -> Tree:
        """The tree with a new subtree at a place, which is counted in prefix order."""
        if place == 0 or not tree.test:
            return self._regrow(tree, rows)
        yes, no = tree.branches
        yes_rows, no_rows = sides(tree.test, rows)
        if place <= yes.places():
            yes = self._change(yes, yes_rows, place - 1)
        else:
            no = self._change(no, no_rows, place - 1 - yes.places())
        return self.builder.split(rows, tree.test, yes, no)

    def _regrow(self, tree: Tree, rows: np.ndarray) -> Tree:
        """A new subtree, from an invented test or the best that is known."""
        pool = self.pool
        if tree.is_pure:
            return tree
        if not pool.chance(self.tuning.invention_chance):
            return self.builder.grow(rows)
        start = None
        if tree.test and pool.chance(self.tuning.extension_chance):
            start = pool.some([tree.test, tree.test.subject or tree.test], 1)[0]
        return self.builder.grow(rows, self._invent(self.judge.goal(rows), start))

    def _invent(self, goal: Goal, start: Feature | None) -> Feature | None:
        """Put the best new test in the pool and return it, if any pays for itself."""
        subjects: list[Feature] = []
        if self.tuning.beam:
            subjects += beam_search(self.pool, goal, start)
        if self.tuning.parity:
            subjects += parities(self.pool, goal)
        best = None
        record = 0.0
        for subject in subjects:
            self.pool.spend(65_000 + 54 * len(goal.rows))
            if test := best_test(subject, goal):
                merit = goal.gain(test.values) - self.tuning.selection_charge * test.nats
                merit -= self.builder.node_price * test.size
                if merit > record:
                    best = test
                    record = merit
        if best:
            self.pool.add(best)
        return best
