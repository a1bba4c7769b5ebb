"""A small input on which programs that fit the same examples disagree."""

import random
from typing import Any, NamedTuple

import numpy as np

from bpnumba.synthesis.engine.columns import Rows
from bpnumba.synthesis.engine.heap import Heap
from bpnumba.synthesis.language.kinds import BOOL, FLOAT, INT, TEXT, Kind, item_of
from bpnumba.synthesis.problem import TypedProblem
from bpnumba.synthesis.program import TypedProgram

TRIALS = 600
LONGEST_MADE = 8  # items in a made-up sequence
KEPT = 0.3  # the chance that an input is an example's own
FEWEST_FOR_RANGE = 20  # with fewer values, those seen do not tell what is allowed
SMALL = 12


class Disagreement(NamedTuple):
    """New `inputs`, the chosen program's `outputs`, and the `rival_outputs` of another."""

    inputs: tuple[Any, ...]
    outputs: tuple[Any, ...]
    rival_outputs: tuple[Any, ...]


class Maker:
    """Makes up values of `kind` that are like those `seen`, but small, with `rng`."""

    def __init__(self, kind: Kind, seen: list[Any], rng: random.Random) -> None:
        self.kind = kind
        self.seen = seen
        self.rng = rng
        if kind in (INT, FLOAT):
            margin = SMALL if len(seen) < FEWEST_FOR_RANGE else 0
            self.low = max(min(seen, default=0) - margin, min([0, *seen]) * 2)
            self.high = max(seen, default=0) + margin
        elif kind != BOOL:
            self.shortest = min(map(len, seen), default=0)
            items = [item for value in seen for item in value]
            self.items = Maker(BOOL if kind == TEXT else item_of(kind), items, rng)

    def make(self) -> Any:
        """One value. Booleans and chars are drawn from those seen."""
        rng = self.rng
        if self.seen and (self.kind == BOOL or rng.random() < KEPT):
            return rng.choice(self.seen)
        if self.kind in (INT, FLOAT):
            near = [rng.randint(-SMALL, SMALL), rng.choice(self.seen or [0]) + rng.choice((-1, 1))]
            value = min(
                max(rng.choice([*near, rng.uniform(self.low, self.high)]), self.low), self.high
            )
            return round(value) if self.kind == INT else round(float(value), 1)
        length = self.shortest + rng.randint(0, LONGEST_MADE) if self.items.seen else 0
        items = [self.items.make() for _ in range(length)]
        return "".join(items) if self.kind == TEXT else items


def disagreement(problem: TypedProblem, program: TypedProgram) -> Disagreement | None:
    """Small new inputs for `problem` on which `program` and one of its rivals differ, if any."""
    if not program.rivals:
        return None
    rng = random.Random(0)
    makers = [Maker(kind, list(seen), rng) for kind, seen in zip(program.kinds, problem.inputs)]
    trials = [tuple(maker.make() for maker in makers) for _ in range(TRIALS)]
    trials.sort(key=lambda inputs: len(repr(inputs)))
    heap = Heap()
    columns = zip(problem.variables, program.kinds, zip(*trials))
    rows = Rows(heap, TRIALS, {name: heap.encode(kind, list(x)) for name, kind, x in columns})
    own = np.array([rows.evaluate(result) for result in program.results])
    suspects = []
    for number, rival in enumerate(program.rivals):
        gaps = own - np.array([rows.evaluate(result) for result in rival.results])
        differs = (gaps != 0).any(axis=0) & ~np.isnan(gaps).any(axis=0)
        suspects += [(trial, number) for trial in np.flatnonzero(differs)]
    known = {repr(tuple(inputs)) for inputs in problem.inputs.T}
    for trial, number in sorted(suspects):
        outputs = program.attempt(trials[trial])
        others = program.rivals[number].attempt(trials[trial])
        is_new = repr(trials[trial]) not in known
        if is_new and outputs and others and not problem.meets(others, outputs):
            return Disagreement(trials[trial], outputs, others)
    return None
