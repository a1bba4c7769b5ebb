"""A folder of records. Each run has a file named after it, which appears whole or not at all.

So any number of processes can share a folder with no lock, and a repeated run replaces itself.
"""

import json
import logging
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from bpnumba.errors import InputError
from bpnumba.experiments.records import FORMAT, Record, checked, name_of
from bpnumba.support.files import write_atomically

log = logging.getLogger("bpnumba")
OWN_FILE = re.compile(r".+_[0-9a-f]{12}_[0-9]+\.json")


def save(folder: Path, record: Record) -> None:
    name = re.sub(r"[^\w.+-]", "-", name_of(record))  # users name their own problems
    write_atomically(folder / f"{name}.json", f"{json.dumps(record)}\n".encode())


def load(folder: Path, wanted: Collection[str] | None = None) -> dict[str, Record]:
    """The records in a folder and below it, by name: all of them, or at least the `wanted` ones."""
    endings = None if wanted is None else {_ending(name) for name in wanted}
    records: dict[str, Record] = {}
    for path in [folder] if folder.is_file() else sorted(folder.rglob("*.*"), key=str):
        if path.suffix.lower() not in (".json", ".jsonl") or path.name.startswith("."):
            continue
        # A task of a large array opens only the files that can hold its own runs.
        if endings is None or not OWN_FILE.fullmatch(path.name) or _ending(path.stem) in endings:
            for record in _read(path):
                name = name_of(record)
                if name not in records or len(record["history"]) > len(records[name]["history"]):
                    records[name] = record
    return records


def _ending(name: str) -> tuple[str, ...]:
    return tuple(name.rsplit("_", 2)[1:])


def _read(path: Path) -> Iterator[Record]:
    content = path.read_bytes()
    several = path.suffix.lower() == ".jsonl" or b"}\n{" in content.replace(b"\r", b"")
    for number, text in enumerate(content.splitlines() if several else [content], 1):
        if several and not text.strip():
            continue
        where = f"{path}, line {number}," if several else path
        try:
            record = json.loads(text)
            version = record.get("format") if isinstance(record, dict) else None
            if isinstance(version, int) and version > FORMAT:
                raise InputError(
                    f"{where} has record format {version}, but this bpnumba reads up to {FORMAT}; "
                    "upgrade it"
                )
            yield checked(record)
        except InputError:
            raise
        except (ValueError, RecursionError) as error:
            log.warning("%s is damaged (%s); its run counts as not done", where, error)
