"""What every search's settings share: their ranges, their parsing, and how a record shows them."""

import math
from collections.abc import Iterable
from dataclasses import Field, dataclass, field, fields, replace
from typing import Any, ClassVar, Self

from bpnumba.errors import InputError, lookup
from bpnumba.support.identity import identity

DIGEST_LENGTH = 12


def setting(
    default: Any,
    meaning: str,
    allowed: tuple[Any, ...] = (),
    quiet: bool = False,
    sequence: bool = False,
) -> Any:
    """A dataclass field with a `default`, and the `meaning` that `list` shows.

    `allowed` is the least and greatest number, or all the choices. A record shows a `quiet` setting
    only where it is changed, so that adding one leaves the names of stored runs as they are. One
    value of a `sequence` may be a list, which for any other setting is a sweep.
    """
    return field(
        default=default,
        metadata={"meaning": meaning, "allowed": allowed, "quiet": quiet, "sequence": sequence},
    )


def number(name: str, given: Any, least: float, greatest: float) -> Any:
    """`given`, which may be text, as a number from `least` to `greatest`, or an error about `name`.

    Whole bounds ask for a whole number.
    """
    whole = isinstance(least, int)
    try:
        value = int(str(given)) if whole else float(given)
    except TypeError, ValueError:
        value = math.nan
    if not least <= value <= greatest:
        kind = "a whole number" if whole else "a number"
        raise InputError(f"{name} must be {kind} from {least:,} to {greatest:,}, not {given!r}")
    return value


def assignments(texts: Iterable[str]) -> dict[str, str]:
    """The changes that the `texts` of --set stand for."""
    changes = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"--set takes NAME=VALUE, not {text!r}")
        changes[name] = value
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


def _recorded(value: Any) -> Any:
    """A user's function goes by its name and by a digest of all that it does."""
    if isinstance(value, tuple):
        return "; ".join(str(_recorded(each)) for each in value)
    if callable(value):
        name = getattr(value, "__name__", type(value).__name__).strip("<>")
        return f"{name}#{identity(value)[:DIGEST_LENGTH]}"
    return value


@dataclass(frozen=True)
class Settings:
    """A configuration is an instance of a subclass: a row of data."""

    # Raised whenever a seed comes to give another run, so that no stored one passes for it.
    REVISION: ClassVar[int] = 1

    time: float | None = setting(
        None, "wall seconds of search, in place of the budget of work", (0.001, 1e7)
    )
    history: bool = setting(False, "record every generation, not only those that improve")

    def __post_init__(self) -> None:
        for entry in fields(self):
            self._set(entry.name, _checked(entry, getattr(self, entry.name)))

    def _set(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)

    def changed(self, **changes: Any) -> Self:
        """These settings with some `changes`, whose values may be text."""
        return replace(self, **changes)

    def recorded(self) -> dict[str, Any]:
        """All that shapes a run, as JSON values."""
        values = {}
        for entry in fields(self):
            value = getattr(self, entry.name)
            if entry.name != "history" and not (entry.metadata["quiet"] and value == entry.default):
                values[entry.name] = _recorded(value)
        if self.REVISION > 1:
            values["revision"] = self.REVISION
        return values


@dataclass(frozen=True)
class GuidedSettings(Settings):
    """BPGPX, in every domain."""

    REVISION = 3

    effort: float = setting(1.0, "the budget of work; 1 is about a second", (0.001, 1e6))
    noise: str = setting(
        "auto", "the errors of a numeric target", ("auto", "absolute", "relative"), quiet=True
    )
