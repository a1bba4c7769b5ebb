"""A task given by examples, as a Problem."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Self

import numpy as np

from bpnumba.errors import InputError
from bpnumba.instructions import InstructionSet
from bpnumba.problems import Problem
from bpnumba.synthesis.examples import MOST_EXAMPLES, Example, typed_columns
from bpnumba.synthesis.language.kinds import FLOAT, Kind, scalar_of
from bpnumba.synthesis.program import TypedProgram, input_names
from bpnumba.synthesis.tolerance import decimals_in, tolerance_for


def floats_in(value: Any) -> Iterator[float]:
    """The floats in `value`, however deep in lists."""
    if isinstance(value, float):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from floats_in(item)


@dataclass(frozen=True, eq=False)
class TypedProblem(Problem):
    """A problem whose arrays hold Python values. A test's target is a tuple of its outputs.

    input_kinds, output_kinds: their types.
    decimals: for each output, those to which its floats are rounded, or None.
    tolerance: how far a float may be off. Without one, it follows the decimals.
    """

    input_kinds: tuple[Kind, ...] = ()
    output_kinds: tuple[Kind, ...] = ()
    decimals: tuple[int | None, ...] = ()
    tolerance: float | None = None

    @classmethod
    def of(cls, name: str, examples: Iterable[Example], tolerance: float | None = None) -> Self:
        """The problem `name` with these `examples`, whose floats may be off by `tolerance`."""
        examples = list(islice(examples, MOST_EXAMPLES + 1))
        if not examples:
            raise InputError(f"{name} has no examples")
        if len(examples) > MOST_EXAMPLES:
            place = examples[MOST_EXAMPLES].place
            raise InputError(f"{place}: this is past the limit of {MOST_EXAMPLES:,} examples")
        input_kinds, inputs = typed_columns(examples, "input")
        output_kinds, outputs = typed_columns(examples, "output")
        problem = cls(
            name=name,
            domain="typed",
            instructions=InstructionSet(()),
            inputs=np.array([np.fromiter(column, object, len(examples)) for column in inputs]),
            target=np.fromiter(zip(*outputs), object, len(examples)),
            variables=input_names(len(inputs)),
            outputs=[f"output{number}" for number in range(1, len(outputs) + 1)],
            input_kinds=tuple(input_kinds),
            output_kinds=tuple(output_kinds),
            decimals=tuple(decimals_in(floats_in(column)) for column in outputs),
            tolerance=tolerance,
        )
        problem._refuse_contradictions([example.place for example in examples])
        return problem

    def with_unseen(self, unseen: Callable[[], TypedProblem]) -> Self:
        """The same problem, with the tests of the one that `unseen` gives as its unseen ones."""

        def cases() -> tuple[np.ndarray, np.ndarray]:
            other = unseen()
            if (len(other.inputs), len(other.outputs)) != (len(self.inputs), len(self.outputs)):
                raise InputError(f"the test cases of {self.name} have other inputs or outputs")
            return other.inputs, other.target

        return replace(self, unseen=cases)

    def _refuse_contradictions(self, places: list[str]) -> None:
        firsts: dict[str, int] = {}
        for test, inputs in enumerate(self.inputs.T):
            first = firsts.setdefault(repr(list(inputs)), test)
            if not self.meets(self.target[test], self.target[first]):
                raise InputError(
                    f"{places[test]}: these inputs have another output at {places[first]}"
                )

    def checked(self, inputs: Any, target: Any) -> tuple[np.ndarray, np.ndarray]:
        """Some `inputs` and their `target`, which `of` has typed already."""
        if inputs.shape != (len(self.input_kinds), len(target)):
            raise InputError("make a typed problem from examples, with TypedProblem.of")
        return inputs, target

    def allowance(self, output: int, value: Any) -> float:
        """How far the floats may be off in a `value` of the numbered `output`."""
        if scalar_of(self.output_kinds[output]) != FLOAT:
            return 0.0
        if self.tolerance is not None:
            return self.tolerance
        size = max(map(abs, floats_in(value)), default=0.0)
        return float(tolerance_for(np.array(size), self.decimals[output]))

    def meets(self, outputs: tuple[Any, ...] | None, wanted: tuple[Any, ...]) -> bool:
        """Whether a program's `outputs` for one test are the `wanted` ones."""
        if outputs is None or len(outputs) != len(wanted):
            return False
        pairs = enumerate(zip(outputs, wanted))
        return all(alike(got, want, self.allowance(i, want)) for i, (got, want) in pairs)

    def failures(self, outputs: np.ndarray) -> list[int]:
        """The tests on which a program's `outputs` are wrong."""
        return [i for i, pair in enumerate(zip(outputs, self.target)) if not self.meets(*pair)]

    def error(self, outputs: np.ndarray) -> float:
        """The share of tests on which a program's `outputs` are wrong."""
        return len(self.failures(outputs)) / self.tests

    def parse(self, text: str) -> Any:
        """The program that a record writes as `text`."""
        return TypedProgram.parse(json.loads(text), self.input_kinds)


def alike(got: Any, wanted: Any, tolerance: float) -> bool:
    """Whether `got` is `wanted`, but for numbers that are off by up to `tolerance`."""
    if isinstance(got, list) and isinstance(wanted, list):
        return len(got) == len(wanted) and all(alike(*pair, tolerance) for pair in zip(got, wanted))
    if tolerance and isinstance(got, int | float) and isinstance(wanted, int | float):
        return wanted - tolerance <= got <= wanted + tolerance
    return bool(got == wanted)
