"""The command `predict`. It imports what it needs only when it runs."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bpnumba.cli.common import add_reading, new_command, say
from bpnumba.errors import extras

if TYPE_CHECKING:
    pass


def add_command(commands: Any) -> None:
    parser = new_command(
        commands, predict, "print a table as CSV, with a model's predictions added"
    )
    parser.add_argument("model", type=Path, metavar="MODEL.json")
    parser.add_argument("file", type=Path, help="CSV, TSV or .xlsx; columns are found by name")
    add_reading(parser)


def predict(arguments: Namespace) -> None:
    from bpnumba.model import Model

    model = Model.load(arguments.model)
    with extras():
        from bpnumba.cli import table_predict
        from bpnumba.readers import tables

        table = tables.read(arguments.file, arguments.encoding, arguments.sheet)
    for note in table.notes:
        say(note)
    table_predict.write(model, table, sys.stdout, say)
