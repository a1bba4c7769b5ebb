"""The command `export`. It imports what it needs only when it runs."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from bpnumba.cli.common import new_command
from bpnumba.cli.model_options import add_model_options, load_model
from bpnumba.export import formats
from bpnumba.support.files import check_outputs, write_atomically
from bpnumba.support.scripts import loaded_scripts


def add_command(commands: Any) -> None:
    """Add `export` to the parser's `commands`."""
    parser = new_command(commands, export, "print a model in another language")
    add_model_options(parser)
    parser.add_argument("--format", type=str.lower, choices=formats.FORMATS, default="text")
    parser.add_argument("--out", type=Path, metavar="FILE", help="default: standard output")


def export(arguments: Namespace) -> None:
    """Write the model that the `arguments` name."""
    model = load_model(arguments)
    if arguments.out:
        scripts = [Path(str(script.__file__)) for script in loaded_scripts()]
        output = (arguments.out, formats.file_kind(arguments.format))
        check_outputs([output], [arguments.model, *scripts])
    content = formats.export(model, arguments.format)
    if isinstance(content, str):
        content = content.rstrip("\n").encode(errors="backslashreplace") + b"\n"
    if arguments.out:
        write_atomically(arguments.out, content)
    else:
        sys.stdout.buffer.write(content)
