"""What every search yields: the best programs so far, and the effort that they took."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol


class Candidate(NamedTuple):
    """One answer to a problem."""

    program: Any  # a Program, a Push or typed program, or a Model of several programs
    size: int
    error: float  # by the search's own measure
    cost: float  # the least is recommended; comparable between runs on one problem


class Progress(NamedTuple):
    """A search's state. Its last one is the result."""

    front: Sequence[Candidate]  # by size, each with less error than all smaller ones
    best: Candidate
    generations: int
    evaluations: int
    mean_size: float  # of the evaluated programs
    details: Mapping[str, Any] = {}  # what `history=true` records of this generation

    @property
    def candidates(self) -> list[Candidate]:
        """The front, and then the best."""
        return [*self.front, self.best]


class Measured(Protocol):
    """Anything that a front can hold."""

    @property
    def size(self) -> int:
        """Its number of nodes."""

    @property
    def error(self) -> float:
        """Lower is better."""


class Front[Entry: Measured]:
    """The best of some `entries` at each size. Iterating gives those that beat all smaller ones."""

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self.by_size: dict[int, Entry] = {}
        for entry in entries:
            self.add(entry)

    def add(self, entry: Entry) -> bool:
        """Keep an `entry` if it is the best of its size, and say whether it is."""
        rival = self.by_size.get(entry.size)
        better = rival is None or entry.error < rival.error
        if better:
            self.by_size[entry.size] = entry
        return better

    def bar(self, size: int) -> float:
        """The error that an entry of this `size` must beat to stand on the front."""
        errors = (entry.error for entry in self.by_size.values() if entry.size <= size)
        return min(errors, default=math.inf)

    def __iter__(self) -> Iterator[Entry]:
        record = None
        for _, entry in sorted(self.by_size.items()):
            if record is None or entry.error < record:
                record = entry.error
                yield entry

    def __bool__(self) -> bool:
        return bool(self.by_size)


def recommended(candidates: Iterable[Candidate]) -> Candidate:
    """The one of some `candidates` with the least cost, and of several the smallest."""
    return min(candidates, key=lambda each: (each.cost, each.size))


def merged(parts: Sequence[Progress]) -> Progress:
    """The progress of several searches on one problem, from that of each of these `parts`."""
    cheapest: dict[int, Candidate] = {}  # of each size
    for part in parts:
        for each in part.front:
            cheapest[each.size] = recommended([cheapest.get(each.size, each), each])
    evaluations = sum(part.evaluations for part in parts)
    nodes = sum(part.mean_size * part.evaluations for part in parts)
    return Progress(
        front=list(Front(cheapest.values())),
        best=recommended(part.best for part in parts),
        generations=sum(part.generations for part in parts),
        evaluations=evaluations,
        mean_size=nodes / max(evaluations, 1),
    )
