"""Runs handed to worker processes, with whatever functions of the user's they hold."""

import multiprocessing
import pickle
from collections.abc import Generator
from functools import cached_property
from typing import Any

from bpnumba.experiments.records import Record
from bpnumba.experiments.trial import Setup, Task, perform
from bpnumba.support.scripts import loaded_scripts
from bpnumba.support.workers import in_parallel


class _Performer:
    """Each worker gets every setup once, so that a task is only a setup's place and a seed."""

    def __init__(self, setups: list[Setup]) -> None:
        self.setups = setups

    def __call__(self, task: tuple[int, int]) -> list[Record]:
        place, seed = task
        return [perform(Task(self.setups[place], seed))]

    def reaches_workers(self) -> bool:
        """A forked worker inherits everything. One that starts afresh needs a pickle."""
        default = multiprocessing.get_all_start_methods()[0]
        if (multiprocessing.get_start_method(allow_none=True) or default) == "fork":
            return True
        try:
            return bool(self.pickled)
        except (pickle.PicklingError, TypeError):  # such as a function that holds an open file
            return False

    @cached_property
    def pickled(self) -> bytes:
        """Unlike `pickle`, this takes lambdas, closures and the functions of a script."""
        import cloudpickle

        for script in loaded_scripts():
            cloudpickle.register_pickle_by_value(script)
        return cloudpickle.dumps(self.setups)

    def __reduce__(self) -> Any:
        return _unpickled, (self.pickled,)


def _unpickled(setups: bytes) -> _Performer:
    return _Performer(pickle.loads(setups))


def perform_all(tasks: list[Task], jobs: int) -> Generator[tuple[int, Record], None, None]:
    """The place and record of each of the `tasks`, as `jobs` workers finish them.

    They run in this process if `jobs` is 0, or if they cannot reach a worker.
    """
    performer = _Performer(list(dict.fromkeys(task.setup for task in tasks)))
    places = {setup: place for place, setup in enumerate(performer.setups)}
    if jobs and not performer.reaches_workers():
        jobs = 0
    return in_parallel(performer, [(places[task.setup], task.seed) for task in tasks], jobs)
