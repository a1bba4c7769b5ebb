"""BPGPX for class targets: a search for rules and one for scores share a pool and a front."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bpnumba.guided_classes.features import Pool
from bpnumba.guided_classes.judging import Candidate, Judge
from bpnumba.guided_classes.logistic import ScoreSearch
from bpnumba.guided_classes.rules import RuleSearch
from bpnumba.kernels.clock import Clock
from bpnumba.model import Model
from bpnumba.problems import Problem
from bpnumba.settings import GuidedSettings

ROWS = 4000
WORK_PER_SECOND = 2.3e6
PAUSE = 150_000  # work between two fronts
PATIENCE = 4e6  # work without progress after which a flawless model is final


def sample(problem: Problem) -> Problem:
    """At most about ROWS rows, the same for any seed, with rare classes kept and weighted down."""
    labels = problem.target.astype(int)
    weights = np.ones(len(labels)) if problem.weights is None else problem.weights
    counts = np.bincount(labels)
    shares = np.minimum(np.maximum(counts * ROWS / len(labels), 50) / counts.clip(1), 1)
    rows = np.flatnonzero(np.random.default_rng(0).random(len(labels)) < shares[labels])
    weights = weights[rows] / shares[labels[rows]]
    inputs = np.ascontiguousarray(problem.inputs[:, rows])
    return replace(
        problem,
        domain="classes",
        labels=[str(k) for k in range(len(counts))],
        inputs=inputs,
        target=labels[rows],
        weights=weights / weights.mean(),
    )


def explore(
    problem: Problem, blank: Model, settings: GuidedSettings, seed: int
) -> Iterator[list[Candidate]]:
    """The front so far, again and again. The target holds places in the blank model's labels."""
    clock, problem = Clock(settings.time), sample(problem)
    with np.errstate(all="ignore"):
        pool, judge = Pool(problem, np.random.default_rng(seed)), Judge(problem, blank)
    searches = {"rule": RuleSearch(pool, judge).run()}
    if {"+", "-", "*"} <= pool.allowed:
        searches["scores"] = ScoreSearch(pool, judge).run()
    spent = dict.fromkeys(searches, 0.0)
    budget = settings.effort * WORK_PER_SECOND * min(len(problem.target) / 300, 1)
    budget = math.inf if settings.time else budget
    record, found = math.inf, 0.0
    while True:
        pause = min(pool.work + PAUSE, budget)
        with np.errstate(all="ignore"):
            while not judge.front or (pool.work < pause and not clock.expired):
                kind, before = min(spent, key=spent.__getitem__), pool.work
                next(searches[kind])
                pool.work += 30
                # The kind that leads gets two thirds of the work.
                spent[kind] += (pool.work - before) * (1 if kind == judge.best.model.kind else 2)
        yield judge.front
        if judge.best.cost < record - 1:
            record, found = judge.best.cost, pool.work
        final = pool.work > 2 * found + PATIENCE and judge.flawless(judge.best.model)
        if final or clock.expired or pool.work >= budget:
            return
