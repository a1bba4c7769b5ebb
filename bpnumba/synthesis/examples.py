"""Examples as users give them: their types are inferred, and their faults named."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bpnumba.errors import InputError
from bpnumba.synthesis.language.kinds import (
    BOOL,
    FLOAT,
    INT,
    KINDS,
    LARGEST,
    TEXT,
    Kind,
    annotation,
    is_sequence,
    item_of,
    list_of,
    scalar_of,
)

MOST_EXAMPLES = 10_000
MOST_VALUES = 8  # inputs, and again outputs
LONGEST_VALUE = 10_000  # items of a list, or chars of a text
MOST_ITEMS = 2_000_000  # over all examples
OPEN = "?"  # the type of the items of an empty list
PLAIN_KINDS = {bool: BOOL, int: INT, float: FLOAT, str: TEXT}


class Example(NamedTuple):
    """One case, and what a message calls it."""

    place: str
    inputs: tuple[Any, ...]
    outputs: tuple[Any, ...]


def plain(value: Any, depth: int = 0) -> Any:
    """`value` with lists for tuples and Python's types for NumPy's, inside `depth` lists."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        if depth > 1:
            raise InputError("has lists nested more than two deep")
        return [plain(item, depth + 1) for item in value]
    return value


def _described(kind: Kind) -> str:
    return annotation(kind).replace(f"[{OPEN}]", "")


def _merged(left: Kind, right: Kind) -> Kind | None:
    if left in (right, OPEN):
        return right
    if right == OPEN:
        return left
    if {left, right} == {INT, FLOAT}:
        return FLOAT  # many writers of JSON drop a float's ".0"
    if is_sequence(left) and is_sequence(right) and TEXT not in (left, right):
        item = _merged(item_of(left), item_of(right))
        return item and list_of(item)
    return None


def kind_of(value: Any) -> Kind:
    """The type of a plain `value`, or an error that completes a sentence about it."""
    if isinstance(value, list | str) and len(value) > LONGEST_VALUE:
        raise InputError(f"has {len(value):,} items, past the limit of {LONGEST_VALUE:,}")
    if isinstance(value, list):
        kind = OPEN
        for other in dict.fromkeys(map(kind_of, value)):
            if (merged := _merged(kind, other)) is None:
                raise InputError(f"mixes {_described(kind)} and {_described(other)} in a list")
            kind = merged
        if list_of(kind).replace(OPEN, INT) not in KINDS:
            raise InputError("has texts in lists of lists, past the limit of one list around them")
        return list_of(kind)
    if type(value) not in PLAIN_KINDS:
        raise InputError(f"is {value!r:.40}, not a number, Boolean, string or list of them")
    if isinstance(value, float) and not math.isfinite(value):
        raise InputError(f"has {value}, which is not a finite number")
    if isinstance(value, int | float) and abs(value) >= LARGEST:
        raise InputError("has a number past the limit of 2**53")
    return PLAIN_KINDS[type(value)]


def as_kind(kind: Kind, value: Any) -> Any:
    """`value` with floats in place of integers, where `kind` has floats."""
    if scalar_of(kind) != FLOAT:
        return value
    if isinstance(value, list) and is_sequence(kind):
        return [as_kind(item_of(kind), item) for item in value]
    return float(value) if type(value) is int else value


def _column_kind(name: str, values: list[Any], places: list[str]) -> Kind:
    kind = OPEN
    for value, place in zip(values, places):
        try:
            own = kind_of(value)
        except InputError as error:
            raise InputError(f"{place}: {name} {error}") from None
        if (merged := _merged(kind, own)) is None:
            raise InputError(
                f"{place}: {name} is of type {_described(own)}, "
                f"but was of type {_described(kind)} before"
            )
        kind = merged
    return kind.replace(OPEN, INT)


def _size(value: Any) -> int:
    if isinstance(value, list):
        return 1 + sum(map(_size, value))
    return len(value) if isinstance(value, str) else 1


def typed_columns(examples: Sequence[Example], side: str) -> tuple[list[Kind], list[list[Any]]]:
    """The types and columns of the `examples` on one `side`, which is "input" or "output"."""
    rows: list[list[Any]] = []
    items = 0
    for example in examples:
        values = example.inputs if side == "input" else example.outputs
        count = len(rows[0]) if rows else len(values)
        if not 0 < len(values) <= MOST_VALUES:
            raise InputError(
                f"{example.place}: it has {len(values)} {side}s; "
                f"give {side}1, and at most {MOST_VALUES} in all"
            )
        if len(values) != count:
            raise InputError(
                f"{example.place}: it has {len(values)} {side}s, and the first has {count}"
            )
        try:
            rows.append([plain(value) for value in values])
        except InputError as error:
            raise InputError(f"{example.place}: an {side} {error}") from None
        items += _size(rows[-1])
        if items > MOST_ITEMS:
            raise InputError(
                f"{example.place}: the {side}s pass the limit of {MOST_ITEMS:,} items in all"
            )
    places = [example.place for example in examples]
    columns = [list(column) for column in zip(*rows)]
    kinds = [_column_kind(f"{side}{i}", column, places) for i, column in enumerate(columns, 1)]
    return kinds, [[as_kind(kind, x) for x in column] for kind, column in zip(kinds, columns)]


def _numbered(place: str, fields: Mapping[Any, Any], side: str) -> tuple[Any, ...]:
    keys = [key for key in fields if str(key).lower().startswith(side)]
    wanted = [f"{side}{number}" for number in range(1, len(keys) + 1)]
    if keys == [side]:
        return (fields[side],)
    if strays := [key for key in keys if key not in wanted]:
        raise InputError(f"{place}: {strays[0]!r:.40} is out of place; use {side}1, {side}2, ...")
    return tuple(fields[key] for key in wanted)


def example_from(place: str, given: Any) -> Example:
    """The example at `place`, `given` as a mapping with input1, ... or as a pair.

    In a pair of inputs and outputs, a tuple holds several and anything else is one.
    """
    if isinstance(given, Mapping):
        return Example(place, _numbered(place, given, "input"), _numbered(place, given, "output"))
    if not isinstance(given, list | tuple) or len(given) != 2:
        raise InputError(f"{place}: give a pair of inputs and outputs, not {given!r:.40}")
    inputs, outputs = (side if isinstance(side, tuple) else (side,) for side in given)
    return Example(place, inputs, outputs)
