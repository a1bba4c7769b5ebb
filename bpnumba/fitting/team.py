"""One search on several workers, which share their finds.

A worker reports, and this process answers with the others' finds. The worker searches on, and
reports again only once it has the answer. So no pipe holds more than one message, and a busy
parent holds up no search.
"""

import math
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial
from multiprocessing.connection import Connection
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from bpnumba.budget import Budget
from bpnumba.kernels.clock import excuse
from bpnumba.progress import Candidate, Progress, merged
from bpnumba.support.workers import in_parallel, may_start_workers

Search = Callable[[int, Budget], Iterator[Progress]]  # of a seed and a budget

# Between two reports lies a pause, and some times as long as the last one took to send.
PAUSE = 0.02  # seconds
WAIT_FACTOR = 10
ANSWER_WAIT = 0.001  # seconds; a later answer is read after the search's next step


class _Order(NamedTuple):
    """What a worker starts with."""

    seed: int
    time: float | None
    effort: float
    reserve: float
    worker: int = 0
    workers: int = 1


class _Report(NamedTuple):
    progress: Progress | None  # unless its candidates are those of the last report
    seconds: float  # of search so far
    is_first: bool = False
    is_last: bool = False
    has_time_left: bool = False


class _Answer(NamedTuple):
    news: list[Candidate]
    reserve: float


def together(
    search: Search, budget: Budget, seed: int, jobs: int, streams: int = 1
) -> Generator[Progress]:
    """The merged progress of a `search` on at most `jobs` workers, each with the whole `budget`.

    Under a time limit each job searches and hears the others' news, and one that ends early ends
    them all. Otherwise so many `streams` search apart, so that the `seed` alone decides the result.
    Closing the iterator stops the workers.
    """
    if jobs > 1 and not may_start_workers(search):
        jobs = 1
    count = jobs if budget.timed else streams
    if count == 1:
        yield from _on_one_thread(search, seed, budget)
        return
    team = _Team(budget)
    orders = team.orders(np.random.SeedSequence(seed).generate_state(count).tolist())
    work = partial(_work, search)
    with closing(in_parallel(work, orders, jobs if jobs > 1 else 0, team.answer)) as reports:
        for _, report in reports:
            yield team.progress
            if report.is_last and budget.timed:
                excuse(max(budget.clock.seconds - team.head_start - report.seconds, 0))
                if report.has_time_left:
                    return


class _Team:
    """What the workers on a `budget` have reported, and what each has been told."""

    progress: Progress

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.head_start = budget.clock.seconds  # gone before the workers' clocks start
        self.latest: dict[int, Progress] = {}
        self.told: dict[int, set[tuple[float, ...]]] = {}

    @property
    def reserve(self) -> float:
        return self.head_start + self.budget.reserve

    def orders(self, seeds: list[int]) -> list[_Order]:
        seconds = self.budget.seconds
        if not self.budget.timed:
            return [_Order(seed, None, seconds, 0.0) for seed in seeds]
        return [
            _Order(seed, seconds, math.inf, self.reserve, worker, len(seeds))
            for worker, seed in enumerate(seeds)
        ]

    def answer(self, worker: int, report: _Report) -> _Answer | None:
        """Take in a worker's report. If it shares, it gets the best finds that are new to it."""
        if report.progress:
            self.latest[worker] = report.progress
            self.progress = merged([each for _, each in sorted(self.latest.items())])
        if report.is_last or not self.budget.timed:
            return None
        if report.is_first:  # it may take the place of one that died
            self.told.pop(worker, None)
        finds = {_standing(each): each for each in self.progress.candidates}
        known = {*self.told.get(worker, ()), *map(_standing, self.latest[worker].candidates)}
        self.told[worker] = set(finds)
        return _Answer([finds[each] for each in finds if each not in known], self.reserve)


def _standing(candidate: Candidate) -> tuple[float, ...]:
    return candidate.size, candidate.error, candidate.cost


def _on_one_thread(search: Search, seed: int, budget: Budget) -> Iterator[Progress]:
    with threadpool_limits(1):  # threads would also reorder sums, and so change the result
        yield from search(seed, budget)


def _work(search: Search, order: _Order, line: Connection | None = None) -> Iterator[_Report]:
    """A worker's reports. The answers to them come by the `line`."""
    budget = Budget(order.time, order.effort, order.worker, order.workers)
    budget.keep(order.reserve)
    clock = budget.clock
    reported: list[Candidate] = []
    awaited: Connection | None = None  # the line, while an answer is on its way
    due = 0.0

    def listen(seconds: float | None) -> None:
        nonlocal awaited
        if awaited and awaited.poll(seconds):
            answer = awaited.recv()
            budget.inbox.extend(answer.news)
            budget.keep(answer.reserve)
            awaited = None

    for progress in _on_one_thread(search, order.seed, budget):
        if clock.seconds < due:
            continue
        listen(0)
        if awaited:
            continue
        is_new = not _same_programs(progress.candidates, reported)
        began = clock.cpu_seconds
        yield _Report(progress if is_new else None, clock.seconds, is_first=not reported)
        reported = progress.candidates
        due = clock.seconds + PAUSE + WAIT_FACTOR * (clock.cpu_seconds - began)
        awaited = line if budget.timed else None
        listen(ANSWER_WAIT)
    last = _Report(progress, clock.seconds, is_last=True, has_time_left=not budget.spent)
    listen(None)
    yield last


def _same_programs(some: list[Candidate], others: list[Candidate]) -> bool:
    return [id(each.program) for each in some] == [id(each.program) for each in others]
