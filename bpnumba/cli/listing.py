"""The command `list`."""

import argparse
import textwrap
from dataclasses import fields
from typing import Any

from bpnumba import configs
from bpnumba.experiments import benchmarks

WIDTH = 100
NAME_WIDTH = 16
SETTING_WIDTH = 26
OWN_PROBLEMS = {
    "FILE": "anything that `fit` reads: a table, a truth table, an algebra, or .jsonl cases",
    "FILE.py:NAME": "a result of bpnumba.problem, or a list of problems",
}
GUIDED_SEARCHES = {
    "discrete": "semantic backpropagation over an enumerated library. Traces give the value that "
    "each node should have",
    "regression": "sparse regression over enumerated terms. Traces of good formulas add terms",
    "classes": "description-length trees, and logistic scores, over constructed features",
    "circuit": "resubstitution. Traces show which nodes can stand in for another",
    "typed": "programs over numbers, text and lists, from examples",
}
SHOWN_SETTINGS = ("BPGP4A", "BPGPX", "PANGEA")  # a configuration of each kind


def add_command(commands: Any) -> None:
    """Add `list` to the subparsers `commands`."""
    listing = commands.add_parser("list", help="show the problems, configurations and settings")
    listing.set_defaults(handler=list_names)


def list_names(_: argparse.Namespace) -> None:
    """Print all that a run can name."""
    aliases = {name: f"stands for {' '.join(names)}" for name, names in configs.ALIASES.items()}
    sections = [
        _section("Problems, by group", _groups()),
        _section("More problems", _more_problems()),
        _section("Your own problems", OWN_PROBLEMS),
        _section("Configurations", configs.ABOUT | aliases),
        _section("BPGPX breeds no population. Its search, by domain", GUIDED_SEARCHES),
    ]
    for name in SHOWN_SETTINGS:
        title = f"Settings for --set, with the values of {name}"
        sections.append(_section(title, _settings(name), SETTING_WIDTH))
    print("\n\n".join(sections))


def _section(title: str, entries: dict[str, str], name_width: int = NAME_WIDTH) -> str:
    lines = [f"{title}:"]
    for name, text in entries.items():
        opening = f"  {name} ".ljust(2 + name_width)
        indent = " " * (2 + name_width)
        lines.append(textwrap.fill(text, WIDTH, initial_indent=opening, subsequent_indent=indent))
    return "\n".join(lines)


def _groups() -> dict[str, str]:
    groups = {group: " ".join(names) for group, names in benchmarks.GROUPS.items()}
    return groups | {"paper": "boolean, categorical, regression"}


def _more_problems() -> dict[str, str]:
    families = {
        f"{prefix}N": f"N = {', '.join(map(str, family.widths))}"
        for prefix, family in benchmarks.BOOLEAN.items()
    }
    terms = [name for name in benchmarks.TERM_NAMES if name not in benchmarks.GROUPS["paper"]]
    return families | {"terms": " ".join(terms)}


def _settings(config: str) -> dict[str, str]:
    settings = configs.CONFIGS[config]
    entries = {}
    for entry in fields(settings):
        meaning = entry.metadata["meaning"]
        if isinstance(entry.default, str) and entry.metadata["allowed"]:
            meaning += f" ({', '.join(entry.metadata['allowed'])})"
        entries[f"{entry.name}={getattr(settings, entry.name)}"] = meaning
    return entries
