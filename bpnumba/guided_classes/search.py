"""BPGPX for classes: a search for rules and one for scores share a pool and a front."""

import math
from collections.abc import Iterator
from itertools import count

import numpy as np

from bpnumba.budget import Budget
from bpnumba.guided_classes import scores
from bpnumba.guided_classes.judging import Judge
from bpnumba.guided_classes.pool import FeaturePool
from bpnumba.guided_classes.rules import RuleSearch
from bpnumba.guided_classes.tuning import Tuning
from bpnumba.instructions import arithmetic
from bpnumba.problems import Problem
from bpnumba.progress import Progress
from bpnumba.settings import GuidedSettings

INSTRUCTIONS = arithmetic("+ - * % square log")  # for features, unless the user gives others
TUNING = Tuning()
ROWS = 4000
FULL_EFFORT_ROWS = 300  # a smaller table gets less of a budget of work, in proportion
PAUSE_WORK = 65_000_000  # between two reports of progress
STEP_WORK = 13_000
PATIENCE_WORK = 1_750_000_000  # without progress, after which a flawless model is final
LEAST_PROGRESS = 1.0  # nats


def search(
    problem: Problem, settings: GuidedSettings, budget: Budget, seed: int, tuning: Tuning = TUNING
) -> Iterator[Progress]:
    """Classifiers for a `problem`, until the `budget` is spent or a flawless one stops improving.

    The `seed` and the `tuning` decide the run; of the `settings`, only the budget matters. An error
    is a description length in nats, and a cost adds the price of the nodes.
    """
    problem = _sample(problem)
    share = 1 if budget.timed else min(problem.tests / FULL_EFFORT_ROWS, 1)
    with np.errstate(all="ignore"):
        pool = FeaturePool(problem, tuning, np.random.default_rng(seed), budget)
    judge = Judge(problem, tuning)
    steps = _turns(pool, judge)
    record = math.inf
    work_at_record = 0
    for generation in count(1):
        pause = budget.work + PAUSE_WORK
        with np.errstate(all="ignore"):
            while not judge.front or (budget.work < pause and budget.used < share):
                next(steps)
        mean_size = judge.nodes_evaluated / judge.evaluations
        yield Progress(list(judge.front), judge.best, generation, judge.evaluations, mean_size)
        if judge.best.cost < record - LEAST_PROGRESS:
            record = judge.best.cost
            work_at_record = budget.work
        stalled = budget.work > 2 * work_at_record + PATIENCE_WORK
        if budget.used >= share or (stalled and judge.best_is_flawless):
            return


def _sample(problem: Problem) -> Problem:
    """Rows that count. They are the same for every seed, so that costs can be compared."""
    if problem.weights is not None:
        problem = problem.take(problem.weights > 0)
    return problem.sample_rows(ROWS, np.random.default_rng(0))


def _turns(pool: FeaturePool, judge: Judge) -> Iterator[None]:
    """Steps of both searches, without end. The form that leads gets more of the work."""
    tuning = pool.tuning
    searches = {}
    if tuning.rules:
        searches["rule"] = RuleSearch(pool, judge).run()
    if tuning.scores and all(each in pool.instructions for each in scores.NEEDED):
        searches["scores"] = scores.ScoreSearch(pool, judge).run()
    charged = dict.fromkeys(searches, 0.0)
    while True:
        kind = min(charged, key=charged.__getitem__)
        before = pool.budget.work
        next(searches[kind])
        pool.spend(STEP_WORK)
        leads = judge.front and judge.best.program.kind == kind
        share = tuning.leader_share if leads else 1 - tuning.leader_share
        charged[kind] += (pool.budget.work - before) / share
        yield
