"""The instructions that a user names for a table."""

from collections.abc import Iterable
from pkgutil import resolve_name

from bpnumba.errors import InputError
from bpnumba.instructions import ARITHMETIC, PAPER_ARITHMETIC, Instruction, InstructionSet, named
from bpnumba.support.scripts import resolve

Named = str | Instruction | Iterable[str | Instruction]


def default_instructions(guided: bool, classes: bool) -> InstructionSet:
    """Those of a `guided` search for `classes` or for numbers; or else the paper's."""
    if not guided:
        return PAPER_ARITHMETIC
    # Only the search that will run is loaded.
    folder = "guided_classes" if classes else "guided_regression"
    return resolve_name(f"bpnumba.{folder}.search:INSTRUCTIONS")


def instruction_set(given: Named) -> InstructionSet:
    """The `given` instructions: names of ours, FILE.py:NAME, objects, or a list of any of them."""
    members = list(dict.fromkeys(_members(given)))
    if not members:
        raise InputError("the set of instructions is empty")
    if tables := [each.name for each in members if each.table is not None]:
        raise InputError(f"{tables[0]!r} is a table, and a formula needs a function of numbers")
    # In one order, so that the model does not depend on how ours are listed.
    ours = [each for each in ARITHMETIC if each in members]
    return InstructionSet([*ours, *(each for each in members if each.own)])


def _members(given: object) -> list[Instruction]:
    if isinstance(given, Instruction):
        return [given]
    if isinstance(given, str):
        words = given.replace(",", " ").split()
        return [each for word in words for each in _members(_meaning(word))]
    if isinstance(given, list | tuple | set):
        return [each for item in given for each in _members(item)]
    raise InputError(f"{given!r:.60} is no instruction; make one with bpnumba.instruction")


def _meaning(word: str) -> object:
    return resolve(word) if ":" in word else named(word)
