"""Tree GP and BPGP behind the protocol of every search."""

from collections.abc import Iterator

from bpnumba.bpgp.evolve import Evolution
from bpnumba.bpgp.settings import TreeSettings
from bpnumba.budget import Budget
from bpnumba.problems import Problem
from bpnumba.progress import Candidate, Front, Progress


def search(
    problem: Problem, settings: TreeSettings, budget: Budget, seed: int
) -> Iterator[Progress]:
    """Evolve programs for a `problem`, with these `settings`, this `budget` and this `seed`."""
    evolution = Evolution(problem, settings, budget, seed)
    front: Front[Candidate] = Front()
    for _ in evolution.steps():
        program = evolution.best[-1]
        best = Candidate(program, len(program), evolution.error, evolution.error)
        front.add(best)
        evaluations = evolution.generations * settings.population
        mean_size = int(evolution.run.progress["nodes"][0]) / evaluations
        details = evolution.details() if settings.history else {}
        yield Progress(
            list(front), best, evolution.generations - 1, evaluations, mean_size, details
        )
