"""What a guided search may spend: work, so that a seed repeats exactly, or else time."""

from bpnumba.kernels.clock import Clock

WORK_PER_SECOND = 1e9
LONGEST_SLICE = 0.01  # seconds


class Budget:
    """`effort` seconds' worth of work, unless there is a `time` limit."""

    def __init__(self, time: float | None, effort: float) -> None:
        self.clock, self.timed, self.work = Clock(time), time is not None, 0
        self.seconds = effort if time is None else time
        self.reserve = 0.0  # seconds of a time limit that are kept for finishing
        # The work for a kernel to do before it returns, small enough not to overshoot the end.
        self.slice = int(WORK_PER_SECOND * min(self.seconds / 100, LONGEST_SLICE))

    def spend(self, work: int) -> None:
        self.work += work

    def share(self, work: float) -> float:
        """About how much of the budget this work would take."""
        return work / WORK_PER_SECOND / self.seconds

    @property
    def used(self) -> float:
        """The share of the budget that is gone."""
        if self.timed:
            return (self.clock.seconds + self.reserve) / self.seconds
        return self.share(self.work)

    @property
    def spent(self) -> bool:
        return self.used >= 1
