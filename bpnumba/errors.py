"""The errors that users see as a message instead of a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """Something that the user gave is wrong; the message says what."""


def lookup(what: str, name: str, known: Iterable[str]) -> str:
    """The known name that `name` spells in any letter case, or an error with the nearest one."""
    known = list(known)
    if name in known:
        return name
    spellings = {each.casefold(): each for each in known}
    wanted = name.strip().casefold()
    if wanted in spellings:
        return spellings[wanted]
    nearest = get_close_matches(wanted, spellings, n=1, cutoff=0)
    hint = f"; did you mean {spellings[nearest[0]]!r}?" if nearest else ""
    raise InputError(f"unknown {what} {name!r}{hint}")


@contextmanager
def extras() -> Iterator[None]:
    """Add the install command to the error of a missing optional library."""
    try:
        yield
    except ModuleNotFoundError as missing:
        raise ModuleNotFoundError(
            f"this needs {missing.name}: run pip install '.[all]' in a clone of bpnumba",
            name=missing.name,
        ) from None
