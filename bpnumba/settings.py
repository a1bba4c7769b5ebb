"""What every search's settings share: their ranges, their parsing, and the time limit."""

import math
from collections.abc import Iterable
from dataclasses import Field, dataclass, field, fields
from typing import Any, ClassVar

from bpnumba.errors import InputError, lookup


def setting(default: Any, meaning: str, allowed: tuple[Any, ...] = ()) -> Any:
    """A dataclass field. `allowed` is the least and greatest number, or all the choices."""
    return field(default=default, metadata={"meaning": meaning, "allowed": allowed})


def number(name: str, given: Any, least: float, greatest: float) -> Any:
    """`given`, which may be text, as a number in a range. Whole bounds ask for a whole number."""
    whole = isinstance(least, int)
    try:
        value = int(str(given)) if whole else float(given)
    except (TypeError, ValueError):
        value = math.nan
    if not least <= value <= greatest:
        kind = "a whole number" if whole else "a number"
        raise InputError(f"{name} must be {kind} from {least:,} to {greatest:,}, not {given!r}")
    return value


def assignments(texts: Iterable[str]) -> dict[str, str]:
    """The changes that the texts of --set stand for."""
    changes = {}
    for text in texts:
        name, equals, changes[name] = text.partition("=")
        if not equals:
            raise InputError(f"--set takes NAME=VALUE, not {text!r}")
    return changes


def _checked(entry: Field, given: Any) -> Any:
    allowed = entry.metadata["allowed"]
    if isinstance(entry.default, bool):
        return lookup(f"value of {entry.name}", str(given), ("true", "false")) == "true"
    if not allowed or (given is None and entry.default is None):
        return given
    if isinstance(entry.default, str):
        return lookup(f"value of {entry.name}", str(given), allowed)
    return number(entry.name, given, *allowed)


@dataclass(frozen=True)
class Settings:
    """A configuration is an instance of a subclass: a row of data."""

    # For each domain that these settings suit, the module whose `search` takes them.
    SEARCHES: ClassVar[dict[str, str]] = {}

    time: float | None = setting(
        None, "wall seconds of search, in place of the budget of work", (0.001, 1e7)
    )
    history: bool = setting(False, "record every generation, not only those that improve")

    def __post_init__(self) -> None:
        for entry in fields(self):
            object.__setattr__(self, entry.name, _checked(entry, getattr(self, entry.name)))
