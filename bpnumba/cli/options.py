"""The options that `run` and `explain` share."""

import argparse

from bpnumba.settings import assignments

SHORTHANDS = {"population": "P", "generations": "G", "time": "SECONDS"}


def add_settings(command: argparse.ArgumentParser) -> None:
    """Give a `command` the options that change a seed or a setting."""
    command.add_argument("--seed", metavar="S", default="0", help="run i uses S + i (default: 0)")
    for name, metavar in SHORTHANDS.items():
        command.add_argument(f"--{name}", metavar=metavar, help=f"the same as --set {name}=...")
    command.add_argument(
        "--set", metavar="NAME=VALUE", action="append", default=[], help="change any setting"
    )


def changes_from(arguments: argparse.Namespace) -> dict[str, str]:
    """The changes to settings that the parsed `arguments` ask for."""
    given = {name: value for name in SHORTHANDS if (value := vars(arguments)[name]) is not None}
    given |= assignments(arguments.set)
    return given | ({"history": "true"} if vars(arguments).get("history") else {})
