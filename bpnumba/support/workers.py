"""Worker processes that report as they go, die with their parent, and lose nothing by dying."""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any

import cloudpickle

from bpnumba.support.scripts import loaded_scripts

MAX_JOBS = 1024
PATIENCE = 3  # workers that may die on one task
LONE_WORKER = "bpnumba's only worker"  # as the name of its process


def cores() -> int:
    """Those that this process may use."""
    return os.process_cpu_count() or 1


def _start_method() -> str:
    """The program's own choice, if it made one.

    On Linux a fork starts at once, with the libraries loaded, and does not run a script again.
    """
    chosen = multiprocessing.get_start_method(allow_none=True)
    if chosen in (None, "forkserver"):  # the default, which any lock sets, such as that of tqdm
        return "fork" if sys.platform == "linux" else "spawn"
    return chosen


def may_start_workers(work: Any) -> bool:
    """Whether this process may start workers that do some `work`.

    A daemon may not. Nor may a worker of joblib, whose way to start one is for its pool only.
    """
    standard = _start_method() in ("fork", "spawn")
    return standard and not multiprocessing.current_process().daemon and _reaches_workers(work)


def in_parallel[Report](
    work: Callable[..., Iterable[Report]],
    tasks: Sequence[Any],
    jobs: int,
    answer: Callable[[int, Report], Any] | None = None,
) -> Generator[tuple[int, Report]]:
    """All that `work` yields for each of the `tasks`, with the task's place, as it comes.

    With 0 `jobs` the work is done in this process. Closing the iterator stops the workers at once,
    which no pool of the standard library can do safely. A dead worker's task starts again.

    An `answer` is called with each place and report. In a worker, `work` then also gets a pipe,
    from which it must read any answer but None before it yields again or ends.
    """
    if jobs == 0 or not may_start_workers(work):
        for place, task in enumerate(tasks):
            for report in work(task):
                if answer:
                    answer(place, report)
                yield place, report
        return
    context: Any = multiprocessing.get_context(_start_method())
    waiting = deque(range(len(tasks)))
    deaths = Counter[int]()
    workers = []
    pipe: Any
    name = LONE_WORKER if min(jobs, len(tasks)) == 1 else None
    busy: dict[Any, int] = {}  # each worker's pipe, and the place of its task

    try:
        while waiting or busy:
            while waiting and len(busy) < jobs:
                pipe, far_end = context.Pipe()
                busy[pipe] = waiting.popleft()
                orders = (_Portable(work), _Portable(tasks[busy[pipe]]), far_end, bool(answer))
                worker = context.Process(target=_serve, name=name, args=orders, daemon=True)
                worker.start()
                workers.append(worker)
                far_end.close()
            pipe = wait(busy)[0]
            place = busy.pop(pipe)
            busy[pipe] = place  # at the back, so that all are heard in turn
            try:
                report = pipe.recv()
                if report is None and waiting:
                    busy[pipe] = waiting.popleft()
                    pipe.send_bytes(_pickled(tasks[busy[pipe]]))
                elif report is None:
                    del busy[pipe]
            except EOFError, OSError:
                place = busy.pop(pipe)
                waiting.appendleft(place)
                deaths[place] += 1
                if deaths[place] == PATIENCE:
                    raise OSError("worker processes keep dying; is there enough memory?") from None
                continue
            if isinstance(report, Exception):
                raise report
            if report is None:
                continue
            if answer and (reply := answer(place, report)) is not None:
                with suppress(OSError):  # the next read tells of the worker's death
                    pipe.send_bytes(_pickled(reply))
            yield place, report
    finally:
        for worker in workers:
            worker.kill()
            worker.join()


def _pickled(thing: Any) -> bytes:
    """With any lambdas, and with the functions of users' scripts, which no worker can import."""
    for script in loaded_scripts():
        cloudpickle.register_pickle_by_value(script)
    return cloudpickle.dumps(thing)


def _reaches_workers(work: Any) -> bool:
    """Unless workers are forked, they cannot have a function that holds a lock or an open file."""
    if _start_method() == "fork":
        return True
    try:
        _pickled(work)
    except pickle.PicklingError, TypeError:
        return False
    return True


class _Portable:
    """What a worker starts with. A forked one inherits it, and any other gets it `_pickled`."""

    def __init__(self, content: Any) -> None:
        self.content = content

    def __getstate__(self) -> bytes:
        return _pickled(self.content)

    def __setstate__(self, state: bytes) -> None:
        self.content = pickle.loads(state)


def _serve(work: _Portable, first: _Portable, pipe: Connection, is_answered: bool) -> None:
    """Send each task's reports and then None; or the error that ends it."""
    # A terminal signals the whole group, and the parent decides what that does.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    task = first.content
    line = [pipe] if is_answered else []
    end_with_parent()
    with suppress(EOFError, ConnectionError):  # the parent has no more tasks, or is gone
        try:
            while True:
                for report in work.content(task, *line):
                    pipe.send_bytes(_pickled(report))
                pipe.send(None)
                task = pipe.recv()
        except Exception as error:
            pipe.send(error)


def end_with_parent() -> None:
    """Make sure that this child process does not outlive its parent."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
