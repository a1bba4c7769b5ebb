"""Runs handed to worker processes, with whatever functions of the user's they hold."""

from collections.abc import Generator
from functools import partial

from bpnumba.experiments.records import Record
from bpnumba.experiments.trial import Setup, Task, perform
from bpnumba.support.workers import in_parallel


def _perform(setups: list[Setup], task: tuple[int, int]) -> list[Record]:
    place, seed = task
    return [perform(Task(setups[place], seed))]


def perform_all(tasks: list[Task], jobs: int) -> Generator[tuple[int, Record]]:
    """The place and record of each of the `tasks`, as `jobs` workers finish them.

    A worker gets every setup once, with its data, and then only a setup's place and a seed.
    """
    setups = list(dict.fromkeys(task.setup for task in tasks))
    places = {setup: place for place, setup in enumerate(setups)}
    short_tasks = [(places[task.setup], task.seed) for task in tasks]
    return in_parallel(partial(_perform, setups), short_tasks, jobs)
