"""A run's time, with compilation left out."""

import math
import time
from typing import Any

from numba.core import event  # Numba's documented event interface


class _Compiling(event.Listener):
    """Adds up the wall and CPU seconds that Numba spends compiling or loading kernels."""

    def __init__(self) -> None:
        self.depth = 0
        self.wall = 0.0
        self.cpu = 0.0

    def on_start(self, _: Any) -> None:
        self.depth += 1
        if self.depth == 1:
            self.wall_began = time.perf_counter()
            self.cpu_began = time.process_time()

    def on_end(self, _: Any) -> None:
        self.depth -= 1
        if self.depth == 0:
            self.wall += time.perf_counter() - self.wall_began
            self.cpu += time.process_time() - self.cpu_began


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
        """Of wall time."""
        return time.perf_counter() - _compiling.wall - self._wall

    @property
    def cpu_seconds(self) -> float:
        """Of this process."""
        return time.process_time() - _compiling.cpu - self._cpu

    @property
    def expired(self) -> bool:
        """Whether the limit is reached."""
        return self.seconds >= self.limit


def excuse(seconds: float) -> None:
    """Leave out of this process's clocks some `seconds` in which its workers were compiling."""
    _compiling.wall += seconds
