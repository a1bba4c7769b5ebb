"""The configurations. Each is a row of settings; the paper's six are its Table 2."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from pkgutil import resolve_name
from typing import Any

from bpnumba.bpgp.objectives import OBJECTIVES
from bpnumba.errors import InputError, lookup
from bpnumba.push.tasks import CASES, LANES
from bpnumba.settings import Settings, setting

# A researcher's own learner: from the trace table [test, node] and the target, to the model's
# error (from 0 to 1), its size and the columns that it uses.
Learner = Callable[[Any, Any], tuple[float, int, Iterable[int]]]
SPARSITIES = ("none", "tied_best", "two_ends")


@dataclass(frozen=True)
class TreeSettings(Settings):
    """Tree GP and BPGP. docs/method.md gives the reason for each default."""

    SEARCHES = {"discrete": "bpgp.evolve", "regression": "bpgp.evolve"}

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


@dataclass(frozen=True)
class GuidedSettings(Settings):
    """BPGPX."""

    SEARCHES = {"discrete": "guided_discrete.search", "regression": "guided_regression.search"}

    effort: float = setting(1.0, "the budget of work; 1 is about a second", (0.001, 1e6))


@dataclass(frozen=True)
class PushSettings(Settings):
    """The defaults are plain Push."""

    SEARCHES = {"push": "push.search"}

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
        return self.size_term or self.error_term


_GP1 = TreeSettings(objectives="f", crossover=0.9, tournament=7, elitism=False)
PAPER: dict[str, Settings] = {
    "GP1": _GP1,
    "GP1L": replace(_GP1, population=1000),
    "GP2": TreeSettings(objectives="fs", crossover=0.9),
    "BP2A": TreeSettings(objectives="fs"),
    "BPGP4": TreeSettings(crossover=0.9),
    "BPGP4A": TreeSettings(),
}
PUSH = {
    "Push": PushSettings(),
    "PANGEA": PushSettings(size_term=True, error_term=True),
    "PANGEA-nosize": PushSettings(error_term=True),
    "PANGEA-noerror": PushSettings(size_term=True),
    "Lexicase": PushSettings(lexicase=True, sample=1000),
    "PANGEAX": PushSettings(
        population=250,
        generations=2000,
        lexicase=True,
        parsimony=0.001,
        patience=100,
        votes=5,
        symmetry=True,
    ),
}
CONFIGS = {**PAPER, "BPGPX": GuidedSettings(), **PUSH}
ALIASES = {"paper": list(PAPER), "BP4": ["BPGP4"], "BP4A": ["BPGP4A"]}
ABOUT = {
    "GP1": "plain GP: the error alone, with crossover",
    "GP1L": "GP1 with ten times the population",
    "GP2": "error and size, with crossover",
    "BP2A": "error and size, with the archive",
    "BPGP4": "all four objectives, with crossover",
    "BPGP4A": "all four objectives, with the archive",
    "BPGPX": "beyond the paper: the trace model directs the search",
    "Push": "Push programs, with tournaments on the number of wrong cases",
    "PANGEA": "Push, with fitness adjusted by a tree learned from the trace",
    "PANGEA-nosize": "PANGEA without the tree's size",
    "PANGEA-noerror": "PANGEA without the tree's error",
    "Lexicase": "Push with lexicase selection",
    "PANGEAX": "Push for programs that generalise: lexicase, restarted until solutions agree",
}


def config_names(text: str) -> list[str]:
    """The configurations that a name, `paper` or a comma list of either stands for."""
    names = [lookup("configuration", part, [*CONFIGS, *ALIASES]) for part in text.split(",")]
    return list(dict.fromkeys(each for name in names for each in ALIASES.get(name, [name])))


def setting_names(config: str) -> list[str]:
    return [entry.name for entry in fields(CONFIGS[config])]


def configure(name: str, changes: Mapping[str, Any]) -> Settings:
    """A configuration with some settings changed; their values may be text."""
    names = config_names(name)
    if len(names) > 1:
        raise InputError(f"{name!r} is several configurations; name one")
    known = setting_names(names[0])
    named = {lookup(f"{names[0]} setting", key, known): value for key, value in changes.items()}
    return replace(CONFIGS[names[0]], **named)
