"""Worker processes that die with their parent, and whose own deaths lose nothing."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, wait
from typing import TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")
PATIENCE = 3  # pools that may break in a row with nothing finished


def cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _serve_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C does
    signal.signal(signal.SIGTERM, signal.SIG_DFL)

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def in_parallel(
    function: Callable[[Task], Result], tasks: Iterable[Task], jobs: int
) -> Iterator[Result]:
    """`function` of each task, as each finishes. Closing the iterator stops the workers at once."""
    waiting, failures = deque(tasks), 0
    bystanders = set(multiprocessing.active_children())
    while waiting:
        running: dict[Future[Result], Task] = {}
        pool = ProcessPoolExecutor(min(jobs, len(waiting)), initializer=_serve_parent)
        try:
            while waiting or running:
                while waiting and len(running) < 4 * jobs:
                    running[pool.submit(function, waiting[0])] = waiting[0]
                    waiting.popleft()
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    result, failures = future.result(), 0
                    del running[future]
                    yield result
        except BrokenExecutor:
            waiting.extendleft(reversed(running.values()))
            if (failures := failures + 1) == PATIENCE:
                raise OSError("worker processes keep dying; is there enough memory?") from None
        finally:
            for worker in set(multiprocessing.active_children()) - bystanders:
                worker.kill()
            pool.shutdown(wait=False)
