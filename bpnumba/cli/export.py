"""The command `export`. It imports what it needs only when it runs."""

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bpnumba.cli.common import check_writable, new_command
from bpnumba.errors import InputError
from bpnumba.support.files import write_atomically

if TYPE_CHECKING:
    pass

FORMATS = ("text", "python", "sympy", "latex", "dot", "blif", "verilog")


def add_command(commands: Any) -> None:
    parser = new_command(commands, export, "print a model in another language")
    parser.add_argument("model", type=Path, metavar="MODEL.json")
    parser.add_argument("--format", type=str.lower, choices=FORMATS, default="text")
    parser.add_argument("--out", type=Path, metavar="FILE", help="default: standard output")


def export(arguments: Namespace) -> None:
    from bpnumba.export import netlists
    from bpnumba.export import source as exports
    from bpnumba.model import Model

    model = Model.load(arguments.model)
    formats = {**exports.FORMATS, "blif": netlists.blif, "verilog": netlists.verilog}
    if arguments.format not in exports.FORMATS and model.kind != "circuit":
        raise InputError(f"{arguments.format} is for circuits, and this model is not one")
    source = formats[arguments.format](model).rstrip("\n")
    if arguments.out:
        check_writable(arguments.out, arguments.model)
        write_atomically(arguments.out, f"{source}\n".encode())
    else:
        print(source)
