"""The one way to start a search, and the table of which search suits what."""

import math
from collections.abc import Iterator
from importlib import import_module
from typing import Any

import numpy as np

from bpnumba.bpgp.settings import TreeSettings
from bpnumba.errors import InputError
from bpnumba.problems import Problem
from bpnumba.progress import Progress
from bpnumba.push.settings import PushSettings
from bpnumba.settings import GuidedSettings, Settings
lazy from bpnumba.budget import Budget
lazy from bpnumba.kernels.arithmetic import forget_routines
lazy from bpnumba.kernels.interpret import outputs

# Each folder has a module `search`, with `search(problem, settings, budget, seed)`. It is imported
# only when it runs, so that no run loads or compiles another's kernels.
SEARCHES: dict[tuple[type[Settings], str], str] = {
    (TreeSettings, "discrete"): "bpgp",
    (TreeSettings, "regression"): "bpgp",
    (PushSettings, "push"): "push",
    (GuidedSettings, "discrete"): "guided_discrete",
    (GuidedSettings, "regression"): "guided_regression",
    (GuidedSettings, "classes"): "guided_classes",
    (GuidedSettings, "circuit"): "circuits",
    (GuidedSettings, "typed"): "synthesis",
}


def suits(settings: Settings, domain: str) -> bool:
    """Whether some search takes these `settings` and a problem of this `domain`."""
    return (type(settings), domain) in SEARCHES


def budget_for(settings: Settings) -> Budget:
    """The budget that the `settings` give, starting now."""
    return Budget(settings.time, getattr(settings, "effort", math.inf))


def search(
    problem: Problem, settings: Settings, seed: int, budget: Budget | None = None
) -> Iterator[Progress]:
    """Search a `problem` with these `settings` and this `seed`, and yield the progress often.

    The `budget` is that of the settings, unless one is given.
    """
    if not suits(settings, problem.domain):
        raise InputError(
            f"this configuration cannot run the {problem.domain} problem {problem.name}"
        )
    if any(each.own and each.function for each in problem.instructions):
        forget_routines()
    module = import_module(f"bpnumba.{SEARCHES[type(settings), problem.domain]}.search")
    return module.search(problem, settings, budget or budget_for(settings), seed)


def outputs_of(program: Any, problem: Problem) -> np.ndarray:
    """What a `program` that a search found answers on the tests of a `problem`."""
    if problem.domain not in ("discrete", "regression"):
        return np.asarray(program.outputs(problem.inputs))
    return outputs(program, problem.inputs)


def finish(problem: Problem, settings: Settings, seed: int) -> Progress:
    """The last progress of `search` on this `problem`, with these `settings` and this `seed`."""
    for progress in search(problem, settings, seed):  # noqa: B007
        pass
    return progress
