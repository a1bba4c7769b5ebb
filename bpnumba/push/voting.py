"""How PANGEAX chooses among the many programs that fit the same few cases."""

from dataclasses import replace
from hashlib import sha256

import numpy as np

from bpnumba.problems import Problem
from bpnumba.push.program import PushProgram

PROBES = 4096  # random arrays on which solutions are compared with each other
SHUFFLES = 2000  # the most reordered arrays that join the cases
EVIDENCE = 5  # reorderings that must keep a rare answer, before order counts as irrelevant


class Ballot:
    """Solutions, grouped by their answers to random arrays of the training arrays' elements.

    Programs that merely fit the cases seldom agree elsewhere, whereas right ones always do.
    """

    winner: PushProgram  # the shortest of the largest group

    def __init__(self, inputs: np.ndarray, seed: int) -> None:
        self.probes = np.random.default_rng(seed).choice(inputs.ravel(), (len(inputs), PROBES))
        self.groups: dict[bytes, tuple[int, PushProgram]] = {}
        self.votes = 0  # the size of the largest group

    def add(self, solution: PushProgram) -> None:
        function = sha256(solution.outputs(self.probes).data).digest()
        votes, shortest = self.groups.get(function, (0, solution))
        votes, shortest = self.groups[function] = votes + 1, min(shortest, solution, key=len)
        if votes > self.votes or (votes == self.votes and len(shortest) < len(self.winner)):
            self.votes, self.winner = votes, shortest


def with_shuffles(problem: Problem, seed: int) -> Problem:
    """The cases and then reordered copies of them, if they show that order does not matter."""
    cases = np.unique(np.vstack([problem.inputs, problem.target]).T, axis=0)
    arrays, answers = cases[:, :-1], cases[:, -1]
    _, first, bags = np.unique(np.sort(arrays), axis=0, return_index=True, return_inverse=True)
    _, classes, counts = np.unique(answers, return_inverse=True, return_counts=True)
    # Two arrays share the commonest answer by chance too often to count as evidence.
    reordered = (first[bags] != np.arange(len(cases))) & (classes != counts.argmax())
    if reordered.sum() < EVIDENCE or (answers != answers[first[bags]]).any():
        return problem
    rng = np.random.default_rng(seed)
    cases = rng.choice(cases, SHUFFLES, p=1 / (counts[classes] * len(counts)))  # answers alike
    cases[:, :-1] = rng.permuted(cases[:, :-1], axis=1)
    cases = np.unique(cases, axis=0).T
    target = np.append(problem.target, cases[-1].astype(problem.target.dtype))
    return replace(problem, inputs=np.hstack([problem.inputs, cases[:-1]]), target=target)
