"""How `predict` and `export` name a model."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from bpnumba.cli.saving import say
from bpnumba.errors import InputError
from bpnumba.settings import number
lazy from bpnumba.fitting.instruction_sets import instruction_set
lazy from bpnumba.model import MAX_SIZE, Model


def add_model_options(parser: ArgumentParser) -> None:
    """Give a command's `parser` the model as its next argument, and the options for it."""
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL.json")
    add("--size", metavar="NODES", help="take the model of this size from the file's front")
    add("--instructions", metavar="FILE.py:NAME", help="your own, if the model needs them")


def load_model(arguments: Namespace) -> Model:
    """The model that the `arguments` name."""
    supplied = instruction_set(arguments.instructions) if arguments.instructions else ()
    model = Model.load(arguments.model, supplied)
    if arguments.size is None:
        return model
    size = number("--size", arguments.size, 1, MAX_SIZE)
    if not isinstance(model, Model):
        raise InputError(f"--size does not apply to a {model.kind}")
    model = model.of_size(size)
    for part in model.parts:
        if part.size != size:
            say(f"took size {part.size} for {part.outputs[0]!r}: no model has {size} nodes")
    return model
