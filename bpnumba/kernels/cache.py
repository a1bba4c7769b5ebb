"""The folder of compiled code. It has no index and its files appear whole, so it needs no lock."""

import logging
import os
import sys
import time
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from bpnumba.support.files import write_atomically

FOLDER = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path()) / "bpnumba"
OWN_FILES = "*-" + "[0-9a-f]" * 64
KEPT_SECONDS = 30 * 24 * 3600  # since a file was last used


def load(name: str) -> bytes | None:
    """What was saved under a `name`, or None if it is missing or fails its checksum."""
    try:
        content = zlib.decompress((FOLDER / name).read_bytes())
    except (OSError, zlib.error):
        _announce()
        return None
    with suppress(OSError):
        os.utime(FOLDER / name)
    return content


def save(name: str, content: bytes) -> None:
    """Keep some `content` under a `name`. With nowhere to write, the next start compiles again."""
    with suppress(OSError):
        FOLDER.mkdir(parents=True, exist_ok=True, mode=0o700)
        write_atomically(FOLDER / name, zlib.compress(content, 1))
        _prune()


@cache
def _announce() -> None:
    if sys.stderr and sys.stderr.isatty():
        logging.getLogger("bpnumba").warning("compiling; this happens once, and takes some seconds")


@cache
def _prune() -> None:
    for path in FOLDER.glob(OWN_FILES):
        with suppress(FileNotFoundError):  # a rival process was first
            if time.time() - path.stat().st_mtime > KEPT_SECONDS:
                path.unlink()
