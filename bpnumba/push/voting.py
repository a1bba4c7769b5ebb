"""How PANGEAX chooses among the many programs that fit the same few cases."""

from collections import defaultdict
from dataclasses import replace
from hashlib import sha256

import numpy as np

from bpnumba.problems import Problem
from bpnumba.push.program import PushProgram

PROBES = 4096  # random arrays on which solutions are compared with each other
SHUFFLES = 2000  # the most reordered arrays that join the cases
EVIDENCE = 5  # reorderings that must keep a rare answer, before order counts as irrelevant


class Ballot:
    """Solutions, grouped by their answers to random arrays of the elements of `inputs`.

    Programs that merely fit the cases seldom agree elsewhere, whereas right ones always do.
    `seed` decides the arrays.
    """

    winner: PushProgram  # the shortest of the largest group

    def __init__(self, inputs: np.ndarray, seed: int) -> None:
        self.probes = np.random.default_rng(seed).choice(inputs.ravel(), (len(inputs), PROBES))
        self.groups: dict[bytes, list[PushProgram]] = defaultdict(list)
        self.votes = 0  # the size of the largest group

    def add(self, solution: PushProgram) -> None:
        """Count a `solution`'s vote for the function that it computes."""
        group = self.groups[sha256(solution.outputs(self.probes).data).digest()]
        group.append(solution)
        shortest = min(group, key=len)
        tied = len(group) == self.votes
        if len(group) > self.votes or (tied and len(shortest) < len(self.winner)):
            self.votes = len(group)
            self.winner = shortest


def with_shuffles(problem: Problem, seed: int) -> Problem:
    """A `problem`'s cases and then reordered copies, if they show that order does not matter.

    `seed` decides the copies.
    """
    cases = np.unique(np.vstack([problem.inputs, problem.target]).T, axis=0)
    arrays = cases[:, :-1]
    answers = cases[:, -1]
    _, firsts, bags = np.unique(np.sort(arrays), axis=0, return_index=True, return_inverse=True)
    originals = firsts[bags]  # for each case, the first one with the same elements
    _, classes, counts = np.unique(answers, return_inverse=True, return_counts=True)
    # Two arrays share the commonest answer by chance too often to count as evidence.
    reordered = (originals != np.arange(len(cases))) & (classes != counts.argmax())
    if reordered.sum() < EVIDENCE or (answers != answers[originals]).any():
        return problem
    random = np.random.default_rng(seed)
    even_over_answers = 1 / (counts[classes] * len(counts))
    copies = random.choice(cases, SHUFFLES, p=even_over_answers)
    copies[:, :-1] = random.permuted(copies[:, :-1], axis=1)
    copies = np.unique(copies, axis=0)
    return replace(
        problem,
        inputs=np.hstack([problem.inputs, copies[:, :-1].T]),
        target=np.append(problem.target, copies[:, -1].astype(problem.target.dtype)),
    )
