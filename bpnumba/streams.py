"""Searches that run side by side in worker processes and report as they go."""

import multiprocessing
import signal
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection, wait
from typing import Any

from threadpoolctl import threadpool_limits

Stream = Callable[[], Iterator[Any]]


def _in_turn(streams: Sequence[tuple[int, Stream]]) -> Iterator[tuple[int, Any]]:
    with threadpool_limits(1):  # a job is one core, and threads would reorder sums
        for number, stream in streams:
            for item in stream():
                yield number, item


def _work(streams: Sequence[tuple[int, Stream]], reader: Connection, writer: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides when to stop
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    reader.close()  # or a worker whose parent was killed would never notice
    try:
        for report in _in_turn(streams):
            writer.send(report)
        writer.send(None)
    except BrokenPipeError:
        pass
    except Exception as error:
        writer.send(error)


def interleave(streams: Sequence[Stream], jobs: int) -> Iterator[tuple[int, Any]]:
    """Each item that a stream yields, with the stream's number. Closing this ends the workers."""
    numbered, jobs = list(enumerate(streams)), min(jobs, len(streams))
    if jobs == 1 or multiprocessing.current_process().daemon:  # which may have no children
        yield from _in_turn(numbered)
        return
    workers, readers = [], []
    try:
        for job in range(jobs):
            reader, writer = multiprocessing.Pipe(duplex=False)
            share = numbered[job::jobs], reader, writer
            (worker := multiprocessing.Process(target=_work, args=share, daemon=True)).start()
            workers.append(worker)
            readers.append(reader)
            writer.close()
        while readers:
            ready = wait(readers)
            for reader in [each for each in readers if each in ready]:
                if (report := reader.recv()) is None:
                    readers.remove(reader)
                elif isinstance(report, Exception):
                    raise report
                else:
                    yield report
    except EOFError:
        raise ChildProcessError("a worker was killed, perhaps for lack of memory") from None
    finally:
        for worker in workers:
            worker.kill()
            worker.join()
