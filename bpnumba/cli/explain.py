"""The command `explain`."""

import argparse
from typing import Any

from bpnumba.bpgp.settings import TreeSettings
from bpnumba.cli.options import add_settings, changes_from
from bpnumba.experiments import sources
from bpnumba.experiments.stepping import single_run
from bpnumba.experiments.trial import perform
from bpnumba.push.settings import PushSettings
lazy from bpnumba.bpgp.explain import explain
lazy from bpnumba.push.explain import explain as explain_push


def add_command(commands: Any) -> None:
    """Add `explain` to a parser's `commands`."""
    parser = commands.add_parser("explain", help="show the method at work on one program")
    parser.add_argument("problem", metavar="PROBLEM")
    parser.add_argument("program", metavar="PROGRAM", nargs="?", help="default: one from a run")
    add_settings(parser)
    parser.set_defaults(handler=_explain)


def _explain(arguments: argparse.Namespace) -> None:
    problems = sources.gather(arguments.problem)
    is_push = any(sources.domain_of(each) == "push" for each in problems)
    config = "PANGEA" if is_push else "BPGP4A"
    task = single_run(problems, config, arguments.seed, changes_from(arguments))
    problem = task.setup.problem
    settings = task.setup.settings
    text = perform(task)["program"] if arguments.program is None else arguments.program
    if isinstance(settings, PushSettings):
        print(explain_push(problem, text, settings))
    elif isinstance(settings, TreeSettings):
        print(explain(problem, text, settings, task.seed))
