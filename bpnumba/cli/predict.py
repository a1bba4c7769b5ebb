"""The command `predict`. It imports what it needs only when it runs."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from bpnumba.cli.common import new_command
from bpnumba.cli.model_options import add_model_options, load_model
from bpnumba.cli.reading import add_reading_options, read_table
from bpnumba.cli.saving import say
lazy from bpnumba.cli import cases, table_predict


def add_command(commands: Any) -> None:
    """Add `predict` to the parser's `commands`."""
    about = "print a table as CSV, with a model's predictions added"
    parser = new_command(commands, predict, about)
    add_model_options(parser)
    parser.add_argument("file", type=Path, help="CSV, TSV or .xlsx, with named columns; or .jsonl")
    parser.add_argument("--probabilities", action="store_true", help="add each class's")
    add_reading_options(parser.add_argument_group("reading the table"))


def predict(arguments: Namespace) -> None:
    """Print the table that `arguments` name, with their model's predictions."""
    model: Any = load_model(arguments)
    if model.kind == "program":
        return cases.predict(model, arguments)
    table = read_table(arguments.file, arguments)
    try:
        added = table_predict.predictions(model, table, arguments.probabilities)
    finally:  # how the file was read may explain a refusal
        for note in dict.fromkeys(table.notes):
            say(note)
    table_predict.write(table, added, sys.stdout)
