"""The types of values. A list's type is its item's in brackets, and a text is a list of chars."""

from typing import Any

Kind = str

INT = "int"
FLOAT = "float"
BOOL = "bool"
CHAR = "char"
TEXT = "[char]"
NUMBERS = (INT, FLOAT)
SCALARS = (INT, FLOAT, BOOL, CHAR)
LISTS = tuple(f"[{kind}]" for kind in SCALARS)
NESTED = tuple(f"[{kind}]" for kind in LISTS)
KINDS = SCALARS + LISTS + NESTED

LARGEST = 2.0**53  # the search holds numbers in floats, which skip integers from here on
LONGEST = 100_000  # items in a sequence that the search builds
MOST_STEPS = 10_000  # of a while loop, in the search and in the export


def list_of(kind: Kind) -> Kind:
    """The type of a list whose items are of `kind`."""
    return f"[{kind}]"


def item_of(kind: Kind) -> Kind:
    """The type of the items of a sequence of `kind`."""
    return kind[1:-1]


def is_sequence(kind: Kind) -> bool:
    """Whether `kind` is a text or a list."""
    return kind.startswith("[")


def scalar_of(kind: Kind) -> Kind:
    """The type inside all the brackets of `kind`."""
    return kind.strip("[]")


def holds(kind: Kind, value: Any) -> bool:
    """Whether the Python `value` is of `kind`."""
    if kind == CHAR:
        return isinstance(value, str) and len(value) == 1
    if kind == TEXT:
        return isinstance(value, str)
    if is_sequence(kind):
        return isinstance(value, list | tuple) and all(holds(item_of(kind), x) for x in value)
    return type(value).__name__ == kind


def annotation(kind: Kind) -> str:
    """The Python type of `kind`."""
    if kind in (CHAR, TEXT):
        return "str"
    if is_sequence(kind):
        return f"list[{annotation(item_of(kind))}]"
    return kind
