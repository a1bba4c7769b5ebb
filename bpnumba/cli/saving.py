"""Handing over what a search found, even when the disk is full or the terminal is gone."""

import os
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Protocol

from bpnumba.support.files import FileKind, write_atomically

NEWS_INTERVAL = 1.0  # seconds between two notes on the best so far
MODEL_FILE = FileKind("a model", rb'\s*\{(?=.*"format"\s*:\s*\d)(?=.*"kind"\s*:)')


class Storable(Protocol):
    """A model of any kind."""

    def to_json(self) -> str:
        """The text of its file."""


def say(note: str) -> None:
    """Print `note` beside the results. A note that nobody can read is no reason to stop."""
    try:
        print(note, file=sys.stderr, flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


@contextmanager
def undisturbed() -> Iterator[None]:
    """Put off a signal to stop until the block ends. A second Ctrl-C or SIGTERM acts at once."""
    received: list[int] = []

    def defer(number: int, _: object) -> None:
        if received and number != signal.SIGHUP:
            raise KeyboardInterrupt(number)
        received.append(number)

    stops = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    handlers = {each: signal.getsignal(each) for each in stops if callable(signal.getsignal(each))}
    try:
        for each in handlers:
            signal.signal(each, defer)
        yield
    finally:
        for each, handler in handlers.items():
            signal.signal(each, handler)
    if received:
        raise KeyboardInterrupt(received[0])


def new_name(source: Path, folder: Path = Path()) -> Path:
    """A free name in `folder` for the model of the file `source`."""
    path = folder / f"{source.stem}.model.json"
    numbers = count(2)
    while os.path.lexists(path):
        path = folder / f"{source.stem}-{next(numbers)}.model.json"
    return path


def deliver(model: Storable, out: Path | None, source: Path, report: str) -> None:
    """Save `model` to `out`, or under a name made from `source`, and print the `report`.

    If saving fails, the model goes elsewhere, and the error is raised after the report.
    """
    text = model.to_json()
    try:
        path = out or new_name(source)
        write_atomically(path, text.encode())
        say(f"saved the model to {path}")
    except OSError:
        _rescue(text, source)
        raise
    finally:
        print(report, flush=True)


def _rescue(text: str, source: Path) -> None:
    with suppress(OSError):
        return _save_instead(text, new_name(source))
    with suppress(OSError):
        return _save_instead(text, new_name(source, Path(tempfile.mkdtemp(prefix="bpnumba-"))))
    say(f"the model could be saved nowhere; this is its file:\n{text}")


def _save_instead(text: str, path: Path) -> None:
    write_atomically(path, text.encode())
    say(f"saved the model to {path} instead")
