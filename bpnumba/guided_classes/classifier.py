"""A classifier, as the search returns it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bpnumba.kernels.interpret import outputs
from bpnumba.programs import Program


@dataclass(frozen=True, eq=False)
class Classifier:
    """Its length is the nodes of its programs.

    kind: "rule", whose one program gives the number of a leaf, or "scores", with a program for each
        class. The softmax of the scores gives the probabilities.
    chances: a rule's probabilities [leaf, class].
    """

    kind: str
    programs: Sequence[Program]
    chances: Sequence[Sequence[float]] = ()

    def outputs(self, inputs: np.ndarray) -> np.ndarray:
        """The likeliest class for each test of `inputs` [variable, test]."""
        results = np.array([outputs(program, inputs) for program in self.programs])
        if self.kind == "rule":
            return np.argmax(self.chances, axis=1)[results[0].astype(int)]
        return results.argmax(axis=0)

    def __len__(self) -> int:
        return sum(map(len, self.programs))

    def __str__(self) -> str:
        text = "; ".join(map(str, self.programs))
        if self.kind == "rule":
            classes = " ".join(map(str, np.argmax(self.chances, axis=1)))
            return f"rule: {text}; classes of the leaves: {classes}"
        return f"scores: {text}"
