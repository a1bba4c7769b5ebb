"""The settings of tree GP and BPGP."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from bpnumba.bpgp.objectives import OBJECTIVES
from bpnumba.bpgp.parts import FURTHER_OBJECTIVES, HARVESTS, SELECTIONS
from bpnumba.errors import InputError, lookup
from bpnumba.settings import Settings, setting
from bpnumba.support.scripts import resolve

SPARSITIES = ("none", "tied_best", "two_ends")
PLAIN_READING: dict[str, Any] = {
    "redraw_seen": False,
    "demote_twins": False,
    "parents": "crowded",
    "sparsity": "two_ends",
}
ROUNDING = 1e-9  # of shares that should add up to 1
Function = Callable[..., Any]


@dataclass(frozen=True)
class TreeSettings(Settings):
    """Tree GP and BPGP. docs/method.md gives the reason for each default."""

    population: int = setting(100, "programs in a generation", (1, 100_000))
    generations: int = setting(250, "generations after the random first one", (1, 10**9))
    objectives: Any = setting(
        "fsce", "what is minimised: some of f, s, c, e, then +FILE.py:NAME for yours", sequence=True
    )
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
    learner: Any = setting("reptree", "the model's learner, or yours as FILE.py:NAME")

    departures: bool = setting(True, "false turns off all that departs from the paper", quiet=True)
    selection: Any = setting(
        "tournament", f"or {', '.join(SELECTIONS)}, or yours as FILE.py:NAME", quiet=True
    )
    rescue: bool = setting(
        False, "selection also sees those who would die, and saves its choice", quiet=True
    )
    downsample: float = setting(
        1.0, "share of the tests that selection sees in a generation", (1e-6, 1.0), quiet=True
    )
    harvest: Any = setting(
        "useful", f"what feeds the archive: U(p), {', '.join(HARVESTS)}, or yours", quiet=True
    )
    insertion: float = setting(
        0.0, "discrete: share of parts that join a subtree and keep it", (0.0, 1.0), quiet=True
    )
    aim: int = setting(
        0, "compare this many parts, and plant the one that suits the errors", (0, 1000), quiet=True
    )
    formula_depth: int = setting(100, "regression: a tighter max_depth", (1, 100), quiet=True)
    constants: float = setting(
        0.0, "regression: a leaf may be a random number up to this size", (0.0, 1e15), quiet=True
    )
    start: Any = setting(
        (), "programs of the first generation, with ; between them", quiet=True, sequence=True
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.mutation + self.crossover > 1 + ROUNDING:
            raise InputError(
                f"mutation ({self.mutation}) and crossover ({self.crossover}) add up to more than 1"
            )
        self._set("objectives", _objectives(self.objectives))
        self._set("learner", _part("learner", self.learner, ["reptree"]))
        self._set("selection", _part("selection", self.selection, ["tournament", *SELECTIONS]))
        self._set("harvest", _part("harvest", self.harvest, ["useful", *HARVESTS]))
        self._set("start", _programs(self.start))
        if len(self.start) > self.population:
            raise InputError(f"{len(self.start)} starting programs exceed the population")

    def changed(self, **changes: Any) -> Self:
        """These settings with some `changes`, which outweigh what `departures` implies."""
        settings = super().changed(**changes)
        return settings if settings.departures else replace(settings, **PLAIN_READING | changes)

    @property
    def objective_functions(self) -> dict[str, Function]:
        """The objectives by their names: first the paper's, then any others."""
        known = OBJECTIVES | FURTHER_OBJECTIVES
        functions = {}
        for each in self.objectives:
            name = each if isinstance(each, str) else name_of(each)
            while name in functions or (callable(each) and name in OBJECTIVES):
                name += "'"
            functions[name] = known[each] if isinstance(each, str) else each
        return functions

    @property
    def selection_function(self) -> Function | None:
        """What chooses the parents, unless the paper's tournaments do."""
        return _function(self.selection, SELECTIONS)

    @property
    def harvest_function(self) -> Function | None:
        """What feeds the archive, unless each program's U(p) does."""
        return _function(self.harvest, HARVESTS) if self.archives else None

    @property
    def rescues(self) -> bool:
        """Whether `rescue` has anything to act on."""
        return self.rescue and self.elitism and self.selection_function is not None

    @property
    def archives(self) -> bool:
        """Whether some children get a part from the archive."""
        return self.mutation + self.crossover < 1 - ROUNDING

    @property
    def needs(self) -> set[str]:
        """All that the objectives and the selection ask for."""
        functions = [*self.objective_functions.values(), self.selection_function]
        return {name for each in functions if each for name in parameters_of(each)}

    @property
    def judges(self) -> bool:
        """Whether an objective or the selection needs each program's model."""
        return bool(self.needs & {"model_size", "model_error"})

    @property
    def models(self) -> bool:
        """Whether any program gets a model of its own."""
        return self.judges or (self.archives and self.harvest == "useful")


def name_of(function: Function) -> str:
    """What messages and records call a `function`."""
    return str(getattr(function, "__name__", type(function).__name__)).strip("<>")


def parameters_of(function: Function) -> list[str]:
    """The names of those parameters of a `function` that have no default."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        raise InputError(f"{name_of(function)} does not show its parameters' names") from None
    return [each.name for each in parameters if each.default is each.empty]


def _function(part: Any, known: Mapping[str, Function]) -> Function | None:
    return part if callable(part) else known.get(part)


def _part(what: str, given: Any, names: Iterable[str]) -> Any:
    """One of our names, or a user's function."""
    if isinstance(given, str) and ":" not in given:
        return lookup(what, given, names)
    function = resolve(given) if isinstance(given, str) else given
    if not callable(function):
        raise InputError(f"the {what} {given!r:.60} is not a function")
    return function


def _objectives(given: Any) -> Any:
    """The paper's letters as text in their usual order; with any others, a tuple."""
    parts = given.replace("+", " ").split() if isinstance(given, str) else given
    letters = ""
    others = []
    for part in parts if isinstance(parts, list | tuple) else [parts]:
        if isinstance(part, str) and set(part) <= set(OBJECTIVES):
            letters += part
        elif isinstance(part, str) and ":" not in part and part not in FURTHER_OBJECTIVES:
            choices = f"some of {''.join(OBJECTIVES)!r}, {', '.join(FURTHER_OBJECTIVES)}"
            raise InputError(f"objectives must be {choices} or FILE.py:NAME, not {part!r}")
        else:
            others.append(_part("objective", part, FURTHER_OBJECTIVES))
    ordered = "".join(letter for letter in OBJECTIVES if letter in letters)
    if len(ordered) < len(letters) or not (letters or others):
        raise InputError(f"objectives must be one or more, and each only once, not {given!r}")
    return (*ordered, *others) if others else ordered


def _programs(given: Any) -> tuple[str, ...]:
    programs = given.split(";") if isinstance(given, str) else given
    if not isinstance(programs, Iterable):
        programs = [programs]
    texts = (" ".join(str(getattr(each, "program", each)).split()) for each in programs)
    return tuple(filter(None, texts))
