"""What `fit`, `predict` and `export` share."""

import os
import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bpnumba.errors import InputError

if TYPE_CHECKING:
    pass


def new_command(commands: Any, handler: Any, about: str) -> ArgumentParser:
    parser = commands.add_parser(handler.__name__, help=about, description=about)
    parser.set_defaults(handler=handler)
    return parser


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def check_writable(path: Path, *inputs: Path | None) -> None:
    """Fail now, not after the search."""
    if path.exists() and not path.is_file():
        raise InputError(f"cannot write {path}: it is not a plain file")
    if not os.access(path.parent, os.W_OK) or not path.parent.is_dir():
        raise InputError(f"cannot write {path}: its folder is missing or read-only")
    if path.exists() and any(each and each.exists() and path.samefile(each) for each in inputs):
        raise InputError(f"{path} is an input, and would be overwritten")
