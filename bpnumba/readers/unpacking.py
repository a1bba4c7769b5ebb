"""A file's bytes, for every reader: unpacked if they are compressed, and within a limit."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bpnumba.errors import InputError

# Each by the bytes that a file starts with.
COMPRESSIONS: dict[bytes, Callable[[io.BytesIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ\0": lzma.open,
}


def unpacked(path: Path, limit: int) -> bytes:
    """The content of the file at `path`, which may have at most `limit` bytes."""
    too_large = InputError(f"{path}: the content is over the limit of {limit >> 20:,} MB")
    if path.stat().st_size > limit:
        raise too_large
    with path.open("rb") as file:
        content = file.read(limit + 1)
    for start, unpack in COMPRESSIONS.items():
        if content.startswith(start):
            try:
                content = unpack(io.BytesIO(content)).read(limit + 1)
            except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
                complaint = f"the compressed file is cut off or damaged: {error}"
                raise InputError(f"{path}: {complaint}") from None
    if len(content) > limit:
        raise too_large
    return content
