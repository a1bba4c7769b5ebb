"""Writing files so that nothing is lost: whole or not at all, and never over the wrong one."""

import os
import re
import stat
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from bpnumba.errors import InputError

OPENING_BYTES = 1 << 20  # how much of a file is read to tell its kind
STANDARD_STREAMS = (1, 2)


class FileKind(NamedTuple):
    """What a command writes. Its content tells it, since a user's own script is a .py file too."""

    name: str  # for messages, such as "a model"
    opening: bytes  # a pattern that matches at the start of such a file

    def describes(self, path: Path) -> bool:
        """Whether the plain file at `path` is of this kind, or empty."""
        with path.open("rb") as file:
            start = file.read(OPENING_BYTES)
        return not start.strip() or bool(re.match(self.opening, start, re.DOTALL))


def check_outputs(outputs: Iterable[tuple[Path, FileKind]], inputs: Iterable[Path | None]) -> None:
    """Refuse, before any work is done, outputs that cannot be written or would destroy a file.

    `outputs` pairs each path with the kind that will be written there. None may be one of the
    `inputs`, another of the outputs, or an existing file of another kind, by any name or link.
    """
    read = {_identity(path) for path in inputs if path}
    written = set()
    for path, kind in outputs:
        if path.is_dir():
            raise InputError(f"cannot write {path}: it is a folder")
        if path.is_char_device():  # such as a terminal, which holds nothing to lose
            continue
        if _identity(path) in read:
            raise InputError(f"{path} is an input, and would be overwritten")
        if _identity(path) in written:
            raise InputError(f"{path} is named for two outputs, and one would replace the other")
        written.add(_identity(path))
        _check_writable(path)
        if path.is_file() and not _is_standard_stream(path) and not kind.describes(path):
            raise InputError(
                f"{path} exists and is not {kind.name}, so it would be lost; "
                "name another file, or remove this one"
            )


def write_atomically(path: Path, content: bytes) -> None:
    """Make `content` the file at `path`, or at the end of its links, with the same permissions.

    After a kill, a full disk or a rival writer, a plain file is still one writer's whole content.
    What must stay the same file is written into: a device, a pipe, or a file with several names.
    """
    try:
        if _is_standard_stream(path):
            with path.open("ab") as stream:
                stream.write(content)
        elif _is_replaceable(path):
            _replace(Path(os.path.realpath(path)), content)
        else:
            path.write_bytes(content)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def _identity(path: Path) -> tuple[int, int] | str:
    """The same for all names of one file, even one that is yet to be made."""
    if not path.exists():
        return os.path.realpath(path)
    status = path.stat()
    return status.st_dev, status.st_ino


def _is_standard_stream(path: Path) -> bool:
    """Whether this process already prints to it, as with /dev/stdout."""
    for descriptor in STANDARD_STREAMS:
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return True
    return False


def _is_replaceable(path: Path) -> bool:
    try:
        status = path.stat()
    except FileNotFoundError:
        return True
    return stat.S_ISREG(status.st_mode) and status.st_nlink <= 1


def _check_writable(path: Path) -> None:
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"cannot write {path}: it is read-only")
    if not path.exists() and os.path.lexists(os.path.realpath(path)):  # as for missing/../file
        raise InputError(f"cannot write {path}: its folder is missing, or its links form a loop")
    folder = Path(os.path.realpath(path)).parent
    usable = folder.is_dir() and os.access(folder, os.W_OK)
    if not usable and (not path.parent.is_dir() or _is_replaceable(path)):
        raise InputError(f"cannot write {path}: its folder is missing or read-only")


def _replace(path: Path, content: bytes) -> None:
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            with suppress(FileNotFoundError):
                _copy_permissions(path.stat(), draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _copy_permissions(old: os.stat_result, draft: Path) -> None:
    if hasattr(os, "chown"):
        # Only root may give a file away, but a member of its group may keep that.
        for owner in (-1, old.st_uid):
            with suppress(OSError):
                os.chown(draft, owner, old.st_gid)
    draft.chmod(stat.S_IMODE(old.st_mode))
