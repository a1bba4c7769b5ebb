"""The folder of compiled code. It has no index and its files appear whole, so rivals do no harm."""

import logging
import multiprocessing
import os
import secrets
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
lazy import fcntl  # which Windows lacks

from platformdirs import user_cache_path

log = logging.getLogger("bpnumba")
FOLDER = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path()) / "bpnumba"
OWN_FILES = "*-" + "[0-9a-f]" * 64
KEPT_SECONDS = 30 * 24 * 3600  # since a file was last used
PATIENCE = 60  # seconds for another process to end its turn; it may have been suspended
GLANCE = 0.01  # seconds between looks at it


def load(name: str) -> bytes | None:
    """What was saved under a `name`, or None if it is missing or fails its checksum."""
    try:
        content = zlib.decompress((FOLDER / name).read_bytes())
    except OSError, zlib.error:
        return None
    with suppress(OSError):
        os.utime(FOLDER / name)
    return content


def is_writable() -> bool:
    """Whether anything can be saved. It makes the folder if it can."""
    with suppress(OSError):
        FOLDER.mkdir(parents=True, exist_ok=True, mode=0o700)
    return os.access(FOLDER, os.W_OK)


def begin(name: str) -> bool:
    """Tell others, by an empty file, that this process makes `name`. False if one was first."""
    try:
        if is_writable():
            (FOLDER / name).touch(exist_ok=False)
    except OSError:
        return False
    return True


@contextmanager
def turn(name: str) -> Iterator[None]:
    """Let one process at a time make `name`, where files can be locked."""
    deadline = time.monotonic() + PATIENCE
    with ExitStack() as held:
        with suppress(OSError, ImportError):
            file = held.enter_context((FOLDER / name).open("ab"))
            while time.monotonic() < deadline:
                with suppress(BlockingIOError):
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                time.sleep(GLANCE)
        yield


def save(name: str, content: bytes) -> None:
    """Keep some `content` under a `name`. With nowhere to write, the next start compiles again."""
    draft = FOLDER / f"{secrets.token_hex(4)}-{name}"  # if it is left behind, it will be pruned
    if is_writable():
        with suppress(OSError):
            draft.write_bytes(zlib.compress(content, 1))  # with a checksum, so no wait for the disk
            draft.replace(FOLDER / name)
            _prune()


@cache
def announce() -> None:
    """Tell a person at a terminal or a notebook why nothing happens; once for all workers."""
    if not (sys.stderr and sys.stderr.isatty() or "ipykernel" in sys.modules):
        return
    command = multiprocessing.parent_process() or multiprocessing.current_process()
    if not begin(f"announced-{command.pid:064x}"):
        return
    if is_writable():
        log.warning("compiling; this happens once, and takes some seconds")
    else:
        log.warning("compiling, at each start: %s is not writable; set NUMBA_CACHE_DIR", FOLDER)


@cache
def _prune() -> None:
    for path in FOLDER.glob(OWN_FILES):
        with suppress(FileNotFoundError):  # a rival process was first
            if time.time() - path.stat().st_mtime > KEPT_SECONDS:
                path.unlink()
