"""What `fit`, `predict` and `export` share."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import Any


def new_command(commands: Any, handler: Callable[[Namespace], None], about: str) -> ArgumentParser:
    """A parser among the `commands`, named after its `handler`, with `about` as its help."""
    parser = commands.add_parser(handler.__name__, help=about, description=about)
    parser.set_defaults(handler=handler)
    return parser
