"""What a search returns, and the record of a run that is printed and stored."""

from dataclasses import dataclass, field
from typing import Any

FORMAT = 1
Record = dict[str, Any]


@dataclass
class Outcome:
    """The best program of a run, and the effort that the run took."""

    # A Program, or a Push program: `str` gives its text and `len` its size.
    program: Any
    generations: int
    evaluations: int
    mean_size: float
    # For plots: lists of equal length, with at least "generation" and the best "error" so far.
    history: dict[str, list[Any]] = field(default_factory=dict)
