"""Searches that stand in for real ones end on an event, so no test waits for a clock."""

import multiprocessing
import os
from itertools import count

import pytest

from bpnumba.budget import MOST_NEWS, Budget
from bpnumba.errors import InputError
from bpnumba.fitting import team
from bpnumba.fitting.team import together
from bpnumba.kernels import clock
from bpnumba.progress import Candidate, Progress, merged

FOR_EVER = 1e6  # seconds
LARGE = 3 << 20  # bytes, which no pipe holds


def progress_of(program, size, error=0.0):
    best = Candidate(program, size, error, cost=error)
    return Progress([best], best, 1, 10, float(size))


def relay(seed, budget, ballast=0):
    """Each worker can shrink only the sizes that are its turn, so none gets far without news."""
    size = 12
    progress = progress_of(bytes(ballast), size)
    while size > 1:
        size = min([size, *(each.size for each in budget.news())])
        if size % budget.workers == budget.worker and size > 1:
            size -= 1
            progress = progress_of(bytes(ballast + size), size)
        yield progress


@pytest.mark.parametrize("jobs", [2, 3])
@pytest.mark.parametrize("ballast", [0, LARGE])
def test_workers_build_on_each_others_finds(jobs, ballast):
    steps = together(lambda *given: relay(*given, ballast), Budget(FOR_EVER), 0, jobs)
    sizes = [progress.best.size for progress in steps]
    assert sizes == sorted(sizes, reverse=True) and sizes[-1] == 1


def test_a_final_answer_ends_the_others():
    def search(seed, budget):
        while budget.worker == 0:
            yield progress_of("endless", 9)
        yield progress_of("final", 3)

    *_, last = together(search, Budget(FOR_EVER), 0, 2)
    assert last.best.program == "final" and not multiprocessing.active_children()


def test_a_worker_whose_time_is_up_waits_for_the_others():
    def search(seed, budget):
        while budget.worker == 1 and not budget.news():
            yield progress_of("waiting", 9)
        budget.keep(FOR_EVER)
        yield progress_of(budget.worker, 5 - budget.worker)

    *_, last = together(search, Budget(FOR_EVER), 0, 2)
    assert last.best.program == 1


def test_closing_stops_the_workers():
    steps = together(lambda *_: (progress_of(i, 5) for i in count()), Budget(FOR_EVER), 0, 2)
    assert next(steps).best.size == 5
    steps.close()
    assert not multiprocessing.active_children()


def test_a_workers_error_is_raised():
    def search(seed, budget):
        yield progress_of("first", 5)
        raise InputError("no such term")

    with pytest.raises(InputError, match="no such term"):
        list(together(search, Budget(FOR_EVER), 0, 2))


def test_a_dead_worker_starts_again(tmp_path):
    def search(seed, budget):
        for progress in relay(seed, budget):
            if budget.worker == 1 and progress.best.size == 6 and not (tmp_path / "died").exists():
                (tmp_path / "died").touch()
                os._exit(1)
            yield progress

    *_, last = together(search, Budget(FOR_EVER), 0, 2)
    assert last.best.size == 1 and (tmp_path / "died").exists()


def test_the_callers_reserve_reaches_the_workers():
    def search(seed, budget):
        while not budget.spent:
            yield progress_of("searching", 5)
        yield progress_of("stopped", 4)

    budget = Budget(FOR_EVER)
    for progress in together(search, budget, 0, 2):  # noqa: B007
        budget.keep(FOR_EVER)
    assert progress.best.program == "stopped"


@pytest.mark.parametrize("streams", [1, 2])
def test_without_a_time_limit_the_jobs_make_no_difference(streams):
    def search(seed, budget):
        for step in range(50):
            assert (budget.news(), budget.worker, budget.workers) == ([], 0, 1)
            yield progress_of(seed, 100 - step)

    ends = [list(together(search, Budget(effort=1), 7, jobs, streams))[-1] for jobs in (1, 2, 3)]
    assert ends[0] == ends[1] == ends[2]
    assert (ends[0].best.size, ends[0].evaluations) == (51, 10 * streams)


def test_the_workers_compiling_is_left_out_of_the_callers_time(monkeypatch):
    def search(seed, budget):
        clock.excuse(FOR_EVER)
        yield progress_of("compiled", 5)

    excused = []
    monkeypatch.setattr(team, "excuse", excused.append)
    list(together(search, Budget(10 * FOR_EVER), 0, 2))
    assert excused == [pytest.approx(FOR_EVER, rel=0.01)]


def test_a_worker_hears_each_find_of_the_others_once():
    group = team._Team(Budget(FOR_EVER))

    def news(worker, progress=None):
        return [each.program for each in group.answer(worker, team._Report(progress, 0.0)).news]

    assert news(0, progress_of("a", 5)) == []
    assert news(1, progress_of("worse", 6)) == ["a"]
    assert news(0) == news(1) == []
    assert news(1, progress_of("b", 4)) == []
    assert news(0) == ["b"]


def test_unread_news_is_bounded():
    budget = Budget()
    budget.inbox.extend(range(2 * MOST_NEWS))
    assert budget.news() == list(range(MOST_NEWS, 2 * MOST_NEWS)) and budget.news() == []


def test_merged_progress_has_the_cheapest_of_each_size():
    small = Candidate("small", 1, 9.0, 9.0)
    cheap = Candidate("cheap", 3, 2.0, 4.0)
    dear = Candidate("dear", 3, 1.0, 5.0)
    beaten = Candidate("beaten", 5, 3.0, 6.0)
    parts = [
        Progress([small, dear], dear, 1, 10, 2.0),
        Progress([cheap, beaten], cheap, 2, 30, 4.0),
    ]
    assert merged(parts) == Progress([small, cheap], cheap, 3, 40, 3.5)
