"""The command `explain`."""

import argparse
from typing import Any

from bpnumba.cli.options import add_settings, changes_from
from bpnumba.errors import InputError
from bpnumba.experiments import benchmarks
from bpnumba.experiments import grid as experiment


def add_command(commands: Any) -> None:
    explain = commands.add_parser("explain", help="show the method at work on one program")
    explain.add_argument("problem", metavar="PROBLEM")
    explain.add_argument("program", metavar="PROGRAM", nargs="?", help="default: one from a run")
    add_settings(explain)
    explain.set_defaults(handler=explain_program)


def explain_program(arguments: argparse.Namespace) -> None:
    names = benchmarks.problem_names(arguments.problem)
    if len(names) > 1:
        raise InputError(f"explain takes one problem, and {arguments.problem!r} is {len(names)}")
    config = "PANGEA" if benchmarks.domain_of(names[0]) == "push" else "BPGP4A"
    [(setup, seed)] = experiment.plan(names[0], config, 1, arguments.seed, changes_from(arguments))
    from bpnumba.experiments.explain import explain

    print(explain(setup, seed, arguments.program))
