"""A run's time, with compilation left out."""

import math
import time

from numba.core import event


class _Compiling(event.Listener):
    """Adds up the wall and CPU seconds that Numba spends compiling or loading kernels."""

    depth, wall, cpu = 0, 0.0, 0.0

    def on_start(self, _: event.Event) -> None:
        self.depth += 1
        if self.depth == 1:
            self.began = time.perf_counter(), time.process_time()

    def on_end(self, _: event.Event) -> None:
        self.depth -= 1
        if self.depth == 0:
            self.wall += time.perf_counter() - self.began[0]
            self.cpu += time.process_time() - self.began[1]


_compiling = _Compiling()
event.register("numba:compiler_lock", _compiling)


class Clock:
    """Starts when made, and expires after `limit` wall seconds of search, or never."""

    def __init__(self, limit: float | None = None) -> None:
        self.limit = math.inf if limit is None else limit
        self._wall = time.perf_counter() - _compiling.wall
        self._cpu = time.process_time() - _compiling.cpu

    @property
    def seconds(self) -> float:
        return time.perf_counter() - _compiling.wall - self._wall

    @property
    def cpu_seconds(self) -> float:
        return time.process_time() - _compiling.cpu - self._cpu

    @property
    def expired(self) -> bool:
        return self.seconds >= self.limit
