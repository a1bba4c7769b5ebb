"""Tree GP and BPGP behind the protocol of every search."""

from collections.abc import Iterator
from typing import Any

from bpnumba.bpgp.evolution import Evolution
from bpnumba.bpgp.settings import TreeSettings
from bpnumba.budget import Budget
from bpnumba.problems import Problem
from bpnumba.progress import Progress


def search(
    problem: Problem, settings: TreeSettings, budget: Budget, seed: int
) -> Iterator[Progress]:
    """Evolve programs for a `problem`, with these `settings`, this `budget` and this `seed`."""
    evolution = Evolution(problem, settings, budget, seed)
    for _ in evolution.steps(singly=settings.history):
        evaluations = evolution.generations * settings.population
        yield Progress(
            front=list(evolution.front),
            best=evolution.best,
            generations=evolution.generations - 1,
            evaluations=evaluations,
            mean_size=int(evolution.run.counts["nodes"]) / evaluations,
            details=_details(evolution) if settings.history else {},
        )


def _details(evolution: Evolution) -> dict[str, Any]:
    population = evolution.run.population
    objectives = evolution.objectives(population.parents)
    return {
        "objectives": {name: float(values.min()) for name, values in objectives.items()},
        "mean_size": float(population.individuals["size"][population.parents].mean()),
        "archive": [[str(program), utility] for program, utility in evolution.archived()],
    }
