"""The settings of Push and PANGEA."""

from dataclasses import dataclass

from bpnumba.errors import InputError
from bpnumba.push.tasks import CASES, LANES
from bpnumba.settings import Settings, setting


@dataclass(frozen=True)
class PushSettings(Settings):
    """The defaults are plain Push."""

    population: int = setting(1000, "programs in a generation", (2, 100_000))
    generations: int = setting(50, "generations after the random first one", (1, 10**9))
    cases: str = setting("small", "a benchmark's training arrays", tuple(CASES))
    sample: int = setting(LANES, "the most cases that a generation runs on", (2, 1000))
    tournament: int = setting(7, "programs in a tournament", (1, 1000))
    lexicase: bool = setting(False, "only the survivors of lexicase enter a tournament")
    size_term: bool = setting(False, "the trace model's size adjusts fitness")
    error_term: bool = setting(False, "the trace model's error adjusts fitness")
    parsimony: float = setting(0.0, "what each instruction adds to fitness", (0.0, 1000.0))
    patience: int = setting(0, "idle generations before a restart; 0 for never", (0, 10**9))
    votes: int = setting(1, "stop when this many restarts find the same function", (1, 10**9))
    symmetry: bool = setting(False, "add reordered arrays where the cases show symmetry")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.traced and self.sample > LANES:
            raise InputError(f"with a trace model, sample is at most {LANES}, not {self.sample}")

    @property
    def traced(self) -> bool:
        """Whether fitness needs the trace model."""
        return self.size_term or self.error_term
