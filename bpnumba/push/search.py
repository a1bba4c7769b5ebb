"""PANGEA (Krawiec and Swan 2013): Push programs evolve, guided by patterns in their traces."""

import math
from collections.abc import Iterator
from itertools import count

from bpnumba.budget import Budget
from bpnumba.problems import Problem
from bpnumba.progress import Candidate, Progress
from bpnumba.push.evolution import Evolution
from bpnumba.push.settings import PushSettings
from bpnumba.push.voting import Ballot, with_shuffles


def search(
    problem: Problem, settings: PushSettings, budget: Budget, seed: int
) -> Iterator[Progress]:
    """Evolve programs for a `problem` by these `settings` and this `seed`; yield each generation.

    The `budget` counts only if it is one of time. The last best program is simplified.
    """
    ballot = Ballot(problem.inputs, seed)
    extended = with_shuffles(problem, seed) if settings.symmetry else problem
    evolution = Evolution(extended, settings, seed)
    best = Candidate(None, 0, math.inf, math.inf)
    nodes = 0
    for generation in count():
        program, failed = evolution.evaluate()
        nodes += int(evolution.scores.size.sum())
        error = float(failed[: problem.tests].mean())
        if error < best.error:
            best = Candidate(program, len(program), error, error)
        if not failed.any():
            ballot.add(program.simplified(extended.inputs))
        spent = budget.spent if budget.timed else generation == settings.generations
        finished = spent or ballot.votes == settings.votes
        if finished:
            program = ballot.winner if ballot.votes else best.program.simplified(problem.inputs)
            best = best._replace(program=program, size=len(program))
        evaluations = (generation + 1) * settings.population
        details = evolution.details() if settings.history else {}
        yield Progress([best], best, generation, evaluations, nodes / evaluations, details)
        if finished:
            return
        evolution.advance()
