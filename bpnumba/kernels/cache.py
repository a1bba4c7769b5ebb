"""The folder of compiled code. It has no index and its files appear whole, so it needs no lock."""

import logging
import multiprocessing
import os
import sys
import time
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from bpnumba.support.files import write_atomically

log = logging.getLogger("bpnumba")
FOLDER = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path()) / "bpnumba"
OWN_FILES = "*-" + "[0-9a-f]" * 64
KEPT_SECONDS = 30 * 24 * 3600  # since a file was last used


def load(name: str) -> bytes | None:
    """What was saved under a `name`, or None if it is missing or fails its checksum."""
    try:
        content = zlib.decompress((FOLDER / name).read_bytes())
    except OSError, zlib.error:
        return None
    with suppress(OSError):
        os.utime(FOLDER / name)
    return content


def begin(name: str) -> bool:
    """Tell others, by an empty file, that this process makes `name`. False if one was first."""
    try:
        FOLDER.mkdir(parents=True, exist_ok=True, mode=0o700)
        (FOLDER / name).touch(exist_ok=False)
    except OSError:
        return not os.path.exists(FOLDER / name)
    return True


def save(name: str, content: bytes) -> None:
    """Keep some `content` under a `name`. With nowhere to write, the next start compiles again."""
    with suppress(OSError):
        FOLDER.mkdir(parents=True, exist_ok=True, mode=0o700)
        write_atomically(FOLDER / name, zlib.compress(content, 1))
        _prune()


@cache
def announce() -> None:
    """Tell a person at a terminal or a notebook why nothing happens; once for all workers."""
    if not (sys.stderr and sys.stderr.isatty() or "ipykernel" in sys.modules):
        return
    command = multiprocessing.parent_process() or multiprocessing.current_process()
    if not begin(f"announced-{command.pid:064x}"):
        return
    if os.access(FOLDER, os.W_OK):
        log.warning("compiling; this happens once, and takes some seconds")
    else:
        log.warning("compiling, at each start: %s is not writable; set NUMBA_CACHE_DIR", FOLDER)


@cache
def _prune() -> None:
    for path in FOLDER.glob(OWN_FILES):
        with suppress(FileNotFoundError):  # a rival process was first
            if time.time() - path.stat().st_mtime > KEPT_SECONDS:
                path.unlink()
