"""The settings of tree GP and BPGP."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import Any, Self

from bpnumba.bpgp.objectives import OBJECTIVES
from bpnumba.errors import InputError
from bpnumba.settings import Settings, setting

# A researcher's own learner: from the trace table [test, node] and the target, to the model's
# error (from 0 to 1), its size and the columns that it uses.
Learner = Callable[[Any, Any], tuple[float, int, Iterable[int]]]
SPARSITIES = ("none", "tied_best", "two_ends")
PLAIN_READING: dict[str, Any] = {
    "redraw_seen": False,
    "demote_twins": False,
    "parents": "crowded",
    "sparsity": "two_ends",
}


@dataclass(frozen=True)
class TreeSettings(Settings):
    """Tree GP and BPGP. docs/method.md gives the reason for each default."""

    population: int = setting(100, "programs in a generation", (1, 100_000))
    generations: int = setting(250, "generations after the random first one", (1, 10**9))
    objectives: str = setting("fsce", f"what is minimised: some of {', '.join(OBJECTIVES)}")
    tournament: int = setting(4, "contestants for each parent", (1, 10_000))
    mutation: float = setting(0.1, "share of children made by subtree mutation", (0.0, 1.0))
    crossover: float = setting(
        0.0, "share made by crossover; the archive supplies the rest", (0.0, 1.0)
    )
    max_depth: int = setting(17, "of any program; a lone variable has depth 1", (1, 100))
    archive: int = setting(50, "capacity of the archive", (1, 100_000))
    archive_terminals: bool = setting(False, "archive a useful subprogram that is a lone variable")
    elitism: bool = setting(True, "parents compete with their children")
    parents: str = setting(
        "either", "what NSGA-II's tournaments compare", ("crowded", "error", "either")
    )
    sparsity: str = setting("tied_best", "who gets infinite sparsity in a front", SPARSITIES)
    redraw_seen: bool = setting(True, "breed again in place of a child that was seen before")
    demote_twins: bool = setting(True, "of programs with equal outputs, all but one rank last")
    model_error: str = setting("target", "what e compares the model with", ("target", "output"))
    splits: str = setting(
        "entropy", "impurity of classes: REPTree's or CART's", ("entropy", "gini")
    )
    min_leaf: int = setting(1, "fewest tests in a leaf of the tree", (1, 10**6))
    min_variance: float = setting(0.0, "share of the root's that a node needs to split", (0.0, 1.0))
    numeric_ties: str = setting("random", "which of equally good columns", ("random", "earliest"))
    learner: Any = setting("reptree", "the model's learner, or your own as MODULE:FUNCTION")
    departures: bool = setting(True, "false turns off all that departs from the paper", quiet=True)

    def changed(self, **changes: Any) -> Self:
        """These settings with some `changes`, which outweigh what `departures` implies."""
        settings = super().changed(**changes)
        return settings if settings.departures else replace(settings, **PLAIN_READING | changes)

    def __post_init__(self) -> None:
        super().__post_init__()
        letters = "".join(letter for letter in OBJECTIVES if letter in str(self.objectives))
        if not letters or sorted(letters) != sorted(str(self.objectives)):
            known = "".join(OBJECTIVES)
            raise InputError(f"objectives must be some of {known!r}, not {self.objectives!r}")
        object.__setattr__(self, "objectives", letters)
        if self.mutation + self.crossover > 1 + 1e-9:
            raise InputError(
                f"mutation ({self.mutation}) and crossover ({self.crossover}) add up to more than 1"
            )
        self.own_learner()

    @property
    def archives(self) -> bool:
        return self.mutation + self.crossover < 1 - 1e-9

    @property
    def judges(self) -> bool:
        """Whether an objective needs the model."""
        return not set(self.objectives) <= set("fs")

    @property
    def models(self) -> bool:
        return self.archives or self.judges

    def own_learner(self) -> Learner | None:
        if self.learner == "reptree":
            return None
        try:
            learner = self.learner if callable(self.learner) else resolve_name(self.learner)
        except (ValueError, TypeError, ImportError, AttributeError) as error:
            raise InputError(f"learner {self.learner!r} cannot be imported: {error}") from None
        if not callable(learner):
            raise InputError(f"learner {self.learner!r} is not a function; write MODULE:FUNCTION")
        return learner
