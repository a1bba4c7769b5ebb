"""The command `list`."""

import argparse
import textwrap
from dataclasses import fields
from typing import Any

from bpnumba import configs
from bpnumba.experiments import benchmarks


def add_command(commands: Any) -> None:
    listing = commands.add_parser("list", help="show the problems, configurations and settings")
    listing.set_defaults(handler=list_names)


def list_names(_: argparse.Namespace) -> None:
    def paragraph(title: str, text: str) -> None:
        print(textwrap.fill(text, 100, initial_indent=f"  {title:16}", subsequent_indent=" " * 18))

    print("Problems, by group:")
    for group, names in benchmarks.GROUPS.items():
        members = "boolean, categorical, regression" if group == "paper" else " ".join(names)
        paragraph(group, members)
    print("\nMore problems:")
    for family, (_target, widths) in benchmarks.BOOLEAN.items():
        paragraph(f"{family}N", f"N = {', '.join(map(str, widths))}")
    paragraph(
        "terms", " ".join(n for n in benchmarks.TERM_NAMES if n not in benchmarks.GROUPS["paper"])
    )
    print("\nConfigurations:")
    for name, about in configs.ABOUT.items():
        paragraph(name, about)
    for alias, names in configs.ALIASES.items():
        paragraph(alias, f"stands for {' '.join(names)}")
    for name in ("BPGP4A", "BPGPX", "PANGEA"):
        settings = configs.CONFIGS[name]
        print(f"\nSettings for --set, with the values of {name}:")
        for entry in fields(settings):
            choices = entry.metadata["allowed"] if isinstance(entry.default, str) else ()
            meaning = entry.metadata["meaning"] + (f" ({', '.join(choices)})" if choices else "")
            print(f"  {f'{entry.name}={getattr(settings, entry.name)}':26}{meaning}")
