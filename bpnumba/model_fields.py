"""What a model is made of. model_file.py stores it, and model.py predicts with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from bpnumba.errors import InputError
from bpnumba.inputs import Input
from bpnumba.instructions import ARITHMETIC, Instruction, InstructionSet
from bpnumba.programs import Program


class Estimate(NamedTuple):
    """A named constant of a formula: the nodes that hold it, and its standard error."""

    name: str
    nodes: Sequence[int]
    error: float


@dataclass(frozen=True, eq=False)
class ModelFields:
    """A list of programs over numbered variables, with the names of what they read and give.

    The inputs come first, and each program adds one more variable, which later programs may read:
    that is how gates are shared.

    kind: what the results mean. "formula": numbers. "rule": a row of `chances`. "scores": one for
        each label, and the highest wins. "circuit", "term": places in `labels`. "several": nothing,
        for the model only gathers its `targets`.
    inputs: how each of the first variables is read from a table.
    outputs: the names of what it predicts.
    programs: program i is variable len(inputs) + i. Arithmetic is plain, so a/0 is NaN.
    results: the variable of each output; for scores, of each label.
    instructions: the language of the programs.
    labels: the classes, or the names of the discrete values.
    chances: [leaf of a rule, label], among the weighted rows.
    class_weights: what each label's rows weighed in the fit, if not all the same.
    guarded: the names of the instructions that keep their guard at zero.
    estimates: a formula's named constants.
    front: the search's other models, by size.
    targets: a model for each output, where they were fitted apart.
    """

    kind: str
    inputs: Sequence[Input]
    outputs: Sequence[str]
    programs: Sequence[Program]
    results: Sequence[int]
    instructions: InstructionSet = ARITHMETIC
    labels: Sequence[str] = ()
    chances: Sequence[Sequence[float]] = ()
    class_weights: Sequence[float] = ()
    guarded: Sequence[str] = ()
    estimates: Sequence[Estimate] = ()
    front: Sequence[Any] = ()  # of this same class
    targets: Sequence[Any] = ()

    @classmethod
    def gathering(cls, targets: Sequence[Self]) -> Self:
        """One model that predicts what each of the `targets` does."""
        if len(targets) == 1:
            return targets[0]
        outputs = [name for each in targets for name in each.outputs]
        return cls("several", [], outputs, [], [], targets=targets)

    @property
    def parts(self) -> Sequence[Self]:
        """The model of each target, which is this one unless there are several."""
        return self.targets or [self]

    @cached_property
    def tokens(self) -> np.ndarray:
        """The distinct tokens of the programs."""
        return np.unique(np.concatenate([np.zeros(0, int), *(p.code for p in self.programs)]))

    @property
    def used_instructions(self) -> list[Instruction]:
        """The instructions that the programs hold."""
        return [each for each in self.instructions if each.token in self.tokens]

    def runnable(self) -> Self:
        """This model, or an error if it needs a user's instruction that was not supplied."""
        for each in (each for part in self.parts for each in part.used_instructions):
            if each.function is None and each.table is None:
                raise InputError(
                    f"the model needs your own instruction {each.name!r}: supply it with "
                    "--instructions FILE.py:NAME, or Model.load(path, instructions=[...])"
                )
        return self
