"""What a search may spend: work, so that a seed repeats exactly, or else time."""

import math
from collections import deque

from bpnumba.kernels.clock import Clock
from bpnumba.progress import Candidate

WORK_PER_SECOND = 1e9
LONGEST_SLICE = 0.01  # seconds
FEWEST_SLICES = 100
MOST_NEWS = 200  # candidates that wait to be read; the oldest make way


class Budget:
    """`effort` seconds' worth of work, unless there is a `time` limit in wall seconds.

    A search that counts generations has no `effort`, and stops by itself unless it is `timed`.
    Several `workers` may share a problem, each with a budget; this is that of `worker`, from 0.
    """

    def __init__(
        self, time: float | None = None, effort: float = math.inf, worker: int = 0, workers: int = 1
    ) -> None:
        self.worker = worker
        self.workers = workers
        self.inbox: deque[Candidate] = deque(maxlen=MOST_NEWS)
        self.clock = Clock(time)
        self.timed = time is not None
        self.seconds = effort if time is None else time
        self.work = 0
        self.reserve = 0.0  # seconds of a time limit that are kept for finishing
        # The work for a kernel to do before it returns, small enough not to overshoot the end.
        self.slice = int(WORK_PER_SECOND * min(self.seconds / FEWEST_SLICES, LONGEST_SLICE))

    def news(self) -> list[Candidate]:
        """The other workers' best finds since the last call. They arrive when the search yields."""
        news = list(self.inbox)
        self.inbox.clear()
        return news

    def spend(self, work: int) -> None:
        """Count some `work` as done."""
        self.work += work

    def keep(self, seconds: float) -> None:
        """Keep at least these `seconds` of a time limit for what follows the search."""
        self.reserve = max(self.reserve, seconds)

    def share(self, work: float) -> float:
        """About how much of the budget this `work` would take."""
        return work / WORK_PER_SECOND / self.seconds

    @property
    def used(self) -> float:
        """The share of the budget that is gone."""
        if self.timed:
            return (self.clock.seconds + self.reserve) / self.seconds
        return self.share(self.work)

    @property
    def spent(self) -> bool:
        """Whether the search must end."""
        return self.used >= 1
