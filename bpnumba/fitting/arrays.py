"""A Push program from a user's integer arrays and their answers."""

from dataclasses import dataclass
from typing import Any

from bpnumba.configs import PUSH, configure
from bpnumba.errors import lookup
from bpnumba.push.program import PushProgram
from bpnumba.push.tasks import push_problem
from bpnumba.search import finish
from bpnumba.settings import number


@dataclass(frozen=True, eq=False, repr=False)
class FittedProgram(PushProgram):
    """A Push program, and how well it fits what it was given."""

    error: float  # the share of the given arrays that it answers wrongly


def fit_push(
    arrays: Any,
    answers: Any,
    config: str = "PANGEAX",
    *,
    seed: int = 0,
    max_time: float | None = None,
    **changes: Any,
) -> FittedProgram:
    """Find a Push program that gives each array its answer. Call it on a list of new arrays.

    arrays: lists of integers, all of one length.
    answers: a Boolean for each array, or an integer for each.
    config: the name of a Push configuration.
    seed: decides the run.
    max_time: wall seconds of search, in place of the budget of generations.
    changes: settings, such as `generations=100`.
    """
    problem = push_problem(arrays, answers)
    name = lookup("Push configuration", config, PUSH)
    settings = configure(name, {"time": max_time, **changes})
    program = finish(problem, settings, number("seed", seed, 0, 2**63 - 1)).best.program
    error = problem.error(program.outputs(problem.inputs))
    return FittedProgram(program.code, program.length, program.boolean, error)
