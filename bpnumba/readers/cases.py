"""Examples in JSON Lines: one object a line, with input1, input2, ... and output1, ..."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bpnumba.readers.plain_text import fault, raw_lines
from bpnumba.synthesis.examples import Example, example_from

SUFFIX = re.compile(r"\.(jsonl|ndjson|json)(\.gz)?\Z", re.IGNORECASE)


def holds_cases(path: Path) -> bool:
    """Whether the file at `path` is named as one of cases."""
    return SUFFIX.search(path.name) is not None


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise ValueError("a key is given twice")
    return fields


def objects_in(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """What messages call each line of the file at `path`, and its object."""
    for number, line in enumerate(raw_lines(path), 1):
        if not line.strip():
            continue
        try:
            fields = json.loads(line.decode(), object_pairs_hook=_unique)
        except json.JSONDecodeError as error:
            complaint = f"{error.msg}, at column {error.colno}; write one JSON object a line"
            raise fault(path, number, complaint) from None
        except (ValueError, RecursionError) as error:
            raise fault(path, number, f"this cannot be read: {error}") from None
        if not isinstance(fields, dict):
            raise fault(path, number, 'write one object a line, as in {"input1": 2, "output1": 4}')
        yield f"{path}, line {number}", fields


def read(path: Path) -> Iterator[Example]:
    """The examples in the file at `path`."""
    return (example_from(place, fields) for place, fields in objects_in(path))
